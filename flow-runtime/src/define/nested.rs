//! Nests one flow in another.

use std::sync::Arc;

use super::builder::FlowBuilder;
use super::call_params::rebase_check;
use super::flow::Flow;
use crate::attempt::{Body, Context, Program, Slot, boxed};
use flow_core::codec::{OutputType, Value};
use flow_core::model::{ItemText, KeyMaterial, TaskError, TaskIndex};

impl FlowBuilder {
    /// Appends the tasks of `flow` as the contents of the last node.
    pub(super) fn nest_flow(&mut self, flow: &Flow) {
        let offset = self.draft.next_node();
        let program = &flow.program;
        self.draft.nest_graph(&program.graph);
        self.annotations.append_nested(&program.annotations, offset);
        self.secret_names.extend(program.secret_names.iter().cloned());
        self.bodies.extend(program.graph.iter_nodes().map(|node| boxed(Nested(program.clone(), node))));
        self.conditions.extend(
            program.conditions.iter().map(|(node, when)| (TaskIndex(node.0 + offset.0), when.clone())),
        );
        self.requirements.extend(
            program
                .requirements
                .iter()
                .map(|&(node, requirement)| (TaskIndex(node.0 + offset.0), requirement)),
        );
        let call = self.calls.get(&TaskIndex(offset.0 - 1));
        self.param_checks.extend(program.param_checks.iter().filter_map(|(node, check)| {
            let check = call.map_or_else(|| Some(check.clone()), |call| rebase_check(check, call))?;
            Some((TaskIndex(node.0 + offset.0), check))
        }));
        self.calls
            .extend(program.calls.iter().map(|(node, call)| (TaskIndex(node.0 + offset.0), call.clone())));
    }
}

/// Delegates to the body of a node in a nested flow.
struct Nested(Arc<Program>, TaskIndex);

impl Nested {
    fn get_inner(&self) -> &dyn Body {
        &*self.0.bodies[self.1]
    }
}

impl Body for Nested {
    fn start<'a>(&'a self, ctx: &'a Context, slot: Slot<'_, 'a>) {
        self.get_inner().start(ctx, slot)
    }

    fn get_output_type(&self) -> OutputType {
        self.get_inner().get_output_type()
    }

    fn list_code_items(&self) -> Option<Vec<(&'static str, u64)>> {
        self.get_inner().list_code_items()
    }

    fn get_code_address(&self) -> usize {
        self.get_inner().get_code_address()
    }

    fn get_code_hash(&self) -> u64 {
        self.get_inner().get_code_hash()
    }

    fn get_key_material(&self, ctx: &Context) -> Result<Option<KeyMaterial>, TaskError> {
        self.get_inner().get_key_material(ctx)
    }

    fn count_items(&self, ctx: &Context) -> Option<usize> {
        self.get_inner().count_items(ctx)
    }

    fn describe_item(&self, ctx: &Context, index: usize) -> Option<ItemText> {
        self.get_inner().describe_item(ctx, index)
    }

    fn collect_items(&self, items: Vec<Option<Value>>) -> Value {
        self.get_inner().collect_items(items)
    }
}
