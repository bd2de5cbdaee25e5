//! Tasks with `approval`.
//!
//! A unit whose rule and condition are satisfied is *held* until it has a decision. It stays `Pending`,
//! and each request and decision is a log entry with an `ApprovalStep`.

use std::collections::BTreeMap;

use super::approval_state::ApprovalState;
use super::entries::Entry;
use super::resume_options::{ResumeOptions, TaskChange};
use super::state::Scheduler;
use crate::model::journal::Restart;
use crate::model::time::{NEVER, Nanos, to_nanos};
use crate::model::{
    ApprovalRequest, ApprovalStep, Decision, Reason, TaskError, TaskStatus, UnitIndex, Verdict,
};

const NO_APPROVER: &str = "it needs approval, but nothing can approve this run: give the run a store, or \
                           start it with `Run::start` and call `RunHandle::approve`";

impl Scheduler {
    /// Makes each unit that would wait for approval fail instead, because no decision can arrive.
    pub fn refuse_approvals(&mut self) {
        self.approvals.has_no_approver = true;
    }

    /// Returns the state of the unit `name`, if it has a request or a decision.
    pub fn get_approval(&self, name: &str) -> Option<&ApprovalState> {
        self.approvals.states.get(self.approvals.units_by_name.get(name)?)
    }

    /// Returns the name of each unit that awaits a decision, with the log index of its request.
    pub fn list_approval_requests(&self) -> Vec<(String, u32)> {
        let describe = |(&unit, state): (&UnitIndex, &ApprovalState)| match *state {
            ApprovalState::Requested { entry_index, .. } => Some((self.format_name(unit), entry_index)),
            ApprovalState::Decided(_) => None,
        };
        self.approvals.states.iter().filter_map(describe).collect()
    }

    /// Applies `decision` to the unit `name`. Returns `false`, and changes nothing, unless it awaits one.
    pub fn handle_decision(&mut self, name: &str, decision: Decision) -> bool {
        if !matches!(self.get_approval(name), Some(ApprovalState::Requested { .. })) {
            return false;
        }
        let unit = self.approvals.units_by_name[name];
        self.log_approval_step(unit, ApprovalStep::Decided(decision));
        if self.approvals.held_units.remove(&unit) {
            self.clear_timer(unit);
            self.schedule_unit(unit);
            self.propagate_changes();
        }
        true
    }

    /// Attaches `step` to the last log entry, and updates the state of that entry's unit.
    pub fn attach_approval_step(&mut self, step: ApprovalStep) {
        let entry_index = self.log.len() - 1;
        let Entry { unit, at, .. } = self.log.entries.get(entry_index);
        match &step {
            ApprovalStep::Requested(request) if request.is_repeated => {}
            ApprovalStep::Requested(request) => {
                let since = at.saturating_sub(request.elapsed);
                self.approvals.states.insert(unit, ApprovalState::Requested { since, entry_index });
                self.approvals.units_by_name.insert(self.format_name(unit), unit);
            }
            ApprovalStep::Decided(decision) => {
                self.approvals.states.insert(unit, ApprovalState::Decided(decision.clone()));
            }
            ApprovalStep::Lapsed => _ = self.approvals.states.remove(&unit),
        }
        self.log.approvals.insert(entry_index, step);
    }

    /// Returns whether `unit` must not run now: it is then held, or has failed.
    pub(super) fn hold_for_approval(&mut self, unit: UnitIndex) -> bool {
        let policy = self.graph.get_policy(self.locate_unit(unit).0);
        if !policy.approval || self.is_simulated {
            return false;
        }
        let limit = policy.deadline.map_or(NEVER, to_nanos);
        let since = match self.approvals.states.get(&unit) {
            Some(ApprovalState::Decided(decision)) if decision.verdict == Verdict::Approved => return false,
            Some(ApprovalState::Decided(decision)) => {
                self.fail_unstarted_unit(unit, Reason::Rejected, decision.to_string());
                return true;
            }
            Some(&ApprovalState::Requested { since, .. }) => since,
            None if self.approvals.has_no_approver => {
                self.fail_unstarted_unit(unit, Reason::Error, NO_APPROVER.to_owned());
                return true;
            }
            None => {
                self.log_request(unit, self.now, false);
                self.now
            }
        };
        self.approvals.held_units.insert(unit);
        self.set_timer(unit, since.saturating_add(limit));
        true
    }

    pub(super) fn is_held_for_approval(&self, unit: UnitIndex) -> bool {
        self.approvals.held_units.contains(&unit)
    }

    /// Fails the held `unit`, whose deadline has passed.
    pub(super) fn expire_request(&mut self, unit: UnitIndex) {
        let limit = self.graph.get_policy(self.locate_unit(unit).0).deadline.unwrap_or_default();
        let limit = humantime::format_duration(limit);
        let message = format!("missed its deadline of {limit} while it awaited approval");
        self.fail_unstarted_unit(unit, Reason::Timeout, message);
    }

