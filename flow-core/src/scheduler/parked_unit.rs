//! The state of a unit between two polls.

use std::collections::BTreeMap;

use crate::model::{TaskError, UnitIndex};

pub(super) struct ParkedUnit {
    /// The result of the last poll.
    pub error: TaskError,
    /// Whether the next poll is due, and waits for resources. The unit's timer is then its deadline.
    pub is_ready: bool,
}

pub(super) type ParkedUnits = BTreeMap<UnitIndex, ParkedUnit>;
