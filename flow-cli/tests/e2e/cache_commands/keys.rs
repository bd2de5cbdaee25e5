//! What the key and the entry of a file's task contain.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{CommandOutput, Project, assert_contains, get_column};

#[track_caller]
fn find_task(run: &Value, task_id: &str) -> Value {
    run["tasks"].as_array().unwrap().iter().find(|task| task["task_id"] == task_id).unwrap().clone()
}

#[test]
fn a_dry_run_before_the_store_exists_predicts_cached_tasks() {
    let project = Project::with_flow("tasks: [{ id: a, command: 'true', cache: true }]");
    assert_eq!(
        get_column(&project.run_json(0, "run flow.yaml --dry-run")["tasks"], "action"),
        json!(["run"])
    );
    assert!(!project.get_path(".flow").exists());
}

#[test]
fn a_task_in_a_subflow_sees_the_files_that_the_parents_of_the_subflow_wrote() {
    let project = Project::with_flow(
        "
tasks:
  - { id: make, command: cp in.txt out.txt, writes: [out.txt] }
  - { id: sub, type: subflow, command: sub.yaml, depends_on: [make] }",
    );
    project.write_file("sub.yaml", "tasks: [{ id: read, command: cat out.txt, cache: true, output: text }]");
    for (content, is_hit) in [("1", false), ("1", true), ("2", false)] {
        project.write_file("in.txt", content);
        let task = find_task(&project.run_json(0, "run flow.yaml"), "sub/read");
        assert_eq!([&task["output"], &task["cached"]], [&json!(content), &json!(is_hit)]);
    }
}

#[test]
fn the_stored_run_says_why_a_result_was_not_cached() {
    let project =
        Project::with_flow("tasks: [{ id: a, command: echo 2 >>in.txt, cache: true, reads: [in.txt] }]");
    project.write_file("in.txt", "1");
    for line in ["run flow.yaml --run-id r", "show r"] {
        assert_contains(&project.run_command(0, line).stdout, "not cached: its input `in.txt` changed");
    }
}

#[test]
fn a_result_without_a_parent_of_a_quorum_is_not_reused_with_that_parent() {
    let project = Project::with_flow(
        "
defaults: { cpu_cores: 0 }
tasks:
  - { id: fast, command: 'true' }
  - { id: slow, command: 'GATE' }
  - { id: merge, depends_on: [fast, slow], rule: partial, min_success: 1, grace: GRACE, cache: true, command: 'true' }
  - { id: open, depends_on: [merge], command: touch go }",
    );
    let template = project.read_file("flow.yaml");
    project.write_file("flow.yaml", &template.replace("GRACE", "0"));
    assert_eq!(find_task(&project.run_json(0, "run flow.yaml"), "merge")["causes"], json!(["no entry"]));
    fs::remove_file(project.get_path("go")).unwrap();
    assert_eq!(find_task(&project.run_json(0, "run flow.yaml"), "merge")["cached"], true);

    project.write_file("flow.yaml", &template.replace("GRACE", "until_done"));
    assert_eq!(find_task(&project.run_json(0, "run flow.yaml"), "merge")["causes"], json!(["input: slow"]));
}

#[track_caller]
fn assert_no_file_contains(directory: &Path, text: &str) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            assert_no_file_contains(&path, text);
        } else if path.is_file() {
            assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(text), "{path:?}");
        }
    }
}

#[test]
fn a_hit_restores_a_secret_that_no_file_of_the_store_contains() {
    const TOKEN: &str = "correct-horse-battery";
    let project = Project::with_flow(
        r#"
tasks:
  - { id: login, command: 'echo "key $TOKEN"; touch "$TOKEN.key"', secrets: [TOKEN], cache: true, output: text, writes: ['*.key'] }
  - { id: relay, depends_on: [login], command: [echo, '${{ login.output }}'], cache: true, output: text }
  - { id: save, depends_on: [relay], command: 'echo "$KEY" >saved', env: { KEY: '${{ relay.output }}' } }"#,
    );
    for is_hit in [false, true] {
        let mut command = project.build_command("run flow.yaml --json");
        let run = CommandOutput::capture(command.env("TOKEN", TOKEN), 0).parse_json();
        assert_eq!(get_column(&run["tasks"], "cached"), json!([is_hit, is_hit, false]));
        assert_eq!(project.read_file("saved"), format!("key {TOKEN}\n"));
        assert_no_file_contains(&project.get_path(".flow"), TOKEN);
    }
}

#[test]
fn an_unreadable_input_fails_the_task_with_its_path() {
    let project = Project::with_flow("tasks: [{ id: a, command: touch ran, cache: true, reads: [data] }]");
    project.write_file("data/private", "1");
    fs::set_permissions(project.get_path("data/private"), fs::Permissions::from_mode(0o000)).unwrap();
    if fs::read(project.get_path("data/private")).is_ok() {
        return eprintln!("skipped: this process can read a file with mode 0");
    }
    assert_contains(&project.run_command(1, "run flow.yaml").stdout, "data/private`: Permission denied");
    assert!(!project.get_path("ran").exists());
}

#[test]
fn a_new_run_refuses_to_rerun_a_task_without_an_entry_by_name() {
    let project = Project::with_flow("tasks: [{ id: a, command: 'true', cache: true }]");
    assert_contains(&project.run_command(2, "run flow.yaml --rerun typo").stderr, "cannot rerun `typo`");
}
