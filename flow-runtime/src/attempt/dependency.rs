//! A task's dependencies as JSON, for flow-file nodes, which lack the dependencies' Rust types.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use super::provided::Provided;
use flow_core::codec as output;
use flow_core::codec::params::ParamsValue;
use flow_core::model::{ExactJson, Policy, Reason, TaskError, TaskIndex, TaskStatus};
use serde_json::Value;

use super::context::{Context, RunLink};

/// One dependency of a running task. [`Context::dependencies`] lists them.
#[derive(Clone, Copy)]
pub struct Dependency<'a> {
    ctx: &'a Context,
    run: &'a RunLink,
    node: TaskIndex,
}

#[doc(hidden)]
impl Context {
    /// The task's dependencies, with the list of a `for_each` task first.
    ///
    /// ```
    /// use flow_runtime::{Flow, input};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
    /// let mut flow = Flow::builder();
    /// flow.task("count").run(async |()| Ok([3, 4]));
    /// let show = flow.task("show").reads_output_of("count").inputs(input::context()).run(async |ctx| {
    ///     let count = ctx.dependencies().next().ok_or("no dependency")?;
    ///     Ok(format!("{} {} {}", count.id(), count.status(), count.get_output()?))
    /// });
    /// assert_eq!(flow.build()?.run().await?.output_of(show).unwrap(), "count completed [3,4]");
    /// # Ok(()) }
    /// ```
    pub fn dependencies(&self) -> impl Iterator<Item = Dependency<'_>> {
        self.run.iter().flat_map(move |run| {
            let parents = run.scope.graph.parents.get(self.job.node);
            parents.iter().map(move |&node| Dependency { ctx: self, run, node })
        })
    }

    /// Returns `json` as a `Value`. If the attempt returns an equal `Value`, the journal, the report
    /// and the nodes of flow files get the numbers as `json` spells them.
    pub fn register_exact_output(&self, json: ExactJson) -> Value {
        let view = json.to_value();
        *self.get_attempt_state().exact_output.lock() = (!json.fits_value()).then_some(json);
        view
    }

    /// Applies [`Context::register_exact_output`] to what the attempt returned.
    #[inline]
    pub(super) fn restore_exact_output(&self, output: &mut output::Value) {
        if let Some(json) = self.attempt_state.get().and_then(|state| state.exact_output.lock().take())
            && output.get::<Value>().is_some_and(|view| *view == json.to_value())
        {
            *output = output::Value::from_exact_json(json);
        }
    }

    /// Whether the run's params were given as an `ExactJson`, so that no number lost its spelling.
    pub fn has_exact_params(&self) -> bool {
        let is_exact =
            |provided: &Provided| matches!(provided.params.to_value(), Ok(Some(ParamsValue::Exact(_))));
        match (self.get_call_params(), &self.run) {
            (Some(call), _) => is_exact(&call.provided),
            (None, run) => run
                .as_ref()
                .is_some_and(|run| is_exact(&run.scope.provided.read().expect("no writer panics"))),
        }
    }

    /// Makes the run redact the secrets with these names. Returns the names of all its secrets.
    pub fn add_secrets(&self, names: impl IntoIterator<Item = String>) -> BTreeSet<String> {
        match &self.run {
            Some(run) => run.scope.secrets.add_names(names),
            None => names.into_iter().collect(),
        }
    }

    /// The name of the run's flow.
    pub fn get_flow_name(&self) -> &str {
        self.run.as_ref().map_or("detached", |run| &run.scope.graph.name)
    }

    /// The start of the task's id that names its call, such as `import_all[3]/`. Empty outside every call.
    fn get_call_prefix(&self) -> &str {
        let Some(RunLink { scope, .. }) = &self.run else { return "" };
        let Some(call) = scope.graph.get_owner(self.job.node) else { return "" };
        let local_length = scope.graph.get_id(self.job.node).len() - scope.graph.get_id(call).len() - 1;
        &self.task_id()[..self.task_id().len() - local_length]
    }

    /// Identifies the task's innermost call or instance in the run. An instance that replaces another at the
    /// same index has a new key. `None` outside every call.
    pub fn get_call_key(&self) -> Option<String> {
        let run = self.run.as_ref()?;
        let prefix = Some(self.get_call_prefix()).filter(|prefix| !prefix.is_empty())?;
        Some(format!("{prefix}{:?}", run.environment.list_call_generations(self.to_unit(self.job.node))))
    }

    /// The time that the attempt has to return after it is cancelled.
    pub fn cancel_grace(&self) -> Duration {
        self.get_policy().cancel_grace
    }

    /// The task's `memory_mb`, or 0 if unset.
    pub fn memory_mb(&self) -> u64 {
        self.get_policy().memory_mb
    }

    pub(super) fn get_policy(&self) -> &Policy {
        self.run.as_ref().map_or(&Policy::DEFAULT, |run| run.scope.graph.get_policy(self.job.node))
    }
}

