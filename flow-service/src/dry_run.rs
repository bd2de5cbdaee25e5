//! Predicts a run or a resume. Creates and writes no file.

use flow_files::RunFolder;
use flow_runtime::Run;
use flow_runtime::journal::DryRun;
use flow_store::Store;

use crate::config::run_config::{LoadedFlow, RunConfig};
use crate::config::settings::Settings;
use crate::error::Result;
use crate::service::Service;
use crate::start::{PreparedRun, StartOptions};

/// A dry run that has been loaded and checked.
pub struct PreparedDryRun(Target);

enum Target {
    /// Its store is open only for reading.
    InStore(PreparedRun),
    /// The store does not exist, so the run is new.
    WithoutStore(LoadedFlow),
}

impl Service {
    /// As [`Service::prepare_run`], for a dry run. Does not create the store.
    pub fn prepare_dry_run(&self, config: RunConfig, run_id: Option<String>) -> Result<PreparedDryRun> {
        Ok(PreparedDryRun(match Store::exists(&self.store_path) {
            true => Target::InStore(self.to_read_only().prepare_run(config, run_id)?),
            false => Target::WithoutStore(config.load_flow(&self.flows)?),
        }))
    }

    /// As [`Service::prepare_resume`], for a dry run.
    pub fn prepare_dry_resume(&self, run_id: &str, overrides: Settings) -> Result<PreparedDryRun> {
        Ok(PreparedDryRun(Target::InStore(self.to_read_only().prepare_resume(run_id, overrides)?)))
    }
}

impl PreparedDryRun {
    /// The flow, and the warnings from loading it.
    pub fn get_loaded_flow(&self) -> &LoadedFlow {
        match &self.0 {
            Target::InStore(prepared) => &prepared.loaded,
            Target::WithoutStore(loaded) => loaded,
        }
    }

    /// Predicts what [`PreparedRun::start`] would do with the same arguments.
    pub fn predict_run(&self, run: Run, options: &StartOptions) -> Result<DryRun> {
        let run = match &self.0 {
            Target::InStore(prepared) => prepared.configure_local_run(
                run,
                RunFolder::new(prepared.store.run_folder(&prepared.run_id)),
                options,
            ),
            // A run of cached tasks without a store would be refused, but the real run creates the store.
            Target::WithoutStore(loaded) => loaded.limits.apply_to(run).no_cache(),
        };
        Ok(run.dry_run()?)
    }
}
