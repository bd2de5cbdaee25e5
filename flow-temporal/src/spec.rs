//! A configured run as plain data. Temporal stores these types, so their serialized names must not change.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flow_core::codec::params::ParamsValue;
use flow_core::graph::{Graph, Node, Selection};
use flow_core::model::TaskIndex;
use flow_core::model::journal::{OnChange, StoredParams};
use flow_core::model::time::{NEVER, Nanos, to_nanos};
use flow_core::planning::{Limits, Planner, Refusal};
use flow_core::resume::get_elapsed;
use flow_core::scheduler::Settings;
use flow_runtime::internal::{
    Program, Provided, RunIdentity, describe_misspelled_param, get_program, into_launch,
};
use flow_runtime::{Flow, Run};
use serde::{Deserialize, Serialize};

use crate::error::ClusterRefusal;
use crate::fingerprint::compute_fingerprint;

/// The part of a [`RunSpec`] that is sent with every job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub run_id: String,
    pub flow: String,
    /// Messages identify nodes by index, so every process must have a flow with this fingerprint.
    pub fingerprint: String,
    /// The high and low halves of the trace id.
    trace: (u64, u64),
    #[serde(rename = "began")]
    pub started_at: SystemTime,
    /// The two fields of [`StoredParams`].
    params: Option<serde_json::Value>,
    exact_params: Option<String>,
}

impl Header {
    pub fn create_identity(&self) -> RunIdentity {
        let trace = u128::from(self.trace.0) << 64 | u128::from(self.trace.1);
        RunIdentity::new(Some(self.run_id.clone()), trace, self.started_at)
    }

    pub fn get_params(&self) -> Option<StoredParams> {
        // A view of `null` is deserialized as `None`.
        (self.params.is_some() || self.exact_params.is_some()).then(|| StoredParams {
            view: self.params.clone().unwrap_or_default(),
            exact: self.exact_params.clone(),
        })
    }

    /// The run's params, without any `State`.
    pub fn create_provided(&self) -> Provided {
        let mut provided = Provided::default();
        self.get_params().into_iter().for_each(|params| provided.restore_params(params));
        provided
    }

    pub fn to_run_time(&self, time: SystemTime) -> Nanos {
        get_elapsed(self.started_at, time)
    }

    pub fn to_system_time(&self, time: Nanos) -> SystemTime {
        self.started_at + Duration::from_nanos(time)
    }
}

/// Every setting of a [`Run`] except its `State` values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSpec {
    pub header: Header,
    pub extra: serde_json::Value,
    #[serde(flatten)]
    limits: Limits,
    deadline: Option<Duration>,
    fail_fast: bool,
    selection: Option<Vec<bool>>,
}

impl RunSpec {
    /// Refuses a run that cannot be distributed over processes.
    pub fn from_run(run: Run) -> Result<(Self, Flow), ClusterRefusal> {
        let launch = into_launch(run);
        let program = get_program(&launch.flow);
        let selection = launch.create_planner().selection.cloned();
        if !launch.stubs.is_empty() || launch.request.must_exist || !launch.request.rerun.is_empty() {
            return Err(ClusterRefusal::StubOrResume);
        }
        if launch.settings.journal.is_some() || launch.request.on_change != OnChange::Stop {
            return Err(ClusterRefusal::JournalSetting);
        }
        if let Some(node) = find_transient_input(&program.graph, selection.as_deref()) {
            return Err(ClusterRefusal::TransientOutput(program.graph.get_id(node).to_owned()));
        }
        for node in program.graph.iter_nodes() {
            let policy = program.graph.get_policy(node);
            let is_call = program.graph.get_options(node).nested_stage.is_some();
            let options = [
                (policy.poll_interval.is_some(), "poll_interval"),
                (policy.approval, "approval"),
                (is_call && policy.for_each, "for_each"),
                (is_call && policy.retries > 0, "retries"),
                (is_call && policy.timeout.is_some(), "timeout"),
                (is_call && policy.deadline.is_some(), "deadline"),
                (program.calls.contains_key(&node), "params"),
                (program.graph.get_output_task(node).is_some(), "output"),
            ];
            let option = options.into_iter().find(|(is_set, _)| *is_set).map(|(_, option)| option);
            if let Some(option) =
                option.filter(|_| selection.as_ref().is_none_or(|nodes| nodes.contains(node)))
            {
                let task_id = program.graph.get_id(node).to_owned();
                return Err(ClusterRefusal::UnsupportedOption { task_id, option });
            }
        }
        // Workers cannot check this, because they get the params in stored form.
        if let Some(message) = describe_misspelled_param(&launch) {
            return Err(Refusal::UnmetRequirements(vec![message]).into());
        }
        let params = launch
            .provided
            .encode_params(&program.requirements)
            .map_err(ClusterRefusal::UnencodableParams)?;
        let identity = RunIdentity::generate(launch.run_id);
        let header = Header {
            run_id: identity.run_id().to_owned(),
            flow: launch.flow.name().to_owned(),
            fingerprint: compute_fingerprint(&launch.flow),
            trace: ((identity.trace >> 64) as u64, identity.trace as u64),
            started_at: identity.started_at,
            exact_params: params.as_ref().and_then(|params| params.exact.clone()),
            params: params.map(|params| params.view),
        };
        let spec = Self {
            header,
            extra: launch.request.extra.unwrap_or_default(),
            limits: launch.settings.limits,
            deadline: launch.deadline,
            fail_fast: launch.fail_fast,
            selection: selection.map(|selection| selection.0.clone()),
        };
        spec.create_settings(program)?;
        Ok((spec, launch.flow))
    }