impl<'a> Dependency<'a> {
    /// The dependency's id in the flow that lists the dependent task, even if that flow is nested in another.
    pub fn id(&self) -> &'a str {
        let graph = &self.run.scope.graph;
        let prefix = graph.get_owner(self.ctx.job.node).map_or(0, |flow| graph.get_id(flow).len() + 1);
        &graph.get_id(self.node)[prefix..]
    }

    /// The dependency's id in the run, as [`Context::failures`] has it.
    pub fn get_full_id(&self) -> String {
        format!("{}{}", self.ctx.get_call_prefix(), self.id())
    }

    /// `completed`, `failed`, `skipped`, `upstream_failed` or `cancelled`. A dependency that was
    /// unfinished when the task started is `running` until it fails or is cancelled, and never `completed`.
    pub fn status(&self) -> &'static str {
        if self.ctx.get_parent_output(self.node).is_some() {
            return "completed";
        }
        match self.run.environment.get_parent_status(self.ctx.to_unit(self.node)) {
            (TaskStatus::Completed, _) if !self.ctx.is_left_out(self.node) => "completed",
            (TaskStatus::Failed, _) => "failed",
            (TaskStatus::Cancelled, Some(Reason::Skipped)) => "skipped",
            (TaskStatus::Cancelled, Some(Reason::UpstreamFailed)) => "upstream_failed",
            (TaskStatus::Cancelled, _) => "cancelled",
            _ => "running",
        }
    }

    /// The dependency's output, which is the same on every attempt and after a resume. Null if the
    /// output is absent, or is transient and not a JSON value.
    ///
    /// # Errors
    /// A fatal error if JSON cannot represent the output.
    pub fn get_output(&self) -> Result<ExactJson, TaskError> {
        let Some(value) = self.ctx.get_parent_output(self.node) else { return Ok(ExactJson::Null) };
        if let Some(json) = value.get_exact_json() {
            return Ok(json.clone());
        }
        let Some(codec) = self.run.environment.get_output_type(self.node).get_codec(false) else {
            return Ok(match value.get::<Vec<Option<Value>>>() {
                Some(items) => items.iter().map(|item| convert_optional(item.as_ref())).collect(),
                None => convert_optional(value.get()),
            });
        };
        let convert = || {
            let json = (codec.to_json)(value).and_then(|text| text.parse());
            json.map_err(|error| {
                TaskError::fatal(format!("the output of `{}` is not JSON: {error}", self.id()))
            })
        };
        if let Some(call) = &self.ctx.call {
            return call.scope.get_json_output(self.node, convert);
        }
        let scope = &self.run.scope;
        let cache =
            scope.json_outputs.get_or_init(|| scope.outputs.iter().map(|_| OnceLock::new()).collect());
        cache.get(self.node.to_usize()).map_or_else(convert, |cached| cached.get_or_init(convert).clone())
    }

    /// The output's item at `index`, or null if there is none.
    ///
    /// # Errors
    /// As [`Dependency::get_output`].
    pub fn get_item(&self, index: usize) -> Result<ExactJson, TaskError> {
        // A transient output has no cached conversion, so only the one item is converted.
        let plain = self.ctx.get_parent_output(self.node).filter(|value| value.get_exact_json().is_none());
        Ok(if let Some(items) = plain.and_then(output::Value::get::<Vec<Option<Value>>>) {
            convert_optional(items.get(index).and_then(Option::as_ref))
        } else if let Some(list) = plain.and_then(output::Value::get::<Value>) {
            convert_optional(list.get(index))
        } else {
            self.get_output()?.as_array().and_then(|items| items.get(index)).cloned().unwrap_or_default()
        })
    }
}

fn convert_optional(value: Option<&Value>) -> ExactJson {
    value.map(ExactJson::from).unwrap_or_default()
}

impl fmt::Debug for Dependency<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dependency").field(&self.id()).finish()
    }
}
