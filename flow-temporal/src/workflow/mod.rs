//! The workflow that drives the scheduler for any flow.
//!
//! Temporal replays it, so it may depend only on its history, and must poll its futures in a fixed order.

mod dispatch;
mod state;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ApplicationFailure, ContinueAsNewOptions, LocalActivityOptions, WorkflowCancellationToken,
    WorkflowContext, WorkflowContextView, WorkflowResult,
};

use crate::host::activities::Activities;
use crate::host::registry::FlowRegistry;
use crate::messages::{Snapshot, WorkflowInput};
use state::{WorkflowState, lock_state};

/// For loading a flow and checking its requirements.
const CHECK_TIMEOUT: Duration = Duration::from_secs(120);

#[workflow]
pub struct FlowWorkflow {
    registry: Arc<FlowRegistry>,
    state: Option<Arc<Mutex<WorkflowState>>>,
}

impl FlowWorkflow {
    pub fn new(registry: Arc<FlowRegistry>) -> Self {
        Self { registry, state: None }
    }
}

#[workflow_methods(factory_only)]
impl FlowWorkflow {
    /// Fails only if the run is refused. The status of a run that started is in the snapshot.
    #[run(name = "flow")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, input: WorkflowInput) -> WorkflowResult<Snapshot> {
        let mut input = input;
        if input.progress.is_none() {
            // Every timestamp of the run comes from the server's clock.
            input.spec.header.started_at = dispatch::get_time(ctx);
            let options = LocalActivityOptions::builder()
                .start_to_close_timeout(CHECK_TIMEOUT)
                .cancellation_token(WorkflowCancellationToken::new());
            let run = (input.spec.clone(), input.source.clone());
            if let Some(refusal) =
                ctx.execute_local_activity(Activities::check_run, run, options.build()).await?
            {
                return Err(ApplicationFailure::non_retryable(refusal).into());
            }
        }
        let state = match WorkflowState::new(input, &ctx.state(|workflow| workflow.registry.clone())) {
            Ok(state) => Arc::new(Mutex::new(state)),
            // The check passed on some worker, so this worker is misconfigured. Temporal retries on another.
            Err(refusal) => {
                ctx.force_task_fail(refusal.to_string());
                std::future::pending().await
            }
        };
        ctx.state_mut(|workflow| workflow.state = Some(state.clone()));

        dispatch::dispatch_jobs(ctx, &state).await;
        let mut state = lock_state(&state);
        if !state.driver.has_ended() {
            ctx.continue_as_new(state.create_continuation(), ContinueAsNewOptions::default())?;
        }
        Ok(state.create_snapshot())
    }

    /// `None` until the run has passed its check.
    #[query(name = "snapshot")]
    pub fn get_snapshot(&self, _ctx: &WorkflowContextView) -> Option<Snapshot> {
        self.state.as_ref().map(|state| lock_state(state).create_snapshot())
    }
}
