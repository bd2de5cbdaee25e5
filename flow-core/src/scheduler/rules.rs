//! Settles ended units, and evaluates the rules of their dependents.
//!
//! A task keeps only counts and flags of its parents' results, so the result of its rule does not
//! depend on the order in which the parents ended.

use super::instance_table::RunStage;
use super::job::{Effect, JobKind, Outcome};
use super::roles::Role;
use super::state::Scheduler;
use super::unit::{Flags, Unit};
use crate::graph::Node;
use crate::model::{Grace, Reason, Rule, TaskErrorExt, TaskStatus, UnitIndex};

impl Scheduler {
    /// Notifies the dependents and the stage of `unit`, which has ended in `state`.
    #[inline(always)]
    pub(super) fn settle_unit(&mut self, unit: UnitIndex, state: Unit) {
        debug_assert!(state.status.is_terminal() && !state.has_any(Flags::CANCELLED_EARLY), "{state:?}");
        if let Some((task, _)) = state.as_item() {
            return self.settle_item(task, unit, state.status);
        }
        let instance = self.get_instance(unit);
        let index = instance.to_node(unit);
        let is_completed = state.status == TaskStatus::Completed;
        let child_flags = if is_completed { Flags::empty() } else { self.settle_incomplete_task(unit) };
        let data = self.graph.get_node(index);
        for edge in self.graph.children.get_range(index) {
            let child = instance.to_unit(self.graph.children.items[edge]);
            let child_state = &mut self.units[child];
            debug_assert!(child_state.unsettled_parents > 0, "a parent of unit {child} was settled twice");
            child_state.unsettled_parents -= 1;
            child_state.completed_parents += u32::from(is_completed);
            child_state.flags |= child_flags;
            if child_state.unsettled_parents == 0 || child_state.has_any(Flags::HAS_RULE) {
                self.evaluate_task(child);
            }
        }
        if data.has_flag(Node::TRANSIENT | Node::TRANSIENT_PARENT) {
            self.free_outputs(unit);
        }
        self.settle_stage_member(RunStage { index: data.stage, instance }, state.counts_as_failed());
    }

    /// Returns the flag for the dependents of `task`, which failed or was cancelled.
    fn settle_incomplete_task(&mut self, task: UnitIndex) -> Flags {
        // The retry of a call keeps the completed items.
        if self.get_policy(task).for_each && !self.has_role(self.get_node_index(task), Role::RETRIED) {
            self.effects.push_back(Effect::Free(task));
        }
        if self.get_policy(task).for_each {
            self.withdraw_item_requests(task);
        }
        self.cancel_unstarted_flow(task);
        if self.get_unit(self.log.get_root_cause(task)).status == TaskStatus::Failed {
            self.check_fail_fast(task);
        }
        match self.get_unit(task).counts_as_failed() {
            true if self.get_policy(task).allow_failure => Flags::PARENT_FAILURE_ALLOWED,
            true => {
                if self.has_teardown(task) {
                    self.fail_kept_dependents(task);
                }
                Flags::PARENT_FAILED
            }
            false => Flags::PARENT_SKIPPED,
        }
    }

    /// Frees the transient outputs whose last reader was `task`, and that of `task` if no reader is left.
    fn free_outputs(&mut self, task: UnitIndex) {
        self.settled_reader_counts.resize(self.units.len(), 0);
        let instance = self.get_instance(task);
        let index = instance.to_node(task);
        let producers = self.graph.parents.get(index).iter().copied().chain([index]);
        for producer in producers.filter(|&producer| self.graph.get_node(producer).has_flag(Node::TRANSIENT))
        {
            let unit = instance.to_unit(producer);
            let count = &mut self.settled_reader_counts[unit];
            *count += u32::from(unit != task);
            let is_unreferenced = *count > 0 && *count as usize == self.graph.children.get(producer).len();
            // A producer that is still running needs the outputs of its items.
            if is_unreferenced && self.units[unit].status.is_terminal() {
                self.effects.push_back(Effect::Free(unit));
            }
        }
    }

    /// Decides whether `task` runs, if enough of its parents are settled.
    #[inline(always)]
    pub(super) fn evaluate_task(&mut self, task: UnitIndex) {
        let parent_flags = Flags::PARENT_FAILED | Flags::PARENT_SKIPPED;
        let own_flags = Flags::AWAITS_STAGE | Flags::HAS_RULE | Flags::DECIDED | Flags::CANCELLED_EARLY;
        let state = self.get_unit(task);
        if state.has_any(parent_flags | own_flags) {
            self.evaluate_rule(task);
        } else if state.unsettled_parents == 0 {
            self.accept_task(task);
        }
    }

