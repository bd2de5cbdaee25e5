//! A graph with the code of its tasks, and the params of its calls.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flow_core::codec::params::{ParamsValue, RunParams};
use flow_core::codec::{Codec, OutputType};
use flow_core::graph::Graph;
use flow_core::model::{ParamCheck, TaskError, TaskIndex};
use flow_core::scheduler::Order;

use super::annotations::Annotations;
use super::body::{BoxedBody, Condition};
use super::call::{Call, StaticParams};
use super::context::Context;
use super::provided::{Provided, Requirement};

/// A graph with the code of its tasks.
pub struct Program {
    pub graph: Arc<Graph>,
    /// The order of a run without measured durations, selection or reduced requests.
    pub order: Arc<Order>,
    pub bodies: Vec<BoxedBody>,
    pub conditions: BTreeMap<TaskIndex, Condition>,
    /// The calls that have params of their own.
    pub calls: BTreeMap<TaskIndex, Call>,
    pub requirements: Vec<(TaskIndex, Requirement)>,
    pub param_checks: Vec<(TaskIndex, ParamCheck)>,
    pub annotations: Annotations,
    /// The names of the secrets that every run redacts from its start.
    pub secret_names: BTreeSet<String>,
    /// The id of the builder whose `TaskRef`s name the nodes.
    pub builder: u32,
}

impl Program {
    pub fn get_output_type(&self, node: TaskIndex) -> OutputType {
        self.bodies[node].get_output_type()
    }

    /// The codec of the output of `node`, or of one of its items. `None` if the node is transient.
    pub fn get_codec(&self, node: TaskIndex, is_item: bool) -> Option<Codec> {
        self.get_output_type(node).get_codec(is_item)
    }

    /// The innermost call around `node` that has params of its own.
    pub fn find_params_owner(&self, node: TaskIndex) -> Option<TaskIndex> {
        if self.calls.is_empty() {
            return None;
        }
        self.graph.iter_owners(node).find(|owner| self.calls.contains_key(owner))
    }

    /// Lays the fixed params of the calls around `node` over `run_params`.
    pub fn resolve_static_params(&self, node: TaskIndex, run_params: Option<&ParamsValue>) -> StaticParams {
        let Some(owner) = self.find_params_owner(node) else {
            return StaticParams { value: run_params.cloned(), is_complete: true };
        };
        let Call { fixed_params, read_params, .. } = &self.calls[&owner];
        let outer = self.resolve_static_params(owner, run_params);
        let value = match fixed_params {
            Some(fixed) => Some(fixed.clone().overlay_on(outer.value)),
            None => outer.value,
        };
        StaticParams { value, is_complete: outer.is_complete && read_params.is_none() }
    }

    /// Whether a call around `node` reads params while the run is in progress.
    pub fn has_dynamic_params(&self, node: TaskIndex) -> bool {
        let mut calls = self.graph.iter_owners(node).filter_map(|owner| self.calls.get(&owner));
        calls.any(|call| call.read_params.is_some())
    }

    /// The params of the tasks inside `node`, or `None` if those are `outer`. `ctx` belongs to the call or
    /// to one of its items. It runs the author's serde impls, so the caller must catch panics.
    ///
    /// # Errors
    /// A fatal one, if the params cannot be read or do not fit a task.
    pub fn bind_call_params(
        &self,
        node: TaskIndex,
        ctx: &Context,
        outer: &RunParams,
    ) -> Result<Option<RunParams>, TaskError> {
        let Some(call) = self.calls.get(&node) else { return Ok(None) };
        let mut value = outer.to_value().map_err(TaskError::fatal)?;
        let read_params = call.read_params.as_ref().map(|read_params| read_params(ctx)).transpose()?;
        for layer in call.fixed_params.clone().into_iter().chain(read_params) {
            value = Some(layer.overlay_on(value));
        }
        let value = value.expect("a `Call` has fixed or read params");
        // Otherwise the run has checked these params, for exactly the tasks that are selected and not stubbed.
        let is_unchecked = call.read_params.is_some() || self.has_dynamic_params(node);
        for check in call.type_checks.iter().filter(|_| is_unchecked) {
            if let ParamCheck::Types(check) = check {
                check(&value.to_exact_json()).map_err(TaskError::fatal)?;
            }
        }
        let mut provided = Provided { states: Vec::new(), params: RunParams::from_value(value) };
        for requirement in &call.requirements {
            if let (Err(message), true) = ((requirement.check)(&mut provided), is_unchecked) {
                return Err(TaskError::fatal(format!("the called flow {message}")));
            }
        }
        Ok(Some(provided.params))
    }
}
