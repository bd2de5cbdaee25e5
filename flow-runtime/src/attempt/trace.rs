//! The `tracing` span and the log of an attempt. `flow-files` implements the log, so that the runtime needs
//! neither a subscriber nor file I/O.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use flow_core::model::TaskError;
use tracing::Span;
use tracing::level_filters::LevelFilter;
use tracing::span::Entered;

use super::context::Context;
use super::scope::RunScope;

/// The log of one attempt. Calls of `enter` and `exit` nest on each thread.
pub trait AttemptLog: Send + Sync {
    /// This thread begins to run the attempt's code.
    fn enter(self: Arc<Self>);

    fn exit(&self);
}

/// How the process keeps logs.
pub struct LogHooks {
    /// Returns `None` if the attempt's run has no directory.
    pub open_log: fn(&Context) -> Option<Arc<dyn AttemptLog>>,
    /// Adds the source location to the error of a panic that this thread has just caught.
    pub locate_panic: fn(TaskError) -> TaskError,
}

pub static LOG_HOOKS: OnceLock<LogHooks> = OnceLock::new();

pub struct AttemptTrace {
    span: Span,
    log: Option<Arc<dyn AttemptLog>>,
}

/// Calls `AttemptLog::exit` on drop.
struct LogGuard<'a>(&'a dyn AttemptLog);

impl Drop for LogGuard<'_> {
    fn drop(&mut self) {
        self.0.exit();
    }
}

fn enter_log(log: &Arc<dyn AttemptLog>) -> LogGuard<'_> {
    log.clone().enter();
    LogGuard(&**log)
}

pub(super) struct TraceGuard<'a> {
    _span: Entered<'a>,
    _log: Option<LogGuard<'a>>,
}

impl AttemptTrace {
    #[cold]
    fn new(ctx: &Context) -> Self {
        let log = LOG_HOOKS.get().and_then(|hooks| (hooks.open_log)(ctx));
        // A span belongs to the log that is current when the span is created.
        let guard = log.as_ref().map(enter_log);
        let span = tracing::info_span!(
            parent: &ctx.get_scope().span,
            "task",
            task_id = ctx.task_id(),
            item = ctx.get_item_index(),
            attempt = ctx.attempt(),
            trace_id = ctx.trace_id()
        );
        drop(guard);
        Self { span, log }
    }

    #[inline(never)]
    pub(super) fn enter(&self) -> TraceGuard<'_> {
        TraceGuard { _log: self.log.as_ref().map(enter_log), _span: self.span.enter() }
    }
}

/// The attempt's `task` span and its log. They are boxed so that `None` costs one word.
#[inline]
pub fn create_span(ctx: &Context) -> Option<Box<AttemptTrace>> {
    let is_traced = LevelFilter::current() >= LevelFilter::INFO || LOG_HOOKS.get().is_some();
    is_traced.then(|| Box::new(AttemptTrace::new(ctx)))
}

/// What identifies the log of an attempt, beside its task id and attempt number.
pub struct LogOrigin<'a> {
    pub scope: &'a Arc<RunScope>,
    /// The directory that the run's journal has for it.
    pub run_directory: Option<&'a Arc<Path>>,
    pub item: Option<usize>,
    /// Whether the attempt may run several times under one number.
    pub is_polled: bool,
}

impl<'a> LogOrigin<'a> {
    /// `None` if `ctx` is detached.
    pub fn new(ctx: &'a Context) -> Option<Self> {
        let scope = &ctx.run.as_ref()?.scope;
        let is_polled = ctx.get_policy().poll_interval.is_some();
        Some(Self {
            scope,
            run_directory: scope.run_directory.as_ref(),
            item: ctx.get_item_index(),
            is_polled,
        })
    }
}
