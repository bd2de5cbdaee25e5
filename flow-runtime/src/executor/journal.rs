//! The thread that commits a durable run's log.

use std::sync::Arc;
use std::time::Duration;

use crate::attempt::CallParams;
use flow_core::model::TaskError;
use flow_core::model::journal::{Batch, Recorder};
use flow_core::view::LogReader;

use super::platform::{RealInstant, yield_thread};
use super::run_state::RunState;
use super::shared_run::SharedRun;
use crate::attempt::job::catch_panic;
use crate::durable::JournalWriter;

/// How long the thread spins for the results of the attempts that it released. Starting another
/// thread costs a large fraction of a commit.
const SPIN_TIMEOUT: Duration = Duration::from_micros(150);
/// On a busy machine, spinning yields the core for a whole time slice. A thread that loses this
/// much time does not spin for the next `SPIN_BACKOFF_COMMITS` commits.
const PREEMPTION_THRESHOLD: Duration = Duration::from_millis(1);
const SPIN_BACKOFF_COMMITS: u32 = 200;

impl RunState {
    fn get_writer(&mut self) -> &mut JournalWriter {
        self.writer.as_mut().expect("the run is durable")
    }

    pub(super) fn has_pending_batch(&self) -> bool {
        self.writer.as_ref().is_some_and(|writer| {
            let is_looking_up = self.cache.as_ref().is_some_and(|cache| cache.has_active_worker);
            writer.has_pending_batch(&self.scheduler, is_looking_up)
        })
    }

    /// Releases the attempts that waited for this commit. Returns whether to spin for their results.
    fn handle_commit(&mut self, committed_len: usize) -> bool {
        let queued_count = self.queued_jobs.len();
        self.get_writer().committed_len = committed_len;
        while let Some((_, job)) = self.get_writer().held_jobs.pop_front_if(|(len, _)| *len <= committed_len)
        {
            self.queued_jobs.push_back(job);
        }
        self.get_writer().spin_backoff = self.get_writer().spin_backoff.saturating_sub(1);
        self.queued_jobs.len() > queued_count && self.get_writer().spin_backoff == 0
    }

    /// Stops the run. `recorder` is kept, so the run stays owned until its attempts have stopped.
    fn handle_commit_failure(&mut self, error: TaskError, recorder: Box<dyn Recorder>) {
        let writer = self.get_writer();
        writer.failure = Some(error);
        writer.is_closed = true;
        writer.recorder = Some(recorder);
        let held_jobs = std::mem::take(&mut writer.held_jobs);
        self.scheduler.handle_stop();
        held_jobs.into_iter().for_each(|(_, job)| self.discard_job(job));
    }
}

impl SharedRun {
    /// Commits batches until none is pending.
    pub(super) fn write_journal(self: &Arc<Self>, mut recorder: Box<dyn Recorder>) {
        let run = Arc::downgrade(self);
        recorder.set_stop_check(Arc::new(move || run.upgrade().is_none_or(|run| run.is_stop_due())));
        loop {
            let (mut batch, call_params, log_len) = self.take_batch();
            let is_last = batch.outcome.is_some();
            let commit = || {
                if let Some((archive, reads)) = self.archive.as_ref().zip(self.scope.param_reads.as_ref()) {
                    archive.observer.annotate_transitions(&mut batch.transitions, &call_params, reads);
                }
                Ok(recorder.commit(batch)?)
            };
            if let Err(error) = catch_panic(commit).flatten() {
                return self.update(|state| state.handle_commit_failure(error, recorder));
            }
            if is_last {
                // This releases the run's ownership, which must precede any notification of its end.
                drop(recorder);
                return self.update(|state| {
                    state.get_writer().committed_len = log_len;
                    state.get_writer().is_closed = true;
                });
            }
            let should_spin = self.update(|state| state.handle_commit(log_len));
            match self.wait_for_batch(recorder, should_spin) {
                Some(kept) => recorder = kept,
                None => return,
            }
        }
    }

    fn is_stop_due(&self) -> bool {
        let state = self.lock();
        state.interruption.is_some() || state.scheduler.is_stop_due(self.clock.now())
    }

    /// Returns the batch, the result of `take_batch_params`, and the log length that it covers.
    fn take_batch(&self) -> (Batch, Vec<Option<Arc<CallParams>>>, usize) {
        let mut state = self.lock();
        let call_params = state.take_batch_params();
        let RunState { writer, scheduler, log_index, .. } = &mut *state;
        let graph = &self.scope.graph;
        let log_len = scheduler.log.entries.len();
        let reader = LogReader::new(graph, scheduler, log_index, self.scope.identity.started_at, log_len);
        (writer.as_mut().expect("the run is durable").take_batch(graph, &reader), call_params, log_len)
    }

    /// Returns `recorder` if a batch is pending. Otherwise it goes back to the run's state.
    fn wait_for_batch(
        self: &Arc<Self>,
        recorder: Box<dyn Recorder>,
        should_spin: bool,
    ) -> Option<Box<dyn Recorder>> {
        let spin_start = RealInstant::now();
        loop {
            let mut state = self.state.lock_spinning();
            if should_spin && spin_start.elapsed() > PREEMPTION_THRESHOLD {
                state.get_writer().spin_backoff = SPIN_BACKOFF_COMMITS;
            }
            if state.has_pending_batch() {
                return Some(recorder);
            }
            if !should_spin || spin_start.elapsed() >= SPIN_TIMEOUT {
                state.get_writer().recorder = Some(recorder);
                // An interrupted run waits for the recorder before it finishes.
                if state.interruption.is_some() {
                    self.unlock(state);
                }
                return None;
            }
            drop(state);
            yield_thread();
        }
    }
}
