//! Propagates the restarts of a resume. The items of a call take part as nested flows do.

use std::collections::{BTreeMap, BTreeSet};

use super::resume_options::{ResumeOptions, TaskChange};
use super::state::Scheduler;
use super::teardown::{Teardown, TeardownHistory};
use crate::graph::{Node, is_finally};
use crate::model::journal::{OnChange, Restart};
use crate::model::{Reason, RunStatus, TaskIndex, TaskStatus, UnitIndex};

/// A fixed-point computation: a restart only escalates, and implies restarts of related units. Its state is sparse,
/// so that the retry of a call costs no more than its contents.
pub(super) struct Planner<'a> {
    scheduler: &'a Scheduler,
    options: &'a ResumeOptions,
    pub restarts: BTreeMap<UnitIndex, Restart>,
    /// By task: the restart that has been propagated to the task's children.
    child_restarts: BTreeMap<UnitIndex, Restart>,
    running_units: BTreeSet<UnitIndex>,
    /// By `RunStage::to_usize`.
    running_stages: BTreeSet<usize>,
    /// Units that will run. The restart is `None` for a unit that is already pending.
    worklist: Vec<(UnitIndex, Option<Restart>)>,
    teardowns: TeardownHistory,
}

impl<'a> Planner<'a> {
    pub fn new(scheduler: &'a Scheduler, options: &'a ResumeOptions, units: &[UnitIndex]) -> Self {
        Self {
            scheduler,
            options,
            restarts: BTreeMap::new(),
            child_restarts: BTreeMap::new(),
            running_units: BTreeSet::new(),
            running_stages: BTreeSet::new(),
            worklist: Vec::new(),
            teardowns: TeardownHistory::new(scheduler, units),
        }
    }

    pub fn get_restart(&self, unit: UnitIndex) -> Option<Restart> {
        self.restarts.get(&unit).copied()
    }

    pub fn has_queued_restarts(&self) -> bool {
        !self.worklist.is_empty()
    }

    pub fn list_needed_teardowns(&self) -> Vec<Teardown> {
        self.teardowns.list_needed(self.scheduler, &self.running_units)
    }

    pub fn push_restarts(&mut self, units: impl IntoIterator<Item = UnitIndex>, restart: Restart) {
        self.worklist.extend(units.into_iter().map(|unit| (unit, Some(restart))));
    }

    /// Adds `unit` to the worklist, unless its own status and change allow its result to be kept.
    pub fn push_own_restart(&mut self, unit: UnitIndex) {
        let ResumeOptions { stored_status, tolerated, on_change, .. } = self.options;
        let state = self.scheduler.get_unit(unit);
        let change = self.options.get_change(self.scheduler.get_task_unit(unit));
        let was_unselected = self.scheduler.get_resume_state(unit).was_unselected;
        let restart = match (state.status, state.reason) {
            (TaskStatus::Pending, _) if state.attempts == 0 => return self.worklist.push((unit, None)),
            _ if change == TaskChange::Absent => Some(Restart::Reset),
            (TaskStatus::Pending, _) => None,
            (TaskStatus::Running | TaskStatus::Cancelling, _) => Some(Restart::Continue),
            (TaskStatus::Completed, _) => return,
            // The task may have items that completed before it was unselected.
            _ if was_unselected && matches!(change, TaskChange::Code | TaskChange::Version) => return,
            (_, Some(Reason::Skipped)) if change == TaskChange::Same => return,
            (_, Some(Reason::Skipped)) => Some(Restart::Reset),
            (_, Some(Reason::Requested))
                if *stored_status != Some(RunStatus::Completed) && !self.is_in_kept_call(unit) =>
            {
                Some(Restart::Retry)
            }
            // Under the new fingerprint, the stale completed items would appear current.
            _ if change == TaskChange::Inputs && self.scheduler.item_groups.contains_key(&unit) => {
                Some(Restart::Reset)
            }
            _ if tolerated.contains(&unit)
                && (change == TaskChange::Same || *on_change == OnChange::Keep) =>
            {
                return;
            }
            // An interrupted run continues as it would have, so a failure is kept unless the task changed.
            _ if stored_status.is_none() && change == TaskChange::Same => return,
            _ => Some(Restart::Retry),
        };
        self.worklist.push((unit, if change == TaskChange::Inputs { Some(Restart::Reset) } else { restart }));
    }

    /// Whether the timeout of a call cancelled `unit`, and that call's failure is kept.
    fn is_in_kept_call(&self, unit: UnitIndex) -> bool {
        self.scheduler.iter_containers(unit).any(|call| {
            let state = self.scheduler.get_unit(call);
            (state.status, state.reason) == (TaskStatus::Failed, Some(Reason::Timeout))
                && (self.options.stored_status.is_none() || self.options.tolerated.contains(&call))
        })
    }

