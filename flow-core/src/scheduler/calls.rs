//! The start, the time limits and the result of a *flow unit*: a call without `for_each`, or an item of one with it.

use super::job::{Effect, JobKind, Outcome};
use super::roles::Role;
use super::state::{Scheduler, StopCause};
use super::unit::Flags;
use crate::model::{Reason, TaskError, TaskIndex, TaskStatus, UnitIndex};

impl Scheduler {
    /// Makes each of `calls` start with a `JobKind::Bind` job, as one with `for_each` or `retries` always does.
    pub fn enable_bindings(&mut self, calls: impl IntoIterator<Item = TaskIndex>) {
        calls.into_iter().for_each(|call| self.roles.mark_bound(call));
    }

    /// Begins an attempt of `call`, which has no `for_each`.
    pub(super) fn begin_call(&mut self, call: UnitIndex) {
        if self.has_role(self.get_node_index(call), Role::BOUND) {
            self.push_auxiliary_job(JobKind::Bind, call);
        } else {
            self.open_flow(call);
        }
    }

    /// Applies the `outcome` of a `Bind` job, unless `flow` was cancelled in the meantime.
    pub(super) fn apply_binding(&mut self, flow: UnitIndex, outcome: Outcome) {
        if self.get_unit(flow).status != TaskStatus::Pending {
            return;
        }
        match outcome {
            Outcome::Failed(reason, error) => {
                self.add_instance(flow);
                self.set_status(flow, TaskStatus::Running, None, 0);
                self.fail_unit(flow, reason, error);
            }
            _ => self.open_flow(flow),
        }
    }

    fn open_flow(&mut self, flow: UnitIndex) {
        self.add_instance(flow);
        self.set_status(flow, TaskStatus::Running, None, 0);
        self.skip_unselected(Some(flow));
        if !self.is_simulated && !self.start_time_limits(flow) {
            self.interrupt_flow(flow);
        }
        self.open_stage(self.get_flow_stage(flow).expect("the unit runs a flow"));
    }

    /// Cancels the tasks of `flow`, whose time is up. Its alerts and its `finally` tasks still run.
    pub(super) fn interrupt_flow(&mut self, flow: UnitIndex) {
        let stage = self.get_flow_stage(flow).expect("the unit runs a flow");
        if self.has_unsettled_members(stage) {
            self.set_status(flow, TaskStatus::Cancelling, Some(Reason::Timeout), 0);
            self.cancel_stage(stage, StopCause::FailFast);
        }
    }

    /// Ends the attempt of `flow`, whose members are all settled. `cause` is the root cause of an untolerated member.
    pub(super) fn end_flow(&mut self, flow: UnitIndex, cause: Option<UnitIndex>) {
        let state = *self.get_unit(flow);
        if state.status.is_terminal() {
            // The flow ended before the run was resumed, or before an enclosing call was retried.
            self.settle_queue.push_back(flow);
        } else {
            self.clear_timer(flow);
            // A tolerated failure of the output task still leaves the flow without an output.
            let output =
                self.get_output_unit(flow).filter(|&output| self.get_unit(output).counts_as_failed());
            match cause.or(output.map(|output| self.log.get_root_cause(output))) {
                _ if state.reason == Some(Reason::Timeout) => {
                    self.fail_flow(flow, Reason::Timeout, TaskError::new(self.format_timeout(flow)), true);
                }
                Some(cause) if self.get_unit(cause).status == TaskStatus::Failed => {
                    let error = TaskError::new(format!("its task `{}` failed", self.format_name(cause)));
                    let can_retry = self.get_policy(flow).retries > 0 && !self.has_fatal_error(cause);
                    self.log.causes.insert(flow, cause);
                    self.fail_flow(flow, Reason::Error, error, can_retry);
                }
                _ if state.status == TaskStatus::Cancelling => self.cancel_flow(flow, Reason::Requested),
                // The other items continue, so a cancelled one must count against `min_success`.
                Some(cause) if state.has_any(Flags::ITEM) => {
                    let error =
                        TaskError::new(format!("its task `{}` was cancelled", self.format_name(cause)));
                    self.fail_unit(flow, Reason::Error, error);
                }
                Some(_) => self.cancel_flow(flow, Reason::Requested),
                None => self.complete_flow(flow),
            }
        }
        let node = self.get_node_index(flow);
        if self.has_role(node, Role::BOUND) {
            self.effects.push_back(Effect::Unbind(flow));
        }
        if self.get_unit(flow).status == TaskStatus::Completed
            && flow == node.into()
            && self.get_output_unit(flow).is_none()
            && !self.has_role(node, Role::SHARES_OUTPUT)
        {
            self.effects.push_back(Effect::Complete(node));
        }
    }

    /// Completes `flow`, unless its output task was skipped.
    fn complete_flow(&mut self, flow: UnitIndex) {
        let is_skipped = |&output: &UnitIndex| self.get_unit(output).status != TaskStatus::Completed;
        let Some(output) = self.get_output_unit(flow).filter(is_skipped) else {
            return self.end_unit(flow, TaskStatus::Completed, None);
        };
        let policy = self.get_policy(flow);
        if policy.for_each && policy.min_success.is_none() && self.is_output_selected(flow) {
            let message = format!(
                "its output task `{}` was skipped: set `min_success` on the call to allow items without an output",
                self.get_id(output)
            );
            self.fail_unit(flow, Reason::Error, TaskError::new(message));
        } else {
            self.cancel_flow(flow, Reason::Skipped);
        }
    }

    /// Returns `false` if `unit` is a call that the run enters only to reach tasks other than its output.
    pub(super) fn is_output_selected(&self, unit: UnitIndex) -> bool {
        let get_output = |&node: &TaskIndex| self.graph.get_output_task(node);
        std::iter::successors(Some(self.get_node_index(unit)), get_output).all(|node| self.is_selected(node))
    }

    /// Ends `unit`, which is running or cancelling and has no attempt to interrupt.
    pub(super) fn cancel_flow(&mut self, unit: UnitIndex, reason: Reason) {
        if self.get_unit(unit).status == TaskStatus::Running {
            self.set_status(unit, TaskStatus::Cancelling, Some(reason), 0);
        }
        self.end_unit(unit, TaskStatus::Cancelled, Some(reason));
    }

    fn fail_flow(&mut self, flow: UnitIndex, reason: Reason, error: TaskError, can_retry: bool) {
        if !can_retry {
            return self.fail_unit(flow, reason, error);
        }
        self.retry_or_fail(self.create_job(JobKind::Attempt, flow), reason, error);
        if self.get_unit(flow).status == TaskStatus::Pending {
            self.log.causes.remove(&flow);
            self.restart_members(flow);
        }
    }

    fn has_fatal_error(&self, unit: UnitIndex) -> bool {
        self.log.find_last_error(unit).is_some_and(TaskError::is_fatal)
    }
}
