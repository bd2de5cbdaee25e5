//! The keys of a flow file. Their descriptions go into the JSON Schema.

use std::time::Duration;

use flow_core::model::{ExactJson, Grace, Quorum, Rule};
use serde_json::{Value, json};

use super::item_source::ItemSource;
use super::read::{CacheAge, Lazy, Located, ReadNode, Table, parse_quorum};
use super::record::{self, Keyword, records};
use super::report::Report;
pub(super) use super::task_type::TaskType;
use super::tree::{Kind, Node};
use crate::process::Background;
use crate::tasks::Output;

pub(super) type Word<'t> = Located<&'t str>;

records! {
    /// A whole file.
    FileSpec, open: false {
        /// Where editors find this schema.
        schema "$schema": &'t str,
        /// The flow's name. By default that of the file, without its extension.
        name "name": &'t str,
        /// What the flow is for.
        description "description": &'t str,
        /// The parameters, with their defaults.
        params "params": Table<'t, ExactJson>,
        /// The id of the task whose output a `subflow` node that calls this file returns.
        output "output": Word<'t>,
        /// The size of each pool.
        pools "pools": Table<'t, u32>,
        /// Variables of the runner's environment that every task needs, and whose values are masked.
        secrets "secrets": Vec<Word<'t>>,
        /// Variables for every process and container, also in subflows. Expressions see them as `env.NAME`.
        env "env": Table<'t, Word<'t>>,
        /// The time limit of a run.
        deadline "deadline": Located<Duration>,
        /// The most attempts that run at once.
        max_concurrency "max_concurrency": Located<u32>,
        /// Options for every task of this file that can take them. A task's own win.
        defaults "defaults": Defaults,
        /// The tasks.
        tasks "tasks": Vec<Lazy<'t, TaskSpec<'t>>> where required,
        /// Dependencies that are written apart from their tasks.
        dependencies "dependencies": Vec<DependencySpec<'t>>,
        /// Dependencies with weights.
        edges "edges": Vec<EdgeSpec<'t>>,
        /// Tasks that run after all others, however the run goes.
        finally "finally": Vec<Lazy<'t, TaskSpec<'t>>>,
        /// Data of your own, such as YAML anchors.
        extras "extras": ExactJson,
    }

    /// One task.
    TaskSpec, open: false {
        /// Unique within the file.
        id "id" | "task_id": Word<'t> where required,
        /// A script for the `shell`, or a program and its arguments. For other types: the container's
        /// command, the URL, the subflow's file or the Rust task's id.
        command "command": Located<Command<'t>>,
        /// The argv that gets the script. By default `bash -e -o pipefail -c`.
        shell "shell": Located<Vec<Word<'t>>>,
        /// What happens to processes that outlive the command. By default `wait`.
        background "background": Background,
        /// The ids of the tasks that it waits for.
        depends_on "depends_on" | "dependencies": Vec<Word<'t>>,
        /// For a `finally` task: the ids of the tasks whose effect it removes. Implies `depends_on`.
        teardown_for "teardown_for": Vec<Word<'t>>,
        /// A display name.
        name "name": &'t str,
        /// What the task is for. `show` and the report display it.
        description "description": &'t str,
        /// When the task was defined. It has no effect.
        create_time "create_time": &'t str,
        /// The directory in which the command runs, relative to the file. For docker: a path in the container.
        working_directory "working_directory": Word<'t>,
        /// What it runs. By default `shell`.
        kind "type": TaskType,
        /// How long it is expected to take. Longer paths start first.
        estimate "estimate": Duration,
        /// Variables for the process or the container.
        env "env": Table<'t, Word<'t>>,
        /// Variables of the runner's environment that it needs, and whose values are masked.
        secrets "secrets": Vec<Word<'t>>,
        /// Makes standard output the task's output. Without it, that is only a log.
        output "output": Output,
        /// When it runs, given how its dependencies ended. By default `all_success`.
        rule "dependency_type" | "rule": Located<RuleName>,
        /// A JMESPath expression. If it is false, the task is skipped. If it names `item`, it filters the items.
        condition "condition" | "when": Word<'t>,
        /// How many dependencies of a `partial` task, or items of a `for_each` task, must complete.
        min_success "min_success": Located<Quorum>,
        /// How long a `partial` task that has enough waits for the rest, or `until_done`.
        grace "grace": Located<Grace>,
        /// A list, an expression that gives one, or the id of a task whose output is one. The task runs for each item.
        for_each "for_each": Located<ItemSource<'t>>,
        /// Repeats the task at this interval while it exits with code 1, or gets HTTP 404.
        poll_interval "poll_interval": Duration,
        /// Waits for `flow approve` before it runs. Such a task needs no `command`.
        approval "approval": bool,
        /// The time limit of one attempt, or of one poll.
        timeout "timeout": Duration,
        /// The time limit of all attempts together, and of a wait for approval.
        deadline "deadline": Duration,
        /// How long it has to stop on a cancel or a timeout. By default 10 seconds.
        cancel_grace "cancel_grace": Duration,
        /// Attempts after the first.
        retries "retries" | "retry_count" | "max_retries": u32,
        /// The wait before a retry. By default 1 second.
        retry_delay "retry_delay" | "retry_interval": Duration,
        /// `retry_delay` in milliseconds.
        retry_delay_ms "retry_delay_ms": Located<u64>,
        /// Multiplies the delay after each retry.
        backoff "backoff": f64,
        /// The upper limit of the retry delay.
        max_retry_delay "max_retry_delay": Duration,
        /// Varies each delay at random by up to this fraction, from 0 to 1.
        jitter "jitter": f64,
        /// Lets the run complete, and the task's dependents run, even if it fails.
        allow_failure "allow_failure": bool,
        /// Larger starts first.
        priority "priority": u8,
        /// The cores that each attempt holds. By default 1 for a process or a container.
        cpu_cores "cpu_cores": u32,
        /// The memory that each attempt holds.
        memory_mb "memory_mb": u64,
        /// How much of each pool an attempt holds. A list of names takes 1 of each.
        pools "pools": PoolAmounts<'t>,
        /// Reuses the result of an earlier run with the same inputs: `true`, or a maximum age such as `12h`.
        cache "cache": Located<CacheAge>,
        /// The params that it reads, besides those that its expressions name. `$FLOW_INPUT` has no others.
        params "params": Vec<Word<'t>>,
        /// Files, directories or globs that it reads. They can have placeholders.
        reads "reads": Vec<Word<'t>>,
        /// Files, directories or globs that it writes. They can have placeholders.
        writes "writes": Vec<Word<'t>>,
        /// A label to select or group by.
        tag "tag": &'t str,
        /// Change it to say that the task's stored results are out of date.
        version "version": &'t str,
        /// Keeps the output out of the journal.
        transient "transient": bool,
        /// The state that a task begins in.
        status "status": Pending,
        /// The settings of the task's type, and data of your own.
        extras "extras" | "extra": Lazy<'t, Extras<'t>>,
    }

    /// The keys of `extras` that some type of task reads.
    Extras, open: true {
        /// For docker: the image.
        image "image": Lazy<'t, Word<'t>>,
        /// For docker: the argv that replaces the image's ENTRYPOINT.
        entrypoint "entrypoint": Lazy<'t, Vec<Word<'t>>>,
        /// For docker: each is `source:target` or `source:target:ro`.
        mounts "mounts": Lazy<'t, Vec<Word<'t>>>,
        /// For http: by default GET, or POST if there is a body.
        method "method": Lazy<'t, Word<'t>>,
        /// For http: the request's headers.
        headers "headers": Lazy<'t, Table<'t, Word<'t>>>,
        /// For http: text is sent as it is, and anything else as JSON.
        body "body": Lazy<'t, ExactJson>,
        /// For http: the file that receives the response body. The output is its path.
        save_to "save_to": Lazy<'t, Word<'t>>,
        /// For a subflow: values that replace its parameters. They can have placeholders.
        params "params": Lazy<'t, Table<'t, ExactJson>>,
    }

    /// One of `dependencies`.
    DependencySpec, open: false {
        /// The task that waits.
        task_id "task_id": Word<'t> where required,
        /// The ids of the tasks that it waits for.
        depends_on "depends_on": Vec<Word<'t>>,
        /// As on a task.
        rule "dependency_type" | "rule": Located<RuleName>,
        /// As on a task.
        condition "condition" | "when": Word<'t>,
        /// As on a task.
        min_success "min_success": Located<Quorum>,
        /// As on a task.
        grace "grace": Located<Grace>,
    }

    /// One of `edges`.
    EdgeSpec, open: false {
        /// The task that goes first.
        from "from": Word<'t> where required,
        /// The task that waits for it.
        to "to": Word<'t> where required,
        /// What the edge adds to the paths through it.
        weight "weight": WeightSpec<'t>,
    }

    /// The weight of an edge.
    WeightSpec, open: false {
        /// The data that `to` takes from `from`.
        data_size_mb "data_size_mb": f64,
        /// Urgency, counted in tasks of average length.
        priority "priority": f64,
        /// How long `to` can wait without harm.
        latency_tolerance "latency_tolerance": Duration,
    }
}

