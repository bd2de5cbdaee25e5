//! A store in a temporary directory, a journal with a commit hook, and tasks that record their attempts.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow_core::model::files::FileDigests;
use flow_core::model::journal::{Batch, Journal, Recorder, StoredRun};
use flow_runtime::{
    BoxError, Context, Flow, Run, RunError, RunReport, TaskBuilder, TaskRef, TaskStatus, input,
};
use flow_store::{RunRecord, Store, TaskRecord};
use tempfile::TempDir;

/// The id of the run in most tests.
pub const RUN_ID: &str = "r";
pub const HOUR: Duration = Duration::from_secs(3_600);

pub struct Fixture {
    pub store: Store,
    pub trace: Trace,
    pub directory: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        Self { store: Store::open(&directory).unwrap(), trace: Trace::default(), directory }
    }

    pub fn run(&self, flow: &Flow) -> Run {
        flow.run().journal(self.store.clone()).state(self.trace.clone()).run_id(RUN_ID)
    }

    pub fn load_record(&self) -> RunRecord {
        self.store.run(RUN_ID).unwrap()
    }

    pub fn get_journal_path(&self) -> PathBuf {
        self.directory.path().join("journal.db")
    }

    pub fn execute_sql(&self, statement: &str) {
        rusqlite::Connection::open(self.get_journal_path()).unwrap().execute_batch(statement).unwrap();
    }

    /// A journal whose commits fail from number `first`, which leaves the same rows as a crash.
    pub fn create_failing_journal(&self, first: usize) -> HookedJournal {
        HookedJournal::new(&self.store, move |number, batch, commit| {
            if number < first { commit(batch) } else { Err("no space left".into()) }
        })
    }

    /// Runs a flow as if the process died just before it recorded the end of an attempt of `unit`.
    pub async fn crash_in(&self, run: Run, unit: &'static str) {
        let ids = Mutex::new(Vec::new());
        let journal = HookedJournal::new(&self.store, move |_, batch, commit| {
            let mut ids = ids.lock().unwrap();
            ids.extend(batch.header.iter().flat_map(|o| &o.tasks).map(|task| task.meta.task_id.clone()));
            let ends = batch.transitions.iter().any(|step| {
                step.status == TaskStatus::Completed
                    && format_unit(&ids[step.task as usize], step.item) == unit
            });
            if ends { Err("the process died".into()) } else { commit(batch) }
        });
        let result = run.journal(journal).await;
        assert!(matches!(result, Err(RunError::Journal(..))), "the run did not crash: {result:?}");
    }
}

