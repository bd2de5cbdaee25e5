//! The cache of one run, and what it computes once for many lookups.

use std::borrow::Cow;
use std::path::PathBuf;

use std::sync::{Arc, OnceLock};

use super::access::RunAccess;
use super::explanation::{NamedInputs, TaskExplanation};
use super::files::FileHasher;
use super::inputs::Inputs;
use super::memos::TaskMemos;
use super::run_task::RunTask;
use super::task_inputs::TaskInputs;

use crate::codec::Summary;
use crate::graph::Graph;
use crate::model::files::FileDigests;
use crate::model::{CacheSession, Digest, TaskError, TaskIndex};
use crate::resume::{Fingerprint, PartSet};

/// The cache, as one run uses it. Every method may block.
pub struct Cache {
    pub(super) graph: Arc<Graph>,
    /// By node.
    pub(super) fingerprints: Vec<Fingerprint>,
    pub(super) session: Box<dyn CacheSession>,
    digests: Arc<dyn FileDigests>,
    pub(super) working_directory: Digest,
    /// By node, for the lookups outside every call that has memos of its own.
    memos: Box<[OnceLock<Arc<TaskMemos>>]>,
}

impl Cache {
    /// `fingerprints` is by node. Relative paths are in `working_directory`.
    pub fn new(
        graph: Arc<Graph>,
        fingerprints: Vec<Fingerprint>,
        session: Box<dyn CacheSession>,
        digests: Arc<dyn FileDigests>,
        working_directory: PathBuf,
    ) -> Self {
        Self {
            memos: graph.iter_nodes().map(|_| OnceLock::new()).collect(),
            working_directory: Digest::hash_bytes(working_directory.as_os_str().as_encoded_bytes()),
            graph,
            fingerprints,
            session,
            digests,
        }
    }

    /// Releases every claim, and stores what later runs need. Call it when the run ends.
    pub fn end_session(&self) {
        self.session.end_session();
        self.digests.save_memo();
    }

    pub(super) fn create_hasher<'a>(&'a self, run: &'a dyn RunAccess) -> FileHasher<'a> {
        FileHasher { digests: &*self.digests, run }
    }

    /// The memos of `task`, as the unit of `run` sees it.
    pub(super) fn get_memos(&self, run: &dyn RunAccess, task: RunTask) -> Arc<TaskMemos> {
        let call_memos = run.get_call_memos().filter(|_| self.graph.get_owner(task.node).is_some());
        match (call_memos, self.memos.get(task.unit.to_usize())) {
            (Some(memos), _) => memos.get_memos(task.unit),
            (None, Some(memos)) => memos.get_or_init(Arc::default).clone(),
            (None, None) => Arc::default(),
        }
    }

    /// The summary of the output of `task`, which has completed. That of a transient output is empty.
    pub(super) fn get_summary(&self, run: &dyn RunAccess, task: RunTask) -> Result<Arc<Summary>, TaskError> {
        let summarize = || Ok(Arc::new(run.summarize_output(task, false)?.unwrap_or_default()));
        self.get_memos(run, task).summary.get_or_init(summarize).clone()
    }

    /// The fingerprint of `node`, with `params` in place of its own.
    pub(super) fn get_fingerprint(&self, node: TaskIndex, params: Option<&PartSet>) -> Cow<'_, Fingerprint> {
        let mut fingerprint = Cow::Borrowed(&self.fingerprints[node]);
        params.into_iter().for_each(|params| fingerprint.to_mut().params = params.clone());
        fingerprint
    }

    /// The summary of the list of the `for_each` task `node`.
    pub(super) fn get_list(&self, run: &dyn RunAccess, node: TaskIndex) -> Result<Arc<Summary>, TaskError> {
        self.get_items(run, run.locate_task(self.graph.parents.get(node)[0]))
    }

    /// The summary of the output of `list`, with that of each item.
    pub(super) fn get_items(&self, run: &dyn RunAccess, list: RunTask) -> Result<Arc<Summary>, TaskError> {
        let summarize = || Ok(Arc::new(run.summarize_output(list, true)?.unwrap_or_default()));
        self.get_memos(run, list).list.get_or_init(summarize).clone()
    }

    pub(super) fn name_inputs(&self, run: &dyn RunAccess, inputs: &Inputs) -> NamedInputs {
        NamedInputs::new(inputs, &self.graph, &self.session.get_salt(), run)
    }

    pub(super) fn get_explanation<'a>(
        &self,
        run: &dyn RunAccess,
        task: &'a TaskInputs,
    ) -> &'a TaskExplanation {
        task.explanation.get_or_init(|| {
            let fingerprint = self.get_fingerprint(task.node, task.params.as_ref()).into_owned();
            Box::new(TaskExplanation { fingerprint, inputs: self.name_inputs(run, &task.inputs) })
        })
    }
}