/// All spellings of the task option `name`, with the canonical one first.
pub(super) fn find_option_names(name: &str) -> Option<&'static [&'static str]> {
    TaskSpec::FIELDS.iter().map(|(names, _)| *names).find(|names| names.contains(&name))
}

#[derive(Clone, Copy)]
pub(super) struct Pending;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RuleName {
    Plain(Rule),
    Conditional,
    /// `partial`, or `at_least` with its quorum.
    Partial(Option<Quorum>),
}

#[derive(Clone, Copy)]
struct RuleKeyword(RuleName);

macro_rules! keywords {
    ($($type:ty { $($keyword:literal => $value:expr),* $(,)? })*) => {$(
        impl Keyword for $type {
            const KEYWORDS: &[(&str, Self)] = &[$(($keyword, $value)),*];
        }
    )*};
}

keywords! {
    TaskType { "shell" => TaskType::Shell, "http" => TaskType::Http, "docker" => TaskType::Docker, "subflow" => TaskType::Subflow, "rust" => TaskType::Rust }
    Output { "json" => Output::Json, "text" => Output::Text }
    Background { "wait" => Background::Wait, "terminate" => Background::Terminate }
    Pending { "pending" => Pending }
    RuleKeyword {
        "all_success" => RuleKeyword(RuleName::Plain(Rule::AllSuccess)),
        "conditional" => RuleKeyword(RuleName::Conditional),
        "partial" => RuleKeyword(RuleName::Partial(None)),
        "none_failed" => RuleKeyword(RuleName::Plain(Rule::NoneFailed)),
        "any_failed" => RuleKeyword(RuleName::Plain(Rule::AnyFailed)),
        "all_done" => RuleKeyword(RuleName::Plain(Rule::AllDone)),
    }
}

