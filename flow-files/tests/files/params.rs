//! The types of params, and those that a run cannot start without.

use flow_files::{Docker, Http, Shell, Text};
use flow_runtime::Flow;
use flow_runtime::{RunError, RunReport};
use serde_json::{Value, json};

use crate::support::*;

/// `task` is the content of the task `b`, which follows a task that creates the file `started`.
fn create_project(params: &str, task: &str) -> Project {
    Project::new(&format!(
        "params: {params}\ntasks:\n- {{id: a, command: 'touch started; echo 1', output: json}}\n- {{id: b, depends_on: a, {task}}}"
    ))
}

async fn run_with_params(project: &Project, params: Value) -> RunReport {
    project.prepare_run().params(params).await.unwrap()
}

async fn get_refusal(project: &Project, params: Value) -> String {
    let error = project.prepare_run().params(params).await.unwrap_err();
    assert!(matches!(error, RunError::Refused(_)), "{error}");
    assert!(!project.get_path("started").exists());
    error.to_string()
}

#[tokio::test]
async fn a_value_of_another_type_than_the_default_is_refused() {
    let defaults = "{dry_run: false, size: 1, day: mon, ids: [1], db: {port: 1}, any: null, mixed: [1, a]}";
    let project = create_project(defaults, "command: 'true'");
    for (params, name, expected) in [
        (json!({"dry_run": "True"}), "dry_run", "boolean"),
        (json!({"dry_run": 1}), "dry_run", "boolean"),
        (json!({"dry_run": null}), "dry_run", "boolean"),
        (json!({"size": "1"}), "size", "number"),
        (json!({"day": 1}), "day", "string"),
        (json!({"ids": 1}), "ids", "array"),
        (json!({"ids": [2, "3"]}), "ids[1]", "number"),
        (json!({"db": {"port": "80"}}), "db.port", "number"),
    ] {
        let expected = format!("the param `{name}` must have the type of its default, {expected}");
        assert_contains(&get_refusal(&project, params).await, &expected);
    }
    let params = json!({"size": 0.5, "ids": [], "db": {"host": "h"}, "any": [1], "mixed": [true], "new": 1});
    assert_eq!(get_label(&run_with_params(&project, params).await, "b"), "completed");
}

#[tokio::test]
async fn stored_params_are_checked_on_a_resume() {
    let project = create_project("{force: 'no'}", "command: 'false'");
    finish_run(project.prepare_durable_run().run_id("run")).await;
    project.write("flow.yaml", project.read("flow.yaml").replace("'no'", "false"));
    let store = flow_store::Store::open(project.get_path("store")).unwrap();
    let error = project.load().flow.run().journal(store).run_id("run").await.unwrap_err();
    assert_contains(&error.to_string(), "the param `force` must have the type of its default, boolean");
}

#[tokio::test]
async fn a_subflow_checks_the_values_that_replace_its_defaults() {
    let create_parent = |params: &str, fixed: &str| {
        let task = format!("type: subflow, command: inner.yaml, extras: {{params: {fixed}}}");
        let project = create_project(params, &task);
        project.write("inner.yaml", "params: {dry_run: false}\ntasks: [{id: x, command: 'true'}]");
        project
    };
    for (params, fixed, expected) in [
        ("{}", "{dry_run: yes}", "inner.yaml:1:19: the param `dry_run` must have the type of its default"),
        ("{dry_run: 0}", "{}", "not number, as in the outermost file's `params`"),
        ("{}", "{dryrun: true}", "did you mean `dry_run`?"),
    ] {
        assert_contains(&create_parent(params, fixed).get_load_error("flow.yaml"), expected);
    }
    assert_contains(
        &get_refusal(&create_parent("{}", "{}"), json!({"dry_run": 1})).await,
        "inner.yaml: the param",
    );
    let report = run_with_params(&create_parent("{}", "{dry_run: true}"), json!({"dry_run": 1})).await;
    assert_eq!(get_label(&report, "b/x"), "completed");
}

