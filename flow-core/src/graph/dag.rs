//! The validated graph.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::time::Duration;

use super::ids::Ids;
use super::lists::Lists;
use super::node::{Node, Stage, select_occurrence};
use super::options::Options;
use crate::model::{Policy, TaskIndex, TaskMeta, Weight};

/// A validated flow.
#[derive(Debug, Default)]
pub struct Graph {
    /// The flow's name.
    pub name: String,
    /// In insertion order.
    pub nodes: Vec<Node>,
    /// Nodes with equal options can share an entry.
    pub options: Vec<Options>,
    /// A node's parents begin with its inputs, in the order in which its code reads them.
    pub parents: Lists,
    /// The transpose of `parents`.
    pub children: Lists,
    /// Keyed by `(parent, child)`.
    pub weights: BTreeMap<(TaskIndex, TaskIndex), Weight>,
    /// Each `(child, parent)` in which the child can read the output of a transient parent.
    pub transient_inputs: BTreeSet<(TaskIndex, TaskIndex)>,
    /// Each `(setup, teardown)` that `teardown_for` declares.
    pub teardowns: BTreeSet<(TaskIndex, TaskIndex)>,
    /// The declared duration of each node that has one.
    pub estimates: Vec<(TaskIndex, Duration)>,
    /// The name and capacity of each pool.
    pub pools: Vec<(String, u32)>,
    /// Flow number `n` has stages `2n` (its tasks) and `2n + 1` (its `finally`). The root is flow 0.
    pub stages: Vec<Stage>,
    /// The nodes declared by `#[task]` or `flow!`, by `Key::hash`.
    pub keys: BTreeMap<u64, Vec<TaskIndex>>,
    pub(super) output: Option<TaskIndex>,
    pub(super) ids: Ids,
    pub(super) sorted_by_id: OnceLock<Vec<TaskIndex>>,
}

impl Graph {
    /// The node count.
    pub fn node_count(&self) -> u32 {
        self.nodes.len() as u32
    }

    /// The index of every node, in ascending order.
    pub fn iter_nodes(&self) -> impl ExactSizeIterator<Item = TaskIndex> + Clone + use<> {
        TaskIndex::iter_range(0..self.node_count())
    }

    /// The task id of `node`.
    pub fn get_id(&self, node: TaskIndex) -> &str {
        self.ids.get(node)
    }

    /// The node at this index.
    #[inline]
    pub fn get_node(&self, node: TaskIndex) -> Node {
        self.nodes[node]
    }

    /// The options of `node`.
    #[inline]
    pub fn get_options(&self, node: TaskIndex) -> &Options {
        &self.options[self.get_node(node).options as usize]
    }

    /// The policy of `node`.
    #[inline]
    pub fn get_policy(&self, node: TaskIndex) -> &Policy {
        &self.get_options(node).policy
    }

    /// The node of the nested flow that lists `node`.
    pub fn get_owner(&self, node: TaskIndex) -> Option<TaskIndex> {
        self.stages[self.get_node(node).stage as usize].owner
    }

    /// The members of the flow whose first stage is `stage`, in topological order.
    pub fn iter_members(&self, stage: u32) -> impl DoubleEndedIterator<Item = TaskIndex> {
        self.stages[stage as usize..][..2].iter().flat_map(|stage| &stage.members).copied()
    }

    /// Whether a task is declared as the teardown of `setup`.
    pub fn has_teardown(&self, setup: TaskIndex) -> bool {
        self.teardowns.range((setup, TaskIndex(0))..=(setup, TaskIndex::NONE)).next().is_some()
    }

    /// The node with this task id.
    pub fn find_by_id(&self, id: &str) -> Option<TaskIndex> {
        let sorted = self.sorted_by_id.get_or_init(|| {
            let mut nodes: Vec<_> = self.iter_nodes().collect();
            nodes.sort_unstable_by_key(|&node| self.get_id(node));
            nodes
        });
        sorted.binary_search_by_key(&id, |&node| self.get_id(node)).ok().map(|index| sorted[index])
    }

    /// The node with this `Key::hash`: the one that the root flow lists, or else the only one.
    pub fn find_by_key(&self, key: u64) -> Option<TaskIndex> {
        select_occurrence(self.keys.get(&key)?, &self.nodes)
    }

    /// Builds the metadata of `node`.
    pub fn build_meta(&self, node: TaskIndex) -> TaskMeta {
        let dependencies =
            self.parents.get(node).iter().map(|&parent| self.get_id(parent).to_owned()).collect();
        self.get_options(node).to_meta(self.get_id(node), self.get_node(node).priority, dependencies)
    }
}
