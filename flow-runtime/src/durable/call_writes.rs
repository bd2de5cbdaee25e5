//! The declared writes of the tasks of a call whose params depend on an output.
//!
//! Those params exist only while the call runs. So its unit records the paths, for the keys of its dependents.

use flow_core::model::TaskIndex;
use flow_core::model::glob::{get_literal_prefix, parse_literal};
use flow_core::resume::{TaskPaths, WrittenPaths};

use super::observer::Observer;
use crate::attempt::CallScope;

impl Observer {
    /// Sets `CallParams::written_paths` in the `scope` of `call`. Returns each path, or the directory of a glob.
    pub fn list_call_writes(&self, call: TaskIndex, scope: &CallScope) -> Vec<String> {
        let params = scope.params.as_deref().filter(|params| params.owner == call && params.is_dynamic);
        let Some(params) = params else { return Vec::new() };
        let program = &self.program;
        let is_affected = |&node: &TaskIndex| {
            program.annotations.get_source(node).is_some() && program.find_params_owner(node) == Some(call)
        };
        let mut written_paths = WrittenPaths::default();
        let mut paths = Vec::new();
        for node in TaskIndex::iter_range(program.graph.get_contents(call)).filter(is_affected) {
            let directory = self.get_directory(node);
            for pattern in self.resolve_paths(node, Some(params), TaskPaths::Writes).iter() {
                written_paths.insert_pattern(&directory.to_string_lossy(), pattern);
                let path = parse_literal(pattern).unwrap_or_else(|| get_literal_prefix(pattern));
                paths.push(directory.join(&*path).to_string_lossy().into_owned());
            }
        }
        _ = params.written_paths.set(written_paths);
        paths
    }
}
