//! Opens the cache for a run, and lets it read the run.

use std::path::Path;
use std::time::SystemTime;

use flow_core::cache::{
    AttemptRecord, Cache, CallMemos, Miss, NOT_CACHED_PREFIX, PendingEntry, RunAccess, RunTask,
};
use flow_core::codec::{Summary, Value};
use flow_core::model::journal::Output;
use flow_core::model::{Digest, ItemIndex, KeyMaterial, Part, TaskError, TaskIndex, TaskStatus, UnitIndex};
use flow_core::planning::Refusal;
use flow_core::resume::{PartSet, RerunTargets, TaskPaths, format_item_rerun_cause};
use flow_core::scheduler::{Job, Scheduler};
use flow_core::view::format_unit_name;

use super::archive::{Archive, OutputSource};
use super::attach::{AttachedRun, resolve_rerun_targets};
use super::open::DurableRequest;
use crate::attempt::secrets::{load_output, parse_verifiers};
use crate::attempt::{Accesses, Context, Program, RunValues, SharedOutput};
use crate::define::Flow;

const RERUN_CAUSE: &str = "rerun";

/// The cache of a run that has cached tasks.
pub struct RunCache {
    pub engine: Cache,
    no_cache: bool,
    pub rerun: RerunTargets,
}

impl RunCache {
    /// Enables the lookups of `scheduler`, which has not been started. `None` if no task needs one.
    pub fn open(
        flow: &Flow,
        request: &DurableRequest,
        attached: Option<&AttachedRun>,
        scheduler: &mut Scheduler,
    ) -> Result<Option<Self>, Refusal> {
        let graph = flow.get_graph();
        if graph.options.iter().all(|options| options.policy.cache.is_none()) {
            return Ok(None);
        }
        let is_cached = |&node: &TaskIndex| {
            graph.get_policy(node).cache.is_some()
                && flow.is_selected(node)
                && !request.stubs.contains_key(&node)
        };
        let nodes: Vec<_> = graph.iter_nodes().filter(is_cached).collect();
        let Some(&first) = nodes.first() else { return Ok(None) };
        let create_engine = |AttachedRun { archive, fingerprints, .. }: &AttachedRun| {
            let session = archive.journal.open_cache(&graph.name, nodes.len(), request.is_dry_run)?;
            let digests = archive.observer.files.clone()?;
            let working_directory = std::env::current_dir().unwrap_or_default();
            Some(Cache::new(graph.clone(), fingerprints.clone(), session, digests, working_directory))
        };
        let engine = match attached.and_then(create_engine) {
            Some(engine) => engine,
            None if request.no_cache => return Ok(None),
            None => return Err(Refusal::CacheWithoutStore { task_id: graph.get_id(first).to_owned() }),
        };
        let mut rerun = resolve_rerun_targets(flow, request)?;
        // A rerun that did not complete must not end with the entry that it was to replace.
        let was_rerun =
            |task| scheduler.log.run_causes.get(&task).is_some_and(|causes| causes == &[RERUN_CAUSE]);
        for task in scheduler.list_tasks() {
            let node = scheduler.get_node_index(task);
            let items = scheduler.get_item_units(task).filter(|&unit| scheduler.get_generation(unit) > 0);
            let is_rerun = graph.get_policy(node).cache.is_some() && was_rerun(task);
            if task == node.into() && !graph.get_node(node).is_for_each_call() {
                rerun.nodes.extend(is_rerun.then_some(node));
                rerun.items.extend(items.filter_map(|unit| Some((node, scheduler.locate_unit(unit).1?))));
            } else {
                rerun
                    .instance_names
                    .extend(items.chain(is_rerun.then_some(task)).map(|unit| scheduler.format_name(unit)));
            }
        }
        scheduler.enable_lookups(&nodes);
        Ok(Some(Self { engine, no_cache: request.no_cache, rerun }))
    }

    /// The cause for which the unit in `ctx` runs whatever the cache holds.
    pub fn get_bypass_cause(&self, program: &Program, ctx: &Context) -> Option<String> {
        let Job { node, item, .. } = ctx.job;
        let mut owners = std::iter::successors(Some(node), |&node| program.graph.get_owner(node));
        if self.no_cache {
            Some("no-cache".to_owned())
        } else if owners.any(|node| self.rerun.nodes.contains(&node))
            || (ctx.call.is_some()
                && self.rerun.covers_name(&format_unit_name(ctx.task_id(), ctx.get_item_index())))
        {
            Some(RERUN_CAUSE.to_owned())
        } else {
            self.rerun
                .items
                .contains(&(node, item))
                .then(|| format_item_rerun_cause(&program.graph, node, item))
        }
    }