    pub fn drain_worklist(&mut self) {
        while !self.worklist.is_empty() {
            while let Some((unit, restart)) = self.worklist.pop() {
                if let Some(restart) = restart {
                    self.propagate_restart(unit, restart);
                }
                if self.scheduler.is_selected(self.scheduler.get_node_index(unit))
                    && self.running_units.insert(unit)
                {
                    self.restart_prerequisites(unit);
                }
            }
            self.repeat_setups();
        }
    }

    /// Resets each needed setup whose declared teardown has run, but not the setup's children.
    fn repeat_setups(&mut self) {
        for Teardown { setup, is_declared, .. } in self.list_needed_teardowns() {
            if is_declared && self.restarts.insert(setup, Restart::Reset) < Some(Restart::Reset) {
                self.worklist.push((setup, None));
                self.push_restarts(self.scheduler.iter_members(setup), Restart::Reset);
            }
        }
    }

    /// Records `restart` for `unit`, and queues the restarts of its children, members and failed parents.
    fn propagate_restart(&mut self, unit: UnitIndex, restart: Restart) {
        let scheduler = self.scheduler;
        let has_failed = |&other: &UnitIndex| scheduler.get_unit(other).counts_as_failed();
        let child_restart = if restart == Restart::Recompute { restart } else { Restart::Reset };
        let escalates = Some(restart) > self.get_restart(unit);
        if restart == Restart::Retry
            && scheduler.has_teardown(unit)
            && self.options.get_change(unit) == TaskChange::Same
        {
            let children = scheduler.iter_children(unit).take_while(|_| escalates);
            self.push_restarts(
                children.filter(|&child| !scheduler.is_kept_descendant(unit, child)),
                child_restart,
            );
        } else if restart != Restart::Continue && Some(&child_restart) > self.child_restarts.get(&unit) {
            self.child_restarts.insert(unit, child_restart);
            self.push_restarts(scheduler.iter_children(unit), child_restart);
        }
        if escalates {
            self.restarts.insert(unit, restart);
            let has_timed_out = scheduler.get_unit(unit).reason == Some(Reason::Timeout);
            if restart.discards_state() {
                self.push_restarts(scheduler.iter_members(unit), restart);
            } else if restart == Restart::Retry && (has_timed_out || self.options.tolerated.contains(&unit)) {
                self.push_restarts(scheduler.iter_members(unit).filter(has_failed), restart);
            }
        }
        // Otherwise the task would be upstream-failed again, even by a tolerated failure.
        if restart == Restart::Retry && scheduler.get_unit(unit).reason == Some(Reason::UpstreamFailed) {
            let failed_parents = scheduler.iter_parents(unit).filter(has_failed);
            let kept_parents = failed_parents.filter(|parent| self.restarts.get(parent) < Some(&restart));
            self.worklist.extend(kept_parents.map(|parent| (parent, Some(restart))));
        }
    }

    /// Queues the transient inputs, the container and the `finally` tasks of `unit`, which will run.
    fn restart_prerequisites(&mut self, unit: UnitIndex) {
        let scheduler = self.scheduler;
        let container = scheduler.get_container(unit);
        // A recomputed flow has already propagated `Recompute` to its members and dependents.
        let is_recomputed = container.is_some_and(|flow| self.get_restart(flow) == Some(Restart::Recompute));
        let ended_container =
            container.filter(|&flow| scheduler.get_unit(flow).status.is_terminal() && !is_recomputed);
        if scheduler.get_task_unit(unit) != unit {
            return self.push_restarts(ended_container, Restart::Retry);
        }
        let stage = scheduler.get_stage(unit);
        if scheduler.get_node(unit).has_flag(Node::TRANSIENT_PARENT) {
            let node = scheduler.get_node_index(unit);
            let edges =
                scheduler.graph.transient_inputs.range((node, TaskIndex(0))..=(node, TaskIndex::NONE));
            let inputs = edges.map(|&(_, parent)| stage.instance.to_unit(parent));
            let lost_inputs =
                inputs.filter(|&parent| scheduler.get_unit(parent).status == TaskStatus::Completed);
            self.push_restarts(lost_inputs, Restart::Recompute);
        }
        if self.running_stages.insert(stage.to_usize()) && !is_recomputed {
            self.push_restarts(ended_container, Restart::Retry);
            if !is_finally(stage.index) {
                self.push_restarts(scheduler.iter_stage(stage.to_pair()[1]), Restart::Reset);
            }
        }
    }
}
