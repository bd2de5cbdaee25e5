//! Tasks with `poll_interval`.
//!
//! All polls of a wait are one attempt, so the log does not grow with their number. Between polls the
//! unit is *parked*: its status stays `Running`, but it has no job and holds no resource.

use super::attempt::wrap_error;
use super::job::Job;
use super::parked_unit::ParkedUnit;
use super::state::Scheduler;
use crate::model::{Reason, TaskError, TaskErrorExt, TaskStatus, UnitIndex};

const MISSING_INTERVAL: &str =
    "it returned `TaskError::not_ready()` but has no `poll_interval`: set one, such as \"30s\"";

impl Scheduler {
    /// Returns whether the attempts of `unit` consist of polls.
    pub fn has_polls(&self, unit: UnitIndex) -> bool {
        let (node, item) = self.locate_unit(unit);
        let policy = self.graph.get_policy(node);
        policy.poll_interval.is_some() && (item.is_some() || !policy.for_each)
    }

    /// Returns whether `unit` is between two polls.
    pub fn is_parked(&self, unit: UnitIndex) -> bool {
        self.parked_units.contains_key(&unit)
    }

    /// Parks the unit of `job`, whose poll returned the not-ready `error`.
    pub(super) fn park_unit(&mut self, job: Job, error: TaskError) {
        let Some(interval) = self.graph.get_policy(job.node).poll_interval else {
            return self.fail_unit(job.unit, Reason::Error, error.add_context(MISSING_INTERVAL.to_owned()));
        };
        self.parked_units.insert(job.unit, ParkedUnit { error, is_ready: false });
        self.set_timer(job.unit, self.get_due_time(interval).min(self.get_deadline(job.unit)));
    }

    /// Makes the next poll of the parked `unit` ready, or fails the unit if its deadline has passed.
    pub(super) fn fire_poll_timer(&mut self, unit: UnitIndex) {
        let deadline = self.get_deadline(unit);
        if deadline > self.now {
            self.parked_units.get_mut(&unit).expect("the unit is parked").is_ready = true;
            self.requeue_unit(unit);
            return self.set_timer(unit, deadline);
        }
        let error = wrap_error(self.format_timeout(unit), Some(self.remove_parked_unit(unit)));
        self.fail_unit(unit, Reason::Timeout, error);
    }

    /// Continues the attempt of the parked `unit`, which has left the ready set. Returns the attempt number.
    pub(super) fn start_poll(&mut self, unit: UnitIndex) -> u32 {
        let parked = self.parked_units.remove(&unit);
        debug_assert!(parked.is_some_and(|parked| parked.is_ready), "unit {unit} is already running");
        self.clear_timer(unit);
        self.get_unit(unit).attempts
    }

    pub(super) fn cancel_parked_unit(&mut self, unit: UnitIndex) {
        self.remove_parked_unit(unit);
        self.set_status(unit, TaskStatus::Cancelling, Some(Reason::Requested), 0);
        self.end_unit(unit, TaskStatus::Cancelled, Some(Reason::Requested));
        self.record_cancel_error(unit, None);
    }

    /// Returns the result of the last poll.
    fn remove_parked_unit(&mut self, unit: UnitIndex) -> TaskError {
        let parked = self.parked_units.remove(&unit).expect("the unit is parked");
        self.clear_timer(unit);
        if parked.is_ready {
            self.dequeue_unit(unit);
        }
        parked.error
    }
}
