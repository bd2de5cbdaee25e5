//! A `subflow` node as a function: its params, its output and `for_each`.

use flow_runtime::journal::OnChange;
use serde_json::{Value, json};

use crate::support::*;

const IMPORT: &str = r#"
params: { region: null, limit: 1 }
output: load
tasks:
- { id: check, command: [test, "${{ params.region }}", "!=", down] }
- { id: load, command: 'cat "$FLOW_INPUT"', depends_on: [check], output: json }
"#;

fn create_project(tasks: &[&str]) -> Project {
    let project = Project::from_tasks(tasks);
    project.write("import.yaml", IMPORT);
    project
}

/// Runs the project, and returns the `$FLOW_INPUT` of a task that depends on `import`.
async fn run_and_read_input(tasks: &[&str]) -> Value {
    let reader = r#"id: read, command: 'cat "$FLOW_INPUT" > input.json', depends_on: [import]"#;
    let project = create_project(&[tasks, &[reader]].concat());
    let report = finish_run(project.prepare_durable_run()).await;
    serde_json::from_str(&project.read("input.json")).unwrap_or_else(|_| panic!("{report}"))
}

#[tokio::test]
async fn params_keep_their_types_and_the_output_reaches_dependents() {
    let input = run_and_read_input(&[
        r#"id: scan, command: 'echo "{\"limit\": 5, \"name\": \"eu\"}"', output: json"#,
        r#"id: import, type: subflow, command: import.yaml, depends_on: [scan],
           extras: { params: { region: ["${{ scan.output.name }}-west", 2], limit: "${{ scan.output.limit }}" } }"#,
    ])
    .await;
    assert_eq!(input["import"]["output"]["params"], json!({ "region": ["eu-west", 2], "limit": 5 }));
}

#[tokio::test]
async fn each_item_runs_the_subflow_with_its_own_params() {
    let input = run_and_read_input(&[
        r#"id: sources, command: 'echo "[\"eu\", \"down\", \"us\"]"', output: json"#,
        r#"id: import, type: subflow, command: import.yaml, for_each: sources, min_success: 2,
           extras: { params: { region: "${{ item }}", limit: 3 } }"#,
    ])
    .await;
    let params: Vec<_> =
        input["import"]["output"].as_array().unwrap().iter().map(|item| &item["params"]).collect();
    assert_eq!(json!(params), json!([{ "region": "eu", "limit": 3 }, null, { "region": "us", "limit": 3 }]));
}

#[tokio::test]
async fn an_item_that_no_placeholder_reads_is_the_params() {
    let input = run_and_read_input(&[
        "id: import, type: subflow, command: import.yaml, min_success: 2, extras: { params: { limit: 3 } },
         for_each: [{ region: eu }, { region: us, limit: 4 }, text, { region: asia, limit: many }]",
    ])
    .await;
    let limits: Vec<_> =
        input["import"]["output"].as_array().unwrap().iter().map(|item| &item["params"]["limit"]).collect();
    assert_eq!(json!(limits), json!([3, 4, null, null]));
}

#[tokio::test]
async fn a_misspelt_or_missing_param_fails_its_item() {
    let project = create_project(&[
        "id: import, type: subflow, command: import.yaml,
         for_each: [{ region: eu, limti: 4 }, { limit: 4 }, { region: us, limit: 4, limits: 5, owner: ada }]",
    ]);
    let report = project.run().await;
    let errors: Vec<_> =
        report.items("import").map(|item| item.error.map(|error| format!("{error:#}"))).collect();
    assert_contains(
        errors[0].as_ref().unwrap(),
        "`limti` is not declared in `params`; did you mean `limit`?",
    );
    assert_contains(&get_error(&report, "import[1]/check"), "set the param");
    assert_eq!(errors[2], None);
}

