//! Resolves and validates a draft, producing a graph.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};

use super::dag::Graph;
use super::draft::{Draft, MAX_POOLS, Target};
use super::error::{FlowError, Problem, make_flow_error};
use super::hash::{HashTable, hash};
use super::lists::Lists;
use super::node::{NONE, Node, select_occurrence};
use super::options::Options;
use super::validate::{
    self, DiagnosticBuffer, Diagnostics, Link, LinkKind, Location, MemberIds, Outline, ScratchBuffers,
    TaskOptions,
};
use crate::model::TaskIndex;

/// A target that resolves to no node.
struct MissingTarget {
    /// The task that depends on the target.
    child: Option<TaskIndex>,
    id: String,
    /// Whether the target is a `#[task]` function, and a different task has its id.
    is_id_taken: bool,
}

impl Draft {
    /// Validates the flow.
    ///
    /// # Errors
    /// With every problem found.
    pub fn finish(mut self) -> Result<Graph, FlowError> {
        self.ids.truncate(self.nodes.len());
        let missing = self.resolve_targets();
        self.pools.append(&mut self.nested_pools);
        let mut names = BTreeSet::new();
        let pools: Vec<_> = self.pools.iter().filter(|pool| names.insert(&pool.0)).cloned().collect();
        if pools.len() > MAX_POOLS {
            let message = format!("the flow has {} pools, and the limit is {MAX_POOLS}", pools.len());
            return Err(make_flow_error(message));
        }
        let (mut parents, mut order) = self.run_validator(&missing)?;

        let stage = |node: TaskIndex| self.nodes[node].stage;
        if self.nodes.iter().any(|node| node.stage > 0) {
            let teardowns = self.links.iter().filter(|link| link.kind == LinkKind::Teardown);
            self.teardowns.extend(teardowns.map(|link| (TaskIndex(link.from), TaskIndex(link.to))));
            self.stages[1].members = order.iter().copied().filter(|&node| stage(node) == 1).collect();
            order.retain(|&node| stage(node) == 0);
        }
        self.stages[0].members = order;
        let has_transient = self.options.iter().any(|options| options.policy.transient);
        if has_transient {
            let is_read = |link: &&Link| {
                matches!(link.kind, LinkKind::Required | LinkKind::Declared)
                    && self.nodes[link.from as usize].has_flag(Node::TRANSIENT)
            };
            self.transient_inputs.extend(
                self.links.iter().filter(is_read).map(|link| (TaskIndex(link.to), TaskIndex(link.from))),
            );
        }
        drop(self.links);
        if !self.nested_links.is_empty() {
            parents = Lists::group(
                self.nodes.len(),
                parents
                    .iter_pairs()
                    .chain(self.nested_links.iter().copied())
                    .map(|(child, parent)| (child.0, parent)),
            );
        }
        let children = parents.transpose();
        if has_transient {
            for (child, parent) in parents.iter_pairs() {
                if self.nodes[parent].has_flag(Node::TRANSIENT) {
                    self.nodes[child].flags |= Node::TRANSIENT_PARENT;
                }
            }
        }
        self.ids.shrink_to_fit();
        self.nodes.shrink_to_fit();
        let Self { name, ids, nodes, options, weights, transient_inputs, estimates, stages, keys, .. } = self;
        let graph = Graph { name, ids, nodes, options, weights, transient_inputs, ..Graph::default() };
        Ok(Graph { estimates, stages, keys, parents, children, pools, teardowns: self.teardowns, ..graph })
    }

    /// Resolves every target to a node. Returns the targets that have none.
    fn resolve_targets(&mut self) -> Vec<MissingTarget> {
        let nodes_by_id: LazyCell<HashMap<_, _>, _> = LazyCell::new(|| {
            TaskIndex::iter_range(0..self.nodes.len() as u32).map(|node| (self.ids.get(node), node)).collect()
        });
        let mut missing = Vec::new();
        let mut find = |target: Target, child: Option<TaskIndex>| {
            let (found, id) = match &target {
                Target::Node(node) => (Some(*node), ""),
                Target::Id(id) => (nodes_by_id.get(id.as_str()).copied(), id.as_str()),
                Target::Key(key, id) => {
                    (self.keys.get(key).and_then(|nodes| select_occurrence(nodes, &self.nodes)), *id)
                }
                Target::Foreign => (None, "a task of another builder"),
            };
            if found.is_none() {
                missing.push(MissingTarget {
                    child,
                    id: id.to_owned(),
                    is_id_taken: nodes_by_id.contains_key(id),
                });
            }
            found
        };
        for (index, target) in self.unresolved.drain(..) {
            self.links[index].from =
                find(target, Some(TaskIndex(self.links[index].to))).map_or(NONE, |node| node.0);
        }
        for (from, to, weight) in self.edges.drain(..) {
            let to = find(to, None);
            if let (Some(from), Some(to)) = (find(from, to), to) {
                self.links.push(Link { from: from.0, to: to.0, kind: LinkKind::Edge });
                self.weights.extend(weight.map(|weight| ((from, to), weight)));
            }
        }
        if !missing.is_empty() {
            self.links.retain(|link| link.from != NONE);
        }
        missing
    }

