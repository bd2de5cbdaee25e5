//! `flow cache`, `--no-cache`, and how hits and causes are shown.

mod keys;

use serde_json::{Value, json};

use crate::support::{Project, assert_contains, get_column};

const FLOW: &str = "
name: daily
tasks:
  - { id: copy, command: 'cp in.txt out.txt', cache: true, reads: [in.txt], writes: [out.txt] }
  - { id: greet, command: 'echo hello', cache: true }
  - { id: notify, command: 'true', depends_on: [copy, greet] }";

/// A project whose flow has run once.
fn create_project() -> Project {
    let project = Project::with_flow(FLOW);
    project.write_file("in.txt", "1");
    assert_eq!(list_hits(&project, "run flow.yaml"), json!([false, false, false]));
    project
}

#[track_caller]
fn list_hits(project: &Project, line: &str) -> Value {
    get_column(&project.run_json(0, line)["tasks"], "cached")
}

#[test]
fn the_summary_the_progress_and_show_name_hits_and_causes() {
    let project = create_project();
    project.write_file("in.txt", "2");
    let output = project.run_command(0, "run flow.yaml --run-id r");
    assert_contains(&output.stderr, " greet completed (cached)\n");
    assert_contains(&output.stderr, " copy running (file: in.txt)\n");
    assert!(!output.stderr.contains("greet running"), "{output:?}");
    for text in [output.stdout, project.run_command(0, "show r").stdout] {
        let get_row = |id| text.lines().find(|line| line.starts_with(id)).unwrap();
        assert_eq!(Vec::from_iter(get_row("greet").split_whitespace()), ["greet", "cached"]);
        assert_contains(get_row("copy"), "file: in.txt");
        assert_contains(&text, "3 completed (1 cached)");
    }
}

#[test]
fn the_summary_of_a_large_run_lists_the_tasks_that_missed_the_cache() {
    let create_flow = |last_command: &str| {
        let create_task = |index| json!({ "id": format!("t{index}"), "cache": true, "command": if index == 44 { last_command } else { "true" } });
        json!({ "tasks": Vec::from_iter((0..45).map(create_task)) }).to_string()
    };
    let project = Project::with_flow(&create_flow("true"));
    project.run_command(0, "run flow.yaml -q");
    project.write_file("flow.yaml", &create_flow("echo"));
    let text = project.run_command(0, "run flow.yaml -q").stdout;
    assert!(text.starts_with("t44  completed"), "{text}");
    assert_contains(&text, "... and 44 more tasks");
    assert_contains(&text, "45 completed (44 cached)");
}

#[test]
fn no_cache_applies_to_one_run_or_resume() {
    let project = create_project();
    assert_eq!(list_hits(&project, "run flow.yaml --no-cache"), json!([false, false, false]));
    assert_eq!(list_hits(&project, "run flow.yaml"), json!([true, true, false]));
    assert_eq!(list_hits(&project, "run flow.yaml --rerun greet"), json!([true, false, false]));

    assert_eq!(list_hits(&project, "run flow.yaml --run-id r --only copy")[0], true);
    assert_eq!(list_hits(&project, "resume r --only notify --no-cache"), json!([true, false, false]));
}

#[test]
fn entries_are_listed_and_cleared_by_flow_and_task() {
    let project = create_project();
    project.write_file("other.yaml", "tasks: [{ id: greet, command: 'true', cache: true }]");
    project.run_command(0, "run other.yaml");
    let listing = project.run_json(0, "cache list --flow daily");
    let mut task_ids: Vec<String> =
        serde_json::from_value(get_column(&listing["entries"], "task_id")).unwrap();
    task_ids.sort();
    assert_eq!(task_ids, ["copy", "greet"]);
    assert_eq!(listing["limit"], 5_u64 << 30);
    assert_contains(&project.run_command(0, "--task greet cache list").stdout, "\n2 entries, ");

    assert_eq!(project.run_json(0, "cache clear --flow daily --task greet"), json!({ "removed": 1 }));
    assert_eq!(list_hits(&project, "run flow.yaml"), json!([true, false, false]));
    assert_eq!(project.run_command(0, "cache clear").stdout, "removed 3 entries\n");
    assert_eq!(list_hits(&project, "run flow.yaml"), json!([false, false, false]));
}

#[test]
fn the_limit_persists_and_evicts_entries() {
    let project = create_project();
    assert_contains(&project.run_command(2, "cache limit 5").stderr, "add a unit, such as `5GiB`");
    assert_eq!(project.run_command(0, "cache limit 2GiB").stdout, "the limit is 2.0 GiB\n");
    assert_eq!(project.run_json(0, "cache limit"), json!({ "limit": 2_u64 << 30 }));
    project.run_command(0, "cache limit 0");
    assert_eq!(project.run_json(0, "cache list")["entries"], json!([]));
}

#[test]
fn list_and_clear_create_no_store() {
    let project = Project::with_flow(FLOW);
    assert_eq!(project.run_command(0, "cache list").stdout, "0 entries, 0 B; the limit is 5.0 GiB\n");
    assert_eq!(project.run_json(0, "cache clear"), json!({ "removed": 0 }));
    assert!(!project.get_path(".flow").exists());
}

#[test]
fn bad_inputs_fail_the_task_with_their_path() {
    let project = Project::with_flow(
        "
tasks:
  - { id: glob, command: 'true', cache: true, reads: ['raw/*.csv'] }
  - { id: cycle, command: 'true', cache: true, reads: [tree] }",
    );
    project.write_file("tree/a", "");
    std::os::unix::fs::symlink(".", project.get_path("tree/self")).unwrap();
    let text = project.run_command(1, "run flow.yaml").stdout;
    assert_contains(&text, "raw/*.csv` matches no file");
    assert_contains(&text, "tree/self` is a symbolic link loop");
}
