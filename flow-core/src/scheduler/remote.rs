//! Attempts that run in another process. Queue time is unbounded, so the remote worker enforces the
//! time limits and reports them with the outcome. The worker may also crash.

use std::time::Duration;

use super::entries::Entry;
use super::job::Job;
use super::resources::SLOTS;
use super::state::Scheduler;
use crate::model::journal::Restart;
use crate::model::time::{Nanos, to_nanos};
use crate::model::{Reason, TaskStatus};

impl Scheduler {
    /// Replaces `handle_begin`. While `job` is queued, only a deadline from an earlier attempt applies.
    pub fn handle_queued(&mut self, job: Job) -> bool {
        match self.deadlines.get(&job.unit) {
            Some(&deadline) if deadline <= self.now => return self.handle_begin(job),
            Some(&deadline) => self.set_timer(job.unit, deadline),
            None => {}
        }
        true
    }

    /// Returns the maximum duration of `job`, from its start on the worker.
    pub fn get_time_limit(&self, job: Job) -> Option<Duration> {
        let policy = self.graph.get_policy(job.node);
        let remaining = self.deadlines.get(&job.unit).map(|due| due.saturating_sub(self.now));
        remaining.map(Duration::from_nanos).or(policy.deadline).into_iter().chain(policy.timeout).min()
    }

    /// Records that `job` ran for `elapsed` on the worker. Call it before `handle_outcome`.
    pub fn handle_remote_duration(&mut self, job: Job, elapsed: Nanos, timed_out: bool) {
        if let Some(limit) = self.graph.get_policy(job.node).deadline {
            let due = self.now.saturating_add(to_nanos(limit).saturating_sub(elapsed));
            self.deadlines.entry(job.unit).or_insert(due);
        }
        if timed_out && self.get_unit(job.unit).status == TaskStatus::Running {
            self.interrupt_attempt(job.unit, Reason::Timeout);
        }
    }

    /// Replaces `handle_outcome` for an attempt whose worker was lost. Counts as a crash does on resume.
    pub fn handle_lost(&mut self, job: Job) {
        self.release_job(&job);
        self.clear_timer(job.unit);
        if self.record_crash(job.unit, false, self.get_usage(SLOTS) == 0) {
            self.replay_entry(Entry::new_restart(self.now, job.unit, Restart::Continue), None);
            self.requeue_unit(job.unit);
        } else {
            self.settle_queue.push_back(job.unit);
            self.propagate_changes();
        }
    }
}
