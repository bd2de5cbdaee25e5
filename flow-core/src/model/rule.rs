//! Trigger rules and quorums.

use std::fmt;
use std::time::Duration;

/// When a task runs, given how its parents ended.
///
/// ```
/// use flow_runtime::{Grace, Quorum, Rule};
///
/// let rule = Rule::AtLeast(Quorum::Percent(80.0), Grace::UntilDone);
/// assert_eq!(rule.to_string(), "at_least(80%)");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Rule {
    /// Every parent completed.
    #[default]
    AllSuccess,
    /// The quorum of parents completed, and the others ended or the grace period elapsed.
    AtLeast(Quorum, Grace),
    /// Every parent ended, none failed and one completed: the join after a branch.
    NoneFailed,
    /// A parent failed: an alert.
    AnyFailed,
    /// Every parent ended, in any way.
    AllDone,
}

impl Rule {
    /// Whether a task with `parent_count` parents can start while one is unfinished.
    pub(crate) const fn starts_early(self, parent_count: u32) -> bool {
        match self {
            Self::AnyFailed => parent_count > 1,
            Self::AtLeast(quorum, Grace::For(_)) => {
                quorum.compute_required_count(parent_count) < parent_count
            }
            _ => false,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AllSuccess => f.write_str("all_success"),
            Self::AtLeast(quorum, _) => write!(f, "at_least({quorum})"),
            Self::NoneFailed => f.write_str("none_failed"),
            Self::AnyFailed => f.write_str("any_failed"),
            Self::AllDone => f.write_str("all_done"),
        }
    }
}

/// How many parents, or `for_each` items, must complete.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quorum {
    /// An absolute count.
    Count(u32),
    /// A percentage from 0 to 100, rounded up.
    Percent(f64),
}

impl Quorum {
    /// The required count out of `total`.
    #[doc(hidden)]
    pub const fn compute_required_count(self, total: u32) -> u32 {
        match self {
            Self::Count(count) => count,
            // The margin keeps 99.9% of 1,000 from rounding up to 1,000.
            Self::Percent(percent) => (total as f64 * percent / 100.0 - 1e-7).ceil() as u32,
        }
    }

    pub(crate) const fn is_valid(self) -> bool {
        match self {
            Self::Count(_) => true,
            Self::Percent(percent) => percent >= 0.0 && percent <= 100.0,
        }
    }
}

impl fmt::Display for Quorum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// How long a task whose quorum is met waits for its other parents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grace {
    /// At most this long.
    For(Duration),
    /// Until every parent has ended.
    UntilDone,
}
