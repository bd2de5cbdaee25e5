//! Checks the files of an attempt that has returned a value, and stores its entry.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use super::access::RunAccess;
use super::engine::Cache;
use super::entry::{Body, ObservedInput, StoredResult};
use super::explanation::UnitExplanation;
use super::file_ref::FileRef;
use super::files::{FileHasher, create_unwritten_error, hash_declared_write};
use super::inputs::Inputs;
use super::lookup::{Miss, to_unix_nanos};
use super::task_inputs::{PendingEntry, QueuedItem, TaskInputs};
use crate::codec::NamedPath;
use crate::model::files::FileError;
use crate::model::journal::Output;
use crate::model::{Digest, NewEntry, TaskError};

/// The most lists of observed inputs that a manifest keeps.
const MAX_MANIFEST_LEN: usize = 8;
/// If items share more input files, these are checked once for each batch of entries instead of for each item.
const MAX_FILES_CHECKED_PER_ITEM: usize = 256;
/// Begins the cause that says why a completed attempt stored no entry.
pub const NOT_CACHED_PREFIX: &str = "not cached: ";

/// What an attempt returned and reported.
pub struct AttemptRecord {
    pub started_at: SystemTime,
    pub ended_at: SystemTime,
    /// The journal's encoding, in which references replace secrets.
    pub output: Output,
    /// The paths in the output.
    pub output_paths: Vec<NamedPath>,
    pub recorded_reads: Vec<String>,
    pub recorded_writes: Vec<String>,
    /// The names of the params that the attempt read through its context.
    pub param_names: Vec<String>,
    /// Whether an item read its task's whole list.
    pub has_read_list: bool,
    pub has_read_index: bool,
    /// One of `recorded_reads` that has changed since it was recorded.
    pub changed_read: Option<String>,
}

impl Cache {
    /// Hashes what the attempt wrote. The inner `Err` says why the result is valid but cannot be cached.
    /// The entry is `None` for an item that is stored with the other items that share its `writes`.
    ///
    /// # Errors
    /// If the attempt did not write one of its `writes`, or an output file cannot be hashed.
    pub fn complete_attempt(
        &self,
        run: &dyn RunAccess,
        miss: &Miss,
        attempt: AttemptRecord,
    ) -> Result<Result<Option<PendingEntry>, String>, TaskError> {
        let hasher = self.create_hasher(run);
        let mut declared_digests = Vec::new();
        for (write, stamps) in miss.unit.get_own_writes().iter().zip(&miss.write_stamps) {
            let set = hash_declared_write(hasher, write)?;
            if !set.is_written_since(stamps) {
                return Err(create_unwritten_error(write, "it is unchanged since before the attempt"));
            }
            declared_digests.push(set.digest);
        }
        let files = hash_undeclared_outputs(hasher, &attempt)?;
        let mut observed: Vec<_> = attempt.recorded_reads.into_iter().map(ObservedInput::File).collect();
        observed.extend(attempt.param_names.into_iter().map(ObservedInput::Param));
        observed.extend(attempt.has_read_list.then_some(ObservedInput::List));
        observed.extend(attempt.has_read_index.then_some(ObservedInput::Index));
        let result = StoredResult {
            stored_at: to_unix_nanos(attempt.ended_at),
            output: attempt.output,
            declared_digests,
            files,
            recorded_writes: attempt.recorded_writes,
        };
        let task = &miss.unit.task;
        let AttemptRecord { started_at, ended_at, .. } = attempt;
        let created = match attempt.changed_read {
            Some(path) => Err(describe_changed_input(&path)),
            None => self.create_entry(run, miss, &result, observed, started_at),
        };
        let is_check_deferred = created.as_ref().is_ok_and(|entry| entry.is_check_deferred);
        let entry = created.map(|entry| {
            // An item that names its files owns only those.
            if miss.unit.is_item() && !task.writes.is_empty() && result.files.is_empty() {
                task.shared_writes.queue_item(QueuedItem { entry, result, started_at, ended_at });
                return None;
            }
            Some(entry.attach_result(result))
        });
        let is_last_miss = miss.release_token();
        let resolved = task.shared_writes.resolve_items(hasher, &task.writes, is_last_miss)?;
        if !resolved.is_empty() {
            self.commit_entries(run, resolved, &[]);
        }
        // The commit drops the entries of the other items, and cannot report it.
        if is_check_deferred
            && is_last_miss
            && let Some(path) = task.inputs.find_changed_file(hasher)
        {
            return Ok(Err(describe_changed_input(&path)));
        }
        Ok(entry)
    }

