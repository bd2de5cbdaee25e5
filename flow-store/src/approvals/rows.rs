//! Keeps the `approvals` table consistent with a run's transitions.

use std::collections::HashMap;
use std::time::Duration;

use flow_core::model::journal::Transition;
use flow_core::model::{ApprovalChange, ApprovalStep, Decision};
use flow_core::view::{TaskRecord, format_unit_name};
use rusqlite::{Connection, params};

use crate::columns::{encode_time, read_json};
use crate::error::Result;

/// Applies the approval steps of `transitions`, in the transaction that commits them. The first batch of a
/// resume (`is_resume`) repeats each request that still applies, and every other row is deleted.
pub(crate) fn update_rows(
    db: &Connection,
    run: i64,
    transitions: &[Transition],
    is_resume: bool,
) -> Result<()> {
    if is_resume {
        db.execute("UPDATE approvals SET state = 'outdated' WHERE run = ?", [run])?;
    }
    for Transition { at, detail, .. } in transitions {
        let Some(ApprovalChange { name, step }) =
            detail.as_ref().and_then(|detail| detail.approval.as_deref())
        else {
            continue;
        };
        match step {
            ApprovalStep::Requested(request) => {
                let requested_at = *at - Duration::from_nanos(request.elapsed);
                let expires_at =
                    request.deadline.map(|limit| encode_time(requested_at + Duration::from_nanos(limit)));
                db.prepare_cached(
                    "INSERT INTO approvals VALUES (?1, ?2, 'open', ?3, ?4, NULL) ON CONFLICT DO UPDATE
                     SET state = 'open', requested_at = ?3, expires_at = ?4, decision = iif(?5, decision, NULL)",
                )?
                .execute(params![run, name, encode_time(requested_at), expires_at, request.is_repeated])?
            }
            ApprovalStep::Decided(decision) => db
                .prepare_cached(
                    "UPDATE approvals SET state = 'closed', decision = ? WHERE run = ? AND name = ?",
                )?
                .execute(params![serde_json::to_string(decision)?, run, name])?,
            ApprovalStep::Lapsed => db
                .prepare_cached("DELETE FROM approvals WHERE run = ? AND name = ?")?
                .execute(params![run, name])?,
        };
    }
    if is_resume {
        db.execute("DELETE FROM approvals WHERE run = ? AND state = 'outdated'", [run])?;
    }
    Ok(())
}

/// Deletes the requests of `run`, which has ended.
pub(crate) fn delete_open_rows(db: &Connection, run: i64) -> Result<()> {
    db.prepare_cached("DELETE FROM approvals WHERE run = ? AND state = 'open'")?.execute([run])?;
    Ok(())
}

/// Returns the decisions that the owner of `run_id` has not committed, oldest request first.
pub(crate) fn list_pending_decisions(db: &Connection, run_id: &str) -> Result<Vec<(String, Decision)>> {
    let mut select = db.prepare_cached(
        "SELECT name, decision FROM approvals WHERE run = (SELECT run FROM runs WHERE run_id = ?)
         AND state = 'open' AND decision IS NOT NULL ORDER BY requested_at",
    )?;
    select.query_and_then([run_id], |row| Ok((row.get(0)?, read_json(row, 1)?)))?.collect()
}

/// Shows in `tasks` the decisions that no transition has yet, such as those on an interrupted run.
pub(crate) fn apply_pending_decisions(pending: Vec<(String, Decision)>, tasks: &mut [TaskRecord]) {
    let mut decisions: HashMap<_, _> = pending.into_iter().collect();
    let mut apply_decision = |unit: &mut TaskRecord| {
        if let Some(decision) = decisions.remove(&format_unit_name(&unit.task_id, unit.item)) {
            unit.waiting = None;
            unit.decision = Some(decision);
        }
    };
    for task in tasks.iter_mut().filter(|task| task.waiting.is_some()) {
        apply_decision(task);
        if !task.items.is_empty() {
            task.items.iter_mut().for_each(&mut apply_decision);
            task.waiting = task.items.iter().find_map(|item| item.waiting);
        }
    }
}
