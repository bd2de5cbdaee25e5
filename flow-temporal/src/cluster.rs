//! Reads and cancels the runs of a cluster.

use std::fmt;
use std::time::Duration;

use flow_core::model::UnitIndex;
use flow_core::model::journal::{Batch, Journal};
use flow_runtime::{BoxError, RunError};
use temporalio_client::errors::{WorkflowGetResultError, WorkflowInteractionError};
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request};
use temporalio_client::{Client, WorkflowExecutionStatus, WorkflowHandle};
use temporalio_common::protos::temporal::api::enums::v1::TaskQueueType;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeTaskQueueRequest;
use tokio::time::{Instant, timeout_at};

use crate::connection::ConnectionSettings;
use crate::error::ClusterError;
use crate::messages::{Snapshot, Tuning};
use crate::workflow::FlowWorkflow;

/// Applies while the server is unavailable, or a run has not yet passed its check.
const RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// How long to wait for a worker to answer the query of a live run.
const QUERY_TIMEOUT: Duration = Duration::from_secs(30);

/// A Temporal server, an object store, and the workers of one build. A clone shares the connection.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) client: Client,
    pub(crate) connection: ConnectionSettings,
    pub(crate) build_id: String,
    pub(crate) tuning: Tuning,
}

impl Cluster {
    /// The build whose workers get this process's runs.
    pub fn build_id(&self) -> &str {
        &self.build_id
    }

    pub(crate) fn format_build_queue(&self) -> String {
        format!("flow/{}", self.build_id)
    }

    /// Whether a worker of this build has polled in the last few minutes. A run waits until one does.
    ///
    /// # Errors
    /// If Temporal is unreachable.
    pub async fn has_workers(&self) -> Result<bool, ClusterError> {
        let request = DescribeTaskQueueRequest {
            namespace: self.connection.namespace.clone(),
            task_queue: Some(self.format_build_queue().into()),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..Default::default()
        };
        let reply =
            WorkflowService::describe_task_queue(&mut self.client.clone(), Request::new(request)).await;
        let reply = reply.map_err(|error| ClusterError::with_cause("the workers cannot be listed", error))?;
        Ok(!reply.into_inner().pollers.is_empty())
    }

    /// Requests cancellation without waiting. `finally` tasks still run. Returns whether the run was live.
    ///
    /// # Errors
    /// If there is no such run, or Temporal is unreachable.
    pub async fn cancel(&self, run_id: &str) -> Result<bool, ClusterError> {
        let is_live = self.is_live(run_id).await?;
        if is_live {
            let handle = self.get_handle(run_id);
            handle.cancel(Default::default()).await.map_err(|error| convert_error(run_id, error))?;
        }
        Ok(is_live)
    }

    /// Waits for a run to end, with any status.
    ///
    /// # Errors
    /// If there is no such run, a worker refused it, or it was terminated in Temporal.
    pub async fn ended(&self, run_id: &str) -> Result<(), ClusterError> {
        self.wait_for_result(run_id).await.map(drop)
    }

    /// Fetches the current state of a run, with its outputs, as one journal commit. The flow's code is
    /// not needed. A live run requires a running worker.
    ///
    /// # Errors
    /// If there is no such run, or Temporal or the object store is unreachable.
    pub async fn fetch_batch(&self, run_id: &str) -> Result<Batch, ClusterError> {
        let Snapshot { spec, mut progress, record } = self.fetch_snapshot(run_id).await?;
        let take_output = |(index, unit): &(usize, UnitIndex)| Some((*index, progress.outputs.remove(unit)?));
        let outputs = record.completions.iter().filter_map(take_output).collect();
        let outputs = self.connection.objects.fetch_outputs(outputs).await;
        let outputs =
            outputs.map_err(|error| ClusterError::with_cause("an output cannot be fetched", error))?;
        Ok(record.into_batch(&spec, outputs))
    }

