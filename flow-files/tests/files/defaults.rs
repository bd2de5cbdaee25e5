//! A file's `defaults`, and the load errors of `shell`, `background` and `entrypoint`.

use crate::support::*;

#[tokio::test]
async fn a_tasks_own_options_win_over_the_defaults() {
    let project = Project::new(
        r#"
defaults: { retry_count: 2, retry_delay: 1ms, output: text, env: { A: default, B: default }, background: terminate }
tasks:
- { id: inherits, command: exit 1, retries: null }
- { id: overrides, command: exit 1, retries: 0 }
- { id: merged, command: echo $A $B, env: { B: own } }
- { id: request, type: http, command: 'http://localhost/', when: '`false`' }
- { id: inner, type: subflow, command: inner.yaml, retries: 0 }
finally:
- { id: last, command: echo $A }
"#,
    );
    project.write("inner.yaml", "tasks: [{id: fails, command: exit 1}]");
    let report = project.run().await;
    assert_eq!(
        ["inherits", "overrides", "inner/fails"].map(|id| report.task_by_id(id).unwrap().attempts),
        [3, 1, 1]
    );
    assert_eq!(["merged", "last"].map(|id| get_output(&report, id)), ["default own", "default"]);
}

#[test]
fn a_type_and_its_settings_can_be_defaults() {
    let project =
        Project::new("{defaults: {type: docker, extras: {image: i}}, tasks: [{id: a, extra: {owner: me}}]}");
    project.load();
    project.write("flow.yaml", "{defaults: {type: docker}, tasks: [{id: a, extra: {owner: me}}]}");
    assert_contains(&project.get_load_error("flow.yaml"), "needs `image`");
}

#[test]
fn a_bad_option_is_reported_once_at_its_location() {
    let tasks = "tasks: [{id: a, command: x}, {id: b, command: x}]";
    let cases = [
        (format!("defaults: {{retrys: 1}}\n{tasks}"), "1:12: unknown key `retrys`"),
        (format!("defaults: {{timeout: soon}}\n{tasks}"), "1:21: expected a number of seconds"),
        (format!("defaults: {{id: c}}\n{tasks}"), "1:12: `defaults` cannot have `id`"),
        (format!("defaults: [a]\n{tasks}"), "1:11: expected a map"),
        (format!("defaults: {{shell: bash}}\n{tasks}"), "1:19: `shell` is a list"),
        (format!("defaults: {{background: kill}}\n{tasks}"), "1:24: unknown value `kill`"),
    ];
    for (yaml, expected) in cases {
        let problems = Project::new(&yaml).get_load_error("flow.yaml");
        assert_contains(&problems, expected);
        assert_eq!(problems.matches("flow.yaml:").count(), 1, "{problems}");
    }
}

#[test]
fn an_ignored_option_or_a_placeholder_in_code_is_refused() {
    let cases = [
        ("command: [x], shell: [sh, -c]", "`shell` needs a `command` that is a string"),
        ("type: http, command: 'http://localhost/', background: wait", "cannot have `background`"),
        ("command: 'print(${{ params }})', shell: [python, -c]", "a value would become code"),
        (r##"command: "#!/bin/sh\n${{ params }}""##, "a value would become code"),
        ("command: x, shell: [sh, -c, '${{ params }}']", "`shell` cannot have placeholders"),
        (
            "type: docker, command: ['${{ params }}'], extras: {image: i, entrypoint: [sh, -c]}",
            "a value would become code",
        ),
        ("type: docker, extras: {image: i, entrypont: x}", "unknown setting `entrypont`"),
        ("type: docker, extras: {image: i, entry_point: x}", "unknown setting `entry_point`"),
    ];
    for (options, expected) in cases {
        assert_contains(
            &Project::from_tasks(&[&format!("id: a, {options}")]).get_load_error("flow.yaml"),
            expected,
        );
    }
}

#[test]
fn the_copies_of_defaults_count_towards_the_size_limit() {
    let tasks: Vec<_> = (0..100).map(|id| serde_json::json!({"id": id, "command": "x"})).collect();
    let file = serde_json::json!({"defaults": {"env": {"A": "x".repeat(1 << 20)}}, "tasks": tasks});
    assert_contains(&Project::new(&file.to_string()).get_load_error("flow.yaml"), "over the limit of 64 MiB");
}

#[flow_runtime::task(retries = 0)]
async fn charge() {}

#[flow_runtime::task(description = "Own.")]
async fn refund() {}

#[test]
fn defaults_reach_rust_and_subflow_tasks_but_do_not_replace_an_attribute() {
    let project = Project::new(
        "defaults: {retries: 2, depends_on: [setup], description: Default., cpu_cores: 1}\ntasks:
- {id: setup, command: x, depends_on: []}
- {id: declared, type: rust, command: charge}
- {id: overridden, type: rust, command: charge, retries: 5}
- {id: undeclared, type: rust, command: refund}
- {id: inner, type: subflow, command: inner.yaml}",
    );
    project.write("inner.yaml", "tasks: [{id: a, command: x}]");
    let tasks: Vec<_> = project.load().flow.tasks().collect();
    assert_eq!([0, 1, 2, 3, 4, 5].map(|index| tasks[index].max_retries), [2, 0, 5, 2, 2, 0]);
    assert_eq!([1, 3].map(|index| &tasks[index].description), ["Default.", "Own."]);
    assert_eq!(tasks[1].dependencies, ["setup"]);
}
