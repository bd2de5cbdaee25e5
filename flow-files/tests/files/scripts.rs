//! Which failures of a script fail its task, and what happens to its background processes.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use flow_files::{Background, Output, Shell};
use flow_runtime::Flow;
use flow_runtime::journal::OnChange;

use crate::support::*;

#[tokio::test]
async fn a_failed_command_fails_the_task() {
    let project = Project::from_tasks(&[
        "id: sequence, command: 'cp missing copy; echo >reached'",
        "id: pipeline, command: cat missing | cat",
        "id: substitution, command: 'rows=$(cat missing; echo 0); echo >reached'",
        r#"id: line, command: "true\nno-such-program""#,
        "id: sigpipe, command: yes | head -1",
        "id: handled, command: 'cat missing || echo none', output: text",
    ]);
    let report = project.run().await;
    for id in ["sequence", "pipeline", "substitution"] {
        assert_contains(&get_error(&report, id), "exit code 1: ");
    }
    assert!(!project.get_path("reached").exists());
    assert_contains(&get_error(&report, "line"), " 2: no-such-program");
    assert_contains(&get_error(&report, "sigpipe"), "exit code 141 (SIGPIPE");
    assert_eq!(get_output(&report, "handled"), "none");
}

#[test]
fn a_failed_command_fails_the_task_without_bash() {
    let project = Project::from_tasks(&[
        "id: sequence, command: 'false; echo >sequence'",
        "id: pipeline, command: 'false | true; echo >pipeline'",
        "id: handled, command: 'false || echo \"$0\" >handled'",
    ]);
    assert!(project.build_runner("PATH=$FLOW_TEST_PROJECT").status().unwrap().success());
    assert_eq!(["sequence", "pipeline", "handled"].map(|name| project.read(name)), ["", "", "/bin/sh\n"]);
}

#[tokio::test]
async fn a_shebang_or_a_shell_selects_the_interpreter() {
    let project = Project::new(
        r##"
defaults: { shell: [perl, -e], output: text }
tasks:
- { id: default, command: print 6 * 7 }
- { id: own, shell: [sh, -c], command: false; echo lenient }
- { id: shebang, command: "#! /usr/bin/env  bash\r\n[[ a == a ]] && echo bash" }
- { id: list, command: [echo, list] }
"##,
    );
    let report = project.run().await;
    assert_eq!(
        ["default", "own", "shebang", "list"].map(|id| get_output(&report, id)),
        ["42", "lenient", "bash", "list"]
    );
}

