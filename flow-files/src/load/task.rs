//! Adds one task to the flow.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use flow_core::model::{ExactJson, TaskIndex};
use flow_runtime::internal::FileCall;
use flow_runtime::registry::Registered;
use flow_runtime::{FlowBuilder, TaskBuilder, internal};

use super::context::{FileContext, Signature, TaskReads};
use super::item_source::Items;
use super::links::Links;
use super::read::{Located, ReadNode};
use super::spec::{TaskSpec, TaskType};
use super::task_type::COMMAND_KEYS;
use crate::error::{format_suggestion, quote_name};
use crate::process::MAX_OPEN;

/// Queues the tasks that hold no core, so that their timeouts do not run while they wait for a permit.
pub(super) const OPEN_POOL: &str = "flow:open";

enum TaskCode {
    Action,
    Subflow(FileCall),
    Rust(Registered),
}

impl TaskSpec<'_> {
    /// Whether the task only waits for approval, and then completes with a null output.
    pub(super) fn is_approval_only(&self) -> bool {
        self.approval == Some(true)
            && self.kind.is_none_or(|kind| kind == TaskType::Shell)
            && self.node.get_field("command").is_none()
    }
}

impl<'t> FileContext<'_, 't> {
    /// Returns the task's node, or `None` if it has no id.
    pub fn add_task(
        &mut self,
        flow: &mut FlowBuilder,
        mut task: TaskSpec<'t>,
        is_finally: bool,
    ) -> Option<TaskIndex> {
        let id = task.id?;
        if id.value == "params" {
            let message = "in expressions `params` is the run's parameters: choose another id";
            self.report.add_problem(id.offset, message);
        }
        if let Some(setups) = task.node.get_field("teardown_for").filter(|_| !is_finally) {
            let message = "only a `finally` task can have `teardown_for`: move it there, or use `depends_on`";
            self.report.add_problem(setups.offset, message);
            task.depends_on.get_or_insert_default().extend(task.teardown_for.take().unwrap_or_default());
        }
        if let Some(Located { offset, value: milliseconds }) = task.retry_delay_ms
            && task.retry_delay.replace(Duration::from_millis(milliseconds)).is_some()
        {
            self.report
                .add_problem(offset, "`retry_delay_ms` and `retry_delay` are the same option: remove one");
        }
        // An unknown type is already reported, and its settings cannot be checked.
        let kind = task.kind.or(task.node.get_field("type").is_none().then_some(TaskType::Shell));
        kind.iter().for_each(|&kind| self.check_keys(kind, &task));
        // `check_keys` has reported these, so the validator must not.
        task.cache.take_if(|_| kind == Some(TaskType::Subflow));
        task.approval.take_if(|_| kind == Some(TaskType::Subflow));
        task.poll_interval.take_if(|_| kind == Some(TaskType::Subflow));
        let registered = (kind == Some(TaskType::Rust)).then(|| self.find_rust_task(&task)).flatten();
        let (registered, declared) = registered.unzip();
        let declared = declared.unwrap_or_default();
        let mut links = self.index.collect_links(id.value, &mut task, &declared, self.report);
        let source_task = if let Some(Items::Task(list)) = links.items { Some(list) } else { None };
        self.add_item_list(flow, &task, &mut links, is_finally);

        self.signatures.insert(id.value.into(), Signature::from_spec(kind, &task));

        let (mut file_task, digest, placeholders, call_params) =
            self.read_file_task(kind, &mut task, &links, is_finally);
        let subflow = call_params.and_then(|params| self.load_call(&mut task, params));
        let paths = [&file_task.reads, &file_task.writes].map(|texts| self.spell_paths(texts, &task));
        if let Some(registered) = registered {
            let [reads, writes] = internal::list_declared_paths(registered);
            file_task.reads.extend(self.rebase_paths(reads));
            file_task.writes.extend(self.rebase_paths(writes));
        }
        let file_task = Arc::new(file_task);
        let code = match (registered, subflow) {
            (Some(registered), _) => Some(TaskCode::Rust(registered)),
            (_, Some(inner)) => Some(TaskCode::Subflow(inner)),
            _ if task.is_approval_only() => Some(TaskCode::Action),
            _ => file_task.action.as_ref().map(|_| TaskCode::Action),
        };
        internal::add_task_source(flow, file_task.clone());

        let reads = TaskReads {
            placeholders,
            for_each: source_task.filter(|_| links.items.is_some()),
            // A Rust task may have a rule in its attribute.
            requires_success: links.has_default_rule && kind != Some(TaskType::Rust),
            ..TaskReads::new(&links, is_finally)
        };
        if file_task.is_cached && links.items.is_none() {
            self.remove_list_sources(&mut links, &reads);
        }
        self.add_reads(flow, reads);
        // Unlike an input, an edge may duplicate a dependency that the Rust function declares.
        let edges: Vec<_> = links.parents.extract_if(.., |parent| declared.contains(parent)).collect();
        let for_each =
            links.for_each.take().filter(|_| matches!(code, Some(TaskCode::Action | TaskCode::Subflow(_))));
        links.parents.retain(|parent| for_each.as_ref().is_none_or(|(list, _)| list != parent));

        let is_transient = task.transient == Some(true);
        let is_process = matches!(kind, Some(TaskType::Shell | TaskType::Docker)) && !task.is_approval_only();
        task.cpu_cores = task.cpu_cores.or(is_process.then_some(1));
        // A subflow cannot know the task count of the whole flow.
        let is_large = self.source.version.is_some() || self.loader.task_count > *MAX_OPEN as usize;
        let needs_open_pool = (is_large || for_each.is_some()) && task.cpu_cores.unwrap_or(0) == 0;
        let concurrency_pool = self.concurrency_pool.clone().filter(|_| kind != Some(TaskType::Subflow));
        let apply_options = |builder| {
            let mut builder = self.apply_options(builder, task, links, paths);
            builder = concurrency_pool.into_iter().fold(builder, |builder, pool| builder.pool(pool, 1));
            builder = edges.into_iter().fold(builder, TaskBuilder::depends_on);
            builder = digest.into_iter().fold(builder, TaskBuilder::definition);
            if is_finally { builder.finally() } else { builder }
        };
        let items = for_each.map(|(list, min_success)| internal::json_items(list, min_success));
        let node = internal::get_next_node(flow);
        let builder = flow.task(id.value);
        match code {
            Some(TaskCode::Rust(registered)) => internal::add_registered(apply_options(builder), registered),
            Some(TaskCode::Subflow(call)) => internal::add_file_call(apply_options(builder), call, items),
            Some(TaskCode::Action) => {
                let mut builder = apply_options(builder);
                if needs_open_pool {
                    self.uses_open_pool = true;
                    builder = builder.pool(OPEN_POOL, 1);
                }
                internal::add_file_code(builder, file_task, items, is_transient);
            }
            // The file is rejected, but the validator needs the task to find further problems.
            None => _ = apply_options(builder).definition("").run(async |()| Ok(())),
        }
        Some(node)
    }

    /// Reports the keys that `kind` would ignore, and a missing `command`.
    fn check_keys(&mut self, kind: TaskType, task: &TaskSpec<'t>) {
        for key in kind.list_unsupported_keys() {
            let Some(value) = task.node.get_field(key) else { continue };
            let name = kind.get_stored_name().to_lowercase();
            self.report.add_problem(value.offset, format!("a task of type `{name}` cannot have `{key}`"));
        }
        if task.is_approval_only() {
            for (key, value) in COMMAND_KEYS.iter().filter_map(|key| Some((key, task.node.get_field(key)?))) {
                self.report
                    .add_problem(value.offset, format!("a task without a `command` cannot have `{key}`"));
            }
        } else if kind != TaskType::Docker && task.node.get_field("command").is_none() {
            self.report.add_problem(task.node.offset, "`command` is missing");
        }
    }

    /// Returns the Rust task, and the ids of this file's tasks that match its declared dependencies.
    fn find_rust_task(&mut self, task: &TaskSpec<'t>) -> Option<(Registered, Vec<&'t str>)> {
        let id = self.read_line(task.command.as_ref()?, "the id of a Rust task")?;
        let found = self.loader.find_rust_task(id.value);
        let found = *self.report.check_result(id.offset, found.as_ref())?;
        let declared = found.metadata().dependencies;
        let matches = declared.iter().filter_map(|name| self.index.rust.get(&**name));
        Some((found, matches.flat_map(BTreeMap::values).copied().collect()))
    }

    fn apply_options<'b>(
        &mut self,
        mut builder: TaskBuilder<'b>,
        task: TaskSpec<'t>,
        links: Links<'t>,
        [reads, writes]: [Vec<String>; 2],
    ) -> TaskBuilder<'b> {
        let extra = task.extras.as_ref().and_then(|extras| ExactJson::read_node(extras.0, self.report));
        let extra = extra.map(|extra| extra.to_value());
        macro_rules! set {
            ($($setter:ident: $value:expr),*) => {$(
                for value in $value.into_iter() {
                    builder = builder.$setter(value);
                }
            )*};
        }
        macro_rules! copy {
            ($($option:ident),*) => { set!($($option: task.$option),*) };
        }
        copy!(
            name,
            description,
            tag,
            priority,
            estimate,
            retries,
            retry_delay,
            backoff,
            max_retry_delay,
            jitter
        );
        copy!(poll_interval, timeout, deadline, cancel_grace, cpu_cores, memory_mb);
        set!(extra: extra, version: task.version, rule: links.rule, reads_output_of: links.parents);
        set!(teardown_for: links.setups);
        set!(reads: reads, writes: writes);
        task.cache.inspect(|cache| internal::set_cache(&mut builder, cache.value.0));
        for (pool, amount) in task.pools.into_iter().flat_map(|pools| pools.0) {
            if self.pools.contains(&pool.value) {
                builder = builder.pool(pool.value, amount);
            } else {
                let hint = format_suggestion(pool.value, self.pools.iter().copied());
                let message = format_args!("the file's `pools` has no {}; {hint}", quote_name(pool.value));
                self.report.add_problem(pool.offset, message);
            }
        }
        builder = self.add_conditions(builder, links.conditions, links.condition_label);
        task.approval.inspect(|&needs_approval| internal::set_approval(&mut builder, needs_approval));
        task.allow_failure.inspect(|&is_allowed| internal::set_allow_failure(&mut builder, is_allowed));
        builder
    }
}
