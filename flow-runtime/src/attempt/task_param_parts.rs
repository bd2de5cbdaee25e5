//! Selects the param parts of each task of a `Program`.

use std::any::TypeId;
use std::collections::BTreeMap;

use flow_core::codec::params::{ParamsType, ParamsValue};
use flow_core::model::{ExactJson, Part, TaskIndex};
use flow_core::resume::{PartSet, TaskSource};

use super::annotations::select_entries;
use super::param_parts::ParamParts;
use super::program::Program;

impl ParamParts {
    /// The parts that `node` declares: through its `Params` types, and through its flow file.
    pub fn list_declared_parts(&self, program: &Program, node: TaskIndex, has_stub: bool) -> PartSet {
        let source = program.annotations.get_source(node);
        let types = iter_declared_types(program, node, has_stub).filter(|taken| is_counted(source, taken));
        let file_parts = source.map(|source| self.resolve_file_params(source).list_visible_parts(source));
        merge_sets(types.map(|params_type| self.list_typed_parts(&params_type)).chain(file_parts))
    }

    /// The parts of the `read_types` that `node` does not declare.
    pub fn list_read_parts(
        &self,
        program: &Program,
        node: TaskIndex,
        has_stub: bool,
        read_types: &[ParamsType],
    ) -> PartSet {
        let source = program.annotations.get_source(node);
        let is_undeclared = |read: &&ParamsType| {
            is_counted(source, read)
                && iter_declared_types(program, node, has_stub)
                    .all(|declared| declared.type_id != read.type_id)
        };
        merge_sets(read_types.iter().filter(is_undeclared).map(|read| self.list_typed_parts(read)))
    }
}

/// A stub replaces the task's function, and not its condition.
fn iter_declared_types(
    program: &Program,
    node: TaskIndex,
    has_stub: bool,
) -> impl Iterator<Item = ParamsType> {
    let requirements = select_entries(&program.requirements, node).iter();
    requirements
        .filter(move |(_, taken)| taken.in_condition || !has_stub)
        .filter_map(|(_, taken)| taken.params)
}

/// A flow file's expressions read all params as `ExactJson`, and `source` states which ones they use.
fn is_counted(source: Option<&dyn TaskSource>, params_type: &ParamsType) -> bool {
    source.is_none() || params_type.type_id != TypeId::of::<ExactJson>()
}

fn merge_sets(sets: impl Iterator<Item = PartSet>) -> PartSet {
    let merge = |first: PartSet, second: PartSet| {
        first.get_parts().iter().chain(second.get_parts()).map(Part::clone).collect()
    };
    sets.reduce(merge).unwrap_or_default()
}

/// The params of each task, as far as they are known before the run.
pub struct StaticParamParts {
    pub run: ParamParts,
    /// By call that has params of its own.
    by_call: BTreeMap<TaskIndex, ParamParts>,
}

impl StaticParamParts {
    pub fn new(program: &Program, params: Option<&ParamsValue>) -> Self {
        let calls = program.calls.keys().filter(|&&call| !program.graph.get_contents(call).is_empty());
        let resolve = |&call: &TaskIndex| {
            let resolved = program.resolve_static_params(TaskIndex(call.0 + 1), params);
            (call, ParamParts::new(resolved.value.as_ref(), resolved.is_complete))
        };
        Self { run: ParamParts::new(params, true), by_call: calls.map(resolve).collect() }
    }

    pub fn get_parts(&self, program: &Program, node: TaskIndex) -> &ParamParts {
        program.find_params_owner(node).map_or(&self.run, |call| &self.by_call[&call])
    }
}
