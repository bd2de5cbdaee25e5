//! The part of a run that is behind its lock: the scheduler, and the executor's bookkeeping.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use flow_core::codec::Value;
use flow_core::model::{RunStatus, TaskError, UnitIndex};
use flow_core::scheduler::{Effect, Job, SLOTS, Scheduler};
use flow_core::view::{LogIndex, LogReader};

use super::cache_state::CacheState;
use super::resources::RunAllocation;
use super::worker_pool::WorkerPool;
use crate::attempt::{AttemptState, CancelLevel, RunScope, RunValues};
use crate::durable::JournalWriter;

#[derive(Clone, Copy, PartialEq)]
pub enum RunPhase {
    Active,
    /// One thread is releasing the run's resources, outside the lock.
    Finalizing,
    /// Observers may see the result.
    Finished,
}

pub struct RunState {
    pub scheduler: Scheduler,
    pub(super) pool: WorkerPool,
    /// This run's share of the resources of its `Runner`.
    pub(super) allocation: Option<Box<RunAllocation>>,
    pub writer: Option<Box<JournalWriter>>,
    /// `Some` if the run has cached tasks.
    pub(super) cache: Option<Box<CacheState>>,
    /// Whether the scheduler alone decides: the run has no `writer` and no `allocation`.
    pub(super) is_standalone: bool,
    /// Jobs that the scheduler has started and that no worker has taken.
    pub(super) queued_jobs: VecDeque<Job>,
    pub values: RunValues,
    /// By unit. Empty until there is one.
    pub(super) attempt_states: Vec<Option<Arc<AttemptState>>>,
    /// Values to drop after the lock is released, since `Drop` is the author's code.
    pub(super) deferred_drops: Vec<Box<dyn Send>>,
    pub(super) log_index: LogIndex,
    /// Woken at the next event.
    pub event_wakers: Vec<Waker>,
    /// Woken at `RunPhase::Finished`.
    pub completion_waker: Option<Waker>,
    /// Keeps the store's decisions coming, until it is dropped.
    pub(super) decision_watch: Option<Box<dyn Send>>,
    pub(super) has_timer_task: bool,
    pub phase: RunPhase,
    /// Why the run was ended before its tasks were.
    pub interruption: Option<TaskError>,
}

impl RunState {
    /// The pool counts one worker, which the caller must provide.
    #[inline]
    pub fn new(scheduler: Scheduler, allocation: Option<RunAllocation>) -> Box<Self> {
        Box::new(Self {
            scheduler,
            pool: WorkerPool::with_first_worker(),
            allocation: allocation.map(Box::new),
            writer: None,
            cache: None,
            is_standalone: false,
            queued_jobs: VecDeque::new(),
            values: RunValues::default(),
            attempt_states: Vec::new(),
            deferred_drops: Vec::new(),
            log_index: LogIndex::default(),
            event_wakers: Vec::new(),
            completion_waker: None,
            decision_watch: None,
            has_timer_task: false,
            phase: RunPhase::Active,
            interruption: None,
        })
    }

    /// The number of log entries that observers may see.
    pub fn get_visible_len(&self) -> usize {
        self.writer.as_ref().map_or(self.scheduler.log.entries.len(), |writer| writer.committed_len)
    }

    pub fn create_reader<'a>(&'a mut self, scope: &'a RunScope, log_len: usize) -> LogReader<'a> {
        LogReader::new(&scope.graph, &self.scheduler, &mut self.log_index, scope.identity.started_at, log_len)
    }

    pub fn get_journal_failure(&self) -> Option<&TaskError> {
        self.writer.as_ref()?.failure.as_ref()
    }

    /// The status that observers see.
    pub fn get_status(&self) -> RunStatus {
        match self.get_journal_failure().or(self.interruption.as_ref()) {
            _ if self.phase != RunPhase::Finished => RunStatus::Running,
            Some(_) => RunStatus::Failed,
            None => self.scheduler.get_status(),
        }
    }

    pub(super) fn is_scheduling(&self) -> bool {
        self.scheduler.get_status() == RunStatus::Running && self.interruption.is_none()
    }

    /// Whether no task will start and the journal will commit nothing more.
    pub(super) fn can_finalize(&self) -> bool {
        let is_writer_done = |writer: &JournalWriter| {
            writer.is_closed || (self.interruption.is_some() && !writer.is_writing())
        };
        let is_cache_done = |cache: &CacheState| !cache.is_committing || self.interruption.is_some();
        !self.is_scheduling()
            && self.cache.as_deref().is_none_or(is_cache_done)
            && self.writer.as_deref().is_none_or(is_writer_done)
    }

    /// Aborts every attempt, and lets nothing more start or be committed.
    pub(super) fn interrupt(&mut self, cause: TaskError) {
        if let Some(writer) = &mut self.writer {
            writer.failure.get_or_insert_with(|| cause.clone());
        }
        self.interruption = Some(cause);
        self.scheduler.handle_stop();
        self.scheduler.set_limit(SLOTS, 0);
        self.attempt_states.iter().flatten().for_each(|state| state.raise_level(CancelLevel::Forced));
    }

    pub(super) fn get_attempt_state(&mut self, unit: UnitIndex) -> Arc<AttemptState> {
        if self.attempt_states.len() <= unit.to_usize() {
            self.attempt_states.resize(unit.to_usize() + 1, None);
        }
        self.attempt_states[unit].get_or_insert_default().clone()
    }

    /// Applies the scheduler's pending effects. Returns whether one may have woken a tokio task.
    pub(super) fn apply_effects(&mut self, scope: &RunScope) -> bool {
        let mut may_have_woken = false;
        while let Some(effect) = self.scheduler.poll_effect() {
            may_have_woken |= matches!(effect, Effect::Signal(_) | Effect::Abort(_));
            match effect {
                Effect::Signal(unit) => self.get_attempt_state(unit).raise_level(CancelLevel::Requested),
                Effect::Abort(unit) => self.get_attempt_state(unit).raise_level(CancelLevel::Forced),
                Effect::Complete(flow) => _ = scope.outputs[flow].call_once(|| Value::new(())),
                Effect::Free(task) => self.deferred_drops.push(Box::new(self.values.remove_outputs(task))),
                Effect::Unbind(flow) => self.end_call(flow),
            }
        }
        may_have_woken
    }
}
