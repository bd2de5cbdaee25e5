//! Which failures a flow tolerates.

use super::instance_table::RunStage;
use super::state::Scheduler;
use super::unit::Flags;
use crate::graph::is_finally;
use crate::model::{Reason, Rule, TaskIndex, TaskStatus, UnitIndex};

impl Scheduler {
    /// Returns whether the run can complete despite the failure of `unit`. The result is final once the
    /// unit's flow has ended; before that, call `update_tolerated` first.
    pub fn is_tolerated(&self, unit: UnitIndex) -> bool {
        self.is_tolerated_within(unit, None)
    }

    /// As `is_tolerated`, but ignores `flow` and its containers.
    pub(super) fn is_tolerated_within(&self, unit: UnitIndex, flow: Option<UnitIndex>) -> bool {
        let absorbs_failure = |unit: UnitIndex| {
            self.get_unit(unit).has_any(Flags::TOLERATED)
                || self.get_unit(unit).status == TaskStatus::Completed
                || self.get_policy(unit).allow_failure
        };
        // The run fails because of a unit that missed the run's deadline, even one with `allow_failure`.
        self.get_unit(unit).counts_as_failed()
            && !self.get_unit(unit).has_any(Flags::MISSED_DEADLINE)
            && self
                .iter_containers(unit)
                .take_while(|&container| Some(container) != flow)
                .any(absorbs_failure)
    }

    /// Marks the failures that are already certain to be tolerated, in flows that have not ended.
    pub fn update_tolerated(&mut self) {
        for stage in Vec::from_iter(self.failing_flows.values().copied()) {
            if stage.to_pair().into_iter().any(|stage| self.has_unsettled_members(stage)) {
                self.classify_failures(stage);
            }
        }
    }

    /// Whether `node` has `allow_failure`, or has dependents and `child_tolerates` is true of each.
    ///
    /// Only selected dependents in the same stage count, so a `finally` task cannot hide a failure.
    fn is_failure_allowed(&self, node: TaskIndex, child_tolerates: impl FnMut(TaskIndex) -> bool) -> bool {
        let graph = &self.graph;
        let counts = |&child: &TaskIndex| {
            graph.get_node(child).stage == graph.get_node(node).stage && self.is_selected(child)
        };
        let mut children = graph.children.get(node).iter().copied().filter(counts).peekable();
        graph.get_policy(node).allow_failure || (children.peek().is_some() && children.all(child_tolerates))
    }

    /// Returns, for each node, whether its failure can never be tolerated.
    pub(super) fn find_intolerable_nodes(&self) -> Vec<bool> {
        let mut is_intolerable = vec![true; self.graph.nodes.len()];
        // The stages of a nested flow follow the stage that lists the flow.
        for stage in &self.graph.stages {
            let flow_is_intolerable = stage.owner.is_none_or(|flow| {
                let policy = self.graph.get_policy(flow);
                is_intolerable[flow] && policy.retries == 0 && policy.min_success.is_none()
            });
            for &node in stage.members.iter().rev() {
                let may_tolerate = |child: TaskIndex| match self.graph.get_policy(child).rule {
                    Rule::AtLeast(..) => true,
                    Rule::AllSuccess | Rule::NoneFailed => !is_intolerable[child],
                    Rule::AnyFailed | Rule::AllDone => false,
                };
                is_intolerable[node] = flow_is_intolerable && !self.is_failure_allowed(node, may_tolerate);
            }
        }
        is_intolerable
    }

    /// Marks the tolerated members of the flow whose first stage is `stage`. Returns the root cause of an
    /// untolerated member: the first that failed, or else one that was cancelled.
    pub(super) fn classify_failures(&mut self, stage: RunStage) -> Option<UnitIndex> {
        let graph = self.graph.clone();
        let mut worst_cause = None;
        for node in graph.iter_members(stage.index).rev() {
            let task = stage.instance.to_unit(node);
            let child_tolerates = |child: TaskIndex| {
                let child = self.get_unit(stage.instance.to_unit(child));
                child.has_any(Flags::QUORUM_MET)
                    || (child.reason == Some(Reason::UpstreamFailed) && child.has_any(Flags::TOLERATED))
            };
            if !self.get_unit(task).counts_as_failed() {
                continue;
            }
            if self.is_failure_allowed(node, child_tolerates) {
                self.units[task].flags |= Flags::TOLERATED;
                continue;
            }
            let get_severity = |&unit: &UnitIndex| {
                (self.get_unit(unit).status == TaskStatus::Failed, !is_finally(self.get_node(unit).stage))
            };
            worst_cause =
                worst_cause.into_iter().chain([self.log.get_root_cause(task)]).max_by_key(get_severity);
        }
        worst_cause
    }
}
