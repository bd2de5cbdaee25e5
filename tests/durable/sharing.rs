//! Runs share the definitions and fingerprints of their tasks.

use std::time::Duration;

use flow_runtime::Flow;
use flow_store::Prune;
use rusqlite::Connection;

use crate::support::*;

/// More than two pages.
const TASK_COUNT: usize = 2_500;

/// Only the last task has `version` and `name`.
fn build_wide_flow(version: &str, name: &str) -> Flow {
    build_flow(|flow| {
        (1..TASK_COUNT).for_each(|index| _ = flow.task(index).run(async move |()| Ok(index)));
        flow.task("last").version(version).name(name).run(async |()| Ok(()));
    })
}

fn count_blobs(fixture: &Fixture) -> i64 {
    let db = Connection::open(fixture.get_journal_path()).unwrap();
    db.query_row("SELECT count(*) FROM blobs", [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn a_run_stores_only_the_pages_that_differ() {
    let fixture = Fixture::new();
    fixture.run(&build_wide_flow("1", "a")).run_id("first").await.unwrap();
    let initial_count = count_blobs(&fixture);
    fixture.run(&build_wide_flow("1", "a")).run_id("unchanged").await.unwrap();
    assert_eq!(count_blobs(&fixture), initial_count);
    fixture.run(&build_wide_flow("1", "b")).await.unwrap();
    assert_eq!(count_blobs(&fixture), initial_count + 1);

    let record = fixture.load_record();
    let metas: Vec<_> = record.tasks.iter().map(|task| &task.info.as_ref().unwrap().meta).collect();
    assert_eq!((metas.len(), &*metas[1_500].name, &*metas[TASK_COUNT - 1].name), (TASK_COUNT, "1501", "b"));
    assert!(metas.iter().all(|meta| meta.create_time == record.run.started_at));
    assert!((1..TASK_COUNT).all(|index| record.tasks[index - 1].output == index));
}

#[tokio::test]
async fn pruning_erases_a_page_with_the_last_run_that_uses_it() {
    let fixture = Fixture::new();
    fixture.run(&build_wide_flow("1", "private-old")).run_id("old").await.unwrap();
    fixture.run(&build_wide_flow("2", "private-new")).await.unwrap();
    let expected = fixture.load_record().to_json();
    fixture.store.prune(&Prune { keep_last: 1, ..Prune::older_than(Duration::ZERO) }).unwrap();
    let journal = String::from_utf8_lossy_owned(std::fs::read(fixture.get_journal_path()).unwrap());
    assert_eq!((journal.contains("private-old"), journal.contains("private-new")), (false, true));
    assert!(fixture.load_record().to_json() == expected);

    fixture.store.prune(&Prune::older_than(Duration::ZERO)).unwrap();
    assert_eq!(count_blobs(&fixture), 0);
}
