//! The store's files: damage, erasure and permissions.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use crate::support::{Project, assert_contains, get_column};

/// Puts `params.value` in a param, a log, a large output and an error.
pub const FLOW: &str = r#"
params: { value: x }
tasks:
  - { id: print, command: 'head -n 2000 <(yes $VALUE)', env: { VALUE: '${{ params.value }}' }, output: text }
  - { id: fail, command: 'echo $VALUE >&2; exit 1', env: { VALUE: '${{ params.value }}' }, depends_on: [print] }"#;

/// Whether any regular file under `path` contains `text`.
pub fn contains_text(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(mut entries) => entries.any(|entry| contains_text(&entry.unwrap().path(), text)),
        Err(_) => path.is_file() && String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text),
    }
}

#[test]
fn an_empty_or_missing_journal_is_damaged_if_the_store_has_runs() {
    let project = Project::with_flow("tasks: [{ id: charge, command: 'echo x >> charges' }]");
    project.run_command(0, "run flow.yaml --run-id r");
    let journal = project.get_path(".flow/journal.db");
    let check_refused = || {
        for line in ["run flow.yaml --run-id r", "resume r", "runs", "prune"] {
            let error = project.run_command(2, line).stderr;
            assert_contains(&error, "is damaged: delete journal.db-wal and journal.db-shm and restore it");
        }
    };
    project.write_file(".flow/journal.db", "");
    project.write_file(".flow/journal.db-wal", "commits");
    check_refused();
    assert_eq!(project.read_file(".flow/journal.db-wal"), "commits");

    fs::remove_file(&journal).unwrap();
    check_refused();
    assert!(!journal.exists());

    // What remains when the WAL is lost before its first checkpoint.
    fs::remove_file(project.get_path(".flow/journal.db-wal")).unwrap();
    rusqlite::Connection::open(&journal).unwrap().execute_batch("PRAGMA journal_mode = WAL").unwrap();
    check_refused();
    assert_eq!(project.read_file("charges"), "x\n");
}

#[test]
fn an_interrupted_creation_is_completed() {
    for statement in ["", "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"] {
        let project = Project::with_flow("tasks: [{ id: a, command: 'true' }]");
        project.write_file(".flow/open.lock", "");
        project.write_file(".flow/runs/unrelated/notes.txt", "");
        rusqlite::Connection::open(project.get_path(".flow/journal.db"))
            .unwrap()
            .execute_batch(statement)
            .unwrap();
        project.run_command(0, "run flow.yaml");
    }
}

#[test]
fn prune_erases_params_outputs_and_errors() {
    let project = Project::with_flow(FLOW);
    project.run_command(1, "run flow.yaml --run-id old --param value=private-old");
    // This connection keeps the WAL in existence, and writes without `secure_delete`, as 0.1.0 does.
    let journal = rusqlite::Connection::open(project.get_path(".flow/journal.db")).unwrap();
    journal
        .execute_batch(
            "INSERT INTO durations SELECT 'x', params || hex(zeroblob(500)) FROM runs;
             DELETE FROM durations WHERE flow = 'x'",
        )
        .unwrap();
    project.run_command(1, "run flow.yaml --run-id new --param value=private-new");
    let expected = project.run_json(0, "show new");
    assert_contains(expected["tasks"][0]["output"].as_str().unwrap(), "private-new");
    assert_contains(expected["tasks"][1]["error"].as_str().unwrap(), "private-new");
    assert!(contains_text(&project.get_path(".flow"), "private-old"));

    assert_contains(
        &project.run_command(0, "prune --older-than 0s --unfinished --keep-last 1").stdout,
        "removed 1 run",
    );
    assert!(!contains_text(&project.get_path(".flow"), "private-old"));
    assert_eq!(project.run_json(0, "show new"), expected);
}

#[test]
fn the_rows_that_an_interrupted_prune_left_join_no_run_and_are_erased_by_the_next() {
    let project = Project::with_flow(FLOW);
    project.run_command(1, "run flow.yaml --run-id r --param value=private-old");
    fs::remove_dir_all(project.get_path(".flow/runs")).unwrap();
    rusqlite::Connection::open(project.get_path(".flow/journal.db"))
        .unwrap()
        .execute_batch("DELETE FROM runs")
        .unwrap();
    assert_eq!(
        get_column(&project.run_json(1, "run flow.yaml --run-id r")["tasks"], "attempts"),
        json!([1, 1])
    );
    assert_contains(&project.run_command(0, "prune").stdout, "removed 0 runs");
    assert!(!contains_text(&project.get_path(".flow"), "private-old"));
}

#[test]
fn an_age_requires_a_unit() {
    let project = Project::with_flow("");
    for line in ["prune --older-than 2", "prune --older-than 0.5", "runs --since 7"] {
        assert_contains(&project.run_command(2, line).stderr, "add a unit");
    }
    project.run_command(0, "prune --older-than 2d");
}

#[test]
fn a_report_is_private_also_when_it_overwrites_a_file() {
    let project = Project::with_flow("tasks: [{ id: a, command: 'true' }]");
    project.run_command(0, "run flow.yaml --run-id r");
    project.write_file("old.html", &"x".repeat(1 << 20));
    fs::set_permissions(project.get_path("old.html"), Permissions::from_mode(0o666)).unwrap();
    for name in ["new.html", "old.html"] {
        project.run_command(0, &format!("report r -o {name}"));
        assert_eq!(project.get_path(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert_eq!(project.read_file("old.html"), project.read_file("new.html"));
}
