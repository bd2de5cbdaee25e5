//! Expands the run id `latest`.

use flow_store::{Query, StoreError};

use crate::cluster::address::ClusterAddress;
use crate::error::{Result, ServiceError};
use crate::service::Service;

/// Stands for the id of the newest run, unless a run has this id.
pub const LATEST: &str = "latest";

/// The run that an id refers to.
#[derive(Debug)]
#[non_exhaustive]
pub struct ResolvedRunId {
    /// The stored id.
    pub run_id: String,
    /// The newest run's id, if [`LATEST`] was given and is the id of an older run.
    pub shadowed_id: Option<String>,
}

impl Service {
    /// Expands [`LATEST`] to the id of the run that was started or submitted last, and returns any other id as it
    /// is. If `address` names a cluster, local runs do not count.
    pub fn resolve_run_id(&self, run_id: &str, address: &ClusterAddress) -> Result<ResolvedRunId> {
        let literal = ResolvedRunId { run_id: run_id.to_owned(), shadowed_id: None };
        if run_id != LATEST {
            return Ok(literal);
        }
        let mut candidates = self.list_submissions()?;
        let mut has_literal = candidates.iter().any(|(_, run_id)| run_id == LATEST);
        if address.temporal.is_none() {
            let store = self.open_store_for_run(LATEST)?;
            let newest = store.runs(&Query { limit: Some(1), ..Query::default() })?;
            candidates.extend(newest.into_iter().map(|run| (run.started_at, run.run_id)));
            has_literal |= !matches!(store.run_without_tasks(LATEST), Err(StoreError::NoSuchRun(_)));
        }
        match candidates.into_iter().max() {
            Some((_, run_id)) if has_literal => {
                Ok(ResolvedRunId { shadowed_id: Some(run_id).filter(|run_id| run_id != LATEST), ..literal })
            }
            Some((_, run_id)) => Ok(ResolvedRunId { run_id, shadowed_id: None }),
            // Another machine may have submitted a run with this id.
            None if address.temporal.is_some() => Ok(literal),
            None => Err(ServiceError::NoRuns(self.store_path.clone())),
        }
    }
}
