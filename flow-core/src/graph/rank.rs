//! Path analysis: inherited priority, rank, slack and the critical path.

use super::dag::Graph;
use super::node::Node;
use super::select::Selection;
use crate::model::TaskIndex;

/// Converts `Weight::data_size_mb` to seconds, in MB/s.
pub const DEFAULT_BANDWIDTH: f64 = 100.0;

/// How long each task and edge is expected to take, in seconds.
pub struct Estimates {
    seconds: Vec<f64>,
    mean: f64,
    bandwidth: f64,
    /// The nodes that will not run. Sorted.
    unselected: Vec<TaskIndex>,
}

impl Estimates {
    /// `measured` durations replace the declared ones. If none is known, each task counts as one second.
    pub fn new(graph: &Graph, measured: &[(TaskIndex, f64)], bandwidth: f64) -> Self {
        let mut seconds = vec![f64::NAN; graph.nodes.len()];
        let declared = graph.estimates.iter().map(|&(node, estimate)| (node, estimate.as_secs_f64()));
        declared.chain(measured.iter().copied()).for_each(|(node, known)| seconds[node] = known);
        let known = || seconds.iter().filter(|known| !known.is_nan());
        let is_unknown = graph.estimates.is_empty() && measured.is_empty();
        let mean = if is_unknown { 1.0 } else { known().sum::<f64>() / known().count() as f64 };
        seconds.iter_mut().for_each(|known| *known = if known.is_nan() { mean } else { *known });
        graph.stages.iter().filter_map(|stage| stage.owner).for_each(|flow| seconds[flow] = 0.0);
        Self { seconds, mean, bandwidth, unselected: Vec::new() }
    }

    /// Counts only the tasks that will run.
    pub fn restrict_to(mut self, selection: Option<&Selection>) -> Self {
        self.unselected = selection.into_iter().flat_map(Selection::iter_unselected).collect();
        self.unselected.iter().for_each(|&node| self.seconds[node] = 0.0);
        self
    }

    fn is_selected(&self, node: TaskIndex) -> bool {
        self.unselected.binary_search(&node).is_err()
    }

    /// These estimates, each multiplied by its node's `factor`.
    pub fn scale_by(&self, factor: impl Fn(TaskIndex) -> f64) -> Self {
        let seconds =
            self.seconds.iter().zip(0..).map(|(seconds, node)| seconds * factor(TaskIndex(node))).collect();
        Self { seconds, unselected: self.unselected.clone(), ..*self }
    }

    /// The estimate of `node`.
    pub fn get_seconds(&self, node: TaskIndex) -> f64 {
        self.seconds[node]
    }

    fn get_edge_seconds(&self, graph: &Graph, parent: TaskIndex, child: TaskIndex) -> f64 {
        let weight = graph
            .weights
            .get(&(parent, child))
            .filter(|_| self.is_selected(parent) && self.is_selected(child));
        weight.map_or(0.0, |weight| weight.to_seconds(self.bandwidth, self.mean))
    }
}

/// The inputs to the start order of ready tasks.
pub struct Ranks {
    /// The length in seconds of the longest path from the start of each node to the end of the flow.
    pub rank: Vec<f64>,
    /// The highest priority among each node and its descendants.
    pub inherited: Vec<u8>,
    /// Each node's successor on that longest path.
    next: Vec<TaskIndex>,
    total: Downstream,
}

/// The longest path and the highest priority downstream of a point in the graph.
#[derive(Clone, Copy)]
struct Downstream {
    seconds: f64,
    first: TaskIndex,
    priority: u8,
}

impl Downstream {
    const EMPTY: Self = Self { seconds: 0.0, first: TaskIndex::NONE, priority: 0 };

    fn merge_path(&mut self, node: TaskIndex, seconds: f64, priority: u8) {
        if seconds > self.seconds || (seconds == self.seconds && node < self.first) {
            self.seconds = seconds;
            self.first = node;
        }
        self.priority = self.priority.max(priority);
    }
}

