//! Groups the links by child, and checks each link.

use super::diagnostics::{Diagnostics, Location};
use super::outline::{Link, LinkKind, Outline};
use crate::graph::const_for::const_for;
use crate::model::Rule;

/// A stable counting sort of the link indices into `grouped`.
///
/// Returns whether every parent index is below its child's, which proves the graph acyclic.
pub(super) const fn group_by_child(outline: &Outline<'_>, starts: &mut [u32], grouped: &mut [u32]) -> bool {
    let links = outline.links;
    let mut is_sorted = true;
    let mut sum = 0;
    const_for!(link in 0, links.len() => {
        starts[links[link].to as usize + 2] += 1;
        is_sorted &= links[link].from < links[link].to;
    });
    const_for!(member in 0, starts.len() => {
        sum += starts[member];
        starts[member] = sum;
    });
    const_for!(link in 0, links.len() => {
        let next = &mut starts[links[link].to as usize + 1];
        grouped[*next as usize] = link as u32;
        *next += 1;
    });
    is_sorted
}

/// Whether `check_link` can fail for any link.
pub(super) const fn needs_checks(outline: &Outline<'_>) -> bool {
    let mut is_needed = false;
    const_for!(member in 0, outline.members.len() => { is_needed |= outline.members[member].stage > 0 });
    const_for!(index in 0, outline.options.len() => {
        let policy = outline.options[index].policy;
        is_needed |= policy.allow_failure || policy.transient || !matches!(policy.rule, Rule::AllSuccess);
    });
    is_needed
}

/// Checks a link whose child already has that parent.
pub(super) const fn check_duplicate(outline: &Outline<'_>, link: usize, diagnostics: &mut Diagnostics) {
    if matches!(outline.links[link].kind, LinkKind::Required | LinkKind::Declared) {
        report_link(outline, link, " depends on ", " twice: remove one", diagnostics);
    }
}

/// Only a `finally` task runs after every task that needs the setup.
#[cold]
pub(super) const fn check_teardown(outline: &Outline<'_>, link: usize, diagnostics: &mut Diagnostics) {
    let Link { from, to, .. } = outline.links[link];
    let hint = if !outline.is_finally(to as usize) {
        ", but is not a `finally` task: move it to `finally`, or use `depends_on`"
    } else if outline.is_finally(from as usize) {
        ", a `finally` task, which every resume repeats: use `depends_on`"
    } else if outline.get_options(from as usize).policy.cache.is_some() {
        ", which has `cache`, but a hit would not make again what was removed: turn that `cache` off"
    } else if outline.get_options(to as usize).policy.cache.is_some() {
        " and `cache`, but a hit would skip the teardown: remove `cache`"
    } else {
        return;
    };
    report_link(outline, link, " has `teardown_for` ", hint, diagnostics);
}

pub(super) const fn check_link(outline: &Outline<'_>, link: usize, diagnostics: &mut Diagnostics) {
    let Link { from, to, kind } = outline.links[link];
    let parent = from as usize;
    let child = to as usize;
    if outline.members[child].stage >= 2 {
        let infix = " is inside a nested flow, so it cannot wait for ";
        report_link(outline, link, infix, ": let the edge end at ", diagnostics);
        diagnostics.write_name(outline.get_id(outline.get_top_level(child)));
    } else if let Some(call) = outline.find_opaque_call(parent) {
        let hint = ", which is inside a call with `for_each`, `retries` or params from a task: depend on ";
        report_link(outline, link, " depends on ", hint, diagnostics);
        diagnostics.write_name(outline.get_id(call));
    } else if outline.is_finally(parent) && !outline.is_finally(child) {
        let hint = ", a `finally` task, which runs after it: move one of them to the other list";
        report_link(outline, link, " depends on ", hint, diagnostics);
    } else if outline.get_options(child).policy.cache.is_some()
        && outline.get_options(parent).policy.transient
    {
        let hint = ", whose `transient` output cannot be hashed: remove `cache` or `transient`";
        report_link(outline, link, " has `cache` and depends on ", hint, diagnostics);
    } else if matches!(kind, LinkKind::Required)
        && (outline.get_options(parent).policy.allow_failure
            || !matches!(outline.get_options(child).policy.rule, Rule::AllSuccess))
    {
        let hint = if outline.get_options(child).is_call {
            " has no output, which it needs: remove that task's `allow_failure`, or the call's `rule`"
        } else {
            " has no output: take it with `.optional()`"
        };
        report_link(outline, link, " can run when ", hint, diagnostics);
    }
}

/// Adds the message "child `infix` parent `suffix`" at the location of `link`.
#[cold]
const fn report_link(
    outline: &Outline<'_>,
    link: usize,
    infix: &str,
    suffix: &str,
    diagnostics: &mut Diagnostics,
) {
    let Link { from, to, kind } = outline.links[link];
    let location =
        if matches!(kind, LinkKind::Edge) { Location::Link(link as u32) } else { Location::Member(to) };
    diagnostics.add(location).write_name(outline.get_id(to as usize)).write(infix);
    diagnostics.write_name(outline.get_id(from as usize)).write(suffix);
}
