//! What a builder records about its tasks for change detection.

use std::ops::Range;
use std::sync::Arc;

use flow_core::model::TaskIndex;
use flow_core::resume::TaskSource;

/// The entries of `node` in a list that is sorted by node.
pub(crate) fn select_entries<T>(entries: &[(TaskIndex, T)], node: TaskIndex) -> &[(TaskIndex, T)] {
    let rest = &entries[entries.partition_point(|(other, _)| *other < node)..];
    &rest[..rest.iter().take_while(|(other, _)| *other == node).count()]
}

/// Each list is sorted by node.
#[derive(Default)]
pub struct Annotations {
    /// The tasks that come from a flow file.
    pub sources: Vec<(TaskIndex, Arc<dyn TaskSource>)>,
    /// The positions among a node's parents that its closure, and then its conditions, take in order.
    pub input_positions: Vec<(TaskIndex, Range<usize>)>,
    /// The nodes with a condition that is a closure.
    pub closure_conditions: Vec<TaskIndex>,
}

impl Annotations {
    pub fn get_source(&self, node: TaskIndex) -> Option<&dyn TaskSource> {
        let index = self.sources.binary_search_by_key(&node, |(node, _)| *node).ok()?;
        Some(&*self.sources[index].1)
    }

    /// Appends the annotations of a nested flow whose first node is `offset`.
    pub(crate) fn append_nested(&mut self, nested: &Self, offset: TaskIndex) {
        let shift = |node: &TaskIndex| TaskIndex(node.0 + offset.0);
        self.sources.extend(nested.sources.iter().map(|(node, source)| (shift(node), source.clone())));
        self.input_positions
            .extend(nested.input_positions.iter().map(|(node, range)| (shift(node), range.clone())));
        self.closure_conditions.extend(nested.closure_conditions.iter().map(shift));
    }
}
