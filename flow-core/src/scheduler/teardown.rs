//! Setups whose effect a `finally` task has removed.
//!
//! A resume repeats a setup whose declared teardown has run, and keeps the setup's completed descendants.
//! Those settle only after the setup, so that the unfinished tasks behind them wait for it.

use std::collections::{BTreeMap, BTreeSet};

use super::latest_entries::{LatestEntries, LatestEntryIndex};
use super::state::Scheduler;
use super::unit::Flags;
use crate::graph::is_finally;
use crate::model::{Reason, Rule, TaskStatus, UnitIndex};

/// A `finally` task that started after `setup`, one of its dependencies, had completed.
#[derive(Clone, Copy)]
pub(super) struct Teardown {
    pub task: UnitIndex,
    pub setup: UnitIndex,
    /// `false` for a plain `depends_on`, which may or may not be a teardown.
    pub is_declared: bool,
}

/// The teardowns among the units of a resume, or of the retry of a call.
pub(super) struct TeardownHistory {
    teardowns: Vec<Teardown>,
    /// The unit that runs the retried flow.
    flow: Option<UnitIndex>,
}

impl TeardownHistory {
    /// Requires `Scheduler::index_latest_entries`.
    pub fn new(scheduler: &Scheduler, units: &[UnitIndex]) -> Self {
        let has_run = |teardown: &Teardown| {
            let start = scheduler.latest_entries.by_unit[teardown.task].start;
            scheduler.find_first_completion(teardown.setup).is_some_and(|completion| Some(completion) < start)
        };
        let finally_tasks = units.iter().filter(|&&unit| scheduler.is_finally_task(unit));
        Self {
            teardowns: finally_tasks
                .flat_map(|&task| scheduler.list_candidates(task))
                .filter(has_run)
                .collect(),
            flow: units.first().and_then(|&first| scheduler.get_container(first)),
        }
    }

    /// Returns the teardowns whose setup is needed by one of `running`, the units that will run.
    pub fn list_needed(&self, scheduler: &Scheduler, running: &BTreeSet<UnitIndex>) -> Vec<Teardown> {
        if self.teardowns.is_empty() {
            return Vec::new();
        }
        let limits = self.compute_depth_limits(scheduler, running);
        let is_needed =
            |teardown: &&Teardown| limits.get(&teardown.setup) >= Some(&scheduler.get_depth(teardown.task));
        self.teardowns.iter().filter(is_needed).copied().collect()
    }

    /// For each unit that will run, or is an ancestor of one: the greatest depth of a teardown that affects it.
    ///
    /// The dependents of a nested flow start after that flow's own `finally` tasks, so only outer teardowns
    /// affect them. A `finally` task needs no setup, since every resume repeats it.
    fn compute_depth_limits(
        &self,
        scheduler: &Scheduler,
        running: &BTreeSet<UnitIndex>,
    ) -> BTreeMap<UnitIndex, u32> {
        let is_regular = |&unit: &UnitIndex| !scheduler.is_finally_task(unit) && Some(unit) != self.flow;
        let mut limits = BTreeMap::new();
        let mut stack: Vec<_> =
            running.iter().copied().filter(is_regular).map(|unit| (unit, u32::MAX)).collect();
        while let Some((unit, limit)) = stack.pop() {
            if limits.get(&unit) >= Some(&limit) {
                continue;
            }
            limits.insert(unit, limit);
            stack.extend(scheduler.iter_parents(unit).map(|parent| (parent, limit)));
            stack.extend(scheduler.get_container(unit).filter(is_regular).map(|flow| (flow, limit)));
            let limit = limit.min(scheduler.get_depth(unit));
            stack.extend(scheduler.iter_members(unit).filter(is_regular).map(|member| (member, limit)));
        }
        limits
    }
}

impl Scheduler {
    /// Brings `latest_entries` up to date with the log.
    pub(super) fn index_latest_entries(&mut self) {
        let mut finally_tasks = self.graph.stages.iter().skip(1).step_by(2).flat_map(|stage| &stage.members);
        let LatestEntryIndex { by_unit, indexed_len } = &mut self.latest_entries;
        if by_unit.is_empty() && finally_tasks.all(|&task| self.graph.parents.get(task).is_empty()) {
            return;
        }
        by_unit.resize(self.units.len(), LatestEntries::default());
        for index in std::mem::replace(indexed_len, self.log.len())..self.log.len() {
            let entry = self.log.entries.get(index);
            let unit = &mut by_unit[entry.unit];
            match entry.status {
                TaskStatus::Running => unit.start = Some(index),
                TaskStatus::Completed => unit.completion = Some(index),
                _ if entry.discards_state() => unit.reset = Some(index),
                _ => {}
            }
        }
    }

