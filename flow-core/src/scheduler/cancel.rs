//! Cancellation of one task or of the whole run.

use super::attempt::wrap_error;
use super::instance_table::RunStage;
use super::log::MISSED_DEADLINE;
use super::resources::SLOTS;
use super::state::{Scheduler, StopCause};
use super::unit::Flags;
use crate::model::time::Nanos;
use crate::model::{Reason, Rule, TaskError, TaskStatus, UnitIndex};

impl Scheduler {
    /// Cancels `task`, which is not an item. Returns whether any state changed.
    pub fn handle_cancel(&mut self, task: impl Into<UnitIndex>) -> bool {
        let changed = self.cancel_unit(task.into(), StopCause::Requested);
        self.propagate_changes();
        changed
    }

    /// Cancels all tasks except the `finally` tasks. Returns whether any state changed.
    pub fn handle_stop(&mut self) -> bool {
        self.stop_time = 0;
        let mut changed = self.stop_run(StopCause::Requested);
        for alert in std::mem::take(&mut self.exempt_alerts) {
            changed |= self.cancel_unit(alert, StopCause::Requested);
        }
        self.propagate_changes();
        changed
    }

    /// Returns whether `handle_stop` was called, or the run's deadline has passed at `now`.
    pub fn is_stop_due(&self, now: Nanos) -> bool {
        self.stop_time <= now
    }

    /// Returns the cause of the stop, if the run was stopped before its tasks ended.
    pub fn get_stop_cause(&self) -> Option<StopCause> {
        self.stop_cause
    }

    pub(super) fn stop_run(&mut self, cause: StopCause) -> bool {
        let takes_effect = self.stop_cause.is_none() && self.has_unsettled_members(RunStage::ROOT);
        if takes_effect {
            self.stop_cause = Some(cause);
            self.cancel_stage(RunStage::ROOT, cause);
        }
        takes_effect
    }

    pub(super) fn check_fail_fast(&mut self, failed_task: UnitIndex) {
        let node = self.get_node_index(failed_task);
        self.is_fail_fast_pending |= self.fails_fast.get(node.to_usize()) == Some(&true);
    }

    pub(super) fn cancel_stage(&mut self, stage: RunStage, cause: StopCause) {
        for task in Vec::from_iter(self.iter_stage(stage)) {
            if cause != StopCause::Requested && self.is_unfinished_alert(task) {
                self.exempt_alerts.insert(task);
            } else {
                self.cancel_unit(task, cause);
            }
        }
    }

    /// Whether `task` has not ended, and has the rule `any_failed` or depends only on exempt alerts.
    fn is_unfinished_alert(&self, task: UnitIndex) -> bool {
        let mut parents = self.iter_parents(task).peekable();
        let follows_alerts =
            parents.peek().is_some() && parents.all(|parent| self.exempt_alerts.contains(&parent));
        !self.get_unit(task).status.is_terminal()
            && (self.get_policy(task).rule == Rule::AnyFailed || follows_alerts)
    }

    pub(super) fn cancel_unit(&mut self, unit: UnitIndex, cause: StopCause) -> bool {
        let state = *self.get_unit(unit);
        let nested_stage = self.get_flow_stage(unit);
        let has_items = self.get_policy(unit).for_each && state.as_item().is_none();
        let is_finalizing = state.status == TaskStatus::Running
            && nested_stage.is_some_and(|stage| !self.has_unsettled_members(stage));
        if is_finalizing {
            // Its `finally` tasks continue, but no retry may follow.
            self.units[unit].flags |= Flags::STOP_REQUESTED;
        }
        if state.status.is_terminal() || state.has_any(Flags::STOP_REQUESTED) || is_finalizing {
            return false;
        }
        // The run is waiting for a unit that runs, awaits a retry or approval, or is ready while nothing runs.
        let is_in_progress = state.attempts > 0
            || self.is_held_for_approval(unit)
            || (state.has_any(Flags::DECIDED) && self.get_usage(SLOTS) == 0);
        let flags = &mut self.units[unit].flags;
        flags.insert(Flags::STOP_REQUESTED);
        flags.set(Flags::MISSED_DEADLINE, cause == StopCause::Deadline && is_in_progress);
        match state.status {
            TaskStatus::Pending => {
                self.cancel_pending(unit, Reason::Requested);
                self.record_cancel_error(unit, None);
            }
            TaskStatus::Running if has_items || nested_stage.is_some() => {
                self.set_status(unit, TaskStatus::Cancelling, Some(Reason::Requested), 0);
                match nested_stage {
                    Some(stage) => self.cancel_stage(stage, cause),
                    None => self.cancel_items(unit, cause),
                }
            }
            TaskStatus::Running if self.is_parked(unit) => self.cancel_parked_unit(unit),
            TaskStatus::Running => self.interrupt_attempt(unit, Reason::Requested),
            // The attempt is already timing out. `STOP_REQUESTED` prevents the retry.
            _ => {}
        }
        true
    }

    /// Attaches `error` to the entry that cancelled `unit`, under `MISSED_DEADLINE` if that was the cause.
    pub(super) fn record_cancel_error(&mut self, unit: UnitIndex, error: Option<TaskError>) {
        if self.get_unit(unit).has_any(Flags::MISSED_DEADLINE) {
            self.log.attach_error(wrap_error(MISSED_DEADLINE.to_owned(), error));
        } else if let Some(error) = error {
            self.log.attach_error(error);
        }
    }

    /// Ends a pending unit without running it.
    pub(super) fn cancel_pending(&mut self, unit: UnitIndex, reason: Reason) {
        self.clear_timer(unit);
        self.abandon_lookup(unit);
        let state = self.set_status(unit, TaskStatus::Cancelled, Some(reason), 0);
        self.withdraw_request(unit);
        if state.as_item().is_none() {
            self.remove_ready(unit);
        }
        self.units[unit].flags |= Flags::DECIDED;
        if state.has_any(Flags::DECIDED)
            || (state.unsettled_parents == 0 && !state.has_any(Flags::AWAITS_STAGE))
        {
            self.settle_queue.push_back(unit);
        } else {
            self.units[unit].flags |= Flags::CANCELLED_EARLY;
        }
    }
}
