//! `for_each`: a task that runs as one unit for each item of a list.

use super::job::JobKind;
use super::state::{Scheduler, StopCause};
use super::unit::{ItemGroup, Unit};
use crate::model::{ItemIndex, Reason, TaskError, TaskErrorExt, TaskStatus, UnitIndex};

impl Scheduler {
    /// Returns the unit indices of the items of `task`.
    pub fn get_item_units(
        &self,
        task: UnitIndex,
    ) -> impl ExactSizeIterator<Item = UnitIndex> + Clone + use<> {
        UnitIndex::iter_range(self.item_groups.get(&task).map_or(0..0, |group| group.units.clone()))
    }

    /// Returns whether `unit` is an item of a list that its task has discarded, or is inside such an item.
    pub fn is_discarded(&self, unit: UnitIndex) -> bool {
        self.iter_containers(unit).any(|unit| {
            self.get_unit(unit)
                .as_item()
                .is_some_and(|(task, index)| self.find_item(task, index) != Some(unit))
        })
    }

    /// Returns the unit of the current item of `task` at `index`.
    pub fn find_item(&self, task: UnitIndex, index: ItemIndex) -> Option<UnitIndex> {
        self.item_groups.get(&task)?.units.clone().nth(index.to_usize()).map(UnitIndex)
    }

    /// Discards the items of `task`.
    pub fn discard_items(&mut self, task: UnitIndex) {
        self.item_groups.remove(&task);
    }

    /// Returns the name of `unit`, if it is an item that has one, or else that of its instance.
    pub fn get_item_name(&self, unit: UnitIndex) -> Option<&str> {
        let item = self
            .get_unit(unit)
            .as_item()
            .or_else(|| self.get_unit(self.get_instance(unit).get_item()?).as_item());
        let (task, index) = item?;
        self.log.item_names.get(&task)?.get(index)
    }

    /// Sets the name of `unit`, if it is an item.
    pub fn set_item_name(&mut self, unit: UnitIndex, name: &str) {
        if let Some((task, item)) = self.get_unit(unit).as_item() {
            self.log.item_names.entry(task).or_default().insert(item, name);
        }
    }

    pub(super) fn start_items(&mut self, task: UnitIndex, item_count: u32) {
        self.set_status(task, TaskStatus::Running, None, 0);
        let required = self
            .get_policy(task)
            .min_success
            .map_or(item_count, |quorum| quorum.compute_required_count(item_count));
        if item_count > 0 && required > item_count && !self.is_simulated {
            let message = format!("it needs {required} items to complete, but its list has {item_count}");
            return self.fail_unit(task, Reason::Error, TaskError::new(message));
        }
        if self.item_groups.get(&task).is_some_and(|group| group.units.len() == item_count as usize) {
            self.resume_items(task);
        } else {
            self.add_items(task, item_count);
        }
        let has_gate = self.is_cached(self.get_node_index(task)) || self.get_policy(task).approval;
        let group = self.get_group(task);
        group.max_failures = item_count.saturating_sub(required);
        if group.unsettled_count == 0 {
            self.close_group(task);
        } else if has_gate {
            self.schedule_items(task);
        } else if group.has_ready_item() {
            self.insert_ready(task);
        }
    }

    /// Makes each pending item of `task` wait for its approval or its lookup.
    fn schedule_items(&mut self, task: UnitIndex) {
        let group = self.get_group(task);
        group.unstarted = 0..0;
        group.requeued.clear();
        for unit in self.get_item_units(task) {
            if self.get_unit(unit).status == TaskStatus::Pending {
                self.schedule_unit(unit);
            }
        }
    }

    /// Creates `item_count` pending items for `task`.
    pub fn add_items(&mut self, task: UnitIndex, item_count: u32) {
        let units = self.units.len() as u32..self.units.len() as u32 + item_count;
        self.units.extend((0..item_count).map(|index| Unit::new_item(task, ItemIndex(index))));
        self.log.entries.reserve(2 * item_count as usize + 2);
        let group = ItemGroup {
            unstarted: units.clone(),
            units,
            unsettled_count: item_count,
            ..ItemGroup::default()
        };
        self.item_groups.insert(task, group);
    }

