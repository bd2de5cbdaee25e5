//! The state of one task or item, folded from its transitions.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::model::journal::{Restart, TaskInfo, Transition};
use crate::model::time::rfc3339;
use crate::model::{
    ApprovalStep, Decision, ExactJson, ItemIndex, Reason, StatusChange, TaskStatus, Wait, Waiting,
};

/// A task of a stored run, or an item of a `for_each` task.
#[derive(Clone, Debug, Serialize)]
#[serde(remote = "Self")]
#[non_exhaustive]
pub struct TaskRecord {
    /// The task's id.
    pub task_id: String,
    /// The item's index. `None` for a task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<u32>,
    /// The item itself, if it is short text, a path or a number. Secrets are masked and control characters escaped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_name: Option<String>,
    /// For a task inside a `for_each` call: the index of the item of each such call, outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub instance: Vec<u32>,
    /// The current status.
    pub status: TaskStatus,
    /// The reason, if the task failed or was cancelled.
    pub reason: Option<Reason>,
    /// The number of attempts that started.
    pub attempts: u32,
    /// The output as JSON. JSON cannot represent every value exactly; the store keeps the exact value.
    #[serde(skip)]
    pub output: Value,
    /// Null if `output` reproduces the stored JSON.
    #[serde(rename = "output", getter = "Self::get_exact_output")]
    pub(super) exact_output: ExactJson,
    /// The final error and its causes, on one line.
    pub error: Option<String>,
    /// `error`, with each cause as a separate message.
    #[serde(skip)]
    pub(super) error_chain: Vec<String>,
    /// The task that failed first, if that is another task.
    pub root_cause: Option<String>,
    /// Whether the run tolerated the task's failure. Known once the run has ended.
    pub tolerated: bool,
    /// Whether the output came from the cache. For a `for_each` task, whether that of every item did.
    pub cached: bool,
    /// Why a task with `cache` ran, such as `file: raw/a.csv`.
    pub causes: Vec<String>,
    /// What the task is waiting for. For a `for_each` task, what any of its items is waiting for.
    pub waiting: Option<Waiting>,
    /// The decision on a task with `approval`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The dependencies that had no output when the task started under a quorum.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// The waits of a millisecond or more, by cause.
    pub waits: Vec<Wait>,
    /// Every status change, beginning with `Pending`.
    pub status_history: Vec<StatusChange>,
    /// Every attempt.
    pub attempt_history: Vec<AttemptRecord>,
    /// The task's definition. `None` for an item.
    #[serde(flatten)]
    pub info: Option<TaskInfo>,
    /// The items of a `for_each` task that have started, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<TaskRecord>,
}

/// One attempt.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AttemptRecord {
    /// The start time.
    #[serde(with = "rfc3339")]
    pub started_at: SystemTime,
    /// The end time or, after a crash, the time of the run's last status change before it.
    #[serde(serialize_with = "serialize_optional_time")]
    pub ended_at: Option<SystemTime>,
    /// The attempt's last status.
    pub status: TaskStatus,
    /// The reason for `status`. `None` if the attempt completed.
    pub reason: Option<Reason>,
    /// The attempt's error and its causes, on one line.
    pub error: Option<String>,
    /// Whether the attempt consists of polls, between which it holds no resource.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub polls: bool,
}

impl TaskRecord {
    /// Creates the record of a unit that has been pending since `at`.
    pub(super) fn new(
        task_id: &str,
        instance: &[ItemIndex],
        item: Option<ItemIndex>,
        at: SystemTime,
    ) -> Self {
        Self {
            task_id: task_id.to_owned(),
            item: item.map(|item| item.0),
            item_name: None,
            instance: instance.iter().map(|index| index.0).collect(),
            status: TaskStatus::Pending,
            reason: None,
            attempts: 0,
            output: Value::Null,
            exact_output: ExactJson::Null,
            error: None,
            error_chain: Vec::new(),
            root_cause: None,
            tolerated: false,
            cached: false,
            causes: Vec::new(),
            waiting: None,
            decision: None,
            left_out: Vec::new(),
            waits: Vec::new(),
            status_history: vec![StatusChange { status: TaskStatus::Pending, at, reason: None }],
            attempt_history: Vec::new(),
            info: None,
            items: Vec::new(),
        }
    }

