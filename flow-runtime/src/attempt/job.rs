//! Runs the author's code for one job, and catches its panics. Never call it under the run's lock.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::run_values::ItemOutputs;
use flow_core::codec::Value;
use flow_core::model::{Reason, TaskError, TaskErrorExt, TaskIndex};
use flow_core::scheduler::{Job, Outcome};

use super::body::{Attempt, Body, JobResult, Slot};
use super::context::Context;
use super::environment::AttemptEnvironment;
use super::program::Program;
use super::scope::RunScope;
use super::state::CancelLevel;
pub use super::trace::create_span;
use super::trace::{AttemptTrace, LOG_HOOKS};

/// Each item costs about 100 bytes of bookkeeping.
const MAX_ITEM_COUNT: usize = 100_000_000;

#[inline(always)]
pub fn catch_panic<T>(code: impl FnOnce() -> T) -> Result<T, TaskError> {
    catch_unwind(AssertUnwindSafe(code)).map_err(convert_panic)
}

#[cold]
fn convert_panic(payload: Box<dyn Any + Send>) -> TaskError {
    let mut error = TaskError::from_panic(&*payload);
    if let Some(hooks) = LOG_HOOKS.get() {
        error = (hooks.locate_panic)(error);
    }
    // The payload's own `Drop` may panic, and so may that of the next payload.
    catch_unwind(AssertUnwindSafe(|| drop(payload))).unwrap_or_else(std::mem::forget);
    error
}

/// Masks the secrets in `error`, and traces it. Call it inside the attempt's span.
#[cold]
fn report_error(ctx: &Context, error: &mut TaskError) {
    ctx.get_scope().secrets.mask_error(error);
    if !error.is_not_ready() {
        tracing::warn!(error = format!("{error:#}"), "the attempt failed");
    }
}

pub(crate) fn report_failure(ctx: &Context, reason: Reason, mut error: TaskError) -> JobResult {
    report_error(ctx, &mut error);
    JobResult::from_error(reason, error)
}

/// The context of a job whose `inputs`, which are sorted by node, are not in `RunScope::outputs`.
pub fn create_context(
    scope: Arc<RunScope>,
    environment: Arc<dyn AttemptEnvironment>,
    job: Job,
    inputs: Vec<(TaskIndex, Arc<Value>)>,
) -> Context {
    Context { job, inputs, ..Context::new(scope, environment) }
}

/// Polls the attempt in `slot`. If `slot` is empty, it starts one from `body`.
#[inline(always)]
pub fn poll_attempt<'a>(
    body: &'a dyn Body,
    ctx: &'a Context,
    span: Option<&AttemptTrace>,
    slot: Slot<'_, 'a>,
) {
    let _entered = span.map(AttemptTrace::enter);
    let Slot { attempt, waker, result } = slot;
    let slot = Slot { attempt, waker, result: &mut *result };
    let polled = match slot.attempt.is_none() {
        true => catch_panic(move || body.start(ctx, slot)),
        false => catch_panic(move || slot.poll()),
    };
    if let Err(panic) = polled {
        *result = Some(JobResult::from_error(Reason::Panic, panic));
    }
    match result {
        Some(JobResult::Value(output)) => ctx.restore_exact_output(output),
        Some(JobResult::NoValue(Outcome::Failed(_, error))) => report_error(ctx, error),
        _ => {}
    }
}

/// Polls `attempt` until it returns or reaches `CancelLevel::Forced`. If it is `None`, it starts one.
pub async fn await_attempt<'a>(
    body: &'a dyn Body,
    ctx: &'a Context,
    span: Option<&AttemptTrace>,
    mut attempt: Pin<&mut Option<Attempt<'a>>>,
) -> JobResult {
    let state = ctx.get_attempt_state();
    let mut forced = pin!(state.wait_for_level(CancelLevel::Forced));
    let mut was_just_polled = attempt.is_some();
    let result = poll_fn(|cx| {
        let mut result = None;
        if attempt.is_none()
            || (!std::mem::take(&mut was_just_polled) && !state.has_level(CancelLevel::Forced))
        {
            poll_attempt(
                body,
                ctx,
                span,
                Slot { attempt: attempt.as_mut(), waker: cx.waker(), result: &mut result },
            );
        }
        if result.is_some() { Poll::Ready(result) } else { forced.as_mut().poll(cx).map(|()| None) }
    });
    result.await.unwrap_or_else(|| {
        let _entered = span.map(AttemptTrace::enter);
        match catch_panic(|| attempt.set(None)) {
            Ok(()) => JobResult::NoValue(Outcome::Dropped),
            Err(panic) => report_failure(ctx, Reason::Panic, panic),
        }
    })
}

