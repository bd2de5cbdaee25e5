//! Edits between a run and its resume, and `--dry-run`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Project, assert_contains, get_column};

const FLOW: &str = r#"
params: { day: mon }
tasks:
  - { id: make, command: "sh make.sh; cat rates.csv", reads: [rates.csv], output: text }
  - { id: side, command: "true" }
  - { id: publish, depends_on: [make], command: test -e ready }
"#;

fn create_project() -> Project {
    let project = Project::with_flow(FLOW);
    project.write_file("make.sh", "echo old");
    project.write_file("rates.csv", "1");
    project
}

/// The content of each file under `directory`. A directory or a FIFO has no content.
fn read_tree(directory: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut tree = BTreeMap::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        tree.extend(path.is_dir().then(|| read_tree(&path)).into_iter().flatten());
        tree.insert(path.clone(), path.is_file().then(|| fs::read(&path).unwrap()));
    }
    tree
}

#[test]
fn an_edited_script_file_or_param_is_named_and_rerun() {
    let cases = [
        (Some(("make.sh", "echo new")), "", "script: make.sh", "new\n1"),
        (Some(("rates.csv", "2")), "", "file: rates.csv", "old\n2"),
        (None, "--param day=tue", "param: day", "old\n1"),
    ];
    for (edit, flags, cause, output) in cases {
        let project = create_project();
        project.run_command(1, "run flow.yaml --run-id r");
        edit.into_iter().for_each(|(name, text)| project.write_file(name, text));
        project.write_file("ready", "");
        assert_contains(
            &project.run_command(2, &format!("resume r {flags}")).stderr,
            &format!("`make` ({cause})"),
        );
        let task = &project.run_json(0, &format!("resume r --on-change rerun {flags}"))["tasks"][0];
        assert_eq!((&task["output"], &task["causes"]), (&json!(output), &json!([cause])));
    }
}

#[test]
fn items_of_two_commands_are_not_mixed() {
    let format_flow = |command: &str| {
        format!(
            "tasks:\n- {{id: list, command: 'echo [1,2,3]', output: json}}\n\
             - {{id: scale, for_each: list, output: json, env: {{N: '${{{{ item }}}}'}}, command: '{command}'}}"
        )
    };
    for (choice, expected) in [("rerun", [1000, 2000, 3000]), ("keep", [10, 20, 3000])] {
        let project = Project::with_flow(&format_flow("test $N != 3 && echo $((N * 10))"));
        project.run_command(1, "run flow.yaml --run-id r");
        project.write_file("flow.yaml", &format_flow("echo $((N * 1000))"));
        assert_contains(&project.run_command(2, "resume r").stderr, "`scale` (definition)");
        assert_eq!(
            project.run_json(0, &format!("resume r --on-change {choice}"))["tasks"][1]["output"],
            json!(expected)
        );
    }
}

#[test]
fn a_dry_run_of_a_new_run_creates_no_store() {
    let project = create_project();
    let dry_run = project.run_json(0, "run flow.yaml --dry-run");
    assert_eq!(get_column(&dry_run["tasks"], "action"), json!(["run", "run", "unknown"]));
    assert_contains(&project.run_command(2, "resume r --dry-run").stderr, "there is no run `r`");
    assert!(!project.get_path(".flow").exists());
}

#[test]
fn a_dry_resume_states_each_action_and_changes_no_file() {
    let project = create_project();
    project.run_command(1, "run flow.yaml --run-id r");
    let before = read_tree(&project.get_path(".flow"));
    let expected = json!({ "tasks": [
        { "task_id": "make", "action": "keep", "causes": [] },
        { "task_id": "side", "action": "keep", "causes": [] },
        { "task_id": "publish", "action": "run", "causes": ["failed"] },
    ] });
    assert_eq!(project.run_json(0, "resume r --dry-run"), expected);
    assert_eq!(project.run_json(0, "run flow.yaml --run-id r --dry-run"), expected);
    project.run_command(0, "run flow.yaml --run-id other --dry-run");

    project.write_file("rates.csv", "2");
    assert_eq!(project.run_json(0, "resume r --dry-run")["changed"], json!(["make"]));
    let output = project.run_command(0, "resume r --dry-run");
    assert_contains(
        &output.stderr,
        "the resume would stop, because the completed `make` (file: rates.csv) changed",
    );
    let table = "task     action   causes\nmake     run      file: rates.csv\nside     keep\npublish  unknown  failed\n";
    assert_eq!(output.stdout, table);
    let kept = project.run_json(0, "resume r --dry-run --on-change keep");
    assert_eq!(get_column(&kept["tasks"], "action"), json!(["keep", "keep", "run"]));
    assert!(read_tree(&project.get_path(".flow")) == before, "the dry runs changed the store");
}
