//! The waits of each task, and the critical path of a run.

use std::collections::BTreeSet;
use std::time::Duration;

use super::reader::LogReader;
use crate::graph::Node;
use crate::model::time::Nanos;
use crate::model::{Reason, UnitIndex, Wait, WaitedFor};
use crate::scheduler::{CORES, MEMORY, SLOTS, get_pool_name};

impl LogReader<'_> {
    /// Returns the last entry of `unit` before the entry `index`.
    fn find_previous(&self, unit: UnitIndex, index: u32) -> Option<u32> {
        self.iter_newest(unit).find(|&earlier| earlier < index)
    }

    /// Returns the terminal entry of the last of `units` to end before the entry `index`.
    fn find_last_end(&self, units: impl Iterator<Item = UnitIndex>, index: u32) -> Option<u32> {
        let entries = units.filter_map(|unit| self.find_previous(unit, index));
        entries.filter(|&entry| self.get_entry(entry).status.is_terminal()).max()
    }

    /// Returns the entry that let `unit` reach the entry `index`: a parent's end, or its container's start.
    fn find_trigger(&self, unit: UnitIndex, index: u32) -> Option<u32> {
        let scheduler = self.scheduler;
        let ancestors =
            if self.is_start(index) { self.find_blocking_ancestors(unit) } else { BTreeSet::new() };
        let blockers =
            scheduler.iter_parents(unit).chain(scheduler.iter_previous_stage(unit)).chain(ancestors);
        self.find_last_end(blockers, index)
            .or_else(|| self.find_previous(scheduler.get_container(unit)?, index))
    }

    /// Returns the ancestors that `unit` waits for because the tasks in between were cancelled while pending.
    fn find_blocking_ancestors(&self, unit: UnitIndex) -> BTreeSet<UnitIndex> {
        let was_cancelled = |&task: &UnitIndex| {
            let state = self.scheduler.get_unit(task);
            state.reason == Some(Reason::Requested) && state.attempts == 0
        };
        let mut ancestors = BTreeSet::new();
        let mut stack: Vec<_> = self.scheduler.iter_parents(unit).filter(was_cancelled).collect();
        while let Some(next) = stack.pop() {
            stack.extend(
                self.scheduler
                    .iter_parents(next)
                    .filter(|&parent| ancestors.insert(parent))
                    .filter(was_cancelled),
            );
        }
        ancestors
    }

    /// Returns the total waits of the unit that starts at the entry `index`, up to that entry.
    pub(super) fn sum_waits(&self, index: u32) -> Vec<Wait> {
        let unit = self.get_entry(index).unit;
        let mut cache = self.index.waits.borrow_mut();
        // Continuing from the previous start keeps a task with many retries linear.
        let (previous_start, waits) = cache.remove(&unit).filter(|(start, _)| *start < index).unzip();
        let newest_first = self.iter_newest(unit).skip_while(|&entry| entry > index);
        let entries: Vec<u32> = newest_first.take_while(|&entry| Some(entry) >= previous_start).collect();
        let mut waits = waits.unwrap_or_default();
        for (position, &entry) in entries.iter().enumerate().rev() {
            if Some(entry) != previous_start && self.is_start(entry) {
                self.add_waits(&mut waits, entry, &entries[position + 1..]);
            }
        }
        if self.index.history.get_attempt(index) > 1 {
            cache.insert(unit, (index, waits.clone()));
        }
        waits
    }

    /// Adds to `waits` the time before the attempt that starts at the entry `index`. `earlier` has the unit's
    /// previous entries, newest first.
    fn add_waits(&self, waits: &mut Vec<Wait>, index: u32, earlier: &[u32]) {
        let mut add_wait = |on: WaitedFor, from: Nanos, to: Nanos| {
            let duration = Duration::from_nanos(to.saturating_sub(from));
            match waits.iter_mut().find(|wait| wait.on == on) {
                Some(wait) => wait.duration += duration,
                None => waits.extend((to > from).then_some(Wait { on, duration })),
            }
        };
        let start = self.get_entry(index);
        let unit = start.unit;
        let previous = earlier.first().copied();
        let approvals = &self.scheduler.log.approvals;
        let step_count = earlier.iter().take_while(|entry| approvals.contains_key(entry)).count();
        if let [last_step, .., first_step] = earlier[..step_count] {
            let requested_at = self.get_entry(first_step).at;
            let pending_since = earlier.get(step_count).map_or(0, |&entry| self.get_entry(entry).at);
            add_wait(WaitedFor::Dependencies, pending_since, requested_at);
            add_wait(WaitedFor::Approval, requested_at, self.get_entry(last_step).at);
        }
        let is_retry = earlier.get(1).is_some_and(|&entry| self.get_entry(entry).will_retry());
        let get_time = |entry: Option<u32>| entry.map_or(0, |entry| self.get_entry(entry).at);
        let pending_since = get_time(previous);
        let woken =
            self.scheduler.log.wake_times.range((unit, previous.unwrap_or(0))..=(unit, index)).next_back();
        let ready_at = woken.map_or_else(|| get_time(self.find_trigger(unit, index)), |(_, &at)| at);
        let ready_at = ready_at.max(pending_since);
        add_wait(
            if is_retry { WaitedFor::RetryDelay } else { WaitedFor::Dependencies },
            pending_since,
            ready_at,
        );
        let resource = match start.get_awaited_resource() {
            None => WaitedFor::Worker,
            Some(SLOTS) => WaitedFor::Slot,
            Some(CORES) => WaitedFor::CpuCores,
            Some(MEMORY) => WaitedFor::Memory,
            Some(pool) => WaitedFor::Pool(get_pool_name(self.graph, pool).to_owned()),
        };
        add_wait(resource, ready_at, start.at);
    }

    pub fn find_critical_path(&self) -> Vec<String> {
        let scheduler = self.scheduler;
        // The path ends at the last task that ran, since the tasks that were skipped after it took no time.
        let has_run = |&unit: &UnitIndex| self.iter_newest(unit).any(|index| self.is_start(index));
        let mut next =
            self.find_last_end(self.graph.iter_members(0).map(UnitIndex::from).filter(has_run), u32::MAX);
        let mut path = Vec::new();
        while let Some(index) = next {
            let entry = self.get_entry(index);
            let unit = entry.unit;
            // The first attempt since the task last was reset.
            let current =
                self.iter_newest(unit).take_while(|&earlier| !self.get_entry(earlier).discards_state());
            let start = current.filter(|&earlier| earlier <= index && self.is_start(earlier)).last();
            let ended_members = entry.status.is_terminal().then(|| scheduler.iter_members(unit));
            let last_member = ended_members.and_then(|members| self.find_last_end(members, index));
            path.extend(start.filter(|_| !scheduler.get_node(unit).has_flag(Node::NESTS)).map(|_| unit));
            next = last_member.or_else(|| self.find_trigger(unit, start.unwrap_or(index)));
        }
        path.into_iter().rev().map(|task| scheduler.get_id(task).into_owned()).collect()
    }
}
