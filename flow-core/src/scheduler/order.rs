//! The order in which ready tasks start. Computed before the run, and shared between runs.
//!
//! A task's *position* is its index in that order. Tasks with equal resource demands form a *class*,
//! and a task's *cell* is its index when sorted by class and then by position. The classes are the
//! leaves of a k-d tree, so that dispatch can prune many classes at once.

use std::collections::BTreeMap;
use std::ops::Range;

use super::resources::{CORES, get_demand, iter_resources};
use crate::graph::{DEFAULT_BANDWIDTH, Estimates, Graph, Lists, Node, Options, Ranks};
use crate::model::{ResourceIndex, TaskIndex};

/// The start order and resource classes of the nodes of a graph.
#[derive(Default)]
pub struct Order {
    pub(super) cell_by_node: Vec<u32>,
    pub(super) node_by_cell: Vec<TaskIndex>,
    /// Empty if there is one class, since cells and positions are then the same.
    position_by_cell: Vec<u32>,
    /// The positions at which the priority drops.
    priority_starts: Vec<u32>,
    /// The class of each entry of `Graph::options`.
    class_by_options: Vec<u32>,
    /// The requested resources other than slots: the dimensions of the tree.
    pub(super) resources: Vec<ResourceIndex>,
    /// Inner tree indices are `1..leaf_count`; class `c` has index `leaf_count + c`.
    pub(super) leaf_count: usize,
    /// By tree index and dimension: the minimum and maximum demand in the subtree.
    bounds: Vec<(u64, u64)>,
}

impl Order {
    /// Returns the order of a whole run, with the default bandwidth and the declared estimates.
    pub fn with_defaults(graph: &Graph) -> Self {
        let ranks = Ranks::new(graph, &Estimates::new(graph, &[], DEFAULT_BANDWIDTH));
        Self::new(graph, &ranks, u64::MAX)
    }

    /// Orders by priority, then rank, then declaration. A demand for cores is capped at `cores`.
    pub fn new(graph: &Graph, ranks: &Ranks, cores: u64) -> Self {
        Self::from_weights(graph, &ranks.inherited, &ranks.rank, cores)
    }

    /// Like `new`, with `weights` instead of ranks.
    pub(super) fn from_weights(graph: &Graph, inherited: &[u8], weights: &[f64], cores: u64) -> Self {
        // A packed key (priorities, weight, node) sorts faster than a comparator with lookups.
        let key = |(node, ((data, inherited), weight)): (usize, ((&Node, &u8), &f64))| {
            let level = u16::from_be_bytes([*inherited, data.priority]);
            u128::from(!level) << 96 | u128::from(!to_ordered_bits(*weight)) << 32 | node as u128
        };
        let mut keys: Vec<u128> =
            graph.nodes.iter().zip(inherited).zip(weights).enumerate().map(key).collect();
        // Each item of a call starts after the ready tasks of the earlier items, unless it has a higher priority.
        for call in graph.stages.iter().step_by(2).rev().filter_map(|stage| stage.owner) {
            if graph.get_policy(call).for_each {
                let to_weight_bits = |node: u32| (keys[node as usize] >> 32) as u64;
                let last =
                    graph.get_contents(call).map(to_weight_bits).max().unwrap_or(to_weight_bits(call.0));
                let level = u16::from_be_bytes([inherited[call], 0]);
                keys[call] =
                    u128::from(!level) << 96 | u128::from(last.saturating_add(1)) << 32 | u128::from(call.0);
            }
        }
        keys.sort();
        let priority_starts = keys.windows(2).zip(1..).filter(|(pair, _)| pair[0] >> 96 != pair[1] >> 96);

        let mut order = Self {
            priority_starts: priority_starts.map(|(_, position)| position).collect(),
            cell_by_node: vec![0; keys.len()],
            node_by_cell: keys.iter().map(|&key| TaskIndex(key as u32)).collect(),
            ..Self::default()
        };
        order.build_classes(graph, cores);
        if order.leaf_count > 1 {
            let class = |index: u32| order.get_class(graph, order.node_by_cell[index as usize]);
            let positions =
                Lists::group(order.leaf_count, (0..graph.node_count()).map(|index| (class(index), index)))
                    .items;
            order.node_by_cell = positions.iter().map(|&index| order.node_by_cell[index as usize]).collect();
            order.position_by_cell = positions;
        }
        for (cell, &node) in order.node_by_cell.iter().enumerate() {
            order.cell_by_node[node] = cell as u32;
        }
        order
    }