#[tokio::test]
async fn the_builder_has_the_same_options() {
    let mut flow = Flow::builder();
    flow.task("strict").execute(Shell::script("strict", "false | true"));
    flow.task("perl")
        .execute(Shell::script("perl", "print 1 + 1").shell(["perl", "-e"]).output(Output::Json));
    flow.task("no_script").execute(Shell::program("no_script", "true").shell(["sh", "-c"]));
    let server = Shell::script("server", "sleep 100 &").background(Background::Terminate);
    flow.task("server").cancel_grace(Duration::ZERO).execute(server);
    let report = finish_run(flow.build().unwrap().run()).await;
    assert_eq!(get_error(&report, "strict"), "exit code 1");
    assert_eq!(get_output(&report, "perl"), 2);
    assert_contains(&get_error(&report, "no_script"), "has no script");
    assert_eq!(get_label(&report, "server"), "completed");
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_task_waits_for_its_background_processes() {
    let project = Project::new(
        r#"
defaults: { cancel_grace: 60, cpu_cores: 0 }
tasks:
- { id: stdout, command: '(sleep 2; echo late) &', output: text }
- { id: redirected, command: '(sleep 2; echo a >redirected) >/dev/null 2>&1 &' }
- { id: own_group, command: 'timeout 50 sh -c "echo >moved; sleep 2; echo b >own_group" &>/dev/null & until [ -e moved ]; do sleep 0.1; done' }
- { id: first_reader, command: [cat, redirected], depends_on: redirected, output: text }
- { id: second_reader, command: [cat, own_group], depends_on: own_group, output: text }
- { id: slow, command: 'sleep 100 & echo $! >slow', cancel_grace: 1 }
- { id: failed, command: 'sleep 100 & echo $! >failed; exit 3' }
- { id: daemon, command: 'setsid sleep 100 &>/dev/null & echo $! >daemon' }
"#,
    );
    let report = project.run().await;
    let is_daemon_alive = project.has_live_process("daemon");
    Command::new("sh").args(["-c", &format!("kill {}", project.read("daemon"))]).status().unwrap();
    assert!(is_daemon_alive);
    assert_eq!(get_label(&report, "daemon"), "completed");
    assert_eq!(
        ["stdout", "first_reader", "second_reader"].map(|id| get_output(&report, id)),
        ["late", "a", "b"]
    );
    assert_contains(&get_error(&report, "slow"), &format!("`sleep` (pid {})", project.read("slow").trim()));
    assert_eq!(get_error(&report, "failed"), "exit code 3");
    assert!(!project.has_live_process("slow") && !project.has_live_process("failed"));
}

#[tokio::test]
async fn a_timeout_interrupts_the_wait_for_background_processes() {
    let project =
        Project::from_tasks(&["id: a, command: 'sleep 1000 & echo $! >pids', cancel_grace: 2h, timeout: 1h"]);
    let run = project.prepare_run().start().unwrap();
    project.expire_timeout_after("pids").await;
    assert_eq!(get_label(&finish_run(run).await, "a"), "timed out");
    assert!(!project.has_live_process("pids"));
}

#[tokio::test]
async fn a_shell_is_part_of_the_definition_and_background_is_not() {
    let format_flow = |defaults: &str| {
        format!(
            "{{defaults: {{{defaults}}}, tasks: [{{id: a, command: echo a >>ran}}, {{id: b, depends_on: a, command: ['false']}}]}}"
        )
    };
    let project = Project::new("");
    for (defaults, expected) in [("", "a\n"), ("background: terminate", "a\n"), ("shell: [sh, -c]", "a\na\n")]
    {
        project.write("flow.yaml", format_flow(defaults));
        finish_run(project.prepare_durable_run().run_id("run").on_change(OnChange::Rerun)).await;
        assert_eq!(project.read("ran"), expected, "{defaults}");
    }
}

#[tokio::test]
async fn the_input_file_is_private_and_is_removed_with_its_attempt() {
    let finished = Project::from_tasks(&["id: a, command: echo $FLOW_INPUT, output: text"]);
    assert!(!Path::new(get_output(&finished.run().await, "a").as_str().unwrap()).parent().unwrap().exists());

    let project =
        Project::from_tasks(&["id: a, command: 'echo $$ >pids; printf %s $FLOW_INPUT >path; sleep 100'"]);
    let mut runner = project.build_runner("umask 0").spawn().unwrap();
    project.wait_for_file("path").await;
    runner.kill().unwrap();
    runner.wait().unwrap();
    let path = project.read("path");
    let path = Path::new(&path);
    let directory = path.parent().unwrap();
    assert!(!path.starts_with(project.get_path("")));
    assert_eq!(
        [directory, path].map(|path| path.metadata().unwrap().permissions().mode() & 0o777),
        [0o700, 0o600]
    );
    project.get_run_directory().stop_survivors().await.unwrap();
    assert!(!directory.exists() && !project.has_live_process("pids"));
}

#[tokio::test]
async fn a_shebang_that_names_a_shell_keeps_the_strict_options() {
    let project = Project::from_tasks(&[
        r##"id: sequence, command: "#!/bin/sh\nfalse\ntrue""##,
        r##"id: pipeline, command: "#!/usr/bin/env bash\nfalse | true""##,
        r##"id: lenient, command: "#!/usr/bin/env bash\nset +e; false\necho $LINENO", output: text"##,
    ]);
    let report = project.run().await;
    assert_eq!(["sequence", "pipeline"].map(|id| get_error(&report, id)), ["exit code 1"; 2]);
    assert_eq!(get_output(&report, "lenient"), "3");
}
