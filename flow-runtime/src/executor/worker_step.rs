//! One step of a worker under the run's lock: report the last job, then take the next, yield or exit.

use std::sync::Arc;

use flow_core::model::time::Nanos;

use super::clock::CachedTime;
use super::run_state::RunState;
use super::shared_run::SharedRun;
use super::worker_pool::{Admission, Role};
use crate::attempt::job::encode_output;
use crate::attempt::{Context, JobResult};

/// One of several active workers leaves if `SAMPLE_SIZE` jobs took less than this each. The time excludes
/// the wait for the lock, with which two workers would keep each other looking slow.
const SERIAL_THRESHOLD_NS: Nanos = 500;
const SAMPLE_SIZE: u32 = 32;
/// A worker yields to tokio after this long, or after this many jobs in case the clock is paused.
const TIME_SLICE_NS: Nanos = 500_000;
const MAX_JOBS_PER_SLICE: u32 = 8_192;

/// What a worker does after a step.
pub enum Action {
    /// Run the job in the context.
    RunJob {
        is_only_worker: bool,
    },
    Yield(Role),
    PollAgain {
        is_busy: bool,
    },
    Exit,
}

/// A worker's own state during one time slice.
pub struct Worker {
    role: Role,
    time: CachedTime,
    slice_start: Nanos,
    slice_job_count: u32,
    /// Set only while other workers are active, since timing a job costs a clock read.
    pub job_start: Option<Nanos>,
    sample_duration: Nanos,
    sample_job_count: u32,
}

impl Worker {
    pub fn new(role: Role) -> Self {
        Self {
            role,
            time: CachedTime::default(),
            slice_start: 0,
            slice_job_count: 0,
            job_start: None,
            sample_duration: 0,
            sample_job_count: 0,
        }
    }

    /// Reports `result`, if there is one, for the job in `ctx`.
    #[inline(always)]
    pub fn run_step(
        &mut self,
        run: &Arc<SharedRun>,
        ctx: &mut Context,
        result: &mut Option<JobResult>,
    ) -> Action {
        if let Some(job_start) = self.job_start {
            self.job_start = None;
            self.sample_duration += run.clock.now() - job_start;
            self.sample_job_count += 1;
        }
        if run.archive.is_some() {
            *result = result.take().map(|result| encode_output(&run.flow.program, ctx, result));
        }
        run.name_items_if_needed(ctx, result);
        let now = self.time.now(&run.clock);
        let mut guard = run.state.lock_spinning();
        let state = &mut *guard;
        state.scheduler.handle_time(now);
        state.complete_job(&run.scope, ctx, result);
        let action = self.choose_action(run, state, ctx);
        run.unlock(guard);
        action
    }

    #[inline(always)]
    fn choose_action(&mut self, run: &SharedRun, state: &mut RunState, ctx: &mut Context) -> Action {
        let now = state.scheduler.get_time();
        if self.slice_job_count == 0 {
            match self.request_admission(run, state, now) {
                Admission::Admitted => self.slice_start = now,
                Admission::PollAgain { is_busy } => return Action::PollAgain { is_busy },
                Admission::Exit => return Action::Exit,
            }
        } else if (now - self.slice_start > TIME_SLICE_NS || self.slice_job_count >= MAX_JOBS_PER_SLICE)
            && state.has_available_job()
        {
            return Action::Yield(state.pool.record_yield());
        } else if self.sample_job_count == SAMPLE_SIZE {
            let mean_duration = std::mem::take(&mut self.sample_duration) / Nanos::from(SAMPLE_SIZE);
            self.sample_job_count = 0;
            if state.pool.active_count > 1 && mean_duration < SERIAL_THRESHOLD_NS {
                return self.deactivate(run, state, now);
            }
        }
        if !state.take_job(run, ctx) {
            return self.deactivate(run, state, now);
        }
        state.pool.taken_job_count += 1;
        self.slice_job_count += 1;
        Action::RunJob { is_only_worker: state.pool.active_count == 1 }
    }

    fn request_admission(&mut self, run: &SharedRun, state: &mut RunState, now: Nanos) -> Admission {
        // Finding a job that fits can take longer than a trivial task, and would delay the active workers.
        let has_job = matches!(self.role, Role::Spare { .. })
            && if state.pool.are_jobs_slow(now) { state.has_available_job() } else { state.has_ready_job() };
        state.pool.admit_worker(&mut self.role, has_job, run.spawner.thread_count, now)
    }

    fn deactivate(&mut self, run: &SharedRun, state: &mut RunState, now: Nanos) -> Action {
        let Some(role) = state.pool.deactivate_worker(run.spawner.thread_count, now) else {
            return Action::Exit;
        };
        *self = Self::new(role);
        Action::PollAgain { is_busy: false }
    }
}

impl RunState {
    /// The role of a worker to spawn, so that no job waits while a thread is idle.
    #[inline(always)]
    pub(super) fn request_worker_if_needed(&mut self, thread_count: usize) -> Option<Role> {
        let has_enough_workers = self.pool.has_enough_workers(thread_count, self.scheduler.get_time());
        if self.is_standalone && !self.scheduler.is_limited() && (has_enough_workers || !self.has_ready_job())
        {
            return None;
        }
        self.request_worker(has_enough_workers)
    }

    fn request_worker(&mut self, has_enough_workers: bool) -> Option<Role> {
        // The query also tells the resource manager what tasks wait for, and stages jobs for the journal.
        let has_job = (!has_enough_workers || !self.is_standalone) && self.has_available_job();
        if has_enough_workers && self.scheduler.is_limited() {
            // This records which resource the first ready task waits for.
            self.scheduler.record_shortage();
        }
        (has_job && !has_enough_workers).then(|| self.pool.add_worker(self.scheduler.get_time()))
    }
}
