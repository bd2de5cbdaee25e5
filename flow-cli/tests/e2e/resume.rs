//! `resume`, after a failure, a change and a crash.

mod changes;
mod released;

use std::process::Command;

use serde_json::json;

use crate::support::{CommandOutput, Project, assert_contains, get_column};

const FLOW: &str = r#"
params: { day: mon }
tasks:
  - { id: first, command: "echo $DAY >> first.txt", env: { DAY: "${{ params.day }}" } }
  - { id: second, command: "test -e fixed", depends_on: [first] }
  - { id: other, command: "touch other.txt", memory_mb: 50 }
"#;

#[test]
fn the_printed_command_resumes_the_run() {
    let project = Project::with_flow(FLOW);
    let failed = project.run_command(1, r#"run flow.yaml --store 'my store' "--run-id=-it's ../$x""#);
    project.write_file("fixed", "");
    let line = failed.stdout.split_once("To resume it: ").unwrap().1;
    let resumed =
        CommandOutput::capture(Command::new("sh").args(["-c", line]).current_dir(project.get_path("")), 0);
    assert_eq!(project.read_file("first.txt"), "mon\n");
    assert!(!resumed.stderr.contains("first") && !resumed.stdout.contains("To resume"), "{resumed:?}");
}

#[test]
fn a_resume_keeps_the_params_and_the_selection_from_any_directory() {
    let project = Project::with_flow(FLOW);
    assert_contains(
        &project.run_command(1, "run flow.yaml --json --run-id r --param day=tue --only second").stderr,
        "resume r",
    );
    project.write_file("fixed", "");
    project.write_file("elsewhere/empty", "");
    let mut command = project.build_command("resume r --json --store ../.flow");
    let run = CommandOutput::capture(command.current_dir(project.get_path("elsewhere")), 0).parse_json();
    assert_eq!(
        (get_column(&run["tasks"], "attempts"), &run["params"]["day"]),
        (json!([1, 2, 0]), &json!("tue"))
    );
}

#[test]
fn a_resume_keeps_the_limits_unless_new_ones_are_given() {
    let project = Project::with_flow(FLOW);
    project.run_command(1, "run flow.yaml --run-id r --memory-mb 60");
    project.write_file("flow.yaml", &FLOW.replace("test -e fixed\"", "true\", memory_mb: 70"));
    assert_contains(&project.run_command(2, "resume r").stderr, "the limit is 60");
    project.run_command(0, "resume r --memory-mb 70");
}

#[test]
fn a_changed_completed_task_needs_a_choice() {
    for (choice, expected) in [("keep", "mon\n"), ("rerun", "mon\nnew mon\n")] {
        let project = Project::with_flow(FLOW);
        project.run_command(1, "run flow.yaml --run-id r");
        project.write_file(
            "flow.yaml",
            &FLOW.replace("echo $DAY", "echo new $DAY").replace("test -e fixed", "true"),
        );
        let refused = project.run_command(2, "resume r").stderr;
        assert_contains(&refused, "`first`");
        assert_contains(&refused, "--on-change rerun");
        project.run_command(0, &format!("resume r --on-change {choice}"));
        assert_eq!(project.read_file("first.txt"), expected);
    }
}

#[test]
fn the_same_run_id_repeats_only_the_requested_tasks() {
    let project = Project::with_flow(FLOW);
    project.write_file("fixed", "");
    for _ in 0..2 {
        assert_eq!(
            get_column(&project.run_json(0, "run flow.yaml --run-id r")["tasks"], "attempts"),
            json!([1, 1, 1])
        );
    }
    assert_eq!(
        get_column(&project.run_json(0, "resume r --rerun first")["tasks"], "attempts"),
        json!([2, 2, 1])
    );
    assert_contains(&project.run_command(2, "resume r --rerun third").stderr, "`third`");
}

#[test]
fn a_run_survives_kill_9() {
    let project = Project::with_flow(
        "tasks: [{ id: a, command: 'echo once >> a.txt' }, { id: b, command: 'GATE', depends_on: [a] }]",
    );
    drop(project.spawn_gated_run(""));
    assert_eq!(project.run_json(0, "show r")["interrupted"], true);
    assert_contains(&project.run_command(0, "show r").stdout, "1 interrupted, 1 completed\nTo resume it: ");
    assert_eq!(get_column(&project.run_json(0, "runs --status interrupted")["runs"], "run_id"), json!(["r"]));
    assert_eq!(project.run_json(0, "runs --status running")["runs"], json!([]));

    project.write_file("go", "");
    let run = project.run_json(0, "resume r");
    assert_eq!(get_column(&run["tasks"][1]["attempt_history"], "reason"), json!(["crashed", null]));
    assert_eq!(project.read_file("a.txt"), "once\n");
}

#[test]
fn a_stored_param_that_was_renamed_does_not_block_a_resume() {
    let project = Project::with_flow("{ params: { part: 1 }, tasks: [{ id: a, command: 'false' }] }");
    project.run_command(1, "run flow.yaml --run-id r --param part=3");
    project.write_file("flow.yaml", "{ params: { parts: 1 }, tasks: [{ id: a, command: 'true' }] }");
    assert_eq!(project.run_json(0, "resume r --param parts=3")["params"]["parts"], 3);
}

#[test]
fn a_run_id_belongs_to_its_file_even_after_the_checkout_moves() {
    let project = Project::with_flow("");
    let run_in = |checkout: &str, exit_code: i32, line: &str| {
        CommandOutput::capture(project.build_command(line).current_dir(project.get_path(checkout)), exit_code)
    };
    for region in ["eu", "us"] {
        project
            .write_file(&format!("old/{region}/flow.yaml"), "tasks: [{ id: job, command: 'echo x >> log' }]");
    }
    run_in("old", 0, "run eu/flow.yaml --run-id r");
    assert_contains(&run_in("old", 2, "run us/flow.yaml --run-id r").stderr, "old/eu/flow.yaml");

    std::fs::rename(project.get_path("old"), project.get_path("new")).unwrap();
    assert_contains(&run_in("new", 2, "run us/flow.yaml --run-id r").stderr, "new/eu/flow.yaml");
    run_in("new", 0, "run us/../eu/flow.yaml --run-id r");
    assert_eq!(project.read_file("new/eu/log"), "x\n");

    std::fs::rename(project.get_path("new"), project.get_path("newest")).unwrap();
    run_in("newest", 0, "resume r --rerun job");
    assert_eq!(project.read_file("newest/eu/log"), "x\nx\n");
    assert!(!project.get_path("newest/us/log").exists());
}

#[test]
fn a_new_param_of_a_completed_run_decides_a_skipped_task_again() {
    let project = Project::with_flow(
        "{ params: { approved: false }, tasks: [{ id: publish, when: params.approved, command: 'echo x >> log' }] }",
    );
    project.run_command(0, "run flow.yaml --run-id r");
    for line in ["resume r --param approved=true", "resume r"] {
        assert_eq!(project.run_json(0, line)["params"]["approved"], true);
        assert_eq!(project.read_file("log"), "x\n");
    }
}

#[test]
fn a_selection_that_excludes_an_unfinished_task_is_refused() {
    let project = Project::with_flow(
        "tasks: [{ id: a, command: 'test -e fixed' }, { id: b, command: 'true', tag: x }]",
    );
    let failed = project.run_json(1, "run flow.yaml --run-id r");
    for line in ["resume r --only b", "resume r --tag x", "run flow.yaml --run-id r --only b"] {
        assert_contains(&project.run_command(2, line).stderr, "as skipped, such as `a`");
        assert_eq!(project.run_json(0, "show r"), failed);
    }
    project.write_file("fixed", "");
    let resumed = project.run_json(0, "resume r --only a");
    assert_eq!(get_column(&resumed["tasks"], "status"), json!(["completed", "completed"]));
}

#[test]
fn an_interrupted_run_resumes_with_its_selection_but_not_with_a_narrower_one() {
    let project = Project::with_flow(
        "tasks: [{ id: a, command: 'GATE' }, { id: b, command: 'true', depends_on: [a] }, { id: c, command: 'false' }]",
    );
    drop(project.spawn_gated_run("--only b"));
    project.write_file("go", "");
    assert_contains(&project.run_command(2, "resume r --only a").stderr, "as skipped, such as `b`");
    assert_eq!(get_column(&project.run_json(0, "resume r")["tasks"], "attempts"), json!([2, 1, 0]));
}
