//! A store of format 1 is read as it is, and migrated by the first write.

use std::fs::{self, File};
use std::time::Duration;

use flow_core::model::journal::Journal;
use flow_runtime::RunError;
use flow_store::{Options, Prune, Query, Store, StoreError};
use rusqlite::Connection;
use rusqlite::types::FromSql;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const RELEASED_STORE: &[u8] = include_bytes!("released/journal.db");

/// Opens a copy of the released store, after applying `statement` to it.
fn open_released(statement: &str) -> Fixture {
    let directory = TempDir::new().unwrap();
    let file = directory.path().join("journal.db");
    fs::write(&file, RELEASED_STORE).unwrap();
    Connection::open(file).unwrap().execute_batch(statement).unwrap();
    Fixture { store: Store::open(&directory).unwrap(), trace: Trace::default(), directory }
}

fn query_value<T: FromSql>(fixture: &Fixture, query: &str) -> T {
    Connection::open(fixture.get_journal_path()).unwrap().query_row(query, [], |row| row.get(0)).unwrap()
}

fn read_version(fixture: &Fixture) -> i64 {
    query_value(fixture, "PRAGMA user_version")
}

fn export_runs(store: &Store) -> Vec<Value> {
    store.runs(&Query::default()).unwrap().iter().map(|run| json!(store.run(&run.run_id).unwrap())).collect()
}

/// Adds the run [`RUN_ID`], which is the store's first write.
async fn add_run(fixture: &Fixture) -> Result<(), RunError> {
    fixture.run(&build_flow(|flow| _ = flow.task("a").add_succeeding())).await.map(drop)
}

#[tokio::test]
async fn reading_writes_nothing_and_the_migration_changes_no_run() {
    let fixture = open_released("");
    let expected = export_runs(&fixture.store);
    assert_eq!(expected.len(), 3);
    let read_only = Store::open_read_only(&fixture.directory, Options::default()).unwrap();
    assert_eq!(export_runs(&read_only), expected);
    assert_eq!(read_version(&fixture), 1);
    assert!(fs::read(fixture.get_journal_path()).unwrap() == RELEASED_STORE);

    let other_reader = Store::open(&fixture.directory).unwrap();
    add_run(&fixture).await.unwrap();
    assert_eq!(read_version(&fixture), 2);
    for store in [&fixture.store, &other_reader, &read_only] {
        assert_eq!(export_runs(store)[1..], expected);
    }
}

#[test]
fn every_task_and_transition_is_converted() {
    // The first task was removed from the flow, and the others were reordered.
    let fixture = open_released(
        "UPDATE tasks SET position = 100 - position; UPDATE tasks SET position = NULL, fingerprint = NULL WHERE task = 0",
    );
    let select_json = |columns: &str, rows: &str, run_id: &str| -> Value {
        let (table, order) = rows.split_once(' ').unwrap();
        let query = format!(
            "SELECT json_group_array({columns}) FROM
             (SELECT {table}.* FROM {table} JOIN runs USING (run) WHERE run_id = '{run_id}' {order})"
        );
        serde_json::from_str(&query_value::<String>(&fixture, &query)).unwrap()
    };
    let expected_runs = ["rust", "mixed", "cli"].map(|run_id| {
        let transition = "json_array(task, item, status, reason, at, json(detail))";
        let expected = [
            select_json("json_array(task_id, fingerprint)", "tasks ORDER BY task", run_id),
            select_json("json(info)", "tasks AND position NOT NULL ORDER BY position", run_id),
            select_json(transition, "transitions ORDER BY number", run_id),
        ];
        (run_id, expected)
    });
    for (run_id, expected) in expected_runs {
        let stored = Journal::open(&fixture.store, run_id).unwrap().1.unwrap();
        let transitions = stored.transitions.iter().map(|transition| {
            let nanos = transition.at.duration_since(std::time::UNIX_EPOCH).unwrap().as_nanos() as u64;
            json!([
                transition.task,
                transition.item,
                transition.status,
                transition.reason,
                nanos,
                transition.detail
            ])
        });
        let definitions = fixture.store.run(run_id).unwrap().tasks.into_iter().map(|task| json!(task.info));
        assert_eq!([json!(stored.tasks), definitions.collect(), transitions.collect()], expected, "{run_id}");
    }
    assert_eq!(read_version(&fixture), 2);
}

#[tokio::test]
async fn a_live_run_of_an_earlier_release_prevents_the_migration() {
    let fixture = open_released(
        "UPDATE runs SET status = 'running', ending = NULL, ended_at = NULL WHERE run_id = 'cli'",
    );
    fs::create_dir_all(fixture.store.run_folder("cli")).unwrap();
    let owner_lock = File::create(fixture.store.run_folder("cli").join("owner.lock")).unwrap();
    owner_lock.lock().unwrap();

    let error = format!("{:#}", anyhow::Error::from(add_run(&fixture).await.unwrap_err()));
    assert_contains(error, "an earlier release is running the run `cli`");
    assert!(fixture.trace.take().is_empty());
    assert!(fixture.store.run("cli").unwrap().run.is_live());
    assert_eq!(read_version(&fixture), 1);

    owner_lock.unlock().unwrap();
    assert!(fixture.store.cancel_interrupted("cli", || Ok(())).unwrap());
    assert_eq!(read_version(&fixture), 2);
}

#[tokio::test]
async fn a_damaged_run_is_named_and_the_store_keeps_its_format() {
    let fixture = open_released(
        "DELETE FROM transitions WHERE number = 1 AND run = (SELECT run FROM runs WHERE run_id = 'mixed')",
    );
    let error = format!("{:#}", anyhow::Error::from(add_run(&fixture).await.unwrap_err()));
    assert_contains(error, "cannot convert the run `mixed`");
    assert_eq!(read_version(&fixture), 1);
    assert!(matches!(fixture.store.run("mixed"), Err(StoreError::Damaged { .. })));
    assert_eq!(fixture.store.run("cli").unwrap().tasks.len(), 18);
}

#[test]
fn pruning_needs_no_migration() {
    let fixture = open_released("");
    let prune = Prune { unfinished: true, ..Prune::older_than(Duration::ZERO) };
    assert_eq!(fixture.store.prune(&prune).unwrap().len(), 3);
    assert_eq!(read_version(&fixture), 1);
    for table in ["tasks", "transitions", "outputs", "tags"] {
        assert_eq!(query_value::<i64>(&fixture, &format!("SELECT count(*) FROM {table}")), 0, "{table}");
    }
}

#[tokio::test]
async fn the_rows_of_an_interrupted_prune_join_no_new_run() {
    let fixture = open_released("DELETE FROM runs");
    add_run(&fixture).await.unwrap();
    assert_eq!(query_value::<i64>(&fixture, "SELECT count(*) FROM outputs"), 0);
    assert_eq!(fixture.load_record().tasks[0].output, 1);
}

#[tokio::test]
async fn an_open_store_stops_writing_when_a_later_release_migrates_it() {
    let fixture = Fixture::new();
    fixture.execute_sql("PRAGMA user_version = 3");
    let error = format!("{:#}", anyhow::Error::from(add_run(&fixture).await.unwrap_err()));
    assert_contains(error, "has format version 3");
    assert!(fixture.trace.take().is_empty());
}
