//! Starts and resumes runs in this process.

use std::collections::HashSet;

use flow_files::RunFolder;
use flow_runtime::internal::generate_run_id;
use flow_runtime::journal::OnChange;
use flow_runtime::{Plan, Reason, Run, RunError, RunHandle, RunReport, RunStatus, TaskStatus};
use flow_store::{RunRecord, Store};
use serde_json::Value;

use crate::cancel_fifo::CancelListener;
use crate::config::run_config::{LoadedFlow, RunConfig};
use crate::config::settings::{Selection, Settings};
use crate::config::source::FlowSource;
use crate::error::{Result, ServiceError};
use crate::service::Service;

/// A run that has been loaded and checked, but not started.
pub struct PreparedRun {
    /// The given or generated id.
    pub run_id: String,
    /// The flow, and the warnings from loading it.
    pub loaded: LoadedFlow,
    /// The store that records the run.
    pub store: Store,
    #[cfg_attr(not(feature = "temporal"), expect(dead_code))]
    pub(crate) source: FlowSource,
    /// `None` keeps the stored `extra`.
    extra: Option<Value>,
}

/// Options of one start, which are not stored.
#[derive(Clone, Debug, Default)]
pub struct StartOptions {
    /// Completed tasks to run again, with their dependents.
    pub rerun: Vec<String>,
    /// How to treat a completed task that has changed.
    pub on_change: OnChange,
    /// Whether to run the tasks that have `cache` without a lookup, and replace their entries.
    pub no_cache: bool,
    /// Whether to compute [`ActiveRun::plan`].
    pub needs_plan: bool,
}

/// A run that this process owns. Until this is dropped, another process can cancel the run.
pub struct ActiveRun {
    /// Cancels the run and provides its events.
    pub handle: RunHandle,
    /// The simulated schedule, if requested.
    pub plan: Option<Plan>,
    /// Problems that did not prevent the start.
    pub warnings: Vec<String>,
    listener: Option<CancelListener>,
}

impl Service {
    /// Prepares a new run, or the resume of `run_id` if the store has that run. Creates the store.
    pub fn prepare_run(&self, mut config: RunConfig, run_id: Option<String>) -> Result<PreparedRun> {
        let loaded = config.load_flow(&self.flows)?;
        config.secret_params.extend(loaded.secret_params.clone());
        let store = self.open_or_create_store()?;
        let run_id = run_id.unwrap_or_else(generate_run_id);
        // Starting the run reports any error other than an unknown id.
        if let Ok(record) = store.run_without_tasks(&run_id) {
            if let Some(stored) = RunConfig::from_extra(&record.extra)? {
                stored.check_same_source(&config.source, &self.store_path, &run_id)?;
                config.secret_params.extend(stored.secret_params);
            }
            check_selection(&store, &run_id, &config, &loaded)?;
        }
        let extra = Some(config.to_extra(&self.store_path)?);
        Ok(PreparedRun { run_id, loaded, store, source: config.source, extra })
    }

    /// Prepares the resume of `run_id`, with `overrides` applied to its stored settings.
    pub fn prepare_resume(&self, run_id: &str, overrides: Settings) -> Result<PreparedRun> {
        let store = self.open_store_for_run(run_id)?;
        let record = store.run_without_tasks(run_id)?;
        let stored = RunConfig::from_extra(&record.extra)?;
        // Otherwise `extra` belongs to the program that started the run.
        let owns_extra = stored.is_some();
        let mut config =
            stored.unwrap_or_else(|| RunConfig::new(FlowSource::Flow(record.run.flow), Settings::default()));
        config.settings = config.settings.apply_overrides(overrides);
        config.relocate_file(&self.store_path);
        let loaded = config.load_flow_with(&self.flows, &record.params)?;
        config.secret_params.extend(loaded.secret_params.clone());
        check_selection(&store, run_id, &config, &loaded)?;
        let extra = owns_extra.then(|| config.to_extra(&self.store_path)).transpose()?;
        Ok(PreparedRun { run_id: run_id.to_owned(), loaded, store, source: config.source, extra })
    }
}

/// Fails if the selection excludes an unfinished task of the stored run. The resume would record that
/// task as skipped, and could then report the run as completed.
fn check_selection(store: &Store, run_id: &str, config: &RunConfig, loaded: &LoadedFlow) -> Result<()> {
    if config.settings.selection == Selection::default() {
        return Ok(());
    }
    let mut excluded_ids: HashSet<_> = loaded.full_flow.tasks().map(|task| task.task_id).collect();
    loaded.flow.tasks().for_each(|task| _ = excluded_ids.remove(&task.task_id));
    let RunRecord { run, mut tasks, .. } = store.run_without_outputs(run_id)?;
    tasks.retain(|task| {
        let is_finished = task.status == TaskStatus::Completed || task.reason == Some(Reason::Skipped);
        !is_finished && run.status != RunStatus::Completed && excluded_ids.contains(&task.task_id)
    });
    let Some(task_id) = tasks.first().map(|task| task.task_id.clone()) else { return Ok(()) };
    Err(ServiceError::UnfinishedTasksExcluded { run_id: run_id.to_owned(), task_id, count: tasks.len() })
}

impl PreparedRun {
    pub(crate) fn configure_run(&self, run: Run) -> Run {
        self.extra.clone().into_iter().fold(self.loaded.limits.apply_to(run).run_id(&self.run_id), Run::extra)
    }

    pub(crate) fn configure_local_run(
        &self,
        run: Run,
        run_directory: RunFolder,
        options: &StartOptions,
    ) -> Run {
        let run = self.configure_run(run).journal(self.store.clone()).state(run_directory);
        let run = if options.no_cache { run.no_cache() } else { run };
        options.rerun.iter().fold(run, Run::rerun).on_change(options.on_change)
    }

    /// Starts `run`, which is [`LoadedFlow::create_run`] plus the caller's state. The limits in the
    /// settings override those of `run`.
    pub async fn start(&self, run: Run, options: &StartOptions) -> Result<ActiveRun> {
        let run_path = self.store.run_folder(&self.run_id);
        let run_directory = RunFolder::new(&run_path);
        let run = self.configure_local_run(run, run_directory.clone(), options);
        let plan = options.needs_plan.then(|| run.plan()).transpose()?;
        let mut warnings = Vec::new();
        let listener = CancelListener::open(&run_path)
            .inspect_err(|error| warnings.push(format!("`cancel` will not reach this run: {error}")))
            .ok();
        let handle = run.start()?;
        // Each process task also waits for this, but the run may have no process task left.
        if let Err(error) = run_directory.stop_survivors().await {
            warnings.push(format!("cannot stop the orphans of the run's previous process: {error}"));
        }
        Ok(ActiveRun { handle, plan, warnings, listener })
    }
}

impl ActiveRun {
    /// Waits until the run ends, whatever its status. Calls `on_cancel` when another process cancels
    /// the run. Dropping the future does not affect the run.
    pub async fn wait_for_report(&mut self, on_cancel: impl Fn()) -> Result<RunReport> {
        loop {
            tokio::select! {
                result = &mut self.handle => return Ok(result.or_else(RunError::into_report)?),
                Some(()) = async { self.listener.as_mut()?.receive_request().await.ok() } => {}
            }
            self.handle.cancel();
            on_cancel();
        }
    }
}
