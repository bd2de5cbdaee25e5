//! `run`: its output, its flags and its exit codes.

use serde_json::json;

use crate::support::{Project, assert_contains, get_column, wait_until};

const MIXED: &str = r#"
name: mixed
tasks:
  - { id: count, command: "echo '{\"rows\": 3}'", output: json }
  - { id: load, command: "echo 'disk full' >&2; exit 3", depends_on: [count], retries: 1, retry_delay: 1ms }
  - { id: after, command: "true", depends_on: [load] }
  - { id: rare, command: "true", depends_on: [count], dependency_type: conditional, condition: "count.output.rows > `5`" }
"#;

#[test]
fn json_is_one_document_with_the_documented_fields() {
    let project = Project::with_flow(MIXED);
    let run = project.run_json(1, "run flow.yaml --run-id r");
    assert_eq!([&run["run_id"], &run["flow"], &run["status"]], ["r", "mixed", "failed"]);
    let tasks = &run["tasks"];
    assert_eq!(get_column(tasks, "task_id"), json!(["count", "load", "after", "rare"]));
    assert_eq!(get_column(tasks, "status"), json!(["completed", "failed", "cancelled", "cancelled"]));
    assert_eq!(get_column(tasks, "reason"), json!([null, "error", "upstream_failed", "skipped"]));
    assert_eq!(get_column(tasks, "attempts"), json!([1, 2, 0, 0]));
    assert_eq!(tasks[0]["output"], json!({ "rows": 3 }));
    assert_contains(tasks[1]["error"].as_str().unwrap(), "disk full");
    assert_eq!(get_column(&tasks[0]["status_history"], "status"), json!(["pending", "running", "completed"]));
    humantime::parse_rfc3339(tasks[0]["status_history"][1]["at"].as_str().unwrap()).unwrap();
    assert_eq!(project.run_json(0, "show r"), run);
}

#[test]
fn a_pipe_gets_plain_lines_and_a_summary() {
    let output = Project::with_flow(MIXED).run_command(1, "run flow.yaml --run-id r");
    for line in
        ["mixed: run r\n", " count completed\n", " load failed, will retry: ", " load running (attempt 2)\n"]
    {
        assert_contains(&output.stderr, line);
    }
    for part in
        ["2 attempts", "because of load", "disk full", "1 completed, 1 failed, 1 skipped, 1 upstream failed"]
    {
        assert_contains(&output.stdout, part);
    }
    assert!(!format!("{}{}", output.stdout, output.stderr).contains(['\x1b', '\r']));
}

#[test]
fn quiet_shows_no_progress_and_each_run_gets_its_own_id() {
    let project = Project::with_flow("tasks: [{ id: a, command: 'true' }]");
    assert_eq!(project.run_command(0, "run flow.yaml -q").stderr, "");
    project.run_command(0, "run flow.yaml");
    assert_eq!(get_column(&project.run_json(0, "runs")["runs"], "status"), json!(["completed", "completed"]));
}

#[test]
fn names_and_errors_cannot_send_terminal_control_sequences() {
    let project = Project::with_flow(
        r#"tasks: [{ id: a, command: "printf '\\033[2J\\033]0;x\\007\\rgone' >&2; exit 1" }]"#,
    );
    let output = project.run_command(1, "run flow.yaml --run-id 'r\x1b[31m'");
    assert_contains(&output.stdout, "gone");
    assert!(!format!("{}{}", output.stdout, output.stderr).contains(['\x1b', '\x07', '\r']), "{output:?}");
}

#[test]
fn flags_go_before_or_after_the_command() {
    let project = Project::with_flow("{ params: { a: 0, b: 0 }, tasks: [{ id: t, command: 'true' }] }");
    let line =
        "--store run --param a=1 --fail-fast --run-id=show --cpu-cores 1 run --param b=2 flow.yaml --json";
    let run = project.run_command(0, line).parse_json();
    assert_eq!((&run["run_id"], &run["params"]), (&json!("show"), &json!({ "a": 1, "b": 2 })));
    assert_eq!(project.run_json(0, "--run-id show show --store run"), run);
    assert!(!project.get_path(".flow").exists());
}

#[test]
fn a_param_is_json_unless_its_default_is_a_string() {
    let project = Project::with_flow(
        r#"{ params: { version: "1.0", size: [1], kept: true, note: null }, tasks: [
             { id: t, command: [printf, "%s", "${{ params.version }}"], output: text }] }"#,
    );
    let run = project.run_json(0, "run flow.yaml --param version=1.10 --param size=[2] --param note=a=b");
    assert_eq!(run["params"], json!({ "version": "1.10", "size": [2], "kept": true, "note": "a=b" }));
    assert_eq!(run["tasks"][0]["output"], "1.10");
    assert_contains(
        &project.run_command(2, "run flow.yaml --param verison=2").stderr,
        "did you mean `version`?",
    );
}

