//! Starts a local run, shows its progress, handles signals and prints its result.

use std::mem;
use std::time::SystemTime;

use flow_runtime::RunReport;
use flow_runtime::internal::has_approval;
use flow_service::{ActiveRun, PreparedRun, RunLocation, StartOptions};
use tokio::runtime::Runtime;

use crate::failure::{ExitCode, Result};
use crate::logging::install_logging;
use crate::output::print_warnings;
use crate::progress::Progress;
use crate::session::Session;
use crate::signals::{Signals, exit_on_signal};
use crate::text::sanitize_line;

pub fn supervise_run(
    session: &Session<'_>,
    prepared: &PreparedRun,
    options: &StartOptions,
    quiet: bool,
) -> Result {
    let runtime = Runtime::new()?;
    let run = session.call_prepare_hook(&runtime, prepared.loaded.create_run())?;
    install_logging();
    let signals = runtime.block_on(async { Signals::new() })?;
    let started_at = SystemTime::now();
    let mut active = runtime.block_on(prepared.start(run, options))?;
    print_warnings(&active.warnings);
    let title = sanitize_line(&format!("{}: run {}", prepared.loaded.flow.name(), prepared.run_id));
    let commands = session.get_commands();
    let run_id = prepared.run_id.clone();
    let format_hints = move |names: &[String]| commands.format_approval_hints(&run_id, names);
    // Even a quiet run must say that it waits for a person.
    let progress = (!quiet || has_approval(&prepared.loaded.flow)).then(|| {
        let title = (!quiet).then_some(title);
        Progress::start(title, active.handle.events(), started_at, active.plan.take(), format_hints)
    });
    let result = runtime.block_on(wait_for_run(active, signals, progress.as_ref()));

    // Does not wait for blocking tasks. Precedes `kill_all`, so that a killed task cannot start `finally`.
    runtime.shutdown_background();
    if result.is_none() {
        flow_files::kill_all();
    }
    exit_on_signal()?;
    progress.into_iter().for_each(Progress::finish);

    let report = result.transpose()?;
    report.iter().for_each(|report| print_warnings(report.warnings()));
    session.print_own_run(&RunLocation::Local(prepared.store.clone()), &prepared.run_id, report.is_none())?;
    Ok(report.map_or(ExitCode::Cancelled, |report| report.status().into()))
}

/// The first signal cancels the run. Returns `None` at the second.
async fn wait_for_run(
    mut active: ActiveRun,
    mut signals: Signals,
    progress: Option<&Progress>,
) -> Option<Result<RunReport>> {
    let show_notice = |notice| progress.iter().for_each(|progress| progress.show_notice(notice));
    let mut is_cancelling = false;
    loop {
        tokio::select! {
            result = active.wait_for_report(|| show_notice("cancelling, as another process asked")) => {
                return Some(result.map_err(Into::into));
            }
            () = signals.receive_signal() => {}
        }
        if mem::replace(&mut is_cancelling, true) {
            return None;
        }
        active.handle.cancel();
        show_notice("cancelling; press Ctrl-C again to kill, without `finally`");
    }
}
