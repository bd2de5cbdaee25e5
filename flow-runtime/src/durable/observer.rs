//! Observes the inputs that are known only per attempt: files, scripts, and the params that a context reads.
//!
//! Files are hashed just before an attempt's start is committed, which is after its parents have ended and
//! before it begins. So a later edit, even one during the attempt, makes the result out of date. A cache hit
//! precedes that commit, so it supplies the digests that its lookup used.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use flow_core::codec::params::ParamsValue;
use flow_core::graph::Node;
use flow_core::model::files::{Blocking, FileDigests, FileSource};
use flow_core::model::glob::{escape_glob, parse_literal};
use flow_core::model::journal::Transition;
use flow_core::model::{BoxError, Digest, ItemIndex, Part, PartKind, TaskIndex, TaskStatus};
use flow_core::planning::Refusal;
use flow_core::resume::{PartSet, TaskPaths, WrittenPaths};
use flow_core::scheduler::Job;

use crate::attempt::{CallParams, ParamParts, ParamReads, Program, StaticParamParts};

/// The digest of a path that is not a regular file.
const ABSENT_DIGEST: u64 = 0;
/// The digest of a file that cannot be read. The attempt reports that error, if it needs the file.
const UNREADABLE_DIGEST: u64 = 1;

type UnitKey = (TaskIndex, Option<ItemIndex>);

pub struct Observer {
    pub(super) program: Arc<Program>,
    /// `None` if the journal cannot hash files, which then are not parts.
    pub(super) files: Option<Arc<dyn FileDigests>>,
    /// The hash of each stub's type.
    pub(super) stubs: BTreeMap<TaskIndex, u64>,
    pub(super) params: StaticParamParts,
    /// The directory of the paths of a task that has no flow file.
    working_directory: PathBuf,
    written_paths: OnceLock<WrittenPaths>,
    /// The parts of each cache hit whose start is not committed yet.
    hit_files: Mutex<BTreeMap<UnitKey, Vec<Part>>>,
}

impl Observer {
    pub(super) fn new(
        program: Arc<Program>,
        files: Option<Arc<dyn FileDigests>>,
        params: Option<&ParamsValue>,
        stubs: BTreeMap<TaskIndex, u64>,
    ) -> Self {
        let working_directory = std::env::current_dir().unwrap_or_default();
        let params = StaticParamParts::new(&program, params);
        Self {
            program,
            files,
            stubs,
            params,
            working_directory,
            written_paths: OnceLock::new(),
            hit_files: Mutex::default(),
        }
    }

    pub(super) fn digest_executable(&self) -> Result<Option<Part>, Refusal> {
        let digest =
            self.files.as_ref().map(|files| files.digest_executable()).transpose().map_err(|error| {
                BoxError::from(format!(
                    "{error}; give each closure and hand-written `Task` a `version` instead"
                ))
            })?;
        Ok(digest.map(|digest| Part::new(PartKind::Executable, "", truncate_digest(&digest))))
    }

