//! Loads a flow with its settings, and stores what a resume needs to load it again.

use std::collections::BTreeSet;
use std::env::current_dir;
use std::path::{Path, PathBuf, absolute};

use flow_core::model::ExactJson;
use flow_runtime::{Flow, Run, internal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::params::{ParamMap, ParamParser};
use super::secret_params::find_secret_params;
use super::settings::{Limits, Settings};
use super::source::FlowSource;
use crate::error::{Result, ServiceError};
use crate::registry::FlowRegistry;
use crate::service::DEFAULT_STORE;

/// The key of the config in a run's `extra`.
const EXTRA_KEY: &str = "command_line";
/// The key of `RunConfig::secret_params`.
const SECRET_PARAMS_KEY: &str = "secret_params";

/// A flow's source and the settings of one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunConfig {
    #[serde(flatten)]
    pub(crate) source: FlowSource,
    #[serde(flatten)]
    pub(crate) settings: Settings,
    /// The working directory of the first start, against which Rust tasks resolved relative paths.
    #[serde(rename = "folder")]
    working_directory: Option<PathBuf>,
    /// The store's location at the time when `source` was stored.
    #[serde(rename = "store")]
    store_path: Option<PathBuf>,
    /// The names of the params that have contained a secret of the flow, at any start of the run.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) secret_params: BTreeSet<String>,
}

/// The selected tasks of a flow, with parsed params.
pub struct LoadedFlow {
    /// The selected tasks.
    pub flow: Flow,
    /// Problems that do not prevent a run.
    pub warnings: Vec<String>,
    /// All tasks, whether selected or not.
    pub(crate) full_flow: Flow,
    pub(crate) limits: Limits,
    /// The names of the params that contain a secret of the flow.
    pub(crate) secret_params: BTreeSet<String>,
    /// `None` keeps the stored params of a resumed run.
    params: Option<ParamMap>,
    /// Whether `params` replace only the corresponding fields of the stored params.
    is_partial: bool,
}

impl LoadedFlow {
    /// A run of the flow with the params, but not yet with the limits.
    pub fn create_run(&self) -> Run {
        match self.params.clone() {
            Some(fields) if self.is_partial => internal::override_params(self.flow.run(), fields),
            Some(params) => self.flow.run().params(ExactJson::from_iter(params)),
            None => self.flow.run(),
        }
    }
}

impl RunConfig {
    /// The config of a run that starts in the current working directory.
    pub fn new(source: FlowSource, settings: Settings) -> Self {
        let working_directory = current_dir().ok().filter(|path| path.to_str().is_some());
        Self { source, settings, working_directory, store_path: None, secret_params: BTreeSet::new() }
    }

    /// Loads the flow, selects its tasks and checks the params.
    pub fn load_flow(&self, flows: &FlowRegistry) -> Result<LoadedFlow> {
        self.load_flow_with(flows, &Value::Null)
    }

    /// `stored_params` are the params of the run that is being resumed.
    pub(crate) fn load_flow_with(&self, flows: &FlowRegistry, stored_params: &Value) -> Result<LoadedFlow> {
        let Settings { params: arguments, file_params, selection, limits } = &self.settings;
        let (full_flow, defaults) = match &self.source {
            FlowSource::File(path) => {
                let file = flow_files::load_exact(path)?;
                (file.flow, Some(file.exact_params))
            }
            FlowSource::Flow(name) => (flows.find_flow(name)?, None),
        };
        let flow = selection.apply_to(full_flow.clone())?;
        let parser =
            ParamParser { flow: &flow, source: &self.source, defaults: defaults.as_ref(), stored_params };
        let mut warnings = Vec::from_iter(self.check_working_directory(flows));
        let params = parser.apply_arguments(file_params, arguments, &mut warnings)?;
        let secret_params = find_secret_params(&full_flow, &params);
        warnings.extend(secret_params.iter().map(|name| {
            format!("the param `{name}` contains a secret: it is shown masked, but the store keeps its value")
        }));
        Ok(LoadedFlow {
            secret_params,
            flow,
            warnings,
            full_flow,
            limits: limits.clone(),
            params: (defaults.is_some() || !arguments.is_empty() || !file_params.is_empty())
                .then_some(params),
            is_partial: defaults.is_none() && stored_params.is_object(),
        })
    }