    pub fn get_selection(&self) -> Option<Arc<Selection>> {
        self.selection.clone().map(|is_selected| Arc::new(Selection(is_selected)))
    }

    /// Returns the scheduler's settings and the run's warnings. Unset limits are unbounded, since the
    /// capacity of this machine is not that of the cluster.
    pub fn create_settings(&self, program: &Program) -> Result<(Settings, Vec<String>), Refusal> {
        let selection = self.get_selection();
        let planner = Planner {
            graph: &program.graph,
            default_order: &program.order,
            selection: selection.as_ref(),
            limits: &self.limits,
            runner_limits: None,
        };
        let limits = planner.resolve_limits(|_| u64::MAX)?;
        let settings = Settings {
            deadline: self.deadline.map_or(NEVER, to_nanos),
            fail_fast: self.fail_fast,
            seed: self.header.trace.1,
            ..planner.create_settings(limits.amounts, &[])
        };
        Ok((settings, limits.warnings))
    }

    /// Describes what this run requests that `existing`, which has the same id, does not do.
    /// Params and limits that are not set request nothing.
    pub fn find_conflict(&self, existing: &Self) -> Option<&'static str> {
        fn is_set_and_differs<T: PartialEq>(first: &Option<T>, second: &Option<T>) -> bool {
            first.is_some() && first != second
        }
        let get_params_text = |spec: &Self| {
            let mut params = spec.header.get_params()?;
            // Params that were recorded only as a view are compared by their views.
            params.exact.take_if(|_| existing.header.exact_params.is_none());
            Some(ParamsValue::from_stored(&params).ok()?.to_canonical_text())
        };
        let mut machine_limits = self.limits.machine.iter().zip(&existing.limits.machine);
        if self.header.flow != existing.header.flow || self.header.fingerprint != existing.header.fingerprint
        {
            Some("of another flow or version")
        } else if is_set_and_differs(&get_params_text(self), &get_params_text(existing)) {
            Some("with other params")
        } else if is_set_and_differs(&existing.selection, &self.selection) {
            Some("with another selection of tasks")
        } else if machine_limits.any(|(requested, existing)| is_set_and_differs(requested, existing))
            || self.limits.pools.iter().any(|pool| !existing.limits.pools.contains(pool))
            || is_set_and_differs(&self.limits.bandwidth, &existing.limits.bandwidth)
            || is_set_and_differs(&self.deadline, &existing.deadline)
            || (self.fail_fast && !existing.fail_fast)
        {
            Some("with other limits, or another `deadline` or `fail_fast`")
        } else {
            None
        }
    }
}

/// Finds a transient node whose output, or whose items, a selected job reads.
fn find_transient_input(graph: &Graph, selection: Option<&Selection>) -> Option<TaskIndex> {
    let collected = graph.iter_nodes().filter(|&node| {
        graph.get_node(node).has_flag(Node::TRANSIENT) && graph.get_node(node).has_flag(Node::FOR_EACH)
    });
    let mut inputs = graph.transient_inputs.iter().copied().chain(collected.map(|node| (node, node)));
    inputs
        .find(|&(reader, _)| selection.is_none_or(|selection| selection.contains(reader)))
        .map(|(_, node)| node)
}
