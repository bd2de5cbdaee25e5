//! Adds a call to a builder: its node, its params and the nodes of the called flow.

use std::collections::BTreeSet;

use super::call_spec::{CallItems, CallSpec};
use super::descriptor::Code;
use super::flow::Flow;
use super::pending_task::PendingTask;
use crate::attempt::{Body, Call, Context, Slot};
use flow_core::codec::{Once, OutputType, Storable, Value};
use flow_core::graph::Options;
use flow_core::model::{ItemText, ParamCheck, Policy, TaskIndex};

/// The body of a call's own node, which the scheduler completes without an attempt.
struct CallBody {
    output_type: OutputType,
    items: Option<CallItems>,
    code: Option<&'static Code>,
}

impl Body for CallBody {
    fn start<'a>(&'a self, _: &'a Context, slot: Slot<'_, 'a>) {
        slot.end(Ok(Value::new(())))
    }

    fn get_output_type(&self) -> OutputType {
        self.output_type
    }

    fn get_code_hash(&self) -> u64 {
        self.code.map_or(0, |code| code.code_hash)
    }

    fn list_code_items(&self) -> Option<Vec<(&'static str, u64)>> {
        self.code?.list_items()
    }

    fn get_code_address(&self) -> usize {
        self.code.map_or(0, |code| code.get_code_address())
    }

    fn count_items(&self, ctx: &Context) -> Option<usize> {
        Some((self.items.as_ref()?.count)(ctx)?.len)
    }

    fn describe_item(&self, ctx: &Context, index: usize) -> Option<ItemText> {
        ((self.items.as_ref()?.count)(ctx)?.describe_item)(ctx, index)
    }

    fn collect_items(&self, items: Vec<Option<Value>>) -> Value {
        (self.items.as_ref().expect("only a call with `for_each` has items").collect)(items)
    }
}

/// The type of the output of one run of `flow`.
pub(super) fn get_flow_output_type(flow: &Flow, has_output: bool) -> OutputType {
    match flow.get_graph().get_root_output().filter(|_| has_output) {
        Some(node) => flow.program.get_output_type(node).to_whole_output(),
        None => <() as Storable>::output_type::<Once>(),
    }
}

impl PendingTask<'_> {
    /// Adds a call of `flow`, and takes each option that is not set from `defaults`.
    pub fn add_call(&mut self, flow: &Flow, spec: CallSpec, defaults: Options) -> TaskIndex {
        let CallSpec { has_output, fixed_params, read_params, has_known_keys, items, code } = spec;
        let nested_stage = Some(self.flow.draft.next_stage());
        let output_offset = flow.get_graph().get_output_offset().filter(|_| has_output);
        if code.is_some_and(|code| code.list_items().is_none()) {
            self.flow.annotations.closure_conditions.push(self.flow.draft.next_node());
        }
        let has_dynamic_params = read_params.is_some();
        let options =
            self.resolve_options(Options { nested_stage, output_offset, has_dynamic_params, ..defaults });
        let unsupported = find_unsupported_options(&options);
        let item_type = get_flow_output_type(flow, has_output);
        let output_type =
            items.as_ref().map_or(item_type, |items| items.output_type.with_items_of(item_type));
        let node = self.add_with_defaults(CallBody { output_type, items, code }, options);

        let draft = &mut self.flow.draft;
        let id = draft.ids.get(node).to_owned();
        if let Some(subject) = unsupported {
            draft.add_problem(Some(node), format!("`{id}` is a flow: set {subject} on its tasks instead"));
        }
        if flow.selection.is_some() {
            let message = format!("`{id}` is part of a flow: only a whole flow can be nested");
            draft.add_problem(Some(node), message);
        }
        if fixed_params.is_some() || read_params.is_some() {
            let call = Call { fixed_params, read_params, has_known_keys, ..collect_requirements(flow) };
            self.flow.calls.insert(node, call);
        }
        self.flow.nest_flow(flow);
        node
    }
}

/// Names the options of a call that only a task can have.
fn find_unsupported_options(options: &Options) -> Option<&'static str> {
    let Policy { cache, cpu_cores, memory_mb, cancel_grace, transient, approval, poll_interval, .. } =
        options.policy;
    let unsupported = [
        (cache.is_some(), "`cache`"),
        (cpu_cores.is_some() || memory_mb > 0 || !options.pools.is_empty(), "cores, memory and pools"),
        (cancel_grace != Policy::DEFAULT.cancel_grace, "`cancel_grace`"),
        (transient, "`transient`"),
        (approval, "`approval`"),
        (poll_interval.is_some(), "`poll_interval`"),
    ];
    unsupported.into_iter().find(|(is_set, _)| *is_set).map(|(_, subject)| subject)
}

/// A `Call` with what the tasks of `flow` require of its params.
fn collect_requirements(flow: &Flow) -> Call {
    let program = &flow.program;
    // The type check of a file without tasks is registered past the last node.
    let reads_root_params =
        |node: TaskIndex| node.0 < program.graph.node_count() && program.find_params_owner(node).is_none();
    let mut types = BTreeSet::new();
    let requirements = program.requirements.iter().filter(|(node, requirement)| {
        reads_root_params(*node) && requirement.params.is_some_and(|params| types.insert(params.type_id))
    });
    let type_checks = program
        .param_checks
        .iter()
        .filter(|(node, check)| matches!(check, ParamCheck::Types(_)) && reads_root_params(*node));
    Call {
        requirements: requirements.map(|(_, requirement)| *requirement).collect(),
        type_checks: type_checks.map(|(_, check)| check.clone()).collect(),
        ..Call::default()
    }
}
