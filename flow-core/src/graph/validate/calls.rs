//! The checks that are specific to calls and to the output of a flow.

use super::diagnostics::Diagnostics;
use super::mutexes::{holds_enlarged_mutex, shares_mutex};
use super::outline::{MemberIds, Outline, TaskOptions};
use super::paths::find_wildcard;
use crate::graph::const_for::const_for;
use crate::graph::descriptor::{Descriptor, Listing};
use crate::model::Policy;

/// Why a task cannot be the output of a flow, worded to follow "the flow's `output` is `id`".
pub(crate) const fn find_output_error(policy: &Policy, is_nested: bool) -> Option<&'static str> {
    Some(if is_nested {
        ", which is inside a nested flow: make it the `output` of that flow, and name that flow here"
    } else if policy.transient {
        ", which is `transient`, but the output of a flow is stored: remove `transient`"
    } else if policy.allow_failure {
        ", which has `allow_failure`, so it may have no output: put `allow_failure` on the call instead"
    } else {
        return None;
    })
}

/// What lets a declared path name another file in each instance of a call.
#[derive(Clone, Copy)]
enum PathKind {
    Fixed,
    Glob,
    /// A flow file spells a placeholder whose value is unknown as `<expression>`.
    Placeholder,
}

const fn classify_path(path: &str) -> PathKind {
    let bytes = path.as_bytes();
    let mut is_open = false;
    const_for!(index in 0, bytes.len() => {
        if is_open && bytes[index] == b'>' {
            return PathKind::Placeholder;
        }
        is_open |= bytes[index] == b'<';
    });
    if find_wildcard(bytes).is_some() { PathKind::Glob } else { PathKind::Fixed }
}

/// Whether each instance of a call has its own files under both overlapping paths.
const fn is_per_instance(a: &str, b: &str) -> bool {
    matches!(
        (classify_path(a), classify_path(b)),
        (PathKind::Glob, PathKind::Glob) | (PathKind::Placeholder, PathKind::Placeholder)
    )
}

/// Whether two overlapping accesses, of which one writes, can race between the instances of a call.
pub(super) const fn is_instance_conflict(
    outline: &Outline<'_>,
    [a, b]: [usize; 2],
    paths: [&str; 2],
) -> bool {
    let (Some(call), Some(other)) = (outline.find_per_item_call(a), outline.find_per_item_call(b)) else {
        return false;
    };
    // The flow that lists a deeper call has checked that call, but with its own pool sizes.
    let is_unchecked = outline.get_top_level(call) == call || holds_enlarged_mutex(outline, a, b);
    call == other && is_unchecked && !shares_mutex(outline, a, b) && !is_per_instance(paths[0], paths[1])
}

impl Outline<'_> {
    /// The call that lists `member`.
    pub(super) const fn get_owner(&self, member: usize) -> Option<usize> {
        match self.members[member].stage as usize / 2 {
            0 => None,
            flow => Some(self.owners[flow - 1] as usize),
        }
    }

    /// Writes the id of `member` with those of its enclosing calls, which only the builder's ids include.
    pub(super) const fn write_full_id(&self, member: usize, diagnostics: &mut Diagnostics) {
        if let (MemberIds::Separate(_), Some(call)) = (&self.ids, self.get_owner(member)) {
            self.write_full_id(call, diagnostics);
            diagnostics.write("/");
        }
        diagnostics.write(self.get_id(member));
    }

    /// The outermost enclosing call with `for_each`.
    pub(super) const fn find_per_item_call(&self, member: usize) -> Option<usize> {
        let Some(call) = self.get_owner(member) else { return None };
        match self.find_per_item_call(call) {
            None if self.get_options(call).policy.for_each => Some(call),
            outer => outer,
        }
    }

    /// The outermost enclosing call on whose tasks no task outside it can depend.
    pub(super) const fn find_opaque_call(&self, member: usize) -> Option<usize> {
        let Some(call) = self.get_owner(member) else { return None };
        let TaskOptions { policy, has_dynamic_params, .. } = self.get_options(call);
        match self.find_opaque_call(call) {
            None if policy.for_each || policy.retries > 0 || *has_dynamic_params => Some(call),
            outer => outer,
        }
    }
}

/// The flows and calls that the output of a `flow!` can pass through. `plumbing::MaxDepth` must exceed it.
pub(super) const MAX_OUTPUT_DEPTH: u32 = 24;

/// Counts the flows and calls from `item` to the task that makes its output. `item` must not be recursive.
pub(super) const fn measure_output_depth<C>(item: &Descriptor<C>) -> u32 {
    if let Some(callee) = &item.callee {
        return 1 + measure_output_depth(callee.flow);
    }
    let Some(Listing { members, output: Some(output), .. }) = &item.listing else { return 0 };
    const_for!(index in 0, members.len() => {
        if members[index].item.key.hash == output.hash {
            return 1 + measure_output_depth(members[index].item);
        }
    });
    0
}
