//! Accumulates the options of one task, and adds the task to a builder as a node.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use super::builder::FlowBuilder;
use super::call_spec::CallSpec;
use super::descriptor::Descriptor;
use crate::attempt::{Body, Condition, Context, boxed};
use flow_core::graph::validate::LinkKind;
use flow_core::graph::{OptionOverrides, Options, Target};
use flow_core::model::{PolicyOverrides, TaskError, TaskIndex};

pub(super) struct PendingTask<'b> {
    pub flow: &'b mut FlowBuilder,
    pub priority: Option<u8>,
    pub estimate: Option<Duration>,
    pub finally: bool,
    /// Allocated on first use, so that a task without options stays cheap.
    extended: Option<Box<ExtendedOptions>>,
}

#[derive(Default)]
pub(super) struct ExtendedOptions {
    pub overrides: OptionOverrides,
    pub depends_on: Vec<(Target, LinkKind)>,
    /// Bound after the task's own inputs, which must be the first parents. All must hold.
    pub conditions: Vec<BindCondition>,
}

type BindCondition = Box<dyn FnOnce(&mut PendingTask<'_>) -> Condition>;

impl<'b> PendingTask<'b> {
    #[inline]
    pub fn new(flow: &'b mut FlowBuilder, id: impl Display) -> Self {
        // Discards the id of a `TaskBuilder` that was dropped without being added.
        flow.draft.ids.truncate(flow.bodies.len());
        flow.draft.ids.push(id);
        Self { flow, priority: None, estimate: None, finally: false, extended: None }
    }

    pub fn get_extended(&mut self) -> &mut ExtendedOptions {
        self.extended.get_or_insert_default()
    }

    pub fn get_overrides(&mut self) -> &mut OptionOverrides {
        &mut self.get_extended().overrides
    }

    pub fn get_policy(&mut self) -> &mut PolicyOverrides {
        &mut self.get_overrides().policy
    }

    /// Appends a condition that has no inputs to bind.
    pub fn add_condition(&mut self, condition: fn(&Context) -> Result<bool, TaskError>) {
        self.get_extended().conditions.push(Box::new(move |_| Arc::new(condition)));
    }

    /// Adds the node. The task's inputs must already be linked.
    #[inline]
    pub fn add_node(&mut self, body: impl Body) -> TaskIndex {
        if self.extended.is_some() {
            return self.add_with_defaults(body, Options::DEFAULT);
        }
        self.push_node(body)
    }

    /// As `add_node`, but takes each option that is not set from `defaults`.
    pub fn add_with_defaults(&mut self, body: impl Body, defaults: Options) -> TaskIndex {
        let options = self.resolve_options(defaults);
        let is_unversioned = options.policy.cache.is_some()
            && options.nested_stage.is_none()
            && options.version.is_empty()
            && options.definition.is_none()
            && body.get_code_hash() == 0;
        let node = self.push_node(body);
        let draft = &mut self.flow.draft;
        draft.set_options(options);
        if is_unversioned {
            let message = format!(
                "`{}` has `cache` but no `version`, and a key cannot include the values that its code \
                 captures: add `.version(..)`, and change it whenever the code or those values change",
                draft.ids.get(node)
            );
            draft.add_problem(Some(node), message);
        }
        node
    }

    #[inline]
    fn push_node(&mut self, body: impl Body) -> TaskIndex {
        let node = self.flow.draft.next_node();
        self.flow.draft.push_node(self.priority.unwrap_or(0), self.finally);
        if let Some(estimate) = self.estimate {
            self.flow.draft.estimates.push((node, estimate));
        }
        self.flow.bodies.push(boxed(body));
        node
    }

    /// Also binds the conditions and links `depends_on`.
    pub fn resolve_options(&mut self, defaults: Options) -> Options {
        let Some(extended) = self.extended.take() else { return defaults };
        let conditions = extended.conditions.into_iter().map(|bind| bind(self));
        let combined =
            conditions.reduce(|first, second| Arc::new(move |ctx: &Context| Ok(first(ctx)? && second(ctx)?)));
        self.flow.conditions.extend(combined.map(|condition| (self.flow.draft.next_node(), condition)));
        extended.depends_on.into_iter().for_each(|(parent, kind)| self.flow.draft.add_link(parent, kind));
        extended.overrides.resolve(defaults)
    }

    /// Adds a `#[task]`, or a flow or a call of `flow!`. Options that are set here override those of the macro.
    pub fn add_declared(&mut self, item: &'static Descriptor) -> TaskIndex {
        let draft = &mut self.flow.draft;
        let node = draft.next_node();
        draft.keys.entry(item.key.hash).or_default().push(node);
        let has_params_from = item.callee.as_ref().is_some_and(|callee| callee.has_params_from);
        for (index, parent) in item.depends_on.iter().enumerate() {
            if parent.weight.is_some() {
                draft.add_edge(parent.key.into(), Target::Node(node), parent.weight);
            }
            let kind = if has_params_from && index == 0 { LinkKind::Required } else { LinkKind::Declared };
            draft.add_link(parent.key.into(), kind);
        }
        for setup in item.depends_on.iter().filter(|parent| parent.is_setup) {
            draft.add_link(setup.key.into(), LinkKind::Teardown);
        }
        for &(get_requirement, in_condition, equality) in item.code.requirements {
            let requirement = get_requirement()
                .map(|requirement| requirement.for_condition(in_condition).with_equality(equality));
            self.flow.requirements.extend(requirement.map(|requirement| (node, requirement)));
        }
        if let Some(condition) = item.code.when {
            self.add_condition(condition);
        }
        self.priority.get_or_insert(item.priority);
        self.estimate = self.estimate.or(item.estimate);
        match item.resolve_callee().code.flow {
            Some(build_flow) => {
                self.add_call(&build_flow(), CallSpec::from_code(&item.code), item.to_options())
            }
            None => self.add_with_defaults(&item.code, item.to_options()),
        }
    }
}