    /// Whether `child` completed before an earlier resume repeated `setup`.
    pub(super) fn is_kept_descendant(&self, setup: UnitIndex, child: UnitIndex) -> bool {
        let latest = &self.latest_entries.by_unit;
        self.get_unit(child).status == TaskStatus::Completed && latest[child].completion < latest[setup].reset
    }

    pub(super) fn is_finally_task(&self, unit: UnitIndex) -> bool {
        is_finally(self.get_node(unit).stage) && self.get_unit(unit).as_item().is_none()
    }

    /// Whether a task is declared as the teardown of `unit`.
    pub(super) fn has_teardown(&self, unit: UnitIndex) -> bool {
        self.graph.has_teardown(self.get_node_index(unit)) && self.get_unit(unit).as_item().is_none()
    }

    /// A plain `depends_on` is a candidate only if neither of its ends is part of a declared teardown.
    fn list_candidates(&self, task: UnitIndex) -> impl Iterator<Item = Teardown> {
        let is_setup = move |setup: UnitIndex| {
            self.graph.teardowns.contains(&(self.get_node_index(setup), self.get_node_index(task)))
        };
        let is_declared = self.iter_parents(task).any(is_setup);
        let setups = self
            .iter_parents(task)
            .filter(move |&setup| if is_declared { is_setup(setup) } else { !self.has_teardown(setup) });
        setups.map(move |setup| Teardown { task, setup, is_declared })
    }

    /// The earliest entry that completed `unit`, or an item or a member of it, among those that are still completed.
    fn find_first_completion(&self, unit: UnitIndex) -> Option<u32> {
        if self.graph.get_options(self.get_node_index(unit)).nested_stage.is_some() {
            return self.iter_members(unit).filter_map(|member| self.find_first_completion(member)).min();
        }
        let units = self.get_item_units(unit).chain([unit]);
        let completed = units.filter(|&unit| self.get_unit(unit).status == TaskStatus::Completed);
        completed.filter_map(|unit| self.latest_entries.by_unit[unit].completion).min()
    }

    /// The number of calls around the task of `unit`.
    fn get_depth(&self, unit: UnitIndex) -> u32 {
        self.graph.iter_owners(self.get_node_index(unit)).count() as u32
    }

    /// Makes the ended descendants of each unfinished setup among `units` wait for their parents.
    pub(super) fn defer_kept_descendants(&mut self, units: &[UnitIndex]) {
        let is_unfinished_setup =
            |&unit: &UnitIndex| !self.get_unit(unit).status.is_terminal() && self.has_teardown(unit);
        let mut stack: Vec<UnitIndex> = units.iter().copied().filter(is_unfinished_setup).collect();
        while let Some(task) = stack.pop() {
            for child in Vec::from_iter(self.iter_children(task)) {
                let state = &mut self.units[child];
                if state.has_any(Flags::REPLAYED) && !state.has_any(Flags::AWAITS_SETUP) {
                    state.flags |= Flags::AWAITS_SETUP;
                    stack.push(child);
                }
            }
        }
    }

    /// Passes the failure of a repeated `setup` to the pending tasks behind its kept descendants.
    #[cold]
    pub(super) fn fail_kept_dependents(&mut self, setup: UnitIndex) {
        let mut visited = BTreeSet::new();
        let mut stack = vec![setup];
        while let Some(task) = stack.pop() {
            for child in Vec::from_iter(self.iter_children(task)) {
                let state = self.get_unit(child);
                if state.has_any(Flags::AWAITS_SETUP) {
                    stack.extend(visited.insert(child).then_some(child));
                } else if task != setup
                    && state.status == TaskStatus::Pending
                    && !self.is_finally_task(child)
                    && matches!(self.get_policy(child).rule, Rule::AllSuccess | Rule::NoneFailed)
                {
                    self.log.causes.insert(child, self.log.get_root_cause(setup));
                    self.cancel_pending(child, Reason::UpstreamFailed);
                }
            }
        }
    }
}
