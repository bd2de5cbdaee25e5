//! Timers for timeouts, retry delays, polls, grace periods and the run's deadline.

use std::time::Duration;

use super::job::Effect;
use super::state::{Scheduler, StopCause};
use super::unit::Flags;
use crate::model::time::{NEVER, Nanos, to_nanos};
use crate::model::{Reason, TaskStatus, UnitIndex};

/// The unit index that stands for the run's deadline in `Scheduler::timers`.
pub(super) const RUN_TIMER: UnitIndex = UnitIndex::NONE;

impl Scheduler {
    /// Advances the clock to `now`, and fires the due timers. Call it before every other `handle_*`, so
    /// that a result that arrives after its timeout is rejected even if the driver's timer has not fired.
    #[inline]
    pub fn handle_time(&mut self, now: Nanos) {
        debug_assert!(
            self.timers.first().is_none_or(|&(due, _)| due >= self.next_timer),
            "`next_timer` is late"
        );
        self.now = self.now.max(now);
        if self.now >= self.next_timer {
            self.fire_due_timers();
        }
    }

    /// Returns the time by which `handle_time` must be called, or `NEVER`.
    #[inline]
    pub fn get_next_timer(&self) -> Nanos {
        self.next_timer
    }

    pub(super) fn get_due_time(&self, delay: Duration) -> Nanos {
        self.now.saturating_add(to_nanos(delay))
    }

    pub(super) fn set_run_timer(&mut self, deadline: Nanos) {
        self.timers.extend((deadline != NEVER).then_some((deadline, RUN_TIMER)));
    }

    /// Replaces the timer of `unit`.
    pub(super) fn set_timer(&mut self, unit: UnitIndex, due: Nanos) {
        self.clear_timer(unit);
        if due != NEVER {
            self.due_times.resize(self.units.len(), NEVER);
            self.due_times[unit] = due;
            self.units[unit].flags |= Flags::HAS_TIMER;
            self.timers.insert((due, unit));
            self.next_timer = self.next_timer.min(due);
        }
    }

    #[inline]
    pub(super) fn clear_timer(&mut self, unit: UnitIndex) {
        if self.get_unit(unit).has_any(Flags::HAS_TIMER) {
            self.remove_timer(unit);
        }
    }

    fn remove_timer(&mut self, unit: UnitIndex) {
        self.units[unit].flags -= Flags::HAS_TIMER;
        let was_present = self.timers.remove(&(self.due_times[unit], unit));
        debug_assert!(was_present, "unit {unit} has `HAS_TIMER` but no timer");
    }

    fn fire_due_timers(&mut self) {
        while let Some(&(due, unit)) = self.timers.first()
            && due <= self.now
        {
            self.timers.pop_first();
            if unit == RUN_TIMER {
                self.stop_run(StopCause::Deadline);
            } else {
                self.fire_unit_timer(unit);
            }
            self.propagate_changes();
        }
        self.next_timer = self.timers.first().map_or(NEVER, |&(due, _)| due);
    }

    fn fire_unit_timer(&mut self, unit: UnitIndex) {
        let state = &mut self.units[unit];
        debug_assert!(
            state.has_any(Flags::HAS_TIMER) && !state.status.is_terminal(),
            "stale timer: {state:?}"
        );
        state.flags -= Flags::HAS_TIMER;
        let state = *state;
        match state.status {
            TaskStatus::Running if self.is_parked(unit) => self.fire_poll_timer(unit),
            TaskStatus::Running if self.is_flow(unit) => self.interrupt_flow(unit),
            TaskStatus::Running => self.interrupt_attempt(unit, Reason::Timeout),
            TaskStatus::Cancelling => self.effects.push_back(Effect::Abort(unit)),
            _ if self.is_held_for_approval(unit) => self.expire_request(unit),
            _ if self.is_awaiting_key(unit) => self.queue_lookup(unit),
            // A retry delay or a quorum's grace period has elapsed.
            _ => {
                self.log.wake_times.insert((unit, self.log.len()), self.now);
                if state.has_any(Flags::DECIDED) { self.requeue_unit(unit) } else { self.accept_task(unit) }
            }
        }
    }
}
