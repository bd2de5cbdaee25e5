//! The description of a job that the driver sends to a worker, and the worker's report.

use std::collections::BTreeMap;
use std::time::Duration;

use flow_core::model::time::Nanos;
use flow_core::model::{TaskIndex, UnitIndex};
use flow_core::scheduler::{JobKind, Outcome};
use flow_runtime::{Reason, RunStatus, StatusChange, TaskError, TaskReport, TaskStatus};
use serde::{Deserialize, Serialize};

use crate::spec::Header;

/// Everything that a worker needs to run one job, except its inputs.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub header: Header,
    pub kind: JobKind,
    pub unit: UnitIndex,
    pub node: TaskIndex,
    /// The item's index or, for `JobKind::Collect`, the item count.
    pub item: u32,
    pub attempt: u32,
    /// The resources to reserve, which are 0 unless the job is an attempt.
    pub cpu_cores: u64,
    pub memory_mb: u64,
    pub time_limit: Option<Duration>,
    /// `None` if the job's code cannot read its `Context`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<ContextData>,
}

/// The run's state that a job's `Context` shows, as of when the job was queued.
#[derive(Default, Serialize, Deserialize)]
pub struct ContextData {
    pub generation: u32,
    pub granted_cores: u64,
    pub status_changes: Vec<StatusChange>,
    /// The parents that failed or were cancelled. A parent that completed has an input.
    pub parent_statuses: BTreeMap<TaskIndex, (TaskStatus, Option<Reason>)>,
    /// Each error is in an `Outcome::Failed`, because a `TaskReport` serializes its causes as one line.
    pub failures: Vec<(TaskReport, Option<Outcome>)>,
    /// `None` outside `finally`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_status: Option<RunStatus>,
}

/// A job's outcome, its duration, and the reason for which its worker stopped it, if any.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobReport(pub Outcome, pub Nanos, pub Option<Reason>);

impl JobReport {
    /// The job never started, or its worker was lost.
    pub const LOST: Self = Self(Outcome::Dropped, 0, None);

    /// The job could not be started, or its output could not be stored.
    pub fn from_error(error: TaskError) -> Self {
        Self(Outcome::Failed(Reason::Error, error), 0, None)
    }
}
