//! The state and the limits that a flow file shares with its subflows while they load.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use flow_runtime::registry::{self, Registered};
use flow_runtime::{Flow, FlowError};
use serde_json::{Map, Value};

use crate::error::Problem;
use crate::expr::{Expr, ParamMap, Text};

// The limits apply to a file and its subflows together. A subflow counts once per inclusion.
pub(super) const MAX_BYTES: usize = 64 << 20;
const MAX_TASKS: usize = 1_000_000;
const MAX_FILES: usize = 10_000;
const MAX_NESTING: usize = 16;

/// A flow file that has been loaded and found valid.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FlowFile {
    /// The validated flow.
    pub flow: Flow,
    /// The param defaults. Override some, and pass the map to [`Run::params`](flow_runtime::Run::params).
    pub params: Map<String, Value>,
    /// `params`, with each number as it was written.
    #[doc(hidden)]
    pub exact_params: ParamMap,
}

/// An entry of a file's `env`.
#[derive(Clone)]
pub(super) struct FileVariable {
    pub source: String,
    pub text: Arc<Text>,
    /// Of the value. 0 if an including file declares the variable.
    pub offset: usize,
}

/// A file to load, and the values that a subflow inherits.
#[derive(Default)]
pub(super) struct Source {
    /// The path that errors display.
    pub path: PathBuf,
    /// The absolute path of the file's directory.
    pub directory: PathBuf,
    /// `directory`, relative to that of the outermost file.
    pub relative_directory: PathBuf,
    pub outermost_directory: PathBuf,
    /// The ids of the including tasks, each followed by `/`.
    pub id_prefix: String,
    pub fixed_params: ParamMap,
    pub dynamic_params: DynamicParams,
    pub secrets: Arc<Vec<String>>,
    pub env: Arc<BTreeMap<String, FileVariable>>,
    /// The versions of the including tasks. `None` for the outermost file.
    pub version: Option<String>,
}

/// The params that the including tasks set while the run is in progress, unless `Source::fixed_params` has them.
#[derive(Clone, Default)]
pub(super) struct DynamicParams {
    pub names: BTreeSet<String>,
    /// Whether an item is the params, and so may set any.
    pub is_open: bool,
}

impl Source {
    pub fn is_dynamic_param(&self, name: &str) -> bool {
        let DynamicParams { names, is_open } = &self.dynamic_params;
        (*is_open || names.contains(name)) && !self.fixed_params.contains_key(name)
    }

    /// Whether `expr` may read a param that is unknown before the run.
    pub fn reads_dynamic_param(&self, expr: &Expr) -> bool {
        let DynamicParams { names, is_open } = &self.dynamic_params;
        (*is_open || !names.is_empty())
            && expr.iter_param_names().any(|name| name.is_none_or(|name| self.is_dynamic_param(name)))
    }
}

#[derive(Default)]
pub(super) struct Loader {
    pub problems: Vec<Problem>,
    /// The canonical and the displayed path of each file being loaded, outermost first.
    pub include_stack: Vec<(PathBuf, String)>,
    /// Canonical paths of the files whose problems are already reported.
    pub rejected_files: BTreeSet<PathBuf>,
    pub secrets: BTreeSet<String>,
    /// The outermost file's param defaults, which every subflow sees as params of the run.
    pub run_defaults: ParamMap,
    pub exported_defaults: Arc<OnceLock<ParamMap>>,
    /// Caches `registry::task`, which searches linearly.
    rust_tasks: HashMap<String, Result<Registered, FlowError>>,
    pub task_count: usize,
    byte_count: usize,
    file_count: usize,
}

impl Loader {
    /// Fails on an inclusion cycle, or if the file exceeds a limit.
    pub fn read_file(&mut self, path: &Path, canonical_path: &Path) -> Result<Vec<u8>, String> {
        if let Some(first) = self.include_stack.iter().position(|(open, _)| open == canonical_path) {
            let chain: Vec<&str> = self.include_stack[first..].iter().map(|(_, path)| &**path).collect();
            return Err(format!(
                "a flow cannot include itself: {} -> {}",
                chain.join(" -> "),
                path.display()
            ));
        }
        self.file_count += 1;
        if self.include_stack.len() > MAX_NESTING || self.file_count > MAX_FILES {
            let limit = format!("{MAX_FILES} subflows, nested {MAX_NESTING} deep");
            return Err(format!("the flow is over the limit of {limit}"));
        }
        let mut bytes = Vec::new();
        let limit = (MAX_BYTES + 1).saturating_sub(self.byte_count) as u64;
        let result = std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
        self.count_bytes(result.map_err(|error| format!("cannot read {}: {error}", path.display()))?)?;
        Ok(bytes)
    }

    pub fn find_rust_task(&mut self, id: &str) -> &Result<Registered, FlowError> {
        self.rust_tasks.entry(id.to_owned()).or_insert_with(|| registry::task(id))
    }

    pub fn count_bytes(&mut self, count: usize) -> Result<(), String> {
        self.byte_count += count;
        check_limit(
            self.byte_count,
            MAX_BYTES,
            format_args!("{} MiB, with its subflows and aliases", MAX_BYTES >> 20),
        )
    }

    pub fn count_tasks(&mut self, count: usize) -> Result<(), String> {
        self.task_count += count;
        check_limit(self.task_count, MAX_TASKS, format_args!("{MAX_TASKS} tasks"))
    }
}

fn check_limit(count: usize, limit: usize, description: std::fmt::Arguments<'_>) -> Result<(), String> {
    if count > limit { Err(format!("the flow is over the limit of {description}")) } else { Ok(()) }
}
