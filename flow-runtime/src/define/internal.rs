//! The parts of the builder that only flow files need.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use flow_core::model::{ExactJson, ParamCheck};
use flow_core::resume::TaskSource;

use super::builder::FlowBuilder;
pub use super::file_body::{FileCode, add_file_code};
pub use super::file_call::{FileCall, add_file_call, build_file_flow, get_next_node, has_rust_task};
use super::flow::Flow;
pub use super::flow::RunDefaults;
pub use super::input::json_items::json_items;
pub use super::param_checks::check_exact_param;
use super::registry::Registered;
use super::task_builder::TaskBuilder;
use crate::attempt::Context;
use crate::attempt::secrets::Secrets;

/// Makes every run of `flow` redact the secrets with these names.
pub fn add_secrets(flow: &mut FlowBuilder, names: impl IntoIterator<Item = String>) {
    flow.secret_names.extend(names);
}

/// Sets the limits with which each run of `flow` begins.
pub fn set_run_defaults(flow: &mut Flow, defaults: RunDefaults) {
    flow.run_defaults = Some(Arc::new(defaults));
}

/// Whether `value` contains the current value of a secret that `flow` declares.
pub fn contains_secret(flow: &Flow, value: &ExactJson) -> bool {
    let names = &flow.program.secret_names;
    !names.is_empty() && {
        let json = value.to_string();
        Secrets::new(names.clone()).mask_text(&json) != json
    }
}

/// Registers `check` for the next task that is added to `flow`.
pub fn add_param_check(flow: &mut FlowBuilder, check: ParamCheck) {
    flow.param_checks.push((flow.draft.next_node(), check));
}

/// Describes the next task that is added to `flow` for change detection.
pub fn add_task_source(flow: &mut FlowBuilder, source: Arc<dyn TaskSource>) {
    flow.annotations.sources.push((flow.draft.next_node(), source));
}

/// Unlike `TaskBuilder::allow_failure`, it can also turn the option off.
pub fn set_allow_failure(builder: &mut TaskBuilder<'_>, is_allowed: bool) {
    builder.task.get_policy().allow_failure = Some(is_allowed);
}

/// Unlike `TaskBuilder::approval`, it can also turn the option off.
pub fn set_approval(builder: &mut TaskBuilder<'_>, needs_approval: bool) {
    builder.task.get_policy().approval = Some(needs_approval);
}

/// Whether the task of `ctx` can return `TaskError::not_ready()`.
pub fn has_poll_interval(ctx: &Context) -> bool {
    ctx.get_scope().graph.get_policy(ctx.job.node).poll_interval.is_some()
}

/// Sets the maximum age of the task's cache entries. `None` disables the cache.
pub fn set_cache(builder: &mut TaskBuilder<'_>, max_age: Option<Duration>) {
    builder.task.get_policy().cache = Some(max_age);
}

/// The `reads` and the `writes` of the task's attribute.
pub fn list_declared_paths(registered: Registered) -> [&'static [&'static str]; 2] {
    [registered.0.reads, registered.0.writes]
}

/// Adds a task from the registry. The options of `builder` take precedence over those of its `#[task]`.
pub fn add_registered(builder: TaskBuilder<'_>, registered: Registered) {
    let mut task = builder.task;
    // The pools are sorted by name, because their order is hashed into a cluster run's fingerprint.
    let declared = registered.0.pools.iter().map(|&(name, amount)| (name.to_owned(), amount));
    let pools = &mut task.get_overrides().pools;
    *pools = declared.chain(pools.drain(..)).collect::<BTreeMap<_, _>>().into_iter().collect();
    task.add_declared(registered.0);
}
