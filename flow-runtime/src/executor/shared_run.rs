//! A run in progress, shared by its workers, handles and report.
//!
//! Every change goes through `update` or a worker's step, and ends with `unlock`. `unlock` collects what the change
//! requires (wake-ups, spawns, drops, finalization) and does it after releasing the lock.

use std::collections::BTreeMap;
use std::mem::{replace, take};
use std::ops::DerefMut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use flow_core::codec::Value;
use flow_core::graph::Node;
use flow_core::model::time::{NEVER, Nanos};
use flow_core::model::{RunStatus, TaskError, TaskIndex};
use flow_core::scheduler::{Job, JobKind};
use flow_core::view::LogReader;
use tokio::sync::Notify;

use super::clock::Clock;
use super::lock::{ParkingGuard, RunLock};
use super::platform::Spawner;
use super::run_state::{RunPhase, RunState};
use super::worker_pool::Role;
use crate::attempt::job::catch_panic;
use crate::attempt::{Body, BoxedBody, RunScope};
use crate::define::Flow;
use crate::durable::{Archive, RunCache};

/// The arguments of `SharedRun::new`.
pub struct RunSetup {
    pub flow: Flow,
    pub scope: RunScope,
    pub stubs: BTreeMap<TaskIndex, BoxedBody>,
    pub warnings: Vec<String>,
    pub spawner: Spawner,
    pub archive: Option<Archive>,
    pub cache: Option<Box<RunCache>>,
}

pub struct SharedRun {
    pub flow: Flow,
    pub scope: Arc<RunScope>,
    /// `Some` in a durable run: the outputs that were stored before it was resumed.
    pub archive: Option<Archive>,
    /// `Some` if the run has cached tasks.
    pub(super) cache: Option<Box<RunCache>>,
    pub warnings: Vec<String>,
    /// By unit: the outputs outside `RunScope::outputs` that the report has lent out.
    pub report_outputs: OnceLock<Box<[spin::Once<Arc<Value>>]>>,
    stubs: BTreeMap<TaskIndex, BoxedBody>,
    pub(super) state: RunLock<RunState>,
    pub(super) clock: Clock,
    /// When the timer task next wakes. Written under the lock.
    pub(super) timer_wake_time: AtomicU64,
    pub(super) timer_rescheduled: Notify,
    pub(super) spawner: Spawner,
}

impl SharedRun {
    pub fn new(setup: RunSetup, mut state: Box<RunState>) -> Arc<Self> {
        let RunSetup { flow, scope, stubs, warnings, mut spawner, archive, cache } = setup;
        if !scope.span.is_disabled() {
            spawner.capture_subscriber();
        }
        warnings.iter().for_each(|warning| tracing::warn!(parent: &scope.span, "{warning}"));
        state.is_standalone = state.allocation.is_none() && state.writer.is_none();
        state.cache = cache.is_some().then(Box::default);
        let has_allocation = state.allocation.is_some();
        let run = Arc::new(Self {
            flow,
            scope: Arc::new(scope),
            archive,
            cache,
            warnings,
            stubs,
            report_outputs: OnceLock::new(),
            clock: Clock::start(state.scheduler.get_time()),
            state: RunLock::new(state),
            timer_wake_time: AtomicU64::new(NEVER),
            timer_rescheduled: Notify::new(),
            spawner,
        });
        if has_allocation && let Some(allocation) = &mut run.lock().allocation {
            allocation.waker = run.create_waker();
        }
        run
    }

    #[inline]
    pub(super) fn get_body(&self, node: TaskIndex) -> &dyn Body {
        &**self.stubs.get(&node).unwrap_or(&self.flow.program.bodies[node])
    }

    #[inline]
    pub(super) fn is_blocking_attempt(&self, job: Job) -> bool {
        job.has_any_flag(Node::BLOCKING)
            && job.kind == JobKind::Attempt
            && !self.stubs.contains_key(&job.node)
    }

    pub(super) fn is_cached_attempt(&self, job: Job) -> bool {
        job.kind == JobKind::Attempt
            && self.scope.graph.get_policy(job.node).cache.is_some()
            && !self.stubs.contains_key(&job.node)
    }

