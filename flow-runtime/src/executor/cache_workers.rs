//! The cache's work, all of it on the blocking pool: lookups, the check of an attempt's files, and commits.
//!
//! One worker does one lookup after another, so a chain of hits changes neither threads nor waits for the
//! journal. A worker whose lookup is slow lets another take over the queue.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use flow_core::cache::{Hit, Lookup};
use flow_core::model::{Reason, TaskError, TaskStatus, UnitIndex};
use flow_core::scheduler::{Job, LookupOutcome, Scheduler};

use super::cache_state::{CacheState, CacheWork, MissState};
use super::platform::RealInstant;
use super::run_state::RunState;
use super::shared_run::SharedRun;
use crate::attempt::job::{catch_panic, encode_output, report_failure};
use crate::attempt::{Context, JobResult, RunScope, SharedOutput};
use crate::durable::{RunCache, SchedulerLock, UnitAccess};

/// A lookup is slow once it has hashed files for this long.
const SLOW_LOOKUP_THRESHOLD: Duration = Duration::from_micros(500);

/// The inner error is an input that cannot be hashed, and the outer one a panic.
type LookupResult = Result<Result<Lookup, TaskError>, TaskError>;

impl RunState {
    fn get_cache(&mut self) -> &mut CacheState {
        self.cache.as_mut().expect("the run has a cache")
    }

    fn complete_lookup(&mut self, scope: &RunScope, job: Job, result: LookupResult) {
        let fail = |reason, mut error: TaskError| {
            scope.secrets.mask_error(&mut error);
            LookupOutcome::Failed(reason, error)
        };
        let outcome = match result {
            Ok(Ok(Lookup::Hit(hit))) => return self.complete_hit(scope, job, hit),
            Ok(Ok(Lookup::Miss(miss, causes))) => {
                let state = MissState { miss: miss.into(), started_at: SystemTime::UNIX_EPOCH, entry: None };
                self.get_cache().misses.insert(job.unit, state);
                LookupOutcome::Miss(causes)
            }
            Ok(Ok(Lookup::Claimed)) => LookupOutcome::Claimed,
            Ok(Err(error)) => fail(Reason::Error, error),
            Err(panic) => fail(Reason::Panic, panic),
        };
        if !self.scheduler.handle_lookup(job, outcome) {
            self.get_cache().end_miss(job.unit, false);
        }
    }

    fn complete_hit(&mut self, scope: &RunScope, job: Job, hit: Hit) {
        let Hit { value, output, recorded_writes, param_names, .. } = hit;
        // The entry of `Running` precedes that of `Completed`.
        let entry_index = self.scheduler.log.entries.len() + 1;
        if !self.scheduler.handle_lookup(job, LookupOutcome::Hit) {
            return self.deferred_drops.push(Box::new(value));
        }
        self.scheduler
            .log
            .writes
            .extend((!recorded_writes.is_empty()).then_some((job.unit, recorded_writes)));
        scope.param_reads.iter().for_each(|reads| reads.record_names(job.node, &param_names));
        self.writer.as_mut().expect("the run is durable").record_hit(job, entry_index, output);
        self.values.store_output(&self.scheduler, &scope.outputs, job.unit, value);
    }

    /// Puts the next lookup in `ctx`. Returns `false` if the worker must exit.
    fn take_lookup(&mut self, ctx: &mut Context, was_slow: bool) -> bool {
        self.release_inputs(ctx);
        let is_replaced = was_slow && self.get_cache().has_active_worker;
        let job =
            if is_replaced || self.interruption.is_some() { None } else { self.scheduler.poll_lookup() };
        let cache = self.get_cache();
        cache.has_active_worker = is_replaced || job.is_some();
        cache.lookup_worker_count -= usize::from(job.is_none());
        let Some(job) = job else { return false };
        ctx.job = job;
        ctx.attempt_state.take();
        self.values.prepare_context(&self.scheduler, ctx);
        true
    }
}

impl SchedulerLock for SharedRun {
    fn read_scheduler(&self, read: &mut dyn FnMut(&Scheduler)) {
        read(&self.state.lock_spinning().scheduler);
    }

    fn get_shared_output(&self, unit: UnitIndex) -> SharedOutput {
        let state = self.state.lock_spinning();
        state.values.get_shared(&state.scheduler, unit)
    }
}

impl SharedRun {
    fn get_cache(&self) -> &RunCache {
        self.cache.as_ref().expect("the run has a cache")
    }