    /// Rebuilds the counters, queue and timers of the items that `task` had before the run was resumed.
    fn resume_items(&mut self, task: UnitIndex) {
        let units = self.get_group(task).units.clone();
        *self.get_group(task) =
            ItemGroup { unsettled_count: units.len() as u32, units, ..ItemGroup::default() };
        for unit in self.get_item_units(task) {
            let status = self.get_unit(unit).status;
            let group = self.get_group(task);
            group.unsettled_count -= u32::from(status.is_terminal());
            group.failure_count += u32::from(status == TaskStatus::Failed);
            match self.get_resume_state(unit).retry_at {
                Some(due) => self.set_timer(unit, due),
                None => self.get_group(task).requeued.extend((status == TaskStatus::Pending).then_some(unit)),
            }
        }
    }

    fn get_group(&mut self, task: UnitIndex) -> &mut ItemGroup {
        self.item_groups.get_mut(&task).expect("the task has items")
    }

    /// Removes and returns a ready item of `task`.
    pub(super) fn pop_ready_item(&mut self, task: UnitIndex) -> UnitIndex {
        let group = self.get_group(task);
        let unit = group
            .requeued
            .pop_front()
            .or_else(|| group.unstarted.next().map(UnitIndex))
            .expect("an item is ready");
        if !group.has_ready_item() {
            self.remove_ready(task);
        }
        unit
    }

    /// Makes `unit` ready for another attempt.
    pub(super) fn requeue_unit(&mut self, unit: UnitIndex) {
        let task = self.get_task_unit(unit);
        if task != unit {
            let group = self.get_group(task);
            let was_ready = group.has_ready_item();
            group.requeued.push_back(unit);
            if was_ready {
                return;
            }
        } else if self.is_flow(unit) {
            return self.begin_call(unit);
        }
        self.insert_ready(task);
    }

    /// Reverts `requeue_unit`. Does nothing if `unit` is not ready.
    pub(super) fn dequeue_unit(&mut self, unit: UnitIndex) {
        let task = self.get_task_unit(unit);
        if task != unit {
            let group = self.get_group(task);
            if let Some(position) = group.requeued.iter().position(|&other| other == unit) {
                group.requeued.remove(position);
            }
            if group.has_ready_item() {
                return;
            }
        }
        self.remove_ready(task);
    }

    pub(super) fn settle_item(&mut self, task: UnitIndex, item: UnitIndex, status: TaskStatus) {
        if status != TaskStatus::Completed {
            self.cancel_unstarted_flow(item);
        }
        let group = self.get_group(task);
        group.unsettled_count -= 1;
        group.failure_count += u32::from(status == TaskStatus::Failed);
        let is_last = group.unsettled_count == 0;
        if group.failure_count > group.max_failures {
            self.check_fail_fast(task);
        }
        if is_last {
            self.close_group(task);
        }
    }

    fn close_group(&mut self, task: UnitIndex) {
        let ItemGroup { failure_count, max_failures, ref units, .. } = self.item_groups[&task];
        let mut failed_units =
            self.get_item_units(task).filter(|&unit| self.get_unit(unit).status == TaskStatus::Failed);
        debug_assert!(
            self.get_item_units(task).all(|unit| self.get_unit(unit).status.is_terminal()),
            "an item has not ended"
        );
        debug_assert_eq!(failed_units.clone().count(), failure_count as usize);
        if failure_count > max_failures {
            let first = failed_units.next().expect("an item failed");
            let index = first.0 - units.start;
            let name = self.get_item_name(first).map_or_default(|name| format!(" ({name})"));
            let message =
                format!("{failure_count} of {} items failed, first item {index}{name}", units.len());
            let error = self.log.find_last_error(first).expect("a failed item has an error");
            let error = error.clone().add_context(message);
            if let Some(&cause) = self.log.causes.get(&first) {
                self.log.causes.insert(task, cause);
            }
            self.fail_unit(task, Reason::Error, error);
        } else if self.get_unit(task).status == TaskStatus::Cancelling {
            self.end_unit(task, TaskStatus::Cancelled, Some(Reason::Requested));
        } else if !self.is_output_selected(task) {
            self.cancel_flow(task, Reason::Skipped);
        } else {
            self.get_group(task).is_collected = true;
            self.push_auxiliary_job(JobKind::Collect, task);
        }
    }

    pub(super) fn cancel_items(&mut self, task: UnitIndex, cause: StopCause) {
        let group = self.get_group(task);
        group.unstarted = 0..0;
        group.requeued.clear();
        self.remove_ready(task);
        for unit in self.get_item_units(task) {
            self.cancel_unit(unit, cause);
        }
    }
}