    fn evaluate_rule(&mut self, task: UnitIndex) {
        if self.get_unit(task).has_any(Flags::AWAITS_STAGE) {
            return;
        }
        let rule = self.get_policy(task).rule;
        let parent_count = self.graph.parents.get_range(self.get_node_index(task)).len() as u32;
        let state = &mut self.units[task];
        if matches!(rule, Rule::AtLeast(quorum, _) if state.completed_parents >= quorum.compute_required_count(parent_count).max(1))
        {
            state.flags |= Flags::QUORUM_MET;
        }
        if state.has_any(Flags::REPLAYED) {
            if state.has_any(Flags::AWAITS_SETUP) && state.unsettled_parents > 0 {
                return;
            }
            state.flags -= Flags::REPLAYED;
            let has_started = !matches!(state.reason, Some(Reason::Skipped | Reason::UpstreamFailed));
            return match self.get_flow_stage(task).filter(|_| has_started) {
                Some(stage) => self.open_stage(stage),
                None => self.settle_queue.push_back(task),
            };
        }
        let all_settled = state.unsettled_parents == 0;
        if all_settled && state.has_any(Flags::CANCELLED_EARLY) {
            state.flags -= Flags::CANCELLED_EARLY;
            return self.settle_queue.push_back(task);
        }
        if state.has_any(Flags::DECIDED) {
            return;
        }
        let state = *state;
        let failed = state.has_any(Flags::PARENT_FAILED);
        let failure_allowed = state.has_any(Flags::PARENT_FAILURE_ALLOWED);
        let should_run = match rule {
            Rule::AllSuccess => all_settled && !failed && !state.has_any(Flags::PARENT_SKIPPED),
            Rule::NoneFailed => all_settled && !failed && (state.completed_parents > 0 || failure_allowed),
            Rule::AnyFailed => failed || failure_allowed,
            Rule::AllDone => all_settled,
            Rule::AtLeast(_, grace) => {
                state.has_any(Flags::QUORUM_MET) && (all_settled || self.poll_grace(task, grace))
            }
        };
        if should_run {
            self.clear_timer(task);
            self.accept_task(task);
        } else if all_settled && (failed || (failure_allowed && matches!(rule, Rule::AtLeast(..)))) {
            self.mark_upstream_failed(task, failed);
        } else if all_settled {
            self.cancel_pending(task, Reason::Skipped);
        }
    }

    /// Returns whether `task`, whose quorum is met, may start now. Otherwise starts the timer of `grace`.
    fn poll_grace(&mut self, task: UnitIndex, grace: Grace) -> bool {
        let Grace::For(grace) = grace else { return false };
        if !self.get_unit(task).has_any(Flags::HAS_TIMER) {
            self.set_timer(task, self.get_due_time(grace));
        }
        // If the inputs are frozen, the grace period elapsed before the run was resumed.
        grace.is_zero() || self.log.left_out.contains_key(&task)
    }

    fn mark_upstream_failed(&mut self, task: UnitIndex, ignore_allowed_failures: bool) {
        let is_cause = |&parent: &UnitIndex| {
            self.get_unit(parent).counts_as_failed()
                && !(ignore_allowed_failures && self.get_policy(parent).allow_failure)
        };
        let causes = self.iter_parents(task).filter(is_cause).map(|parent| self.log.get_root_cause(parent));
        // A failure takes precedence over a cancellation, which needs no fix and does not trigger `fail_fast`.
        let cause = causes.min_by_key(|&cause| self.get_unit(cause).status != TaskStatus::Failed);
        self.log.causes.insert(task, cause.expect("a parent failed"));
        self.cancel_pending(task, Reason::UpstreamFailed);
    }

    /// Continues with `task`, whose rule is satisfied.
    #[inline(always)]
    pub(super) fn accept_task(&mut self, task: UnitIndex) {
        let state = &mut self.units[task];
        state.flags |= Flags::DECIDED;
        if state.attempts == 0 && !state.has_any(Flags::COMPOUND) {
            self.insert_ready(task);
        } else if self.get_node(task).has_flag(Node::CONDITIONAL | Node::FOR_EACH) {
            self.push_auxiliary_job(JobKind::Evaluate, task);
        } else {
            self.schedule_unit(task);
        }
    }

    /// Applies the `outcome` of an `Evaluate` job, unless `task` was cancelled in the meantime.
    pub(super) fn apply_condition(&mut self, task: UnitIndex, outcome: Outcome) {
        if self.get_unit(task).status != TaskStatus::Pending {
            return;
        }
        match outcome {
            Outcome::Done => self.schedule_unit(task),
            Outcome::Items(item_count) => self.start_items(task, item_count),
            Outcome::Skip | Outcome::Dropped => self.cancel_pending(task, Reason::Skipped),
            Outcome::Failed(reason, error) => {
                self.set_status(task, TaskStatus::Running, None, 0);
                self.fail_unit(task, reason, error.add_context("its condition failed".to_owned()));
            }
        }
    }

    /// Takes the pending task or item `unit` to its next step: approval, lookup, retry delay or attempt.
    pub(super) fn schedule_unit(&mut self, unit: UnitIndex) {
        if self.hold_for_approval(unit) {
            return;
        }
        if self.is_cached(self.locate_unit(unit).0) {
            self.queue_lookup(unit);
        } else if let Some(due) = self.get_resume_state(unit).retry_at {
            self.set_timer(unit, due);
        } else {
            self.requeue_unit(unit);
        }
    }
}
