//! The time limits of an attempt, its failure, and its retry.

use super::job::{Effect, Job, JobKind, Outcome};
use super::state::Scheduler;
use super::unit::Flags;
use crate::graph::Node;
use crate::graph::validate::hash;
use crate::model::time::{NEVER, Nanos};
use crate::model::{Cancelled, Reason, TaskError, TaskErrorExt, TaskStatus, UnitIndex};

/// Returns a pseudo-random number from 0 to 1 that depends only on `seed` and `key`.
pub(super) fn hash_to_fraction(seed: u64, key: u64) -> f64 {
    hash(seed, &key.to_le_bytes()) as f64 / u64::MAX as f64
}

/// Returns an error with `message`, and with `source` as its cause.
pub(super) fn wrap_error(message: String, source: Option<TaskError>) -> TaskError {
    match source {
        Some(source) => source.add_context(message),
        None => TaskError::new(message),
    }
}

impl Scheduler {
    /// Starts the time limits of `job`. If its deadline has passed, ends the job and returns `false`.
    #[inline]
    pub fn handle_begin(&mut self, job: Job) -> bool {
        !job.has_any_flag(Node::TIMED) || job.kind != JobKind::Attempt || self.begin_timed_attempt(job)
    }

    fn begin_timed_attempt(&mut self, job: Job) -> bool {
        let has_time = self.start_time_limits(job.unit);
        if !has_time {
            // The deadline passed while the retry waited for resources.
            self.set_status(job.unit, TaskStatus::Cancelling, Some(Reason::Timeout), 0);
            self.handle_outcome(job, Outcome::Dropped);
        }
        has_time
    }

    /// Sets the timer of the attempt of `unit`, unless its deadline has passed. Returns whether it has time.
    pub(super) fn start_time_limits(&mut self, unit: UnitIndex) -> bool {
        let policy = self.get_policy(unit);
        let timeout = policy.timeout.map_or(NEVER, |limit| self.get_due_time(limit));
        let deadline = policy.deadline.map(|limit| self.get_due_time(limit));
        let deadline = deadline.map_or(NEVER, |due| *self.deadlines.entry(unit).or_insert(due));
        if deadline > self.now {
            self.set_timer(unit, deadline.min(timeout));
        }
        deadline > self.now
    }

    /// Requests that the running attempt of `unit` stop.
    pub(super) fn interrupt_attempt(&mut self, unit: UnitIndex, reason: Reason) {
        self.set_status(unit, TaskStatus::Cancelling, Some(reason), 0);
        let policy = self.graph.get_policy(self.locate_unit(unit).0);
        if policy.cooperative {
            self.effects.push_back(Effect::Signal(unit));
            self.set_timer(unit, self.get_due_time(policy.cancel_grace));
        } else {
            self.effects.push_back(Effect::Abort(unit));
            self.clear_timer(unit);
        }
    }

    /// Ends a job that did not complete its unit.
    pub(super) fn end_incomplete_job(&mut self, job: Job, outcome: Outcome) {
        self.clear_timer(job.unit);
        // A value that arrives after a stop request may be partial, so it is discarded.
        let failure = match outcome {
            Outcome::Failed(reason, error) => Some((reason, error)),
            _ => None,
        };
        let state = *self.get_unit(job.unit);
        if state.status == TaskStatus::Running {
            let (reason, error) = failure.expect("an attempt is dropped only after a stop request");
            if job.kind == JobKind::Attempt && error.is_not_ready() {
                return self.park_unit(job, error);
            }
            return self.retry_or_fail(job, reason, error);
        }
        match failure.filter(|(_, error)| error.chain().last() != Some(Cancelled::MESSAGE)) {
            failure if state.reason == Some(Reason::Timeout) => {
                let error = wrap_error(self.format_timeout(job.unit), failure.map(|(_, error)| error));
                self.retry_or_fail(job, Reason::Timeout, error);
            }
            Some((Reason::Panic, error)) => self.retry_or_fail(job, Reason::Panic, error),
            failure => {
                self.end_unit(job.unit, TaskStatus::Cancelled, Some(Reason::Requested));
                self.record_cancel_error(job.unit, failure.map(|(_, error)| error));
            }
        }
    }

    pub(super) fn format_timeout(&self, unit: UnitIndex) -> String {
        let policy = self.graph.get_policy(self.locate_unit(unit).0);
        match policy.deadline.filter(|_| self.get_deadline(unit) <= self.now) {
            Some(deadline) => format!("missed its deadline of {}", humantime::format_duration(deadline)),
            None => {
                format!("timed out after {}", humantime::format_duration(policy.timeout.unwrap_or_default()))
            }
        }
    }

    pub(super) fn retry_or_fail(&mut self, job: Job, reason: Reason, error: TaskError) {
        let Some(retry_at) = self.compute_retry_time(job, &error) else {
            return self.fail_unit(job.unit, reason, error);
        };
        self.set_status(job.unit, TaskStatus::Failed, Some(reason), 1);
        self.log.attach_error(error);
        self.set_status(job.unit, TaskStatus::Pending, None, 0);
        self.log.retries.insert(self.log.len() - 1, retry_at);
        self.set_timer(job.unit, retry_at);
    }

    pub(super) fn fail_unit(&mut self, unit: UnitIndex, reason: Reason, error: TaskError) {
        self.end_unit(unit, TaskStatus::Failed, Some(reason));
        self.log.attach_error(error);
    }

    fn compute_retry_time(&self, job: Job, error: &TaskError) -> Option<Nanos> {
        let policy = self.graph.get_policy(job.node);
        let is_stopping = self.get_unit(job.unit).has_any(Flags::STOP_REQUESTED);
        let attempt = job.attempt.saturating_sub(self.get_resume_state(job.unit).uncounted_attempts);
        if error.is_fatal() || is_stopping || job.kind != JobKind::Attempt || attempt > policy.retries {
            return None;
        }
        let random = hash_to_fraction(self.seed, u64::from(job.unit.0) << 32 | u64::from(job.attempt));
        let retry_at =
            self.get_due_time(policy.compute_retry_delay(attempt, random).max(error.get_min_retry_delay()));
        (retry_at < self.get_deadline(job.unit)).then_some(retry_at)
    }

    pub(super) fn get_deadline(&self, unit: UnitIndex) -> Nanos {
        self.deadlines.get(&unit).copied().unwrap_or(NEVER)
    }
}
