//! The log of a run, from which histories, events and reports are derived.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::entries::Entries;
use super::item_names::ItemNames;
use crate::graph::validate::NONE;
use crate::model::time::Nanos;
use crate::model::{ApprovalStep, TaskError, TaskIndex, TaskStatus, UnitIndex};

/// The error of a unit that the run's deadline cancelled. Stores hold this text.
pub(super) const MISSED_DEADLINE: &str = "the run missed its deadline";

/// The transitions of a run, with sparse details in side tables.
#[derive(Default)]
pub struct Log {
    /// The transitions, in order.
    pub entries: Entries,
    /// Errors, by entry index.
    pub errors: BTreeMap<u32, TaskError>,
    /// The due time of each retry, by the index of the `Pending` entry.
    pub retries: BTreeMap<u32, Nanos>,
    /// The requests and decisions of approvals, by entry index.
    pub approvals: BTreeMap<u32, ApprovalStep>,
    /// The root cause of each unit that failed because another unit did.
    pub causes: BTreeMap<UnitIndex, UnitIndex>,
    /// By task: the sorted nodes of the parents that had no output when the task's inputs were frozen.
    pub left_out: BTreeMap<UnitIndex, Arc<[TaskIndex]>>,
    /// By unit: why its latest attempts ran.
    pub run_causes: BTreeMap<UnitIndex, Vec<String>>,
    /// By completed unit: the paths that it wrote and that its task does not declare.
    pub writes: BTreeMap<UnitIndex, Vec<String>>,
    /// The names of items.
    pub item_names: ItemNames,
    /// The time at which a timer made a unit ready, by the unit and the log length at that time.
    pub wake_times: BTreeMap<(UnitIndex, u32), Nanos>,
    /// The total time before resumes in which no process ran the run.
    pub paused_time: Nanos,
}

impl Log {
    pub(super) fn new(node_count: usize) -> Self {
        Self { entries: Entries::with_capacity(2 * node_count), ..Self::default() }
    }

    /// Returns the time up to the latest entry, without `paused_time`.
    pub fn get_duration(&self) -> Nanos {
        self.entries.get_latest_time().saturating_sub(self.paused_time)
    }

    /// Returns the number of entries.
    #[allow(clippy::len_without_is_empty, reason = "callers need the next entry index, not emptiness")]
    pub fn len(&self) -> u32 {
        self.entries.len() as u32
    }

    /// Returns the unit at which the failure of `unit` originated, which may be `unit`.
    pub(super) fn get_root_cause(&self, unit: UnitIndex) -> UnitIndex {
        self.causes.get(&unit).copied().unwrap_or(unit)
    }

    pub(super) fn find_last_error(&self, unit: UnitIndex) -> Option<&TaskError> {
        self.errors.iter().rfind(|(index, _)| self.entries.get(**index).unit == unit).map(|(_, error)| error)
    }

    /// Returns the indices of the entries in which a unit failed or was cancelled by the run's deadline.
    pub fn list_failures(&self) -> impl Iterator<Item = u32> {
        let is_failure = |(index, error): &(&u32, &TaskError)| {
            self.entries.get(**index).status == TaskStatus::Failed
                || error.chain().next() == Some(MISSED_DEADLINE)
        };
        self.errors.iter().filter(is_failure).map(|(index, _)| *index)
    }

    /// Attaches `error` to the last entry.
    pub(super) fn attach_error(&mut self, error: TaskError) {
        self.errors.insert(self.len() - 1, error);
    }
}

/// An index of log entries by unit. Built on demand, so that an unobserved run does not pay for it.
#[derive(Default)]
pub struct History {
    /// By unit.
    last_entries: Vec<u32>,
    /// By entry: the previous entry of the same unit, and the attempt number.
    links: Vec<(u32, u32)>,
}

impl History {
    /// Indexes the entries that were added since the last call.
    pub fn index_new_entries(&mut self, entries: &Entries) {
        for index in self.links.len() as u32..entries.len() as u32 {
            let entry = entries.get(index);
            let unit = entry.unit.to_usize();
            self.last_entries.resize(self.last_entries.len().max(unit + 1), NONE);
            let previous = std::mem::replace(&mut self.last_entries[unit], index);
            let attempts = self.links.get(previous as usize).map_or(0, |&(_, attempts)| attempts);
            self.links.push((previous, attempts + u32::from(entry.status == TaskStatus::Running)));
        }
    }

    /// Returns the indices of the entries of `unit`, newest first.
    pub fn list_entries(&self, unit: UnitIndex) -> impl Iterator<Item = u32> {
        let to_option = |index: u32| (index != NONE).then_some(index);
        let last = self.last_entries.get(unit.to_usize()).copied().and_then(to_option);
        std::iter::successors(last, move |&index| to_option(self.links[index as usize].0))
    }

    /// Returns the attempt number of the entry at `index`, which is 0 before the first attempt.
    pub fn get_attempt(&self, index: u32) -> u32 {
        self.links[index as usize].1
    }
}
