//! What the cache asks of the run.

use std::path::Path;

use super::memos::CallMemos;
use super::run_task::RunTask;
use crate::codec::{Summary, Value};
use crate::model::{Digest, ItemIndex, KeyMaterial, Part, TaskError, TaskIndex};
use crate::resume::{PartSet, TaskPaths};
use crate::scheduler::Job;

/// A run, as one cached task or item sees it. Every method may block.
pub trait RunAccess: Sync {
    /// The unit's lookup or attempt.
    fn get_job(&self) -> Job;

    /// Whether the result of the lookup or attempt is no longer needed.
    fn is_cancelled(&self) -> bool;

    /// The copy of `node` in the unit's own instance.
    fn locate_task(&self, node: TaskIndex) -> RunTask;

    /// The parents of the calls around the unit, innermost first. The list of a `for_each` call has the index of
    /// the unit's item.
    fn list_outer_parents(&self) -> Vec<(RunTask, Option<ItemIndex>)>;

    /// The tasks of the flow that `call` runs or, with `for_each`, its items.
    fn list_members(&self, call: RunTask) -> Vec<RunTask>;

    /// The memos of the innermost call around the unit that has any.
    fn get_call_memos(&self) -> Option<&CallMemos>;

    /// Inside a call whose params were not known before the run: the parts that the unit's task declares, and a
    /// digest of all those params.
    fn get_dynamic_params(&self) -> Option<(PartSet, Digest)>;

    /// The status of `task` as the unit sees it: `completed`, `running`, or how it ended without an output.
    fn get_status(&self, task: RunTask) -> &'static str;

    /// Summarizes the output of `task`, which has completed. `None` if the output is transient.
    ///
    /// # Errors
    /// If the output cannot be loaded or serialized.
    fn summarize_output(&self, task: RunTask, has_items: bool) -> Result<Option<Summary>, TaskError>;

    /// The directory of the relative paths that `node` declares. Empty for the working directory.
    fn get_directory(&self, node: TaskIndex) -> &Path;

    /// The declared paths of `node` that depend on nothing but the params.
    fn list_declared_paths(&self, node: TaskIndex, kind: TaskPaths) -> Vec<String>;

    /// The declared reads of the calls around the unit, each with its call.
    fn list_call_reads(&self) -> Vec<(TaskIndex, String)>;

    /// The paths that `task` or its items passed to `record_write`.
    fn list_recorded_writes(&self, task: RunTask) -> Vec<String>;

    /// The substituted settings of the unit, if it is a task of a flow file.
    ///
    /// # Errors
    /// If a placeholder cannot be evaluated.
    fn get_key_material(&self) -> Result<Option<KeyMaterial>, TaskError>;

    /// The current part of the param with this name.
    fn compute_param_part(&self, name: &str) -> Part;

    /// Decodes an `Output::text` of the unit. `None` if it does not fit, or refers to a secret that has changed.
    fn decode_output(&self, text: &str) -> Option<Value>;

    /// Replaces each secret in `text` with `***`.
    fn mask_secrets(&self, text: &str) -> String;
}
