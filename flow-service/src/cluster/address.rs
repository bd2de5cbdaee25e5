//! Which cluster has a run. A build without the `temporal` feature needs this to report what it lacks.

use std::path::PathBuf;
use std::time::SystemTime;
use std::{fs, io};

use flow_store::Store;
use serde::{Deserialize, Serialize};

use crate::error::{Result, ServiceError};
use crate::service::Service;

/// The subdirectory of the store that has the [`Submission`] of each submitted run.
pub const SUBMISSIONS_DIRECTORY: &str = "submitted";

/// How to connect to a cluster.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClusterAddress {
    /// The Temporal server, as `HOST:PORT`. `None` means no cluster.
    pub temporal: Option<String>,
    /// The directory or URL for large outputs. The default is `objects` in the store.
    pub objects: Option<String>,
    /// The build id of the workers. The default is a checksum of this program.
    pub build_id: Option<String>,
}

/// The record of a run that was submitted to a cluster.
#[derive(Serialize, Deserialize)]
pub struct Submission {
    #[serde(flatten)]
    pub address: ClusterAddress,
    /// `None` if an earlier release submitted the run.
    pub run_id: Option<String>,
}

impl Service {
    /// The time and the run id of each submission.
    pub(crate) fn list_submissions(&self) -> Result<Vec<(SystemTime, String)>> {
        let entries = match fs::read_dir(self.store_path.join(SUBMISSIONS_DIRECTORY)) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(Vec::new());
            }
            entries => entries?,
        };
        let mut submissions = Vec::new();
        for entry in entries {
            let entry = entry?;
            // Another process may still be writing the file.
            if let Ok(Submission { run_id: Some(run_id), .. }) =
                serde_json::from_slice(&fs::read(entry.path())?)
            {
                submissions.push((entry.metadata()?.modified()?, run_id));
            }
        }
        Ok(submissions)
    }

    /// The cluster that `run_id` was submitted to, unless the store has a local run with that id.
    pub(crate) fn read_submission(&self, run_id: &str) -> Result<Option<ClusterAddress>> {
        let Some(store) = self.open_existing_store()? else { return Ok(None) };
        match fs::read(self.get_run_path(&store, SUBMISSIONS_DIRECTORY, run_id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            _ if store.run_without_tasks(run_id).is_ok() => Ok(None),
            json => serde_json::from_slice(&json?).map_err(ServiceError::InvalidRecord),
        }
    }

    /// The path for `run_id` in `subdirectory` of the store. The file name is a hash, so any id is safe.
    pub(crate) fn get_run_path(&self, store: &Store, subdirectory: &str, run_id: &str) -> PathBuf {
        let run_directory = store.run_folder(run_id);
        self.store_path.join(subdirectory).join(run_directory.file_name().expect("the name is a hash"))
    }
}
