//! Submits a run, and waits for its report.

use flow_runtime::internal::get_program;
use flow_runtime::{BoxError, Flow, Run, RunError, RunReport};
use futures::TryStreamExt;
use temporalio_client::errors::WorkflowStartError;
use temporalio_client::{NamespacedClient, WorkflowIdReusePolicy, WorkflowStartOptions};
use temporalio_common::data_converters::{SerializationContextData, WorkflowSerializationContext};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use crate::cluster::Cluster;
use crate::driver::Driver;
use crate::error::{ClusterError, ClusterRefusal};
use crate::messages::{Snapshot, WorkflowInput};
use crate::objects::StoredOutput;
use crate::report::create_run_report;
use crate::spec::{Header, RunSpec};
use crate::workflow::FlowWorkflow;

impl Cluster {
    /// Starts a run that does not depend on this process. If the cluster has a run with the same id,
    /// nothing starts, and the result refers to that run.
    ///
    /// The run's params, id, limits, deadline and `fail_fast` apply; its limits are over all workers
    /// together. Its state does not apply: each worker has its own.
    ///
    /// # Errors
    /// If the run has stubs or a journal, a task reads a `transient` output or asks for more than a limit,
    /// the id belongs to a run of another flow or with other params or settings, or Temporal is unreachable.
    pub async fn submit(&self, run: Run) -> Result<Submitted, ClusterError> {
        self.start_workflow(run, None).await
    }

    /// As [`Cluster::submit`], for a flow that workers create from `source` with their
    /// [`loader`](crate::Worker::loader).
    ///
    /// # Errors
    /// As [`Cluster::submit`].
    pub async fn submit_loaded(
        &self,
        source: impl Into<String>,
        run: Run,
    ) -> Result<Submitted, ClusterError> {
        self.start_workflow(run, Some(source.into())).await
    }

    async fn start_workflow(&self, run: Run, source: Option<String>) -> Result<Submitted, ClusterError> {
        let (spec, flow) = RunSpec::from_run(run)?;
        let input = WorkflowInput { spec, source, tuning: self.tuning, progress: None };
        let run_id = &input.spec.header.run_id;
        // A workflow counts as failed only if its run was refused or terminated.
        let options = WorkflowStartOptions::new(self.format_build_queue(), run_id.clone())
            .id_reuse_policy(WorkflowIdReusePolicy::AllowDuplicateFailedOnly);
        let conflict =
            match self.client.start_workflow(FlowWorkflow::run, input.clone(), options.build()).await {
                Ok(_) => Ok(None),
                Err(WorkflowStartError::AlreadyStarted { .. }) => self.find_conflict(&input).await,
                Err(error) => Err(error.into()),
            };
        match conflict {
            Ok(None) => Ok(Submitted { cluster: self.clone(), header: input.spec.header, flow }),
            Ok(Some(difference)) => {
                Err(ClusterRefusal::Conflict { run_id: run_id.clone(), difference }.into())
            }
            Err(error) => {
                Err(ClusterError::with_cause(format!("the run `{run_id}` cannot be submitted"), error))
            }
        }
    }

    /// Compares `requested` with the input in the existing workflow's history, which needs no worker.
    async fn find_conflict(&self, requested: &WorkflowInput) -> Result<Option<&'static str>, BoxError> {
        let mut history = self.get_handle(&requested.spec.header.run_id).fetch_history(Default::default());
        let Some(Attributes::WorkflowExecutionStartedEventAttributes(start_event)) =
            history.try_next().await?.and_then(|event| event.attributes)
        else {
            return Err("the history of the existing run has no start event".into());
        };
        let context = SerializationContextData::Workflow(WorkflowSerializationContext::new());
        let payloads = start_event.input.unwrap_or_default().payloads;
        let existing: WorkflowInput = self.client.data_converter().from_payloads(&context, payloads).await?;
        let source_conflict = (requested.source != existing.source).then_some("from another source");
        Ok(requested.spec.find_conflict(&existing.spec).or(source_conflict))
    }
}

/// A run on a cluster. Dropping this value does not cancel the run.
#[derive(Debug)]
pub struct Submitted {
    cluster: Cluster,
    header: Header,
    flow: Flow,
}

impl Submitted {
    /// The run's id, which is also its workflow's id in Temporal.
    pub fn run_id(&self) -> &str {
        &self.header.run_id
    }

    /// Waits for the run to end, and fetches the output of every task.
    ///
    /// # Errors
    /// [`ClusterError::Run`] if a worker refused the run or the run did not complete.
    pub async fn wait(&self) -> Result<RunReport, ClusterError> {
        let Snapshot { spec, progress, .. } = self.cluster.wait_for_result(self.run_id()).await?;
        // The id of a refused run can be reused.
        if spec.header.fingerprint != self.header.fingerprint {
            let difference = "of another flow or version";
            return Err(ClusterRefusal::Conflict { run_id: spec.header.run_id, difference }.into());
        }
        let driver =
            Driver::new(spec, get_program(&self.flow), progress.event_log).map_err(RunError::from)?;
        let outputs = progress.outputs.into_iter().filter(|(unit, _)| unit.0 < driver.graph.node_count());
        let outputs = outputs.map(|(node, output)| (node, StoredOutput { json: None, ..output })).collect();
        let outputs = self.cluster.connection.objects.fetch_outputs(outputs).await;
        let outputs =
            outputs.map_err(|error| ClusterError::with_cause("an output cannot be fetched", error))?;
        Ok(create_run_report(self.flow.clone(), driver, outputs)?)
    }

    /// Waits for the run to end. Returns how many bytes of inputs its workers fetched from the object store.
    ///
    /// # Errors
    /// If a worker refused the run, or Temporal is unreachable.
    pub async fn bytes_moved(&self) -> Result<u64, ClusterError> {
        Ok(self.cluster.wait_for_result(self.run_id()).await?.progress.bytes_moved)
    }
}
