//! Checks the fixed params of a flow's calls, before any task starts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flow_core::codec::params::{ParamsType, ParamsValue, RunParams};
use flow_core::model::{ExactJson, ParamCheck, TaskIndex, suggest_name};

use super::flow::Flow;
use crate::attempt::{Call, Program, Provided, Requirement};

/// Checks the `Params` of tasks inside calls, and converts the params of each call once.
pub(super) struct CallParamsChecker<'p> {
    program: &'p Program,
    /// By call. `None` where the params are not complete before the run.
    params: BTreeMap<TaskIndex, Option<Provided>>,
}

impl<'p> CallParamsChecker<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self { program, params: BTreeMap::new() }
    }

    /// Checks a requirement of `node` against the params that `node` sees in a run that is given `provided`.
    pub fn check_requirement(
        &mut self,
        node: TaskIndex,
        requirement: Requirement,
        provided: &mut Provided,
    ) -> Result<(), String> {
        let Some(call) = requirement.params.and_then(|_| self.program.find_params_owner(node)) else {
            return (requirement.check)(provided);
        };
        if !self.params.contains_key(&call) {
            let run_params = provided.params.to_value();
            let run_params = run_params.map_err(|error| format!("cannot read the run's params: {error}"))?;
            let resolved = self.program.resolve_static_params(node, run_params.as_ref());
            let params = resolved.value.filter(|_| resolved.is_complete).map(RunParams::from_value);
            self.params.insert(call, params.map(|params| Provided { states: Vec::new(), params }));
        }
        self.params.get_mut(&call).and_then(Option::as_mut).map_or(Ok(()), requirement.check)
    }
}

impl Flow {
    /// One message for each fixed param that no task of the called flow reads, or that has a wrong type.
    pub(super) fn list_fixed_param_errors(&self) -> Vec<(TaskIndex, String)> {
        let mut errors = Vec::new();
        for (&node, call) in &self.program.calls {
            let Some(ExactJson::Object(fixed)) = call.fixed_params.as_ref().map(ParamsValue::to_exact_json)
            else {
                continue;
            };
            let readers = Readers::collect(&self.program, node);
            for (name, value) in fixed.iter() {
                let is_unset = |field: &str| !fixed.contains_key(field);
                let problem = readers.describe_unread(name, is_unset).or_else(|| {
                    let mut types = call.requirements.iter().filter_map(|requirement| requirement.params);
                    let error = types.find_map(|params| params.check_field(name, value).err())?;
                    Some(format!("which does not fit: {error}"))
                });
                let id = self.get_graph().get_id(node);
                errors.extend(
                    problem.map(|problem| (node, format!("`{id}` sets the param `{name}`, {problem}"))),
                );
            }
        }
        errors
    }

    /// Whether a call around `node` has a fixed param `name`, so that `node` never sees the run's.
    pub(super) fn is_param_fixed(&self, node: TaskIndex, name: &str) -> bool {
        let fixed = self.program.resolve_static_params(node, None).value;
        fixed.and_then(|fixed| fixed.list_keys()).is_some_and(|keys| keys.iter().any(|key| key == name))
    }
}

/// The params that the tasks inside one call can read.
struct Readers {
    fields: BTreeSet<&'static str>,
    /// Whether a task takes a type that is not a plain struct, and so may read any param.
    has_open_type: bool,
    has_context: bool,
}

impl Readers {
    fn collect(program: &Program, call: TaskIndex) -> Self {
        let contents = program.graph.get_contents(call);
        let [start, end] = [contents.start, contents.end]
            .map(|bound| program.requirements.partition_point(|(node, _)| node.0 < bound));
        let requirements = &program.requirements[start..end];
        let names: Vec<_> =
            Requirement::list_params_types(requirements).iter().map(ParamsType::get_field_names).collect();
        Self {
            fields: names.iter().flatten().copied().flatten().copied().collect(),
            has_open_type: names.contains(&None),
            has_context: requirements.iter().any(|(_, requirement)| requirement.is_context)
                || TaskIndex::iter_range(contents).any(|node| program.graph.get_policy(node).cooperative),
        }
    }

    /// A context can read any param, so with one only a name that resembles an unset field is an error.
    fn describe_unread(&self, name: &str, is_unset: impl Fn(&str) -> bool) -> Option<String> {
        if self.has_open_type || self.fields.contains(name) {
            return None;
        }
        let hint = match suggest_name(name, self.fields.iter().copied().filter(|field| is_unset(field))) {
            Some(field) => format!("did you mean `{field}`?"),
            None if self.has_context => return None,
            None if self.fields.is_empty() => "none of them takes `Params`".to_owned(),
            None => format!("they read `{}`", Vec::from_iter(self.fields.iter().copied()).join("`, `")),
        };
        Some(format!("which no task of the called flow reads: {hint}"))
    }
}

/// Converts a check of the params of `call` to one of its caller's. `None` if it must wait for the call.
pub(super) fn rebase_check(check: &ParamCheck, call: &Call) -> Option<ParamCheck> {
    fn rebase<T: 'static>(
        check: &Arc<dyn Fn(&ExactJson) -> T + Send + Sync>,
        fixed: ParamsValue,
    ) -> Arc<dyn Fn(&ExactJson) -> T + Send + Sync> {
        let check = check.clone();
        Arc::new(move |outer| {
            check(&fixed.clone().overlay_on(Some(ParamsValue::Exact(outer.clone()))).to_exact_json())
        })
    }
    if call.read_params.is_some() && (!call.has_known_keys || matches!(check, ParamCheck::Types(_))) {
        return None;
    }
    let Some(fixed) = call.fixed_params.clone() else { return Some(check.clone()) };
    Some(match check {
        ParamCheck::Types(check) => ParamCheck::Types(rebase(check, fixed)),
        ParamCheck::Condition(check) => ParamCheck::Condition(rebase(check, fixed)),
        ParamCheck::Code(check) => ParamCheck::Code(rebase(check, fixed)),
    })
}