/// Runs the attempt of a plain `fn` on this thread.
pub fn run_blocking_attempt(body: &dyn Body, ctx: &Context) -> JobResult {
    let mut result = None;
    let span = create_span(ctx);
    poll_attempt(
        body,
        ctx,
        span.as_deref(),
        Slot { attempt: pin!(None), waker: Waker::noop(), result: &mut result },
    );
    result.expect("a plain function does not await")
}

/// Evaluates the task's condition and, if it holds, counts the task's items.
pub fn evaluate_condition(program: &Program, ctx: &Context) -> JobResult {
    let node = ctx.job.node;
    let evaluate = || {
        if !program.conditions.get(&node).map_or(Ok(true), |condition| condition(ctx))? {
            return Ok(Outcome::Skip);
        }
        if !program.graph.get_policy(node).for_each {
            return Ok(Outcome::Done);
        }
        match program.bodies[node].count_items(ctx) {
            None => Ok(Outcome::Skip),
            Some(count @ ..=MAX_ITEM_COUNT) => Ok(Outcome::Items(count as u32)),
            Some(count) => {
                Err(format!("its list has {count} items, and the limit is {MAX_ITEM_COUNT}").into())
            }
        }
    };
    match catch_panic(evaluate) {
        Ok(Ok(outcome)) => JobResult::NoValue(outcome),
        Ok(Err(error)) => report_failure(ctx, Reason::Error, error),
        Err(panic) => report_failure(ctx, Reason::Panic, panic),
    }
}

/// Collects the outputs of the task's items into its own output.
pub fn run_collect_job(program: &Program, ctx: &Context, items: ItemOutputs) -> JobResult {
    let node = ctx.job.node;
    let take_value = |shared: Arc<Value>| {
        Arc::try_unwrap(shared).or_else(|shared| {
            let codec = program.get_codec(node, true).expect("the output of a flow is not transient");
            codec.decode_output(&codec.encode_output(&shared)?.text)
        })
    };
    let collect = || {
        let items = match items {
            ItemOutputs::Owned(items) => items,
            ItemOutputs::Shared(items) => {
                items.into_iter().map(|item| item.map(take_value).transpose()).collect::<Result<_, _>>()?
            }
        };
        Ok(program.bodies[node].collect_items(items))
    };
    match catch_panic(collect) {
        Ok(Ok(value)) => JobResult::Value(value),
        Ok(Err(error)) => report_failure(ctx, Reason::Error, error),
        Err(panic) => report_failure(ctx, Reason::Panic, panic),
    }
}

/// Adds the journal's encoding to a `JobResult::Value`. A value that cannot be stored fails its task.
pub fn encode_output(program: &Program, ctx: &Context, result: JobResult) -> JobResult {
    let JobResult::Value(value) = result else { return result };
    let Some(codec) = program.get_codec(ctx.job.node, ctx.get_item_index().is_some()) else {
        return JobResult::Value(value);
    };
    let encoded = catch_panic(|| codec.encode_output(&value)).flatten();
    match encoded.and_then(|output| ctx.get_scope().secrets.check_storable(output)) {
        Ok(output) => JobResult::Encoded(Box::new((value, ctx.get_scope().secrets.redact_output(output)))),
        Err(error) => {
            _ = catch_panic(|| drop(value));
            let error = TaskError::fatal(error.add_context("its output cannot be stored".to_owned()));
            report_failure(ctx, Reason::Error, error)
        }
    }
}
