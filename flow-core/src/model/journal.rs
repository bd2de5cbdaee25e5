//! The records of a durable run, and the traits of their storage.
//!
//! Authors need only [`OnChange`] and [`Journal`]. Every method may block, and is called where that is allowed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::approval::{ApprovalChange, ApprovalError, Decision};
use super::cache_session::CacheSession;
use super::error::BoxError;
use super::files::FileDigests;
use super::index::ItemIndex;
use super::meta::TaskMeta;
use super::part::Part;
use super::status::{Reason, RunStatus, TaskStatus};
use super::wait::Wait;

/// Stores runs so that they can be resumed. `flow_store::Store` implements this trait.
pub trait Journal: Send + Sync + 'static {
    /// Locks `run_id` until the recorder is dropped, and returns the stored run, if any. Writes nothing.
    ///
    /// # Errors
    /// If a live process holds the lock, or the run cannot be read.
    #[doc(hidden)]
    fn open(&self, run_id: &str) -> Result<(Box<dyn Recorder>, Option<StoredRun>), BoxError>;

    /// Returns the stored run, if any, for a dry run. Takes no lock, and creates and writes no file.
    ///
    /// # Errors
    /// If the run cannot be read.
    #[doc(hidden)]
    fn load_run(&self, _run_id: &str) -> Result<Option<StoredRun>, BoxError> {
        Err("this journal does not support dry runs".into())
    }

    /// Loads the [`Output::text`] stored with the transition at this zero-based index.
    ///
    /// # Errors
    /// If the output is missing or corrupt.
    #[doc(hidden)]
    fn load_output(&self, run_id: &str, transition: u64) -> Result<String, BoxError>;

    /// Calls `visit` with the id of each task of `flow`, and the seconds that it took when it last completed.
    ///
    /// # Errors
    /// If the durations cannot be read.
    #[doc(hidden)]
    fn visit_durations(&self, flow: &str, visit: &mut dyn FnMut(&str, f64)) -> Result<(), BoxError>;

    /// Returns the file hasher for one run, or `None` if this journal has none. Performs no I/O.
    /// With `is_read_only`, the hasher never writes to the store.
    #[doc(hidden)]
    fn open_file_digests(&self, _is_read_only: bool) -> Option<Arc<dyn FileDigests>> {
        None
    }

    /// Returns the directory for the logs of `run_id`, if this journal has one. Performs no I/O.
    #[doc(hidden)]
    fn get_run_directory(&self, _run_id: &str) -> Option<std::path::PathBuf> {
        None
    }

    /// Opens the cache for a run of `flow` that has `task_count` cached tasks. `None` if there is no cache.
    #[doc(hidden)]
    fn open_cache(
        &self,
        _flow: &str,
        _task_count: usize,
        _is_read_only: bool,
    ) -> Option<Box<dyn CacheSession>> {
        None
    }

    /// Returns the storage of decisions, or `None` if only a `RunHandle` can decide on an approval.
    #[doc(hidden)]
    fn open_decisions(&self) -> Option<Arc<dyn DecisionStore>> {
        None
    }
}

/// Stores the decisions on the approvals that a [`Recorder`] has committed, from any process.
pub trait DecisionStore: Send + Sync {
    /// Stores `decision` for the unit `name`. Returns the stored one, which may be earlier and have the same verdict.
    ///
    /// # Errors
    /// If the unit does not await approval, or has a decision with the other verdict.
    fn record_decision(
        &self,
        run_id: &str,
        name: &str,
        decision: Decision,
    ) -> Result<Decision, ApprovalError>;

    /// Returns each decision that no committed transition has yet, with the name of its unit.
    ///
    /// # Errors
    /// If the decisions cannot be read.
    fn list_decisions(&self, run_id: &str) -> Result<Vec<(String, Decision)>, BoxError>;

    /// Calls `notify` once, and then after each new decision, until the result is dropped. The caller owns the run.
    ///
    /// # Errors
    /// If notifications cannot be received.
    fn watch_decisions(&self, run_id: &str, notify: Box<dyn Fn() + Send>) -> Result<Box<dyn Send>, BoxError>;
}

/// Writes one run.
pub trait Recorder: Send {
    /// Writes `batch` atomically, and returns once the write is durable.
    ///
    /// # Errors
    /// If `batch` was not written. No commit follows an error.
    fn commit(&mut self, batch: Batch) -> Result<(), BoxError>;

    /// Sets the check that lets a commit abandon its wait for a lock.
    fn set_stop_check(&mut self, _is_stopping: StopCheck) {}
}

