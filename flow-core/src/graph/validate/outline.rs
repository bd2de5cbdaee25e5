//! The validator's input.

use super::diagnostics::Location;
use crate::graph::const_for::const_for;
use crate::graph::ids::Ids;
use crate::graph::node::{Node, is_finally};
use crate::model::{Policy, TaskIndex};

/// The parts of a flow that validation reads.
pub(crate) struct Outline<'a> {
    pub members: &'a [Node],
    pub ids: MemberIds<'a>,
    /// Indexed by `Node::options`.
    pub options: &'a [TaskOptions<'a>],
    /// Indexed by `Node::options`: the top-level member that contains a nested task.
    pub containers: &'a [u32],
    /// The member that calls each nested flow. The flow with stages `2n` and `2n + 1` has index `n - 1`.
    pub owners: &'a [u32],
    pub links: &'a [Link],
    /// If a name repeats, the first size applies.
    pub pools: &'a [(&'a str, u32)],
}

/// The id of each member, from `flow!` or from a builder.
pub(crate) enum MemberIds<'a> {
    Separate(&'a [&'a str]),
    Joined(&'a Ids),
}

/// The task options that are validated.
#[derive(Clone, Copy)]
pub(crate) struct TaskOptions<'a> {
    pub policy: &'a Policy,
    pub is_call: bool,
    /// Whether a call reads params from its parents.
    pub has_dynamic_params: bool,
    pub pools: &'a [(&'a str, u32)],
    pub reads: &'a [&'a str],
    pub writes: &'a [&'a str],
}

/// A dependency.
#[derive(Clone, Copy)]
pub struct Link {
    /// The parent.
    pub from: u32,
    /// The child.
    pub to: u32,
    /// The origin of the dependency.
    pub kind: LinkKind,
}

/// The origin of a dependency.
#[derive(Clone, Copy, PartialEq)]
pub enum LinkKind {
    /// Declared by the task, which takes the output as `&T`.
    Required,
    /// Declared by the task, which can run without the output.
    Declared,
    /// Added by the flow. May repeat another link.
    Edge,
    /// From a setup to the `finally` task that tears it down. May repeat another link.
    Teardown,
}

impl Outline<'_> {
    #[inline]
    pub(super) const fn get_id(&self, member: usize) -> &str {
        match self.ids {
            MemberIds::Separate(ids) => ids[member],
            MemberIds::Joined(ids) => ids.get(TaskIndex(member as u32)),
        }
    }

    #[inline]
    pub(super) const fn get_options(&self, member: usize) -> &TaskOptions<'_> {
        &self.options[self.members[member].options as usize]
    }

    /// `member` itself, or the top-level flow that contains `member`.
    #[inline]
    pub(super) const fn get_top_level(&self, member: usize) -> usize {
        let node = &self.members[member];
        if node.stage < 2 { member } else { self.containers[node.options as usize] as usize }
    }

    #[inline]
    pub(super) const fn is_finally(&self, member: usize) -> bool {
        is_finally(self.members[self.get_top_level(member)].stage)
    }

    pub(super) const fn get_location(&self, member: usize) -> Location {
        Location::Member(self.get_top_level(member) as u32)
    }

    pub(super) const fn get_pool_size(&self, name: &str) -> Option<u32> {
        const_for!(pool in 0, self.pools.len() => {
            if is_equal(self.pools[pool].0, name) {
                return Some(self.pools[pool].1);
            }
        });
        None
    }
}

/// `a == b`, which is not `const`.
pub(super) const fn is_equal(a: &str, b: &str) -> bool {
    let a = a.as_bytes();
    let b = b.as_bytes();
    if a.len() != b.len() {
        return false;
    }
    const_for!(index in 0, a.len() => {
        if a[index] != b[index] {
            return false;
        }
    });
    true
}
