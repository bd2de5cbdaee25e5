//! The names of items, and `--rerun` of one item.

use serde_json::json;

use crate::support::{CommandOutput, Project, assert_contains, get_column};

const FLOW: &str = r#"
secrets: [API_TOKEN]
tasks:
  - { id: files, command: "cat list.json", output: json }
  - { id: ingest, for_each: files, env: { ITEM: "${{ item }}" }, command: 'test "$ITEM" != eu.csv -o -e fixed' }
  - { id: total, depends_on: [ingest], command: "true" }
"#;

fn create_project() -> Project {
    let project = Project::with_flow(FLOW);
    project.write_file(
        "list.json",
        r#"["us.csv", "eu.csv", "a\u001b[2J\n</script>", "k-s3cr3t-t0ken", 1.50, {}]"#,
    );
    project
}

fn run_with_token(project: &Project, exit_code: i32, line: &str) -> CommandOutput {
    CommandOutput::capture(project.build_command(line).env("API_TOKEN", "s3cr3t-t0ken"), exit_code)
}

#[test]
fn an_item_is_shown_with_its_name() {
    let project = create_project();
    let output = run_with_token(&project, 1, "run flow.yaml --run-id r");
    assert_contains(&output.stderr, "ingest[0] (us.csv) completed");
    assert_contains(&output.stdout, "ingest[1] (eu.csv) failed:");
    assert_contains(&output.stdout, "1 of 6 items failed, first item 1 (eu.csv)");
    assert!(!output.stderr.contains('\x1b') && !output.stderr.contains("s3cr3t"), "{output:?}");
    let items = &project.run_json(0, "show r")["tasks"][1]["items"];
    let expected = json!(["us.csv", "eu.csv", r"a\u{1b}[2J\n</script>", "k-***", "1.50", null]);
    assert_eq!(get_column(items, "item_name"), expected);
    assert_contains(&project.run_command(0, "report r -o -").stdout, r#""item_name":"eu.csv""#);
}

#[test]
fn rerun_repeats_one_item_and_the_dependents() {
    let project = create_project();
    project.write_file("fixed", "");
    run_with_token(&project, 0, "run flow.yaml --run-id r");
    let dry_run = run_with_token(&project, 0, "resume r --rerun 'ingest[1]' --dry-run --json").parse_json();
    assert_eq!(get_column(&dry_run["tasks"], "action"), json!(["keep", "run", "unknown"]));
    assert_eq!(dry_run["tasks"][1]["causes"], json!(["rerun: ingest[1]"]));
    let tasks = &run_with_token(&project, 0, "resume r --rerun 'ingest[1]' --json").parse_json()["tasks"];
    assert_eq!(get_column(&tasks[1]["items"], "attempts"), json!([1, 2, 1, 1, 1, 1]));
    assert_eq!(tasks[2]["attempts"], 2);
    let refused = run_with_token(&project, 2, "resume r --rerun 'ingest[6]'");
    assert_contains(
        &refused.stderr,
        "`ingest[6]` cannot be rerun: the task has 6 items, with the indices 0 to 5",
    );
}
