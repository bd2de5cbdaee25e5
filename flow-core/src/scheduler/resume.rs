//! Applies a resume plan: records the interrupted attempts as crashes, and returns units to `Pending`.

use std::collections::{BTreeMap, BTreeSet};

use super::entries::Entry;
use super::resume_options::{ResumeOptions, StaleTask, TaskChange};
use super::resume_plan::plan_restarts;
use super::state::Scheduler;
use super::unit::Flags;
use crate::graph::{Node, is_finally};
use crate::model::journal::Restart;
use crate::model::time::to_nanos;
use crate::model::{TaskStatus, UnitIndex};

impl Scheduler {
    /// Prepares a replayed run for `start`. Returns whether any work is left.
    ///
    /// # Errors
    /// Under `OnChange::Stop`, returns the completed nodes that have changed.
    pub fn resume(&mut self, options: &ResumeOptions) -> Result<bool, Vec<StaleTask>> {
        self.now = self.now.max(options.now);
        self.index_latest_entries();
        self.remove_discarded_approvals();
        let units = self.list_units(None);
        let mut restarts = plan_restarts(self, options, &units)?;
        if let Some(restarts) = &mut restarts {
            restarts.extend(options.rerun_items.iter().map(|&unit| (unit, Restart::Reset)));
        }
        let has_work = restarts.map(|restarts| self.apply_restarts(restarts, options, &units)).is_some();
        self.restore_units(&self.list_units(None));
        Ok(has_work)
    }

    /// `units` is the argument of `plan_restarts`.
    pub(super) fn apply_restarts(
        &mut self,
        mut restarts: BTreeMap<UnitIndex, Restart>,
        options: &ResumeOptions,
        units: &[UnitIndex],
    ) {
        let approvals = self.list_outdated_approvals(&restarts, options, units);
        let mut interrupted = self.discard_lists(&mut restarts);
        self.add_item_restarts(&mut restarts, options, units);
        interrupted.extend(restarts.keys().copied().filter(|&unit| self.is_in_attempt(unit)));
        for (unit, restart) in restarts {
            // Every resume restarts a `finally` task with `Reset`. For any other task, `Reset` means new inputs.
            let data = self.get_node(unit);
            let always_restarts = is_finally(data.stage) && !data.has_flag(Node::FOR_EACH);
            let is_exempt = options.get_change(self.get_task_unit(unit)) != TaskChange::Same
                || (restart == Restart::Reset && !always_restarts);
            if interrupted.contains(&unit) && !self.record_crash(unit, is_exempt, interrupted.len() == 1) {
                continue;
            }
            // A unit that never started has no state to reset.
            if self.get_unit(unit).status != TaskStatus::Pending || self.get_unit(unit).attempts > 0 {
                self.replay_entry(Entry::new_restart(self.now, unit, restart), None);
            }
        }
        self.resume_approvals(approvals);
    }

    /// Discards the items of each task whose restart requires that, with their instances and their restarts.
    /// Returns the tasks that had an item in an attempt, since its crash counts as the task's.
    fn discard_lists(&mut self, restarts: &mut BTreeMap<UnitIndex, Restart>) -> BTreeSet<UnitIndex> {
        let mut interrupted = BTreeSet::new();
        for (&task, _) in restarts.iter().filter(|(_, restart)| restart.discards_state()) {
            for item in self.get_item_units(task) {
                if self.is_in_attempt(item) {
                    self.record_crash(item, true, false);
                    interrupted.insert(task);
                }
            }
            self.discard_items(task);
        }
        restarts.retain(|&unit, _| !self.is_discarded(unit));
        interrupted.retain(|task| restarts.contains_key(task));
        interrupted
    }

    /// Whether `unit` is running task code, which a nested flow or the node of a `for_each` never is.
    /// A unit that polls counts as waiting, since the log does not record each poll.
    fn is_in_attempt(&self, unit: UnitIndex) -> bool {
        let state = self.get_unit(unit);
        matches!(state.status, TaskStatus::Running | TaskStatus::Cancelling)
            && !self.has_polls(unit)
            && !self.get_node(unit).has_flag(Node::NESTS)
            && (state.has_any(Flags::ITEM) || !self.get_node(unit).has_flag(Node::FOR_EACH))
    }

    /// Adds the restarts of the items of each `for_each` task that continues. The plan has those of a call.
    fn add_item_restarts(
        &self,
        restarts: &mut BTreeMap<UnitIndex, Restart>,
        options: &ResumeOptions,
        units: &[UnitIndex],
    ) {
        let has_items = |task: &&UnitIndex| {
            self.item_groups.contains_key(task)
                && !self.get_node(**task).has_flag(Node::NESTS)
                && !self.is_discarded(**task)
        };
        for &task in units.iter().filter(has_items) {
            let restart = restarts.get(&task).copied();
            if restart.is_none() && self.get_unit(task).status.is_terminal() {
                continue;
            }
            let retries_failures =
                restart == Some(Restart::Retry) || options.get_change(task) != TaskChange::Same;
            let is_transient = self.get_node(task).has_flag(Node::TRANSIENT);
            let items = self.get_item_units(task).filter_map(|unit| match self.get_unit(unit).status {
                TaskStatus::Running | TaskStatus::Cancelling => Some((unit, Restart::Continue)),
                TaskStatus::Cancelled => Some((unit, Restart::Retry)),
                TaskStatus::Failed if retries_failures => Some((unit, Restart::Retry)),
                TaskStatus::Completed if is_transient => Some((unit, Restart::Retry)),
                _ => None,
            });
            // An item that is rerun already has its restart.
            items.for_each(|(unit, restart)| _ = restarts.entry(unit).or_insert(restart));
        }
    }

    /// Restores the deadlines of unfinished `units` and items, and marks ended tasks to be settled when their stage opens.
    pub(super) fn restore_units(&mut self, units: &[UnitIndex]) {
        for &task in units {
            for unit in self.get_item_units(task).chain([task]) {
                let state = self.get_unit(unit);
                if state.status.is_terminal() {
                    if !state.has_any(Flags::ITEM | Flags::CANCELLED_EARLY) {
                        self.units[unit].flags |= Flags::DECIDED | Flags::REPLAYED;
                    }
                } else if let Some(start) = self.get_resume_state(unit).first_start
                    && let Some(limit) = self.get_policy(unit).deadline
                {
                    self.deadlines.insert(unit, start.saturating_add(to_nanos(limit)));
                }
            }
        }
        self.defer_kept_descendants(units);
    }
}
