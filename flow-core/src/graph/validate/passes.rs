//! Runs the validator's checks in order.

use super::diagnostics::Diagnostics;
use super::files::SortedGraph;
use super::outline::{LinkKind, Outline};
use super::{cycle, files, links, options};
use crate::graph::const_for::const_for;
use crate::graph::hash::{HashTable, hash};
use crate::graph::node::NONE;
use crate::model::Rule;

/// Zeroed memory for `check_graph`, which leaves its results in the first three.
pub(crate) struct ScratchBuffers<'a> {
    /// Member count plus two words. Receives each member's offset in `parents`.
    pub starts: &'a mut [u32],
    /// One word per link. Receives the distinct parents of each member.
    pub parents: &'a mut [u32],
    /// One word per member. Receives a topological order.
    pub order: &'a mut [u32],
    /// `count_scratch_words` words.
    pub scratch: &'a mut [u32],
}

pub(crate) const fn count_scratch_words(member_count: usize, prefix_count: usize) -> usize {
    4 * member_count + files::count_scratch_words(prefix_count)
}

/// Runs every check except `check_ids`. Returns the number of distinct edges.
pub(crate) const fn check_graph(
    outline: &Outline<'_>,
    buffers: ScratchBuffers<'_>,
    diagnostics: &mut Diagnostics,
) -> usize {
    let ScratchBuffers { starts, parents, order, scratch } = buffers;
    let member_count = outline.members.len();
    let (last_child, scratch) = scratch.split_at_mut(member_count);

    let mut is_acyclic = links::group_by_child(outline, starts, parents);
    if is_acyclic {
        const_for!(member in 0, member_count => { order[member] = member as u32 });
    } else {
        is_acyclic = cycle::sort_topologically(outline, starts, parents, order, scratch, diagnostics);
    }
    // Compacts `parents` in place, from each member's link indices to its distinct parents.
    let mut read_offset = 0;
    let mut edge_count = 0;
    let mut valid_options = NONE;
    let all_links = outline.links;
    let needs_link_checks = links::needs_checks(outline);
    const_for!(member in 0, member_count => {
        let first_edge = edge_count;
        let end = starts[member + 1] as usize;
        const_for!(index in read_offset, end => {
            let link = parents[index] as usize;
            let parent = all_links[link].from;
            if matches!(all_links[link].kind, LinkKind::Teardown) {
                links::check_teardown(outline, link, diagnostics);
            }
            if last_child[parent as usize] == member as u32 + 1 {
                links::check_duplicate(outline, link, diagnostics);
                continue;
            }
            last_child[parent as usize] = member as u32 + 1;
            parents[edge_count] = parent;
            edge_count += 1;
            if needs_link_checks {
                links::check_link(outline, link, diagnostics);
            }
        });
        read_offset = end;
        starts[member + 1] = edge_count as u32;
        // Under `all_success`, options that are valid for one task are valid for all that share them.
        if outline.members[member].options != valid_options {
            let error_count = diagnostics.len();
            options::check_options(outline, member, (edge_count - first_edge) as u32, diagnostics);
            let rule = outline.get_options(member).policy.rule;
            if diagnostics.len() == error_count && matches!(rule, Rule::AllSuccess) {
                valid_options = outline.members[member].options;
            }
        }
    });
    if is_acyclic {
        files::check_files(outline, &SortedGraph { parents, starts, order }, scratch, diagnostics);
    }
    edge_count
}

/// Reports empty and duplicate ids. Separate from `check_graph`, so that a builder never holds the
/// memory of both. `scratch` is `HashTable::count_words` zeroed words.
pub(crate) const fn check_ids(
    outline: &Outline<'_>,
    id_hashes: &[u64],
    scratch: &mut [u32],
    diagnostics: &mut Diagnostics,
) {
    let mut table = HashTable(scratch);
    const_for!(member in 0, id_hashes.len() => {
        let id_hash = id_hashes[member];
        if id_hash == const { hash(0, b"") } {
            diagnostics.add(outline.get_location(member)).write("a task has an empty id: give it one");
        } else if table.get_or_insert(id_hash, member as u32) != member as u32 {
            diagnostics.add(outline.get_location(member)).write("two tasks have the id ");
            diagnostics.write_name(outline.get_id(member));
            diagnostics.write(": list a task once, and give tasks of the same name each their own `id`");
        }
    });
}
