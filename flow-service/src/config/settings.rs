//! The params, task selection and limits of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use flow_files::LoadError;
use flow_runtime::{Flow, FlowError, Run};
use serde::{Deserialize, Serialize};

/// Stored with the run, so that a resume need not repeat them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Names and unparsed values. The name `a.b` sets a nested field.
    pub params: Vec<(String, String)>,
    /// The entries of params files, which `params` override.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub file_params: Vec<FileParam>,
    /// The tasks to run.
    pub selection: Selection,
    /// The limits of the run.
    pub limits: Limits,
}

/// One entry of a params file. It is stored with the run, so a resume does not read the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileParam {
    pub(crate) name: String,
    /// The value as JSON text, in which each number keeps its digits.
    pub(crate) json: String,
    /// `file:line:column` of the entry.
    pub(crate) location: String,
}

impl FileParam {
    /// Reads a map of params from a JSON or YAML file.
    pub fn load_all(path: &Path) -> Result<Vec<Self>, LoadError> {
        let params = flow_files::load_params(path)?.into_iter();
        Ok(params
            .map(|param| Self { name: param.name, json: param.value.to_string(), location: param.location })
            .collect())
    }
}

impl Settings {
    /// Replaces each setting that is set in `overrides`.
    pub(crate) fn apply_overrides(mut self, overrides: Self) -> Self {
        // A new object also replaces the fields that were set in the old one.
        self.params.retain(|(name, _)| {
            let mut parents = name.match_indices('.').map(|(index, _)| &name[..index]);
            !parents.any(|parent| overrides.params.iter().any(|(new_name, _)| new_name == parent))
        });
        let Self { params, file_params, selection, limits } = overrides;
        // A new file replaces what the run had for each of its params, from a file or from an argument.
        let new_names: BTreeSet<&str> = file_params.iter().map(|param| &*param.name).collect();
        self.file_params.retain(|param| !new_names.contains(&*param.name));
        self.params.retain(|(name, _)| {
            !new_names.contains(&**name)
                && name.split_once('.').is_none_or(|(root, _)| !new_names.contains(root))
        });
        Self {
            file_params: [self.file_params, file_params].concat(),
            params: merge_pairs(self.params, params),
            selection: if selection == Selection::default() { self.selection } else { selection },
            limits: Limits {
                max_concurrency: limits.max_concurrency.or(self.limits.max_concurrency),
                cpu_cores: limits.cpu_cores.or(self.limits.cpu_cores),
                memory_mb: limits.memory_mb.or(self.limits.memory_mb),
                pools: merge_pairs(self.limits.pools, limits.pools),
                deadline: limits.deadline.or(self.limits.deadline),
                fail_fast: limits.fail_fast.or(self.limits.fail_fast),
            },
        }
    }
}

fn merge_pairs<T>(old: Vec<(String, T)>, new: Vec<(String, T)>) -> Vec<(String, T)> {
    old.into_iter().chain(new).collect::<BTreeMap<_, _>>().into_iter().collect()
}

/// Selects tasks, their dependencies and the `finally` tasks. The default selects all tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// Task ids. Ignored if `tag` is set.
    pub only: Vec<String>,
    /// Selects the tasks with this tag.
    pub tag: Option<String>,
}

impl Selection {
    pub(crate) fn apply_to(&self, flow: Flow) -> Result<Flow, FlowError> {
        match &self.tag {
            Some(tag) => flow.only_tag(tag),
            None if self.only.is_empty() => Ok(flow),
            None => flow.only(&self.only),
        }
    }
}

/// Each field that is set is passed to the [`Run`] method of the same name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "the methods of `Run` document the fields")]
pub struct Limits {
    pub max_concurrency: Option<u32>,
    pub cpu_cores: Option<u32>,
    pub memory_mb: Option<u64>,
    pub pools: Vec<(String, u32)>,
    pub deadline: Option<Duration>,
    pub fail_fast: Option<bool>,
}

impl Limits {
    /// Overrides the limits of `run` with those that are set.
    pub fn apply_to(&self, run: Run) -> Run {
        let run = self.max_concurrency.iter().fold(run, |run, &count| run.max_concurrency(count as usize));
        let run = self.cpu_cores.iter().fold(run, |run, &count| run.cpu_cores(count as usize));
        let run = self.memory_mb.into_iter().fold(run, Run::memory_mb);
        let run = self.deadline.into_iter().fold(run, Run::deadline);
        let run = self.fail_fast.into_iter().fold(run, Run::fail_fast);
        self.pools.iter().fold(run, |run, (name, size)| run.pool(name, *size))
    }
}
