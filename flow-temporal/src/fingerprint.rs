//! The fingerprint of a whole flow.
//!
//! Runs on a cluster store it, so the hashed text must not change. Every label is a literal, which
//! does not follow a renamed type or field. `{:?}` is applied only to standard library types.

use flow_core::graph::validate::hash;
use flow_core::graph::{Options, Stage};
use flow_core::model::{Grace, Policy, Quorum, Rule, Weight};
use flow_runtime::Flow;
use flow_runtime::internal::{get_program, list_task_fingerprints};
use serde_json::Value;

/// Formats `Name { label: value, .. }`. A value with `%` is text that is already formatted.
macro_rules! format_record {
    ($name:literal $(, $label:literal $style:tt $value:expr)*) => {
        format!("{} {{ {} }}", $name, [$(format_record!(@field $label $style $value)),*].join(", "))
    };
    (@field $label:literal : $value:expr) => { format!("{}: {:?}", $label, $value) };
    (@field $label:literal % $value:expr) => { format!("{}: {}", $label, $value) };
}

/// Hashes each task's code and every option that the scheduler reads.
pub fn compute_fingerprint(flow: &Flow) -> String {
    let graph = &get_program(flow).graph;
    let shared = format!(
        "([{}], {{{}}}, {:?}, {:?}, [{}])",
        join_items(graph.options.iter().map(format_options)),
        join_items(graph.weights.iter().map(|(edge, weight)| format!("{edge:?}: {}", format_weight(weight)))),
        graph.estimates,
        graph.pools,
        join_items(graph.stages.iter().map(format_stage)),
    );
    let tasks = list_task_fingerprints(flow).into_iter().zip(graph.iter_nodes()).map(|(task_fingerprint, index)| {
        let node = graph.get_node(index);
        let node = format_record! {
            "Node", "options": node.options, "stage": node.stage, "priority": node.priority, "traits": node.flags
        };
        format!("{task_fingerprint:?}({:?}, {node}, {:?})", graph.get_id(index), graph.parents.get(index))
    });
    format!("{:016x}", tasks.fold(hash(0, shared.as_bytes()), |sum, task| hash(sum, task.as_bytes())))
}

fn join_items(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn format_options(options: &Options) -> String {
    format_record! {
        "Options",
        "policy" % format_policy(&options.policy),
        "name": options.name,
        "tag": options.tag,
        "extra" % format_json(&options.extra),
        "version": options.version,
        "definition": options.definition,
        "condition": options.condition,
        "pools": options.pools,
        "reads": options.reads,
        "writes": options.writes,
        "nests": options.nested_stage
    }
}

fn format_policy(policy: &Policy) -> String {
    format_record! {
        "Policy",
        "retries": policy.retries,
        "retry_delay": policy.retry_delay,
        "backoff": policy.backoff,
        "max_retry_delay": policy.max_retry_delay,
        "jitter": policy.jitter,
        "timeout": policy.timeout,
        "deadline": policy.deadline,
        "cancel_grace": policy.cancel_grace,
        "rule" % format_rule(policy.rule),
        "min_success" % policy.min_success.map_or("None".into(), |quorum| format!("Some({})", format_quorum(quorum))),
        "allow_failure": policy.allow_failure,
        "cpu_cores": policy.cpu_cores,
        "memory_mb": policy.memory_mb,
        "transient": policy.transient,
        "cooperative": policy.cooperative,
        "blocking": policy.blocking,
        "conditional": policy.conditional,
        "for_each": policy.for_each
    }
}

fn format_rule(rule: Rule) -> String {
    match rule {
        Rule::AllSuccess => "AllSuccess".into(),
        Rule::AtLeast(quorum, Grace::For(grace)) => {
            format!("AtLeast({}, For({grace:?}))", format_quorum(quorum))
        }
        Rule::AtLeast(quorum, Grace::UntilDone) => format!("AtLeast({}, UntilDone)", format_quorum(quorum)),
        Rule::NoneFailed => "NoneFailed".into(),
        Rule::AnyFailed => "AnyFailed".into(),
        Rule::AllDone => "AllDone".into(),
        _ => unreachable!("`{rule:?}` needs a text for the fingerprint"),
    }
}

fn format_quorum(quorum: Quorum) -> String {
    match quorum {
        Quorum::Count(count) => format!("Count({count})"),
        Quorum::Percent(percent) => format!("Percent({percent:?})"),
    }
}

fn format_weight(weight: &Weight) -> String {
    format_record! {
        "Weight",
        "data_size_mb": weight.data_size_mb,
        "priority": weight.priority,
        "latency_tolerance": weight.latency_tolerance
    }
}

fn format_stage(stage: &Stage) -> String {
    format_record! { "Stage", "owner": stage.owner, "members": stage.members }
}

fn format_json(value: &Value) -> String {
    match value {
        Value::Null => "Null".into(),
        Value::Bool(flag) => format!("Bool({flag})"),
        Value::Number(number) => format!("Number({number})"),
        Value::String(text) => format!("String({text:?})"),
        Value::Array(items) => format!("Array [{}]", join_items(items.iter().map(format_json))),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{key:?}: {}", format_json(value)));
            format!("Object {{{}}}", join_items(fields))
        }
    }
}
