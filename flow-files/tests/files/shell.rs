use flow_files::Stream::{Stderr, Stdout};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_value_reaches_a_command_byte_for_byte() {
    let project = Project::from_tasks(&[
        "id: a, command: cat value, output: text",
        r#"id: argv, command: [printf, "%s", "${{ a.output }}"], depends_on: a, output: text"#,
        r#"id: env, command: 'printf %s "$V"', env: {V: "${{ a.output }}"}, depends_on: a, output: text"#,
        r#"id: later, command: [sh, -ec, 'printf %s "$1"', sh, "${{ a.output }}"], depends_on: a, output: text"#,
        r#"id: file, command: 'cat "$FLOW_INPUT"', depends_on: [a], output: json"#,
        r#"id: short, command: 'cat "$FLOW_INPUT"', depends_on: [log], output: json"#,
        "id: log, command: echo not an output, depends_on: [argv, env, file]",
    ]);
    let value = "it's $(echo x) ${{ params.y }} \"数\"";
    project.write("value", value);
    for report in [project.run().await, finish_run(project.load().flow.run()).await] {
        assert_eq!(["argv", "env", "later"].map(|id| get_output(&report, id)), [value; 3]);
        assert_eq!(
            get_output(&report, "file"),
            json!({"params": {}, "a": {"status": "completed", "output": value}})
        );
        assert_eq!(get_output(&report, "short")["log"], json!({"status": "completed", "output": null}));
    }
}

#[tokio::test]
async fn a_failure_shows_how_it_ended_and_each_attempt_has_its_log() {
    let project = Project::from_tasks(&[
        r#"id: ../x, command: 'echo try $FLOW_ATTEMPT; seq 5000 >&2; exit 3', retry_count: 1, retry_interval: 0.01"#,
        "id: signal, command: kill -9 $$",
        "id: absent, command: [no-such-program], retries: 3",
        "id: prose, command: echo hello, output: json",
    ]);
    let report = project.run().await;
    assert_contains(&get_error(&report, "../x"), "exit code 3:\n4981\n");
    assert_contains(&get_error(&report, "signal"), "killed by signal 9 (SIGKILL)");
    assert_contains(&get_error(&report, "absent"), "cannot start `no-such-program`");
    assert_contains(&get_error(&report, "prose"), "not one JSON document");
    assert_eq!(report.task_by_id("absent").unwrap().attempts, 1);
    assert_eq!([1, 2].map(|attempt| project.read_log("../x", attempt, Stdout)), ["try 1\n", "try 2\n"]);
    assert_eq!(
        project.get_run_directory().log("../x", None, 1, Stdout).parent().unwrap(),
        project.get_path("run/logs")
    );
    assert!(!project.get_run_directory().log("signal", None, 1, Stdout).exists());
}

#[tokio::test]
async fn large_streams_do_not_hang_and_an_output_has_a_limit() {
    let project = Project::from_tasks(&[
        "id: both, command: head -c 10000000 /dev/zero >&2; head -c 10000000 /dev/zero",
        "id: endless, command: [yes], output: text",
    ]);
    let report = project.run().await;
    assert_eq!([Stdout, Stderr].map(|stream| project.read_log("both", 1, stream).len()), [10_000_000; 2]);
    assert_contains(&get_error(&report, "endless"), "over the limit of 16 MiB");
}

#[tokio::test]
async fn a_timeout_stops_all_descendants() {
    let project = Project::from_tasks(&["id: a, command: 'sleep 100 & echo $$ $! >pids; wait', timeout: 1h"]);
    let run = project.prepare_run().start().unwrap();
    project.expire_timeout_after("pids").await;
    assert_eq!(get_label(&finish_run(run).await, "a"), "timed out");
    assert!(!project.has_live_process("pids"));
}

#[tokio::test]
async fn a_cancel_sends_term_and_then_kill_even_outside_the_group() {
    let project = Project::from_tasks(&["id: a, command: [sh, script], cancel_grace: 2"]);
    let detached_child =
        "perl -e 'setpgrp; $SIG{TERM} = q(IGNORE); open F, q(>left); print F $$; close F; sleep 100' &";
    project.write(
        "script",
        format!("trap 'echo got TERM' TERM\n{detached_child}\necho $$ >pids; while :; do sleep 1; done"),
    );
    let run = project.prepare_run().start().unwrap();
    project.wait_for_file("pids").await;
    project.wait_for_file("left").await;
    run.cancel();
    assert_eq!(get_label(&finish_run(run).await, "a"), "cancelled");
    assert_eq!(project.read_log("a", 1, Stdout), "got TERM\n");
    assert!(!project.has_live_process("pids") && !project.has_live_process("left"));
}

#[tokio::test]
async fn a_dropped_or_finished_attempt_stops_its_children() {
    let project = Project::from_tasks(&[
        "id: ends, command: 'sleep 100 & echo $! >first', background: terminate",
        "id: a, command: 'sleep 100 & echo $$ $! >pids; wait', cancel_grace: 0, depends_on: ends",
    ]);
    let run = project.prepare_run().start().unwrap();
    project.wait_for_file("pids").await;
    assert!(!project.has_live_process("first"));
    run.cancel();
    finish_run(run).await;
    assert!(!project.has_live_process("pids"));
}

#[test]
fn kill_all_returns_when_all_are_gone() {
    let project =
        Project::from_tasks(&[r#"id: a, command: 'trap "" TERM; sleep 100 & echo $$ $! >started; wait'"#]);
    assert!(project.build_runner("export FLOW_TEST_KILL_ALL=1").status().unwrap().success());
    assert!(!project.has_live_process("started"));
}

#[test]
fn five_thousand_ready_tasks_fit_in_few_descriptors() {
    let tasks: Vec<_> = (0..5000).map(|n| json!({"id": n, "command": ["echo"], "cpu_cores": 0})).collect();
    let project = Project::new(&json!({ "tasks": tasks }).to_string());
    assert!(project.build_runner("ulimit -n 256").status().unwrap().success());
    let report: serde_json::Value = serde_json::from_str(&project.read("report.json")).unwrap();
    assert_eq!(report["status"], "completed");
}

#[tokio::test]
async fn a_program_resolves_against_the_files_directory_and_the_tasks_path() {
    let project = Project::from_tasks(&[
        "id: near, command: [./bin/echo, a], output: text",
        "id: path, command: [echo, b], env: {PATH: bin}, output: text",
    ]);
    std::fs::create_dir(project.get_path("bin")).unwrap();
    project.write("a", "echo near");
    project.write("b", "echo path");
    std::os::unix::fs::symlink("/bin/sh", project.get_path("bin/echo")).unwrap();
    let report = project.run().await;
    assert_eq!([get_output(&report, "near"), get_output(&report, "path")], ["near", "path"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_prompt_at_the_terminal_fails_the_task() {
    let project = Project::from_tasks(&["id: a, command: read password </dev/tty, timeout: 2m"]);
    let at_terminal = r#"exec script -qec "'$0' --exact support::run_child --ignored" /dev/null"#;
    assert!(project.build_runner(at_terminal).stdin(std::process::Stdio::null()).status().unwrap().success());
    assert_contains(&project.read("report.json"), "the command asks the terminal for input");
}