#[test]
fn each_limit_serializes_two_tasks() {
    let task = "command: 'GATE', memory_mb: 60, pools: { db: 1 }";
    let flow = format!("{{ pools: {{ db: 2 }}, tasks: [{{ id: a, {task} }}, {{ id: b, {task} }}] }}");
    for (flag, resource) in [
        ("--cpu-cores 2 --max-concurrency 1", json!("slot")),
        ("--cpu-cores 1", json!("cpu_cores")),
        ("--cpu-cores 2 --memory-mb 100", json!("memory")),
        ("--cpu-cores 2 --pool db=1", json!({ "pool": "db" })),
    ] {
        let project = Project::with_flow(&flow);
        let process = project.spawn_gated_run(&format!("--json {flag}"));
        let get_statuses = || get_column(&project.run_json(0, "show r")["tasks"], "status");
        wait_until(|| get_statuses() == json!(["running", "pending"]));
        project.write_file("go", "");
        let run = process.wait_for_exit(0).parse_json();
        let waits =
            run["tasks"].as_array().unwrap().iter().flat_map(|task| task["waits"].as_array().unwrap());
        assert_eq!(waits.filter(|wait| wait["on"] == resource).count(), 1, "{flag}: {run}");
    }
}

#[test]
fn only_and_tag_run_a_subset() {
    let project = Project::with_flow(
        "tasks: [{ id: a, command: 'true' }, { id: b, command: 'true', depends_on: [a] }, { id: c, command: 'true', tag: x }]",
    );
    assert_eq!(
        get_column(&project.run_json(0, "run flow.yaml --only b")["tasks"], "attempts"),
        json!([1, 1, 0])
    );
    assert_eq!(
        get_column(&project.run_json(0, "run flow.yaml --tag x")["tasks"], "attempts"),
        json!([0, 0, 1])
    );
}

#[test]
fn fail_fast_and_the_deadline_stop_other_tasks() {
    let project = Project::with_flow(
        "tasks: [{ id: slow, command: 'GATE', cpu_cores: 0 }, { id: bad, command: 'false' }]",
    );
    assert_eq!(project.run_json(1, "run flow.yaml --fail-fast")["tasks"][0]["status"], "cancelled");
    assert_contains(
        &project.run_command(1, "run flow.yaml --only slow --deadline 0.05").stdout,
        "missed its deadline",
    );
}

#[test]
fn bad_input_exits_with_2_and_reports_the_cause_as_text_and_json() {
    let project = Project::with_flow("tasks: [{ id: a, command: 'touch ran', memory_mb: 50 }]");
    project.write_file("cycle.yaml", "tasks: [{ id: a, command: 'true', depends_on: [a] }]");
    for (line, expected) in [
        ("run missing.yaml", "missing.yaml"),
        ("run cycle.yaml", "cycle.yaml:1:"),
        ("run", "<FILE>"),
        ("rnu flow.yaml", "'rnu'"),
        ("run flow.yaml --colour", "--colour"),
        ("run flow.yaml --param date", "a name, `=` and a value"),
        ("run flow.yaml --pool db=many", "db=many"),
        ("run flow.yaml --pool db=1", "db"),
        ("run flow.yaml --max-concurrency 0", "--max-concurrency"),
        ("run flow.yaml --memory-mb 10", "50 MB"),
        ("run flow.yaml --deadline soon", "soon"),
        ("run flow.yaml --deadline '18446744073709551615s 1000ms'", "too large"),
        ("run flow.yaml --run-id ''", "--run-id"),
        ("run flow.yaml --only b", "no task `b`"),
        ("run flow.yaml --store flow.yaml", "not a flow store"),
        ("show nothing", "no run `nothing`"),
    ] {
        let output = project.run_command(2, line);
        assert_contains(&output.stderr, expected);
        assert_eq!(output.stdout, "");
        assert_contains(project.run_json(2, line)["error"].as_str().unwrap(), expected);
    }
    assert!(!project.get_path("ran").exists());
    assert_eq!(project.run_json(0, "runs")["runs"], json!([]));
}

#[test]
fn a_closed_pipe_does_not_change_the_exit_code() {
    let project = Project::with_flow(MIXED);
    let (_, writer) = std::io::pipe().unwrap();
    let status = project
        .build_command("run flow.yaml --only count")
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .status();
    assert_eq!(status.unwrap().code(), Some(0));
}

#[test]
#[cfg(not(feature = "temporal"))]
fn a_build_without_temporal_reports_the_missing_feature() {
    let output = Project::with_flow("tasks: [{ id: a, command: 'true' }]")
        .run_command(2, "run flow.yaml --temporal 127.0.0.1:0");
    assert_contains(&output.stderr, "the `temporal` feature");
}

