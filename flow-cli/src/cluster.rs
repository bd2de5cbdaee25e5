//! Signals and printing for `run --temporal` and `worker`.

use std::io;
use std::time::Duration;

use flow_runtime::Flow;
use flow_service::{ClusterAddress, Limits, PreparedRun, RunLocation, ServiceError};
use serde_json::json;
use tokio::runtime::Runtime;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::failure::{ExitCode, Result};
use crate::output::{print_note, print_warning, print_warnings};
use crate::session::Session;
use crate::signals::{Signals, exit_on_signal};
use crate::text::sanitize_line;

/// Submits a run and, unless `detach` is set, waits for it. The first signal cancels the run, and the
/// second stops the wait.
pub fn submit_run(
    session: &Session<'_>,
    prepared: &PreparedRun,
    address: ClusterAddress,
    heartbeat_timeout: Option<Duration>,
    detach: bool,
    quiet: bool,
) -> Result {
    prepared.check_not_local()?;
    let run_id = &prepared.run_id;
    let flow_name = prepared.loaded.flow.name();
    let runtime = Runtime::new()?;
    let run = session.call_prepare_hook(&runtime, prepared.loaded.create_run())?;
    let address = session.service.resolve_address(address)?;
    let cluster = runtime.block_on(address.connect(heartbeat_timeout))?;
    let mut signals = runtime.block_on(async { Signals::new() })?;
    let submitted = runtime.block_on(session.service.submit_run(&cluster, &address, prepared, run))?;
    if matches!(runtime.block_on(cluster.has_workers()), Ok(false)) {
        print_warning(&format!("no worker has the build id `{}`: the run waits for one", cluster.build_id()));
    }
    if detach {
        let document = json!({ "run_id": run_id, "flow": flow_name, "status": "running" });
        return session.output.print_result(document, || sanitize_line(run_id));
    }
    if !quiet {
        print_note(sanitize_line(&format!("{flow_name}: run {run_id}, on the cluster")));
    }
    let handle_signals = async {
        signals.receive_signal().await;
        print_note("cancelling; `finally` will still run. Press Ctrl-C again to stop waiting");
        cluster.cancel(run_id).await?;
        signals.receive_signal().await;
        Ok(None)
    };
    let result = runtime.block_on(async {
        tokio::select! {
            result = submitted.wait() => result.or_else(|error| error.into_report()).map(Some),
            result = handle_signals => result,
        }
    });
    let Some(report) = result.map_err(ServiceError::from)? else { return Ok(ExitCode::Cancelled) };
    exit_on_signal()?;
    print_warnings(report.warnings());
    session.print_own_run(&RunLocation::Cluster(address), run_id, false)?;
    Ok(report.status().into())
}

/// The first signal stops the worker from accepting tasks, and the second kills the running ones.
pub fn run_worker(session: &Session<'_>, address: ClusterAddress, limits: &Limits) -> Result {
    // The runtime's spans identify the task that a warning is about. The program may have its own subscriber.
    let filter =
        Targets::new().with_default(LevelFilter::WARN).with_target("flow_runtime", LevelFilter::INFO);
    _ = tracing_subscriber::fmt().with_ansi(false).with_writer(io::stderr).finish().with(filter).try_init();
    let runtime = Runtime::new()?;
    let empty_flow = Flow::builder().build().map_err(ServiceError::from)?;
    let template = limits.apply_to(session.call_prepare_hook(&runtime, empty_flow.run())?);
    let address = session.service.resolve_address(address)?;
    let result = runtime.block_on(async {
        let cluster = address.connect(None).await?;
        let worker = session.service.create_worker(&cluster, template)?;
        let mut stop_signals = Signals::new()?;
        let mut kill_signals = Signals::new()?;
        print_note(sanitize_line(&format!("working for the build `{}`", cluster.build_id())));
        let second_signal = async {
            kill_signals.receive_signal().await;
            print_note("taking no more tasks. Press Ctrl-C again to kill those that are running");
            kill_signals.receive_signal().await;
        };
        tokio::select! {
            result = worker.run_until(stop_signals.receive_signal()) => result.map_err(ServiceError::from)?,
            () = second_signal => return Ok(ExitCode::Cancelled),
        }
        Ok(ExitCode::Success)
    });
    runtime.shutdown_background();
    flow_files::kill_all();
    result
}