/// Returns whether the run has been cancelled or is past its deadline.
pub type StopCheck = Arc<dyn Fn() -> bool + Send + Sync>;

/// What to do on resume about a completed task whose fingerprint has changed.
///
/// ```
/// use flow_runtime::journal::OnChange;
/// use flow_runtime::{Flow, Run};
///
/// fn catch_up(flow: &Flow, store: impl flow_runtime::journal::Journal) -> Run {
///     flow.run().journal(store).resume("2027-01-01").on_change(OnChange::Rerun)
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnChange {
    /// Run nothing, and return `RunError::Changed`.
    #[default]
    Stop,
    /// Rerun the task and its descendants.
    Rerun,
    /// Keep the stored result.
    Keep,
}

/// The records since the last commit.
#[derive(Debug, Default)]
pub struct Batch {
    /// In the first batch after `open`.
    pub header: Option<RunHeader>,
    /// In order. `Transition::task` indexes the header's tasks.
    pub transitions: Vec<Transition>,
    /// Each output, with the index in `transitions` of its completion.
    pub outputs: Vec<(usize, Output)>,
    /// In the last batch.
    pub outcome: Option<RunOutcome>,
    /// In the last batch: the duration in seconds of each task that ran and completed.
    pub durations: Vec<(String, f64)>,
}

/// Written when a run starts or resumes.
#[derive(Debug)]
pub struct RunHeader {
    /// The run's metadata.
    pub run: RunInfo,
    /// The flow's current tasks. Every other stored task loses its fingerprint.
    pub tasks: Vec<TaskInfo>,
}

/// The metadata of a run.
#[derive(Clone, Debug)]
pub struct RunInfo {
    /// The flow's name.
    pub flow: String,
    /// The run's trace id.
    pub trace_id: String,
    /// The time of the first start.
    pub started_at: SystemTime,
    /// The run's params, if any.
    pub params: Option<StoredParams>,
    /// The argument of `Run::extra`.
    pub extra: serde_json::Value,
}

/// A run's params, as a journal or a cluster holds them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredParams {
    /// The params as JSON, for display.
    pub view: serde_json::Value,
    /// The lossless encoding, which is `null` if `view` is exact. `None` if only the view was recorded.
    pub exact: Option<String>,
}

/// The stored definition of a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskInfo {
    /// The task's metadata.
    pub meta: TaskMeta,
    /// Differs whenever a stored result of the task may be out of date.
    #[serde(skip)]
    pub fingerprint: String,
    /// The resources that each attempt holds: `cpu_cores`, `memory_mb`, and `pool:NAME` for a pool.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, u64>,
    /// For a task of a nested flow, that flow's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
    /// For a call, the id of the task whose output is that of the call or of each of its items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_task: Option<String>,
    /// Whether the task is a call with `for_each`. Each of its items has a copy of the tasks inside it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_instances: bool,
    /// Whether the task is a `finally` task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finally: bool,
}

/// A status change of a task or of one item.
#[derive(Clone, Debug)]
pub struct Transition {
    /// An index into the tasks of the [`RunHeader`] or the [`StoredRun`].
    pub task: u32,
    /// The item index, for the transition of an item.
    pub item: Option<ItemIndex>,
    /// The new status.
    pub status: TaskStatus,
    /// The reason for the status.
    pub reason: Option<Reason>,
    /// The time of the change.
    pub at: SystemTime,
    /// `None` if every field of the [`Detail`] is empty.
    pub detail: Option<Box<Detail>>,
}

impl Transition {
    /// Returns [`Detail::instance`].
    pub fn get_instance_path(&self) -> &[ItemIndex] {
        self.detail.as_ref().map_or(&[], |detail| &detail.instance)
    }
}

