//! Delivers decisions on approvals to a run.
//!
//! In a durable run the store accepts or refuses every decision, also that of a `RunHandle`, so two
//! processes cannot both decide. The run then copies the decision into its log.

use std::sync::Arc;
use std::time::Duration;

use flow_core::graph::Graph;
use flow_core::model::journal::DecisionStore;
use flow_core::model::{ApprovalError, BoxError, Decision, TaskError, TaskErrorExt};
use flow_core::scheduler::{ApprovalState, Scheduler};

use super::run_state::RunState;
use super::shared_run::SharedRun;

/// The delay before the decisions are read again, if one was read before its request was committed.
const COMMIT_POLL_INTERVAL: Duration = Duration::from_millis(2);

pub fn has_approval(graph: &Graph) -> bool {
    graph.options.iter().any(|options| options.policy.approval)
}

/// Applies the decisions that were made while no process ran the flow. They must precede every timer,
/// since a deadline may have passed after the decision.
pub fn apply_stored_decisions(
    store: &dyn DecisionStore,
    run_id: &str,
    scheduler: &mut Scheduler,
) -> Result<(), BoxError> {
    for (name, decision) in store.list_decisions(run_id)? {
        scheduler.handle_decision(&name, decision);
    }
    Ok(())
}

impl RunState {
    /// Whether the unit `name` has a request among the first `log_len` entries, and no decision.
    fn has_request(&self, name: &str, log_len: usize) -> bool {
        matches!(
            self.scheduler.get_approval(name),
            Some(&ApprovalState::Requested { entry_index, .. }) if (entry_index as usize) < log_len
        )
    }
}

impl SharedRun {
    fn get_decision_store(&self) -> Option<Arc<dyn DecisionStore>> {
        self.archive.as_ref()?.journal.open_decisions()
    }

    /// Receives the decisions of `store` until the run ends.
    pub fn watch_decisions(self: &Arc<Self>, store: Arc<dyn DecisionStore>) -> Result<(), BoxError> {
        let weak_run = Arc::downgrade(self);
        let source = store.clone();
        let notify = move || {
            let Some(run) = weak_run.upgrade() else { return };
            if let Err(error) = run.load_decisions(&*source) {
                run.interrupt(TaskError::from(error).add_context("cannot read its approvals".to_owned()));
            }
        };
        let watch = store.watch_decisions(self.scope.identity.run_id(), Box::new(notify))?;
        self.lock().decision_watch = Some(watch);
        Ok(())
    }

    /// Blocks. A stored decision belongs to the current request only if that was committed before the read.
    fn load_decisions(self: &Arc<Self>, store: &dyn DecisionStore) -> Result<(), BoxError> {
        loop {
            let committed_len = self.lock().get_visible_len();
            let mut decisions = store.list_decisions(self.scope.identity.run_id())?;
            if decisions.is_empty() {
                return Ok(());
            }
            let must_repeat = self.update(|state| {
                decisions.retain(|(name, decision)| match state.has_request(name, committed_len) {
                    true => !state.scheduler.handle_decision(name, decision.clone()),
                    false => state.has_request(name, usize::MAX),
                });
                !decisions.is_empty() && state.is_scheduling()
            });
            if !must_repeat {
                return Ok(());
            }
            std::thread::sleep(COMMIT_POLL_INTERVAL);
        }
    }

    /// Returns the decision that applies to `name`. In a durable run, blocks until that is stored.
    pub fn submit_decision(
        self: &Arc<Self>,
        name: &str,
        mut decision: Decision,
    ) -> Result<Decision, ApprovalError> {
        let is_awaited = self.update(|state| state.has_request(name, state.get_visible_len()));
        if is_awaited && let Some(store) = self.get_decision_store() {
            decision = store.record_decision(self.scope.identity.run_id(), name, decision)?;
        }
        self.update(|state| {
            if is_awaited {
                state.scheduler.handle_decision(name, decision.clone());
            }
            let name = name.to_owned();
            match state.scheduler.get_approval(&name) {
                Some(ApprovalState::Decided(applied)) if applied.verdict == decision.verdict => {
                    Ok(applied.clone())
                }
                Some(ApprovalState::Decided(applied)) => {
                    Err(ApprovalError::AlreadyDecided { name, decision: applied.clone() })
                }
                _ => Err(ApprovalError::NotAwaited { name }),
            }
        })
    }

    /// Returns the name of each unit whose request observers can see, and that has no decision.
    pub fn list_awaiting_approval(&self) -> Vec<String> {
        let state = self.lock();
        let requests = state.scheduler.list_approval_requests().into_iter();
        requests
            .filter(|&(_, index)| (index as usize) < state.get_visible_len())
            .map(|(name, _)| name)
            .collect()
    }
}
