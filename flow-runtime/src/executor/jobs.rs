//! Takes jobs from the scheduler and reports their results, under the run's lock.

use std::path::Path;
use std::sync::Arc;

use flow_core::graph::Node;
use flow_core::model::{TaskStatus, UnitIndex};
use flow_core::scheduler::{Job, JobKind, Outcome, Scheduler};

use super::run_state::RunState;
use super::shared_run::SharedRun;
use crate::attempt::{CancelLevel, Context, JobResult, RunScope};

/// The most attempts that are recorded as running before a worker begins them, and so the most
/// that share one commit.
const MAX_STAGED_JOBS: usize = 1_024;

impl RunState {
    /// Whether a job waits for a worker, or only for resources.
    #[inline]
    pub(super) fn has_ready_job(&self) -> bool {
        self.scheduler.has_ready_job() || !self.queued_jobs.is_empty()
    }

    /// Whether a worker could take a job now.
    #[inline]
    pub(super) fn has_available_job(&mut self) -> bool {
        if self.writer.is_some() {
            self.stage_jobs();
            return !self.queued_jobs.is_empty();
        }
        !self.queued_jobs.is_empty() || self.query_within_allocation(Scheduler::has_job)
    }

    /// Puts the next job in `ctx`, if there is one. A blocking attempt still needs `begin_job`.
    #[inline(always)]
    pub(super) fn take_job(&mut self, run: &SharedRun, ctx: &mut Context) -> bool {
        if self.queued_jobs.is_empty() && self.is_standalone {
            let Some(job) = self.scheduler.poll_job_untimed() else { return false };
            ctx.job = job;
            if job.has_any_flag(Node::TIMED) && !self.take_queued_job(run, Some(job), ctx) {
                return false;
            }
        } else if !self.take_queued_job(run, None, ctx) {
            return false;
        }
        if ctx.left_out.is_some()
            || ctx.call.is_some()
            || ctx.job.uses_call()
            || ctx.job.has_any_flag(Node::HAS_RULE | Node::TRANSIENT_PARENT)
        {
            self.values.prepare_context(&self.scheduler, ctx);
        }
        true
    }

    /// The slow path of `take_job`. `polled_job` was already taken from the scheduler.
    fn take_queued_job(&mut self, run: &SharedRun, mut polled_job: Option<Job>, ctx: &mut Context) -> bool {
        loop {
            self.stage_jobs();
            let mut job = polled_job.take().or_else(|| self.queued_jobs.pop_front());
            if job.is_none() && self.writer.is_none() {
                job = self.query_within_allocation(Scheduler::poll_job_untimed);
            }
            let Some(job) = job else { return false };
            // A blocking attempt begins when it has a thread, so that its timeout excludes the queue.
            if run.is_blocking_attempt(job) || self.begin_job(&run.scope, job) {
                ctx.job = job;
                return true;
            }
        }
    }

    /// Starts the time limits of `job`. Ends it and returns `false` if it was cancelled or is out of time.
    pub(super) fn begin_job(&mut self, scope: &RunScope, job: Job) -> bool {
        if job.kind == JobKind::Attempt && self.scheduler.get_unit(job.unit).status != TaskStatus::Running {
            self.remove_attempt_state(scope, job.unit);
            self.scheduler.handle_outcome(job, Outcome::Dropped);
            return false;
        }
        if let Some(writer) = &mut self.writer {
            writer.record_start(job, self.scheduler.get_time());
            self.cache.iter_mut().for_each(|cache| cache.record_start(job.unit));
        }
        self.scheduler.handle_begin(job)
    }

    /// In a durable run, moves the jobs that the scheduler would start to where they await the journal.
    fn stage_jobs(&mut self) {
        let queued_count =
            |state: &Self| Some(state.writer.as_ref()?.held_jobs.len() + state.queued_jobs.len());
        while queued_count(self).is_some_and(|count| count < MAX_STAGED_JOBS)
            && let Some(job) = self.query_within_allocation(Scheduler::poll_job_untimed)
        {
            let writer = self.writer.as_mut().expect("the run is durable");
            if writer.failure.is_some() {
                self.discard_job(job);
            } else if job.kind == JobKind::Attempt && writer.committed_len < self.scheduler.log.entries.len()
            {
                // Only a repeated poll adds no entry, and so can find the whole log committed.
                writer.held_jobs.push_back((self.scheduler.log.entries.len(), job));
            } else {
                self.queued_jobs.push_back(job);
            }
        }
    }

    /// Ends a job that cannot be recorded, without running it.
    pub(super) fn discard_job(&mut self, job: Job) {
        self.scheduler.handle_cancel(self.scheduler.get_task_unit(job.unit));
        self.scheduler.handle_outcome(job, Outcome::Dropped);
    }

