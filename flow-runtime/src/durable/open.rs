//! Takes ownership of a durable run, and merges the caller's request with what the journal has.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use flow_core::codec::params::ParamsValue;
use flow_core::model::journal::{Journal, OnChange, Recorder, RunInfo, StoredRun};
use flow_core::model::time::Nanos;
use flow_core::model::{BoxError, ExactJson, TaskIndex};
use flow_core::planning::Refusal;
use flow_core::resume::{ParamsChange, get_elapsed, split_rerun_target, strip_instance_path};

use crate::attempt::{Provided, Requirement, RunIdentity};
use crate::define::Flow;

/// The caller's settings for a durable run.
#[derive(Default)]
pub struct DurableRequest {
    pub must_exist: bool,
    pub rerun: Vec<String>,
    pub no_cache: bool,
    pub on_change: OnChange,
    pub extra: Option<serde_json::Value>,
    pub param_overrides: BTreeMap<String, ExactJson>,
    /// The code hash of each node's stub.
    pub stubs: BTreeMap<TaskIndex, u64>,
    /// Whether the run is only read: it is not locked, and nothing is written.
    pub is_dry_run: bool,
}

/// A run that this process owns, and that has no scheduler yet.
pub struct OpenedRun {
    pub(super) journal: Arc<dyn Journal>,
    /// `None` in a dry run.
    pub(super) recorder: Option<Box<dyn Recorder>>,
    /// `None` for a new run.
    pub(super) stored: Option<(StoredRun, ParamsChange)>,
    pub(super) run: RunInfo,
    pub(super) params: Option<ParamsValue>,
    /// The time since the run first started.
    pub now: Nanos,
}

/// A rerun of such a task has a meaning in a new run too: it replaces the task's cache entry.
fn is_cached_task(flow: &Flow, target: &str) -> bool {
    let (task_id, _) = split_rerun_target(flow.get_graph(), target);
    let (node_id, _) = strip_instance_path(flow.get_graph(), task_id);
    flow.get_graph()
        .find_by_id(&node_id)
        .is_some_and(|node| flow.get_graph().get_policy(node).cache.is_some())
}

/// Takes ownership of the run. A stored run sets the start time and trace id of `identity`, and the params
/// of `provided` unless it has some.
pub fn open_run(
    journal: &Arc<dyn Journal>,
    request: &mut DurableRequest,
    flow: &Flow,
    identity: &mut RunIdentity,
    provided: &mut Provided,
) -> Result<OpenedRun, Refusal> {
    let run_id = identity.run_id().to_owned();
    let (recorder, stored) = match request.is_dry_run {
        true => (None, journal.load_run(&run_id)?),
        false => journal.open(&run_id).map(|(recorder, stored)| (Some(recorder), stored))?,
    };
    let mut extra = request.extra.take();
    let mut now = 0;
    let refuse_params = |cause| Refusal::Unstorable { subject: "params", cause };
    if let Some(StoredRun { run, .. }) = &stored {
        if run.flow != flow.name() {
            return Err(Refusal::OtherFlow {
                run_id,
                stored_flow: run.flow.clone(),
                flow: flow.name().to_owned(),
            });
        }
        let trace = u128::from_str_radix(&run.trace_id, 16).map_err(BoxError::from)?;
        *identity = RunIdentity::new(Some(run_id), trace, run.started_at);
        now = get_elapsed(run.started_at, SystemTime::now());
        extra.get_or_insert_with(|| run.extra.clone());
        if let Some(params) = run.params.as_ref().filter(|_| provided.params.is_absent()) {
            provided.restore_params(params.override_fields(&request.param_overrides).map_err(refuse_params)?);
        }
    } else if request.must_exist {
        return Err(Refusal::NoSuchRun { run_id });
    } else if let Some(task_id) = request.rerun.iter().find(|task_id| !is_cached_task(flow, task_id)) {
        return Err(Refusal::RerunInNewRun { task_id: task_id.clone(), run_id });
    }
    let run = RunInfo {
        flow: flow.name().to_owned(),
        trace_id: identity.trace_id().to_owned(),
        started_at: identity.started_at,
        params: provided.encode_params(&flow.program.requirements).map_err(refuse_params)?,
        extra: extra.unwrap_or_default(),
    };
    // JSON is written to any depth, and read only to a limit.
    serde_json::from_str::<serde_json::Value>(&run.extra.to_string())
        .map_err(|cause| Refusal::Unstorable { subject: "extra data", cause })?;
    let params = provided.params.to_value().map_err(refuse_params)?;
    let types = Requirement::list_params_types(&flow.program.requirements);
    let stored = stored.map(|stored| {
        ParamsChange::detect(stored.run.params.as_ref(), &provided.params, &types)
            .map(|change| (stored, change))
    });
    let stored = stored.transpose().map_err(refuse_params)?;
    Ok(OpenedRun { journal: journal.clone(), recorder, stored, run, params, now })
}