    /// Returns the parents of each node, and a topological order.
    fn run_validator(&mut self, missing: &[MissingTarget]) -> Result<(Lists, Vec<TaskIndex>), FlowError> {
        fn borrow_pools(pools: &[(String, u32)]) -> Vec<(&str, u32)> {
            pools.iter().map(|(name, size)| (name.as_str(), *size)).collect()
        }
        fn borrow_paths(paths: &[String]) -> Vec<&str> {
            paths.iter().map(String::as_str).collect()
        }
        let lists = self.options.iter().map(|Options { pools, reads, writes, .. }| {
            (borrow_pools(pools), borrow_paths(reads), borrow_paths(writes))
        });
        let lists: Vec<_> = lists.collect();
        let options = self.options.iter().zip(&lists).map(|(options, (pools, reads, writes))| {
            let Options { ref policy, nested_stage, has_dynamic_params, .. } = *options;
            TaskOptions { policy, is_call: nested_stage.is_some(), has_dynamic_params, pools, reads, writes }
        });
        let options: Vec<_> = options.collect();
        let ids = &self.ids;
        let owners: Vec<u32> =
            self.stages.iter().step_by(2).filter_map(|stage| Some(stage.owner?.0)).collect();
        let outline = Outline {
            members: &self.nodes,
            ids: MemberIds::Joined(ids),
            options: &options,
            containers: &self.containers,
            owners: &owners,
            links: &self.links,
            pools: &borrow_pools(&self.pools),
        };

        let check = |diagnostics: &mut Diagnostics| {
            for MissingTarget { child, id, is_id_taken } in missing {
                let key = hash(0, id.as_bytes());
                let Some(child) = *child else {
                    diagnostics.add_unlisted_endpoint(Location::Link(NONE), key, id);
                    continue;
                };
                if *is_id_taken {
                    diagnostics.add_once(Location::Member(child.0), key).write_name(ids.get(child));
                    diagnostics.write(" depends on the `#[task]` function ").write_name(id);
                    diagnostics.write(", and the task with that id here is another: ");
                    diagnostics.write("add the function, under any id");
                } else {
                    diagnostics.add_unlisted_parent(Location::Member(child.0), key, ids.get(child), id);
                }
            }
            for (&(from, to), _) in self.weights.iter().filter(|(_, weight)| !weight.is_valid()) {
                diagnostics.add(Location::Member(to.0)).write("the edge from ").write_name(ids.get(from));
                diagnostics.write(" to ").write_name(ids.get(to));
                diagnostics.write(" has a weight that is negative or not a number");
            }
            let count = self.nodes.len();
            validate::check_ids(
                &outline,
                &ids.compute_hashes(),
                &mut vec![0; HashTable::count_words(count)],
                diagnostics,
            );
            let [mut starts, mut parents, mut order] =
                [count + 2, self.links.len(), count].map(|len| vec![0; len]);
            let scratch =
                &mut vec![0; validate::count_scratch_words(count, outline.measure_paths().count_prefixes())];
            let buffers =
                ScratchBuffers { starts: &mut starts, parents: &mut parents, order: &mut order, scratch };
            let edge_count = validate::check_graph(&outline, buffers, diagnostics);
            starts.truncate(count + 1);
            parents.truncate(edge_count);
            let [items, order] = [parents, order].map(|nodes| nodes.into_iter().map(TaskIndex).collect());
            (Lists { starts, items }, order)
        };
        // The first pass only counts, so that a valid flow allocates no message buffer.
        let counter: &mut Diagnostics = &mut Diagnostics::<[u8; 0]>::new();
        let sorted = check(counter);
        let mut problems = std::mem::take(&mut self.problems);
        if counter.len() > 0 {
            let mut diagnostics: Box<Diagnostics> = Box::new(DiagnosticBuffer::new());
            check(&mut diagnostics);
            problems.extend((0..diagnostics.len()).map(|index| {
                let (location, message) = diagnostics.get(index);
                let node = match location {
                    Location::Member(node) => Some(node),
                    Location::Link(link) => self.links.get(link as usize).map(|link| link.to),
                    Location::Output => None,
                };
                Problem {
                    task_id: node.map(|node| ids.get(TaskIndex(node)).to_owned()),
                    message: message.to_owned(),
                }
            }));
        }
        if problems.is_empty() { Ok(sorted) } else { Err(FlowError { problems }) }
    }
}
