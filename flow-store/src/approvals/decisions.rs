//! Lists the requests for approval, and records decisions.

use std::collections::HashMap;
use std::time::SystemTime;

use flow_core::model::journal::DecisionStore;
use flow_runtime::internal::create_decision;
use flow_runtime::{ApprovalError, BoxError, Decision, Verdict};
use rusqlite::{Connection, params};
use serde::Serialize;

use super::{notification, rows};
use crate::columns::{decode_time, encode_time, read_json};
use crate::error::{Result, StoreError};
use crate::store::Store;
use crate::{lock, query};

/// A task or an item that is awaiting approval.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PendingApproval {
    /// The run's id.
    pub run_id: String,
    /// The flow's name.
    pub flow: String,
    /// The name that [`Store::approve`] takes, such as `publish` or `import[3]/load`.
    pub task_id: String,
    /// The start of the wait.
    #[serde(with = "flow_core::model::time::rfc3339")]
    pub requested_at: SystemTime,
    /// The time at which the task's `deadline` ends the wait.
    #[serde(serialize_with = "flow_core::view::serialize_optional_time")]
    pub expires_at: Option<SystemTime>,
    /// Whether no live process owns the run, so that a decision takes effect only after a resume.
    pub interrupted: bool,
}

impl Store {
    /// Lets the task or item `name` of `run_id` run, as the operating system's current user. A live run
    /// continues at once, in whichever process owns it. An interrupted run continues when it is resumed.
    ///
    /// Returns the decision that applies, which is the earlier one if the task has already been approved.
    ///
    /// ```no_run
    /// let store = flow_store::Store::open(".flow")?;
    /// for request in store.list_pending_approvals(None)? {
    ///     store.approve(&request.run_id, &request.task_id, Some("the totals match"))?;
    /// }
    /// # Ok::<(), flow_store::StoreError>(())
    /// ```
    ///
    /// # Errors
    /// If the run is unknown, `name` is not awaiting approval or has been rejected, or the store cannot be written.
    pub fn approve(&self, run_id: &str, name: &str, comment: Option<&str>) -> Result<Decision, StoreError> {
        self.decide(run_id, name, create_decision(Verdict::Approved, comment))
    }

    /// As [`Store::approve`], but fails the task, with no retry.
    ///
    /// # Errors
    /// If the run is unknown, `name` is not awaiting approval or has been approved, or the store cannot be written.
    pub fn reject(&self, run_id: &str, name: &str, comment: Option<&str>) -> Result<Decision, StoreError> {
        self.decide(run_id, name, create_decision(Verdict::Rejected, comment))
    }

    /// As [`Store::approve`] or [`Store::reject`], for a program that names the user itself.
    ///
    /// # Errors
    /// If the run is unknown, `name` is not awaiting approval or has the other verdict, or the store cannot be written.
    pub fn decide(&self, run_id: &str, name: &str, decision: Decision) -> Result<Decision, StoreError> {
        // A refusal needs no write, and so does not migrate the store.
        let mut earlier = self.read_snapshot(|db| check_decision(db, run_id, name, decision.verdict))?;
        if earlier.is_none() {
            self.commit_write(&|| false, |db| {
                earlier = check_decision(db, run_id, name, decision.verdict)?;
                db.prepare_cached(
                    "UPDATE approvals SET decision = ifnull(decision, ?)
                     WHERE run = (SELECT run FROM runs WHERE run_id = ?) AND name = ?",
                )?
                .execute(params![serde_json::to_string(&decision)?, run_id, name])?;
                Ok(())
            })?;
        }
        // Also after an earlier decision, whose process may have ended before it notified the owner.
        let directory = self.run_folder(run_id);
        notification::notify_owner(&directory).map_err(|error| StoreError::from_io(&directory, error))?;
        Ok(earlier.unwrap_or(decision))
    }

    /// Returns up to `limit` of the requests of all runs that can still be decided, oldest first. It reads an
    /// index, so its cost does not depend on the number or the size of the runs.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn list_pending_approvals(&self, limit: Option<usize>) -> Result<Vec<PendingApproval>, StoreError> {
        let limit = limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1);
        let mut requests: Vec<PendingApproval> = self.read_snapshot(|db| {
            let mut select = db.prepare_cached(
                "SELECT run_id, flow, name, requested_at, expires_at FROM approvals CROSS JOIN runs USING (run)
                 WHERE decision IS NULL AND (expires_at IS NULL OR expires_at > ?) ORDER BY requested_at LIMIT ?",
            )?;
            let rows = select.query_and_then([encode_time(SystemTime::now()), limit], |row| {
                Ok(PendingApproval {
                    run_id: row.get(0)?,
                    flow: row.get(1)?,
                    task_id: row.get(2)?,
                    requested_at: decode_time(row.get(3)?),
                    expires_at: row.get::<_, Option<i64>>(4)?.map(decode_time),
                    interrupted: false,
                })
            })?;
            rows.collect()
        })?;
        let mut is_owned_by_run = HashMap::new();
        for request in &mut requests {
            let is_owned = is_owned_by_run.entry(request.run_id.clone());
            request.interrupted =
                !*is_owned.or_insert_with_key(|id| lock::is_owned(&self.state.directory, id));
        }
        Ok(requests)
    }
}

/// Fails unless `name` can take a decision with `verdict`. Returns its earlier decision with that verdict.
fn check_decision(db: &Connection, run_id: &str, name: &str, verdict: Verdict) -> Result<Option<Decision>> {
    let mut select = db.prepare_cached(
        "SELECT expires_at <= ?, decision FROM approvals
         WHERE run = (SELECT run FROM runs WHERE run_id = ?) AND name = ?",
    )?;
    let read_row = |row: &rusqlite::Row<'_>| -> Result<(Option<bool>, Option<Decision>)> {
        Ok((row.get(0)?, read_json(row, 1)?))
    };
    let row = select.query_and_then(params![encode_time(SystemTime::now()), run_id, name], read_row)?.next();
    let name = name.to_owned();
    let error = match row.transpose()? {
        Some((_, Some(decision))) if decision.verdict == verdict => return Ok(Some(decision)),
        Some((_, Some(decision))) => ApprovalError::AlreadyDecided { name, decision },
        Some((Some(true), None)) => ApprovalError::Expired { name },
        Some((_, None)) => return Ok(None),
        None => query::read_summary(db, run_id).map(|_| ApprovalError::NotAwaited { name })?,
    };
    Err(StoreError::Approval(error).into())
}

impl DecisionStore for Store {
    fn record_decision(
        &self,
        run_id: &str,
        name: &str,
        decision: Decision,
    ) -> Result<Decision, ApprovalError> {
        self.decide(run_id, name, decision).map_err(|error| match error {
            StoreError::Approval(error) => error,
            error => ApprovalError::Store(error.into()),
        })
    }

    fn list_decisions(&self, run_id: &str) -> Result<Vec<(String, Decision)>, BoxError> {
        Ok(self.read_snapshot(|db| rows::list_pending_decisions(db, run_id))?)
    }

    fn watch_decisions(&self, run_id: &str, notify: Box<dyn Fn() + Send>) -> Result<Box<dyn Send>, BoxError> {
        Ok(notification::start_listener(&self.run_folder(run_id), notify)?)
    }
}