type Commit<'a> = &'a mut dyn FnMut(Batch) -> Result<(), BoxError>;
type Hook = dyn Fn(usize, Batch, Commit<'_>) -> Result<(), BoxError> + Send + Sync;

/// A store whose commits, numbered from 0, go through a hook. `loads` records the outputs that are read.
#[derive(Clone)]
pub struct HookedJournal {
    store: Store,
    hook: Arc<Hook>,
    pub loads: Arc<Mutex<Vec<String>>>,
}

impl HookedJournal {
    pub fn new(
        store: &Store,
        hook: impl Fn(usize, Batch, Commit<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { store: store.clone(), hook: Arc::new(hook), loads: Arc::default() }
    }
}

impl Journal for HookedJournal {
    fn open(&self, run_id: &str) -> Result<(Box<dyn Recorder>, Option<StoredRun>), BoxError> {
        struct HookedRecorder(Box<dyn Recorder>, Arc<Hook>, usize);
        impl Recorder for HookedRecorder {
            fn commit(&mut self, batch: Batch) -> Result<(), BoxError> {
                self.2 += 1;
                self.1(self.2 - 1, batch, &mut |batch| self.0.commit(batch))
            }
        }
        let (recorder, stored) = self.store.open(run_id)?;
        Ok((Box::new(HookedRecorder(recorder, self.hook.clone(), 0)), stored))
    }

    fn load_output(&self, run_id: &str, transition: u64) -> Result<String, BoxError> {
        self.store
            .load_output(run_id, transition)
            .inspect(|text| self.loads.lock().unwrap().push(text.clone()))
    }

    fn open_file_digests(&self, is_read_only: bool) -> Option<Arc<dyn FileDigests>> {
        self.store.open_file_digests(is_read_only)
    }

    fn visit_durations(&self, flow: &str, visit: &mut dyn FnMut(&str, f64)) -> Result<(), BoxError> {
        self.store.visit_durations(flow, visit)
    }
}

/// The started attempts, each with its idempotency key.
#[derive(Clone, Default)]
pub struct Trace {
    started: Arc<Mutex<Vec<(String, String)>>>,
    /// Whether each attempt is also printed, for the parent process.
    pub prints_attempts: bool,
}

impl Trace {
    pub fn record_attempt(&self, ctx: &Context) {
        let unit = format_unit(ctx.task_id(), ctx.item_index());
        if self.prints_attempts {
            println!("began {unit}");
        }
        self.started.lock().unwrap().push((unit, ctx.idempotency_key()));
    }

    /// The units that started since the last call, sorted.
    pub fn take(&self) -> Vec<String> {
        let mut index_units: Vec<_> = self.started.lock().unwrap().drain(..).map(|(unit, _)| unit).collect();
        index_units.sort();
        index_units
    }

    pub fn get_keys(&self, unit: &str) -> Vec<String> {
        self.started
            .lock()
            .unwrap()
            .iter()
            .filter(|started| started.0 == unit)
            .map(|started| started.1.clone())
            .collect()
    }
}

/// Adds a task that records each attempt in the [`Trace`], and returns the attempt's number.
pub trait TracedTask: Sized {
    fn add_traced(self, succeeds: bool) -> TaskRef<u32>;

    fn add_succeeding(self) -> TaskRef<u32> {
        self.add_traced(true)
    }
}

impl TracedTask for TaskBuilder<'_> {
    fn add_traced(self, succeeds: bool) -> TaskRef<u32> {
        self.inputs(input::context()).run(async move |ctx| run_attempt(ctx, succeeds))
    }
}

pub fn run_attempt(ctx: &Context, succeeds: bool) -> Result<u32, BoxError> {
    ctx.state::<Trace>()?.record_attempt(ctx);
    if succeeds { Ok(ctx.attempt()) } else { Err("boom".into()) }
}

pub fn build_flow(add: impl FnOnce(&mut flow_runtime::FlowBuilder)) -> Flow {
    let mut flow = Flow::builder();
    add(&mut flow);
    flow.build().unwrap()
}

fn format_unit(id: &str, item: Option<impl std::fmt::Display>) -> String {
    item.map_or(id.to_owned(), |item| format!("{id}[{item}]"))
}

/// Every task and item of a record, by its name in a [`Trace`].
pub fn index_units(record: &RunRecord) -> HashMap<String, &TaskRecord> {
    let all = record.tasks.iter().flat_map(|task| task.items.iter().chain([task]));
    all.map(|unit| (format_unit(&unit.task_id, unit.item), unit)).collect()
}

/// Checks that `store` has every attempt in `started`. Returns the units that are stored as completed.
#[track_caller]
pub fn check_recorded(store: &Store, started: &[String]) -> Vec<String> {
    let record = store.run(RUN_ID).ok();
    let units = record.as_ref().map(index_units).unwrap_or_default();
    for unit in started {
        let attempts = started.iter().filter(|other| *other == unit).count() as u32;
        assert!(units.get(unit).is_some_and(|known| known.attempts >= attempts), "{unit} began unrecorded");
    }
    units.into_iter().filter(|(_, unit)| unit.status == TaskStatus::Completed).map(|(name, _)| name).collect()
}

/// Returns the report of a completed, failed or cancelled run.
pub async fn await_report(run: impl Future<Output = Result<RunReport, RunError>>) -> RunReport {
    run.await.or_else(RunError::into_report).unwrap()
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
