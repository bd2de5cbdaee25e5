//! Measures a `flow!`, to size the validator's arrays, and detects a flow that contains itself.

use super::diagnostics::{Diagnostics, Location};
use super::passes::count_scratch_words;
use super::paths::PathSize;
use crate::graph::const_for::const_for;
use crate::graph::descriptor::{Descriptor, Key, Listing, Member};
use crate::graph::hash::{HashTable, hash};

/// The array lengths that `check_flow` needs, including the contents of nested flows.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each public field is a generic argument of `check_flow`")]
pub struct FlowSize {
    pub members: usize,
    pub links: usize,
    pub pools: usize,
    pub scratch: usize,
    paths: PathSize,
    /// Whether the flow, or a nested one, contains itself. The lengths are then meaningless.
    pub(super) is_recursive: bool,
}

/// A flow and its enclosing flows, as a linked list.
pub(super) struct FlowPath<'a> {
    pub key: Key,
    pub outer: Option<&'a FlowPath<'a>>,
}

impl FlowPath<'_> {
    const fn contains(&self, key: Key) -> bool {
        self.key.hash == key.hash || matches!(self.outer, Some(outer) if outer.contains(key))
    }

    const fn write_ids(&self, diagnostics: &mut Diagnostics) {
        if let Some(outer) = self.outer {
            outer.write_ids(diagnostics);
        }
        diagnostics.write(self.key.id).write(" -> ");
    }
}

/// Computes the generic arguments of `check_flow`.
pub const fn measure_flow<C>(flow: &Descriptor<C>) -> FlowSize {
    let listing = flow.listing.as_ref().expect("the descriptor is a flow");
    let links = listing.edges.len();
    let mut size =
        FlowSize { members: 0, links, pools: 0, scratch: 0, paths: PathSize::ZERO, is_recursive: false };
    measure_listing(listing, &FlowPath { key: flow.key, outer: None }, &mut size);
    // Two hash tables, then the fields of `ScratchBuffers`.
    let buffers = size.members + 2 + size.links + size.members;
    size.scratch = 2 * HashTable::count_words(size.members) + buffers;
    size.scratch += count_scratch_words(size.members, size.paths.count_prefixes());
    size
}

const fn measure_listing<C>(listing: &Listing<C>, path: &FlowPath<'_>, size: &mut FlowSize) {
    size.members += listing.members.len();
    size.pools += listing.pools.len();
    const_for!(index in 0, listing.members.len() => {
        let item = listing.members[index].item;
        size.links += item.depends_on.len();
        size.paths.add_paths(item.reads);
        size.paths.add_paths(item.writes);
        let flow = item.resolve_callee();
        match &flow.listing {
            Some(_) if path.contains(flow.key) => size.is_recursive = true,
            Some(inner) => measure_listing(inner, &FlowPath { key: flow.key, outer: Some(path) }, size),
            None => {}
        }
    });
}

/// Reports that `root` contains itself. Of the flows on one cycle, only the one with the smallest id
/// hash reports. `location` is the top-level entry through which `listing` was reached.
pub(super) const fn report_recursion<C>(
    listing: &Listing<C>,
    path: &FlowPath<'_>,
    root: Key,
    location: Option<Location>,
    diagnostics: &mut Diagnostics,
) {
    const_for!(index in 0, listing.members.len() => {
        let Member { item, source_index, .. } = listing.members[index];
        let location = if let Some(location) = location { location } else { Location::Member(source_index) };
        let flow = item.resolve_callee();
        let call_path = FlowPath { key: item.key, outer: Some(path) };
        let path = if item.callee.is_some() { &call_path } else { path };
        if flow.key.hash == root.hash {
            let (subject, hint) = match item.callee {
                Some(_) => ("a flow calls itself: ", ": remove one of these calls"),
                None => ("a flow contains itself: ", ": remove one from the other's tasks"),
            };
            path.write_ids(diagnostics.add_once(location, 1).write(subject));
            diagnostics.write(root.id).write(hint);
        } else if let Some(inner) = &flow.listing
            && !path.contains(flow.key)
            && hash(0, flow.key.id.as_bytes()) >= hash(0, root.id.as_bytes())
        {
            let path = FlowPath { key: flow.key, outer: Some(path) };
            report_recursion(inner, &path, root, Some(location), diagnostics);
        }
    });
}
