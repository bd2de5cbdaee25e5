//! The options of a task: resolved, and as explicit overrides.

use std::num::NonZeroU32;

use serde_json::Value;

use super::node::Node;
use crate::model::{Policy, PolicyOverrides, Rule, TaskMeta};

/// A task's options, except those that usually differ between tasks (id, priority and estimate).
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The options that the scheduler acts on.
    pub policy: Policy,
    /// The display name. If empty, the id is shown.
    pub name: String,
    /// What the task is for.
    pub description: String,
    /// A label to select or group by.
    pub tag: String,
    /// The author's own data.
    pub extra: Value,
    /// The author's version of the task's code.
    pub version: String,
    /// Replaces `version` in the fingerprint.
    pub definition: Option<String>,
    /// The source text of the condition, for diagrams.
    pub condition: String,
    /// The name and amount of each pool that an attempt holds.
    pub pools: Vec<(String, u32)>,
    /// The paths that the task reads.
    pub reads: Vec<String>,
    /// The paths that the task writes.
    pub writes: Vec<String>,
    /// For a nested flow, the index of its first stage.
    pub nested_stage: Option<u32>,
    /// For a nested flow with an output, the distance from its node to that of its output task.
    pub output_offset: Option<NonZeroU32>,
    /// Whether a nested flow reads params from the outputs of its parents.
    pub has_dynamic_params: bool,
}

impl Options {
    /// The options of a task that sets none.
    pub const DEFAULT: Self = Self {
        policy: Policy::DEFAULT,
        name: String::new(),
        description: String::new(),
        tag: String::new(),
        extra: Value::Null,
        version: String::new(),
        definition: None,
        condition: String::new(),
        pools: Vec::new(),
        reads: Vec::new(),
        writes: Vec::new(),
        nested_stage: None,
        output_offset: None,
        has_dynamic_params: false,
    };

    pub(super) fn compute_flags(&self) -> u8 {
        let policy = &self.policy;
        let flags = [
            (Node::HAS_RULE, policy.rule != Rule::AllSuccess),
            (Node::CONDITIONAL, policy.conditional || policy.approval),
            (Node::FOR_EACH, policy.for_each),
            (Node::NESTS, self.nested_stage.is_some()),
            (Node::TIMED, policy.timeout.is_some() || policy.deadline.is_some()),
            (Node::BLOCKING, policy.blocking),
            (Node::TRANSIENT, policy.transient),
        ];
        flags.iter().filter(|(_, is_set)| *is_set).map(|(bit, _)| bit).sum()
    }

    pub(super) fn to_meta(&self, id: &str, priority: u8, dependencies: Vec<String>) -> TaskMeta {
        TaskMeta {
            name: if self.name.is_empty() { id } else { &self.name }.to_owned(),
            priority,
            max_retries: self.policy.retries,
            retry_delay_ms: self.policy.get_retry_delay_ms(),
            dependencies,
            description: self.description.clone(),
            tag: self.tag.clone(),
            extra: self.extra.clone(),
            ..TaskMeta::new(id)
        }
    }
}

/// The [`Options`] that a builder or a flow file set explicitly. `None` is "not set".
#[derive(Default)]
#[allow(missing_docs, reason = "the fields are those of `Options`")]
pub struct OptionOverrides {
    pub policy: PolicyOverrides,
    pub name: Option<String>,
    pub description: Option<String>,
    pub tag: Option<String>,
    pub extra: Option<Value>,
    pub version: Option<String>,
    pub definition: Option<String>,
    pub condition: Option<String>,
    pub pools: Vec<(String, u32)>,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
}

impl OptionOverrides {
    /// Takes each option that is not set from `defaults`. Lists are merged.
    pub fn resolve(mut self, mut defaults: Options) -> Options {
        defaults.pools.retain(|(name, _)| self.pools.iter().all(|(other, _)| other != name));
        self.pools.splice(..0, defaults.pools);
        self.reads.splice(..0, defaults.reads);
        self.writes.splice(..0, defaults.writes);
        Options {
            policy: self.policy.resolve(&defaults.policy),
            name: self.name.unwrap_or(defaults.name),
            description: self.description.unwrap_or(defaults.description),
            tag: self.tag.unwrap_or(defaults.tag),
            extra: self.extra.unwrap_or(defaults.extra),
            version: self.version.unwrap_or(defaults.version),
            definition: self.definition.or(defaults.definition),
            condition: self.condition.unwrap_or(defaults.condition),
            pools: self.pools,
            reads: self.reads,
            writes: self.writes,
            nested_stage: defaults.nested_stage,
            output_offset: defaults.output_offset,
            has_dynamic_params: defaults.has_dynamic_params,
        }
    }
}