impl<'t> ReadNode<'t> for RuleName {
    fn read_node(node: &'t Node<'t>, report: &mut Report<'t>) -> Option<Self> {
        let word = <&str>::read_node(node, report)?;
        match word.strip_prefix("at_least(").and_then(|rest| parse_quorum(rest.strip_suffix(')')?)) {
            Some(quorum) => Some(Self::Partial(Some(quorum))),
            None => RuleKeyword::read_node(node, report).map(|word| word.0),
        }
    }

    fn build_schema() -> Value {
        json!({ "anyOf": [RuleKeyword::build_schema(), { "type": "string", "pattern": r"^at_least\([0-9.]+%?\)$" }] })
    }
}

pub(super) enum Command<'t> {
    Line(&'t str),
    Words(Vec<Word<'t>>),
}

impl<'t> ReadNode<'t> for Command<'t> {
    fn read_node(node: &'t Node<'t>, report: &mut Report<'t>) -> Option<Self> {
        match &node.kind {
            Kind::List(words) if words.is_empty() => report.reject(node.offset, "the command is empty"),
            Kind::Text(line) if line.trim().is_empty() => report.reject(node.offset, "the command is empty"),
            Kind::List(_) => ReadNode::read_node(node, report).map(Self::Words),
            _ => ReadNode::read_node(node, report).map(Self::Line),
        }
    }

    fn build_schema() -> Value {
        json!({ "type": ["string", "boolean", "array"], "items": Word::build_schema(), "minItems": 1 })
    }
}

/// Validates `defaults`, including options that no task takes.
pub(super) struct Defaults;

impl<'t> ReadNode<'t> for Defaults {
    fn read_node(node: &'t Node<'t>, report: &mut Report<'t>) -> Option<Self> {
        TaskSpec::read_node(node, report).map(|_| Self)
    }

    fn build_schema() -> Value {
        let names = TaskSpec::FIELDS
            .iter()
            .flat_map(|(names, _)| *names)
            .filter(|name| !["id", "task_id"].contains(name));
        let properties: Value = names
            .map(|name| (*name, json!({ "$ref": format!("#/definitions/task/properties/{name}") })))
            .collect();
        json!({ "type": "object", "properties": properties, "additionalProperties": false })
    }
}

pub(super) struct PoolAmounts<'t>(pub Vec<(Word<'t>, u32)>);

impl<'t> ReadNode<'t> for PoolAmounts<'t> {
    fn read_node(node: &'t Node<'t>, report: &mut Report<'t>) -> Option<Self> {
        Some(Self(match node.kind {
            Kind::Map(_) => Table::read_node(node, report)?.0,
            _ => Vec::read_node(node, report)?.into_iter().map(|name| (name, 1)).collect(),
        }))
    }

    fn build_schema() -> Value {
        json!({ "anyOf": [Table::<u32>::build_schema(), Vec::<Word>::build_schema()] })
    }
}
