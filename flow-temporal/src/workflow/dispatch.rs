//! Schedules an activity for each of the driver's jobs, and reports the results to the driver.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Mutex;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use flow_core::model::UnitIndex;
use flow_core::scheduler::JobKind;
use flow_runtime::TaskError;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde::Serialize;
use temporalio_common::RetryPolicy;
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, TimeoutType, TimerOptions,
    WorkflowCancellationToken, WorkflowContext,
};

use super::state::{WorkflowState, lock_state};
use crate::host::activities::Activities;
use crate::job::JobReport;
use crate::messages::{ActivityResult, format_cores_queue};
use crate::objects::MAX_INLINE_PAYLOAD_BYTES;

/// Temporal stalls a workflow with over 2,000 pending activities, and rejects a workflow task of over 4 MB.
const MAX_PENDING_ACTIVITIES: usize = 500;
const MAX_PENDING_BYTES: usize = 1 << 20;
/// Temporal terminates a workflow whose history exceeds 50 MB.
const MAX_HISTORY_BYTES: usize = 20 << 20;
/// Workers enforce the time limits of tasks, but Temporal requires a timeout too. It also caps timers.
const MAX_TIMEOUT: Duration = Duration::from_secs(10 * 365 * 24 * 3_600);
/// Doubles each time that a worker declines the job, at most `MAX_DOUBLINGS` times.
const INITIAL_ADMISSION_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_DOUBLINGS: u32 = 5;
/// How many workers a condition or an item collection may lose. The scheduler counts those of attempts.
const MAX_AUXILIARY_ATTEMPTS: u32 = 3;

pub fn get_time<W>(ctx: &WorkflowContext<W>) -> SystemTime {
    ctx.workflow_time().expect("a running workflow has a time")
}

#[derive(Clone, Copy)]
struct QueuedJob {
    unit: UnitIndex,
    decline_count: u32,
}

struct PendingActivity<'a> {
    job: QueuedJob,
    input_bytes: usize,
    token: WorkflowCancellationToken,
    result: LocalBoxFuture<'a, ActivityResult>,
}

struct Timer<'a> {
    due: SystemTime,
    token: WorkflowCancellationToken,
    fired: LocalBoxFuture<'a, ()>,
}

struct Dispatcher<'a, W> {
    ctx: &'a WorkflowContext<W>,
    /// In the order of scheduling.
    activities: Vec<PendingActivity<'a>>,
    /// Open jobs without an activity.
    queued_jobs: VecDeque<QueuedJob>,
    timer: Option<Timer<'a>>,
    history_bytes: usize,
}

