//! The logs of Rust tasks, with the author's binary `tests/programs/logging.rs`.

use std::io::Read;
use std::path::Path;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{CommandOutput, FLOW, Project, assert_contains, get_column, open_terminal, wait_until};

const TOKEN: &str = "s3cr3t-t0ken";

fn create_project() -> Project {
    let program = Path::new(FLOW).with_file_name("examples/logging_fixture");
    assert!(program.exists(), "first run `cargo build --example logging_fixture`");
    Project::with_program(program)
}

fn run_flow(flow: &str, exit_code: i32, environment: &[(&str, &str)]) -> (Project, CommandOutput) {
    let project = create_project();
    let mut command = project.build_command(&format!("run {flow} --run-id r"));
    command.env_remove("RUST_LOG").envs(environment.iter().copied());
    let output = CommandOutput::capture(&mut command, exit_code);
    (project, output)
}

/// The lines of a task's logs, without their times and targets.
fn read_lines(project: &Project, task_id: &str) -> Vec<String> {
    let text = project.run_command(0, &format!("logs r {task_id}")).stdout;
    text.lines().map(|line| line[25..].trim().replace(" logging_fixture:", "")).collect()
}

#[test]
fn each_attempt_of_each_item_has_its_own_log() {
    let (project, output) = run_flow("logging", 0, &[]);
    assert!(!output.stderr.contains("reading"), "{output:?}");
    let logs = &project.run_json(0, "logs r ingest")["logs"];
    assert_eq!(get_column(logs, "item_name"), json!(["us.csv", "eu.csv", "eu.csv"]));
    assert_eq!(get_column(logs, "attempt"), json!([1, 1, 2]));
    let expected = ["us.csv attempt=1", "eu.csv attempt=1", "eu.csv attempt=2"];
    assert_eq!(read_lines(&project, "ingest"), expected.map(|text| format!("INFO reading {text}")));
    assert_contains(
        &project.run_command(0, "logs r").stdout,
        "==> ingest[1] (eu.csv) (attempt 2, stderr) <==",
    );
    assert_contains(&project.run_command(0, "report r -o -").stdout, "reading eu.csv attempt=2");
}

#[test]
fn rust_log_selects_the_events_of_tracing_and_log() {
    let lines = [
        "DEBUG at debug",
        "INFO at info",
        "DEBUG record at debug",
        "INFO record at info",
        "WARN spawned at warn",
    ];
    for (filter, indices) in
        [("", &[1, 3, 4][..]), ("warn", &[4]), ("logging_fixture=debug", &[0, 1, 2, 3, 4]), ("off", &[])]
    {
        let (project, _) = run_flow("logging", 0, &[("RUST_LOG", filter)]);
        let expected: Vec<_> = indices.iter().map(|&index| lines[index]).collect();
        assert_eq!(read_lines(&project, "levels"), expected, "RUST_LOG={filter}");
    }
}

#[test]
fn the_programs_own_subscriber_or_logger_keeps_working() {
    for (setup, printed, is_logged) in [
        ("subscriber", "reading us.csv", false),
        ("subscriber_in_prepare", "reading us.csv", false),
        ("layer", "reading us.csv", true),
        ("logger", "own logger: record at info", true),
    ] {
        let (project, output) = run_flow("logging", 0, &[("SETUP", setup)]);
        assert_contains(&output.stderr, printed);
        assert_eq!(!read_lines(&project, "ingest").is_empty(), is_logged, "SETUP={setup}");
    }
}

#[test]
fn a_task_cannot_replace_the_global_subscriber() {
    let (project, _) = run_flow("late", 0, &[]);
    assert_eq!(project.run_json(0, "show r")["tasks"][0]["output"], false);
    assert_eq!(read_lines(&project, "late_setup"), ["INFO still logged"]);
}

#[test]
fn a_panic_has_its_location_and_backtrace_and_no_secret() {
    for setup in ["", "hook", "no_subscriber"] {
        let (project, output) = run_flow("panicking", 1, &[("SETUP", setup), ("API_TOKEN", TOKEN)]);
        assert_contains(&output.stdout, "rejected *** (at flow-cli/tests/programs/logging.rs:");
        assert_eq!(output.stderr.contains("own hook"), setup == "hook", "{output:?}");
        let log = project.run_command(0, "logs r explode").stdout;
        assert_eq!(log.contains(r#"connecting token="***""#), setup != "no_subscriber", "{log}");
        assert_contains(&log, "ERROR panicked at flow-cli/tests/programs/logging.rs:");
        assert_contains(log.split_once("stack backtrace:").unwrap().1, "explode");
        assert!(!log.contains("tokio::runtime"), "{log}");
        assert!(!format!("{output:?}{log}").contains(TOKEN), "{output:?}{log}");
    }
}

#[test]
fn a_panic_prints_nothing_into_the_live_view() {
    let project = create_project();
    let (mut master, slave) = open_terminal();
    let mut command = project.build_command("run panicking");
    command.env("TERM", "xterm").stdout(slave.try_clone().unwrap()).stderr(slave);
    let mut child = command.spawn().unwrap();
    drop(command);
    let mut output = Vec::new();
    // The read fails once the terminal has no writer.
    _ = master.read_to_end(&mut output);
    assert_eq!(child.wait().unwrap().code(), Some(1));
    let output = String::from_utf8_lossy_owned(output);
    assert_contains(&output, "rejected");
    assert!(!output.contains("thread '"), "{output}");
}

#[test]
fn follow_prints_lines_as_they_are_logged() {
    let project = create_project();
    let run = project.spawn_command("run", "run waiting --run-id r");
    project.wait_for_file("started");
    let follower = project.spawn_command("follow", "logs r --follow");
    wait_until(|| project.read_file("follow.out").contains("before the gate"));
    project.write_file("go", "");
    run.wait_for_exit(0);
    assert_contains(&follower.wait_for_exit(0).stdout, "after the gate");
}

#[test]
fn lines_survive_sigkill() {
    let project = create_project();
    let run = project.spawn_command("run", "run waiting --run-id r");
    project.wait_for_file("started");
    run.send_signal(Signal::SIGKILL);
    drop(run);
    assert_eq!(read_lines(&project, "gated"), ["INFO before the gate"]);
    project.write_file("go", "");
    project.run_command(0, "resume r");
    assert_eq!(get_column(&project.run_json(0, "logs r")["logs"], "attempt"), json!([1, 2]));
}

#[test]
fn a_run_without_a_store_logs_to_the_task_that_awaits_it() {
    let (project, _) = run_flow("nesting", 0, &[]);
    assert_eq!(read_lines(&project, "outer"), ["INFO in the inner run"]);
}