#[test]
fn a_param_keeps_every_digit_and_a_name_in_the_wrong_case_is_refused() {
    let project = Project::with_flow("{ params: { id: 0, rate: 0 }, tasks: [{ id: t, command: 'true' }] }");
    let output =
        project.run_command(0, "--json run flow.yaml --param id=123456789012345678901234 --param rate=0.5");
    assert_contains(
        &output.stdout.replace([' ', '\n'], ""),
        r#""params":{"id":123456789012345678901234,"rate":0.5}"#,
    );
    assert_contains(&project.run_command(2, "run flow.yaml --param RATE=2").stderr, "did you mean `rate`?");
}

#[test]
fn a_deeply_nested_param_is_printed() {
    let project = Project::with_flow("tasks: [{ id: t, command: 'true' }]");
    let deep = format!("{}7{}", "[".repeat(126), "]".repeat(126));
    project.run_command(0, &format!("run flow.yaml --run-id r --param deep={deep}"));
    assert_contains(&project.run_command(0, "show r --json").stdout, " 7\n");
    // The page embeds the params as indented JSON inside a JSON string.
    assert_contains(
        &project.run_command(0, "report r -o -").stdout.replace("\\n", "").replace(' ', ""),
        &deep,
    );
}

#[test]
fn a_value_of_the_wrong_type_is_refused() {
    let project =
        Project::with_flow("{ params: { dry_run: false, size: 1 }, tasks: [{ id: t, command: 'true' }] }");
    for (argument, expected) in [
        ("dry_run=True", "`dry_run` must have the type of its default, boolean"),
        ("dry_run=1", "`dry_run` must have the type of its default, boolean"),
        ("dry_run=null", "`dry_run` must have the type of its default, boolean"),
        ("size=1,000", "`size` must have the type of its default, number"),
    ] {
        for command in ["run", "check"] {
            assert_contains(
                &project.run_command(2, &format!("{command} flow.yaml --param {argument}")).stderr,
                expected,
            );
        }
    }
}

#[test]
fn a_value_is_text_if_its_default_in_a_subflow_is() {
    let project = Project::with_flow("tasks: [{ id: sub, type: subflow, command: inner.yaml }]");
    project.write_file("inner.yaml", "{ params: { version: '1.0' }, tasks: [{ id: t, command: 'true' }] }");
    assert_eq!(project.run_json(0, "run flow.yaml --param version=1.10")["params"]["version"], "1.10");
}

#[test]
fn a_required_param_passes_check_and_is_needed_to_run() {
    let project = Project::with_flow(
        "{ params: { day: null }, tasks: [{ id: t, command: [echo, '${{ params.day }}'] }] }",
    );
    project.run_command(0, "check flow.yaml");
    assert_contains(&project.run_command(2, "run flow.yaml --run-id r").stderr, "`t` needs the param `day`");
    project.run_command(0, "run flow.yaml --run-id r --param day=mon");
}

#[test]
fn a_dotted_name_sets_a_nested_field() {
    let project = Project::with_flow(
        "{ params: { db: { host: a, port: 1, name: x }, size: 1 }, tasks: [{ id: t, command: 'false' }] }",
    );
    let run = project.run_json(1, "run flow.yaml --run-id r --param db.host=10 --param db.port=2");
    assert_eq!(run["params"]["db"], json!({ "host": "10", "port": 2, "name": "x" }));
    assert_eq!(project.run_json(1, "resume r --param db.port=3")["params"]["db"]["host"], "10");
    assert_eq!(project.run_json(1, "resume r --param db={}")["params"]["db"], json!({}));
    for (argument, expected) in [
        ("db.port=x", "`db.port` must have the type of its default, number"),
        ("db.prot=2", "did you mean `port`?"),
        ("size.max=2", "its parent is not an object"),
    ] {
        assert_contains(
            &project.run_command(2, &format!("run flow.yaml --param {argument}")).stderr,
            expected,
        );
    }
}

#[test]
fn a_param_that_neither_the_file_nor_a_subflow_declares_is_refused() {
    let project = Project::with_flow(
        "{ params: { day: mon, db: { host: a } }, tasks: [{ id: sub, type: subflow, command: inner.yaml }] }",
    );
    project.write_file("inner.yaml", "{ params: { days: 1 }, tasks: [{ id: t, command: touch ran }] }");
    for name in ["weekday_name", "db.server"] {
        let output = project.run_command(2, &format!("run flow.yaml --param {name}=x"));
        assert_contains(&output.stderr, &format!("flow.yaml declares no param `{name}`"));
    }
    assert!(!project.get_path("ran").exists());
    assert_eq!(project.run_command(0, "run flow.yaml -q --param days=2").stderr, "");
}
