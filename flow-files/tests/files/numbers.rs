//! Numbers keep their digits, and compare by their exact value.

use flow_files::{Output, Shell, Text};
use flow_runtime::{Context, Flow, Task, TaskError, task};
use serde_json::{Value, json};

use crate::http::start_server;
use crate::support::*;

const NUMBERS: &str = "[123456789012345678901234,12345678901234567.89,0.000002,1.10,-0,1E400]";

/// Fails until the file `ready` exists, so that a resume has to read its inputs from the store.
const GATE: &str = "{id: gate, depends_on: each, command: test -e ready}";

#[tokio::test]
async fn outputs_and_items_keep_their_digits_across_a_resume() {
    let project = Project::new(&format!(
        r#"tasks:
- {{id: list, command: [echo, '{NUMBERS}'], output: json}}
- {{id: each, for_each: list, command: [echo, '${{{{ item }}}}'], output: json}}
- {GATE}
- {{id: input, depends_on: [list, each, gate], command: 'cat "$FLOW_INPUT"', output: text}}"#
    ));
    assert_eq!(
        get_label(&finish_run(project.prepare_durable_run().run_id("run")).await, "each"),
        "completed"
    );
    project.write("ready", "");
    let report = finish_run(project.prepare_durable_run().run_id("run")).await;
    for id in ["list", "each"] {
        assert_contains(
            get_output(&report, "input").as_str().unwrap(),
            &format!(r#""{id}":{{"output":{NUMBERS}"#),
        );
    }
    assert_eq!(
        serde_json::to_string(&report).unwrap().matches(&format!(r#","output":{NUMBERS}"#)).count(),
        2
    );
}

#[tokio::test]
async fn a_stored_list_distinguishes_a_null_item_from_a_failed_item() {
    let project = Project::from_tasks(&[
        r#"id: list, command: [echo, '["1.10", "null", "invalid"]'], output: json"#,
        "id: each, for_each: list, min_success: 1, command: [echo, '${{ item }}'], output: json",
    ]);
    for _ in 0..2 {
        let report = finish_run(project.prepare_durable_run().run_id("run")).await;
        assert_eq!(report.output_by_id("each"), Some(&vec![Some(json!(1.1)), Some(Value::Null), None]));
    }
}

#[tokio::test]
async fn an_output_that_resembles_an_internal_encoding_is_unchanged() {
    let document =
        r#"[{"$serde_json::private::RawValue":"1"},{"$serde_json::private::Number":"2"},"items:3"]"#;
    let project = Project::from_tasks(&[
        &format!("id: list, command: [echo, '{document}'], output: json"),
        "id: each, for_each: list, command: [echo, '${{ to_string([item]) }}'], output: json",
        "id: gate, depends_on: each, command: test -e ready",
        "id: copy, depends_on: [list, each, gate], output: text, \
         command: [echo, '${{ list.output }}', '${{ each.output[] }}']",
    ]);
    let report = finish_run(project.prepare_durable_run().run_id("run")).await;
    assert_eq!(get_label(&report, "each"), "completed", "{report}");
    project.write("ready", "");
    let report = finish_run(project.prepare_durable_run().run_id("run")).await;
    assert_eq!(get_label(&report, "copy"), "completed", "{report}");
    assert_eq!(get_output(&report, "copy"), format!("{document} {document}"));
}

#[tokio::test]
async fn http_bodies_keep_their_digits() {
    let (url, server) =
        start_server(&[("200 OK\r\ncontent-type: application/json", NUMBERS), ("200 OK", "")]);
    let body = "{fixed: [1.10, 123456789012345678901234], reply: '${{ get.output }}'}";
    let project = Project::from_tasks(&[
        &format!("id: get, type: http, command: '{url}'"),
        &format!("id: post, type: http, depends_on: get, command: '{url}', extras: {{body: {body}}}"),
    ]);
    assert_eq!(get_label(&project.run().await, "post"), "completed");
    assert_contains(
        &server.join().unwrap()[1],
        &format!(r#"{{"fixed":[1.10,123456789012345678901234],"reply":{NUMBERS}}}"#),
    );
}

#[tokio::test]
async fn params_keep_their_digits_in_yaml_json_and_subflows() {
    let project = Project::new(&format!(
        "params: {{all: {NUMBERS}, yaml: [+1.10, .50, 0x1F, &anchor 2.50, *anchor], changed: 1.10}}\n\
         tasks: [{{id: sub, type: subflow, command: sub.json, extras: {{params: {{fixed: 3.00}}}}}}]"
    ));
    project.write(
        "sub.json",
        r#"{"params": {"own": 123456789012345678901234}, "tasks": [{"id": "show", "output": "text",
            "command": ["echo", "${{ params.[all, yaml, changed, fixed, own] }}"]}]}"#,
    );
    let mut file = project.load();
    assert_eq!(file.params.insert("changed".into(), 7.into()), Some(json!(1.1)));
    let report = finish_run(file.flow.run().params(file.params)).await;
    let expected = format!("[{NUMBERS},[1.10,0.50,31,2.50,2.50],7,3.00,123456789012345678901234]");
    assert_eq!(get_output(&report, "sub/show"), expected);
}

#[task]
async fn make_wide_integers() -> (u128, i128) {
    (u128::MAX, i128::MIN)
}

#[task]
async fn read_numbers(ctx: &Context) -> Result<Value, TaskError> {
    ctx.input::<Value>("list").cloned()
}

#[tokio::test]
async fn rust_tasks_and_file_tasks_exchange_numbers() {
    let project = Project::from_tasks(&[
        "id: wide, type: rust, command: make_wide_integers",
        "id: show, depends_on: wide, command: [echo, '${{ wide.output }}'], output: text",
        &format!("id: list, command: [echo, '{NUMBERS}'], output: json"),
        "id: read, type: rust, command: read_numbers, depends_on: list",
    ]);
    let report = project.run().await;
    assert_eq!(get_output(&report, "show"), format!("[{},{}]", u128::MAX, i128::MIN));
    let expected = json!(["123456789012345678901234", "12345678901234567.89", 0.000002, 1.1, -0.0, "1E400"]);
    assert_eq!(get_output(&report, "read"), expected);
    assert_eq!(get_output(&report, "list"), expected);
}

#[tokio::test]
async fn a_shell_task_in_a_builder_keeps_digits_unless_its_output_is_replaced() {
    let print = || Shell::program("print", "echo").arg("1.10").output(Output::Json);
    let mut flow = Flow::builder();
    flow.task("kept").execute(print());
    flow.task("replaced")
        .inputs(flow_runtime::input::context())
        .run(async move |ctx| Ok(json!([print().execute(ctx).await?, 2])));
    let template = Text::template("${{ kept.output }} ${{ replaced.output }}").unwrap();
    let show = Shell::program("show", "echo").arg(template).output(Output::Text);
    flow.task("show").reads_output_of("kept").reads_output_of("replaced").execute(show);
    assert_eq!(get_output(&finish_run(flow.build().unwrap().run()).await, "show"), "1.10 [1.1,2]");
}

/// Renders `expression` over `n`, a list of three consecutive integers that all round to one `f64`.
async fn evaluate_expression(expression: &str) -> Result<Value, String> {
    let placeholder = format!("${{{{ source.output | {expression} }}}}");
    let project = Project::from_tasks(&[
        "id: source, command: cat source.json, output: json",
        &format!("id: show, depends_on: source, command: [echo, {placeholder:?}], output: text"),
    ]);
    let integers = "[100000000000000000000002, 100000000000000000000003, 100000000000000000000001]";
    project.write("source.json", format!(r#"{{"n": {integers}, "text": "0", "flag": true, "none": null}}"#));
    let report = project.run().await;
    report.output_by_id("show").cloned().ok_or_else(|| get_error(&report, "show"))
}

#[tokio::test]
async fn expressions_are_exact() {
    for (expression, expected) in [
        (
            "[n[0] == n[1], n[0] != n[1], n[0] < n[1], n[0] >= n[1], [n[0]] == [n[1]]]",
            "[false,true,true,false,false]",
        ),
        ("n[?@ > `100000000000000000000002`]", "[100000000000000000000003]"),
        ("[max(n), min(n)]", "[100000000000000000000003,100000000000000000000001]"),
        ("[sort(n)[1], sort_by(n, &@)[1]]", "[100000000000000000000002,100000000000000000000002]"),
        ("[max_by(n, &@), min_by(n, &@)]", "[100000000000000000000003,100000000000000000000001]"),
        (
            "[contains(n, `100000000000000000000001`), contains(n, `100000000000000000000000`)]",
            "[true,false]",
        ),
        ("[sum(n), avg(n)]", "[300000000000000000000006,100000000000000000000002]"),
        ("[to_number('9007199254740993'), abs(`-9007199254740993`)]", "[9007199254740993,9007199254740993]"),
        ("[floor(`-12345678901234567.89`), ceil(`0.000002`), ceil(`-0.5`)]", "[-12345678901234568,1,0]"),
        ("[sum(`[0.10, 0.20]`), avg(`[0, 0, 1]`), to_string(`1.10`)]", r#"[0.30,0.3333333333333333,"1.10"]"#),
        ("[`1.10` == `1.1`, `1e3` == `1000`, `-0` == `0`, type(n[0])]", r#"[true,true,true,"number"]"#),
        (
            "[text == null, text != none, none == `0`, contains(`[1, \"a\"]`, 'b')]",
            "[false,true,false,false]",
        ),
    ] {
        assert_eq!(evaluate_expression(expression).await, Ok(json!(expected)), "{expression}");
    }
}

#[tokio::test]
async fn a_comparison_that_cannot_be_true_is_an_error() {
    for (expression, expected) in [
        ("text == `0`", "type string never equals one of type number"),
        ("flag != 'true'", "type boolean never equals one of type string"),
        ("n[?@ == 'x']", "type number never equals one of type string"),
        ("contains(n, text)", "type number never equals one of type string"),
        ("contains(text, `0`)", "cannot take arguments of type (string, number)"),
        ("[text] == `[0]`", "type string never equals one of type number"),
        ("sum([to_number('1e999999999')])", "over the limit of 10000 digits"),
    ] {
        assert_contains(&evaluate_expression(expression).await.unwrap_err(), expected);
    }
}