/// Returns when the run has ended, or when the workflow must be continued as new.
pub async fn dispatch_jobs<W>(ctx: &WorkflowContext<W>, state: &Mutex<WorkflowState>) {
    let queued_jobs =
        lock_state(state).driver.open_jobs.keys().map(|&unit| QueuedJob { unit, decline_count: 0 }).collect();
    let mut dispatcher =
        Dispatcher { ctx, activities: Vec::new(), queued_jobs, timer: None, history_bytes: 0 };
    let mut cancelled = pin!(ctx.cancelled().fuse());
    let mut results = Vec::new();
    let mut should_stop = ctx.cancellation_token().is_cancelled();
    let mut fired_at = None;
    loop {
        {
            let state = &mut *lock_state(state);
            state.driver.handle_time(get_time(ctx).max(fired_at.unwrap_or(SystemTime::UNIX_EPOCH)));
            for (job, result) in results.drain(..) {
                dispatcher.handle_result(state, job, result);
            }
            if should_stop {
                state.driver.handle_stop();
            }
            if !dispatcher.update_activities(state) {
                return;
            }
        }
        poll_fn(|cx| {
            dispatcher.activities.retain_mut(|activity| {
                activity.result.poll_unpin(cx).map(|result| results.push((activity.job, result))).is_pending()
            });
            should_stop = cancelled.poll_unpin(cx).is_ready();
            fired_at = dispatcher
                .timer
                .take_if(|timer| timer.fired.poll_unpin(cx).is_ready())
                .map(|timer| timer.due);
            if should_stop || fired_at.is_some() || !results.is_empty() {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }
}

impl<W> Dispatcher<'_, W> {
    fn handle_result(&mut self, state: &mut WorkflowState, job: QueuedJob, result: ActivityResult) {
        self.history_bytes += measure_payload(&result);
        match result {
            ActivityResult::Declined => {
                self.queued_jobs.push_back(QueuedJob { decline_count: job.decline_count + 1, ..job })
            }
            ActivityResult::Ran { report, output, bytes_moved } => {
                state.bytes_moved += bytes_moved;
                state.complete_job(job.unit, report, output);
            }
        }
    }

    /// Schedules and cancels activities, and sets the timer. Returns whether this history continues.
    fn update_activities(&mut self, state: &mut WorkflowState) -> bool {
        while let Some(index) =
            self.queued_jobs.iter().position(|job| !state.driver.should_continue(job.unit))
        {
            let job = self.queued_jobs.remove(index).expect("the index is in range");
            state.complete_job(job.unit, JobReport::LOST, None);
        }
        // An activity cannot outlive its history. So a half-full history ends when no activity is
        // pending, and a full one schedules no more.
        let exceeds_fraction = |divisor: u32| {
            self.ctx.history_length() >= state.tuning.history_limit / divisor
                || self.history_bytes >= MAX_HISTORY_BYTES / divisor as usize
        };
        if exceeds_fraction(2) && self.activities.is_empty() {
            return false;
        }
        if !exceeds_fraction(1) {
            self.schedule_activities(state);
        }
        for PendingActivity { job, token, .. } in &self.activities {
            if !token.is_cancelled() && !state.driver.should_continue(job.unit) {
                token.cancel();
            }
        }
        if state.driver.has_ended() {
            return false;
        }
        state.driver.get_next_timer().into_iter().for_each(|due| self.set_timer(due));
        true
    }

    fn schedule_activities(&mut self, state: &mut WorkflowState) {
        let mut pending_bytes: usize = self.activities.iter().map(|activity| activity.input_bytes).sum();
        while self.activities.len() < MAX_PENDING_ACTIVITIES
            && pending_bytes < MAX_PENDING_BYTES
            && let Some(job) = self
                .queued_jobs
                .pop_front()
                .or_else(|| Some(QueuedJob { unit: state.driver.poll_job()?, decline_count: 0 }))
        {
            pending_bytes += self.schedule_activity(state, job);
        }
    }

    /// Returns the size of the activity's input.
    fn schedule_activity(&mut self, state: &mut WorkflowState, job: QueuedJob) -> usize {
        let QueuedJob { unit, decline_count } = job;
        let (preferred_queue, tolerance) =
            (decline_count == 0).then(|| state.find_preferred_queue(unit)).flatten().unzip();
        let tolerance = tolerance.map(|tolerance| tolerance.min(MAX_TIMEOUT));
        let backoff = INITIAL_ADMISSION_TIMEOUT * 2_u32.pow(decline_count.min(MAX_DOUBLINGS));
        let input = state.create_activity_input(unit, tolerance.unwrap_or(backoff));
        let cores_queue = (input.job.cpu_cores > 0).then(|| format_cores_queue(self.ctx.task_queue()));
        let max_attempts = if input.job.kind == JobKind::Attempt || tolerance.is_some() {
            1
        } else {
            MAX_AUXILIARY_ATTEMPTS
        };
        let task_id = state.driver.graph.get_id(input.job.node);
        let label = if unit == input.job.node.into() {
            task_id.to_owned()
        } else {
            format!("{task_id}[{}]", input.job.item)
        };
        let token = WorkflowCancellationToken::new();
        let options = ActivityOptions::with_start_to_close_timeout(MAX_TIMEOUT)
            .maybe_task_queue(preferred_queue.or(cores_queue))
            .maybe_schedule_to_start_timeout(tolerance)
            .heartbeat_timeout(state.tuning.heartbeat_timeout)
            .retry_policy(RetryPolicy::builder().maximum_attempts(max_attempts).build())
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            .cancellation_token(token.clone())
            .activity_id(format!("{label:.80} #{unit}"));
        let input_bytes = measure_payload(&input);
        let result = self.ctx.execute_activity(Activities::run_job, input, options.build());
        let result = result.map(|result| result.unwrap_or_else(convert_error)).boxed_local();
        self.activities.push(PendingActivity { job, input_bytes, token, result });
        self.history_bytes += input_bytes;
        input_bytes
    }

    /// Keeps an earlier timer, which is harmless and costs fewer events than a replacement.
    fn set_timer(&mut self, due: SystemTime) {
        if self.timer.as_ref().is_some_and(|timer| timer.due <= due) {
            return;
        }
        let delay = due
            .duration_since(get_time(self.ctx))
            .unwrap_or_default()
            .clamp(Duration::from_millis(1), MAX_TIMEOUT);
        let token = WorkflowCancellationToken::new();
        let fired = self.ctx.timer(TimerOptions::builder(delay).cancellation_token(token.clone()).build());
        if let Some(previous) = self.timer.replace(Timer { due, token, fired: fired.map(drop).boxed_local() })
        {
            previous.token.cancel();
        }
    }
}

fn convert_error(error: ActivityExecutionError) -> ActivityResult {
    match error.as_timeout().map(|timeout| timeout.timeout_type()) {
        Some(TimeoutType::ScheduleToStart) => ActivityResult::Declined,
        None if !matches!(error, ActivityExecutionError::Cancelled(_)) => {
            JobReport::from_error(TaskError::new(error)).into()
        }
        _ => JobReport::LOST.into(),
    }
}

/// An upper bound on the bytes that `message` adds to the history.
fn measure_payload(message: &impl Serialize) -> usize {
    serde_json::to_vec(message).map_or(0, |bytes| bytes.len()).min(MAX_INLINE_PAYLOAD_BYTES)
}
