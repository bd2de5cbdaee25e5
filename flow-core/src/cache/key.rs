//! Gathers the inputs of a task or item, and composes its key.

use std::sync::Arc;

use super::access::RunAccess;
use super::collector::Collector;
use super::engine::Cache;
use super::entry::ObservedInput;
use super::file_ref::FileRef;
use super::inputs::{Inputs, Label};
use super::run_task::RunTask;
use super::task_inputs::TaskInputs;
use crate::model::files::FileError;
use crate::model::{Digest, DigestBuilder, ItemIndex, KeyMaterial, TaskError, TaskIndex};
use crate::resume::TaskPaths;

/// Change it whenever the composition of a key or the encoding of an entry changes.
const KEY_VERSION: u64 = 1;

/// Everything that is known of a unit before its attempt.
pub(super) struct UnitInputs {
    pub task: Arc<TaskInputs>,
    /// Empty unless the unit is an item.
    pub item_inputs: Inputs,
    /// The declared writes that depend on the item. `None` unless the unit is an item.
    item_writes: Option<Vec<FileRef>>,
    /// The value of the item.
    item_digest: Digest,
    pub base_key: Digest,
}

impl UnitInputs {
    pub fn is_item(&self) -> bool {
        self.item_writes.is_some()
    }

    /// The declared writes that belong to this unit alone.
    pub fn get_own_writes(&self) -> &[FileRef] {
        self.item_writes.as_deref().unwrap_or(&self.task.writes)
    }
}

impl Cache {
    pub(super) fn gather_inputs(&self, run: &dyn RunAccess) -> Result<UnitInputs, TaskError> {
        let job = run.get_job();
        let material = run.get_key_material()?;
        if !job.is_item() {
            let task = self.gather_task_inputs(run, job.node, material)?;
            let item_inputs = Inputs::default();
            let item_digest = Digest::default();
            return Ok(UnitInputs {
                base_key: task.digest,
                task,
                item_inputs,
                item_writes: None,
                item_digest,
            });
        }
        let memos = self.get_memos(run, run.locate_task(job.node));
        let task = memos.inputs.get_or_init(|| self.gather_task_inputs(run, job.node, None)).clone()?;
        let mut declared = material.unwrap_or_default();
        let task_reads = task.inputs.files.iter().take_while(|input| input.file.owner == Some(job.node));
        for paths in [&mut declared.reads, &mut declared.scripts] {
            paths.retain(|path| task_reads.clone().all(|input| input.file.path != *path));
        }
        declared.writes.retain(|path| task.writes.iter().all(|write| write.path != *path));
        let mut collector = Collector::new(self.create_hasher(run), job.node, declared, false)?;
        let list = self.get_list(run, job.node)?;
        let (item_digest, paths) = match list.items.get(job.item.to_usize()) {
            Some(item) => (item.digest, &item.paths),
            // The output does not serialize as a list, so only the index identifies the item.
            None => (
                DigestBuilder::new().add_digest(&list.digest).add_u64(job.item.0.into()).finish(),
                &list.paths,
            ),
        };
        collector.add_named_paths(paths)?;
        let mut key = DigestBuilder::new();
        key.add_digest(&task.digest).add_digest(&item_digest);
        let (item_inputs, writes) = collector.finish(&mut key, self.working_directory);
        Ok(UnitInputs { task, item_inputs, item_writes: Some(writes), item_digest, base_key: key.finish() })
    }

    fn gather_task_inputs(
        &self,
        run: &dyn RunAccess,
        node: TaskIndex,
        material: Option<KeyMaterial>,
    ) -> Result<Arc<TaskInputs>, TaskError> {
        let declared = material.unwrap_or_else(|| KeyMaterial {
            values: Vec::new(),
            reads: run.list_declared_paths(node, TaskPaths::Reads),
            writes: run.list_declared_paths(node, TaskPaths::Writes),
            scripts: run.list_declared_paths(node, TaskPaths::Scripts),
        });
        let has_items = self.graph.get_policy(node).for_each;
        let mut collector = Collector::new(self.create_hasher(run), node, declared, has_items)?;
        for (call, path) in run.list_call_reads() {
            collector.add_file(FileRef::from_declared(call, path), None)?;
        }
        for (index, &parent) in self.graph.parents.get(node).iter().enumerate() {
            if index == 0 && has_items {
                let start = collector.inputs.files.len();
                self.add_result(&mut collector, parent, run.locate_task(parent), false)?;
                collector.remove_item_files(start, &self.get_list(run, node)?.paths);
            } else {
                self.add_result(&mut collector, parent, run.locate_task(parent), true)?;
            }
        }
        // A task of a nested flow cannot see the outputs of that flow's parents, but it can see their files.
        for (parent, item) in run.list_outer_parents() {
            self.add_result(&mut collector, parent.node, parent, false)?;
            self.add_returned_paths(&mut collector, parent, item)?;
        }
        let mut key = self.begin_digest(node);
        let (params, params_digest) = run.get_dynamic_params().unzip();
        self.get_fingerprint(node, params.as_ref()).write_key(|bytes| _ = key.add_bytes(bytes));
        let (inputs, writes) = collector.finish(&mut key, self.working_directory);
        Ok(Arc::new(TaskInputs {
            node,
            params,
            params_digest,
            inputs,
            writes,
            digest: key.finish(),
            explanation: Default::default(),
            is_explanation_stored: Default::default(),
            causes: Default::default(),
            miss_token: Default::default(),
            shared_writes: Default::default(),
        }))
    }

