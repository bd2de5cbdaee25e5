//! Workers: the tokio tasks that take jobs from the scheduler and run them.
//!
//! A tokio task for each attempt would cost more than all the scheduling, so a worker polls one attempt
//! after another inline. If an attempt is pending, the worker leaves the pool and becomes that attempt's
//! tokio task, and a new worker takes over the available jobs.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::{self, Poll, Wake, Waker};
use std::time::Duration;

use flow_core::scheduler::JobKind;

use super::platform::RealInstant;
use super::shared_run::SharedRun;
use super::worker_pool::Role;
use super::worker_step::{Action, Worker};
use crate::attempt::{Context, JobResult, Slot, job};

/// A spare's poll interval doubles from the first of these to the second while the workers are busy.
const MIN_POLL_INTERVAL: Duration = Duration::from_micros(2);
const MAX_POLL_INTERVAL: Duration = Duration::from_micros(64);

/// The first worker of a run, polled by the future that awaits the run.
///
/// Once an attempt is pending, or that future is dropped, the worker moves to a tokio task of its own, where
/// it can still clean up after a cancel.
pub struct InlineWorker {
    run: Arc<SharedRun>,
    /// `None` after the worker has exited or moved.
    role: Option<Role>,
}

impl InlineWorker {
    pub fn new(run: Arc<SharedRun>) -> Self {
        Self { run, role: Some(Role::Active) }
    }

    /// Runs one time slice.
    pub fn poll(&mut self, cx: &mut task::Context<'_>) {
        let Some(role) = self.role.take() else { return };
        let mut time_slice = Box::pin(run_time_slice(self.run.clone(), role));
        match time_slice.as_mut().poll(cx) {
            Poll::Ready(None) => {}
            Poll::Ready(Some((_, role))) => {
                self.role = Some(role);
                _ = pin!(tokio::task::yield_now()).poll(cx);
            }
            Poll::Pending => self.run.spawn(async move { continue_worker(time_slice.await).await }),
        }
    }
}

impl Drop for InlineWorker {
    fn drop(&mut self) {
        if let Some(role) = self.role {
            self.run.spawn_worker(role);
        }
    }
}

/// Spawns a worker when another run frees a shared resource.
struct RunWaker(Weak<SharedRun>);

impl Wake for RunWaker {
    fn wake(self: Arc<Self>) {
        if let Some(run) = self.0.upgrade() {
            run.spawn_worker(Role::Inactive);
        }
    }
}

impl SharedRun {
    pub(super) fn spawn_worker(self: &Arc<Self>, role: Role) {
        let run = self.clone();
        self.spawn(async move {
            let mut next_slice = run_time_slice(run, role).await;
            if next_slice.is_some() {
                // Boxed, because most workers exit within one slice, and a smaller future spawns faster.
                Box::pin(continue_worker(next_slice.take())).await;
            }
        });
    }

    pub(super) fn create_waker(self: &Arc<Self>) -> Waker {
        Waker::from(Arc::new(RunWaker(Arc::downgrade(self))))
    }

    pub(super) fn create_context(self: &Arc<Self>) -> Context {
        Context::new(self.scope.clone(), self.clone())
    }

    /// Takes the worker of the pending attempt in `ctx` out of the pool, and replaces it if necessary.
    fn hand_off_jobs(self: &Arc<Self>, ctx: &Context) {
        let mut state = self.state.lock_spinning();
        _ = ctx.attempt_state.set(state.get_attempt_state(ctx.job.unit));
        // With a journal or shared resources, querying for a job needs the follow-up of a full step.
        let needs_replacement = !state.is_standalone || state.has_available_job();
        state.pool.active_count -= usize::from(!needs_replacement);
        drop(state);
        if needs_replacement {
            self.spawn_worker(Role::Active);
        }
    }

    /// Runs a condition, a `Bind` or `Collect` job, or a blocking attempt on this thread.
    fn run_synchronous_job(&self, ctx: &Context) -> JobResult {
        match ctx.job.kind {
            JobKind::Attempt => job::run_blocking_attempt(self.get_body(ctx.job.node), ctx),
            JobKind::Evaluate => job::evaluate_condition(&self.flow.program, ctx),
            JobKind::Bind => self.run_bind_job(ctx),
            JobKind::Lookup => unreachable!("only a cache worker takes a lookup"),
            JobKind::Collect => {
                let items = {
                    let state = &mut *self.lock();
                    state.values.take_item_outputs(&state.scheduler, ctx.job)
                };
                job::run_collect_job(&self.flow.program, ctx, items)
            }
        }
    }

