//! Merges a file's `defaults` into the tree of each task, so that later stages see complete tasks.

use std::collections::HashSet;

use flow_runtime::registry::Registered;

use super::loader::Loader;
use super::record::Keyword;
use super::report::Report;
use super::spec::{TaskType, find_option_names};
use super::task_type::COMMAND_KEYS;
use super::tree::{Kind, MAX_VALUES, Node};

/// Options whose maps are merged key by key.
const MERGED_OPTIONS: [&str; 2] = ["env", "extras"];
const RETRY_DELAY_NAMES: [&str; 3] = ["retry_delay", "retry_interval", "retry_delay_ms"];
/// The options that add to those in the attribute of a `rust` task.
const ADDITIVE_OPTIONS: [&str; 5] = ["depends_on", "condition", "pools", "reads", "writes"];
/// The options that describe a subflow as a whole. Its tasks have the `defaults` of their own file.
#[rustfmt::skip]
const SUBFLOW_OPTIONS: [&str; 21] = [
    "depends_on", "dependency_type", "condition", "grace", "for_each", "min_success", "retries", "retry_delay",
    "retry_delay_ms", "backoff", "max_retry_delay", "jitter", "timeout", "deadline", "allow_failure", "priority",
    "name", "description", "tag", "version", "extras",
];

/// The copies are charged to the size limit of `loader` before they are made.
pub(super) fn apply_defaults(
    tree: &mut Node,
    report: &mut Report<'_>,
    loader: &mut Loader,
) -> Result<(), String> {
    let Some(defaults) = tree.get_field("defaults").cloned() else { return Ok(()) };
    let (Kind::Map(options), Kind::Map(file_entries)) = (&defaults.kind, &mut tree.kind) else {
        return Ok(());
    };
    let id_key =
        options.iter().map(|(key, _)| key).find(|key| matches!(key.as_text(), Some("id" | "task_id")));
    if let Some(key) = id_key {
        report.add_problem(key.offset, "`defaults` cannot have `id`");
    }
    let mut tasks = Vec::new();
    for (key, value) in file_entries {
        match (key.as_text(), &mut value.kind) {
            (Some(list @ ("tasks" | "finally")), Kind::List(items)) => {
                tasks.extend(items.iter_mut().map(|task| (task, list == "finally")))
            }
            // `Defaults::read_node` validates the options as a task, which needs an id.
            (Some("defaults"), Kind::Map(entries)) if id_key.is_none() => {
                let id = Node { offset: defaults.offset, kind: Kind::Text("id".into()) };
                entries.push((id.clone(), id));
            }
            _ => {}
        }
    }
    if count_values(&defaults).saturating_mul(tasks.len()) > MAX_VALUES {
        let limit = format!("the limit of {MAX_VALUES} values");
        return Err(format!("the copies of `defaults` in all tasks are over {limit}"));
    }
    loader.count_bytes(defaults.estimate_size().saturating_mul(tasks.len()))?;
    tasks
        .into_iter()
        .for_each(|(task, is_finally)| merge_options(task, is_finally, options, &defaults, loader));
    Ok(())
}

fn merge_options<'t>(
    task: &mut Node<'t>,
    is_finally: bool,
    options: &[(Node<'t>, Node<'t>)],
    defaults: &Node<'t>,
    loader: &mut Loader,
) {
    let get_option = |name| task.get_field(name).or(defaults.get_field(name));
    let kind =
        get_option("type").and_then(Node::as_text).map_or(Some(TaskType::Shell), TaskType::parse_keyword);
    let has_script = get_option("command").is_some_and(|command| !matches!(command.kind, Kind::List(_)));
    let has_no_command = kind == Some(TaskType::Shell) && get_option("command").is_none();
    let is_transient = get_option("transient").is_some_and(|value| matches!(value.kind, Kind::Bool(true)));
    let rust_id = get_option("command").and_then(Node::as_text).filter(|_| kind == Some(TaskType::Rust));
    let registered = rust_id.and_then(|id| loader.find_rust_task(id).as_ref().ok().copied());
    let has_download = task.find_extra("save_to").or(defaults.find_extra("save_to")).is_some();
    let has_own_delay = RETRY_DELAY_NAMES.iter().any(|name| task.get_field(name).is_some());
    let (Some(kind), Kind::Map(entries)) = (kind, &mut task.kind) else { return };
    for (key, default) in options {
        let Some(names) = key.as_text().and_then(find_option_names) else { continue };
        let is_applicable = match names[0] {
            "type" | "command" => true,
            "id" => false,
            // `check_keys` refuses it. Omitting it would let the subflow run without a decision.
            "approval" if kind == TaskType::Subflow => matches!(default.kind, Kind::Bool(true)),
            name if kind == TaskType::Subflow && !SUBFLOW_OPTIONS.contains(&name) => false,
            name if registered.is_some_and(|task| is_set_by_attribute(task, name)) => false,
            name if has_no_command && COMMAND_KEYS.contains(&name) => false,
            // A hit would skip the cleanup, and a transient output is never stored.
            "cache" if is_finally || is_transient => false,
            "output" if has_download && kind == TaskType::Http => false,
            "retry_delay" | "retry_delay_ms" if has_own_delay => false,
            // A relative path names a directory of the host.
            "working_directory" if kind == TaskType::Docker => {
                default.as_text().is_some_and(|path| path.starts_with('/'))
            }
            "shell" if !has_script => false,
            name => !kind.list_unsupported_keys().contains(&name),
        };
        if !is_applicable {
            continue;
        }
        match entries.iter_mut().find(|(key, _)| key.as_text().is_some_and(|name| names.contains(&name))) {
            None => entries.push((key.clone(), default.clone())),
            Some((_, own)) => match (&mut own.kind, &default.kind) {
                (Kind::Null, _) => *own = default.clone(),
                (Kind::Map(own), Kind::Map(default)) if MERGED_OPTIONS.contains(&names[0]) => {
                    let own_names: HashSet<&str> = own.iter().filter_map(|(key, _)| key.as_text()).collect();
                    let is_absent =
                        |(key, _): &&(Node, Node)| key.as_text().is_none_or(|name| !own_names.contains(name));
                    let absent: Vec<_> = default.iter().filter(is_absent).cloned().collect();
                    own.extend(absent);
                }
                _ => {}
            },
        }
    }
}

/// Whether the attribute of `task` takes precedence over a default with the canonical `name`.
fn is_set_by_attribute(task: Registered, name: &str) -> bool {
    let attribute_names: &[&str] = match name {
        _ if ADDITIVE_OPTIONS.contains(&name) => &[],
        "dependency_type" | "grace" | "min_success" => &["rule"],
        "retry_delay_ms" => &["retry_delay"],
        "extras" => &["extra"],
        "cache" => &["cache", "transient"],
        _ => &[name],
    };
    attribute_names.iter().any(|name| task.has_option(name))
}

fn count_values(node: &Node) -> usize {
    1 + match &node.kind {
        Kind::List(items) => items.iter().map(count_values).sum(),
        Kind::Map(entries) => entries.iter().map(|(_, value)| count_values(value)).sum(),
        _ => 0,
    }
}
