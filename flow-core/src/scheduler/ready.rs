//! The set of nodes that wait only for resources. No operation scans the set.
//!
//! See `order` for positions, classes, cells and the tree.

use std::sync::Arc;

use super::bitset::Bitset;
use super::order::Order;
use crate::graph::validate::NONE;
use crate::model::TaskIndex;

/// A position in the high half, which determines the ordering, and its class in the low half.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate(u64);

impl Candidate {
    #[inline]
    pub fn get_position(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub fn get_class(self) -> u32 {
        self.0 as u32
    }
}

pub(super) struct ReadySet {
    pub order: Arc<Order>,
    /// If `false`, there is one class and no tree.
    pub uses_resources: bool,
    len: u32,
    /// By class: the first ready cell (or `NONE`), and the number of other ready cells.
    heads: Vec<(u32, u32)>,
    /// The ready cells that are not heads.
    tails: Bitset,
    /// By tree index: the first ready candidate in the subtree.
    tree: Vec<Candidate>,
}

impl ReadySet {
    pub fn new(order: Arc<Order>) -> Self {
        let uses_resources = order.uses_resources();
        Self {
            uses_resources,
            len: 0,
            heads: vec![(NONE, 0); order.leaf_count],
            tails: Bitset::new(order.node_by_cell.len() as u32),
            tree: vec![Candidate(u64::MAX); if uses_resources { 2 * order.leaf_count } else { 0 }],
            order,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the first ready node of `class`.
    #[inline]
    pub fn get_head(&self, class: u32) -> TaskIndex {
        self.order.node_by_cell[self.heads[class as usize].0 as usize]
    }

    #[inline(always)]
    pub fn insert(&mut self, node: TaskIndex, class: u32) {
        let cell = self.order.cell_by_node[node];
        let (head, tail_len) = &mut self.heads[class as usize];
        debug_assert!(cell != *head && !self.tails.contains(cell), "node {node} is already ready");
        let later_cell = cell.max(*head);
        *head = cell.min(*head);
        self.len += 1;
        if later_cell != NONE {
            *tail_len += 1;
            self.tails.insert(later_cell);
        }
        if self.uses_resources && later_cell != cell {
            self.update_tree(class);
        }
    }

    pub fn contains(&self, node: TaskIndex, class: u32) -> bool {
        let cell = self.order.cell_by_node[node];
        cell == self.heads[class as usize].0 || self.tails.contains(cell)
    }

    /// Does nothing if `node` is not ready.
    pub fn remove(&mut self, node: TaskIndex, class: u32) {
        let cell = self.order.cell_by_node[node];
        let (head, tail_len) = &mut self.heads[class as usize];
        if cell == *head {
            self.remove_head(class);
        } else if self.tails.remove(cell) {
            *tail_len -= 1;
            self.len -= 1;
        }
    }

    #[inline(always)]
    pub fn remove_head(&mut self, class: u32) {
        let (head, tail_len) = &mut self.heads[class as usize];
        self.len -= 1;
        if *tail_len == 0 {
            *head = NONE;
        } else {
            *tail_len -= 1;
            *head = self.tails.take_from(*head).expect("the class has more ready cells");
        }
        if self.uses_resources {
            self.update_tree(class);
        }
    }

    /// Propagates a change of the head of `class` to the root.
    fn update_tree(&mut self, class: u32) {
        let position = self.order.get_position(self.heads[class as usize].0);
        let mut index = self.order.leaf_count + class as usize;
        self.tree[index] = Candidate(u64::from(position) << 32 | u64::from(class));
        while index > 1 {
            let minimum = self.tree[index].min(self.tree[index ^ 1]);
            index /= 2;
            if std::mem::replace(&mut self.tree[index], minimum) == minimum {
                break;
            }
        }
    }

    /// Returns the first candidate. The set must not be empty.
    #[inline]
    pub fn get_first(&self) -> Candidate {
        self.tree[1]
    }

    /// Whether the minimum demands in the subtree at `index` fit in `available`, given by dimension.
    #[inline]
    fn subtree_may_fit(&self, index: usize, available: &[u64]) -> bool {
        self.order.get_bounds(index).iter().zip(available).all(|(bound, amount)| bound.0 <= *amount)
    }

    #[inline]
    pub fn class_fits(&self, class: u32, available: &[u64]) -> bool {
        self.subtree_may_fit(self.order.leaf_count + class as usize, available)
    }

    /// Returns the first candidate that fits in `available`.
    pub fn find_first_fit(&self, available: &[u64]) -> Option<Candidate> {
        let best = self.search_subtree(1, available, Candidate(u64::from(NONE) << 32));
        (best.get_position() != NONE).then_some(best)
    }

    /// Returns the earlier of `best` and the first fitting candidate in the subtree at `index`.
    fn search_subtree(&self, index: usize, available: &[u64], best: Candidate) -> Candidate {
        let first = self.tree[index];
        if first >= best || !self.subtree_may_fit(index, available) {
            best
        } else if self.class_fits(first.get_class(), available) {
            first
        } else {
            let child = 2 * index + usize::from(self.tree[2 * index + 1] < self.tree[2 * index]);
            self.search_subtree(child ^ 1, available, self.search_subtree(child, available, best))
        }
    }

    /// Whether a ready node at a position before `end` requests more than `amount` in `dimension`.
    pub fn has_demand_above(&self, dimension: usize, amount: u64, end: u32) -> bool {
        self.subtree_exceeds(1, dimension, amount, end)
    }

    fn subtree_exceeds(&self, index: usize, dimension: usize, amount: u64, end: u32) -> bool {
        let first = self.tree[index];
        let may_exceed = |index: usize| self.order.get_bounds(index)[dimension].1 > amount;
        let child_exceeds = |child: usize| self.subtree_exceeds(child, dimension, amount, end);
        first.get_position() < end
            && may_exceed(index)
            && (may_exceed(self.order.leaf_count + first.get_class() as usize)
                || child_exceeds(2 * index + 1)
                || child_exceeds(2 * index))
    }
}