    /// Adds the files that `task` wrote and, with `has_value`, its result. `task` is `parent`, or is inside it.
    fn add_result(
        &self,
        collector: &mut Collector<'_>,
        parent: TaskIndex,
        task: RunTask,
        has_value: bool,
    ) -> Result<(), TaskError> {
        let run = collector.hasher.run;
        let is_call = self.graph.get_options(task.node).nested_stage.is_some();
        // The result of a call without an output consists of those of its tasks.
        let has_output = self.has_output(task.node);
        if has_value {
            let status = run.get_status(task);
            let mut result = DigestBuilder::new();
            result.add_bytes(self.graph.get_id(task.node)).add_bytes(status);
            if status == "completed" && has_output {
                let summary = self.get_summary(run, task)?;
                result.add_digest(&summary.digest);
                collector.add_named_paths(&summary.paths)?;
            }
            collector.inputs.values.push((Label::Parent(parent), result.finish()));
            if status == "running" {
                collector.inputs.unfinished_parents.push(task);
                return Ok(());
            }
        }
        Self::add_written_files(collector, parent, task)?;
        let mut members = is_call.then(|| run.list_members(task)).into_iter().flatten();
        members.try_for_each(|member| self.add_result(collector, parent, member, has_value && !has_output))
    }

    /// Adds the paths in the output of `task` or, with `item`, those in that item of its list.
    fn add_returned_paths(
        &self,
        collector: &mut Collector<'_>,
        task: RunTask,
        item: Option<ItemIndex>,
    ) -> Result<(), TaskError> {
        let run = collector.hasher.run;
        if run.get_status(task) != "completed" || !self.has_output(task.node) {
            return Ok(());
        }
        let summary = if item.is_some() { self.get_items(run, task) } else { self.get_summary(run, task) }?;
        let item = item.and_then(|item| summary.items.get(item.to_usize()));
        Ok(collector.add_named_paths(item.map_or(&summary.paths, |item| &item.paths))?)
    }

    /// Whether `node` is a task, or a call of a flow with an `output`.
    fn has_output(&self, node: TaskIndex) -> bool {
        self.graph.get_options(node).nested_stage.is_none() || self.graph.get_output_task(node).is_some()
    }

    fn add_written_files(
        collector: &mut Collector<'_>,
        parent: TaskIndex,
        task: RunTask,
    ) -> Result<(), FileError> {
        let run = collector.hasher.run;
        let node = task.node;
        let declared = run.list_declared_paths(node, TaskPaths::Writes).into_iter();
        let recorded = run.list_recorded_writes(task).into_iter().map(FileRef::from_literal);
        let mut files = declared.map(|path| FileRef::from_declared(node, path)).chain(recorded);
        files.try_for_each(|file| collector.add_file(file, Some(parent)))
    }

    /// Hashes the current value of each of `observed`. Returns the values, and the key that covers them.
    pub(super) fn gather_observed_inputs(
        &self,
        run: &dyn RunAccess,
        unit: &UnitInputs,
        observed: &[ObservedInput],
    ) -> Result<(Inputs, Digest), TaskError> {
        let node = unit.task.node;
        let mut collector = Collector::new(self.create_hasher(run), node, KeyMaterial::default(), false)?;
        for input in observed {
            match input {
                ObservedInput::File(path) => collector.add_file(FileRef::from_literal(path.clone()), None)?,
                ObservedInput::Param(name) => {
                    let part = run.compute_param_part(name);
                    let digest = Digest::hash_bytes(part.digest.to_le_bytes());
                    collector.inputs.values.push((Label::Text(part.to_string()), digest));
                }
                ObservedInput::Index => {
                    let digest = Digest::hash_bytes(run.get_job().item.0.to_le_bytes());
                    collector.inputs.values.push((Label::Text("item index".to_owned()), digest));
                }
                ObservedInput::List => {
                    let parent = self.graph.parents.get(node)[0];
                    self.add_result(&mut collector, parent, run.locate_task(parent), true)?;
                }
            }
        }
        let mut key = DigestBuilder::new();
        key.add_digest(&unit.base_key);
        let (inputs, _) = collector.finish(&mut key, self.working_directory);
        Ok((inputs, key.finish()))
    }

    /// Identifies the task or item of `unit` across changes of its inputs.
    pub(super) fn compute_series(&self, unit: &UnitInputs) -> Digest {
        let mut series = self.begin_digest(unit.task.node);
        unit.task.params_digest.iter().for_each(|digest| _ = series.add_digest(digest));
        series.add_digest(&unit.item_digest).finish()
    }

    /// Returns one claim for each declared write of `unit` alone, in an order that all runs share.
    ///
    /// Runs of the task with different keys must not write one path at once: each would store the other's digest.
    pub(super) fn list_write_claims(&self, run: &dyn RunAccess, unit: &UnitInputs) -> Vec<Digest> {
        let compute_claim = |write: &FileRef| {
            let path = self.create_hasher(run).get_base(write).join(&write.path);
            let directory = if path.is_relative() { self.working_directory } else { Digest::default() };
            let mut claim = self.begin_digest(unit.task.node);
            claim.add_digest(&directory).add_bytes(path.as_os_str().as_encoded_bytes()).finish()
        };
        let mut claims: Vec<_> = unit.get_own_writes().iter().map(compute_claim).collect();
        claims.sort_unstable();
        claims.dedup();
        claims
    }

    fn begin_digest(&self, node: TaskIndex) -> DigestBuilder {
        let mut digest = DigestBuilder::new();
        digest.add_u64(KEY_VERSION).add_digest(&self.session.get_salt());
        digest.add_bytes(&self.graph.name).add_bytes(self.graph.get_id(node));
        digest
    }
}