    /// Checks the files of the attempt of `unit`, which returned `value`. Returns its entry, or
    /// the cause that says why it gets none.
    pub fn complete_attempt(
        &self,
        unit: &UnitAccess<'_>,
        miss: &Miss,
        started_at: SystemTime,
        (value, output): &(Value, Output),
        accesses: &Accesses,
    ) -> Result<Result<Option<PendingEntry>, String>, TaskError> {
        let UnitAccess { ctx, program, archive, .. } = *unit;
        let node = ctx.job.node;
        let param_reads = ctx.get_scope().param_reads.as_ref().expect("the run is durable");
        let params = archive.observer.list_param_reads(node, ctx.get_call_params(), param_reads);
        // A command finds its item by index, and its key has the item's substituted settings.
        let is_command = program.graph.get_options(node).definition.is_some()
            && program.annotations.get_source(node).is_some();
        let attempt = AttemptRecord {
            started_at,
            ended_at: SystemTime::now(),
            output: output.clone(),
            output_paths: unit
                .summarize_value(node, value, true, false)?
                .map_or_default(|summary| summary.paths),
            recorded_reads: accesses.reads.keys().cloned().collect(),
            recorded_writes: accesses.writes.iter().cloned().collect(),
            param_names: params.get_parts().iter().map(|part| part.name.clone()).collect(),
            has_read_list: accesses.has_read_list,
            has_read_index: accesses.has_read_index && !is_command,
            changed_read: accesses.find_changed_read().map(str::to_owned),
        };
        let warn = |cause: String| {
            let cause = unit.mask_secrets(&cause);
            tracing::warn!(parent: &ctx.get_scope().span, "the result of `{}` is not cached: {cause}", ctx.task_id());
            format!("{NOT_CACHED_PREFIX}{cause}")
        };
        Ok(self.engine.complete_attempt(unit, miss, attempt)?.map_err(warn))
    }
}

fn locate_unit(scheduler: &Scheduler, unit: UnitIndex) -> RunTask {
    RunTask { node: scheduler.get_node_index(unit), unit }
}

/// Lends the scheduler of a live run or of a dry run.
pub trait SchedulerLock: Sync {
    fn read_scheduler(&self, read: &mut dyn FnMut(&Scheduler));

    /// As `RunValues::get_shared`.
    fn get_shared_output(&self, unit: UnitIndex) -> SharedOutput;
}

/// A run, as the cache sees it for the job in `ctx`.
#[derive(Clone, Copy)]
pub struct UnitAccess<'a> {
    pub ctx: &'a Context,
    pub program: &'a Program,
    pub archive: &'a Archive,
    pub scheduler: &'a dyn SchedulerLock,
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl UnitAccess<'_> {
    fn query_scheduler<R>(&self, query: impl Fn(&Scheduler) -> R) -> R {
        let mut result = None;
        self.scheduler.read_scheduler(&mut |scheduler| result = Some(query(scheduler)));
        result.expect("`read_scheduler` calls its argument")
    }

    /// The output of `task`, if the context has it.
    fn get_visible_output(&self, task: RunTask) -> Option<&Value> {
        self.ctx.get_parent_output(task.node).filter(|_| self.ctx.to_unit(task.node) == task.unit)
    }

    fn summarize_value(
        &self,
        node: TaskIndex,
        value: &Value,
        is_attempt_result: bool,
        has_items: bool,
    ) -> Result<Option<Summary>, TaskError> {
        let create_error =
            || format!("the output of `{}` cannot be hashed", self.program.graph.get_id(node)).into();
        let codec = self.program.get_codec(node, is_attempt_result);
        codec.map(|codec| (codec.summarize)(value, has_items).ok_or_else(create_error)).transpose()
    }
}

