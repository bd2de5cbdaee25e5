//! What expressions see of the run: `run`, `env` and the errors of dependencies.

use serde_json::{Value, json};

use crate::cache::list_executions;
use crate::http::start_server;
use crate::support::*;

#[tokio::test]
async fn an_alert_sends_what_failed_as_text() {
    let (url, server) = start_server(&[("200 OK", "")]);
    let yaml = r#"
name: nightly
tasks:
- id: load
  command: printf 'a "b" $(touch injected)\nx-injected:1\0' >&2; exit 3
- { id: print, depends_on: load, rule: any_failed, command: [echo, "${{ load.error }}"], output: text }
finally:
- id: alert
  type: http
  command: URL
  when: run.status == 'failed'
  extras:
    headers: { Idempotency-Key: "${{ run.idempotency_key }}", X-Error: "${{ run.failures[0].error }}" }
    body: { failures: "${{ run.failures }}", flow: "${{ run.flow }}", attempt: "${{ run.attempt }}" }
- { id: input, command: cat $FLOW_INPUT, output: json }"#;
    let project = Project::new(&yaml.replace("URL", &url));
    let report = finish_run(project.prepare_run().run_id("monday")).await;
    assert_eq!(get_label(&report, "alert"), "completed", "{}", get_error(&report, "alert"));
    let error = "exit code 3:\na \"b\" $(touch injected)\nx-injected:1\u{fffd}";
    assert_eq!(get_output(&report, "print"), error);
    let request = server.join().unwrap().remove(0);
    assert_contains(&request, "idempotency-key: nightly/monday/alert\r\n");
    assert_contains(&request, &format!("x-error: {}\r\n", error.replace('\n', " ")));
    let body: Value = request.split_once("\r\n\r\n").unwrap().1.parse().unwrap();
    let failures = json!([{ "task_id": "load", "item": null, "reason": "error", "error": error }]);
    assert_eq!(body, json!({ "failures": failures, "flow": "nightly", "attempt": 1 }));
    assert_eq!(get_output(&report, "input")["run"]["failures"], failures);
    assert!(!project.get_path("injected").exists());
}

#[tokio::test]
async fn the_status_in_finally_is_that_of_the_rest_of_the_run() {
    let create_project = |task: &str| {
        let last = "{id: last, command: [echo, '${{ run.status }}'], output: text}";
        Project::new(&format!("tasks: [{{id: a, {task}}}]\nfinally: [{last}]"))
    };
    for (task, expected) in [
        ("command: 'true'", "completed"),
        ("command: exit 1, allow_failure: true", "completed"),
        ("command: exit 1", "failed"),
    ] {
        assert_eq!(get_output(&create_project(task).run().await, "last"), expected);
    }
    let project = create_project("command: echo 1 >started; sleep 100");
    let run = project.prepare_run().start().unwrap();
    project.wait_for_file("started").await;
    run.cancel();
    assert_eq!(get_output(&finish_run(run).await, "last"), "cancelled");
}

#[tokio::test]
async fn tasks_share_the_scratch_directory_and_a_dependency_shadows_a_builtin() {
    let project = Project::from_tasks(&[
        "id: run, command: echo data >file; echo own, working_directory: '${{ run.directory }}', output: text",
        "id: env, command: [cat, '${{ run.output }}'], depends_on: run, allow_failure: true",
        "id: read, command: [cat, '${{ run.directory }}/file'], depends_on: env, output: text, when: env.error != null",
    ]);
    let report = project.run().await;
    assert_contains(&get_error(&report, "env"), "own");
    assert_eq!(get_output(&report, "read"), "data");
    assert_eq!(project.read("run/scratch/file"), "data\n");
}

#[tokio::test]
async fn a_variable_comes_from_the_file_or_else_from_the_runner() {
    let project = Project::new(
        r#"
env: { MODE: fast, PATH: "${{ env.PATH }}:/extra" }
defaults: { output: text }
tasks:
- { id: file, command: [echo, "${{ env.MODE }} ${{ env.PATH }}"] }
- { id: process, command: echo $MODE $PATH }
- { id: default, command: [echo, "${{ env.FLOW_TEST_UNSET || 'none' }}"] }
- { id: unset, command: [echo, "${{ env.FLOW_TEST_UNSET }}"] }"#,
    );
    let report = project.run().await;
    let expected = format!("fast {}:/extra", std::env::var("PATH").unwrap());
    assert_eq!(
        ["file", "process", "default"].map(|id| get_output(&report, id)),
        [&*expected, &expected, "none"]
    );
    assert_contains(&get_error(&report, "unset"), "the environment variable `FLOW_TEST_UNSET` is not set");
}

#[test]
fn a_variable_of_the_runner_is_in_the_key_and_in_the_fingerprint() {
    let project = Project::from_tasks(&[
        "id: a, cache: true, command: [sh, -c, 'echo $0 >>ran', '${{ env.FLOW_TEST_MODE }}']",
        "id: b, command: exit 1",
    ]);
    let run_flow = |run_id: &str, mode: &str| {
        project.build_runner("").env("FLOW_TEST_RUN_ID", run_id).env("FLOW_TEST_MODE", mode).output().unwrap()
    };
    for (run_id, mode) in [("1", "x"), ("2", "x"), ("3", "y")] {
        assert!(run_flow(run_id, mode).status.success());
    }
    assert_eq!(project.read("ran"), "x\ny\n");
    assert_contains(&String::from_utf8_lossy(&run_flow("1", "y").stderr), "env.FLOW_TEST_MODE");
}

#[tokio::test]
async fn a_cached_task_that_reads_the_run_or_an_error_is_never_stale() {
    let project = Project::new(
        r#"
defaults: { cache: true }
tasks:
- { id: by_id, command: [sh, -c, echo by_id >>ran, "${{ run.id }}"] }
- { id: by_flow, command: [sh, -c, echo by_flow >>ran, "${{ run.flow }}"] }
- { id: fails, command: cat message >&2; exit 1, allow_failure: true }
- { id: by_error, command: echo by_error >>ran, depends_on: fails }"#,
    );
    project.write("message", "first");
    assert_eq!(list_executions(&project).await, "by_error by_flow by_id");
    assert_eq!(list_executions(&project).await, "by_id");
    project.write("message", "second");
    assert_eq!(list_executions(&project).await, "by_error by_id");
}

#[test]
fn a_wrong_name_or_type_is_a_load_error() {
    for (condition, expected) in [
        ("run.stauts == 'failed'", "did you mean `status`?"),
        ("run.status == 'faild'", "`faild` is not a status"),
        ("run.status == 'failed'", "move the task to `finally`"),
        ("run.attempt == '1'", "type number is compared with one of type string"),
        ("run.failures[0].eror != null", "did you mean `error`?"),
        ("length(run.failures[?task == 'a']) > `0`", "has no field `task`"),
        ("run.id", "a value of type string, not true or false"),
        ("env.COUNT == `1`", "type string is compared with one of type number"),
        ("length(env) > `0`", "name one variable"),
        ("a.error.code == 'x'", "`a.error` is a string"),
        ("a.eror != null", "did you mean `error`?"),
    ] {
        let task = format!("id: b, command: x, depends_on: a, when: \"{condition}\"");
        assert_contains(
            &Project::from_tasks(&["id: a, command: x", &task]).get_load_error("flow.yaml"),
            expected,
        );
    }
}
