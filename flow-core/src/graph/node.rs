//! The per-node data of a graph.

use crate::model::TaskIndex;

/// The absence of an index.
pub const NONE: u32 = u32::MAX;

/// A task, or a nested flow.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// An index into `Graph::options`.
    pub options: u32,
    /// An index into `Graph::stages`.
    pub stage: u32,
    /// The task's own priority, before inheritance.
    pub priority: u8,
    /// Flags that spare the hot path a lookup of the options. Their values are hashed into fingerprints.
    pub flags: u8,
}

impl Node {
    /// The rule is not `all_success`.
    pub const HAS_RULE: u8 = 1;
    /// The task has a `when` condition or `approval`, so it is not ready as soon as its rule is satisfied.
    pub const CONDITIONAL: u8 = 1 << 1;
    /// The task has `for_each`.
    pub const FOR_EACH: u8 = 1 << 2;
    /// The node is a nested flow.
    pub const NESTS: u8 = 1 << 3;
    /// The task has a `timeout` or a `deadline`.
    pub const TIMED: u8 = 1 << 4;
    /// The task runs on the blocking pool.
    pub const BLOCKING: u8 = 1 << 5;
    /// The output is never stored.
    pub const TRANSIENT: u8 = 1 << 6;
    /// A parent is `TRANSIENT`.
    pub const TRANSIENT_PARENT: u8 = 1 << 7;

    /// A node with priority 0 and no flags.
    pub const fn new(options: u32, stage: u32) -> Self {
        Self { options, stage, priority: 0, flags: 0 }
    }

    /// Whether the node is a call with `for_each`.
    pub fn is_for_each_call(self) -> bool {
        self.has_flag(Self::NESTS) && self.has_flag(Self::FOR_EACH)
    }

    /// Whether any flag in `flags` is set.
    #[inline]
    pub fn has_flag(self, flags: u8) -> bool {
        self.flags & flags != 0
    }
}

/// The regular tasks of a flow, or its `finally` tasks.
#[derive(Clone, Debug, Default)]
pub struct Stage {
    /// The node of the flow. `None` for the root flow.
    pub owner: Option<TaskIndex>,
    /// In topological order.
    pub members: Vec<TaskIndex>,
}

/// Whether the stage with this index holds `finally` tasks.
pub const fn is_finally(stage: u32) -> bool {
    stage % 2 == 1
}

/// Selects among the `occurrences` of one key: the node that the root flow lists, or else the only one.
pub(super) fn select_occurrence(occurrences: &[TaskIndex], nodes: &[Node]) -> Option<TaskIndex> {
    let is_top_level = |&&node: &&TaskIndex| nodes.get(node.to_usize()).is_some_and(|node| node.stage < 2);
    occurrences.iter().find(is_top_level).or(occurrences.first().filter(|_| occurrences.len() == 1)).copied()
}