    /// The directory against which the relative paths of `node` are resolved.
    pub fn get_directory(&self, node: TaskIndex) -> Cow<'_, Path> {
        match self.program.annotations.get_source(node).map(|source| source.get_file().get_directory()) {
            Some(directory) if directory.is_absolute() => directory.into(),
            Some(directory) => self.working_directory.join(directory).into(),
            None => self.working_directory.as_path().into(),
        }
    }

    /// The params of `node`: `call` if those are the node's and depend on an output, or else the static ones.
    pub(super) fn get_params<'a>(&'a self, node: TaskIndex, call: Option<&'a CallParams>) -> &'a ParamParts {
        match call.filter(|call| call.is_dynamic && self.program.find_params_owner(node) == Some(call.owner))
        {
            Some(call) => call.get_parts(),
            None => self.params.get_parts(&self.program, node),
        }
    }

    /// The paths of one `kind` that `node` has under the params that `get_params` selects.
    pub fn resolve_paths(
        &self,
        node: TaskIndex,
        call: Option<&CallParams>,
        kind: TaskPaths,
    ) -> Cow<'_, [String]> {
        let options = self.program.graph.get_options(node);
        match (self.program.annotations.get_source(node), kind) {
            (Some(source), _) => {
                source.list_paths(kind, &self.get_params(node, call).resolve_file_params(source).json).into()
            }
            (None, TaskPaths::Scripts) => Cow::default(),
            (None, TaskPaths::Reads) => options.reads.as_slice().into(),
            (None, TaskPaths::Writes) => options.writes.as_slice().into(),
        }
    }

    /// The `reads` of the calls around `node`, each with its call. They count as inputs of every task inside.
    pub fn list_call_reads(&self, node: TaskIndex, call: Option<&CallParams>) -> Vec<(TaskIndex, String)> {
        let Program { graph, annotations, .. } = &*self.program;
        let mut reads = Vec::new();
        for owner in graph.iter_owners(node).filter(|&owner| !graph.get_options(owner).reads.is_empty()) {
            let paths = match annotations.get_source(owner) {
                // Only the innermost dynamic params are available. They are laid over those of `owner`.
                Some(source) if self.program.has_dynamic_params(owner) => {
                    let params = self.get_params(node, call).resolve_file_params(source);
                    source.list_paths(TaskPaths::Reads, &params.json)
                }
                _ => self.resolve_paths(owner, None, TaskPaths::Reads).into_owned(),
            };
            reads.extend(paths.into_iter().map(|path| (owner, path)));
        }
        reads
    }

    /// The current value of a part that an attempt of `node` observed. May block.
    pub fn observe_part(&self, node: TaskIndex, recorded: &Part) -> Part {
        if recorded.kind == PartKind::Param {
            return self.get_params(node, None).tree.compute_part(recorded.name.clone());
        }
        let current = self.observe_file(&self.get_directory(node), None, recorded.kind, &recorded.name);
        current.unwrap_or_else(|| recorded.clone())
    }

    /// The parts of the params that `node` has read through its context.
    pub fn list_param_reads(
        &self,
        node: TaskIndex,
        call: Option<&CallParams>,
        reads: &ParamReads,
    ) -> PartSet {
        let params = self.get_params(node, call);
        let has_stub = self.stubs.contains_key(&node);
        let parts = params.list_read_parts(&self.program, node, has_stub, &reads.list_types(node));
        let names = reads.list_names(node);
        if names.is_empty() {
            return parts;
        }
        let named = names.into_iter().map(|name| params.tree.compute_part(name));
        named.chain(parts.get_parts().iter().cloned()).collect()
    }

    /// Records the `files` that the lookup of `job` hashed. Call it before the scheduler learns of the hit.
    pub fn record_hit_files(&self, job: Job, files: Vec<(PartKind, String, Digest)>) {
        let parts =
            files.into_iter().map(|(kind, name, digest)| Part::new(kind, name, truncate_digest(&digest)));
        // The key does not tell instances apart, so their files are observed as for an attempt.
        if self.program.graph.iter_owners(job.node).any(|call| self.program.graph.get_policy(call).for_each)
            || self.program.has_dynamic_params(job.node)
        {
            return;
        }
        // `files` has only the task's own reads.
        if !self.list_call_reads(job.node, None).is_empty() {
            return;
        }
        let unit = (job.node, job.is_item().then_some(job.item));
        let parts = parts.collect();
        self.hit_files.lock().expect("no holder panics").insert(unit, parts);
    }

    fn take_hit_files(&self, unit: UnitKey) -> Option<Vec<Part>> {
        self.program.graph.get_policy(unit.0).cache?;
        let mut parts = self.hit_files.lock().expect("no holder panics").remove(&unit)?;
        let directory = self.get_directory(unit.0);
        parts.retain(|part| !self.is_written(&directory, None, part.kind, &part.name));
        Some(parts)
    }

    /// Adds the observed parts to `transitions`, before they are committed. `call_params` is empty, or has
    /// the params of the call around the unit of each transition. May block.
    pub fn annotate_transitions(
        &self,
        transitions: &mut [Transition],
        call_params: &[Option<Arc<CallParams>>],
        reads: &ParamReads,
    ) {
        // The items of one task start together, and share one observation.
        let mut latest_files = ((TaskIndex::NONE, None), Vec::new());
        for (index, transition) in transitions.iter_mut().enumerate() {
            let call = call_params.get(index).and_then(Option::as_deref);
            let node = TaskIndex(transition.task);
            let flags = self.program.graph.get_node(node);
            let is_start = transition.status == TaskStatus::Running;
            // A task that polls is waiting for its files to change, so they are observed at its end.
            let polls = self.program.graph.get_policy(node).poll_interval.is_some();
            let has_ended = matches!(transition.status, TaskStatus::Completed | TaskStatus::Failed);
            let observes_files = if polls { has_ended } else { is_start };
            let mut parts = Vec::new();
            if observes_files && (transition.item.is_some() || !flags.has_flag(Node::FOR_EACH | Node::NESTS))
            {
                parts = self.take_hit_files((node, transition.item)).unwrap_or_else(|| {
                    let key = (node, call.map(std::ptr::from_ref));
                    if latest_files.0 != key {
                        latest_files = (key, self.observe_files(node, call));
                    }
                    latest_files.1.clone()
                });
            }
            let follows_condition =
                is_start && transition.item.is_none() && flags.has_flag(Node::CONDITIONAL);
            if follows_condition || transition.status.is_terminal() {
                parts.extend_from_slice(self.list_param_reads(node, None, reads).get_parts());
            }
            if !parts.is_empty() {
                transition.detail.get_or_insert_default().observed.append(&mut parts);
            }
        }
    }

    fn observe_files(&self, node: TaskIndex, call: Option<&CallParams>) -> Vec<Part> {
        if self.stubs.contains_key(&node) {
            return Vec::new();
        }
        let directory = self.get_directory(node);
        let mut parts = Vec::new();
        for (kind, paths) in [(PartKind::Script, TaskPaths::Scripts), (PartKind::File, TaskPaths::Reads)] {
            let names = self.resolve_paths(node, call, paths);
            parts.extend(names.iter().filter_map(|name| self.observe_file(&directory, call, kind, name)));
        }
        for (owner, mut name) in self.list_call_reads(node, call) {
            // A resume resolves the name against `directory`.
            let base = self.get_directory(owner);
            if base != directory {
                name = Path::new(&*escape_glob(&base.to_string_lossy())).join(name).to_string_lossy().into();
            }
            parts.extend(self.observe_file(&directory, call, PartKind::File, &name));
        }
        parts
    }

    /// `None` for a glob, and for a file that a task of the flow writes.
    fn observe_file(
        &self,
        directory: &Path,
        call: Option<&CallParams>,
        kind: PartKind,
        name: &str,
    ) -> Option<Part> {
        if self.is_written(directory, call, kind, name) {
            return None;
        }
        let is_script = kind == PartKind::Script;
        let source = if is_script { FileSource::Path(name.as_ref()) } else { FileSource::Pattern(name) };
        let digest = match self.files.as_ref()?.digest_single_file(directory, source, Blocking::Yes) {
            Ok(Some(digest)) => truncate_digest(&digest),
            Ok(None) => (is_script || parse_literal(name).is_some()).then_some(ABSENT_DIGEST)?,
            Err(_) => UNREADABLE_DIGEST,
        };
        Some(Part::new(kind, name, digest))
    }

    fn is_written(&self, directory: &Path, call: Option<&CallParams>, kind: PartKind, name: &str) -> bool {
        let literal = parse_literal(name).filter(|_| kind != PartKind::Script);
        let written_paths = self.written_paths.get_or_init(|| self.collect_written_paths());
        let mut sets = call.and_then(|call| call.written_paths.get()).into_iter().chain([written_paths]);
        sets.any(|paths| {
            paths.contains_path(&directory.to_string_lossy(), literal.as_deref().unwrap_or(name))
        })
    }

    fn collect_written_paths(&self) -> WrittenPaths {
        let mut written_paths = WrittenPaths::default();
        for node in self.program.graph.iter_nodes() {
            for pattern in self.resolve_paths(node, None, TaskPaths::Writes).iter() {
                written_paths.insert_pattern(&self.get_directory(node).to_string_lossy(), pattern);
            }
        }
        written_paths
    }
}

fn truncate_digest(digest: &Digest) -> u64 {
    u64::from_le_bytes(*digest.as_bytes().first_chunk().expect("a digest has 32 bytes"))
}
