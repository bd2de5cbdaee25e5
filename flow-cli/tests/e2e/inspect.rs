//! The commands that analyze a flow without running it.

use std::process::Command;

use serde_json::json;

use crate::support::{CommandOutput, Project, assert_contains, get_column};

const FLOW: &str = "
name: study
tasks:
  - { id: a, command: 'touch ran', estimate: 10, memory_mb: 50 }
  - { id: b, command: 'touch ran', estimate: 5, depends_on: [a] }
  - { id: c, command: 'touch ran', estimate: 4 }";

#[test]
fn check_counts_the_tasks_and_checks_the_given_limits() {
    let project = Project::with_flow(FLOW);
    assert_eq!(project.run_command(0, "check flow.yaml").stdout, "study is valid: 3 tasks\n");
    assert_eq!(
        project.run_json(0, "check flow.yaml"),
        json!({ "flow": "study", "tasks": 3, "warnings": [] })
    );
    assert_contains(&project.run_command(2, "check flow.yaml --memory-mb 10").stderr, "50 MB");
    project.write_file("flow.yaml", &FLOW.replace("estimate: 4", "estimate: 1us"));
    assert_contains(&project.run_command(0, "check flow.yaml").stderr, "warning: `c`");
}

#[test]
fn check_lists_each_problem_with_its_location() {
    let project = Project::with_flow(&FLOW.replace("[a]", "[aa]"));
    assert!(project.run_command(2, "check flow.yaml").stderr.starts_with("flow.yaml:5:"));
    assert_eq!(get_column(&project.run_json(2, "check flow.yaml")["problems"], "line"), json!([5]));
}

#[test]
fn plan_follows_the_limits_and_then_the_history() {
    let project = Project::with_flow(FLOW);
    let plan = project.run_json(0, "plan flow.yaml --cpu-cores 2");
    assert_eq!((&plan["makespan_s"], &plan["critical_path"]), (&json!(15.0), &json!(["a", "b"])));
    assert_eq!(get_column(&plan["tasks"], "task_id"), json!(["a", "b", "c"]));
    assert_eq!(get_column(&plan["tasks"], "start_s"), json!([0.0, 10.0, 0.0]));
    assert_eq!(get_column(&plan["tasks"], "end_s"), json!([10.0, 15.0, 4.0]));
    assert_contains(&project.run_command(0, "--max-concurrency 1 plan flow.yaml").stdout, "makespan: 19.00s");
    project.run_command(0, "run flow.yaml");
    assert_ne!(project.run_json(0, "plan flow.yaml --cpu-cores 2")["makespan_s"], 15.0);
}

#[test]
fn graph_is_dot_or_mermaid() {
    let project = Project::with_flow(FLOW);
    assert!(project.run_command(0, "graph flow.yaml").stdout.starts_with("digraph"));
    let mermaid = project.run_command(0, "graph flow.yaml --format mermaid --only b").stdout;
    assert_contains(&mermaid, "flowchart");
    let graph = project.run_json(0, "graph flow.yaml --format mermaid --only b");
    assert_eq!(graph["graph"].as_str().unwrap().trim_end(), mermaid.trim_end());
    assert_eq!(get_column(&graph["tasks"], "depends_on"), json!([[], ["a"]]));
}

#[test]
fn only_run_creates_a_store_or_runs_anything() {
    let project = Project::with_flow(FLOW);
    for line in
        ["check flow.yaml", "plan flow.yaml", "graph flow.yaml", "runs", "prune", "schema", "completions zsh"]
    {
        assert!(project.run_json(0, line).is_object());
    }
    for line in ["show r", "logs r", "cancel r", "report r", "resume r", "run missing.yaml"] {
        assert!(project.run_json(2, line)["error"].is_string());
    }
    assert_eq!(std::fs::read_dir(project.get_path("")).unwrap().count(), 1);
}

#[test]
fn schema_completions_help_and_version_are_printed() {
    let project = Project::with_flow("");
    assert!(project.run_command(0, "schema").parse_json()["properties"]["tasks"].is_object());
    assert_contains(&project.run_command(0, "--help").stdout, "130 cancelled");
    assert_contains(&project.run_command(0, "run --help").stdout, "--max-concurrency");
    assert_eq!(project.run_command(0, "--version").stdout, format!("flow {}\n", env!("CARGO_PKG_VERSION")));
    assert_contains(&project.run_command(2, "").stderr, "Usage: flow");

    project.write_file("flow.bash", &project.run_command(0, "completions bash").stdout);
    let script =
        ". ./flow.bash; COMP_WORDS=(flow run --max); COMP_CWORD=2; _flow flow --max run; echo $COMPREPLY";
    let completed = CommandOutput::capture(
        Command::new("bash").args(["-c", script]).current_dir(project.get_path("")),
        0,
    );
    assert_eq!(completed.stdout, "--max-concurrency\n");
}

#[test]
fn show_and_report_keep_the_digits_of_numbers() {
    let project = Project::with_flow(
        "params: {version: 1.10, id: 1}\n\
         tasks: [{id: a, output: json, command: [echo, '[${{ params.version }}, ${{ params.id }}, 0.000002]']}]",
    );
    project.run_command(0, "run flow.yaml --run-id r --param id=123456789012345678901234");
    let remove_whitespace = |text: String| text.replace("\\n", "").replace([' ', '\n', '\\'], "");
    for line in ["--json show r", "report r -o -"] {
        let output = remove_whitespace(project.run_command(0, line).stdout);
        assert!(output.contains("[1.10,123456789012345678901234,0.000002]"), "{line}");
        assert!(output.contains(r#"{"id":123456789012345678901234,"version":1.10}"#), "{line}");
    }
}
