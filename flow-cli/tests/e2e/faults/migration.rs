//! The migration of a format 1 store.

use std::collections::BTreeSet;

use flow_store::{Query, Store};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::*;
use crate::support::get_column;

const RELEASED_RUNS: [&str; 3] = ["rust", "mixed", "cli"];

fn create_project() -> Project {
    let project = Project::with_flow("tasks: [{ id: a, command: 'echo a >> attempts' }]");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/durable/released/journal.db");
    std::fs::create_dir(project.get_path(".flow")).unwrap();
    std::fs::copy(source, project.get_path(".flow/journal.db")).unwrap();
    project
}

fn export_released_runs(project: &Project) -> [Value; 3] {
    let store = Store::open(project.get_path(".flow")).unwrap();
    RELEASED_RUNS.map(|run_id| json!(store.run(run_id).unwrap()))
}

/// Checks the integrity of the journal, and returns its format version.
fn check_journal(project: &Project) -> i64 {
    let db = Connection::open(project.get_path(".flow/journal.db")).unwrap();
    assert_eq!(db.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    db.query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap()
}

fn check_migration_is_atomic(fault: Fault) {
    let expected = export_released_runs(&create_project());
    let mut versions = BTreeSet::new();
    inject_at_each_call(fault, "run flow.yaml --run-id r -q", create_project, |project| {
        assert_eq!(export_released_runs(project), expected);
        versions.insert(check_journal(project));
        project.run_command(0, "run flow.yaml --run-id r -q");
        assert_eq!(export_released_runs(project), expected);
        assert_eq!(check_journal(project), 2);
    });
    assert_eq!(versions, [1, 2].into());
}

#[test]
fn a_fault_at_any_sync_leaves_every_run_whole() {
    check_migration_is_atomic(KILL_AT_SYNC);
    check_migration_is_atomic(FULL_AT_SYNC);
}

#[test]
#[ignore = "slow"]
fn a_kill_at_any_call_leaves_every_run_whole() {
    check_migration_is_atomic(KILL_AT_CALL);
}

#[test]
#[ignore = "slow"]
fn a_full_disk_at_any_call_leaves_every_run_whole() {
    check_migration_is_atomic(FULL_AT_CALL);
}

#[test]
fn twenty_processes_migrate_at_once_while_another_reads() {
    let project = create_project();
    let expected = export_released_runs(&project);
    std::thread::scope(|scope| {
        let writers = scope.spawn(|| run_concurrently(&project, "r"));
        while !writers.is_finished() {
            assert_eq!(export_released_runs(&project), expected);
        }
    });
    assert_eq!(check_journal(&project), 2);
    assert_eq!(export_released_runs(&project), expected);
    let runs = json!(Store::open(project.get_path(".flow")).unwrap().runs(&Query::default()).unwrap());
    assert_eq!(
        get_column(&runs, "status").as_array().unwrap()[..PROCESS_COUNT],
        ["completed"; PROCESS_COUNT]
    );
    assert_eq!(project.read_file("attempts"), "a\n".repeat(PROCESS_COUNT));
}
