//! Reads a scheduler's log up to a given length.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::report::Event;
use crate::graph::Graph;
use crate::model::time::Nanos;
use crate::model::{ApprovalStep, ItemIndex, Reason, TaskStatus, UnitIndex, Wait, Waiting};
use crate::scheduler::{Entry, History, Scheduler};

/// The caches that a [`LogReader`] reuses between reads.
#[derive(Default)]
pub struct LogIndex {
    pub(super) history: History,
    /// For each retried unit, the index of its last summed start, and its waits up to that entry.
    pub(super) waits: RefCell<BTreeMap<UnitIndex, (u32, Vec<Wait>)>>,
}

/// A read-only view of the first `limit` entries of a scheduler's log.
pub struct LogReader<'a> {
    pub(super) graph: &'a Graph,
    /// The scheduler, whose state may be ahead of `limit`.
    pub scheduler: &'a Scheduler,
    pub(super) index: &'a LogIndex,
    started_at: SystemTime,
    limit: u32,
}

impl<'a> LogReader<'a> {
    /// Brings `index` up to date with the log of `scheduler`.
    pub fn new(
        graph: &'a Graph,
        scheduler: &'a Scheduler,
        index: &'a mut LogIndex,
        started_at: SystemTime,
        limit: usize,
    ) -> Self {
        index.history.index_new_entries(&scheduler.log.entries);
        Self { graph, scheduler, index, started_at, limit: limit as u32 }
    }

    pub(super) fn to_system_time(&self, time: Nanos) -> SystemTime {
        self.started_at + Duration::from_nanos(time)
    }

    /// The indices of a unit's entries, newest first.
    pub(super) fn iter_newest(&self, unit: UnitIndex) -> impl Iterator<Item = u32> {
        self.index.history.list_entries(unit).skip_while(|&index| index >= self.limit)
    }

    pub(super) fn get_entry(&self, index: u32) -> Entry {
        self.scheduler.log.entries.get(index)
    }

    /// Whether the entry at `index` starts an attempt.
    pub(super) fn is_start(&self, index: u32) -> bool {
        self.get_entry(index).status == TaskStatus::Running
    }

    /// The indices of a unit's entries, oldest first.
    pub(super) fn list_indices(&self, unit: UnitIndex) -> Vec<u32> {
        let mut indices: Vec<u32> = self.iter_newest(unit).collect();
        indices.reverse();
        indices
    }

    pub fn get_status(&self, unit: UnitIndex) -> TaskStatus {
        self.get_state(unit).0
    }

    pub fn get_state(&self, unit: UnitIndex) -> (TaskStatus, Option<Reason>) {
        let last = self.iter_newest(unit).next().map(|index| self.get_entry(index));
        last.map_or((TaskStatus::Pending, None), |entry| (entry.status, entry.reason))
    }

    /// Returns the wait that the entry at `index` begins.
    pub(super) fn get_waiting(&self, index: u32) -> Option<Waiting> {
        let entry = self.get_entry(index);
        if entry.status == TaskStatus::Running {
            return self.scheduler.has_polls(entry.unit).then_some(Waiting::Poll);
        }
        let step = self.scheduler.log.approvals.get(&index);
        matches!(step, Some(ApprovalStep::Requested(_))).then_some(Waiting::Approval)
    }

    pub fn get_event(&self, index: u32) -> Event {
        let entry = self.get_entry(index);
        let (_, item) = self.scheduler.locate_unit(entry.unit);
        Event {
            task_id: self.scheduler.get_id(entry.unit).into_owned(),
            item: item.map(ItemIndex::to_usize),
            item_name: self.scheduler.get_item_name(entry.unit).map(str::to_owned),
            status: entry.status,
            reason: entry.reason,
            attempt: self.index.history.get_attempt(index),
            will_retry: entry.will_retry(),
            cached: self.is_cached(index),
            causes: if entry.status == TaskStatus::Running { self.list_causes(index) } else { Vec::new() },
            waiting: self.get_waiting(index),
            decision: match self.scheduler.log.approvals.get(&index) {
                Some(ApprovalStep::Decided(decision)) => Some(decision.clone()),
                _ => None,
            },
            error: self.scheduler.log.errors.get(&index).cloned(),
            at: self.to_system_time(entry.at),
        }
    }

    /// Whether the entry at `index` holds the current status of a current unit. A node that is reset
    /// replaces its items.
    fn is_current(&self, index: u32) -> bool {
        let unit = self.get_entry(index).unit;
        self.iter_newest(unit).next() == Some(index) && !self.scheduler.is_discarded(unit)
    }

    /// Returns the units whose failure the run tolerated, in the order in which they ended.
    pub fn list_tolerated(&self) -> impl Iterator<Item = UnitIndex> {
        let is_tolerated =
            |&index: &u32| self.scheduler.is_tolerated(self.get_entry(index).unit) && self.is_current(index);
        (0..self.limit).filter(is_tolerated).map(|index| self.get_entry(index).unit)
    }

    /// Returns the units that failed or that the run's deadline cancelled, first failure first.
    pub fn list_failed_units(&self) -> impl Iterator<Item = UnitIndex> {
        let indices = self.scheduler.log.list_failures().filter(|&index| self.is_current(index));
        indices.map(|index| self.get_entry(index).unit)
    }
}