#[tokio::test]
async fn each_call_and_each_instance_has_its_own_run_directory() {
    let create_call = |id: &str, options: &str, name: &str| {
        let params = format!(r#"{{ name: "{name}", outer: "${{{{ run.directory }}}}" }}"#);
        format!("id: {id}, type: subflow, command: inner.yaml, {options} extras: {{ params: {params} }}")
    };
    let project = Project::from_tasks(&[
        "id: list, command: cat list.json, output: json",
        &create_call("all", "for_each: list,", "${{ item }}"),
        &create_call("first", "", "c"),
        &create_call("second", "", "d"),
        r#"id: save, command: 'echo "$ALL" > all.txt', depends_on: [all, first, second],
           env: { ALL: "${{ all.output }} ${{ first.output }} ${{ second.output }}" }"#,
    ]);
    project.write(
        "inner.yaml",
        r#"output: read
env: { NAME: "${{ params.name }}", OUTER: "${{ params.outer }}", DATA: "${{ run.directory }}/data" }
tasks:
- { id: write, command: 'echo $NAME >> "$DATA"; touch "$OUTER/$NAME"', writes: ["${{ run.directory }}/data"] }
- { id: read, command: 'cat "$DATA"', depends_on: [write], output: text }"#,
    );
    project.write("list.json", r#"["a", "b"]"#);
    finish_run(project.prepare_durable_run().run_id("r")).await;
    assert_eq!(project.read("all.txt"), "[\"a\",\"b\"] c d\n");
    assert_eq!(project.read("run/scratch/b"), "");

    // The instances of a new list do not inherit the files of the previous ones.
    project.write("list.json", r#"["b", "a"]"#);
    finish_run(project.prepare_durable_run().run_id("r").rerun("list")).await;
    assert_eq!(project.read("all.txt"), "[\"b\",\"a\"] c d\n");
}

#[tokio::test]
async fn a_call_is_not_kept_after_its_output_or_for_each_changed() {
    let format_inner = |output: &str| {
        let tasks = "[{ id: a, command: echo a }, { id: b, command: echo b }]";
        format!("{{ output: {output}, defaults: {{ output: text }}, tasks: {tasks} }}")
    };
    let format_outer =
        |options: &str| format!("tasks: [{{ id: sub, type: subflow, command: inner.yaml, {options} }}]");
    let each = "for_each: [{}]";
    for (old_options, new_options, output, setting, expected) in [
        ("", "", "b", "output", json!("b")),
        (each, each, "b", "output", json!(["b"])),
        ("", each, "a", "for_each", json!(["a"])),
    ] {
        let project = Project::new(&format_outer(old_options));
        let prepare_run = || project.prepare_durable_run().run_id("r").on_change(OnChange::Keep);
        project.write("inner.yaml", format_inner("a"));
        finish_run(prepare_run()).await;
        project.write("flow.yaml", format_outer(new_options));
        project.write("inner.yaml", format_inner(output));
        let error = prepare_run().await.unwrap_err().to_string();
        assert_contains(&error, &format!("`sub` cannot be kept, because its `{setting}` changed"));
        let report = finish_run(prepare_run().rerun("sub")).await;
        let items = report.output_by_id::<Vec<Option<Value>>>("sub");
        assert_eq!(items.map_or_else(|| get_output(&report, "sub"), |items| json!(items)), expected);
    }
}

#[tokio::test]
async fn the_reads_of_a_call_are_inputs_of_its_tasks() {
    for options in ["", "for_each: [{}]"] {
        let project = Project::new(&format!(
            r#"{{ params: {{ name: data }}, tasks: [{{ id: sub, type: subflow, command: etl/inner.yaml,
                  reads: ["${{{{ params.name }}}}"], {options} }}] }}"#
        ));
        std::fs::create_dir(project.get_path("etl")).unwrap();
        project.write("etl/inner.yaml", "tasks: [{ id: copy, command: cat ../data >> ../log, cache: true }]");
        let prepare_run = |run_id: &str| project.prepare_durable_run().run_id(run_id);
        project.write("data", "1");
        for run_id in ["miss", "hit", "miss", "hit"] {
            prepare_run(run_id).await.unwrap();
        }
        assert_eq!(project.read("log"), "1");

        project.write("data", "2");
        for run_id in ["miss", "hit"] {
            let error = prepare_run(run_id).await.unwrap_err().to_string();
            assert_contains(&error, "/copy` (file: ");
        }
        prepare_run("edited").await.unwrap();
        assert_eq!(project.read("log"), "12");
    }
}

#[test]
fn a_default_approval_is_not_dropped_for_a_subflow() {
    let project = Project::new(
        "defaults: { approval: true }\n\
         tasks: [{ id: sub, type: subflow, command: import.yaml, extras: { params: { region: eu } } }]",
    );
    project.write("import.yaml", IMPORT);
    let error = project.get_load_error("flow.yaml");
    assert_contains(&error, "flow.yaml:1:23: a task of type `subflow` cannot have `approval`");
}