    pub(super) fn apply_transition(&mut self, Transition { status, reason, at, detail, .. }: Transition) {
        let detail = detail.map(|detail| *detail).unwrap_or_default();
        let step = detail.approval.map(|change| change.step);
        self.waiting = match step {
            Some(ApprovalStep::Requested(_)) => Some(Waiting::Approval),
            _ => detail.polls.then_some(Waiting::Poll),
        };
        match &step {
            Some(ApprovalStep::Decided(decision)) => self.decision = Some(decision.clone()),
            None if !detail.restart.is_some_and(Restart::discards_state) => {}
            _ => self.decision = None,
        }
        if step.is_some() && status == self.status {
            return;
        }
        self.status = status;
        self.reason = reason;
        self.root_cause = detail.root_cause;
        self.cached = detail.cached;
        self.item_name = detail.item_name.or(self.item_name.take());
        if status == TaskStatus::Running || !detail.causes.is_empty() {
            self.causes = detail.causes;
        }
        self.error = (!detail.error.is_empty()).then(|| detail.error.join(": "));
        self.error_chain = detail.error;
        self.status_history.push(StatusChange { status, at, reason });
        if detail.restart.is_some_and(Restart::discards_state) {
            self.left_out.clear();
        }
        if status == TaskStatus::Running {
            self.attempts += 1;
            self.waits = detail.waits;
            self.left_out = detail.left_out.filter(|_| !detail.has_no_quorum).unwrap_or_default();
            let attempt = AttemptRecord {
                started_at: at,
                ended_at: None,
                status,
                reason,
                error: None,
                polls: detail.polls,
            };
            self.attempt_history.push(attempt);
        } else if let Some(attempt) = self.attempt_history.last_mut()
            && attempt.ended_at.is_none()
        {
            let ended_at = (status != TaskStatus::Cancelling).then_some(at);
            *attempt = AttemptRecord { ended_at, status, reason, error: self.error.clone(), ..*attempt };
        }
    }

    fn get_exact_output(&self) -> ExactJson {
        select_exact_json(&self.exact_output, &self.output)
    }
}

// `remote = "Self"` allows `getter`, and makes the derived code an inherent function.
impl Serialize for TaskRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// Returns `exact`, unless the caller has modified `value`, which is a public field.
pub fn select_exact_json(exact: &ExactJson, value: &Value) -> ExactJson {
    if exact.to_value() == *value { exact.clone() } else { value.into() }
}

pub fn serialize_optional_time<S: Serializer>(
    time: &Option<SystemTime>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    time.map(|time| humantime::format_rfc3339(time).to_string()).serialize(serializer)
}

/// Returns the total duration of the attempts of `task`. An unfinished attempt counts up to `now`.
pub fn sum_attempt_durations(task: &TaskRecord, now: SystemTime) -> Duration {
    let attempts = task.attempt_history.iter();
    attempts
        .filter_map(|attempt| attempt.ended_at.unwrap_or(now).duration_since(attempt.started_at).ok())
        .sum()
}

/// Returns `task_id`, or `task_id[item]` for a `for_each` item.
pub fn format_unit_name(task_id: &str, item: Option<impl Display>) -> String {
    item.map_or_else(|| task_id.to_owned(), |item| format!("{task_id}[{item}]"))
}

/// As [`format_unit_name`], followed by the name of an item that has one: `ingest[1] (eu.csv)`.
pub fn format_unit_label(task_id: &str, item: Option<impl Display>, item_name: Option<&str>) -> String {
    format_unit_name(task_id, item) + &item_name.map_or_default(|name| format!(" ({name})"))
}
