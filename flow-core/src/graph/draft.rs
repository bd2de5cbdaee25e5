//! A graph under construction.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::dag::Graph;
use super::descriptor::Key;
use super::error::Problem;
use super::ids::Ids;
use super::node::{Node, Stage, select_occurrence};
use super::options::Options;
use super::validate::{Link, LinkKind};
use crate::model::{TaskIndex, Weight};

/// A reference to a task, which may not have been added yet.
#[derive(Clone, Debug)]
pub enum Target {
    /// A node index.
    Node(TaskIndex),
    /// A task id.
    Id(String),
    /// The `Key::hash` and id of a `#[task]` or `flow!`.
    Key(u64, &'static str),
    /// A handle from another builder.
    Foreign,
}

impl From<Key> for Target {
    fn from(key: Key) -> Self {
        Self::Key(key.hash, key.id)
    }
}

/// A graph under construction. For each task, push its id, add its links, then call `push_node`.
#[derive(Default)]
pub struct Draft {
    /// The flow's name.
    pub name: String,
    /// The id of each node, and of the next task.
    pub ids: Ids,
    /// Becomes `Graph::estimates`.
    pub estimates: Vec<(TaskIndex, Duration)>,
    /// Becomes `Graph::keys`.
    pub keys: BTreeMap<u64, Vec<TaskIndex>>,
    pub(super) nodes: Vec<Node>,
    pub(super) pools: Vec<(String, u32)>,
    pub(super) options: Vec<Options>,
    /// For each entry of `options` that came from a nested flow, that flow's top-level node.
    pub(super) containers: Vec<u32>,
    /// The dependencies that tasks declare, in input order.
    pub(super) links: Vec<Link>,
    /// The indices in `links` whose `from` is not resolved yet.
    pub(super) unresolved: Vec<(usize, Target)>,
    pub(super) edges: Vec<(Target, Target, Option<Weight>)>,
    /// The edges and pools of nested graphs, which are already validated.
    pub(super) nested_links: Vec<(TaskIndex, TaskIndex)>,
    pub(super) nested_pools: Vec<(String, u32)>,
    pub(super) weights: BTreeMap<(TaskIndex, TaskIndex), Weight>,
    pub(super) transient_inputs: BTreeSet<(TaskIndex, TaskIndex)>,
    pub(super) teardowns: BTreeSet<(TaskIndex, TaskIndex)>,
    pub(super) stages: Vec<Stage>,
    pub(super) problems: Vec<Problem>,
}

/// Each resource class is compared with every pool, so the cost is quadratic in the pool count.
pub(super) const MAX_POOLS: usize = 2_048;

/// How many recent entries `intern_options` searches. Generated flows repeat a few sets of options.
const INTERN_WINDOW: usize = 8;

impl Draft {
    /// An empty flow named `flow`.
    pub fn new() -> Self {
        let stages = vec![Stage::default(); 2];
        Self { name: "flow".to_owned(), options: vec![Options::DEFAULT], stages, ..Self::default() }
    }

    /// The node index of the next task.
    #[inline]
    pub fn next_node(&self) -> TaskIndex {
        TaskIndex(self.nodes.len() as u32)
    }

    /// Adds the next task, with the default options.
    #[inline]
    pub fn push_node(&mut self, priority: u8, finally: bool) {
        self.nodes.push(Node { priority, ..Node::new(0, u32::from(finally)) });
    }

    /// Sets the options of the last task.
    pub fn set_options(&mut self, options: Options) {
        let flags = options.compute_flags();
        let options = self.intern_options(options);
        let node = self.nodes.last_mut().expect("`push_node` precedes `set_options`");
        *node = Node { flags, options, ..*node };
    }

    fn intern_options(&mut self, options: Options) -> u32 {
        // Tasks rarely write the same paths.
        let window = if options.writes.is_empty() { INTERN_WINDOW } else { 0 };
        let mut recent = self.options.iter().enumerate().rev().take(window);
        let found = recent.find(|(_, entry)| **entry == options).map(|(index, _)| index);
        found.unwrap_or_else(|| {
            self.options.push(options);
            self.options.len() - 1
        }) as u32
    }