    #[inline]
    fn query_within_allocation<R>(&mut self, query: impl FnOnce(&mut Scheduler) -> R) -> R {
        match &mut self.allocation {
            None => query(&mut self.scheduler),
            Some(allocation) => allocation.apply_limits(&mut self.scheduler, query),
        }
    }

    pub(super) fn release_inputs(&mut self, ctx: &mut Context) {
        let last_references = ctx.inputs.drain(..).filter_map(|(_, value)| Arc::into_inner(value));
        self.deferred_drops.extend(last_references.map(|value| Box::new(value) as _));
    }

    /// Reports `result`, if there is one, for the job in `ctx`. It leaves `result` empty.
    #[inline(always)]
    pub(super) fn complete_job(
        &mut self,
        scope: &RunScope,
        ctx: &mut Context,
        result: &mut Option<JobResult>,
    ) {
        let Some(pending_result) = result else { return };
        if ctx.attempt_state.get().is_some()
            || self.scheduler.get_unit(ctx.job.unit).status == TaskStatus::Cancelling
        {
            if self.writer.is_some() && !matches!(pending_result, JobResult::NoValue(_)) {
                self.record_writes(scope, ctx);
            }
            ctx.attempt_state.take();
            self.remove_attempt_state(scope, ctx.job.unit);
        }
        if !ctx.inputs.is_empty() {
            self.release_inputs(ctx);
        }
        let entry_index = self.scheduler.log.entries.len();
        if matches!(pending_result, JobResult::NoValue(_)) || !self.scheduler.handle_value(&ctx.job) {
            return self.complete_without_output(ctx.job, result.take());
        }
        if self.writer.is_some() {
            self.record_completion(ctx.job, entry_index, result);
        }
        // The value is moved once, straight to its cell: an intermediate copy stalls the processor.
        let mut take_value = || match result.take() {
            Some(JobResult::Value(value)) => value,
            _ => unreachable!("the journal has taken the encoding"),
        };
        if ctx.job.is_item() || ctx.job.uses_call() || ctx.job.has_any_flag(Node::TRANSIENT) {
            self.values.store_output(&self.scheduler, &scope.outputs, ctx.job.unit, take_value());
        } else {
            scope.outputs[ctx.job.node].call_once(take_value);
        }
        debug_assert!(result.is_none(), "a node has one output");
    }

    /// Keeps the paths that the attempt in `ctx` recorded as written, for the keys of its dependents.
    fn record_writes(&mut self, scope: &RunScope, ctx: &Context) {
        let paths = ctx.take_accesses().writes;
        if !paths.is_empty() {
            // A path that contains a secret must not be stored, so its nearest ancestor without one stands for it.
            let remove_secrets = |path: String| {
                let mut ancestors = Path::new(&path).ancestors().filter_map(Path::to_str);
                let public =
                    ancestors.find(|text| !text.is_empty() && scope.secrets.mask_text(text) == *text);
                public.unwrap_or(".").to_owned()
            };
            self.scheduler.log.writes.insert(ctx.job.unit, paths.into_iter().map(remove_secrets).collect());
        }
    }

    /// Moves the encoding in `result` to the journal writer, and leaves the value.
    fn record_completion(&mut self, job: Job, entry_index: usize, result: &mut Option<JobResult>) {
        let mut output = None;
        if let Some(JobResult::Encoded(encoded)) =
            result.take_if(|result| matches!(result, JobResult::Encoded(_)))
        {
            *result = Some(JobResult::Value(encoded.0));
            output = Some(encoded.1);
        }
        self.cache.iter_mut().for_each(|cache| cache.end_miss(job.unit, true));
        let writer = self.writer.as_mut().expect("the run is durable");
        writer.record_completion(job, entry_index, self.scheduler.get_time(), output);
    }

    fn complete_without_output(&mut self, job: Job, result: Option<JobResult>) {
        let Some(JobResult::NoValue(outcome)) = result else {
            // The scheduler rejected this value, because the attempt was already cancelled.
            return self.deferred_drops.push(Box::new(result));
        };
        // A resumed node may already have the outputs of some items.
        if let Outcome::Items(count) = outcome {
            let outdated = self.values.remove_outdated_items(job.unit, count);
            self.deferred_drops.extend(outdated.map(|outputs| Box::new(outputs) as _));
        }
        self.scheduler.handle_outcome(job, outcome);
    }

    fn remove_attempt_state(&mut self, scope: &RunScope, unit: UnitIndex) {
        self.apply_effects(scope);
        // Anything that the attempt left running with a clone of its context should stop too.
        if let Some(state) = self.attempt_states.get_mut(unit.to_usize()).and_then(Option::take)
            && Arc::strong_count(&state) > 1
        {
            state.raise_level(CancelLevel::Requested);
        }
    }
}
