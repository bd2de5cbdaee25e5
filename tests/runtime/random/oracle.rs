//! The expected outcome of each task and of the run, computed from the rules without a clock.
//!
//! Which tasks a cancel reached depends on timing, so only that fact is read from the report.

use flow_runtime::{Quorum, Reason, Rule, RunReport, RunStatus, TaskReport, TaskStatus};

use super::flow_spec::{Fault, FlowSpec, TaskBehavior, TaskKind, TaskSpec};
use crate::support::ReportExt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Completed,
    Skipped,
    Failed,
    UpstreamFailed,
    Cancelled,
}

impl Outcome {
    pub fn from_report(task: &TaskReport) -> Self {
        match (task.status, task.reason) {
            (TaskStatus::Completed, None) => Self::Completed,
            (TaskStatus::Failed, Some(_)) => Self::Failed,
            (TaskStatus::Cancelled, Some(Reason::Skipped)) => Self::Skipped,
            (TaskStatus::Cancelled, Some(Reason::UpstreamFailed)) => Self::UpstreamFailed,
            (TaskStatus::Cancelled, Some(Reason::Requested)) => Self::Cancelled,
            other => panic!("`{}` has no valid terminal state: {other:?}", task.task_id),
        }
    }

    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Completed | Self::Skipped)
    }
}

pub fn get_required_count(quorum: Quorum, total: usize) -> usize {
    match quorum {
        Quorum::Count(count) => count as usize,
        Quorum::Percent(percent) => (total * percent as usize).div_ceil(100),
    }
}

/// Whether a parent's failure counts against a task with this rule.
fn blocks_dependent(rule: Rule, (outcome, allowed): (Outcome, bool)) -> bool {
    outcome.is_failure() && !(allowed && matches!(rule, Rule::AllSuccess | Rule::NoneFailed))
}

/// Returns the outcome of a task that does not run, or `None`. `parents` are (outcome, `allow_failure`).
pub fn evaluate_rule(rule: Rule, parents: &[(Outcome, bool)]) -> Option<Outcome> {
    let count_parents = |outcome| parents.iter().filter(|parent| parent.0 == outcome).count();
    let failed = parents.iter().any(|&parent| blocks_dependent(rule, parent));
    let runs = match rule {
        Rule::AllSuccess => !failed && count_parents(Outcome::Skipped) == 0,
        Rule::NoneFailed => !failed && count_parents(Outcome::Skipped) < parents.len(),
        Rule::AtLeast(quorum, _) => {
            count_parents(Outcome::Completed) >= get_required_count(quorum, parents.len())
        }
        Rule::AnyFailed => failed,
        _ => true,
    };
    (!runs).then_some(if failed { Outcome::UpstreamFailed } else { Outcome::Skipped })
}

/// `run_cancelled` is true if the whole run was cancelled.
pub fn check_outcomes(flow_spec: &FlowSpec, report: &RunReport, has_cancels: bool, run_cancelled: bool) {
    let expected = match (Oracle { report, has_cancels }).check_flow(flow_spec, "") {
        Outcome::Failed => RunStatus::Failed,
        Outcome::Completed if !run_cancelled => RunStatus::Completed,
        _ => RunStatus::Cancelled,
    };
    assert_eq!(report.status(), expected);
}

struct Oracle<'a> {
    report: &'a RunReport,
    has_cancels: bool,
}