    fn check_working_directory(&self, flows: &FlowRegistry) -> Option<String> {
        let original = self.working_directory.as_ref()?;
        (current_dir().ok()? != *original && flows.has_rust_tasks()).then(|| {
            format!(
                "the run began in {}: relative paths in Rust tasks now start from here",
                original.display()
            )
        })
    }

    /// `None` for a run that a program started without this crate.
    pub(crate) fn from_extra(extra: &Value) -> Result<Option<Self>> {
        extra.get(EXTRA_KEY).map(Self::deserialize).transpose().map_err(ServiceError::InvalidRecord)
    }

    /// The run's `extra`, with absolute paths.
    pub(crate) fn to_extra(&self, store_path: &Path) -> Result<Value> {
        let store_path = store_path.canonicalize().ok().filter(|path| path.to_str().is_some());
        let mut config = Self { store_path, ..self.clone() };
        if let FlowSource::File(path) = &mut config.source {
            *path = to_absolute_string(&path)?.into();
        }
        Ok(json!({ EXTRA_KEY: config }))
    }

    /// The names of the params that must be masked, from a run's `extra`.
    pub(crate) fn list_secret_params(extra: &Value) -> BTreeSet<String> {
        BTreeSet::deserialize(&extra[EXTRA_KEY][SECRET_PARAMS_KEY]).unwrap_or_default()
    }

    /// As [`RunConfig::list_secret_params`], from JSON text, which is parsed only if it has the key.
    pub(crate) fn parse_secret_params(extra: &str) -> BTreeSet<String> {
        let extra = extra.contains(SECRET_PARAMS_KEY).then(|| serde_json::from_str(extra).ok()).flatten();
        extra.as_ref().map_or_default(Self::list_secret_params)
    }

    /// Updates the path of a flow file that was moved together with the store.
    pub(crate) fn relocate_file(&mut self, store_path: &Path) {
        if let Some(path) = self.find_existing_files(store_path).into_iter().next() {
            self.source = FlowSource::File(path);
        }
    }

    /// Fails unless `source` is the source of this stored config. A stored file that no longer
    /// exists is assumed to have been renamed to `source`.
    pub(crate) fn check_same_source(
        &self,
        source: &FlowSource,
        store_path: &Path,
        run_id: &str,
    ) -> Result<()> {
        let owner = match (source, &self.source) {
            // The runtime compares the names.
            (FlowSource::Flow(_), FlowSource::Flow(_)) => return Ok(()),
            (FlowSource::File(_), FlowSource::Flow(_)) => format!("{} of this program", self.source),
            (FlowSource::Flow(_), FlowSource::File(_)) => self.source.to_string(),
            (FlowSource::File(path), FlowSource::File(_)) => {
                let files = self.find_existing_files(store_path);
                if files.is_empty() || files.iter().any(|file| identify_file(file) == identify_file(path)) {
                    return Ok(());
                }
                files[0].display().to_string()
            }
        };
        Err(ServiceError::SourceMismatch { run_id: run_id.to_owned(), owner })
    }

    /// The stored path and the path at the same position relative to `store_path`, if they exist.
    fn find_existing_files(&self, store_path: &Path) -> Vec<PathBuf> {
        let FlowSource::File(stored_path) = &self.source else { return Vec::new() };
        let relocate_path = || {
            let default_store = self.working_directory.as_ref().map(|path| path.join(DEFAULT_STORE));
            let old_store = self.store_path.clone().or(default_store)?;
            let new_store = store_path.canonicalize().ok()?;
            let mut ancestors = old_store.ancestors().zip(new_store.ancestors());
            ancestors.find_map(|(old, new)| Some(new.join(stored_path.strip_prefix(old).ok()?)))
        };
        [stored_path.clone()].into_iter().chain(relocate_path()).filter(|path| path.exists()).collect()
    }
}

/// The canonical file and directory. Tasks run in the directory, so a symbolic link in another
/// directory is another flow.
fn identify_file(path: &Path) -> Option<[PathBuf; 2]> {
    Some([path.canonicalize().ok()?, absolute(path).ok()?.parent()?.canonicalize().ok()?])
}

pub fn to_absolute_string(path: impl AsRef<Path>) -> Result<String> {
    absolute(path)?.into_os_string().into_string().map_err(|path| ServiceError::NonUtf8Path(path.into()))
}
