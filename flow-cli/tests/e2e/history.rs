//! The commands about past runs: `runs`, `prune`, `show` and `report`.

use serde_json::{Value, json};

use crate::support::{Project, assert_contains, get_column};

/// Oldest first: `one` and `two` completed, and `bad`, of another flow, failed.
fn create_project_with_runs() -> Project {
    let project = Project::with_flow("{ name: good, tasks: [{ id: a, command: 'echo hello', tag: x }] }");
    project.write_file("bad.json", r#"{"name": "broken", "tasks": [{"id": "a", "command": "false"}]}"#);
    project.run_command(0, "run flow.yaml --run-id one");
    project.run_command(0, "run flow.yaml --run-id two");
    project.run_command(1, "run bad.json --run-id bad");
    project
}

fn get_run_ids(project: &Project, line: &str) -> Value {
    get_column(&project.run_json(0, line)["runs"], "run_id")
}

#[test]
fn runs_are_listed_newest_first_and_filtered() {
    let project = create_project_with_runs();
    assert_eq!(get_run_ids(&project, "runs --since 1d"), json!(["bad", "two", "one"]));
    assert_eq!(get_run_ids(&project, "runs --since 0"), json!([]));
    assert_eq!(get_run_ids(&project, "runs --flow good --limit 1"), json!(["two"]));
    assert_eq!(get_run_ids(&project, "runs --status failed"), json!(["bad"]));
    assert_eq!(get_run_ids(&project, "runs --tag x"), json!(["two", "one"]));
    assert_contains(&project.run_command(0, "runs").stdout, "\nbad  broken  failed     20");
}

#[test]
fn prune_removes_only_the_selected_runs() {
    let project = create_project_with_runs();
    assert_eq!(get_run_ids(&project, "prune"), json!([]));
    assert_eq!(get_run_ids(&project, "prune --older-than 0 --dry-run"), json!(["two", "one"]));
    assert_eq!(get_run_ids(&project, "prune --older-than 0 --keep-last 1"), json!(["one"]));
    assert_contains(
        &project.run_command(0, "prune --older-than 0s --unfinished --flow broken").stdout,
        "removed 1 run",
    );
    assert_eq!(get_run_ids(&project, "runs"), json!(["two"]));
    assert_eq!(std::fs::read_dir(project.get_path(".flow/runs")).unwrap().count(), 1);
}

#[test]
fn a_large_run_shows_only_incomplete_tasks_without_the_all_flag() {
    let tasks: String = (0..60).map(|n| format!("{{ id: t{n}, command: 'test {n} != 59' }}, ")).collect();
    let project = Project::with_flow(&format!("tasks: [{tasks}]"));
    project.run_command(1, "run flow.yaml --run-id r");
    let summary = project.run_command(0, "show r").stdout;
    assert!(summary.starts_with("t59  failed"), "{summary}");
    assert_contains(&summary, "and 59 more");
    assert_eq!(project.run_command(0, "show r --all").stdout.matches("  completed  ").count(), 59);
}

#[test]
fn report_writes_one_page_and_a_run_id_is_not_a_path() {
    let project = Project::with_flow(
        "tasks: [{ id: '</script>', command: 'head -c 100000 <(yes start); echo \"<!-- end\"' }]",
    );
    project.run_command(0, "run flow.yaml --run-id ../r");
    assert_eq!(project.run_command(0, "report ../r").stdout, "report-.._r.html\n");
    let page = project.read_file("report-.._r.html");
    assert_eq!(page.matches("</script>").count(), 2);
    assert_contains(&page, r"\u003c!-- end");
    assert!(page.matches(r"start\n").count() < 6_000);

    assert_eq!(
        project.run_json(0, "report ../r -o mine.html"),
        json!({ "run_id": "../r", "path": "mine.html" })
    );
    assert_eq!(project.read_file("mine.html"), page);
    assert_eq!(project.run_command(0, "report ../r -o -").stdout, page);
    assert_contains(
        &project.run_command(2, "report ../r -o no/such.html").stderr,
        "cannot write no/such.html",
    );
}

#[test]
fn a_report_has_the_start_of_a_long_output() {
    let project = Project::with_flow(
        r#"tasks: [{ id: long, command: "head -c 9000 <(yes é | tr -d '\\n')", output: text },
                   { id: short, command: "echo '[1]'", output: json }]"#,
    );
    project.run_command(0, "run flow.yaml --run-id r");
    let page = project.run_command(0, "report r -o -").stdout;
    assert_contains(
        &page,
        &format!(r#""output":"\"{}\n… (`flow output` prints all of it)""#, "é".repeat(1_023)),
    );
    assert_contains(&page, r#""output":"[\n  1\n]""#);
}

#[test]
fn an_interrupted_run_is_as_old_as_its_last_transition() {
    let project = Project::with_flow("tasks: [{ id: a, command: 'GATE' }]");
    drop(project.spawn_gated_run(""));
    let journal = rusqlite::Connection::open(project.get_path(".flow/journal.db")).unwrap();
    journal.execute("UPDATE runs SET started_at = 0", []).unwrap();
    assert_eq!(get_run_ids(&project, "prune --unfinished"), json!([]));
    journal.execute("UPDATE segments SET last_at = 0", []).unwrap();
    assert_eq!(get_run_ids(&project, "prune --unfinished"), json!(["r"]));
}

#[tokio::test]
async fn prune_removes_more_runs_than_one_commit_holds() {
    let project = Project::with_flow("");
    let mut builder = flow_runtime::Flow::builder();
    builder.task("a").run(async |()| Ok(7));
    let flow = builder.build().unwrap();
    let store = flow_store::Store::open(project.get_path(".flow")).unwrap();
    for index in 0..150 {
        flow.run().journal(store.clone()).run_id(index.to_string()).await.unwrap();
    }
    assert_contains(&project.run_command(0, "prune --older-than 0 --keep-last 1").stdout, "removed 149 runs");
    assert_eq!(get_run_ids(&project, "runs"), json!(["149"]));
    assert_eq!(project.run_json(0, "show 149")["tasks"][0]["output"], 7);
    assert_eq!(std::fs::read_dir(project.get_path(".flow/runs")).unwrap().count(), 1);
}
