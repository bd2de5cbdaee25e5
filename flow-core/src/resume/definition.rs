//! The definition string of a task, which is its whole fingerprint in format 1.
//!
//! The string has two hashes: of the task's tokens and version, and of its params and parent ids. A change
//! in a parent needs no hash, since rerunning a task reruns its descendants. A `for_each` task with a version
//! has a third hash, of the version alone, since a new version restarts its items without `OnChange::Rerun`.
//! Stores hold these strings, so neither the hash function nor its input may change.

use crate::codec::params::ParamsValue;
use crate::graph::Graph;
use crate::graph::validate::hash;
use crate::model::{Policy, Quorum, Rule, TaskIndex};

/// Begins the fingerprint of a task that has a stub.
pub const STUB_PREFIX: &str = "stub:";

pub fn hash_params(params: Option<&ParamsValue>) -> u64 {
    hash(0, params.map_or("null".to_owned(), ParamsValue::to_canonical_text).as_bytes())
}

/// `params_hash` is `None` if `node` cannot read the params.
pub fn compute_definition(
    graph: &Graph,
    node: TaskIndex,
    code_hash: u64,
    params_hash: Option<u64>,
) -> String {
    let options = graph.get_options(node);
    let code = hash(code_hash, options.definition.as_ref().unwrap_or(&options.version).as_bytes());
    // A transient task has no stored output, so it must differ from the same task with one.
    let code = if graph.get_policy(node).transient { !code } else { code };
    let inputs = hash_parent_ids(graph, node).wrapping_add(params_hash.unwrap_or(0));
    match options.policy.for_each && !options.version.is_empty() {
        true => format!("{code:016x}-{inputs:016x}-{:016x}", hash(0, options.version.as_bytes())),
        false => format!("{code:016x}-{inputs:016x}"),
    }
}

/// The hash of the ids of the parents of `node`, in any order.
pub fn hash_parent_ids(graph: &Graph, node: TaskIndex) -> u64 {
    let parents = graph.parents.get(node).iter().map(|&parent| hash(0, graph.get_id(parent).as_bytes()));
    parents.fold(0, u64::wrapping_add)
}

/// Passes `visit` the name and value of each option that decides whether a task runs, unless it has its default.
pub fn visit_policy_settings(policy: &Policy, visit: &mut dyn FnMut(&str, &[u8])) {
    let format_quorum = |quorum| match quorum {
        Quorum::Count(count) => count.to_string(),
        Quorum::Percent(percent) => format!("{percent}%"),
    };
    match policy.rule {
        Rule::AllSuccess => {}
        Rule::AtLeast(quorum, _) => visit("rule", format_quorum(quorum).as_bytes()),
        Rule::NoneFailed => visit("rule", b"none_failed"),
        Rule::AnyFailed => visit("rule", b"any_failed"),
        Rule::AllDone => visit("rule", b"all_done"),
    }
    if let Some(quorum) = policy.min_success {
        visit("min_success", format_quorum(quorum).as_bytes());
    }
    let flags = [("when", policy.conditional), ("for_each", policy.for_each)];
    flags.into_iter().filter(|(_, is_set)| *is_set).for_each(|(name, _)| visit(name, b""));
}
