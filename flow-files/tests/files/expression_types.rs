//! Expressions that cannot be true, or cannot have a value, are errors at load.

use crate::support::*;

fn create_project(options: &str) -> Project {
    let project = Project::new(&format!(
        "params: {{day: mon, dry_run: false, db: {{port: 1}}, any: null}}
tasks:
- {{id: check, depends_on: [silent, text, json, tolerated, each, sub, sub/silent, sub/json], {options}}}
- {{id: silent, command: echo 0}}
- {{id: text, command: echo 0, output: text}}
- {{id: json, command: 'echo [0]', output: json}}
- {{id: tolerated, command: 'false', allow_failure: true}}
- {{id: each, command: echo 0, for_each: json, output: text}}
- {{id: sub, type: subflow, command: inner.yaml}}"
    ));
    project.write(
        "inner.yaml",
        "tasks: [{id: silent, command: echo 0}, {id: json, command: echo 0, output: json}]",
    );
    project
}

#[test]
fn an_impossible_condition_is_an_error() {
    for (condition, expected) in [
        ("silent.status == 'success'", "`success` is not a status; the choices are: `completed`"),
        ("'Failed' != tolerated.status", "did you mean `failed`?"),
        ("contains(['completed', 'ok'], silent.status)", "`ok` is not a status"),
        ("contains(`[\"done\"]`, silent.status)", "`done` is not a status"),
        ("silent.status == 'failed'", "is always `completed` here"),
        ("silent.status != 'completed'", "is always `completed` here"),
        ("contains(['failed', 'cancelled'], silent.status)", "is always `completed` here"),
        ("silent.output == '0'", "`silent` captures no output"),
        ("silent.output != null", "`silent` captures no output"),
        ("length(silent.output[*].id) > `0`", "`silent` captures no output"),
        ("\"sub/silent\".output == '0'", "`sub/silent` captures no output"),
        ("sub.output != null", "`sub` gives no output"),
        ("text.output.count != null", "is text, which has no fields"),
        ("text.output == `0`", "type string is compared with one of type number"),
        ("!(`true` == text.output)", "type boolean is compared with one of type string"),
        ("text.output > `0`", "type string is compared with one of type number"),
        ("text.output == params.db.port", "type string is compared with one of type number"),
        ("contains(`[0, 1]`, text.output)", "type number is compared with one of type string"),
        ("each.output == '0'", "type array is compared with one of type string"),
        ("silent.status == `0`", "type string is compared with one of type number"),
        ("params.dry_run == 'true'", "type boolean is compared with one of type string"),
        ("params.day", "type string, not true or false"),
    ] {
        let message =
            create_project(&format!("command: 'true', when: {condition:?}")).get_load_error("flow.yaml");
        assert_contains(&message, "flow.yaml:3:");
        assert_contains(&message, expected);
    }
}

#[test]
fn placeholders_and_for_each_need_a_captured_output() {
    for (options, expected) in [
        ("command: [echo, '${{ silent.output }}']", "`silent` captures no output"),
        ("command: 'true', env: {X: '${{ silent.output || `0` }}'}", "`silent` captures no output"),
        ("command: 'true', for_each: silent", "`silent` captures no output"),
        ("command: 'true', for_each: text", "the output of `text` is text"),
    ] {
        assert_contains(&create_project(options).get_load_error("flow.yaml"), expected);
    }
}

#[tokio::test]
async fn a_possible_condition_is_evaluated() {
    for condition in [
        "tolerated.status == 'failed' && silent.status != 'failed'",
        "contains(['completed', 'skipped'], silent.status) && contains(`[0, \"0\"]`, text.output)",
        "text.output == '0' && text.output != null && to_number(text.output) == `0`",
        "\"sub/json\".output == `0` && each.output == ['0'] && params.any != `1`",
    ] {
        let report = create_project(&format!("command: 'true', when: {condition:?}")).run().await;
        assert_eq!(get_label(&report, "check"), "completed", "{condition}: {}", get_error(&report, "check"));
    }
    let project = create_project("command: 'true', rule: all_done, when: \"silent.status == 'failed'\"");
    assert_eq!(get_label(&project.run().await, "check"), "skipped");
    let project =
        create_project("for_each: each, output: text, command: [echo, \"${{ each.output == '0' }}\"]");
    let report = project.run().await;
    assert_eq!(get_label(&report, "check"), "completed", "{}", get_error(&report, "check"));
}
