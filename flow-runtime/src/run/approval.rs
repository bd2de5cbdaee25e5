//! Deciding on the approvals of a run from the process that runs it.

use std::time::SystemTime;
use std::{env, fs};

use flow_core::model::{ApprovalError, Decision, Verdict};

use super::handle::RunHandle;

impl RunHandle {
    /// Lets the task or item `name` run, as the operating system's current user. Returns the decision
    /// that applies, which is the earlier one if the task has already been approved.
    ///
    /// In a run with a store, this blocks until the decision is on disk.
    ///
    /// ```
    /// use flow_runtime::{Waiting, flow, task};
    ///
    /// #[task(approval)]
    /// async fn publish() {}
    /// flow! { release { tasks: [publish] } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let run = release().run().start()?;
    /// let mut events = run.events();
    /// while let Some(event) = events.next().await {
    ///     if event.waiting == Some(Waiting::Approval) {
    ///         run.approve(&event.task_id, Some("the totals match"))?;
    ///     }
    /// }
    /// let decision = run.await?.task::<publish>().unwrap().decision.unwrap();
    /// assert_eq!(decision.comment.as_deref(), Some("the totals match"));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If `name` is not awaiting approval, has been rejected, or the store cannot be written.
    pub fn approve(&self, name: &str, comment: Option<&str>) -> Result<Decision, ApprovalError> {
        self.decide(name, create_decision(Verdict::Approved, comment))
    }

    /// As [`RunHandle::approve`], but fails the task, with no retry.
    ///
    /// # Errors
    /// If `name` is not awaiting approval, has been approved, or the store cannot be written.
    pub fn reject(&self, name: &str, comment: Option<&str>) -> Result<Decision, ApprovalError> {
        self.decide(name, create_decision(Verdict::Rejected, comment))
    }

    /// As [`RunHandle::approve`] or [`RunHandle::reject`], for a program that names the user itself.
    ///
    /// # Errors
    /// If `name` is not awaiting approval, has the other verdict, or the store cannot be written.
    pub fn decide(&self, name: &str, decision: Decision) -> Result<Decision, ApprovalError> {
        self.run.submit_decision(name, decision)
    }

    /// Returns the names of the tasks and items that are awaiting approval, such as `publish[2]`.
    pub fn list_awaiting_approval(&self) -> Vec<String> {
        self.run.list_awaiting_approval()
    }
}

/// Creates a decision of the operating system's current user, at the current time.
pub fn create_decision(verdict: Verdict, comment: Option<&str>) -> Decision {
    let mut variables = ["USER", "LOGNAME", "USERNAME"].into_iter().filter_map(|name| env::var(name).ok());
    let user = variables.find(|user| !user.is_empty()).or_else(find_process_owner);
    Decision {
        verdict,
        user: user.unwrap_or_else(|| "unknown".to_owned()),
        at: SystemTime::now(),
        comment: comment.filter(|comment| !comment.is_empty()).map(str::to_owned),
    }
}

/// For Linux containers, which set no `USER`.
fn find_process_owner() -> Option<String> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let uid = status.lines().find_map(|line| line.strip_prefix("Uid:"))?.split_whitespace().next()?;
    let accounts = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let account = accounts.lines().find(|account| account.split(':').nth(2) == Some(uid));
    Some(
        account
            .and_then(|account| account.split(':').next())
            .map_or_else(|| format!("uid {uid}"), str::to_owned),
    )
}
