use crate::support::*;

fn create_project(condition: &str) -> Project {
    let first =
        r#"{id: a, command: [echo, '{"state": "ok", "count": 2, "rows": [{"n": 1}]}'], output: json}"#;
    let second = format!("{{id: b, command: 'true', depends_on: a, condition: {condition:?}}}");
    Project::new(&format!("params: {{day: mon}}\ntasks: [{first}, {{id: c, command: 'true'}}, {second}]"))
}

#[tokio::test]
async fn a_condition_runs_or_skips() {
    for (condition, expected) in [
        ("a.output.state == 'ok' && params.day == 'mon' && a.status == 'completed'", "completed"),
        ("a.output.count > `2`", "skipped"),
        ("a.output.gone == null && a.output.gone.too == `null`", "completed"),
        ("a.output.gone != null && a.output.gone > `1`", "skipped"),
        ("a.output.rows[-1].n == `1` && a.output.rows[-2] == null && @.params.day == 'mon'", "completed"),
        (
            "keys(@) == ['a', 'params'] && keys(a) == ['error', 'output', 'status'] && params == {day: 'mon'}",
            "completed",
        ),
        ("(a.output.gone || `0`) < length(a.output.rows[?n == `1`])", "completed"),
    ] {
        let report = create_project(condition).run().await;
        assert_eq!(get_label(&report, "b"), expected, "{condition}: {}", get_error(&report, "b"));
    }
}

#[tokio::test]
async fn a_missing_field_fails_the_task() {
    let fields = "`count`, `rows`, `state`";
    for (condition, expected) in [
        ("a.output.status == 'failed'", fields),
        ("a.output.status != 'failed'", fields),
        ("!(a.output.bad)", fields),
        ("a.output.bad || a.output.count > `5`", fields),
        ("a.output.count", fields),
        ("a.output.rows[1].n == `1`", "there is no item 1; the value there is a list of 1"),
        ("length(a.output.rows[?m > `0`]) > `0`", "exist are: `n`"),
        ("contains(a.output.rows[*].m, `1`)", "exist are: `n`"),
        ("!(a.output.state > `1`)", "only numbers"),
    ] {
        let report = create_project(condition).run().await;
        assert_eq!(get_label(&report, "b"), "failed", "{condition}");
        assert_contains(&get_error(&report, "b"), expected);
    }
}

#[test]
fn a_condition_is_checked_at_load() {
    for (condition, expected) in [
        ("a.output.count > 0", "a number goes in backticks"),
        ("c.output == 'x'", "`c` is not a dependency of this task; add it to `depends_on`"),
        ("parms.day == 'x'", "did you mean `params`?"),
        ("params.dya == 'mon'", "did you mean `day`?"),
        ("a.output.ok == true", "with its backticks"),
        ("my-task.output == 'x'", "\"my-task\" goes in double quotes"),
        ("!a.output.ok", "write `!(a.output.ok)`"),
        ("size(a.output) == `1`", "no function `size`"),
        (&"(".repeat(3000), "over the limit"),
        ("map(&map(@, [@]), [&map(@, [@])])", "`&` only marks"),
        (&format!("a{} == `1`", " | [@, @]".repeat(60)), "limit of 10000 copies"),
        (&format!("a{} == `1`", " | to_string([@])".repeat(60)), "limit of 10000 copies"),
    ] {
        assert_contains(&create_project(condition).get_load_error("flow.yaml"), expected);
    }
}

#[tokio::test]
async fn a_whole_result_has_no_decimal_point() {
    let sums =
        "${{ sum(params.n) }} ${{ ceil(`1.5`) }} ${{ abs(`-3`) }} ${{ avg(params.n) }} ${{ params.v }}";
    let task = format!(r#"{{id: a, command: [echo, "{sums}"], output: text}}"#);
    let project = Project::new(&format!("{{params: {{n: [1, 2], v: 1.0}}, tasks: [{task}]}}"));
    assert_eq!(get_output(&project.run().await, "a"), "3 2 3 1.5 1.0");
}

#[tokio::test]
async fn thousands_of_conditions_on_one_task_must_all_hold() {
    let record = |n: u32| format!("- {{task_id: a, when: 'params.n != `{n}`'}}\n");
    let records: String = (0..20_000).map(record).collect();
    let project = Project::new(&format!(
        "params: {{n: 19999}}\ntasks: [{{id: a, command: x}}]\ndependencies:\n{records}"
    ));
    assert_eq!(get_label(&project.run().await, "a"), "skipped");
}

#[tokio::test]
async fn the_deepest_expression_that_loads_fits_on_the_stack() {
    let wraps = [
        ("(", ")"),
        ("[", "]"),
        ("!", ""),
        ("{k: ", "}"),
        ("abs(", ")"),
        ("", "[*]"),
        ("", ".b"),
        ("", " | @"),
    ];
    for (open, close) in wraps {
        let wrapped =
            |times| create_project(&format!("{}(a.output.gone){}", open.repeat(times), close.repeat(times)));
        let sizes = Vec::from_iter(1..300);
        let limit =
            sizes.partition_point(|&times| flow_files::load(wrapped(times).get_path("flow.yaml")).is_ok());
        assert!(limit > 60, "{open}{close}");
        assert_contains(&wrapped(limit + 1).get_load_error("flow.yaml"), "over the limit");
        assert_contains(&get_error(&wrapped(limit).run().await, "b"), "the fields that exist are");
    }
}

/// The output or the error of a task that prints the placeholder `expression`.
async fn render_placeholder(expression: &str) -> String {
    let first = r#"id: a, command: [echo, '{"off": false, "rows": [{"n": 1}, {"m": 2}], "items": [{"n": 3}, null]}'], output: json"#;
    let second = format!(r#"id: b, depends_on: a, output: text, command: [echo, "${{{{ {expression} }}}}"]"#);
    let report = Project::from_tasks(&[first, &second]).run().await;
    match report.output_by_id::<serde_json::Value>("b") {
        Some(output) => output.as_str().unwrap().to_owned(),
        None => get_error(&report, "b"),
    }
}

#[tokio::test]
async fn only_a_path_may_be_missing_where_a_default_or_a_null_test_applies() {
    for expression in [
        "a.output.gone == 'bad' && 'FAILED' || 'OK'",
        "a.output.gone && 'yes' || 'no'",
        "length(a.output.rows[?gone == 'bad']) || `9`",
        "a.output.rows[?gone == 'bad'] || 'none'",
        "not_null(a.output.gone == 'bad', 'x')",
        "(a.output.gone == 'bad') != null",
    ] {
        assert_contains(&render_placeholder(expression).await, "there is no field `gone`");
    }
    for (expression, expected) in [
        ("a.output.gone.too || a.output.rows[7] || 'x'", "x"),
        ("a.output.gone[*].n || 'x'", "x"),
        ("(a.output.rows[?n == null] | [5].m) || 'x'", "x"),
        ("not_null(a.output.gone, a.output.off, `true`)", "false"),
    ] {
        assert_eq!(render_placeholder(expression).await, expected, "{expression}");
    }
}

#[tokio::test]
async fn a_projection_needs_its_field_in_every_item_that_is_not_null() {
    for expression in ["sum(a.output.rows[*].n)", "a.output.rows[].n", "map(&n, a.output.rows)"] {
        assert_contains(&render_placeholder(expression).await, "there is no field `n`");
    }
    assert_eq!(render_placeholder("sum(a.output.rows[?n != null].n)").await, "1");
    assert_eq!(render_placeholder("sum(a.output.items[*].n)").await, "3");
}
