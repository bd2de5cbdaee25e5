//! The inputs of a cached task that do not depend on the item, and the pending entries that refer to them.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use super::entry::{Body, StoredResult};
use super::explanation::TaskExplanation;
use super::file_ref::FileRef;
use super::inputs::Inputs;
use crate::model::{Digest, NewEntry, TaskIndex};
use crate::resume::PartSet;

/// The inputs that all items of a task share. A task without items has no others.
pub(super) struct TaskInputs {
    pub node: TaskIndex,
    /// Replaces `Fingerprint::params` inside a call whose params were not known before the run.
    pub params: Option<PartSet>,
    /// With `params`: covers all params of that call, and so tells its instances apart.
    pub params_digest: Option<Digest>,
    pub inputs: Inputs,
    /// The declared writes. If the task has items, none of them owns these files.
    pub writes: Vec<FileRef>,
    /// Covers the flow, the task's id and fingerprint, `inputs` and the paths of `writes`.
    pub digest: Digest,
    pub explanation: OnceLock<Box<TaskExplanation>>,
    /// Whether this run has stored `explanation` as an entry of its own.
    pub is_explanation_stored: AtomicBool,
    /// The causes of a miss, by the `digest` of the earlier entry.
    pub causes: Mutex<BTreeMap<Digest, Vec<String>>>,
    /// Each unit that missed holds a clone until it completes or is abandoned.
    pub miss_token: Arc<()>,
    pub shared_writes: SharedWrites,
}

/// The entries of one attempt, to store if the scheduler accepts its result.
pub struct PendingEntry {
    pub(super) entries: Vec<NewEntry>,
    pub(super) task: Arc<TaskInputs>,
    /// Whether the files of `task` are still to be checked.
    pub(super) is_check_deferred: bool,
}

impl PendingEntry {
    pub(super) fn attach_result(mut self, result: StoredResult) -> Self {
        self.entries[0].body = Body::Result(result).encode();
        self
    }
}

/// An item that neither returned nor recorded a file.
pub struct QueuedItem {
    pub entry: PendingEntry,
    pub result: StoredResult,
    pub started_at: SystemTime,
    pub ended_at: SystemTime,
}

#[derive(Default)]
pub struct SharedWrites(pub Mutex<Queue>);

#[derive(Default)]
pub struct Queue {
    pub items: Vec<QueuedItem>,
    /// As of the latest scan.
    pub file_count: usize,
}
