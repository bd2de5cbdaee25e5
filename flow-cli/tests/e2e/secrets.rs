//! Dependents receive a secret's real value, and nothing that is stored or shown contains it.

use std::process::Command;

use crate::support::{CommandOutput, Project, assert_contains};

const SECRET: &str = "etl-user-7";

/// `load` fails until the file `fixed` exists.
const FLOW: &str = r#"
secrets: [DB_USER]
tasks:
  - { id: locate, command: 'echo "[\"/data/$DB_USER\", \"***\"]"', output: json }
  - { id: copy, for_each: locate, env: { ITEM: "${{ item }}" }, command: 'echo "$ITEM/a"', output: text }
  - id: load
    depends_on: [locate, copy]
    when: "locate.output[0] != '/data/***'"
    env: { PATHS: "${{ copy.output }}" }
    command: 'echo "$PATHS" >&2; test -e fixed && printf %s "$PATHS" > received.txt'
"#;

/// Runs `line` with `DB_USER` set to `value`, and checks that the output does not contain it.
#[track_caller]
fn run_with_secret(project: &Project, value: &str, exit_code: i32, line: &str) -> CommandOutput {
    let output = CommandOutput::capture(project.build_command(line).env("DB_USER", value), exit_code);
    assert!(!output.stdout.contains(value) && !output.stderr.contains(value), "{output:?}");
    output
}

#[track_caller]
fn assert_not_in_files(project: &Project, text: &str, path: &str) {
    let matches = Command::new("grep").args(["-rlF", text]).arg(project.get_path(path)).output().unwrap();
    assert_eq!((matches.status.code(), String::from_utf8_lossy(&matches.stdout)), (Some(1), "".into()));
}

#[test]
fn dependents_receive_the_real_value_after_a_resume() {
    let project = Project::with_flow(FLOW);
    assert_contains(&run_with_secret(&project, SECRET, 1, "run flow.yaml --run-id r").stdout, "/data/***/a");
    project.write_file("fixed", "");
    assert_contains(&run_with_secret(&project, SECRET, 0, "--json resume r").stdout, "/data/***/a");
    assert_eq!(project.read_file("received.txt"), r#"["/data/etl-user-7/a","***/a"]"#);

    assert_contains(&run_with_secret(&project, SECRET, 0, "--json show r").stdout, "/data/***/a");
    run_with_secret(&project, SECRET, 0, "report r -o report.html");
    assert_not_in_files(&project, SECRET, "report.html");
    assert_not_in_files(&project, SECRET, ".flow");
}

#[test]
fn a_changed_or_unset_secret_is_a_change_to_the_tasks_whose_outputs_contain_it() {
    let project = Project::with_flow(FLOW);
    run_with_secret(&project, SECRET, 1, "run flow.yaml --run-id r");
    project.write_file("fixed", "");
    let expected = "the completed `locate` (secret: DB_USER), `copy` (secret: DB_USER) changed";
    assert_contains(&run_with_secret(&project, "new-user", 2, "resume r").stderr, expected);
    assert_contains(
        &CommandOutput::capture(project.build_command("resume r").env_remove("DB_USER"), 2).stderr,
        expected,
    );
    let refused = run_with_secret(&project, "new-user", 2, "resume r --on-change keep");
    assert_contains(&refused.stderr, "the secret `DB_USER`, which has another value");

    run_with_secret(&project, "new-user", 0, "resume r --on-change rerun");
    assert_eq!(project.read_file("received.txt"), r#"["/data/new-user/a","***/a"]"#);
    run_with_secret(&project, "new-user", 0, "resume r");
}

#[test]
fn a_changed_secret_does_not_affect_an_output_without_it() {
    let project = Project::with_flow(
        "secrets: [DB_USER]\ntasks:\n- { id: a, command: 'echo 1 | tee -a runs.txt', output: text }\n\
         - { id: b, depends_on: [a], command: test -e fixed }",
    );
    run_with_secret(&project, SECRET, 1, "run flow.yaml --run-id r");
    project.write_file("fixed", "");
    run_with_secret(&project, "new-user", 0, "resume r");
    assert_eq!(project.read_file("runs.txt"), "1\n");
}

#[test]
fn each_line_of_a_secret_is_masked_unless_it_is_very_short() {
    let project = Project::with_flow(
        r#"
secrets: [DB_USER]
tasks:
  - { id: line, command: 'echo "{ $(echo "$DB_USER" | sed -n 3p) }"', output: text }
  - { id: unquoted, command: 'echo $DB_USER' }
  - { id: parsed, command: 'echo "$DB_USER" | tr -d " "', output: json }
"#,
    );
    let value = "{\r\n  \"user\": \"first-aaaa\",\r\n  \"key\": \"second-bbbb\"\r\n}\n";
    let report = run_with_secret(&project, value, 0, "--json run flow.yaml").parse_json();
    assert_eq!(report["tasks"][0]["output"], "{   ***\r }");
    assert_eq!(report["tasks"][2]["output"], serde_json::json!({ "user": "***", "key": "***" }));
    assert_not_in_files(&project, "first-aaaa", ".flow");
    assert_not_in_files(&project, "second-bbbb", ".flow");
}
