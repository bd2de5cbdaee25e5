//! The driver's main entry points. Each handler settles all ended units before it returns.

use super::instance_table::RunStage;
use super::job::{Effect, Job, JobKind, Outcome};
use super::state::{Scheduler, StopCause};
use crate::model::{Reason, RunStatus, TaskStatus, UnitIndex};

impl Scheduler {
    /// Skips the unselected nodes, and makes the root nodes ready.
    pub fn start(&mut self) {
        self.skip_unselected(None);
        self.open_stage(RunStage::ROOT);
        self.propagate_changes();
    }

    /// Skips the pending tasks that are not selected: those inside `flow`, or else all outside instances.
    pub(super) fn skip_unselected(&mut self, flow: Option<UnitIndex>) {
        let Some(selection) = self.selection.clone() else { return };
        let instance_item = flow.and_then(|flow| self.get_flow_instance(flow)?.get_item());
        for unit in self.list_units(flow) {
            let state = self.get_unit(unit);
            if state.status == TaskStatus::Pending
                && state.as_item().is_none()
                && self.get_instance(unit).get_item() == instance_item
                && !selection.contains(self.get_node_index(unit))
            {
                self.cancel_pending(unit, Reason::Skipped);
                self.log.entries.mark_unselected();
            }
        }
    }

    /// Ends `job`. Returns whether the job produced a value that is the unit's output.
    pub fn handle_outcome(&mut self, job: Job, outcome: Outcome) -> bool {
        if matches!(job.kind, JobKind::Attempt | JobKind::Collect) && matches!(outcome, Outcome::Done) {
            return self.handle_value(&job);
        }
        self.release_job(&job);
        match job.kind {
            // The unit was cancelled during the job, and the retry of a call has restarted it.
            JobKind::Evaluate | JobKind::Bind
                if job.get_restart_count() != self.get_resume_state(job.unit).restart_count => {}
            JobKind::Evaluate => self.apply_condition(job.unit, outcome),
            JobKind::Bind => self.apply_binding(job.unit, outcome),
            JobKind::Attempt | JobKind::Collect => self.end_incomplete_job(job, outcome),
            JobKind::Lookup => unreachable!("a lookup ends with `handle_lookup`"),
        }
        self.propagate_changes();
        false
    }

    /// The fast path of `handle_outcome`, for an `Attempt` or `Collect` job that produced a value.
    #[inline(always)]
    pub fn handle_value(&mut self, job: &Job) -> bool {
        self.release_job(job);
        let is_accepted = self.get_unit(job.unit).status == TaskStatus::Running;
        if is_accepted {
            let state = self.set_status(job.unit, TaskStatus::Completed, None, 0);
            self.clear_timer(job.unit);
            self.settle_unit(job.unit, state);
        } else {
            self.end_incomplete_job(*job, Outcome::Done);
        }
        self.propagate_changes();
        is_accepted
    }

    /// Returns whether `poll_effect` would return an effect.
    #[inline]
    pub fn has_effects(&self) -> bool {
        !self.effects.is_empty()
    }

    /// Removes and returns the oldest effect.
    #[inline]
    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    #[inline]
    pub(super) fn propagate_changes(&mut self) {
        if !self.settle_queue.is_empty() || self.is_fail_fast_pending {
            self.drain_settle_queue();
        }
        if self.status != RunStatus::Running {
            debug_assert!(self.ready.is_empty(), "a node is ready after the run ended");
            debug_assert!(self.resources.is_unused(), "resources are held after the run ended");
        }
    }

    fn drain_settle_queue(&mut self) {
        loop {
            while let Some(unit) = self.settle_queue.pop_front() {
                self.settle_unit(unit, *self.get_unit(unit));
            }
            // Stopping last lets the descendants of the failure end as `UpstreamFailed`.
            if !std::mem::take(&mut self.is_fail_fast_pending) || !self.stop_run(StopCause::FailFast) {
                return;
            }
        }
    }
}
