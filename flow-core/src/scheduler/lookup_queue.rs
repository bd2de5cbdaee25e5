//! The queued, running and waiting cache lookups of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::model::UnitIndex;

#[derive(Default)]
pub(super) struct Lookups {
    /// By node.
    pub is_cached: Vec<bool>,
    /// The position of each unit's node in the start order, and the unit.
    pub queued: BTreeSet<(u32, UnitIndex)>,
    pub running: BTreeSet<(u32, UnitIndex)>,
    /// The units whose key is claimed, each with its last poll interval.
    pub waiting: BTreeMap<UnitIndex, Duration>,
    pub abandoned: Vec<UnitIndex>,
}
