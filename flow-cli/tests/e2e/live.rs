//! A live run: signals, and what other processes can see and do.

use std::io::Read;
use std::process::Stdio;

use flow_runtime::{flow, task};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{Project, assert_contains, get_column, send_signal, wait_until};

const FLOW: &str = "
tasks: [{ id: slow, command: 'echo early; GATE; echo late' }, { id: next, command: 'true', depends_on: [slow] }]
finally: [{ id: cleanup, command: 'touch cleaned' }]";

#[test]
fn the_first_signal_cancels_and_runs_finally() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let project = Project::with_flow(FLOW);
        let run = project.spawn_gated_run("--json");
        run.send_signal(signal);
        let run = run.wait_for_exit(130).parse_json();
        assert_eq!(run["status"], "cancelled");
        assert_eq!(get_column(&run["tasks"], "status"), json!(["cancelled", "cancelled", "completed"]));
        project.write_file("go", "");
        project.run_command(0, "resume r");
    }
}

#[test]
fn the_second_signal_kills() {
    // The task holds the FIFO open, so its reader sees end-of-file only after the task has exited.
    let project = Project::with_flow(
        r#"
tasks: [{ id: ignores_term, command: "trap '' TERM; exec 3> alive; GATE", cancel_grace: 1h }]
finally: [{ id: cleanup, command: "touch cleaned" }]"#,
    );
    nix::unistd::mkfifo(&project.get_path("alive"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let fifo_path = project.get_path("alive");
    let reader = std::thread::spawn(|| std::fs::read(fifo_path).unwrap());
    let run = project.spawn_gated_run("--json");
    run.send_signal(Signal::SIGINT);
    wait_until(|| project.read_file("run.err").contains("Ctrl-C again"));
    run.send_signal(Signal::SIGINT);
    assert_eq!(run.wait_for_exit(130).parse_json()["run_id"], "r");
    wait_until(|| reader.is_finished());
    assert!(!project.get_path("cleaned").exists());
    std::fs::remove_file(project.get_path("alive")).unwrap();
    project.write_file("go", "");
    project.run_command(0, "resume r");
}

#[test]
fn another_process_sees_the_run_and_cannot_acquire_it() {
    let project = Project::with_flow(FLOW);
    let run = project.spawn_gated_run("");
    let record = project.run_json(0, "show r");
    assert_eq!((&record["status"], &record["interrupted"]), (&json!("running"), &json!(false)));
    assert_eq!(get_column(&record["tasks"], "status"), json!(["running", "pending", "pending"]));
    assert!(!project.run_command(0, "show r").stdout.contains("resume"));
    assert_contains(&project.run_command(0, "report r -o -").stdout, r#""label":"running""#);
    assert_contains(&project.run_command(2, "resume r").stderr, "is running");
    assert_contains(&project.run_command(2, "run flow.yaml --run-id r").stderr, "is running");
    assert_contains(&project.run_command(0, "prune --older-than 0 --unfinished").stdout, "removed 0 runs");

    // The refused processes have not replaced the owner's cancel listener.
    assert_eq!(project.run_json(0, "cancel r")["status"], "cancelled");
    assert!(project.get_path("cleaned").exists());
    run.wait_for_exit(130);
    assert_contains(&project.run_command(2, "cancel r").stderr, "not live: it has ended as cancelled");
}

#[test]
fn cancel_reaches_only_its_run_however_long_the_path() {
    let project = Project::with_flow(FLOW);
    let store = format!("--store {0}/{0}", "deep".repeat(40));
    let other_run = project.spawn_gated_run(&store);
    std::fs::remove_file(project.get_path("started")).unwrap();
    let target = project.spawn_command("target", &format!("run flow.yaml --run-id target {store}"));
    project.wait_for_file("started");
    project.run_command(0, &format!("cancel target --no-wait {store}"));
    target.wait_for_exit(130);
    project.write_file("go", "");
    other_run.wait_for_exit(0);
}

#[task]
async fn never_completes() {
    std::future::pending().await
}
flow! { embedded { tasks: [never_completes] } }

#[tokio::test]
async fn cancel_reports_an_owner_without_a_listener() {
    let project = Project::with_flow("");
    let store = flow_store::Store::open(project.get_path(".flow")).unwrap();
    let run = embedded().run().journal(store).run_id("r").start().unwrap();
    run.events().next().await;
    assert_contains(&project.run_command(2, "cancel r").stderr, "does not listen");
    assert_eq!(run.status(), flow_runtime::RunStatus::Running);
}

#[test]
fn logs_follow_a_live_run_to_its_end() {
    let project = Project::with_flow(FLOW);
    let run = project.spawn_gated_run("");
    let text = project.spawn_command("text", "logs r --follow");
    let json = project.spawn_command("json", "logs r -f --json");
    wait_until(|| project.read_file("text.out").contains("early"));
    project.write_file("go", "");
    assert_eq!(text.wait_for_exit(0).stdout, "==> slow (attempt 1, stdout) <==\nearly\nlate\n");
    assert_eq!(json.wait_for_exit(0).parse_json()["logs"][0]["text"], "early\nlate\n");
    run.wait_for_exit(0);
}

#[test]
fn a_stalled_reader_of_progress_does_not_block_the_run() {
    let format_task = |n| format!("{{ id: t{n}{}, command: 'true' }}, ", "x".repeat(200));
    let tasks: String = (0..200).map(format_task).collect();
    let project = Project::with_flow(&format!("tasks: [{tasks}]\nfinally: [{{ id: end, command: 'GATE' }}]"));
    let run = project
        .build_command("run flow.yaml --run-id r")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    project.wait_for_file("started");
    project.write_file("go", "");
    wait_until(|| project.run_json(0, "runs")["runs"][0]["status"] == "completed");
    assert!(run.wait_with_output().unwrap().stderr.len() > 65_536);
}

#[test]
fn a_signal_ends_a_process_whose_stdout_is_not_read() {
    let project = Project::with_flow("tasks: [{ id: a, command: 'seq 200000', output: text }]");
    let mut run = project.build_command("run flow.yaml --json -q").stdout(Stdio::piped()).spawn().unwrap();
    run.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    send_signal(&run, Signal::SIGTERM);
    wait_until(|| run.try_wait().unwrap().is_some());
    assert_eq!(run.wait().unwrap().code(), Some(130));
}
