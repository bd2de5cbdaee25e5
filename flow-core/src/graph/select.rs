//! A subset of a flow: the target tasks and their requirements.

use super::dag::Graph;
use super::node::is_finally;
use crate::model::TaskIndex;

/// For each node, whether the node runs.
#[derive(Debug)]
pub struct Selection(pub Vec<bool>);

impl Selection {
    /// Selects `targets`, their ancestors, and the `finally` tasks of each flow that runs.
    pub fn new(graph: &Graph, targets: impl IntoIterator<Item = TaskIndex>) -> Self {
        let mut is_selected = vec![false; graph.nodes.len()];
        // A nested flow is either selected with all its members, or only entered to reach some.
        let mut is_fully_selected = is_selected.clone();
        let mut stack: Vec<(TaskIndex, bool)> = targets.into_iter().map(|node| (node, true)).collect();
        while let Some((node, needs_all_members)) = stack.pop() {
            if !std::mem::replace(&mut is_selected[node], true) {
                stack.extend(graph.parents.get(node).iter().map(|&parent| (parent, true)));
                stack.extend(graph.get_owner(node).map(|flow| (flow, false)));
            }
            if needs_all_members
                && !std::mem::replace(&mut is_fully_selected[node], true)
                && let Some(stage) = graph.get_options(node).nested_stage
            {
                stack.extend(graph.iter_members(stage).map(|member| (member, true)));
            }
        }
        // A `finally` task selects no ancestors: if a dependency is unselected, the task's rule decides.
        for node in graph.iter_nodes() {
            let owner = graph.get_owner(node);
            if (is_finally(graph.get_node(node).stage) && owner.is_none_or(|flow| is_selected[flow]))
                || owner.is_some_and(|flow| is_fully_selected[flow])
            {
                is_selected[node] = true;
                is_fully_selected[node] = true;
            }
        }
        Self(is_selected)
    }

    /// Whether `node` runs.
    pub fn contains(&self, node: TaskIndex) -> bool {
        self.0[node]
    }

    /// The unselected nodes, in ascending order.
    pub fn iter_unselected(&self) -> impl Iterator<Item = TaskIndex> {
        TaskIndex::iter_range(0..self.0.len() as u32).filter(|&node| !self.contains(node))
    }
}
