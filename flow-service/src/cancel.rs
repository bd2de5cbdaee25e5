//! Cancels a run that another process owns, or that was interrupted.

use flow_store::{RunSummary, Store};

use crate::cancel_fifo::CancelRequest;
use crate::error::{Result, ServiceError};
use crate::location::RunLocation;
use crate::service::stop_orphans;

impl RunLocation {
    /// Cancels `run_id`, and waits until it ends if `wait` is set. Returns `None` if the run is still live.
    pub fn cancel_run(&self, run_id: &str, wait: bool) -> Result<Option<RunSummary>> {
        let (is_accepted, run) = match self {
            Self::Local(store) => {
                (cancel_local_run(store, run_id, wait)?, Some(store.run_without_tasks(run_id)?.run))
            }
            #[cfg(feature = "temporal")]
            Self::Cluster(address) => address.cancel_run(run_id, wait)?,
        };
        match run {
            Some(run) if !is_accepted => Err(if run.is_live() {
                ServiceError::NoCancelListener(run.run_id)
            } else if run.interrupted {
                ServiceError::InterruptedDuringCancel(run.run_id)
            } else {
                ServiceError::AlreadyEnded { run_id: run.run_id, status: run.status }
            }),
            run => Ok(run.filter(|run| !run.is_live())),
        }
    }
}

/// Returns whether the request took effect.
fn cancel_local_run(store: &Store, run_id: &str, wait: bool) -> Result<bool> {
    if store.run_without_tasks(run_id).is_ok_and(|record| record.run.interrupted) {
        return Ok(store.cancel_interrupted(run_id, || stop_orphans(store, run_id))?);
    }
    let Some(request) = CancelRequest::send(&store.run_folder(run_id))? else { return Ok(false) };
    if wait {
        request.wait_for_owner()?;
    }
    Ok(true)
}
