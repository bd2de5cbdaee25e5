//! What the tasks inside one attempt of a call, or of one of its items, share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use flow_core::cache::CallMemos;

use flow_core::model::{ExactJson, TaskError, TaskIndex};
use flow_core::resume::WrittenPaths;
use flow_core::scheduler::Instance;

use super::param_parts::ParamParts;
use super::provided::Provided;

/// The result of a `JobKind::Bind` job. A retry of the call gets a new one, since it may replace outputs.
pub struct CallScope {
    /// `None` if the tasks see the params of the run.
    pub params: Option<Arc<CallParams>>,
    /// As `RunScope::json_outputs`.
    pub(super) json_outputs: Mutex<BTreeMap<TaskIndex, Result<ExactJson, TaskError>>>,
    pub(crate) cache_memos: CallMemos,
}

/// The params of a call, laid over the enclosing ones.
pub struct CallParams {
    /// Has no `State`.
    pub provided: Provided,
    /// The call that gave them.
    pub owner: TaskIndex,
    /// Whether they depend on an output, and so were not known before the run.
    pub is_dynamic: bool,
    pub(super) parts: OnceLock<ParamParts>,
    /// What the tasks of flow files write under these params. Only a durable run sets it.
    pub written_paths: OnceLock<WrittenPaths>,
}

impl CallParams {
    pub(crate) fn get_parts(&self) -> &ParamParts {
        self.parts
            .get_or_init(|| ParamParts::new(self.provided.params.to_value().ok().flatten().as_ref(), true))
    }
}

/// The position of a job inside a call that has a [`CallScope`].
pub struct CallLink {
    pub scope: Arc<CallScope>,
    pub instance: Instance,
    /// With the index of each enclosing instance.
    pub task_id: String,
}

impl CallScope {
    /// The output of `node` as JSON, which `convert` computes once for all dependents and items.
    pub(super) fn get_json_output(
        &self,
        node: TaskIndex,
        convert: impl FnOnce() -> Result<ExactJson, TaskError>,
    ) -> Result<ExactJson, TaskError> {
        let lock_outputs = || self.json_outputs.lock().expect("no holder panics");
        let known = lock_outputs().get(&node).cloned();
        known.unwrap_or_else(|| {
            let json = convert();
            lock_outputs().entry(node).or_insert(json).clone()
        })
    }
}
