//! The data of a run that its attempts read without taking the run's lock.

use std::path::Path;
use std::sync::{Arc, OnceLock, RwLock};

use flow_core::codec::Value;
use flow_core::codec::params::RunParams;
use flow_core::graph::Graph;
use flow_core::model::{ExactJson, TaskError, TaskIndex, TaskMeta, UnitIndex};
use tracing::Span;

use super::environment::AttemptEnvironment;
use super::identity::RunIdentity;
use super::param_reads::ParamReads;
use super::provided::Provided;
use super::secrets::{SecretName, Secrets};

type JsonOutput = OnceLock<Result<ExactJson, TaskError>>;

pub struct RunScope {
    pub graph: Arc<Graph>,
    pub identity: RunIdentity,
    /// By node; empty on a cluster worker. Outputs that may be freed, replaced or moved are in `RunValues`.
    pub outputs: Box<[spin::Once<Value>]>,
    /// By node: typed outputs converted to JSON, once for all dependents and items.
    pub(super) json_outputs: OnceLock<Box<[JsonOutput]>>,
    pub secrets: Secrets,
    pub provided: RwLock<Provided>,
    /// `None` unless the run has a journal.
    pub param_reads: Option<ParamReads>,
    /// The directory that the journal has for the run.
    pub run_directory: Option<Arc<Path>>,
    pub span: Span,
}

impl RunScope {
    /// Opens the `run` span as a child of the current one.
    pub fn new(
        graph: Arc<Graph>,
        identity: RunIdentity,
        outputs: Box<[spin::Once<Value>]>,
        provided: Provided,
        secrets: Secrets,
    ) -> Self {
        let span = tracing::info_span!(
            "run",
            flow = graph.name,
            run_id = identity.run_id(),
            trace_id = identity.trace_id()
        );
        let declared = provided.states.iter().filter_map(|state| state.downcast_ref::<SecretName>());
        declared.for_each(|name| _ = secrets.add_names([name.0.clone()]));
        let provided = RwLock::new(provided);
        Self {
            graph,
            identity,
            outputs,
            json_outputs: OnceLock::new(),
            secrets,
            provided,
            param_reads: None,
            run_directory: None,
            span: span.or_current(),
        }
    }

    /// The run's `State` of this type, if it has one.
    pub fn find_state<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        let provided = self.provided.read().expect("no writer panics");
        provided.states.iter().rfind(|state| state.is::<T>())?.clone().downcast().ok()
    }

    /// A copy of the run's params, without their conversions.
    pub(super) fn copy_params(&self) -> Result<RunParams, TaskError> {
        let value = self.provided.read().expect("no writer panics").params.to_value();
        Ok(value.map_err(TaskError::fatal)?.map_or_default(RunParams::from_value))
    }

    /// The metadata of `task`, whose node is `node` and whose id is `task_id`, in this run.
    pub fn describe_task(
        &self,
        node: TaskIndex,
        task: UnitIndex,
        task_id: &str,
        environment: &dyn AttemptEnvironment,
    ) -> TaskMeta {
        let mut meta = self.graph.build_meta(node);
        // The ids in one flow differ from those of their nodes by the same prefix.
        let prefix_len = self.graph.get_owner(node).map_or(0, |call| self.graph.get_id(call).len());
        let prefix = &task_id[..task_id.len() - (meta.task_id.len() - prefix_len)];
        let default_name = (meta.name == meta.task_id).then_some(&mut meta.name);
        for id in meta.dependencies.iter_mut().chain(default_name).chain([&mut meta.task_id]) {
            id.replace_range(..prefix_len, prefix);
        }
        TaskMeta {
            create_time: self.identity.started_at,
            status_history: environment.list_status_changes(task),
            trace_id: Some(self.identity.trace_id().to_owned()),
            ..meta
        }
    }
}
