//! The state of a node or item in a run.

use std::collections::VecDeque;
use std::ops::Range;

use crate::graph::Node;
use crate::model::time::Nanos;
use crate::model::{ItemIndex, Reason, TaskStatus, UnitIndex};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub(super) struct Flags: u16 {
        /// The node's stage is not open yet.
        const AWAITS_STAGE = 1;
        /// Whether the unit runs has been decided.
        const DECIDED = 1 << 1;
        /// The rule is not `all_success`.
        const HAS_RULE = 1 << 2;
        /// A parent without `allow_failure` counts as failed.
        const PARENT_FAILED = 1 << 3;
        /// A parent with `allow_failure` counts as failed.
        const PARENT_FAILURE_ALLOWED = 1 << 4;
        const PARENT_SKIPPED = 1 << 5;
        const QUORUM_MET = 1 << 6;
        /// Cancelled, but settled only after its parents, so that no task starts before an ancestor ends.
        const CANCELLED_EARLY = 1 << 7;
        /// Prevents retries.
        const STOP_REQUESTED = 1 << 8;
        const TOLERATED = 1 << 9;
        const ITEM = 1 << 10;
        const HAS_TIMER = 1 << 11;
        /// Ended before the run was resumed, and not yet settled.
        const REPLAYED = 1 << 12;
        /// The node has a condition or items, or is a nested flow.
        const COMPOUND = 1 << 13;
        /// In progress when the run's deadline passed.
        const MISSED_DEADLINE = 1 << 14;
        /// `REPLAYED`, and a descendant of a setup that is repeated. Settled only after its parents.
        const AWAITS_SETUP = 1 << 15;
    }
}

/// The state of a node or item. A run may have millions, so the size is 16 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    /// For an item, holds the list index instead.
    pub(super) unsettled_parents: u32,
    /// For an item, holds the unit of its task instead.
    pub(super) completed_parents: u32,
    /// The number of attempts started.
    pub attempts: u32,
    /// The status after the last transition.
    pub status: TaskStatus,
    /// The reason of the last transition.
    pub reason: Option<Reason>,
    pub(super) flags: Flags,
}

const _: () = assert!(size_of::<Unit>() == 16);

impl Unit {
    #[inline]
    fn new(unsettled_parents: u32, completed_parents: u32, flags: Flags) -> Self {
        Self {
            unsettled_parents,
            completed_parents,
            attempts: 0,
            status: TaskStatus::Pending,
            reason: None,
            flags,
        }
    }

    #[inline]
    pub(super) fn new_node(node: Node, parent_count: u32) -> Self {
        let mut flags = Flags::AWAITS_STAGE;
        flags.set(Flags::HAS_RULE, node.has_flag(Node::HAS_RULE));
        flags.set(Flags::COMPOUND, node.has_flag(Node::CONDITIONAL | Node::FOR_EACH | Node::NESTS));
        Self::new(parent_count, 0, flags)
    }

    pub(super) fn new_item(task: UnitIndex, index: ItemIndex) -> Self {
        Self::new(index.0, task.0, Flags::ITEM | Flags::DECIDED)
    }

    /// Returns the task and list index of an item.
    #[inline]
    pub fn as_item(&self) -> Option<(UnitIndex, ItemIndex)> {
        self.has_any(Flags::ITEM)
            .then_some((UnitIndex(self.completed_parents), ItemIndex(self.unsettled_parents)))
    }

    /// Returns whether the unit failed, was upstream-failed or was cancelled on request.
    #[inline]
    pub fn counts_as_failed(&self) -> bool {
        matches!(self.status, TaskStatus::Failed | TaskStatus::Cancelled)
            && self.reason != Some(Reason::Skipped)
    }

    #[inline]
    pub(super) fn has_any(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }
}

/// The items of one `for_each` node. The node is in the ready set while any item is ready.
#[derive(Default)]
pub(super) struct ItemGroup {
    pub units: Range<u32>,
    /// Ready items that have had no attempt.
    pub unstarted: Range<u32>,
    /// Ready items that are retried or resumed.
    pub requeued: VecDeque<UnitIndex>,
    pub unsettled_count: u32,
    pub failure_count: u32,
    pub max_failures: u32,
    /// Whether a `Collect` job has taken the outputs of the items.
    pub is_collected: bool,
}

impl ItemGroup {
    pub fn has_ready_item(&self) -> bool {
        !self.unstarted.is_empty() || !self.requeued.is_empty()
    }
}

/// What replay derives from the log entries of one unit.
#[derive(Clone, Copy, Default)]
pub(super) struct ResumeState {
    /// Attempts that do not count against `retries`.
    pub uncounted_attempts: u32,
    pub retry_at: Option<Nanos>,
    pub crash_count: u32,
    /// Whether the last entry is a crash that another attempt follows.
    pub is_recovering: bool,
    pub first_start: Option<Nanos>,
    pub generation: u32,
    /// Wraps around.
    pub restart_count: u16,
    pub was_unselected: bool,
}
