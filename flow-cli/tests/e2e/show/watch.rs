use std::io::Read;

use crate::support::{BackgroundCommand, Project, assert_contains, open_terminal, wait_until};

const FLOW: &str = "
tasks:
  - { id: first, command: 'true' }
  - { id: slow, command: 'GATE', depends_on: [first] }
  - { id: last, command: 'test ! -e fail', depends_on: [slow] }";

/// Returns once the watcher has reported the running task.
fn spawn_watcher(project: &Project, flags: &str) -> BackgroundCommand {
    let watcher = project.spawn_command("watch", &format!("show latest --watch {flags}"));
    wait_until(|| project.read_file("watch.err").contains("slow running"));
    watcher
}

#[test]
fn a_pipe_gets_each_change_once_and_then_the_summary() {
    let project = Project::with_flow(FLOW);
    project.write_file("fail", "");
    let _run = project.spawn_gated_run("");
    let watcher = spawn_watcher(&project, "");
    project.write_file("go", "");
    let output = watcher.wait_for_exit(1);
    let changes: Vec<_> = output.stderr.lines().skip(1).map(|line| &line["00:00:00 ".len()..]).collect();
    assert_eq!(changes, ["slow running", "slow completed", "last running", "last failed: exit code 1"]);
    assert_eq!(output.stdout, project.run_command(0, "show r").stdout);
    assert_eq!(project.run_command(1, "show r --watch").stderr, "");
}

#[test]
fn the_exit_code_is_that_of_the_run() {
    let project = Project::with_flow(FLOW);
    let _run = project.spawn_gated_run("");
    let watcher = spawn_watcher(&project, "--json");
    project.run_command(0, "cancel latest");
    assert_eq!(watcher.wait_for_exit(130).parse_json()["status"], "cancelled");
}

#[test]
fn a_crash_of_the_run_ends_the_watch() {
    let project = Project::with_flow(FLOW);
    let run = project.spawn_gated_run("");
    let watcher = spawn_watcher(&project, "");
    drop(run);
    assert_contains(&watcher.wait_for_exit(1).stdout, "was interrupted");
}

#[test]
fn a_terminal_gets_the_summary_redrawn_in_place() {
    let project = Project::with_flow(FLOW);
    let _run = project.spawn_gated_run("");
    let (mut master, slave) = open_terminal();
    let mut command = project.build_command("show r --watch");
    command.env("TERM", "xterm").env("NO_COLOR", "1").stdout(slave.try_clone().unwrap()).stderr(slave);
    let mut watcher = command.spawn().unwrap();
    drop(command);
    let mut bytes = Vec::new();
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = master.read(&mut buffer) {
        bytes.extend(&buffer[..length]);
        if String::from_utf8_lossy(&bytes).contains("running for") {
            project.write_file("go", "");
        }
    }
    assert!(watcher.wait().unwrap().success());
    let text = String::from_utf8(bytes).unwrap();
    let (_, after_last_erase) = text.rsplit_once("\x1b[2K").unwrap();
    assert_contains(after_last_erase, "3 completed");
    assert!(!after_last_erase.contains("running"), "{text:?}");
}