impl RunAccess for UnitAccess<'_> {
    fn get_job(&self) -> Job {
        self.ctx.job
    }

    fn is_cancelled(&self) -> bool {
        (self.is_cancelled)()
    }

    fn locate_task(&self, node: TaskIndex) -> RunTask {
        RunTask { node, unit: self.ctx.to_unit(node) }
    }

    fn list_outer_parents(&self) -> Vec<(RunTask, Option<ItemIndex>)> {
        if !self.ctx.job.uses_call() {
            return Vec::new();
        }
        self.query_scheduler(|scheduler| {
            let calls = scheduler.iter_containers(scheduler.get_task_unit(self.ctx.job.unit)).skip(1);
            let mut parents = Vec::new();
            // An instance precedes its call, whose first parent is the list.
            let mut item = None;
            for call in calls {
                parents.extend(
                    scheduler.iter_parents(call).map(|unit| (locate_unit(scheduler, unit), item.take())),
                );
                item = scheduler.locate_unit(call).1;
            }
            parents
        })
    }

    fn list_members(&self, call: RunTask) -> Vec<RunTask> {
        self.query_scheduler(|scheduler| {
            scheduler.iter_members(call.unit).map(|unit| locate_unit(scheduler, unit)).collect()
        })
    }

    fn get_call_memos(&self) -> Option<&CallMemos> {
        Some(&self.ctx.call.as_ref()?.scope.cache_memos)
    }

    fn get_dynamic_params(&self) -> Option<(PartSet, Digest)> {
        let params = self.ctx.get_call_params().filter(|params| params.is_dynamic)?.get_parts();
        let digest = Digest::hash_bytes(params.tree.compute_part(String::new()).digest.to_le_bytes());
        Some((params.list_declared_parts(self.program, self.ctx.job.node, false), digest))
    }

    fn get_status(&self, task: RunTask) -> &'static str {
        if self.get_visible_output(task).is_some() {
            return "completed";
        }
        let state = self.query_scheduler(|scheduler| *scheduler.get_unit(task.unit));
        match state.status {
            TaskStatus::Completed if self.ctx.is_left_out(task.node) => "running",
            status if status.is_terminal() => status.label(state.reason),
            _ => "running",
        }
    }

    fn summarize_output(&self, task: RunTask, has_items: bool) -> Result<Option<Summary>, TaskError> {
        let summarize = |value: &Value| self.summarize_value(task.node, value, false, has_items);
        if let Some(value) = self.get_visible_output(task) {
            return summarize(value);
        }
        // A parent of an enclosing call is not among the inputs of the context.
        let cell = self.query_scheduler(|scheduler| {
            Some(scheduler.resolve_output(task.unit)).filter(|&unit| RunValues::uses_cell(scheduler, unit))
        });
        if let Some(value) = cell.and_then(|unit| self.ctx.get_scope().outputs[unit].get()) {
            return summarize(value);
        }
        if let SharedOutput::Held(value) = self.scheduler.get_shared_output(task.unit) {
            return summarize(&value);
        }
        // A resume does not load the outputs of the tasks inside a parent.
        let source = self.query_scheduler(|scheduler| OutputSource::new(scheduler, task.unit));
        self.archive.load_output(self.program, &source)?.map_or(Ok(None), |value| summarize(&value))
    }

    fn get_directory(&self, node: TaskIndex) -> &Path {
        self.program
            .annotations
            .get_source(node)
            .map_or(Path::new(""), |source| source.get_file().get_directory())
    }

    fn list_declared_paths(&self, node: TaskIndex, kind: TaskPaths) -> Vec<String> {
        self.archive.observer.resolve_paths(node, self.ctx.get_call_params(), kind).into_owned()
    }

    fn list_call_reads(&self) -> Vec<(TaskIndex, String)> {
        self.archive.observer.list_call_reads(self.ctx.job.node, self.ctx.get_call_params())
    }

    fn list_recorded_writes(&self, task: RunTask) -> Vec<String> {
        self.query_scheduler(|scheduler| scheduler.list_recorded_writes(task.unit))
    }

    fn get_key_material(&self) -> Result<Option<KeyMaterial>, TaskError> {
        self.program.bodies[self.ctx.job.node].get_key_material(self.ctx)
    }

    fn compute_param_part(&self, name: &str) -> Part {
        self.archive
            .observer
            .get_params(self.ctx.job.node, self.ctx.get_call_params())
            .tree
            .compute_part(name.to_owned())
    }

    fn decode_output(&self, text: &str) -> Option<Value> {
        let value = load_output(self.program.get_codec(self.ctx.job.node, true)?, text).ok()?;
        let verifiers = parse_verifiers(text);
        if !verifiers.is_empty() {
            self.ctx.add_secrets(verifiers.into_keys());
        }
        Some(value)
    }

    fn mask_secrets(&self, text: &str) -> String {
        self.ctx.get_scope().secrets.mask_text(text)
    }
}