    fn build_classes(&mut self, graph: &Graph, cores: u64) {
        let demand = |options: &Options, resource: ResourceIndex| {
            get_demand(graph, options, resource).min(if resource == CORES { cores } else { u64::MAX })
        };
        let is_requested =
            |resource: &ResourceIndex| graph.options.iter().any(|options| demand(options, *resource) > 0);
        self.resources = iter_resources(graph).skip(CORES.to_usize()).filter(is_requested).collect();
        let list_demands = |options| {
            let options = find_first_task(graph, options);
            self.resources.iter().map(|&resource| demand(options, resource)).collect()
        };
        let demands: Vec<Vec<u64>> = graph.options.iter().map(list_demands).collect();

        let mut classes: BTreeMap<&[u64], u32> = demands.iter().map(|demand| (&demand[..], 0)).collect();
        let mut sorted: Vec<&[u64]> = classes.keys().copied().collect();
        self.leaf_count = sorted.len().next_power_of_two();
        self.bounds = vec![(u64::MAX, 0); 2 * self.leaf_count * self.resources.len()];
        self.build_subtree(&mut sorted, 1, self.leaf_count, 0);
        classes.extend(sorted.into_iter().zip(0..));
        self.class_by_options = demands.iter().map(|demand| classes[&demand[..]]).collect();
    }

    /// Arranges `classes` in the subtree at `index`, which has `capacity` leaves.
    fn build_subtree(&mut self, classes: &mut [&[u64]], index: usize, capacity: usize, axis: usize) {
        let span = self.get_span(index);
        let dimensions = self.resources.len();
        for class in classes.iter() {
            for (bound, &amount) in self.bounds[span.clone()].iter_mut().zip(*class) {
                *bound = (bound.0.min(amount), bound.1.max(amount));
            }
        }
        if capacity == 1 || classes.is_empty() {
            return;
        }
        let varies =
            |dimension: &usize| matches!(self.get_bounds(index)[*dimension], (min, max) if min < max);
        let dimension = (axis..axis + dimensions).map(|next| next % dimensions).find(varies).unwrap_or(0);
        classes.sort_by_key(|class| class[dimension]);
        let (left, right) = classes.split_at_mut(classes.len().min(capacity / 2));
        self.build_subtree(left, 2 * index, capacity / 2, dimension + 1);
        self.build_subtree(right, 2 * index + 1, capacity / 2, dimension + 1);
    }

    #[inline]
    fn get_span(&self, index: usize) -> Range<usize> {
        index * self.resources.len()..(index + 1) * self.resources.len()
    }

    #[inline]
    pub(super) fn get_bounds(&self, index: usize) -> &[(u64, u64)] {
        &self.bounds[self.get_span(index)]
    }

    #[inline(always)]
    pub(super) fn get_class(&self, graph: &Graph, node: TaskIndex) -> u32 {
        self.class_by_options[graph.get_node(node).options as usize]
    }

    /// Returns the resource index and the demand of `class` in each dimension.
    #[inline]
    pub(super) fn list_demands(&self, class: u32) -> impl Iterator<Item = (ResourceIndex, u64)> {
        let bounds = self.get_bounds(self.leaf_count + class as usize);
        self.resources.iter().zip(bounds).map(|(&resource, bound)| (resource, bound.0))
    }

    #[inline]
    pub(super) fn get_position(&self, cell: u32) -> u32 {
        self.position_by_cell.get(cell as usize).copied().unwrap_or(cell)
    }

    /// Returns the first position that has the same priority as `position`.
    pub(super) fn find_priority_start(&self, position: u32) -> u32 {
        let count = self.priority_starts.partition_point(|&start| start <= position);
        self.priority_starts[..count].last().copied().unwrap_or(0)
    }

    pub(super) fn find_dimension(&self, resource: ResourceIndex) -> Option<usize> {
        self.resources.iter().position(|&other| other == resource)
    }

    /// Returns the largest amount of `resource` that a task requests.
    pub fn get_max_demand(&self, resource: ResourceIndex) -> u64 {
        self.find_dimension(resource).map_or(0, |dimension| self.get_bounds(1)[dimension].1)
    }

    /// Whether a task requests any resource other than a slot.
    pub(super) fn uses_resources(&self) -> bool {
        !self.resources.is_empty()
    }
}

/// Returns the options of the first task of a `for_each` call, or else `options`. The call has that task's class,
/// so that an item starts only when the task can, and waiting for resources does not count against its `timeout`.
fn find_first_task<'a>(graph: &'a Graph, options: &'a Options) -> &'a Options {
    let get_first_member = |options: &&'a Options| {
        graph.stages[options.nested_stage? as usize].members.first().map(|&node| graph.get_options(node))
    };
    let calls = std::iter::successors(options.policy.for_each.then_some(options), get_first_member);
    calls.last().unwrap_or(options)
}

/// Returns bits that sort as `f64::total_cmp` does.
fn to_ordered_bits(number: f64) -> u64 {
    if number.is_sign_negative() { !number.to_bits() } else { number.to_bits() | 1 << 63 }
}
