//! `for_each` over an expression or a literal list, and a `when` that filters the items.

use flow_runtime::RunError;
use flow_runtime::journal::OnChange;
use serde_json::{Value, json};

use crate::cache::{list_executions, replace_text};
use crate::support::*;

const ECHO: &str = "command: [echo, '${{ item }}'], output: text";

fn get_items(report: &flow_runtime::RunReport, id: &str) -> Value {
    let items = report.output_by_id::<Vec<Option<Value>>>(id);
    json!(items.unwrap_or_else(|| panic!("{id}: {}", get_error(report, &format!("{id}:items")))))
}

#[tokio::test]
async fn each_kind_of_source_gives_its_items() {
    let project = Project::new(&format!(
        r#"
params: {{regions: [eu, us], last: asia}}
tasks:
- {{id: scan, command: 'echo ''{{"files": ["a", "b"]}}''', output: json}}
- {{id: v1.0, command: 'echo [1, 2, 3]', output: json}}
- {{id: param, for_each: params.regions, {ECHO}}}
- {{id: field, for_each: '${{{{ scan.output.files }}}}', {ECHO}}}
- {{id: literal, for_each: [1.10, '${{{{ params.last }}}}', {{a: 1}}], {ECHO}}}
- {{id: empty, for_each: [], {ECHO}}}
- {{id: dotted, for_each: v1.0, {ECHO}}}
- {{id: filtered, for_each: v1.0, when: 'item != `2`', {ECHO}}}
- {{id: none, for_each: params.regions, when: item == params.last, {ECHO}}}"#
    ));
    let report = project.run().await;
    for (id, expected) in [
        ("param", json!(["eu", "us"])),
        ("field", json!(["a", "b"])),
        ("literal", json!(["1.10", "asia", r#"{"a":1}"#])),
        ("empty", json!([])),
        ("dotted", json!(["1", "2", "3"])),
        ("filtered", json!(["1", "3"])),
        ("none", json!([])),
    ] {
        assert_eq!(get_items(&report, id), expected, "{id}");
    }
}

#[tokio::test]
async fn the_list_follows_the_rule_and_the_conditions_of_its_task() {
    let project = Project::new(
        r#"
params: {absent: null}
defaults: {command: 'true'}
tasks:
- {id: good}
- {id: bad, command: exit 1}
- {id: guarded, for_each: params.absent, when: params.absent != null}
- {id: blocked, for_each: [1], depends_on: bad}
- {id: met, for_each: [1], depends_on: [good, bad], rule: at_least(50%), grace: until_done}
- {id: unmet, for_each: [1], depends_on: [good, bad], rule: at_least(2), grace: until_done}
- {id: alert, for_each: run.failures, depends_on: [good, bad], rule: any_failed}
- {id: quiet, for_each: [1], depends_on: good, rule: any_failed}"#,
    );
    let report = project.run().await;
    assert_eq!(
        ["guarded", "blocked", "met", "unmet", "alert", "quiet"].map(|id| get_label(&report, id)),
        ["skipped", "upstream failed", "completed", "upstream failed", "completed", "skipped"]
    );
}

#[tokio::test]
async fn a_cached_item_keeps_its_entry_when_the_list_changes() {
    for source in ["params.names", "[a, b]", "scan.output.names"] {
        let project = Project::new(&format!(
            r#"
params: {{names: [a, b]}}
tasks:
- {{id: scan, command: [echo, '{{"names": ${{{{ params.names }}}} }}'], output: json}}
- {{id: each, for_each: {source}, cache: true, command: 'echo $NAME >>ran', env: {{NAME: '${{{{ item }}}}'}}}}"#
        ));
        assert_eq!(list_executions(&project).await, "a b");
        assert_eq!(list_executions(&project).await, "");
        replace_text(&project, "[a, b]", "[c, a, b]");
        assert_eq!(list_executions(&project).await, "c", "{source}");
    }
}

#[tokio::test]
async fn a_resume_sees_another_list_or_filter() {
    for (old, new) in [("[a, b]", "[a, c]"), ("'x'", "'b'")] {
        let project = Project::new(&format!(
            "tasks:\n- {{id: each, for_each: [a, b], when: item != 'x', {ECHO}}}\n- {{id: last, command: test -e ok}}"
        ));
        finish_run(project.prepare_durable_run().run_id("run")).await;
        replace_text(&project, old, new);
        project.write("ok", "");
        let refused = project.prepare_durable_run().resume("run").await;
        assert!(matches!(refused, Err(RunError::Changed(_))), "{new}");
        let report = project.prepare_durable_run().resume("run").on_change(OnChange::Rerun).await.unwrap();
        assert_eq!(get_items(&report, "each"), if old == "'x'" { json!(["a"]) } else { json!(["a", "c"]) });
    }
}

#[test]
fn a_bad_source_is_a_load_error() {
    for (options, expected) in [
        ("for_each: params.day", "`for_each` needs a list, and `params.day` has the type string"),
        ("for_each: scna", "there is no task `scna`"),
        ("for_each: scna.output.files", "`scna` is not a dependency"),
        ("for_each: scan.output.files", "`scan` captures no output"),
        ("for_each: scan, when: item.ok", "`scan` captures no output"),
        ("for_each: {a: 1}", "expected a task id, an expression or a list"),
        ("for_each: ['${{ secrets.A }}']", "cannot contain a secret"),
        ("when: item.ok", "only a `for_each` task has an item"),
    ] {
        let project = Project::new(&format!(
            "params: {{day: mon}}\ntasks:\n- {{id: scan, command: x}}\n- {{id: a, command: x, {options}}}"
        ));
        assert_contains(&project.get_load_error("flow.yaml"), expected);
    }
}
