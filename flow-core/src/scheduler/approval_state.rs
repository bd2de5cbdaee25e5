//! The requests and decisions of the units with `approval`.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::time::Nanos;
use crate::model::{Decision, UnitIndex};

/// The state of a unit that has asked for approval.
#[derive(Clone, Debug, PartialEq)]
pub enum ApprovalState {
    /// The unit has no decision.
    Requested {
        /// The start of the wait.
        since: Nanos,
        /// The index of the log entry of the request, not counting its repetitions.
        entry_index: u32,
    },
    /// The unit has this decision.
    Decided(Decision),
}

#[derive(Default)]
pub(super) struct Approvals {
    pub states: BTreeMap<UnitIndex, ApprovalState>,
    /// After a resume, a unit has its request before it is held again.
    pub held_units: BTreeSet<UnitIndex>,
    pub units_by_name: BTreeMap<String, UnitIndex>,
    pub has_no_approver: bool,
}