    /// Makes `from` the next parent of the next task.
    pub fn add_link(&mut self, from: Target, kind: LinkKind) {
        if let Target::Node(from) = from {
            return self.add_node_link(from, kind);
        }
        self.unresolved.push((self.links.len(), from));
        self.add_node_link(TaskIndex::NONE, kind);
    }

    /// [`Draft::add_link`] for a parent whose index is known.
    #[inline]
    pub fn add_node_link(&mut self, from: TaskIndex, kind: LinkKind) {
        self.links.push(Link { from: from.0, to: self.next_node().0, kind });
    }

    /// Returns the links of the next task, after resolving those that refer to `parent` by id or key.
    pub fn get_pending_links(&mut self, parent: &Target) -> &mut [Link] {
        let start =
            self.links.iter().rposition(|link| link.to != self.next_node().0).map_or(0, |index| index + 1);
        if let &Target::Node(parent) = parent {
            for (index, target) in self.unresolved.iter().rev().take_while(|(index, _)| *index >= start) {
                let is_parent = match target {
                    Target::Id(id) => id == self.ids.get(parent),
                    Target::Key(key, _) => {
                        self.keys.get(key).and_then(|nodes| select_occurrence(nodes, &self.nodes))
                            == Some(parent)
                    }
                    Target::Node(_) | Target::Foreign => false,
                };
                if is_parent {
                    self.links[*index].from = parent.0;
                }
            }
        }
        &mut self.links[start..]
    }

    /// Adds an ordering edge, which may repeat a link.
    pub fn add_edge(&mut self, from: Target, to: Target, weight: Option<Weight>) {
        self.edges.push((from, to, weight));
    }

    /// Declares a pool.
    pub fn add_pool(&mut self, name: String, size: u32) {
        if self.pools.iter().take(MAX_POOLS).any(|pool| pool.0 == name) {
            self.add_problem(None, format!("the pool `{name}` is declared twice: remove one"));
        }
        self.pools.push((name, size));
    }

    /// Records a problem, which `finish` returns.
    pub fn add_problem(&mut self, node: Option<TaskIndex>, message: String) {
        self.problems.push(Problem { task_id: node.map(|node| self.ids.get(node).to_owned()), message });
    }

    /// The first stage of the next flow to be nested.
    pub fn next_stage(&self) -> u32 {
        self.stages.len() as u32
    }

    /// Appends the tasks of `graph` as the contents of the last node.
    pub fn nest_graph(&mut self, graph: &Graph) {
        let node_offset = self.next_node().0;
        let stage_offset = self.next_stage();
        let options_offset = self.options.len() as u32;
        let container = TaskIndex(node_offset - 1);
        let shift = |node: TaskIndex| TaskIndex(node.0 + node_offset);
        let shift_pair = |(a, b): (TaskIndex, TaskIndex)| (shift(a), shift(b));
        let prefix = self.ids.get(container).to_owned();
        for (index, &node) in graph.iter_nodes().zip(&graph.nodes) {
            self.ids.push(format_args!("{prefix}/{}", graph.get_id(index)));
            self.nodes.push(Node {
                options: node.options + options_offset,
                stage: node.stage + stage_offset,
                ..node
            });
        }
        let shift_options = |inner: &Options| Options {
            nested_stage: inner.nested_stage.map(|stage| stage + stage_offset),
            ..inner.clone()
        };
        self.options.extend(graph.options.iter().map(shift_options));
        self.containers.resize(self.options.len(), container.0);
        self.stages.extend(graph.stages.iter().map(|stage| Stage {
            owner: Some(stage.owner.map_or(container, shift)),
            members: stage.members.iter().copied().map(shift).collect(),
        }));
        self.nested_links.extend(graph.parents.iter_pairs().map(shift_pair));
        self.nested_pools.extend(graph.pools.iter().cloned());
        self.estimates.extend(graph.estimates.iter().map(|&(node, estimate)| (shift(node), estimate)));
        self.weights.extend(graph.weights.iter().map(|(&edge, &weight)| (shift_pair(edge), weight)));
        self.transient_inputs.extend(graph.transient_inputs.iter().copied().map(shift_pair));
        self.teardowns.extend(graph.teardowns.iter().copied().map(shift_pair));
        for (&key, nodes) in &graph.keys {
            self.keys.entry(key).or_default().extend(nodes.iter().copied().map(shift));
        }
    }
}
