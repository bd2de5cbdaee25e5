//! `logs` of a run that has ended.

use serde_json::json;

use crate::support::{Project, assert_contains, get_column};

fn create_project_with_run() -> Project {
    let project = Project::with_flow(
        r#"
tasks:
  - { id: "../x", command: "printf 'no newline\\377'" }
  - { id: silent, command: "true" }
  - id: flaky
    command: "echo x >> tries; grep -c x tries; echo oops >&2; test -e fixed"
    retries: 1
    retry_delay: 1ms
"#,
    );
    project.run_command(1, "run flow.yaml --run-id r");
    project
}

#[test]
fn every_log_has_a_heading() {
    let expected = "==> ../x (attempt 1, stdout) <==\nno newline\u{fffd}\n\
                    ==> flaky (attempt 1, stdout) <==\n1\n==> flaky (attempt 1, stderr) <==\noops\n\
                    ==> flaky (attempt 2, stdout) <==\n2\n==> flaky (attempt 2, stderr) <==\noops\n";
    assert_eq!(create_project_with_run().run_command(0, "logs r").stdout, expected);
}

#[test]
fn one_task_is_printed_byte_for_byte() {
    let project = create_project_with_run();
    assert_eq!(project.build_command("logs r ../x").output().unwrap().stdout, b"no newline\xff");
    assert_eq!(project.run_command(0, "logs r flaky --attempt 2").stdout, "2\noops\n");
    assert_contains(&project.run_command(0, "logs r silent --follow").stderr, "nothing was logged");
    assert_contains(&project.run_command(0, "logs r flaky --item 0").stderr, "nothing was logged");
    assert_contains(&project.run_command(2, "logs r flakey").stderr, "did you mean `flaky`?");
}

#[test]
fn a_resume_adds_to_the_logs() {
    let project = create_project_with_run();
    project.write_file("fixed", "");
    project.run_command(0, "resume r");
    project.run_command(0, "resume r --rerun flaky");
    let logs = &project.run_json(0, "logs r flaky --stream stdout")["logs"];
    assert_eq!(get_column(logs, "attempt"), json!([1, 2, 3, 4]));
    assert_eq!(get_column(logs, "text"), json!(["1\n", "2\n", "3\n", "4\n"]));
}
