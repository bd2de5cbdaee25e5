//! The live view, on a pseudo-terminal.

use std::io::Read;

use crate::support::{Project, assert_contains, open_terminal};

const FLOW: &str = "
tasks:
  - { id: flaky, command: 'test -e go', retries: 400, retry_delay: 300ms, cpu_cores: 0, estimate: 1 }
  - { id: slow, command: 'GATE', estimate: 1h }";

fn capture_terminal(environment: &[(&str, &str)], expected_parts: &[&str]) -> String {
    capture_project(&Project::with_flow(FLOW), environment, expected_parts)
}

/// Returns what a run writes to its terminal. Opens the gate once that contains each of `expected_parts`.
fn capture_project(project: &Project, environment: &[(&str, &str)], expected_parts: &[&str]) -> String {
    let (mut master, slave) = open_terminal();
    let mut command = project.build_command("run flow.yaml --deadline 2m");
    command
        .env("TERM", "xterm")
        .envs(environment.iter().copied())
        .stdout(slave.try_clone().unwrap())
        .stderr(slave);
    let mut child = command.spawn().unwrap();
    drop(command);

    let mut output = Vec::new();
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = master.read(&mut buffer) {
        output.extend(&buffer[..length]);
        let text = String::from_utf8_lossy(&output);
        if expected_parts.iter().all(|part| text.contains(part)) {
            project.write_file("go", "");
        }
    }
    let output = String::from_utf8(output).unwrap();
    assert!(child.wait().unwrap().success(), "{output}");
    output
}

const LIVE_VIEW_PARTS: &[&str] = &["running", "slow", "will retry", "flaky (attempt 2)", "0/2", " left"];

#[test]
fn the_live_view_shows_running_tasks_retries_and_the_remaining_time_in_colour() {
    assert_contains(&capture_terminal(&[], LIVE_VIEW_PARTS), "\x1b[32m");
}

#[test]
fn no_color_keeps_the_live_view_without_colour() {
    let output = capture_terminal(&[("NO_COLOR", "1")], LIVE_VIEW_PARTS);
    let final_bytes: Vec<_> = output
        .split("\x1b[")
        .skip(1)
        .filter_map(|code| code.chars().find(char::is_ascii_alphabetic))
        .collect();
    assert!(!final_bytes.is_empty() && !final_bytes.contains(&'m'), "{output:?}");
}

#[test]
fn a_dumb_terminal_gets_plain_lines() {
    assert!(!capture_terminal(&[("TERM", "dumb")], &["slow running"]).contains('\x1b'));
}

#[test]
fn the_live_view_shows_cache_hits_and_causes() {
    let project = Project::with_flow(
        "tasks: [{ id: hit, command: 'true', cache: true }, { id: miss, command: 'GATE', cache: true, reads: [in] }]",
    );
    project.write_file("in", "1");
    project.write_file("go", "");
    project.run_command(0, "run flow.yaml");
    project.write_file("in", "2");
    std::fs::remove_file(project.get_path("go")).unwrap();
    let output = capture_project(&project, &[("NO_COLOR", "1")], &["miss (file: in)", ", 1 cached"]);
    assert_contains(&output, "cached          hit");
}