/// The optional fields of a [`Transition`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// The index of the item of each `for_each` call around the task, outermost first.
    #[serde(skip_serializing_if = "is_default")]
    pub instance: Vec<ItemIndex>,
    /// The error's message, then that of each cause.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Vec<String>,
    /// On `Failed`, whether another attempt follows.
    #[serde(skip_serializing_if = "is_default")]
    pub will_retry: bool,
    /// On `Pending`, the nanoseconds until that attempt.
    #[serde(skip_serializing_if = "is_default")]
    pub retry_in: Option<u64>,
    /// On `Pending`, how a resume reset the task.
    #[serde(skip_serializing_if = "is_default")]
    pub restart: Option<Restart>,
    /// The id of the task in which the failure originated.
    #[serde(skip_serializing_if = "is_default")]
    pub root_cause: Option<String>,
    /// On `Running`, under a rule that can start early: the dependencies excluded from the inputs.
    #[serde(skip_serializing_if = "is_default")]
    pub left_out: Option<Vec<String>>,
    /// On `Running`, whether `left_out` comes from a rule other than a quorum, so that it is not shown.
    #[serde(skip_serializing_if = "is_default")]
    pub has_no_quorum: bool,
    /// On `Running`, the length of a `for_each` task's list.
    #[serde(skip_serializing_if = "is_default")]
    pub items: Option<u32>,
    /// On `Running`, the waits so far that lasted at least a millisecond.
    #[serde(skip_serializing_if = "is_default")]
    pub waits: Vec<Wait>,
    /// On `Cancelled`, whether the task was skipped only because the run's selection excludes it.
    #[serde(skip_serializing_if = "is_default")]
    pub unselected: bool,
    /// On `Completed`, the secrets that the output refers to.
    #[serde(skip_serializing_if = "is_default")]
    pub secrets: Verifiers,
    /// On `Running`, the files and scripts as they were before the attempt. On any status but `Pending`, the
    /// params that the task has read through its context.
    #[serde(skip_serializing_if = "is_default")]
    pub observed: Vec<Part>,
    /// On `Completed`, whether the output came from the cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cached: bool,
    /// Why the unit runs: on `Running`, or at the end of a `for_each` task for all its items.
    #[serde(skip_serializing_if = "is_default")]
    pub causes: Vec<String>,
    /// On `Completed`, the paths that the unit wrote and that its task does not declare.
    #[serde(skip_serializing_if = "is_default")]
    pub writes: Vec<String>,
    /// On `Running` and `Cancelled`, the name of an item.
    #[serde(skip_serializing_if = "is_default")]
    pub item_name: Option<String>,
    /// On `Running`, whether the attempt consists of polls.
    #[serde(skip_serializing_if = "is_default")]
    pub polls: bool,
    /// A request for approval, its decision, or the end of either.
    #[serde(skip_serializing_if = "is_default")]
    pub approval: Option<Box<ApprovalChange>>,
}

/// Maps the name of a secret to a salted hash, which detects a change of its value.
pub type Verifiers = BTreeMap<String, String>;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// How a resume resets a task to `Pending`, ordered by how much state is discarded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Restart {
    /// The task was interrupted, and continues with its remaining retries.
    Continue,
    /// The task did not complete, and its retry count is reset.
    Retry,
    /// The task reruns with the same idempotency key, to recompute a transient output.
    Recompute,
    /// The task reruns with a new idempotency key.
    #[serde(rename = "afresh")]
    Reset,
}

impl Restart {
    /// Whether the task's items and its snapshot of inputs are discarded.
    pub fn discards_state(self) -> bool {
        self >= Self::Recompute
    }
}

/// A stored output.
#[derive(Clone, Debug)]
pub struct Output {
    /// The lossless encoding.
    pub text: String,
    /// The value as JSON, for display.
    pub view: View,
}

/// The location of an output's JSON.
#[derive(Clone, Debug)]
pub enum View {
    /// In [`Output::text`], after the prefix.
    Text,
    /// In this field, because the text is RON.
    Separate(String),
    /// Absent: the output exceeds 64 MB, or has no JSON representation.
    None,
}

impl Output {
    /// The prefix of a `text` that is JSON. No RON or JSON document starts with it.
    pub const JSON: &str = "json:";

    /// Returns `text` without the [`Output::JSON`] prefix.
    pub fn strip_json_prefix(text: &str) -> &str {
        text.strip_prefix(Self::JSON).unwrap_or(text)
    }
}

/// How a run ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunOutcome {
    /// The final status.
    pub status: RunStatus,
    /// The end time.
    #[serde(with = "super::time::rfc3339")]
    pub at: SystemTime,
    /// Whether the run's deadline stopped the run.
    pub missed_deadline: bool,
    /// The task id and item index of each tolerated failure.
    pub tolerated: Vec<(String, Option<ItemIndex>)>,
    /// The chain of tasks that determined the end time.
    pub critical_path: Vec<String>,
}

/// A run, as loaded from a journal.
#[derive(Debug)]
pub struct StoredRun {
    /// From the latest header.
    pub run: RunInfo,
    /// The id of every task in any header, with its fingerprint if the latest header has the task.
    pub tasks: Vec<(String, Option<String>)>,
    /// Every transition, in order.
    pub transitions: Vec<Transition>,
    /// How long the run has run so far, without the time before each resume.
    pub duration: Duration,
    /// `None` if the run was interrupted.
    pub outcome: Option<RunOutcome>,
}
