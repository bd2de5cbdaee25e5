//! Finds a run in the store or on a cluster, and reads its record.

use flow_core::model::ExactJson;
use flow_files::RunFolder;
use flow_store::internal::{OutputSource, RunJournal};
use flow_store::{RunRecord, RunSummary, Store};

use crate::cluster::address::ClusterAddress;
use crate::error::Result;
use crate::report;
use crate::service::Service;

/// Where the record of a run is.
pub enum RunLocation {
    /// In a store on this machine.
    Local(Store),
    /// On a cluster.
    #[cfg(feature = "temporal")]
    Cluster(ClusterAddress),
}

impl Service {
    /// The cluster at `address` if given, else the cluster that `run_id` was submitted to, else the store.
    pub fn locate_run(&self, run_id: &str, address: ClusterAddress) -> Result<RunLocation> {
        match if address.temporal.is_some() { Some(address) } else { self.read_submission(run_id)? } {
            None => Ok(RunLocation::Local(self.open_store_for_run(run_id)?)),
            #[cfg(feature = "temporal")]
            Some(address) => Ok(RunLocation::Cluster(self.resolve_address(address)?)),
            #[cfg(not(feature = "temporal"))]
            Some(_) => Err(crate::error::ServiceError::ClusterUnsupported),
        }
    }
}

impl RunLocation {
    /// Whether the run is in a store, from which it can be resumed.
    pub fn is_local(&self) -> bool {
        matches!(self, Self::Local(_))
    }

    /// The record of `run_id`, in which every output is null.
    pub fn read_record(&self, run_id: &str) -> Result<RunRecord> {
        self.read_record_with(run_id, |_, _| Ok(ExactJson::Null))
    }

    /// Renders `run_id` as a self-contained HTML page. Only a local run's page includes logs.
    pub fn render_report(&self, run_id: &str) -> Result<String> {
        let run_directory = match self {
            Self::Local(store) => Some(RunFolder::new(store.run_folder(run_id))),
            #[cfg(feature = "temporal")]
            Self::Cluster(_) => None,
        };
        let record = self.read_record_with(run_id, |outputs, index| {
            Ok(report::truncate_output(outputs.read_json(index)?))
        })?;
        Ok(report::render_page(&record, run_directory.as_ref())?)
    }

    fn read_record_with(
        &self,
        run_id: &str,
        load_output: fn(&dyn OutputSource, usize) -> Result<ExactJson>,
    ) -> Result<RunRecord> {
        let mut record = self.read_journal(run_id, |journal, outputs| {
            journal.into_record(|index| load_output(outputs, index))
        })?;
        record.run = self.check_owner(record.run)?;
        Ok(record)
    }

    /// Calls `read` with one consistent state of `run_id`.
    pub(crate) fn read_journal<T>(
        &self,
        run_id: &str,
        read: impl FnOnce(RunJournal, &dyn OutputSource) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Local(store) => store.read_journal(run_id, true, read)?,
            #[cfg(feature = "temporal")]
            Self::Cluster(address) => {
                let (journal, outputs) = address.fetch_journal(run_id)?;
                read(journal, &outputs)
            }
        }
    }

    /// Marks `run` as interrupted if it is a local run that has not ended and has no owner.
    pub(crate) fn check_owner(&self, run: RunSummary) -> Result<RunSummary> {
        match self {
            Self::Local(store) => Ok(store.check_owner(run)?),
            #[cfg(feature = "temporal")]
            Self::Cluster(_) => Ok(run),
        }
    }
}