impl Oracle<'_> {
    /// Checks the tasks of a flow that started, and returns the flow's outcome.
    fn check_flow(&self, FlowSpec(specs): &FlowSpec, prefix: &str) -> Outcome {
        let mut outcomes: Vec<Outcome> = Vec::new();
        // Whether each outcome was caused by a failure, and not only by a cancel.
        let mut from_failure: Vec<bool> = Vec::new();
        for (index, spec) in specs.iter().enumerate() {
            let describe_parent = |&parent: &usize| (outcomes[parent], specs[parent].allow_failure);
            let parents: Vec<_> = spec.parents.iter().map(describe_parent).collect();
            let item_count = spec.parents.first().and_then(|&first| match specs[first].kind {
                TaskKind::Plain(_, len) if outcomes[first] == Outcome::Completed => Some(len),
                _ => None,
            });
            let outcome = self.check_task(
                spec,
                &format!("{prefix}{index}"),
                evaluate_rule(spec.rule, &parents),
                item_count,
            );
            // An `allow_failure` parent is the root cause only if no other parent failed.
            let all_allowed = parents.iter().all(|&(outcome, allowed)| allowed || !outcome.is_failure());
            let inherited = spec
                .parents
                .iter()
                .any(|&parent| from_failure[parent] && (all_allowed || !specs[parent].allow_failure));
            from_failure
                .push(outcome == Outcome::Failed || (outcome == Outcome::UpstreamFailed && inherited));
            outcomes.push(outcome);
        }

        let mut tolerated = vec![false; specs.len()];
        for (index, spec) in specs.iter().enumerate().rev() {
            let is_dependent = |&child: &usize| {
                specs[child].parents.contains(&index) && specs[child].finally == spec.finally
            };
            let tolerates = |&child: &usize| {
                let TaskSpec { rule, parents, .. } = &specs[child];
                let completed =
                    parents.iter().filter(|&&parent| outcomes[parent] == Outcome::Completed).count();
                matches!(*rule, Rule::AtLeast(quorum, _) if completed >= get_required_count(quorum, parents.len()))
                    || (outcomes[child] == Outcome::UpstreamFailed && tolerated[child])
            };
            let dependents: Vec<_> = (0..specs.len()).filter(is_dependent).collect();
            let tolerated_by_dependents = !dependents.is_empty() && dependents.iter().all(tolerates);
            tolerated[index] =
                outcomes[index].is_failure() && (spec.allow_failure || tolerated_by_dependents);
            if prefix.is_empty() {
                assert_eq!(
                    self.report.get_task(&index.to_string()).tolerated,
                    tolerated[index],
                    "task {index}"
                );
            }
        }
        let untolerated: Vec<_> =
            (0..specs.len()).filter(|&index| outcomes[index].is_failure() && !tolerated[index]).collect();
        match untolerated.iter().any(|&index| from_failure[index]) {
            true => Outcome::Failed,
            false if untolerated.is_empty() => Outcome::Completed,
            false => Outcome::Cancelled,
        }
    }

    fn check_task(
        &self,
        spec: &TaskSpec,
        id: &str,
        rule_outcome: Option<Outcome>,
        item_count: Option<usize>,
    ) -> Outcome {
        let actual = self.report.get_task(id);
        let cancel_requested = self.has_cancels
            && actual.status_history.iter().any(|step| step.reason == Some(Reason::Requested));
        let unstarted = (cancel_requested && actual.attempts == 0)
            .then_some(Outcome::Cancelled)
            .or(rule_outcome)
            .or(match spec.when {
                Some(Ok(false)) => Some(Outcome::Skipped),
                Some(Err(_)) => Some(Outcome::Failed),
                _ => None,
            });
        let outcome = match (&spec.kind, unstarted) {
            (_, Some(outcome)) => {
                self.check_unstarted_flow(
                    spec,
                    id,
                    if outcome == Outcome::Failed { Outcome::UpstreamFailed } else { outcome },
                );
                outcome
            }
            (TaskKind::Flow(inner), None) => match self.check_flow(inner, &format!("{id}/")) {
                Outcome::Completed if cancel_requested => Outcome::Cancelled,
                outcome => outcome,
            },
            // A cancel hides neither a panic during the grace period nor the items that had failed already.
            (TaskKind::Plain(..), None) if cancel_requested && actual.reason == Some(Reason::Panic) => {
                Outcome::Failed
            }
            (TaskKind::Each(..), None) if cancel_requested && actual.status == TaskStatus::Failed => {
                Outcome::Failed
            }
            _ if cancel_requested => Outcome::Cancelled,
            (TaskKind::Plain(behavior, _), None) => {
                let (outcome, attempts) = predict_attempts(behavior, 0);
                assert_eq!(actual.attempts, attempts, "task {id}");
                outcome
            }
            (TaskKind::Each(behavior, quorum), None) => item_count.map_or(Outcome::Skipped, |len| {
                let completed =
                    (0..len).filter(|&item| predict_attempts(behavior, item).0 == Outcome::Completed).count();
                let enough =
                    len == 0 || completed >= quorum.map_or(len, |quorum| get_required_count(quorum, len));
                if enough { Outcome::Completed } else { Outcome::Failed }
            }),
        };
        assert_eq!(Outcome::from_report(&actual), outcome, "task {id}");
        outcome
    }

    /// Checks the tasks of a flow that never started.
    fn check_unstarted_flow(&self, spec: &TaskSpec, id: &str, outcome: Outcome) {
        let TaskKind::Flow(FlowSpec(inner)) = &spec.kind else { return };
        for (index, spec) in inner.iter().enumerate() {
            let id = format!("{id}/{index}");
            let actual = Outcome::from_report(&self.report.get_task(&id));
            assert!(
                actual == outcome || (self.has_cancels && actual == Outcome::Cancelled),
                "task {id} is {actual:?}"
            );
            self.check_unstarted_flow(spec, &id, actual);
        }
    }
}

fn predict_attempts(behavior: &TaskBehavior, item: usize) -> (Outcome, u32) {
    let allowed = if behavior.fault == Fault::Fatal { 1 } else { behavior.retries + 1 };
    let failure_count = behavior.failing_attempts[item];
    if failure_count < allowed { (Outcome::Completed, failure_count + 1) } else { (Outcome::Failed, allowed) }
}