#[tokio::test]
async fn a_filter_selects_the_items_of_a_subflow() {
    let input =
        run_and_read_input(&[r#"id: import, type: subflow, command: import.yaml, for_each: [eu, down],
        when: "item != 'down'", extras: { params: { region: "${{ item }}" } }"#])
        .await;
    assert_eq!(input["import"]["output"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_list_output_passes_through_a_subflow_for_each_item_with_its_digits() {
    let project = Project::from_tasks(&[
        r#"id: all, type: subflow, command: inner.yaml, for_each: [1, 2], extras: { params: { n: "${{ item }}" } }"#,
        r#"id: save, command: 'echo "$ALL" > all.json', env: { ALL: "${{ all.output }}" }, depends_on: [all]"#,
    ]);
    project.write(
        "inner.yaml",
        r#"{ params: { n: 0 }, output: each, tasks: [{ id: each, for_each: [10, 20], output: json,
             command: [echo, "${{ params.n }}.${{ item }}"] }] }"#,
    );
    finish_run(project.prepare_durable_run()).await;
    assert_eq!(project.read("all.json"), "[[1.10,1.20],[2.10,2.20]]\n");
}

#[tokio::test]
async fn a_retry_of_a_subflow_keeps_its_completed_tasks() {
    let project = Project::from_tasks(&[
        "id: sub, type: subflow, command: inner.yaml, retries: 1, retry_delay: 1ms, timeout: 1h",
    ]);
    project.write(
        "inner.yaml",
        "tasks:\n- { id: first, command: echo first >> log }\n\
         - { id: second, command: 'echo second >> log; test $(wc -l < log) = 3', depends_on: [first] }",
    );
    assert_eq!(project.run().await.status(), flow_runtime::RunStatus::Completed);
    assert_eq!(project.read("log"), "first\nsecond\nsecond\n");
}

#[tokio::test]
async fn a_missing_param_that_the_call_does_not_set_refuses_the_run() {
    let project = create_project(&[
        "id: count, command: echo 1, output: json",
        r#"id: import, type: subflow, command: import.yaml, depends_on: [count], extras: { params: { limit: "${{ count.output }}" } }"#,
    ]);
    let error = project.prepare_run().start().err().unwrap().to_string();
    assert!(error.contains("`import/check` needs the param `region`"), "{error}");
}

#[test]
fn mistakes_in_a_call_are_located() {
    let project = Project::new(
        r#"output: imprt
tasks:
- { id: import, type: subflow, command: import.yaml, extras: { params: { regoin: eu } } }
- { id: other, type: subflow, command: import.yaml, extras: { params: { colour: red } } }
- { id: no_item, type: subflow, command: import.yaml, extras: { params: { region: "${{ item }}" } } }
- { id: secret, type: subflow, command: import.yaml, extras: { params: { region: "${{ secrets.KEY }}" } } }
- { id: silent, type: subflow, command: silent.yaml }
- { id: read, command: [echo, "${{ silent.output }}"], depends_on: [silent] }
- { id: broken, type: subflow, command: broken.yaml }
"#,
    );
    project.write("import.yaml", IMPORT);
    project.write("silent.yaml", "tasks: [{ id: a, command: 'true' }]");
    project.write("broken.yaml", "output: a\ntasks: [{ id: a, command: 'true' }]");
    let error = project.get_load_error("flow.yaml");
    let expected = [
        "broken.yaml:1:9: `a` captures no output",
        "flow.yaml:1:9: `output` names a task, and there is no `imprt`; did you mean `import`?",
        "flow.yaml:3:74: the param `regoin` is not declared in `params`; did you mean `region`?",
        "flow.yaml:4:73: the subflow has no param `colour`",
        "flow.yaml:5:83: `item` is not a dependency",
        "flow.yaml:6:82: a param cannot contain a secret",
        "flow.yaml:8:31: `silent` gives no output",
    ];
    assert!(expected.iter().all(|message| error.contains(message)), "{error}");
    assert_eq!(error.lines().count(), expected.len(), "{error}");
}

#[test]
fn instances_conflict_on_a_path_that_no_item_changes() {
    let project = Project::from_tasks(&[
        r#"id: all, type: subflow, command: inner.yaml, for_each: [eu, us], extras: { params: { region: "${{ item }}" } }"#,
        "id: asia, type: subflow, command: inner.yaml, extras: { params: { region: asia } }",
    ]);
    let write_inner = |path: &str| {
        let tasks = format!(
            "[{{ id: a, command: 'true', writes: ['{path}'] }}, {{ id: b, command: 'true', reads: ['{path}'], depends_on: [a] }}]"
        );
        project.write("inner.yaml", format!("{{ params: {{ region: asia, day: 1 }}, tasks: {tasks} }}"));
    };
    write_inner("out/${{ params.region }}.csv");
    project.load();
    write_inner("out/${{ params.day }}.csv");
    let error = project.get_load_error("flow.yaml");
    assert!(error.contains("flow.yaml:2:8: the items of `all` can run at the same time"), "{error}");
}
