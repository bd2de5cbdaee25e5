//! What a waiting task waits for, and the requests and decisions of an approval.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::error::BoxError;
use super::time::rfc3339;

/// What an unfinished task is waiting for, while it holds no resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Waiting {
    /// The task has a `poll_interval`, and has not been ready yet. Its status is `Running`.
    Poll,
    /// The task has `approval`, and has no decision yet. Its status is `Pending`.
    Approval,
}

impl Waiting {
    /// Returns the display label of a task that waits for this.
    pub const fn get_label(self) -> &'static str {
        match self {
            Self::Poll => "polling",
            Self::Approval => "awaiting approval",
        }
    }
}

/// Whether a task that awaits approval may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The task runs.
    Approved,
    /// The task fails.
    Rejected,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Approved => "approved",
            Self::Rejected => "rejected",
        })
    }
}

/// The recorded answer to a request for approval. `{}` prints `approved by ada: totals match`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    /// Whether the task may run.
    pub verdict: Verdict,
    /// The user who decided.
    pub user: String,
    /// The time of the decision.
    #[serde(with = "rfc3339")]
    pub at: SystemTime,
    /// The user's comment, if any.
    pub comment: Option<String>,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} by {}", self.verdict, self.user)?;
        self.comment.iter().try_for_each(|comment| write!(f, ": {comment}"))
    }
}

/// Why a decision was refused.
#[derive(Debug)]
#[non_exhaustive]
pub enum ApprovalError {
    /// No task or item with this name awaits approval: it has not asked yet, has ended, or does not exist.
    NotAwaited {
        /// The name that was given.
        name: String,
    },
    /// The task has a decision with the other verdict.
    AlreadyDecided {
        /// The name of the task or item.
        name: String,
        /// The earlier decision.
        decision: Decision,
    },
    /// The task's `deadline` has passed.
    Expired {
        /// The name of the task or item.
        name: String,
    },
    /// The decision could not be stored.
    Store(BoxError),
}

impl fmt::Display for ApprovalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAwaited { name } => write!(f, "`{name}` is not awaiting approval"),
            Self::AlreadyDecided { name, decision: Decision { verdict, user, at, .. } } => {
                let at = humantime::format_rfc3339_seconds(*at);
                write!(f, "`{name}` was already {verdict} by {user} at {at}, and a decision is final")?;
                f.write_str(if *verdict == Verdict::Rejected {
                    ": a resume of the failed run asks again"
                } else {
                    ""
                })
            }
            Self::Expired { name } => write!(f, "`{name}` missed its deadline while it awaited approval"),
            Self::Store(error) => write!(f, "the decision could not be stored: {error}"),
        }
    }
}

impl std::error::Error for ApprovalError {}

/// A request for approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequest {
    /// The nanoseconds from the start of the wait to this transition.
    pub elapsed: u64,
    /// The task's `deadline`, in nanoseconds from the start of the wait.
    pub deadline: Option<u64>,
    /// Whether a resume repeats an earlier request, so that a stored decision for that one still applies.
    pub is_repeated: bool,
}

/// A change of a unit's approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalStep {
    /// The unit awaits a decision.
    Requested(ApprovalRequest),
    /// The run has received the decision.
    Decided(Decision),
    /// The request or the decision no longer applies.
    Lapsed,
}

/// An [`ApprovalStep`], as a journal stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalChange {
    /// The name by which a decision addresses the unit, such as `import[3]/load`.
    pub name: String,
    /// What changed.
    pub step: ApprovalStep,
}
