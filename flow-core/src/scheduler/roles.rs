//! How each node of a graph relates to its calls.

use crate::graph::{Graph, Node};
use crate::model::TaskIndex;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default)]
    pub struct Role: u8 {
        /// The node is a call, is inside one, or has such a parent.
        const USES_CALL = 1;
        /// The node is inside a `for_each` call. Its own unit never runs: each instance has a copy.
        const TEMPLATE = 1 << 1;
        /// The node is inside a call with `retries`.
        const RETRIED = 1 << 2;
        /// The node is the `output` of a called flow.
        const OUTPUT = 1 << 3;
        /// The node is a call that starts with a `JobKind::Bind` job.
        const BOUND = 1 << 4;
        /// The output must be replaceable or shared, so a driver cannot keep it in a cell of the node.
        const SHARES_OUTPUT = Self::TEMPLATE.bits() | Self::RETRIED.bits() | Self::OUTPUT.bits();
    }
}

/// The role of each node. Empty for a graph without calls.
pub(super) struct Roles(Vec<Role>);

impl Roles {
    pub fn new(graph: &Graph) -> Self {
        if graph.stages.len() <= 2 {
            return Self(Vec::new());
        }
        let mut roles = vec![Role::empty(); graph.nodes.len()];
        let is_in_call =
            |&node: &TaskIndex| graph.get_owner(node).is_some() || graph.get_node(node).has_flag(Node::NESTS);
        // A call precedes its contents.
        for node in graph.iter_nodes() {
            let policy = graph.get_policy(node);
            let is_call = graph.get_node(node).has_flag(Node::NESTS);
            let mut role = Role::empty();
            role.set(Role::USES_CALL, is_in_call(&node) || graph.parents.get(node).iter().any(is_in_call));
            role.set(Role::BOUND, is_call && (policy.for_each || policy.retries > 0));
            if let Some(call) = graph.get_owner(node) {
                role.set(Role::TEMPLATE, graph.get_policy(call).for_each);
                role.set(Role::RETRIED, graph.get_policy(call).retries > 0);
                role.set(Role::OUTPUT, graph.get_output_task(call) == Some(node));
                role |= roles[call] & (Role::TEMPLATE | Role::RETRIED);
            }
            roles[node] = role;
        }
        Self(roles)
    }

    #[inline(always)]
    pub fn get(&self, node: TaskIndex) -> Role {
        self.0.get(node.to_usize()).copied().unwrap_or_default()
    }

    pub fn mark_bound(&mut self, call: TaskIndex) {
        self.0[call] |= Role::BOUND;
    }
}