impl Ranks {
    /// Ranks every node in reverse topological order.
    pub fn new(graph: &Graph, estimates: &Estimates) -> Self {
        let len = graph.nodes.len();
        let mut ranks = Self {
            rank: vec![0.0; len],
            inherited: vec![0; len],
            next: vec![TaskIndex::NONE; len],
            total: Downstream::EMPTY,
        };
        ranks.total = ranks.rank_flow(graph, estimates, 0, Downstream::EMPTY);
        ranks
    }

    /// Ranks the flow whose first stage is `stage`, and which is followed by `after`.
    fn rank_flow(
        &mut self,
        graph: &Graph,
        estimates: &Estimates,
        stage: u32,
        after: Downstream,
    ) -> Downstream {
        let finally = self.rank_stage(graph, estimates, stage + 1, after);
        // Every task precedes `finally`, so inheriting its priority would only equalise their priorities.
        let total =
            self.rank_stage(graph, estimates, stage, Downstream { priority: after.priority, ..finally });
        Downstream { priority: total.priority.max(finally.priority), ..total }
    }

    fn rank_stage(
        &mut self,
        graph: &Graph,
        estimates: &Estimates,
        stage: u32,
        after: Downstream,
    ) -> Downstream {
        let mut total = after;
        let is_weighted = !graph.weights.is_empty();
        for &node in graph.stages[stage as usize].members.iter().rev() {
            let data = graph.get_node(node);
            let own_priority =
                if data.priority > 0 && estimates.is_selected(node) { data.priority } else { 0 };
            let mut downstream = Downstream { priority: after.priority.max(own_priority), ..after };
            for &child in graph.children.get(node) {
                let edge = if is_weighted { estimates.get_edge_seconds(graph, node, child) } else { 0.0 };
                downstream.merge_path(child, edge + self.rank[child], self.inherited[child]);
            }
            if data.has_flag(Node::NESTS)
                && let Some(inner) = graph.get_options(node).nested_stage
            {
                downstream = self.rank_flow(graph, estimates, inner, downstream);
            }
            self.rank[node] = estimates.get_seconds(node) + downstream.seconds;
            self.inherited[node] = downstream.priority;
            self.next[node] = downstream.first;
            total.merge_path(node, self.rank[node], downstream.priority);
        }
        total
    }

    /// The tasks on the longest path through the flow.
    pub fn find_critical_path(&self, graph: &Graph) -> Vec<TaskIndex> {
        let to_option = |node: TaskIndex| Some(node).filter(|&node| node != TaskIndex::NONE);
        std::iter::successors(to_option(self.total.first), |&node| to_option(self.next[node]))
            .filter(|&node| graph.get_options(node).nested_stage.is_none())
            .collect()
    }

    /// The seconds by which each node can be delayed without lengthening the longest path.
    pub fn compute_slack(&self, graph: &Graph, estimates: &Estimates) -> Vec<f64> {
        let mut times = vec![(0.0, 0.0); graph.nodes.len()];
        compute_earliest_times(graph, estimates, 0, 0.0, &mut times);
        let slack = times.iter().zip(&self.rank).map(|((start, _), rank)| self.total.seconds - start - rank);
        // Rounds away the floating-point error of summing in two directions.
        slack.map(|slack| if slack < 1e-9 * self.total.seconds { 0.0 } else { slack }).collect()
    }
}

/// Writes the earliest `(start, end)` of each node in the flow whose first stage is `stage`. Returns the flow's end.
fn compute_earliest_times(
    graph: &Graph,
    estimates: &Estimates,
    stage: u32,
    start: f64,
    times: &mut [(f64, f64)],
) -> f64 {
    graph.stages[stage as usize..][..2].iter().fold(start, |stage_start, stage| {
        stage.members.iter().fold(stage_start, |stage_end, &node| {
            let arrival =
                |&parent: &TaskIndex| times[parent].1 + estimates.get_edge_seconds(graph, parent, node);
            let start = graph.parents.get(node).iter().map(arrival).fold(stage_start, f64::max);
            let end = match graph.get_options(node).nested_stage {
                Some(inner) => compute_earliest_times(graph, estimates, inner, start, times),
                None => start + estimates.get_seconds(node),
            };
            times[node] = (start, end);
            stage_end.max(end)
        })
    })
}
