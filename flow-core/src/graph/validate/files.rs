//! Finds hidden dependencies: tasks with conflicting access to a path and no ordering or mutual exclusion.
//!
//! Tasks are visited in topological order. Each records an access on its path and on every ancestor
//! directory, and is compared only with the earlier conflicting records of those paths.
//!
//! A glob is recorded on its literal prefix, such as `out/part-` for `out/part-*.csv`. Every path is also
//! recorded on its *stems*: the prefixes of its components that have the length of such a literal prefix.

use super::calls::is_instance_conflict;
use super::diagnostics::Diagnostics;
use super::globs::may_overlap;
use super::mutexes::{holds_enlarged_mutex, shares_mutex};
use super::outline::{Outline, is_equal};
use super::paths::{Components, find_wildcard};
use crate::graph::const_for::const_for;
use crate::graph::hash::{HashTable, hash};
use crate::graph::node::NONE;

/// An access kind is `READ` or `WRITE`, plus `ANCESTOR` on an ancestor directory of the path.
const READ: usize = 0;
const WRITE: usize = 1;
const ANCESTOR: usize = 2;

const fn is_conflict(a: usize, b: usize) -> bool {
    (a < ANCESTOR || b < ANCESTOR) && (a | b) & WRITE != 0
}

/// A record is the member, the index of its path (reads, then writes), and the next record.
const RECORD_WORDS: usize = 3;

pub(super) const fn count_scratch_words(prefix_count: usize) -> usize {
    HashTable::count_words(prefix_count) + (4 + RECORD_WORDS) * (prefix_count + 1)
}

/// The results in `ScratchBuffers`.
pub(super) struct SortedGraph<'a> {
    pub parents: &'a [u32],
    pub starts: &'a [u32],
    pub order: &'a [u32],
}

struct ConflictSearch<'a> {
    outline: &'a Outline<'a>,
    sorted: &'a SortedGraph<'a>,
    /// Each member's position in `SortedGraph::order`.
    positions: &'a mut [u32],
    /// For each member, its latest known ancestor, or else the latest search that visited the member.
    cache: &'a mut [u32],
    stack: &'a mut [u32],
    search_count: u32,
    paths: HashTable<'a>,
    /// For each path and access kind, the first record of a linked list. Zero ends a list.
    heads: &'a mut [u32],
    records: &'a mut [u32],
    record_count: usize,
    /// As in `PathSize`.
    stem_lengths: u64,
}

/// The path of a member that is being recorded.
#[derive(Clone, Copy)]
struct Access {
    member: usize,
    path_index: usize,
    is_glob: bool,
}

pub(super) const fn check_files(
    outline: &Outline<'_>,
    sorted: &SortedGraph<'_>,
    scratch: &mut [u32],
    diagnostics: &mut Diagnostics,
) {
    let count = outline.members.len();
    let size = outline.measure_paths();
    let prefix_count = size.count_prefixes();
    if prefix_count == 0 {
        return;
    }
    let (positions, scratch) = scratch.split_at_mut(count);
    let (cache, scratch) = scratch.split_at_mut(count);
    let (stack, scratch) = scratch.split_at_mut(count);
    let (table, scratch) = scratch.split_at_mut(HashTable::count_words(prefix_count));
    let (heads, records) = scratch.split_at_mut(4 * (prefix_count + 1));
    const_for!(position in 0, count => { positions[sorted.order[position] as usize] = position as u32 });
    let paths = HashTable(table);
    let mut search = ConflictSearch {
        outline,
        sorted,
        positions,
        cache,
        stack,
        search_count: 0,
        paths,
        heads,
        records,
        record_count: 1,
        stem_lengths: size.stem_lengths,
    };
    let mut components = Components::EMPTY;

    const_for!(position in 0, count => {
        // The tasks of a nested flow follow the flow's node directly, and share its position.
        let top_level = sorted.order[position] as usize;
        let mut member = top_level;
        while member < count && outline.get_top_level(member) == top_level {
            let options = outline.get_options(member);
            const_for!(path_index in 0, options.reads.len() + options.writes.len() => {
                components.parse_path(get_access(outline, member, path_index).0);
                search.record_access(member, path_index, &components, diagnostics);
            });
            member += 1;
        }
    });
}