#[tokio::test]
async fn a_param_without_a_value_is_refused_before_any_task_starts() {
    for (task, name) in [
        ("command: [echo, '${{ params.absent }}']", "absent"),
        ("command: [echo, '${{ params.required }}']", "required"),
        ("command: [echo, '${{ params.db.host }}']", "db.host"),
        ("command: [echo, '${{ params.absent[*].id }}']", "absent"),
        ("command: [echo, '${{ params.absent[1:] }}']", "absent"),
        ("command: [echo, '${{ to_string(params.required) }}']", "required"),
        ("command: [echo, '${{ params.absent || params.required }}']", "required"),
        ("command: 'true', env: {X: 'x${{ params | required }}'}", "required"),
        ("command: 'true', when: \"params.absent == 'x'\"", "absent"),
        ("command: 'true', when: a.output > params.required", "required"),
        ("command: [echo, '${{ params.required }}'], when: 'a.output == `1`'", "required"),
    ] {
        let project = create_project("{required: null, db: {port: 1}}", task);
        assert_contains(&get_refusal(&project, json!({})).await, &format!("`b` needs the param `{name}`"));
    }
}

#[tokio::test]
async fn an_optional_param_needs_no_value() {
    for (task, expected) in [
        (
            r#"command: [echo, "${{ params.absent || 'x' }} ${{ not_null(params.target, 'x') }}"]"#,
            "completed",
        ),
        ("command: [echo, '${{ params.size || params.absent }}']", "completed"),
        ("command: 'true', when: params.absent == null", "completed"),
        ("command: 'true', when: \"params.target == 'x'\"", "skipped"),
        ("command: 'true', when: 'params.absent != null && a.output > params.absent'", "skipped"),
        ("command: [echo, '${{ params.target }}'], when: params.target != null", "skipped"),
        ("command: [echo, '${{ params.target }}'], when: 'a.output == `1` && params.size > `5`'", "skipped"),
    ] {
        let report = run_with_params(&create_project("{target: null, size: 1}", task), json!({})).await;
        assert_eq!(get_label(&report, "b"), expected, "{task}");
    }
}

#[tokio::test]
async fn only_tasks_that_can_run_need_their_params() {
    let project = Project::from_tasks(&[
        "id: gate, command: 'true', when: params.deploy != null",
        "id: child, depends_on: gate, command: [echo, '${{ params.target }}']",
        "id: sub, type: subflow, command: inner.yaml, depends_on: child, rule: none_failed",
        "id: other, command: [echo, '${{ params.region }}']",
    ]);
    project.write("inner.yaml", "tasks: [{id: x, command: [echo, '${{ params.zone }}']}]");
    assert_eq!(get_label(&run_with_params(&project, json!({"region": "eu"})).await, "sub/x"), "skipped");
    let message = get_refusal(&project, json!({"region": "eu", "deploy": true})).await;
    assert_contains(&message, "`child` needs the param `target`");
    assert_contains(&message, "`sub/x` needs the param `zone`");
    assert_contains(&get_refusal(&project, json!({})).await, "`other` needs the param `region`");
    let report = project.load().flow.only(["gate"]).unwrap().run().params(json!({"deploy": true})).await;
    assert_eq!(get_label(&report.unwrap(), "gate"), "completed");
}

#[test]
fn a_near_miss_of_a_declared_name_is_an_error_at_load() {
    for expression in ["params.regoin", "params.Region || `1`", "params.regions[*]"] {
        let project = create_project("{region: eu}", &format!("command: [echo, '${{{{ {expression} }}}}']"));
        assert_contains(
            &project.get_load_error("flow.yaml"),
            "is not declared in `params`; did you mean `region`?",
        );
    }
}

#[tokio::test]
async fn a_builder_task_that_lacks_a_param_is_refused_before_any_task_starts() {
    let day = || Text::template("${{ params.day }}").unwrap();
    let mut flows = [(); 4].map(|()| Flow::builder());
    flows[0].task("a").execute(Shell::program("a", "echo").arg(day()));
    flows[1].task("a").execute(Docker::new("a", "image").env("DAY", day()));
    flows[2].task("a").execute(Http::new("a", day()));
    flows[3].task("a").when((), |()| false).execute(Shell::program("a", "echo").arg(day()));
    let [shell, docker, http, guarded] = flows.map(|flow| flow.build().unwrap());
    for flow in [&shell, &docker, &http] {
        let Err(error) = flow.run().await.unwrap_err().into_report() else { panic!("the run started") };
        assert_contains(&error.to_string(), "`a` needs the param `day`");
    }
    assert_eq!(get_label(&shell.run().params(json!({"day": "mon"})).await.unwrap(), "a"), "completed");
    assert_eq!(get_label(&guarded.run().await.unwrap(), "a"), "skipped");
}
