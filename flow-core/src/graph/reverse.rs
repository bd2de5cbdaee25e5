//! Reverses a graph, for the backward passes of the schedule search.

use super::dag::Graph;
use super::node::{Node, Stage};
use super::options::Options;
use crate::model::{Policy, TaskIndex};

impl Graph {
    /// The flow with every edge reversed, for simulation only. A node keeps only its resource demands,
    /// and only if `is_selected`: an unselected task may demand more than the capacity.
    pub(crate) fn build_reversed(&self, is_selected: impl Fn(TaskIndex) -> bool) -> Self {
        let keep_demands = |Options { policy, pools, nested_stage, .. }: &Options| Options {
            policy: Policy {
                cpu_cores: Some(policy.get_cores()),
                memory_mb: policy.memory_mb,
                ..Policy::DEFAULT
            },
            pools: pools.clone(),
            nested_stage: *nested_stage,
            ..Options::DEFAULT
        };
        // `^ 1` swaps the two stages of a flow, so that its `finally` tasks come first.
        let reverse_node = |index: TaskIndex| {
            let Node { options, stage, flags, .. } = self.get_node(index);
            let flags = flags & Node::NESTS;
            let options = if is_selected(index) || flags != 0 { options } else { self.options.len() as u32 };
            Node { options, stage: stage ^ 1, priority: 0, flags }
        };
        let reverse_stage = |index: usize| {
            let Stage { owner, members } = &self.stages[index ^ 1];
            Stage { owner: *owner, members: members.iter().rev().copied().collect() }
        };
        Self {
            nodes: self.iter_nodes().map(reverse_node).collect(),
            options: self.options.iter().map(keep_demands).chain([Options::DEFAULT]).collect(),
            parents: self.children.clone(),
            children: self.parents.clone(),
            pools: self.pools.clone(),
            stages: (0..self.stages.len()).map(reverse_stage).collect(),
            ..Self::default()
        }
    }
}
