//! The ready units of each node. The ready set orders nodes, and a node inside a `for_each` call has many units.

use std::ops::RangeInclusive;

use super::instance_table::Instance;
use super::state::Scheduler;
use crate::model::{TaskIndex, UnitIndex};

fn get_key_range(node: TaskIndex) -> RangeInclusive<(TaskIndex, UnitIndex)> {
    (node, UnitIndex(0))..=(node, UnitIndex::NONE)
}

impl Scheduler {
    /// Marks `task` as ready or, if it has `for_each`, as having a ready item.
    #[inline(always)]
    pub(super) fn insert_ready(&mut self, task: UnitIndex) {
        if task.0 < self.graph.node_count() {
            let node = Instance::ROOT.to_node(task);
            self.ready.insert(node, self.get_class(node));
        } else {
            self.insert_ready_copy(task);
        }
    }

    fn insert_ready_copy(&mut self, task: UnitIndex) {
        let node = self.get_node_index(task);
        if self.find_ready_copy(node).is_none() {
            self.ready.insert(node, self.get_class(node));
        }
        self.ready_copies.insert((node, task));
    }

    /// Does nothing if `task` is not ready.
    pub(super) fn remove_ready(&mut self, task: UnitIndex) {
        let node = self.get_node_index(task);
        self.ready_copies.remove(&(node, task));
        if self.find_ready_copy(node).is_none() {
            self.ready.remove(node, self.get_class(node));
        }
    }

    /// Returns the ready unit of `node` in the instance that started first.
    fn find_ready_copy(&self, node: TaskIndex) -> Option<UnitIndex> {
        self.ready_copies.range(get_key_range(node)).next().map(|&(_, task)| task)
    }

    /// Removes and returns the first ready task or item of `node`, which is in the ready set.
    pub(super) fn pop_ready_unit(&mut self, node: TaskIndex) -> UnitIndex {
        let task = self.find_ready_copy(node).unwrap_or(node.into());
        if self.graph.get_policy(node).for_each {
            return self.pop_ready_item(task);
        }
        self.remove_ready(task);
        task
    }
}
