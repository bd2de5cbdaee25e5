//! Lists the requests for approval in a store, and decides on them.

use flow_core::model::suggest_name;
use flow_core::view::{format_unit_name, get_record_label};
use flow_runtime::{ApprovalError, Decision, RunStatus, Waiting};
use flow_store::{PendingApproval, RunRecord, StoreError, TaskRecord};
use serde::Serialize;

use crate::error::{Result, ServiceError};
use crate::record::iter_units;
use crate::service::Service;

/// The most names that the error of a refused decision lists.
const MAX_LISTED_NAMES: usize = 5;

/// The result of [`Service::decide_approval`]. Serializes as the document of `approve --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DecisionReport {
    /// The run's id.
    pub run_id: String,
    /// The name of the task or item.
    pub task_id: String,
    /// The decision that applies, which is the earlier one if it had the same verdict.
    pub decision: Decision,
    /// Whether no process runs the flow, so that the decision takes effect only after a resume.
    pub needs_resume: bool,
}

impl Service {
    /// Returns up to `limit` of the requests that await a decision, from all runs, oldest first. No run is loaded.
    pub fn list_pending_approvals(&self, limit: Option<usize>) -> Result<Vec<PendingApproval>> {
        let Some(store) = self.open_existing_store()? else { return Ok(Vec::new()) };
        Ok(store.list_pending_approvals(limit)?)
    }

    /// Records `decision` for the task or item `task_id`, and notifies the process that owns `run_id`.
    pub fn decide_approval(&self, run_id: &str, task_id: &str, decision: Decision) -> Result<DecisionReport> {
        let store = self.open_store_for_run(run_id)?;
        let decision = match store.decide(run_id, task_id, decision) {
            Err(StoreError::Approval(ApprovalError::NotAwaited { .. })) => {
                return Err(explain_refusal(&store.run_without_outputs(run_id)?, task_id));
            }
            result => result?,
        };
        let needs_resume = store.run_without_tasks(run_id)?.run.interrupted;
        Ok(DecisionReport { run_id: run_id.to_owned(), task_id: task_id.to_owned(), decision, needs_resume })
    }
}

/// Returns the names of the tasks and items of `record` that await a decision.
pub fn list_awaiting_units(record: &RunRecord) -> impl Iterator<Item = String> {
    let is_awaiting = |unit: &&TaskRecord| unit.waiting == Some(Waiting::Approval) && unit.items.is_empty();
    iter_units(record).filter(is_awaiting).map(format_name)
}

fn format_name(unit: &TaskRecord) -> String {
    format_unit_name(&unit.task_id, unit.item)
}

/// Says why `name`, which is not awaiting approval, cannot be decided.
fn explain_refusal(record: &RunRecord, name: &str) -> ServiceError {
    let run_id = record.run.run_id.clone();
    let task_id = name.to_owned();
    // An item has no record before its first transition.
    let list_id = name.split_once('[').map(|(id, _)| id);
    let unit = iter_units(record).find(|unit| format_name(unit) == name);
    let mut cause = match unit {
        Some(unit) if !unit.items.is_empty() && !unit.status.is_terminal() => {
            "it is a `for_each` task, whose items are decided one by one".to_owned()
        }
        Some(TaskRecord { decision: Some(decision), .. }) => format!("it was {decision}"),
        Some(unit) if unit.attempts == 0 && !unit.status.is_terminal() => {
            "it has not asked for it".to_owned()
        }
        Some(unit) => format!("its status is `{}`", get_record_label(unit, record.run.interrupted)),
        None if record.tasks.iter().any(|task| Some(&*task.task_id) == list_id) => {
            "no such item has asked for it".to_owned()
        }
        None => {
            let ids = record.tasks.iter().map(|task| &*task.task_id);
            let suggestion = suggest_name(name, ids).map(str::to_owned);
            return ServiceError::UnknownTask { run_id, task_id, suggestion };
        }
    };
    let names: Vec<_> = list_awaiting_units(record).take(MAX_LISTED_NAMES + 1).collect();
    if !names.is_empty() {
        let ellipsis = if names.len() > MAX_LISTED_NAMES { ", ..." } else { "" };
        cause += &format!(
            ". Awaiting approval: {}{ellipsis}",
            names[..names.len().min(MAX_LISTED_NAMES)].join(", ")
        );
    } else if matches!(record.run.status, RunStatus::Failed | RunStatus::Cancelled) {
        cause += ". The run has ended: resume it first";
    }
    ServiceError::NotAwaitingApproval { run_id, task_id, cause }
}
