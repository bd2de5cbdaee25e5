//! Sorts the members topologically, and reports each cycle with its full path.

use super::diagnostics::{Diagnostics, Location};
use super::outline::{LinkKind, Outline};
use crate::graph::const_for::const_for;

const UNVISITED: u32 = 0;
const DONE: u32 = u32::MAX;

/// An iterative depth-first search. Returns whether the graph is acyclic.
///
/// Uses three words of `scratch` per member, and leaves them zeroed.
pub(super) const fn sort_topologically(
    outline: &Outline<'_>,
    starts: &[u32],
    links: &[u32],
    order: &mut [u32],
    scratch: &mut [u32],
    diagnostics: &mut Diagnostics,
) -> bool {
    let count = order.len();
    // A member's state is `UNVISITED`, `DONE`, or its depth on the path plus one.
    let (states, scratch) = scratch.split_at_mut(count);
    let (path, next_link) = scratch.split_at_mut(count);
    let mut sorted_count = 0;
    let mut is_acyclic = true;

    const_for!(root in 0, count => {
        if states[root] != UNVISITED {
            continue;
        }
        states[root] = 1;
        path[0] = root as u32;
        next_link[0] = starts[root];
        let mut depth = 1;
        // `path[reported_depth..]` is in no reported cycle. Overlapping cycles are reported once.
        let mut reported_depth = 0;
        while depth > 0 {
            let member = path[depth - 1] as usize;
            let index = next_link[depth - 1];
            if index == starts[member + 1] {
                depth -= 1;
                states[member] = DONE;
                path[depth] = 0;
                next_link[depth] = 0;
                order[sorted_count] = member as u32;
                sorted_count += 1;
                reported_depth = if reported_depth > depth { depth } else { reported_depth };
                continue;
            }
            next_link[depth - 1] += 1;
            let parent = outline.get_top_level(outline.links[links[index as usize] as usize].from as usize);
            if states[parent] == UNVISITED {
                path[depth] = parent as u32;
                next_link[depth] = starts[parent];
                depth += 1;
                states[parent] = depth as u32;
            } else if states[parent] != DONE && states[parent] as usize > reported_depth {
                report_cycle(outline, links, path, next_link, states[parent] as usize - 1, depth, diagnostics);
                is_acyclic = false;
                reported_depth = depth;
            }
        }
    });
    const_for!(member in 0, count => { states[member] = UNVISITED });
    is_acyclic
}

const fn report_cycle(
    outline: &Outline<'_>,
    links: &[u32],
    path: &[u32],
    next_link: &[u32],
    start_depth: usize,
    end_depth: usize,
    diagnostics: &mut Diagnostics,
) {
    // A flow-level edge is the most likely cause, and the easiest to remove.
    let mut location = Location::Member(path[start_depth]);
    const_for!(depth in start_depth, end_depth => {
        let link = links[next_link[depth] as usize - 1] as usize;
        if matches!(outline.links[link].kind, LinkKind::Edge) {
            location = Location::Link(link as u32);
        }
    });
    diagnostics.add(location).write("dependency cycle: ");
    const_for!(depth in start_depth, end_depth => {
        diagnostics.write(outline.get_id(path[depth] as usize)).write(" -> ");
    });
    diagnostics.write(outline.get_id(path[start_depth] as usize));
    diagnostics.write(" (each waits for the next): remove one of these dependencies");
}
