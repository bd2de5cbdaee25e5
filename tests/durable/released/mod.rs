//! Runs that commit 9d190a1 stored must resume without repeating a completed task.
//!
//! That commit wrote `journal.db` from `tasks.rs` and the flow files in this directory, so none of them
//! may change. Each run failed at its last task. The command line's tests resume the run `cli`.
//! It was started in `/tmp/project`, and is found again as a project that moved with its store.

mod tasks;

use std::collections::BTreeMap;
use std::fs;

use flow_runtime::Run;
use flow_store::Store;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::index_units;

const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/durable/released");

/// Resumes `run_id` in a copy of the store, and checks that only `last_task` has a new attempt.
/// Returns the output of `last_task`.
async fn resume_stored_run(run: Run, run_id: &str, last_task: &str) -> Value {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("journal.db"), include_bytes!("journal.db")).unwrap();
    let store = Store::open(&directory).unwrap();
    let get_attempt_counts = || -> BTreeMap<_, _> {
        index_units(&store.run(run_id).unwrap()).into_iter().map(|(id, unit)| (id, unit.attempts)).collect()
    };
    let mut expected = get_attempt_counts();
    *expected.get_mut(last_task).unwrap() += 1;

    run.journal(store.clone()).resume(run_id).await.unwrap();
    assert_eq!(get_attempt_counts(), expected);
    index_units(&store.run(run_id).unwrap())[last_task].output.clone()
}

#[tokio::test]
async fn rust_tasks_resume_with_the_stored_params() {
    let run = tasks::released().run().state(tasks::IsFixed(true));
    assert_eq!(resume_stored_run(run, "rust", "publish_sum").await, 12);
}

#[tokio::test]
async fn rust_tasks_resume_with_the_same_params_given_again() {
    let arguments =
        tasks::Arguments { region: "é \"eu\" \\".into(), row_count: 3, ratio: 2.0, scale: 0.1, limit: None };
    let run = tasks::released().run().params(arguments).state(tasks::IsFixed(true));
    assert_eq!(resume_stored_run(run, "rust", "publish_sum").await, 12);
}

#[tokio::test]
async fn a_flow_file_with_rust_nodes_and_subflows_resumes() {
    let directory = TempDir::new().unwrap();
    for name in ["mixed.yaml", "sub.yaml", "inner.json"] {
        fs::copy(format!("{DIRECTORY}/{name}"), directory.path().join(name)).unwrap();
    }
    fs::write(directory.path().join("fixed"), "").unwrap();
    let file = flow_files::load(directory.path().join("mixed.yaml")).unwrap();

    for run in [file.flow.run(), file.flow.run().params(file.params)] {
        assert_eq!(resume_stored_run(run, "mixed", "last").await, json!([2, 4, 6]));
    }
}
