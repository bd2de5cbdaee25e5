//! `flow run` and `flow resume`

use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use flow_core::model::parse_duration;
use flow_runtime::journal::OnChange;
use flow_service::{LATEST, PreparedRun, StartOptions};

use super::dry_run::print_dry_run;
use crate::args::{ClusterArgs, FlowArg, HIDE_CLUSTER, RunIdArg, SettingsArgs, parse_choice};
use crate::failure::{Failure, Result};
use crate::output::{print_warning, print_warnings};
use crate::progress::Progress;
use crate::session::Session;
use crate::supervisor::supervise_run;

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    flow: FlowArg,
    /// Name the run. A run that has this id already is resumed [default: from the time]
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    run_id: Option<String>,
    #[command(flatten)]
    pub settings: SettingsArgs,
    #[command(flatten)]
    start: StartArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Print the run's id and return, without waiting for the run
    #[arg(long, requires = "temporal", help_heading = "Cluster", hide = HIDE_CLUSTER)]
    detach: bool,
    /// Reassign a worker's tasks after this long without a heartbeat [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, requires = "temporal")]
    #[arg(help_heading = "Cluster", hide = HIDE_CLUSTER)]
    heartbeat_timeout: Option<Duration>,
}

#[derive(Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    run_id: RunIdArg,
    #[command(flatten)]
    pub settings: SettingsArgs,
    #[command(flatten)]
    start: StartArgs,
}

#[derive(Args)]
struct StartArgs {
    /// Run this task again: on a resume with its dependents, or in spite of its cache entry. Can be repeated
    #[arg(long, value_name = "TASK")]
    rerun: Vec<String>,
    /// When resuming, how to treat a completed task that has changed
    #[arg(long, value_name = "CHOICE", default_value = "stop")]
    #[arg(value_parser = parse_choice(&[("stop", OnChange::Stop), ("rerun", OnChange::Rerun), ("keep", OnChange::Keep)]))]
    on_change: OnChange,
    /// Run the tasks that have `cache` without a lookup, and replace their entries
    #[arg(long)]
    no_cache: bool,
    /// Print what would run and why, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
}

impl RunArgs {
    pub fn start_run(self, session: &Session<'_>) -> Result {
        let config = self.flow.into_config(self.settings, session);
        if self.run_id.as_deref() == Some(LATEST) {
            print_warning("`--run-id latest` names this run, so `latest` will not stand for the newest run");
        }
        if self.start.dry_run {
            if self.cluster.temporal.is_some() {
                return Err(Failure::invalid_input(
                    "--dry-run predicts a local run, so it takes no --temporal",
                ));
            }
            let prepared = session.service.prepare_dry_run(config, self.run_id)?;
            return print_dry_run(session, &prepared, &self.start.to_options());
        }
        let prepared = session.service.prepare_run(config, self.run_id)?;
        print_warnings(&prepared.loaded.warnings);
        if self.cluster.temporal.is_none() {
            return self.start.run_locally(session, &prepared);
        }
        if !self.start.rerun.is_empty() || self.start.on_change != OnChange::Stop {
            let message = "a run on a cluster cannot be resumed, so it takes no --rerun or --on-change";
            return Err(Failure::invalid_input(message));
        }
        cfg_select! {
            feature = "temporal" => {
                let Self { cluster, heartbeat_timeout, detach, start, .. } = self;
                crate::cluster::submit_run(session, &prepared, cluster.into(), heartbeat_timeout, detach, start.quiet)
            }
            _ => Err(flow_service::ServiceError::ClusterUnsupported.into()),
        }
    }
}

impl ResumeArgs {
    pub fn resume_run(self, session: &Session<'_>) -> Result {
        let run_id = self.run_id.resolve(session)?;
        if self.start.dry_run {
            let prepared = session.service.prepare_dry_resume(&run_id, self.settings.into())?;
            return print_dry_run(session, &prepared, &self.start.to_options());
        }
        let prepared = session.service.prepare_resume(&run_id, self.settings.into())?;
        print_warnings(&prepared.loaded.warnings);
        self.start.run_locally(session, &prepared)
    }
}

impl StartArgs {
    fn to_options(&self) -> StartOptions {
        let needs_plan = !self.quiet && Progress::is_terminal();
        StartOptions {
            rerun: self.rerun.clone(),
            on_change: self.on_change,
            no_cache: self.no_cache,
            needs_plan,
        }
    }

    fn run_locally(self, session: &Session<'_>, prepared: &PreparedRun) -> Result {
        supervise_run(session, prepared, &self.to_options(), self.quiet)
    }
}