    /// Writes [`Cluster::fetch_batch`] to a `journal` that does not have the run, and calls `read` while
    /// this process owns the run there. A `flow_store::Store` then has the same record as for a local run.
    ///
    /// # Errors
    /// As [`Cluster::fetch_batch`], or if the journal refuses the run.
    pub async fn copy_to<T>(
        &self,
        run_id: &str,
        journal: &impl Journal,
        read: impl FnOnce() -> T,
    ) -> Result<T, ClusterError> {
        let batch = self.fetch_batch(run_id).await?;
        let result = journal.open(run_id).and_then(|opened| match opened {
            (mut recorder, None) => recorder.commit(batch).map(|()| read()),
            _ => Err("the journal already has a run with this id".into()),
        });
        result
            .map_err(|error| ClusterError::with_cause(format!("the run `{run_id}` cannot be copied"), error))
    }

    pub(crate) fn get_handle(&self, run_id: &str) -> WorkflowHandle<Client, FlowWorkflow> {
        self.client.get_workflow_handle(run_id)
    }

    async fn is_live(&self, run_id: &str) -> Result<bool, ClusterError> {
        let description = self.get_handle(run_id).describe(Default::default()).await;
        let status = description.map_err(|error| convert_error(run_id, error))?.status();
        Ok(matches!(status, WorkflowExecutionStatus::Running | WorkflowExecutionStatus::ContinuedAsNew))
    }

    async fn fetch_snapshot(&self, run_id: &str) -> Result<Snapshot, ClusterError> {
        let handle = self.get_handle(run_id);
        let deadline = Instant::now() + QUERY_TIMEOUT;
        let mut cause = "no worker answered".into();
        while self.is_live(run_id).await? {
            // A query also fails if its worker is lost, or the run moves to a new history.
            match timeout_at(deadline, handle.query(FlowWorkflow::get_snapshot, (), Default::default())).await
            {
                Ok(Ok(Some(snapshot))) => return Ok(snapshot),
                Ok(Ok(None)) => {}
                Ok(Err(error)) => cause = BoxError::from(error),
                Err(_) => {
                    let message = format!("only a worker can show the live run `{run_id}`");
                    return Err(ClusterError::with_cause(message, cause));
                }
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
        self.wait_for_result(run_id).await
    }

    /// Retries through any outage of the server.
    pub(crate) async fn wait_for_result(&self, run_id: &str) -> Result<Snapshot, ClusterError> {
        use Code::{Cancelled, DeadlineExceeded, Internal, ResourceExhausted, Unavailable, Unknown};
        let transient_codes =
            [Unavailable, Unknown, Cancelled, DeadlineExceeded, Internal, ResourceExhausted];
        loop {
            return match self.get_handle(run_id).get_result(Default::default()).await {
                Ok(snapshot) => Ok(snapshot),
                Err(WorkflowGetResultError::Rpc(status)) if transient_codes.contains(&status.code()) => {
                    tracing::warn!(run_id, "Temporal is unavailable: {}", status.message());
                    tokio::time::sleep(RETRY_INTERVAL).await;
                    continue;
                }
                Err(WorkflowGetResultError::Failed(error)) => {
                    Err(RunError::Refused(error.failure().message.clone()).into())
                }
                Err(WorkflowGetResultError::NotFound(_)) => Err(ClusterError::NoSuchRun(run_id.to_owned())),
                Err(error) => {
                    Err(ClusterError::with_cause(format!("the run `{run_id}` has no result"), error))
                }
            };
        }
    }
}

fn convert_error(run_id: &str, error: WorkflowInteractionError) -> ClusterError {
    match error {
        WorkflowInteractionError::NotFound(_) => ClusterError::NoSuchRun(run_id.to_owned()),
        other => ClusterError::with_cause(format!("the run `{run_id}` cannot be reached"), other),
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("build_id", &self.build_id).finish_non_exhaustive()
    }
}
