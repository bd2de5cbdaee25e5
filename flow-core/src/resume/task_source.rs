//! What a flow file tells change detection about its tasks.

use std::path::Path;
use std::sync::Arc;

use crate::model::ExactJson;

/// What the tasks of one flow file share.
pub trait SourceFile: Send + Sync {
    /// The directory against which the paths in [`TaskPaths`] are resolved.
    fn get_directory(&self) -> &Path;

    /// The params that the file's tasks see, given those of the run: with defaults and fixed params applied.
    fn resolve_params(&self, run_params: &ExactJson) -> ExactJson;
}

/// A task of a flow file. Its conditions, and its closure if it has one, are covered by its definition
/// and by this description, so they never depend on the executable's digest.
pub trait TaskSource: Send + Sync {
    /// The same allocation for every task of one file, whose params are then resolved once per run.
    fn get_file(&self) -> &Arc<dyn SourceFile>;

    /// Passes `visit` the name and value of each setting that the definition string omits, such as
    /// `working_directory` or `when`.
    fn visit_settings(&self, visit: &mut dyn FnMut(&str, &[u8]));

    /// The top-level params that the task and its conditions can see, or `None` for all. A Rust task's
    /// `Params` type and context add to these.
    fn list_param_names(&self) -> Option<&[String]>;

    /// The paths of one kind. `params` comes from [`SourceFile::resolve_params`]. A path whose
    /// placeholders need more than the params is omitted.
    fn list_paths(&self, kind: TaskPaths, params: &ExactJson) -> Vec<String>;
}

/// A kind of path, as the author spells it, after substitution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TaskPaths {
    /// The scripts that the command names. They are listed just before each attempt, on a thread that may block.
    Scripts,
    /// The entries of `reads`, including directories and globs.
    Reads,
    /// The entries of `writes`, including directories and globs.
    Writes,
}