/// Returns the path and its access kind.
const fn get_access<'a>(outline: &'a Outline<'a>, member: usize, path_index: usize) -> (&'a str, usize) {
    let options = outline.get_options(member);
    match path_index.checked_sub(options.reads.len()) {
        None => (options.reads[path_index], READ),
        Some(path_index) => (options.writes[path_index], WRITE),
    }
}

impl ConflictSearch<'_> {
    const fn record_access(
        &mut self,
        member: usize,
        path_index: usize,
        components: &Components<'_>,
        diagnostics: &mut Diagnostics,
    ) {
        let (path, kind) = get_access(self.outline, member, path_index);
        let access = Access { member, path_index, is_glob: find_wildcard(path.as_bytes()).is_some() };
        if kind == WRITE && is_instance_conflict(self.outline, [member; 2], [path; 2]) {
            self.report_instance_conflict([(member, path_index); 2], diagnostics);
        }
        let mut prefix =
            hash(components.parent_count as u64, if components.is_absolute { b"/" } else { b"." });
        const_for!(level in 0, components.depth => {
            let name = components.names[level];
            let wildcard = if access.is_glob { find_wildcard(name) } else { None };
            let literal_len = if let Some(index) = wildcard { index } else { name.len() };
            let directory = prefix;
            let mut lengths = self.stem_lengths;
            while lengths != 0 && lengths.trailing_zeros() as usize <= literal_len {
                self.record_prefix(access, prefix, kind + ANCESTOR, diagnostics);
                prefix = hash(!directory, name.split_at(lengths.trailing_zeros() as usize).0);
                lengths &= lengths - 1;
            }
            if wildcard.is_some() {
                return self.record_prefix(access, prefix, kind, diagnostics);
            }
            self.record_prefix(access, prefix, kind + ANCESTOR, diagnostics);
            prefix = hash(directory, name);
        });
        self.record_prefix(access, prefix, kind, diagnostics);
    }

    const fn record_prefix(
        &mut self,
        access: Access,
        prefix: u64,
        kind: usize,
        diagnostics: &mut Diagnostics,
    ) {
        let lists = 4 * self.paths.get_or_insert(prefix, self.record_count as u32) as usize;
        const_for!(other in 0, 4 => {
            if self.heads[lists + other] != 0 && is_conflict(kind, other) {
                self.check_records(access, kind == WRITE, lists + other, diagnostics);
            }
        });
        let index = RECORD_WORDS * self.record_count;
        self.records[index] = access.member as u32;
        self.records[index + 1] = access.path_index as u32;
        self.records[index + 2] = self.heads[lists + kind];
        self.heads[lists + kind] = self.record_count as u32;
        self.record_count += 1;
    }

    const fn check_records(
        &mut self,
        access: Access,
        is_exact_write: bool,
        list: usize,
        diagnostics: &mut Diagnostics,
    ) {
        let Access { member, path_index, is_glob } = access;
        let path = get_access(self.outline, member, path_index).0;
        let outline = self.outline;
        let top_level = outline.get_top_level(member);
        let mut previous = NONE;
        let mut record = self.heads[list];
        while record != 0 {
            let index = RECORD_WORDS * record as usize;
            let other = self.records[index] as usize;
            let next = self.records[index + 2];
            let other_path = get_access(outline, other, self.records[index + 1] as usize).0;
            let has_glob = is_glob || find_wildcard(other_path.as_bytes()).is_some();
            if is_instance_conflict(outline, [other, member], [other_path, path])
                && (!has_glob || may_overlap(path, other_path))
            {
                let other_access = (other, self.records[index + 1] as usize);
                return self.report_instance_conflict([other_access, (member, path_index)], diagnostics);
            }
            // A nested flow has validated its own tasks, but with its own pool sizes.
            let is_exempt = (outline.get_top_level(other) == top_level
                && (member == other || !holds_enlarged_mutex(outline, member, other)))
                || outline.is_finally(other) != outline.is_finally(member)
                || shares_mutex(outline, member, other)
                || (has_glob && !may_overlap(path, other_path));
            let is_ordered = !is_exempt && self.is_ordered_before(outline.get_top_level(other), top_level);
            if !is_exempt && !is_ordered {
                let other_access = (other, self.records[index + 1] as usize);
                self.report_conflict([other_access, (member, path_index)], diagnostics);
                return;
            }
            // Unlinks a superseded record: any access that conflicts with it also conflicts with this write.
            let covers_other = is_exact_write && (!is_glob || is_equal(path, other_path));
            if !(is_ordered && covers_other && outline.get_options(member).pools.is_empty()) {
                previous = record;
            } else if previous == NONE {
                self.heads[list] = next;
            } else {
                self.records[RECORD_WORDS * previous as usize + 2] = next;
            }
            record = next;
        }
    }

    /// Whether `first` always ends before `second` starts.
    const fn is_ordered_before(&mut self, first: usize, second: usize) -> bool {
        let outline = self.outline;
        let sorted = self.sorted;
        self.search_count += 1;
        let successor_tag = first as u32 + 1;
        let visited_tag = u32::MAX - self.search_count;
        self.stack[0] = second as u32;
        let mut len = 1;
        while len > 0 {
            len -= 1;
            let member = self.stack[len] as usize;
            let start = sorted.starts[member];
            let end = sorted.starts[member + 1];
            if outline.get_options(member).policy.rule.starts_early(end - start) {
                continue;
            }
            const_for!(index in start as usize, end as usize => {
                let parent = sorted.parents[index] as usize;
                // A dependency on one task of a nested flow does not order the whole flow.
                if outline.get_top_level(parent) != parent {
                    continue;
                }
                if parent == first || self.cache[parent] == successor_tag {
                    self.cache[second] = successor_tag;
                    return true;
                }
                if self.positions[parent] > self.positions[first] && self.cache[parent] != visited_tag {
                    self.cache[parent] = visited_tag;
                    self.stack[len] = parent as u32;
                    len += 1;
                }
            });
        }
        false
    }

    /// Each access is a member and the index of its path.
    const fn report_conflict(&self, accesses: [(usize, usize); 2], diagnostics: &mut Diagnostics) {
        diagnostics.add(self.outline.get_location(accesses[1].0)).write("hidden dependency: ");
        const_for!(side in 0, 2 => {
            self.write_access(accesses[side], diagnostics);
            diagnostics.write(if side == 0 { " and " } else { ", but they can run at the same time: " });
        });
        diagnostics.write("make one wait for the other, or give both a pool of size 1");
    }

    const fn write_access(&self, (member, path_index): (usize, usize), diagnostics: &mut Diagnostics) {
        let (path, access) = get_access(self.outline, member, path_index);
        self.outline.write_full_id(member, diagnostics.write("`"));
        diagnostics.write(if access == WRITE { "` writes " } else { "` reads " }).write_name(path);
    }

    /// Reports one conflict for each call, since one path usually causes several.
    const fn report_instance_conflict(&self, accesses: [(usize, usize); 2], diagnostics: &mut Diagnostics) {
        let outline = self.outline;
        let call = outline.find_per_item_call(accesses[0].0).expect("the member has instances");
        diagnostics.add_once(outline.get_location(call), hash(call as u64, b"instances"));
        diagnostics.write("the items of ").write_name(outline.get_id(call));
        diagnostics.write(" can run at the same time, and in each ");
        let is_same_access = accesses[0].0 == accesses[1].0 && accesses[0].1 == accesses[1].1;
        const_for!(side in is_same_access as usize, 2 => {
            self.write_access(accesses[side], diagnostics);
            diagnostics.write(if side == 0 { " and " } else { ": " });
        });
        diagnostics.write(
            "give each item its own path, declared with a placeholder or a glob, or use a pool of size 1",
        );
    }
}
