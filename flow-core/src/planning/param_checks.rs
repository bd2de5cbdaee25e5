//! Runs a flow's [`ParamCheck`]s before any task starts.

use std::collections::BTreeSet;

use super::refusal::Refusal;
use crate::graph::{Graph, Selection};
use crate::model::{ExactJson, ParamCheck, Rule, TaskIndex};

/// Runs the checks that apply whichever tasks are selected.
pub fn check_param_types(checks: &[(TaskIndex, ParamCheck)], params: &ExactJson) -> Result<(), String> {
    checks.iter().try_for_each(|(_, check)| match check {
        ParamCheck::Types(check) => check(params),
        _ => Ok(()),
    })
}

/// Runs every check that applies. The refusal has one line for each distinct message.
pub fn run_param_checks(
    graph: &Graph,
    selection: Option<&Selection>,
    checks: &[(TaskIndex, ParamCheck)],
    params: &ExactJson,
    is_stubbed: impl Fn(TaskIndex) -> bool,
) -> Result<(), Refusal> {
    check_param_types(checks, params).map_err(|message| Refusal::UnmetRequirements(vec![message]))?;
    let mut errors = Vec::new();
    let mut disabled_nodes = Vec::new();
    for (node, check) in checks.iter().filter(|(node, _)| selection.is_none_or(|nodes| nodes.contains(*node)))
    {
        let result = match check {
            ParamCheck::Condition(check) => check(params),
            ParamCheck::Code(check) if !is_stubbed(*node) => check(params).map(|()| true),
            _ => continue,
        };
        match result {
            Ok(true) => {}
            Ok(false) => disabled_nodes.push(*node),
            Err(message) => errors.push((*node, message)),
        }
    }
    let is_skipped = propagate_skips(graph, disabled_nodes);
    let mut messages = BTreeSet::new();
    let lines: Vec<String> = errors
        .iter()
        .filter(|(node, message)| !is_skipped[*node] && messages.insert(message))
        .map(|(node, message)| format!("`{}` {message}", graph.get_id(*node)))
        .collect();
    if lines.is_empty() { Ok(()) } else { Err(Refusal::UnmetRequirements(lines)) }
}

/// For each node, whether it cannot run if those in `pending` do not.
fn propagate_skips(graph: &Graph, mut pending: Vec<TaskIndex>) -> Vec<bool> {
    let mut is_skipped = vec![false; graph.nodes.len()];
    while let Some(node) = pending.pop() {
        if std::mem::replace(&mut is_skipped[node], true) {
            continue;
        }
        let is_child_skipped = |&&child: &&TaskIndex| match graph.get_policy(child).rule {
            Rule::AllSuccess => true,
            Rule::AtLeast(..) | Rule::NoneFailed => {
                graph.parents.get(child).iter().all(|&parent| is_skipped[parent])
            }
            Rule::AnyFailed | Rule::AllDone => false,
        };
        pending.extend(graph.children.get(node).iter().filter(is_child_skipped));
        pending.extend(
            graph.get_options(node).nested_stage.into_iter().flat_map(|stage| graph.iter_members(stage)),
        );
    }
    is_skipped
}
