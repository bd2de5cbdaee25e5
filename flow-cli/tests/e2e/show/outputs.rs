use serde_json::{Value, json};

use crate::support::{Project, assert_contains, get_column};

/// `large` exceeds the limit for one task, and so do the items of `rows` together.
const FLOW: &str = r#"
tasks:
  - { id: small, command: "echo '{\"id\": 123456789012345678901234567890, \"price\": 1.10}'", output: json }
  - { id: large, command: "printf '%070000d' 0", output: text }
  - { id: list, command: "echo [$(seq -s, 80)]", output: json }
  - { id: rows, for_each: list, command: [printf, "%0900d", "${{ item }}"], output: text }
  - { id: silent, command: "echo only a log" }"#;

fn create_project() -> Project {
    let project = Project::with_flow(FLOW);
    let run = project.run_json(0, "run flow.yaml --run-id r");
    assert_eq!(run["tasks"][1]["output"], "0".repeat(70_000));
    project
}

#[test]
fn large_outputs_are_replaced_by_their_size_unless_asked_for() {
    let project = create_project();
    let shown = project.run_command(0, "show r --json");
    assert_contains(&shown.stderr, "omitted 82 outputs");
    assert_contains(&shown.stdout, "123456789012345678901234567890,");
    let run = shown.parse_json();
    assert_eq!(run["omitted_outputs"], 82);
    let items = run["tasks"][3]["items"].as_array().unwrap();
    for (unit, size) in items
        .iter()
        .map(|item| (item, 902))
        .chain([(&run["tasks"][1], 70_002), (&run["tasks"][3], 80 * 903 + 1)])
    {
        assert_eq!((unit.get("output"), &unit["output_omitted"]), (None, &json!({ "size": size })));
        assert_eq!(unit["status"], "completed");
    }
    assert_eq!(run["tasks"][4].get("output"), Some(&Value::Null));

    let full = project.run_command(0, "show r --json --full");
    assert!(!full.stdout.contains("output_omitted") && full.stderr.is_empty());
    let outputs = get_column(&full.parse_json()["tasks"][3]["items"], "output");
    assert_eq!(project.run_json(0, "output r rows"), outputs);
    assert_eq!(outputs[79], format!("{:0900}", 80));
}

#[test]
fn an_omitted_output_is_not_read() {
    let project = create_project();
    let db = rusqlite::Connection::open(project.get_path(".flow/journal.db")).unwrap();
    assert_eq!(
        db.execute("UPDATE outputs SET checksum = 0 WHERE length(chunk) BETWEEN 70000 AND 71000", [])
            .unwrap(),
        1
    );
    project.run_command(0, "show r --json");
    project.run_command(0, "output r rows");
    assert_contains(&project.run_command(2, "output r large").stderr, "is damaged");
}

#[test]
fn an_output_without_a_view_is_omitted_and_can_be_printed() {
    let project = create_project();
    // A value over 64 MB is stored in this form.
    let db = rusqlite::Connection::open(project.get_path(".flow/journal.db")).unwrap();
    assert_eq!(db.execute("UPDATE outputs SET form = 1 WHERE length(chunk) > 70000", []).unwrap(), 2);
    assert_eq!(project.run_json(0, "show r")["tasks"][1]["output_omitted"], json!({ "size": 70_002 }));
    assert_eq!(project.run_json(0, "output r large"), "0".repeat(70_000));
}

#[test]
fn output_prints_one_whole_value() {
    let project = create_project();
    assert_eq!(
        project.run_command(0, "output r small").stdout,
        "{\"id\":123456789012345678901234567890,\"price\":1.10}\n"
    );
    assert_eq!(project.run_json(0, "output r large"), "0".repeat(70_000));
    assert_eq!(project.run_command(0, "output r 'rows[2]' --raw").stdout, format!("{:0900}\n", 3));
    let silent = project.run_command(0, "output r silent");
    assert_eq!(silent.stdout, "null\n");
    assert_contains(&silent.stderr, "is in `logs`");
}

#[test]
fn output_says_why_there_is_none() {
    let project = Project::with_flow(
        r#"
tasks:
  - { id: list, command: "echo '[1, 0, 2]'", output: json }
  - { id: ratio, for_each: list, min_success: 1, command: [expr, "4", /, "${{ item }}"], output: json }
  - { id: none, command: "echo []", output: json }
  - { id: empty, for_each: none, command: "true" }
  - { id: broken, command: "false" }"#,
    );
    project.run_command(1, "run flow.yaml --run-id r");
    assert_eq!(project.run_json(0, "output r ratio"), json!([4, null, 2]));
    assert_eq!(project.run_json(0, "output r empty"), json!([]));
    for (name, expected) in [
        ("broken", "its status is `failed`"),
        ("ratio[1]", "its status is `failed`"),
        ("ratio[3]", "the highest index of `ratio` is 2"),
        ("list[0]", "`list` has no items"),
        ("ration[0]", "did you mean `ratio`?"),
        ("ratio[-1]", "has no task `ratio[-1]`"),
    ] {
        assert_contains(
            project.run_json(2, &format!("output r '{name}'"))["error"].as_str().unwrap(),
            expected,
        );
    }
}

#[test]
fn output_follows_calls_to_their_output_task() {
    let project = Project::with_flow(
        r#"
tasks:
  - { id: each, type: subflow, command: multiples.yaml, for_each: [1, 3], extras: { params: { count: "${{ item }}" } } }
  - { id: once, type: subflow, command: multiples.yaml }
  - { id: plain, type: subflow, command: plain.yaml }"#,
    );
    project.write_file("plain.yaml", "tasks: [{ id: work, command: 'true' }]");
    project.write_file(
        "multiples.yaml",
        r#"
params: { count: 2 }
output: double
tasks:
  - { id: list, command: 'echo [$(seq -s, $COUNT)]', env: { COUNT: "${{ params.count }}" }, output: json }
  - { id: double, for_each: list, command: [expr, "2", "*", "${{ item }}"], output: json }"#,
    );
    project.run_command(0, "run flow.yaml");
    for (name, expected) in [
        ("each", json!([[2], [2, 4, 6]])),
        ("each[1]", json!([2, 4, 6])),
        ("each[1]/double[2]", json!(6)),
        ("each[0]/list", json!([1])),
        ("once", json!([2, 4])),
    ] {
        assert_eq!(project.run_json(0, &format!("output latest '{name}'")), expected);
    }
    assert_contains(&project.run_command(2, "output latest plain").stderr, "it stored none");
}
