//! Validates a `flow!` during const evaluation.

use super::calls::{MAX_OUTPUT_DEPTH, find_output_error, measure_output_depth};
use super::diagnostics::{DiagnosticBuffer, Diagnostics, Location};
use super::outline::{Link, LinkKind, MemberIds, Outline, TaskOptions};
use super::passes::{ScratchBuffers, check_graph, check_ids};
use super::static_size::{FlowPath, FlowSize, report_recursion};
use crate::graph::const_for::const_for;
use crate::graph::descriptor::{Dependency, Descriptor, Edge, Key, Listing, Member};
use crate::graph::hash::{HashTable, hash};
use crate::graph::node::{NONE, Node};
use crate::model::Policy;

/// Replaces the options of a member that already has an error, to suppress follow-on errors.
const NO_OPTIONS: TaskOptions<'static> = TaskOptions {
    policy: &Policy::DEFAULT,
    is_call: false,
    has_dynamic_params: false,
    pools: &[],
    reads: &[],
    writes: &[],
};

/// The arrays behind an `Outline`, with the source index of each member and link.
struct Layout<const MEMBERS: usize, const LINKS: usize, const POOLS: usize> {
    /// `Key::hash`, or `None` for a duplicate entry and its contents.
    keys: [Option<u64>; MEMBERS],
    dependencies: [&'static [Dependency]; MEMBERS],
    ids: [&'static str; MEMBERS],
    id_hashes: [u64; MEMBERS],
    members: [Node; MEMBERS],
    /// The member's own index, or that of the top-level flow that contains the member.
    containers: [u32; MEMBERS],
    owners: [u32; MEMBERS],
    nested_flow_count: usize,
    options: [TaskOptions<'static>; MEMBERS],
    member_sources: [u32; MEMBERS],
    /// Whether the member's key occurs in several nested flows, and not at the top level.
    is_ambiguous: [bool; MEMBERS],
    member_count: usize,
    links: [Link; LINKS],
    link_sources: [u32; LINKS],
    link_count: usize,
    pools: [(&'static str, u32); POOLS],
    pool_count: usize,
}

/// Validates `flow`. Each location in the result is the `source_index` of a [`Member`] or an [`Edge`].
pub const fn check_flow<
    C,
    const MEMBERS: usize,
    const LINKS: usize,
    const POOLS: usize,
    const SCRATCH: usize,
>(
    flow: &Descriptor<C>,
    size: FlowSize,
) -> DiagnosticBuffer {
    let listing = flow.listing.as_ref().expect("the descriptor is a flow");
    let mut buffer = DiagnosticBuffer::new();
    let diagnostics: &mut Diagnostics = &mut buffer;
    if size.is_recursive {
        report_recursion(listing, &FlowPath { key: flow.key, outer: None }, flow.key, None, diagnostics);
        return buffer;
    }
    let mut layout = Layout::<MEMBERS, LINKS, POOLS> {
        keys: [None; _],
        dependencies: [&[]; _],
        ids: [""; _],
        id_hashes: [0; _],
        members: [Node::new(0, 0); _],
        containers: [0; _],
        owners: [0; _],
        nested_flow_count: 0,
        options: [NO_OPTIONS; _],
        member_sources: [0; _],
        is_ambiguous: [false; _],
        member_count: 0,
        links: [Link { from: 0, to: 0, kind: LinkKind::Edge }; _],
        link_sources: [0; _],
        link_count: 0,
        pools: [("", 0); _],
        pool_count: 0,
    };
    let mut scratch = [0; SCRATCH];
    let (table, scratch) = scratch.split_at_mut(HashTable::count_words(MEMBERS));
    let mut key_table = HashTable(table);
    layout.add_members(listing, NONE, 0);
    layout.index_keys(&mut key_table, diagnostics);
    layout.add_links(listing.edges, &key_table, diagnostics);
    if let Some(output) = listing.output {
        layout.check_output(output, &key_table, diagnostics);
        if measure_output_depth(flow) > MAX_OUTPUT_DEPTH {
            diagnostics.add(Location::Output).write("this output passes through more than ");
            diagnostics
                .write_number(MAX_OUTPUT_DEPTH)
                .write(" flows and calls: return it from a task of this flow");
        }
    }

    let located_count = diagnostics.len();
    let Layout { ids, id_hashes, members, containers, owners, options, pools, .. } = &layout;
    let links = layout.links.split_at(layout.link_count).0;
    let outline =
        Outline { members, ids: MemberIds::Separate(ids), options, containers, owners, links, pools };
    let (table, scratch) = scratch.split_at_mut(HashTable::count_words(MEMBERS));
    let (starts, scratch) = scratch.split_at_mut(MEMBERS + 2);
    let (parents, scratch) = scratch.split_at_mut(links.len());
    let (order, scratch) = scratch.split_at_mut(MEMBERS);
    check_ids(&outline, id_hashes, table, diagnostics);
    check_graph(&outline, ScratchBuffers { starts, parents, order, scratch }, diagnostics);
    const_for!(index in located_count, diagnostics.len() => {
        diagnostics.entries[index].location = match diagnostics.entries[index].location {
            Location::Member(member) => Location::Member(layout.member_sources[member as usize]),
            Location::Link(link) => Location::Link(layout.link_sources[link as usize]),
            Location::Output => Location::Output,
        };
    });
    buffer
}

/// An id hash that collides with no other, which exempts `member` from `check_ids`.
const fn make_unique_hash(member: usize) -> u64 {
    hash(!(member as u64), &[])
}

impl<const MEMBERS: usize, const LINKS: usize, const POOLS: usize> Layout<MEMBERS, LINKS, POOLS> {
    /// `container` is the top-level member that contains `listing`, or `NONE`. `stage` is its first stage.
    const fn add_members<C>(&mut self, listing: &Listing<C>, container: u32, stage: u32) {
        const_for!(pool in 0, listing.pools.len() => {
            self.pools[self.pool_count] = listing.pools[pool];
            self.pool_count += 1;
        });
        const_for!(entry in 0, listing.members.len() => {
            let Member { item, source_index, finally } = listing.members[entry];
            let Descriptor { key, policy, pools, reads, writes, .. } = item;
            let member = self.member_count;
            self.member_count += 1;
            self.keys[member] = Some(key.hash);
            self.ids[member] = key.id;
            self.member_sources[member] = source_index;
            let inner = item.resolve_callee().listing.as_ref();
            let has_dynamic_params = matches!(&item.callee, Some(callee) if callee.has_params_from);
            self.options[member] =
                TaskOptions { policy, is_call: inner.is_some(), has_dynamic_params, pools, reads, writes };
            if container == NONE {
                self.dependencies[member] = item.depends_on;
                self.id_hashes[member] = hash(0, key.id.as_bytes());
                self.members[member] = Node::new(member as u32, finally as u32);
                self.containers[member] = member as u32;
            } else {
                self.id_hashes[member] = make_unique_hash(member);
                self.members[member] = Node::new(member as u32, stage);
                self.containers[member] = container;
            }
            if let Some(inner) = inner {
                self.owners[self.nested_flow_count] = member as u32;
                self.nested_flow_count += 1;
                self.add_members(inner, self.containers[member], 2 * self.nested_flow_count as u32);
            }
        });
    }

    /// Maps each key to its top-level member, or else to its first nested member.
    const fn index_keys(&mut self, table: &mut HashTable<'_>, diagnostics: &mut Diagnostics) {
        const_for!(member in 0, MEMBERS => {
            let container = self.containers[member] as usize;
            if container == member
                && let Some(key) = self.keys[member]
                && table.get_or_insert(key, member as u32) as usize != member
            {
                diagnostics.add(Location::Member(self.member_sources[member])).write_name(self.ids[member]);
                diagnostics.write(" is listed twice: remove one");
                self.keys[member] = None;
            }
            // Other errors are reported once, for the first entry.
            if self.keys[container].is_none() {
                self.keys[member] = None;
                self.dependencies[member] = &[];
                self.id_hashes[member] = make_unique_hash(member);
                self.options[member] = NO_OPTIONS;
            }
        });
        const_for!(member in 0, MEMBERS => {
            if self.containers[member] as usize != member && let Some(key) = self.keys[member] {
                let first = table.get_or_insert(key, member as u32) as usize;
                self.is_ambiguous[first] = first != member && self.containers[first] as usize != first;
            }
        });
    }

    const fn add_links(&mut self, edges: &[Edge], table: &HashTable<'_>, diagnostics: &mut Diagnostics) {
        const_for!(member in 0, MEMBERS => {
            let dependencies = self.dependencies[member];
            let location = Location::Member(self.member_sources[member]);
            const_for!(index in 0, dependencies.len() => {
                let key = dependencies[index].key;
                if let Some(from) = self.find_member(table, key, location, diagnostics) {
                    let kind = match (dependencies[index].is_setup, index == 0 && self.options[member].has_dynamic_params) {
                        (true, _) => LinkKind::Teardown,
                        (_, true) => LinkKind::Required,
                        _ => LinkKind::Declared,
                    };
                    self.add_link(Link { from, to: member as u32, kind }, 0);
                } else {
                    diagnostics.add_unlisted_parent(location, key.hash, self.ids[member], key.id);
                    // The rule cannot be checked while a parent is missing.
                    self.options[member] = NO_OPTIONS;
                }
            });
        });
        const_for!(index in 0, edges.len() => {
            let Edge { from, to, source_index, .. } = edges[index];
            let mut endpoints = [NONE; 2];
            const_for!(side in 0, 2 => {
                let key = if side == 0 { from } else { to };
                let location = Location::Link(source_index + side as u32);
                match self.find_member(table, key, location, diagnostics) {
                    Some(member) => endpoints[side] = member,
                    None => diagnostics.add_unlisted_endpoint(location, key.hash, key.id),
                }
            });
            if let [from, to] = endpoints && from != NONE && to != NONE {
                self.add_link(Link { from, to, kind: LinkKind::Edge }, source_index + 1);
            }
        });
    }

    const fn check_output(&self, output: Key, table: &HashTable<'_>, diagnostics: &mut Diagnostics) {
        let cause = match table.get(output.hash) {
            Some(member) => {
                let is_nested = self.containers[member as usize] != member;
                find_output_error(self.options[member as usize].policy, is_nested)
            }
            None => Some(", which is not in this flow: add it to its tasks"),
        };
        if let Some(cause) = cause {
            diagnostics.add_once(Location::Output, output.hash).write("the flow's `output` is ");
            diagnostics.write_name(output.id).write(cause);
        }
    }

    const fn find_member(
        &self,
        table: &HashTable<'_>,
        key: Key,
        location: Location,
        diagnostics: &mut Diagnostics,
    ) -> Option<u32> {
        let found = table.get(key.hash);
        if matches!(found, Some(member) if self.is_ambiguous[member as usize]) {
            diagnostics.add_once(location, key.hash).write_name(key.id);
            diagnostics.write(" is in more than one nested flow, so it is not clear which is meant: ");
            diagnostics.write("depend on one of those flows, or list it here too");
        }
        found
    }

    const fn add_link(&mut self, link: Link, source_index: u32) {
        self.links[self.link_count] = link;
        self.link_sources[self.link_count] = source_index;
        self.link_count += 1;
    }
}
