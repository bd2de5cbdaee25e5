//! Checks the params and the `State` of a run against its flow, before any task starts.

use std::collections::BTreeSet;

use flow_core::graph::{FlowError, make_flow_error};
use flow_core::model::{ExactJson, TaskIndex};
use flow_core::planning::{Refusal, check_param_types, run_param_checks};
use serde_json::Value;

use super::call_params::CallParamsChecker;
use super::flow::Flow;
use crate::attempt::{Provided, Requirement};

impl Flow {
    /// The fields of every [`Params`](crate::Params) that its tasks take, sorted. `None` if one of
    /// those is not a plain struct, and so may have any field.
    ///
    /// ```
    /// use flow_runtime::{Params, flow, task};
    /// use serde_json::json;
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Args { day: String, parts: u8 }
    ///
    /// #[task]
    /// async fn split(args: Params<Args>) -> String { args.day.repeat(args.parts.into()) }
    /// flow! { nightly { tasks: [split] } }
    ///
    /// assert_eq!(nightly().param_names().unwrap(), ["day", "parts"]);
    /// assert!(nightly().check_param("parts", &json!(4)).is_ok());
    /// assert!(nightly().check_param("day", &json!(20270101)).is_err());
    /// ```
    pub fn param_names(&self) -> Option<Vec<&'static str>> {
        let mut all = std::collections::BTreeSet::new();
        for params in Requirement::list_params_types(&self.program.requirements) {
            all.extend(params.get_field_names()?);
        }
        Some(all.into_iter().collect())
    }

    /// Checks one field of the params by itself.
    ///
    /// # Errors
    /// If a task that would run takes a struct that cannot have this value there, or if a flow
    /// file declares the param with a default of another type.
    pub fn check_param(&self, name: &str, value: &Value) -> Result<(), FlowError> {
        check_exact_param(self, name, &value.into())
    }

    /// Runs every check, and converts the params to each type that a selected task takes.
    pub(crate) fn check_requirements(
        &self,
        provided: &mut Provided,
        is_stubbed: impl Fn(TaskIndex) -> bool,
    ) -> Result<(), Refusal> {
        if !self.program.param_checks.is_empty() {
            let params = provided.params::<ExactJson>();
            let params =
                params.map_err(|message| Refusal::UnmetRequirements(vec![format!("the flow {message}")]))?;
            let selection = self.selection.as_deref();
            run_param_checks(self.get_graph(), selection, &self.program.param_checks, &params, &is_stubbed)?;
        }
        let mut messages = BTreeSet::new();
        let (rejected_calls, mut lines): (BTreeSet<_>, Vec<_>) =
            self.list_fixed_param_errors().into_iter().unzip();
        let mut checker = CallParamsChecker::new(&self.program);
        for &(node, requirement) in &self.program.requirements {
            if self.is_selected(node)
                && (requirement.in_condition || !is_stubbed(node))
                && let Err(message) = checker.check_requirement(node, requirement, provided)
                && !self.get_graph().iter_owners(node).any(|call| rejected_calls.contains(&call))
                && messages.insert(message.clone())
            {
                lines.push(format!("`{}` {message}", self.get_graph().get_id(node)));
            }
        }
        lines.extend(self.describe_misspelled_param(provided));
        if lines.is_empty() { Ok(()) } else { Err(Refusal::UnmetRequirements(lines)) }
    }

    /// A misspelled key would leave a field at its default. Any key may be read through a context.
    pub(crate) fn describe_misspelled_param(&self, provided: &Provided) -> Option<String> {
        let requirements = &self.program.requirements;
        let (key, field) =
            provided.params.find_misspelled_key(&Requirement::list_params_types(requirements))?;
        let has_context = requirements.iter().any(|(_, requirement)| requirement.is_context)
            || self.get_graph().iter_nodes().any(|node| self.get_graph().get_policy(node).cooperative);
        (!has_context).then(|| format!("no task reads the param `{key}`: did you mean `{field}`?"))
    }
}

/// As [`Flow::check_param`], for a value whose numbers may exceed 64 bits.
pub fn check_exact_param(flow: &Flow, name: &str, value: &ExactJson) -> Result<(), FlowError> {
    let params = ExactJson::from_iter([(name.to_owned(), value.clone())]);
    check_param_types(&flow.program.param_checks, &params).map_err(make_flow_error)?;
    let requirements = flow.program.requirements.iter();
    let selected =
        requirements.filter(|&&(node, _)| flow.is_selected(node) && !flow.is_param_fixed(node, name));
    let result = selected
        .filter_map(|(_, requirement)| requirement.params)
        .try_for_each(|params| params.check_field(name, value));
    result.map_err(|error| {
        let message = error.to_string();
        let cause = message.strip_prefix(&format!("`{name}`: ")).unwrap_or(&message);
        make_flow_error(format!("the param `{name}` does not fit: {cause}"))
    })
}
