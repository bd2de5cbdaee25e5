//! What the caller of a run sees of one task and of one transition.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::record::{TaskRecord, format_unit_label, sum_attempt_durations};
use super::text::abridge_causes;
use crate::model::time::{deserialize_seconds, rfc3339, serialize_seconds};
use crate::model::{Decision, Reason, StatusChange, TaskError, TaskStatus, Wait, Waiting};

/// What happened to one task, or to one item of a `for_each` task.
///
/// ```
/// use flow_runtime::{Reason, RunError, flow, task};
///
/// #[task]
/// async fn extract() -> Result<u64, String> { Err("no rows".into()) }
/// #[task(depends_on = [extract])]
/// async fn load() {}
/// flow! { nightly { tasks: [extract, load] } }
///
/// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
/// let task = nightly().run().await.or_else(RunError::into_report)?.task::<load>().unwrap();
/// assert_eq!((task.reason, task.attempts), (Some(Reason::UpstreamFailed), 0));
/// assert_eq!(task.root_cause.as_deref(), Some("extract"));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskReport {
    /// The task's id.
    pub task_id: String,
    /// The item's index. `None` for a task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<usize>,
    /// The item itself, if it is short text, a path or a number. Secrets are masked and control characters escaped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item_name: Option<String>,
    /// The final status.
    pub status: TaskStatus,
    /// The reason for `status`. `None` if the task completed.
    pub reason: Option<Reason>,
    /// The number of attempts that started.
    pub attempts: u32,
    /// The final error. Serializes as one line with the whole cause chain.
    #[serde(serialize_with = "serialize_error", deserialize_with = "deserialize_error")]
    pub error: Option<TaskError>,
    /// For a task that is `upstream_failed`, or a nested flow that failed, the task that failed first.
    pub root_cause: Option<String>,
    /// Whether the flow tolerated the task's failure.
    pub tolerated: bool,
    /// Whether the output came from the cache. For a `for_each` task, whether that of every item did.
    #[serde(default)]
    pub cached: bool,
    /// Why a task with `cache` ran, such as `file: raw/a.csv`.
    #[serde(default)]
    pub causes: Vec<String>,
    /// What the task is waiting for, if it has not ended.
    #[serde(default)]
    pub waiting: Option<Waiting>,
    /// The decision on a task with `approval`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The dependencies that had no output when the task started under a quorum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// The total duration of the attempts.
    #[serde(
        rename = "duration_s",
        serialize_with = "serialize_seconds",
        deserialize_with = "deserialize_seconds"
    )]
    pub duration: Duration,
    /// The time spent waiting before the attempts, by cause.
    pub waits: Vec<Wait>,
    /// Every status change, beginning with `Pending`.
    pub status_history: Vec<StatusChange>,
}

impl TaskReport {
    /// `error` replaces that of `record`, because a transition does not hold an error's retry hint.
    pub(super) fn new(record: TaskRecord, error: Option<TaskError>) -> Self {
        let last_change = record.status_history.last().expect("a history begins with `Pending`");
        Self {
            duration: sum_attempt_durations(&record, last_change.at),
            task_id: record.task_id,
            item: record.item.map(|item| item as usize),
            item_name: record.item_name,
            status: record.status,
            reason: record.reason,
            attempts: record.attempts,
            error,
            root_cause: record.root_cause,
            tolerated: record.tolerated,
            cached: record.cached,
            causes: record.causes,
            waiting: record.waiting,
            decision: record.decision,
            left_out: record.left_out,
            waits: record.waits,
            status_history: record.status_history,
        }
    }
}

fn serialize_error<S: Serializer>(error: &Option<TaskError>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(|error| format!("{error:#}")).serialize(serializer)
}

fn deserialize_error<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<TaskError>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.map(TaskError::new))
}

/// A task, or an item of a `for_each` task, changed status.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// The task's id.
    pub task_id: String,
    /// The item's index. `None` for a task.
    pub item: Option<usize>,
    /// The item itself, if it is short text, a path or a number. Secrets are masked and control characters escaped.
    /// A run without a journal names an item only once one of its attempts has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_name: Option<String>,
    /// The new status.
    pub status: TaskStatus,
    /// The reason, for `Failed`, `Cancelling` and `Cancelled`.
    pub reason: Option<Reason>,
    /// The number of the latest attempt; 0 before the first.
    pub attempt: u32,
    /// On `Failed`, whether a retry follows.
    pub will_retry: bool,
    /// On `Completed`, whether the output came from the cache.
    pub cached: bool,
    /// On `Running`, why the task was not a cache hit, or why a resume repeats it.
    pub causes: Vec<String>,
    /// The wait that begins: for approval on `Pending`, and for a poll to be ready on `Running`.
    pub waiting: Option<Waiting>,
    /// On `Pending`, the decision that ends a wait for approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// On `Failed`, the error.
    #[serde(serialize_with = "serialize_error")]
    pub error: Option<TaskError>,
    /// The time of the transition.
    #[serde(with = "rfc3339")]
    pub at: SystemTime,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", format_unit_label(&self.task_id, self.item, self.item_name.as_deref()))?;
        match (&self.decision, self.waiting) {
            (Some(decision), _) => write!(f, "{decision}")?,
            (None, Some(waiting)) => f.write_str(waiting.get_label())?,
            (None, None) => f.write_str(self.status.label(self.reason))?,
        }
        if self.status == TaskStatus::Running && self.attempt > 1 {
            write!(f, " (attempt {})", self.attempt)?;
        }
        if let Some(causes) = abridge_causes(&self.causes) {
            write!(f, " ({causes})")?;
        }
        if self.cached {
            f.write_str(" (cached)")?;
        }
        if self.will_retry {
            f.write_str(", will retry")?;
        }
        self.error.iter().try_for_each(|error| write!(f, ": {error:#}"))
    }
}