    /// Withdraws the request, if any, of `unit`, which made the last log entry.
    #[inline]
    pub(super) fn withdraw_request(&mut self, unit: UnitIndex) {
        if matches!(self.approvals.states.get(&unit), Some(ApprovalState::Requested { .. })) {
            self.approvals.held_units.remove(&unit);
            self.attach_approval_step(ApprovalStep::Lapsed);
        }
    }

    /// Withdraws the requests that a resume repeated inside the `for_each` task `task`, which ended before it
    /// started its items again.
    pub(super) fn withdraw_item_requests(&mut self, task: UnitIndex) {
        if self.approvals.states.is_empty() {
            return;
        }
        let mut units: Vec<_> = self.get_item_units(task).collect();
        while let Some(unit) = units.pop() {
            if self.get_unit(unit).status == TaskStatus::Pending
                && matches!(self.approvals.states.get(&unit), Some(ApprovalState::Requested { .. }))
            {
                self.log_approval_step(unit, ApprovalStep::Lapsed);
            }
            units.extend(self.iter_members(unit));
        }
    }

    /// Drops the state of `unit` unless it outlasts `restart`. Only an approval outlasts `Restart::Retry`.
    pub(super) fn restart_approval(&mut self, unit: UnitIndex, restart: Restart) {
        let is_approved = matches!(
            self.approvals.states.get(&unit),
            Some(ApprovalState::Decided(Decision { verdict: Verdict::Approved, .. }))
        );
        if restart.discards_state() || (restart == Restart::Retry && !is_approved) {
            self.approvals.states.remove(&unit);
        }
    }

    /// Returns each of `units` and of their items that has a request or a decision, and whether that was for
    /// another definition, or for inputs that
    /// `restarts` makes again.
    pub(super) fn list_outdated_approvals(
        &self,
        restarts: &BTreeMap<UnitIndex, Restart>,
        options: &ResumeOptions,
        units: &[UnitIndex],
    ) -> BTreeMap<UnitIndex, bool> {
        let is_reset = |task: UnitIndex| restarts.get(&task).is_some_and(|restart| restart.discards_state());
        let is_outdated = |task: UnitIndex| {
            !self.get_policy(task).approval
                || options.get_change(task) != TaskChange::Same
                || is_reset(task)
                || self.iter_parents(task).any(is_reset)
        };
        let tasks = units.iter().take_while(|_| !self.approvals.states.is_empty());
        let units = tasks.flat_map(|&task| self.get_item_units(task).chain([task]));
        let requested = units.filter(|unit| self.approvals.states.contains_key(unit));
        requested.map(|unit| (unit, is_outdated(self.get_task_unit(unit)))).collect()
    }

    /// Drops the state of each unit whose list was discarded.
    pub(super) fn remove_discarded_approvals(&mut self) {
        let mut states = std::mem::take(&mut self.approvals.states);
        states.retain(|&unit, _| !self.is_discarded(unit));
        self.approvals.states = states;
    }

    /// After the restarts of a resume, lapses the outdated `units`, and repeats every other request.
    pub(super) fn resume_approvals(&mut self, units: BTreeMap<UnitIndex, bool>) {
        for (unit, is_outdated) in units {
            let Some(state) = self.approvals.states.get(&unit).cloned() else { continue };
            match state {
                _ if self.is_discarded(unit) => _ = self.approvals.states.remove(&unit),
                _ if self.get_unit(unit).status != TaskStatus::Pending => {}
                _ if is_outdated => self.log_approval_step(unit, ApprovalStep::Lapsed),
                ApprovalState::Requested { since, .. } => self.log_request(unit, since, true),
                ApprovalState::Decided(_) => {}
            }
        }
    }

    fn log_request(&mut self, unit: UnitIndex, since: Nanos, is_repeated: bool) {
        let deadline = self.graph.get_policy(self.locate_unit(unit).0).deadline.map(to_nanos);
        let request = ApprovalRequest { elapsed: self.now - since, deadline, is_repeated };
        self.log_approval_step(unit, ApprovalStep::Requested(request));
    }

    fn log_approval_step(&mut self, unit: UnitIndex, step: ApprovalStep) {
        debug_assert_eq!(self.get_unit(unit).status, TaskStatus::Pending);
        self.apply_entry(Entry { at: self.now, unit, status: TaskStatus::Pending, reason: None, note: 0 });
        self.attach_approval_step(step);
    }

    fn fail_unstarted_unit(&mut self, unit: UnitIndex, reason: Reason, message: String) {
        self.clear_timer(unit);
        self.set_status(unit, TaskStatus::Running, None, 0);
        self.fail_unit(unit, reason, TaskError::new(message));
    }
}