    /// Returns an entry that still needs `attach_result`.
    fn create_entry(
        &self,
        run: &dyn RunAccess,
        Miss { unit, .. }: &Miss,
        result: &StoredResult,
        observed: Vec<ObservedInput>,
        started_at: SystemTime,
    ) -> Result<PendingEntry, String> {
        let hasher = self.create_hasher(run);
        let (observed_inputs, observed_key) =
            self.gather_observed_inputs(run, unit, &observed).map_err(|error| format!("{error:#}"))?;
        let is_check_deferred = unit.is_item() && unit.task.inputs.count_files() > MAX_FILES_CHECKED_PER_ITEM;
        let changed_path = find_recent_file(&observed_inputs, started_at)
            .or_else(|| unit.item_inputs.find_changed_file(hasher))
            .or_else(|| if is_check_deferred { None } else { unit.task.inputs.find_changed_file(hasher) });
        if let Some(path) = changed_path {
            return Err(describe_changed_input(&path));
        }
        if unit.task.inputs.unfinished_parents.iter().any(|&parent| run.get_status(parent) != "running") {
            return Err("a dependency failed or was cancelled during the attempt".to_owned());
        }
        let observed_paths = observed_inputs.files.iter().map(|input| &input.file.path);
        let mut paths = result.files.iter().map(|(path, _)| path).chain(observed_paths);
        if paths.any(|path| run.mask_secrets(path) != *path) {
            return Err("the path of one of its files contains a secret".to_owned());
        }

        let explanation = UnitExplanation {
            task_digest: unit.task.digest,
            task_bytes: if unit.is_item() {
                Vec::new()
            } else {
                self.get_explanation(run, &unit.task).encode()
            },
            item_inputs: self.name_inputs(run, &unit.item_inputs),
            observed_inputs: self.name_inputs(run, &observed_inputs),
        };
        let mut entries = vec![NewEntry {
            series: Some(self.compute_series(unit)),
            item: unit.is_item().then(|| run.get_job().item.0),
            inputs: explanation.encode(),
            ..self.create_auxiliary_entry(&unit.task, unit.base_key, Vec::new())
        }];
        if !observed.is_empty() {
            entries[0].key = observed_key;
            let manifest = self.extend_manifest(&unit.base_key, observed).encode();
            entries.push(self.create_auxiliary_entry(&unit.task, unit.base_key, manifest));
        }
        // The commit encodes it, and has no access to this unit's run to mask secrets.
        self.get_explanation(run, &unit.task);
        Ok(PendingEntry { entries, task: unit.task.clone(), is_check_deferred })
    }

    fn extend_manifest(&self, base_key: &Digest, observed: Vec<ObservedInput>) -> Body {
        let mut lists =
            if let Some(Body::Manifest(lists)) = self.load_body(base_key) { lists } else { Vec::new() };
        lists.retain(|list| *list != observed);
        lists.insert(0, observed);
        lists.truncate(MAX_MANIFEST_LEN);
        Body::Manifest(lists)
    }

    fn create_auxiliary_entry(&self, task: &TaskInputs, key: Digest, body: Vec<u8>) -> NewEntry {
        let task_id = self.graph.get_id(task.node).to_owned();
        NewEntry { key, series: None, task_id, item: None, body, inputs: Vec::new() }
    }

    /// Stores `pending`, and then releases `claims`. `run` may be that of any unit.
    pub fn commit_entries(&self, run: &dyn RunAccess, mut pending: Vec<PendingEntry>, claims: &[Digest]) {
        pending.sort_by_key(|entry| (entry.task.node, entry.task.digest));
        let mut entries = Vec::new();
        for group in pending.chunk_by_mut(|first, second| Arc::ptr_eq(&first.task, &second.task)) {
            let task = group[0].task.clone();
            if group[0].is_check_deferred && task.inputs.find_changed_file(self.create_hasher(run)).is_some()
            {
                continue;
            }
            group.iter_mut().for_each(|entry| entries.append(&mut entry.entries));
            if self.graph.get_policy(task.node).for_each
                && !task.is_explanation_stored.swap(true, Ordering::Relaxed)
            {
                let body = self.get_explanation(run, &task).encode();
                entries.push(self.create_auxiliary_entry(&task, task.digest, body));
            }
        }
        self.session.commit_entries(entries, claims);
    }
}

fn describe_changed_input(path: &str) -> String {
    format!("its input `{path}` changed during the attempt")
}

fn hash_undeclared_outputs(
    hasher: FileHasher<'_>,
    attempt: &AttemptRecord,
) -> Result<Vec<(String, Digest)>, FileError> {
    let named =
        attempt.output_paths.iter().filter(|named| !named.is_field || hasher.is_regular_file(&named.path));
    let mut paths: Vec<_> = named.map(|named| &named.path).chain(&attempt.recorded_writes).collect();
    paths.sort_unstable();
    paths.dedup();
    let hash_path = |path: &String| {
        Ok((path.clone(), hasher.hash_optional(&FileRef::from_literal(path.clone()))?.digest))
    };
    paths.into_iter().map(hash_path).collect()
}

/// Returns a file of `inputs` that changed at or after `time`.
fn find_recent_file(inputs: &Inputs, time: SystemTime) -> Option<String> {
    let mut entries = inputs.files.iter().flat_map(|input| &input.set.files);
    let recent = entries.find(|entry| entry.stamp.ctime >= to_unix_nanos(time) as i64)?;
    Some(recent.path.display().to_string())
}
