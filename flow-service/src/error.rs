//! The errors of all operations.

use std::io;
use std::path::PathBuf;

use flow_files::LoadError;
use flow_runtime::{FlowError, RunError, RunStatus};
use flow_store::StoreError;

pub type Result<T> = std::result::Result<T, ServiceError>;

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the message of each variant documents it")]
pub enum ServiceError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Flow(#[from] FlowError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[cfg(feature = "temporal")]
    #[error(transparent)]
    Cluster(flow_temporal::ClusterError),
    #[error("the run's record cannot be read: {0}")]
    InvalidRecord(serde_json::Error),
    #[error("the path {} cannot be stored: it is not UTF-8", .0.display())]
    NonUtf8Path(PathBuf),
    #[error("there is no run `{run_id}`: {} is not a store", path.display())]
    MissingStore { run_id: String, path: PathBuf },
    #[error("the run `{run_id}` belongs to {owner}")]
    SourceMismatch { run_id: String, owner: String },
    #[error(
        "the selection would record {count} unfinished task(s) of the run `{run_id}` as skipped, \
         such as `{task_id}`: select those too, or start a new run"
    )]
    UnfinishedTasksExcluded { run_id: String, task_id: String, count: usize },
    #[error("{flow} declares no param `{name}`")]
    UnknownParam { flow: String, name: String, suggestion: Option<String> },
    #[error("{location}: {message}")]
    InvalidFileParam { location: String, message: String },
    #[error("the param `{0}` cannot be set: its parent is not an object")]
    ParentNotObject(String),
    #[error("the run `{run_id}` has no task `{task_id}`")]
    UnknownTask { run_id: String, task_id: String, suggestion: Option<String> },
    #[error("`{task_id}` of the run `{run_id}` is not awaiting approval: {cause}")]
    NotAwaitingApproval { run_id: String, task_id: String, cause: String },
    #[error("`{unit_name}` of the run `{run_id}` has no output to show: {cause}")]
    NoOutput { run_id: String, unit_name: String, cause: String },
    #[error("there is no latest run: the store {} has no runs", .0.display())]
    NoRuns(PathBuf),
    #[error("no flow `{name}` is in this program, which has: {}", names.join(", "))]
    UnknownFlow { name: String, names: Vec<String>, suggestion: Option<String> },
    #[error("this program has more than one flow called `{0}`: set another name with `FlowBuilder::name`")]
    DuplicateFlow(String),
    #[error("the run `{0}` is owned by a program that does not listen for `cancel`: stop that program")]
    NoCancelListener(String),
    #[error("the run `{0}` was interrupted during the request: cancel it again to stop its orphans")]
    InterruptedDuringCancel(String),
    #[error("the run `{run_id}` is not live: it has ended as {status}")]
    AlreadyEnded { run_id: String, status: RunStatus },
    #[error("the run `{0}` is local, so a cluster cannot resume it")]
    LocalRun(String),
    #[error("this program cannot use a cluster: build it with the `temporal` feature of flow-cli")]
    ClusterUnsupported,
}

impl ServiceError {
    /// Attributes the error to the entry of a params file at `location`.
    pub(crate) fn add_location(self, location: &str) -> Self {
        let message = match &self {
            Self::UnknownParam { suggestion: Some(name), .. } => format!("{self}; did you mean `{name}`?"),
            _ => self.to_string(),
        };
        Self::InvalidFileParam { location: location.to_owned(), message }
    }

    /// Whether the request caused the error, as opposed to the system.
    pub fn is_invalid_input(&self) -> bool {
        match self {
            Self::Run(error) => matches!(error, RunError::Changed(_) | RunError::Refused(_)),
            #[cfg(feature = "temporal")]
            Self::Cluster(error) => matches!(error, flow_temporal::ClusterError::NoSuchRun(_)),
            _ => !matches!(self, Self::Io(_) | Self::InvalidRecord(_)),
        }
    }
}

impl From<serde_json::Error> for ServiceError {
    fn from(error: serde_json::Error) -> Self {
        Self::InvalidRecord(error)
    }
}

#[cfg(feature = "temporal")]
impl From<flow_temporal::ClusterError> for ServiceError {
    fn from(error: flow_temporal::ClusterError) -> Self {
        match error {
            flow_temporal::ClusterError::Run(error) => Self::Run(error),
            error => Self::Cluster(error),
        }
    }
}
