//! One run as a document, for people and for other programs.

use std::time::Duration;

use flow_core::model::ExactJson;
use flow_core::model::journal::{RunHeader, RunOutcome, Transition};
use flow_core::view::{JournalView, TaskRecord, select_exact_json};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::error::{Result, StoreError};
use crate::output_source::OutputSource;
use crate::query::{Activity, RunSummary};
use crate::store::Store;

/// Everything that a store has recorded of a run, which may still be running.
///
/// ```
/// use flow_runtime::{Context, flow, task};
///
/// #[task(retries = 1, retry_delay = "1ms")]
/// async fn fetch(ctx: &Context) -> Result<u32, String> {
///     if ctx.attempt() == 1 { Err("busy".into()) } else { Ok(7) }
/// }
/// flow! { nightly { tasks: [fetch] } }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let directory = tempfile::tempdir()?;
/// let store = flow_store::Store::open(&directory)?;
/// nightly().run().journal(store.clone()).run_id("monday").await?;
/// let task = &store.run("monday")?.tasks[0];
/// assert_eq!(task.attempt_history[0].error.as_deref(), Some("busy"));
/// assert_eq!(task.output, 7);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Serialize)]
#[serde(remote = "Self")]
#[non_exhaustive]
pub struct RunRecord {
    /// The run's summary.
    #[serde(flatten)]
    pub run: RunSummary,
    /// The run's params.
    #[serde(skip)]
    pub params: Value,
    #[serde(rename = "params", getter = "Self::get_exact_params")]
    exact_params: ExactJson,
    /// The value that was passed to [`Run::extra`](flow_runtime::Run::extra).
    pub extra: Value,
    /// Whether the run's deadline stopped it.
    pub missed_deadline: bool,
    /// The chain of tasks that the run's end waited for. Empty until the run has ended.
    pub critical_path: Vec<String>,
    /// The number of recorded transitions. While it is unchanged, so is the status of every task.
    #[serde(skip)]
    pub revision: u64,
    /// In the order of declaration.
    pub tasks: Vec<TaskRecord>,
}

// `remote = "Self"` allows `getter`, and makes the derived code an inherent function.
impl Serialize for RunRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

#[doc(hidden)]
impl RunRecord {
    /// Leaves the run's duration zero.
    pub(crate) fn from_journal<E: From<serde_json::Error>>(
        run_id: &str,
        header: RunHeader,
        transitions: &[Transition],
        outcome: Option<RunOutcome>,
        load_output: impl FnMut(usize) -> Result<ExactJson, E>,
    ) -> Result<Self, E> {
        let tasks = JournalView::new(&header, transitions, outcome.as_ref()).fold_tasks(load_output)?;
        let info = header.run;
        let exact_params = info.params.map(|params| params.to_exact_json()).transpose()?.unwrap_or_default();
        Ok(Self {
            run: RunSummary {
                run_id: run_id.to_owned(),
                flow: info.flow,
                status: outcome.as_ref().map_or(flow_runtime::RunStatus::Running, |outcome| outcome.status),
                interrupted: false,
                trace_id: info.trace_id,
                started_at: info.started_at,
                ended_at: outcome.as_ref().map(|outcome| outcome.at),
                duration: Duration::ZERO,
                activity: Activity::default(),
            },
            params: exact_params.to_value(),
            exact_params,
            extra: info.extra,
            missed_deadline: outcome.as_ref().is_some_and(|outcome| outcome.missed_deadline),
            critical_path: outcome.map(|outcome| outcome.critical_path).unwrap_or_default(),
            revision: transitions.len() as u64,
            tasks,
        })
    }

    /// `params`, with each number as it was given.
    pub fn get_exact_params(&self) -> ExactJson {
        select_exact_json(&self.exact_params, &self.params)
    }
}

impl RunRecord {
    /// The run as JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a record is made of JSON values")
    }

    /// The run as YAML.
    pub fn to_yaml(&self) -> String {
        serde_saphyr::to_string(self).expect("a record is made of JSON values")
    }
}

impl Store {
    /// A run with its tasks and their outputs.
    ///
    /// # Errors
    /// If the store has no such run, or cannot be read.
    pub fn run(&self, run_id: &str) -> Result<RunRecord, StoreError> {
        self.run_with_exact(run_id, |output| output)
    }

    /// As [`Store::run`], but each `output` is the result of `shorten`. Only one output is in memory at a time.
    ///
    /// ```
    /// use flow_runtime::{flow, task};
    ///
    /// #[task]
    /// async fn load() -> Vec<u32> { vec![7; 1_000] }
    /// flow! { nightly { tasks: [load] } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let directory = tempfile::tempdir()?;
    /// let store = flow_store::Store::open(&directory)?;
    /// nightly().run().journal(store.clone()).run_id("monday").await?;
    /// let run = store.run_with("monday", |output| output.as_array().map(Vec::len).into())?;
    /// assert_eq!(run.tasks[0].output, 1_000);
    /// assert!(store.run_without_outputs("monday")?.tasks[0].output.is_null());
    /// assert_eq!(store.run_without_tasks("monday")?.revision, run.revision);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the store has no such run, or cannot be read.
    pub fn run_with(&self, run_id: &str, shorten: fn(Value) -> Value) -> Result<RunRecord, StoreError> {
        self.run_with_exact(run_id, |output| (&shorten(output.to_value())).into())
    }

    /// As [`Store::run_with`], but `shorten` gets each number as it was stored.
    #[doc(hidden)]
    pub fn run_with_exact(
        &self,
        run_id: &str,
        shorten: impl Fn(ExactJson) -> ExactJson,
    ) -> Result<RunRecord, StoreError> {
        self.read_record(run_id, true, |outputs, index| outputs.read_json(index).map(&shorten))
    }

    /// As [`Store::run`], but every `output` is `null`, which is faster if they are large.
    ///
    /// # Errors
    /// If the store has no such run, or cannot be read.
    pub fn run_without_outputs(&self, run_id: &str) -> Result<RunRecord, StoreError> {
        self.read_record(run_id, true, |_, _| Ok(ExactJson::Null))
    }

    /// As [`Store::run`], but `tasks` is empty, which is fast however large the run is.
    ///
    /// # Errors
    /// If the store has no such run, or cannot be read.
    pub fn run_without_tasks(&self, run_id: &str) -> Result<RunRecord, StoreError> {
        self.read_record(run_id, false, |_, _| Ok(ExactJson::Null))
    }

    fn read_record(
        &self,
        run_id: &str,
        has_tasks: bool,
        load_output: impl Fn(&dyn OutputSource, usize) -> Result<ExactJson, StoreError>,
    ) -> Result<RunRecord, StoreError> {
        let record: Result<RunRecord> = self.read_journal(run_id, has_tasks, |journal, outputs| {
            journal.into_record(|index| Ok(load_output(outputs, index)?))
        })?;
        let record = record.map_err(|error| error.into_store_error(&self.state.directory))?;
        Ok(RunRecord { run: self.check_owner(record.run)?, ..record })
    }
}
