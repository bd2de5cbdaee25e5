//! The cache, on a real store and real files.

mod calls;
mod concurrency;
mod files;
mod keys;
mod lifecycle;
mod random;
mod shared_files;
mod storage;

use std::fs;
use std::path::PathBuf;

use flow_runtime::{Flow, FlowBuilder, Run, RunReport, TaskBuilder};
use flow_store::{CacheFilter, Store};
use tempfile::TempDir;

/// A store, and a directory for the tasks' files.
struct Workspace {
    store: Store,
    directory: TempDir,
}

impl Workspace {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        Self { store: Store::open(directory.path().join("store")).unwrap(), directory }
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn format_path(&self, name: &str) -> String {
        self.get_path(name).display().to_string()
    }

    fn write_file(&self, name: &str, content: &str) {
        fs::create_dir_all(self.get_path(name).parent().unwrap()).unwrap();
        fs::write(self.get_path(name), content).unwrap();
    }

    fn create_run(&self, flow: &Flow) -> Run {
        flow.run().journal(self.store.clone())
    }

    async fn run_flow(&self, flow: &Flow) -> RunReport {
        self.create_run(flow).await.unwrap()
    }

    /// Runs `flow`, and returns `describe_task` of its task `t`, with paths relative to the directory.
    async fn run_and_describe(&self, flow: &Flow) -> String {
        describe_task(&self.run_flow(flow).await, "t").replace(&self.format_path(""), "")
    }

    fn count_entries(&self) -> usize {
        self.store.list_cache_entries(&CacheFilter::default()).unwrap().len()
    }
}

fn begin_cached<'a>(flow: &'a mut FlowBuilder, id: &str) -> TaskBuilder<'a> {
    flow.task(id.to_owned()).cache().version(1)
}

/// Returns `hit`, or the causes for which the task ran.
fn describe_task(report: &RunReport, id: &str) -> String {
    let task = report.task_by_id(id).unwrap();
    assert!(!task.cached || task.causes.is_empty(), "{task:?}");
    if task.cached { "hit".to_owned() } else { task.causes.join(", ") }
}

fn list_item_hits(report: &RunReport, id: &str) -> Vec<bool> {
    report.items(id).map(|item| item.cached).collect()
}