    fn create_access<'a>(
        &'a self,
        ctx: &'a Context,
        is_cancelled: &'a (dyn Fn() -> bool + Sync),
    ) -> UnitAccess<'a> {
        let archive = self.archive.as_ref().expect("the run is durable");
        UnitAccess { ctx, program: &self.flow.program, archive, scheduler: self, is_cancelled }
    }

    fn has_left_status(&self, unit: UnitIndex, status: TaskStatus) -> bool {
        self.state.lock_spinning().scheduler.get_unit(unit).status != status
    }

    pub(super) fn spawn_cache_workers(self: &Arc<Self>, work: CacheWork) {
        if work.needs_commit_worker {
            self.spawner.spawn_blocking(self.guard_closure(Self::run_commit_worker));
        }
        if work.needs_lookup_worker {
            self.spawner.spawn_blocking(self.guard_closure(Self::run_lookup_worker));
        }
    }

    fn run_lookup_worker(self: &Arc<Self>) {
        let cache = self.get_cache();
        let mut ctx = self.create_context();
        let mut result = None;
        let is_slow = AtomicBool::new(false);
        while self.update_locked(self.clock.now(), self.state.lock_spinning(), |state| {
            result.take().into_iter().for_each(|result| state.complete_lookup(&self.scope, ctx.job, result));
            state.take_lookup(&mut ctx, is_slow.swap(false, Ordering::Relaxed))
        }) {
            let start = RealInstant::now();
            let is_cancelled = || {
                if start.elapsed() < SLOW_LOOKUP_THRESHOLD {
                    return false;
                }
                if !is_slow.swap(true, Ordering::Relaxed) {
                    self.update(|state| state.get_cache().has_active_worker = false);
                }
                self.has_left_status(ctx.job.unit, TaskStatus::Pending)
            };
            let unit = self.create_access(&ctx, &is_cancelled);
            let bypass_cause = cache.get_bypass_cause(&self.flow.program, &ctx);
            let bypass_cause = bypass_cause.as_deref();
            result = Some(catch_panic(|| cache.engine.look_up(&unit, bypass_cause, SystemTime::now())));
            if let Some(Ok(Ok(Lookup::Hit(hit)))) = &mut result
                && let Some(files) = hit.files.take()
            {
                unit.archive.observer.record_hit_files(ctx.job, files);
            }
        }
    }

    fn run_commit_worker(self: &Arc<Self>) {
        let ctx = self.create_context();
        let take_batch = |state: &mut RunState| {
            let cache = state.get_cache();
            cache.is_committing = cache.has_pending_commit();
            cache.is_committing.then(|| (take(&mut cache.pending_entries), take(&mut cache.released_claims)))
        };
        while let Some((entries, claims)) = self.update(take_batch) {
            self.get_cache().engine.commit_entries(&self.create_access(&ctx, &|| false), entries, &claims);
        }
    }

    /// Whether `result` must pass through `check_cached_attempt`.
    #[inline]
    pub(super) fn needs_cache_check(&self, job: Job, result: &JobResult) -> bool {
        self.cache.is_some() && matches!(result, JobResult::Value(_)) && self.is_cached_attempt(job)
    }

    /// Encodes `result`, checks the attempt's files, and prepares its entry. May block.
    pub(super) fn check_cached_attempt(self: &Arc<Self>, ctx: &Context, result: JobResult) -> JobResult {
        let job = ctx.job;
        let missed = self.update(|state| {
            state.scheduler.handle_return(job);
            let is_running = state.scheduler.get_unit(job.unit).status == TaskStatus::Running;
            let missed = state.get_cache().misses.get(&job.unit).filter(|_| is_running)?;
            Some((missed.miss.clone(), missed.started_at))
        });
        let result = encode_output(&self.flow.program, ctx, result);
        let (Some((miss, started_at)), JobResult::Encoded(encoded)) = (missed, &result) else {
            return result;
        };
        let is_cancelled = || self.has_left_status(job.unit, TaskStatus::Running);
        let unit = self.create_access(ctx, &is_cancelled);
        let accesses = ctx.take_accesses();
        let complete = || self.get_cache().complete_attempt(&unit, &miss, started_at, encoded, &accesses);
        match catch_panic(complete).flatten() {
            Ok(entry) => {
                accesses.writes.iter().for_each(|path| ctx.record_write(path));
                let mut state = self.lock();
                match entry {
                    Ok(entry) => {
                        _ = state.get_cache().misses.entry(job.unit).and_modify(|missed| missed.entry = entry)
                    }
                    Err(cause) => state.scheduler.log.run_causes.entry(job.unit).or_default().push(cause),
                }
                result
            }
            // The scheduler rejects the value of a cancelled attempt.
            Err(_) if is_cancelled() => result,
            Err(error) => {
                _ = catch_panic(|| drop(result));
                report_failure(ctx, Reason::Error, error)
            }
        }
    }

    /// Returns a value whose `Drop` ends the run's use of the cache.
    pub(super) fn create_cache_guard(self: &Arc<Self>) -> impl Send + use<> {
        struct Guard(Arc<SharedRun>);

        impl Drop for Guard {
            fn drop(&mut self) {
                self.0.get_cache().engine.end_session();
            }
        }
        Guard(self.clone())
    }
}