    /// On a thread of the blocking pool, runs the attempt in `ctx` and each following synchronous job.
    /// With `returned`, that attempt has run, and only its check for the cache is left.
    fn run_blocking_worker(self: &Arc<Self>, mut ctx: Context, returned: Option<JobResult>) {
        let mut result = returned.map(|returned| self.check_cached_attempt(&ctx, returned));
        while self.take_synchronous_job(&mut ctx, &mut result) {
            result = Some(match self.run_synchronous_job(&ctx) {
                output if self.archive.is_none() => output,
                output if self.needs_cache_check(ctx.job, &output) => self.check_cached_attempt(&ctx, output),
                output => job::encode_output(&self.flow.program, &ctx, output),
            });
        }
    }

    /// Moves the attempt in `ctx` to the blocking pool, and gives the worker a new context.
    fn spawn_blocking_worker(self: &Arc<Self>, ctx: &mut Context, returned: Option<JobResult>) {
        let ctx = std::mem::replace(ctx, self.create_context());
        self.spawner.spawn_blocking(self.guard_closure(move |run| run.run_blocking_worker(ctx, returned)));
    }

    /// Reports `result`, and begins the next job. Without a `result`, the job in `ctx` is the next one.
    fn take_synchronous_job(self: &Arc<Self>, ctx: &mut Context, result: &mut Option<JobResult>) -> bool {
        self.name_items_if_needed(ctx, result);
        self.update_locked(self.clock.now(), self.state.lock_spinning(), |state| {
            let mut has_job = result.is_none();
            state.complete_job(&self.scope, ctx, result);
            while std::mem::take(&mut has_job) || state.take_job(self, ctx) {
                if ctx.job.kind == JobKind::Attempt && !self.is_blocking_attempt(ctx.job) {
                    state.queued_jobs.push_front(ctx.job);
                    break;
                }
                if ctx.job.kind != JobKind::Attempt || state.begin_job(&self.scope, ctx.job) {
                    return true;
                }
                state.release_inputs(ctx);
            }
            false
        })
    }
}

async fn continue_worker(mut next_slice: Option<(Arc<SharedRun>, Role)>) {
    while let Some((run, role)) = next_slice {
        tokio::task::yield_now().await;
        next_slice = run_time_slice(run, role).await;
    }
}

/// Runs jobs until the worker exits, or must yield. In that case it returns the next slice's arguments.
async fn run_time_slice(run: Arc<SharedRun>, role: Role) -> Option<(Arc<SharedRun>, Role)> {
    let mut ctx = run.create_context();
    let mut worker = Worker::new(role);
    let mut result = None;
    let mut poll_interval = MIN_POLL_INTERVAL;
    let mut waker = get_waker().await;
    loop {
        if run.cache.is_some()
            && let Some(returned) = result.take_if(|result| run.needs_cache_check(ctx.job, result))
        {
            run.spawn_blocking_worker(&mut ctx, Some(returned));
        }
        match worker.run_step(&run, &mut ctx, &mut result) {
            Action::Exit => return None,
            Action::Yield(role) => return Some((run, role)),
            Action::PollAgain { is_busy } => {
                spin_then_reschedule(poll_interval).await;
                waker = get_waker().await;
                poll_interval =
                    if is_busy { MAX_POLL_INTERVAL.min(2 * poll_interval) } else { MIN_POLL_INTERVAL };
            }
            Action::RunJob { .. } if ctx.job.kind != JobKind::Attempt => {
                result = Some(run.run_synchronous_job(&ctx))
            }
            Action::RunJob { .. } if run.is_blocking_attempt(ctx.job) => {
                run.spawn_blocking_worker(&mut ctx, None)
            }
            Action::RunJob { is_only_worker } => {
                if !is_only_worker {
                    worker.job_start = Some(run.clock.now());
                    poll_interval = MIN_POLL_INTERVAL;
                }
                let body = run.get_body(ctx.job.node);
                let span = job::create_span(&ctx);
                let mut attempt = pin!(None);
                let slot = Slot { attempt: attempt.as_mut(), waker: &waker, result: &mut result };
                job::poll_attempt(body, &ctx, span.as_deref(), slot);
                if result.is_none() {
                    worker = Worker::new(Role::Inactive);
                    run.hand_off_jobs(&ctx);
                    result = Some(job::await_attempt(body, &ctx, span.as_deref(), attempt).await);
                    waker = get_waker().await;
                }
            }
        }
    }
}

/// Call it again after each await, which may have moved an inline worker to another tokio task.
fn get_waker() -> impl Future<Output = Waker> {
    poll_fn(|cx| Poll::Ready(cx.waker().clone()))
}

/// Waits for a `duration` that is too short for tokio's timers, and then lets other tasks run.
async fn spin_then_reschedule(duration: Duration) {
    let start = RealInstant::now();
    while start.elapsed() < duration {
        std::hint::spin_loop();
    }
    // After `yield_now`, no other thread could steal this task while this thread ran a long job.
    let mut is_rescheduled = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut is_rescheduled, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