    /// Locks the state for reading, or for a change that requires no follow-up.
    pub fn lock(&self) -> ParkingGuard<'_, RunState> {
        self.state.lock_parking()
    }

    /// Calls `read` with the part of the log that observers may see.
    pub fn read_log<R>(&self, read: impl FnOnce(&LogReader<'_>) -> R) -> R {
        let mut state = self.lock();
        let visible_len = state.get_visible_len();
        read(&state.create_reader(&self.scope, visible_len))
    }

    /// Gives the scheduler the time, applies `change`, and does what that requires.
    pub fn update<R>(self: &Arc<Self>, change: impl FnOnce(&mut RunState) -> R) -> R {
        self.update_locked(self.clock.now(), self.lock(), change)
    }

    /// As `update`, with the lock in either mode.
    pub(super) fn update_locked<R>(
        self: &Arc<Self>,
        now: Nanos,
        mut state: impl DerefMut<Target = RunState>,
        change: impl FnOnce(&mut RunState) -> R,
    ) -> R {
        state.scheduler.handle_time(now);
        let result = change(&mut state);
        self.unlock(state);
        result
    }

    #[inline(always)]
    pub(super) fn unlock(self: &Arc<Self>, mut guard: impl DerefMut<Target = RunState>) {
        let state = &mut *guard;
        let new_worker = state.request_worker_if_needed(self.spawner.thread_count);
        let has_woken = state.scheduler.has_effects() && state.apply_effects(&self.scope);
        if has_woken
            || new_worker.is_some()
            || (!state.is_standalone
                && (state.writer.is_some()
                    || state
                        .allocation
                        .as_ref()
                        .is_some_and(|allocation| !allocation.pending_wakers.is_empty())))
            || !state.event_wakers.is_empty()
            || !state.deferred_drops.is_empty()
            || state.scheduler.get_next_timer() < self.timer_wake_time.load(Ordering::Relaxed)
            || state.scheduler.get_status() != RunStatus::Running
        {
            self.run_follow_up(guard, new_worker, has_woken);
        }
    }

    /// Ends the run as a crash would, because it cannot make progress.
    pub(super) fn interrupt(self: &Arc<Self>, cause: TaskError) {
        let mut state = self.lock();
        if state.interruption.is_none() && !state.can_finalize() {
            state.interrupt(cause);
            self.run_follow_up(state, None, true);
        }
    }

    fn run_follow_up(
        self: &Arc<Self>,
        mut guard: impl DerefMut<Target = RunState>,
        new_worker: Option<Role>,
        has_woken: bool,
    ) {
        let state = &mut *guard;
        let cache =
            state.cache.as_mut().filter(|_| state.interruption.is_none() && state.phase == RunPhase::Active);
        let cache_work = cache.map(|cache| cache.request_workers(&mut state.scheduler));
        let is_finalizer = state.phase == RunPhase::Active && state.can_finalize();
        let has_pending_batch = state.has_pending_batch();
        let writer = state.writer.as_mut().filter(|_| has_pending_batch);
        let recorder = writer.and_then(|writer| writer.recorder.take());
        let next_timer = state.scheduler.get_next_timer();
        let is_timer_earlier = next_timer < self.timer_wake_time.fetch_min(next_timer, Ordering::Relaxed);
        let needs_timer_task = is_timer_earlier && !replace(&mut state.has_timer_task, true);
        let must_wake_timer_task = state.has_timer_task && (is_timer_earlier || is_finalizer);
        let mut wakers = take(&mut state.event_wakers);
        wakers.extend(state.allocation.iter_mut().flat_map(|allocation| allocation.pending_wakers.drain(..)));
        if is_finalizer {
            self.begin_finalization(state);
        }
        let deferred_drops = take(&mut state.deferred_drops);
        drop(guard);

        deferred_drops.into_iter().for_each(|value| _ = catch_panic(|| drop(value)));
        if is_finalizer {
            let mut state = self.lock();
            state.phase = RunPhase::Finished;
            wakers.append(&mut state.event_wakers);
            wakers.extend(state.completion_waker.take());
        }
        let has_woken = has_woken || is_timer_earlier || !wakers.is_empty() || new_worker.is_some();
        wakers.into_iter().for_each(Waker::wake);
        if let Some(recorder) = recorder {
            self.spawner.spawn_thread(self.guard_closure(move |run| run.write_journal(recorder)));
        }
        if let Some(work) = cache_work {
            self.spawn_cache_workers(work);
        }
        if needs_timer_task {
            self.spawn(self.clone().run_timer_task());
        } else if must_wake_timer_task {
            self.timer_rescheduled.notify_one();
        }
        if let Some(role) = new_worker {
            self.spawn_worker(role);
        }
        if has_woken && !is_finalizer {
            self.spawner.flush_lifo_slot();
        }
    }

    /// Queues for dropping everything that must be released before observers see the run's end.
    fn begin_finalization(self: &Arc<Self>, state: &mut RunState) {
        state.phase = RunPhase::Finalizing;
        let recorder = state.writer.as_mut().and_then(|writer| writer.recorder.take());
        let drops = &mut state.deferred_drops;
        drops.extend(state.allocation.take().map(|allocation| allocation as _));
        drops.extend(state.decision_watch.take());
        drops.extend(recorder.map(|recorder| Box::new(recorder) as _));
        drops.extend(self.cache.is_some().then(|| Box::new(self.create_cache_guard()) as _));
        // The report outlives the run, and must not keep the caller's `State` alive.
        let states = take(&mut self.scope.provided.write().expect("no writer panics").states);
        drops.extend(states.into_iter().map(|state| Box::new(state) as _));
    }
}
