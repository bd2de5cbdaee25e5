//! The states of a task and of a run.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The status of a task in a run.
///
/// ```
/// use flow_runtime::TaskStatus;
///
/// assert!(TaskStatus::Pending.can_become(TaskStatus::Running));
/// assert!(!TaskStatus::Pending.can_become(TaskStatus::Completed));
/// assert_eq!(TaskStatus::Failed as u8, 4);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum TaskStatus {
    /// Waiting for its dependencies, for approval, for resources or for a retry.
    Pending = 0,
    /// An attempt is in progress. With `poll_interval`, that includes the time between its polls.
    Running = 1,
    /// The attempt was asked to stop and has not yet returned.
    Cancelling = 2,
    /// The task returned a value.
    Completed = 3,
    /// The task returned an error, panicked or timed out.
    Failed = 4,
    /// The task was skipped, blocked by an upstream failure, or cancelled on request.
    Cancelled = 5,
}

impl TaskStatus {
    /// Whether this is `Completed`, `Failed` or `Cancelled`.
    pub const fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }

    /// Whether a running flow may move a task from this state to `next`.
    ///
    /// The only other transition is the reset to `Pending` when a run resumes.
    pub const fn can_become(self, next: Self) -> bool {
        matches!(
            (self, next),
            (Self::Pending, Self::Running | Self::Cancelled)
                | (Self::Running, Self::Completed | Self::Failed | Self::Cancelling)
                | (Self::Cancelling, Self::Cancelled | Self::Failed)
                | (Self::Failed, Self::Pending)
        )
    }

    /// The display label, such as "skipped" for `Cancelled` with [`Reason::Skipped`].
    pub const fn label(self, reason: Option<Reason>) -> &'static str {
        match (self, reason) {
            (Self::Cancelled, Some(Reason::Skipped)) => "skipped",
            (Self::Cancelled, Some(Reason::UpstreamFailed)) => "upstream failed",
            (Self::Failed, Some(Reason::Timeout)) => "timed out",
            (Self::Failed, Some(Reason::Panic)) => "panicked",
            (Self::Failed, Some(Reason::Crashed)) => "crashed",
            (Self::Failed, Some(Reason::Rejected)) => "rejected",
            (Self::Pending, _) => "pending",
            (Self::Running, _) => "running",
            (Self::Cancelling, _) => "cancelling",
            (Self::Completed, _) => "completed",
            (Self::Failed, _) => "failed",
            (Self::Cancelled, _) => "cancelled",
        }
    }
}

impl fmt::Display for TaskStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.label(None))
    }
}

/// Why a task is `Failed`, `Cancelling` or `Cancelled`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The task, or its condition, returned an error.
    Error,
    /// The task, or its condition, panicked.
    Panic,
    /// The task's `timeout` or `deadline` elapsed.
    Timeout,
    /// The process died during the attempt.
    Crashed,
    /// The task's rule or condition was not met.
    Skipped,
    /// A required dependency failed.
    UpstreamFailed,
    /// The task or its run was cancelled.
    Requested,
    /// The task awaited approval, and was rejected.
    Rejected,
}

/// The status of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunStatus {
    /// Some task has not ended.
    Running,
    /// Every task completed, was skipped, or had a tolerated failure.
    Completed,
    /// A failure was not tolerated, or the run's deadline passed.
    Failed,
    /// Only a cancel request prevented completion.
    Cancelled,
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        })
    }
}
