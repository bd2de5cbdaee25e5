//! The state of one file while its tasks are added to the flow.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use flow_core::model::ExactJson;
use foldhash::HashMap;
use sha2::Sha256;

use super::file_origin::FileOrigin;
use super::links::{Links, TaskTable};
use super::loader::{FileVariable, FlowFile, Loader, Source};
use super::read::Located;
use super::report::Report;
use super::spec::Word;
use crate::expr::{BUILTIN_NAMES, Expr, OutputType, Scope};

pub(super) struct FileContext<'l, 't> {
    pub loader: &'l mut Loader,
    pub source: &'l Source,
    pub report: &'l mut Report<'t>,
    /// The entry point of the recursion, which calls the modules that use this context.
    pub load_subflow: fn(&mut Loader, &Source) -> Result<Option<LoadedFile>, String>,
    pub index: TaskTable<'t>,
    /// By task id, including the tasks of subflows, such as `sub/load`.
    pub signatures: HashMap<Cow<'t, str>, Signature>,
    /// Checked once `signatures` is complete.
    pub reads: Vec<TaskReads<'t>>,
    pub scope: Arc<Scope>,
    pub origin: Arc<FileOrigin>,
    /// The params that the file's tasks see in a run that is given none.
    pub default_params: ExactJson,
    pub directory: Arc<Path>,
    pub pools: BTreeSet<&'t str>,
    pub secrets: Arc<Vec<String>>,
    /// The prefix of each task's definition: a subflow's versions and params.
    pub inherited_definition: Sha256,
    pub uses_open_pool: bool,
    pub known_params: KnownParams,
    /// The `env` of this file and of those that include it.
    pub env: Arc<BTreeMap<String, FileVariable>>,
    /// The pool that enforces the `max_concurrency` of a subflow's file.
    pub concurrency_pool: Option<String>,
}

/// The params that a subflow, or a file that it includes, declares or names.
pub(super) struct KnownParams {
    pub names: BTreeSet<String>,
    /// Whether an expression reads `params` as a whole.
    pub is_open: bool,
}

pub(super) struct LoadedFile {
    pub file: FlowFile,
    pub known_params: KnownParams,
    pub output_type: OutputType,
    pub deadline: Option<Duration>,
    /// By task id, for the including file. Empty for the outermost file.
    pub signatures: Vec<(String, Signature)>,
}

/// What a task's dependents can observe.
#[derive(Clone, Copy)]
pub(super) struct Signature {
    pub output: OutputType,
    /// Whether `all_success` dependents may run after the task has failed.
    pub may_allow_failure: bool,
}

/// Everything that one task reads from its dependencies and the params.
pub(super) struct TaskReads<'t> {
    pub conditions: Vec<Located<Expr>>,
    pub placeholders: Vec<Located<Expr>>,
    pub for_each: Option<Word<'t>>,
    /// Whether the task's rule is known to be `all_success`.
    pub requires_success: bool,
    /// The expression of a `for_each`, which is also in `placeholders`.
    pub list: Option<Located<Expr>>,
    /// The dependencies with the id `run` or `env`.
    pub shadowed_names: Vec<&'static str>,
    pub is_finally: bool,
}

impl<'t> TaskReads<'t> {
    /// The reads of a task without placeholders or `for_each`.
    pub fn new(links: &Links<'t>, is_finally: bool) -> Self {
        Self {
            conditions: links.conditions.clone(),
            placeholders: Vec::new(),
            for_each: None,
            requires_success: links.has_default_rule,
            list: None,
            shadowed_names: BUILTIN_NAMES.into_iter().filter(|name| links.readable.contains(name)).collect(),
            is_finally,
        }
    }
}
