//! The two stages of each flow in a run (its tasks, then its `finally` tasks), and the result of the run.

use super::instance_table::RunStage;
use super::state::{Scheduler, StopCause};
use super::timers::RUN_TIMER;
use super::unit::Flags;
use crate::graph::is_finally;
use crate::model::{Reason, RunStatus, TaskStatus, UnitIndex};

impl Scheduler {
    pub(super) fn open_stage(&mut self, stage: RunStage) {
        debug_assert!(!self.stages[stage.to_usize()].is_open, "{stage:?} was opened twice");
        self.stages[stage.to_usize()].is_open = true;
        if self.graph.stages[stage.index as usize].members.is_empty() {
            self.close_stage(stage);
        } else {
            self.unblock_members(stage);
        }
    }

    fn unblock_members(&mut self, stage: RunStage) {
        for &node in &self.graph.clone().stages[stage.index as usize].members {
            let member = stage.instance.to_unit(node);
            let state = &mut self.units[member];
            state.flags -= Flags::AWAITS_STAGE;
            if state.unsettled_parents == 0 || state.has_any(Flags::HAS_RULE | Flags::REPLAYED) {
                self.evaluate_task(member);
            }
        }
    }

    #[inline]
    pub(super) fn settle_stage_member(&mut self, stage: RunStage, counts_as_failed: bool) {
        if counts_as_failed {
            let [first_stage, _] = stage.to_pair();
            self.failing_flows.insert(first_stage.to_usize(), first_stage);
        }
        let state = &mut self.stages[stage.to_usize()];
        state.unsettled_count -= 1;
        if state.unsettled_count == 0 && state.is_open {
            self.close_stage(stage);
        }
    }

    fn close_stage(&mut self, stage: RunStage) {
        let [first_stage, finally_stage] = stage.to_pair();
        if is_finally(stage.index) { self.close_flow(first_stage) } else { self.open_stage(finally_stage) }
    }

    /// Returns the regular tasks of the flow of `unit`, if `unit` is a `finally` task.
    pub fn iter_previous_stage(&self, unit: UnitIndex) -> impl Iterator<Item = UnitIndex> {
        self.is_finally_task(unit)
            .then(|| self.iter_stage(self.get_stage(unit).to_pair()[0]))
            .into_iter()
            .flatten()
    }

    pub(super) fn has_unsettled_members(&self, stage: RunStage) -> bool {
        self.stages[stage.to_usize()].unsettled_count > 0
    }

    /// The outcome of a flow in which `cause` is the worst untolerated failure or cancellation.
    fn decide_status(&self, cause: Option<UnitIndex>) -> RunStatus {
        match (self.stop_cause, cause) {
            (Some(StopCause::Deadline | StopCause::FailFast), _) => RunStatus::Failed,
            (_, Some(cause)) if self.get_unit(cause).status == TaskStatus::Failed => RunStatus::Failed,
            (None, None) => RunStatus::Completed,
            _ => RunStatus::Cancelled,
        }
    }

    /// The outcome of the innermost flow whose `finally` contains `unit`, if no further task fails.
    /// `Running` for a unit outside every `finally`.
    pub fn predict_flow_status(&mut self, unit: impl Into<UnitIndex>) -> RunStatus {
        let get_stage = |unit| self.get_stage(self.get_task_unit(unit));
        let stage = self.iter_containers(unit.into()).map(get_stage).find(|stage| is_finally(stage.index));
        let Some([stage, _]) = stage.map(RunStage::to_pair) else { return RunStatus::Running };
        if self.get_stage_owner(stage).is_some_and(|flow| self.get_unit(flow).reason == Some(Reason::Timeout))
        {
            return RunStatus::Failed;
        }
        let has_failure = self.failing_flows.contains_key(&stage.to_usize());
        let cause = if has_failure { self.classify_failures(stage) } else { None };
        self.decide_status(cause)
    }

    /// Ends the flow whose first stage is `stage`, once all its members are settled.
    fn close_flow(&mut self, stage: RunStage) {
        debug_assert!(self.iter_stage(stage).all(|task| self.get_unit(task).status.is_terminal()));
        let cause =
            self.failing_flows.remove(&stage.to_usize()).and_then(|stage| self.classify_failures(stage));
        if let Some(flow) = self.get_stage_owner(stage) {
            return self.end_flow(flow, cause);
        }
        debug_assert!(self.timers.iter().all(|&(_, unit)| unit == RUN_TIMER), "a timer outlives the run");
        self.timers.clear();
        self.status = self.decide_status(cause);
    }

    /// If `flow` runs a flow and ended before its first stage opened, cancels its members with the matching reason.
    pub(super) fn cancel_unstarted_flow(&mut self, flow: UnitIndex) {
        let Some(stage) = self.get_flow_stage(flow).filter(|stage| !self.stages[stage.to_usize()].is_open)
        else {
            return;
        };
        let reason = match self.get_unit(flow).status {
            TaskStatus::Failed => Reason::UpstreamFailed,
            _ => self.get_unit(flow).reason.expect("a cancelled flow has a reason"),
        };
        for member in Vec::from_iter(self.iter_members(flow)) {
            if self.get_unit(member).status == TaskStatus::Pending {
                if reason == Reason::UpstreamFailed {
                    self.log.causes.insert(member, self.log.get_root_cause(flow));
                }
                self.cancel_pending(member, reason);
            }
        }
        stage.to_pair().into_iter().for_each(|stage| self.unblock_members(stage));
    }
}
