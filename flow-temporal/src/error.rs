//! The errors of cluster operations.

use std::fmt;

use flow_runtime::{BoxError, RunError, RunReport, TaskError};

/// A run that did not complete, or a cluster that could not be used.
///
/// `{}` and `{:?}` print the same text, so returning the error from `main` gives a readable message.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// The run was refused, failed or was cancelled, as on one machine.
    #[error(transparent)]
    Run(#[from] RunError),
    /// Temporal has no run with this id, or its retention period has ended.
    #[error("the cluster has no run `{0}`")]
    NoSuchRun(String),
    /// Temporal or the object store failed, or a setting is invalid.
    #[error("{0}")]
    Unusable(String),
}

impl ClusterError {
    /// The report of a run that failed or was cancelled; or else this error.
    ///
    /// # Errors
    /// If the run did not start, or its result could not be read.
    pub fn into_report(self) -> Result<RunReport, Self> {
        match self {
            Self::Run(error) => Ok(error.into_report()?),
            other => Err(other),
        }
    }

    pub(crate) fn with_cause(message: impl fmt::Display, cause: impl Into<BoxError>) -> Self {
        Self::Unusable(format!("{message}: {:#}", TaskError::from(cause.into())))
    }
}

impl fmt::Debug for ClusterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Why a cluster does not start a run. Callers see the message in `RunError::Refused`.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ClusterRefusal {
    #[error("a run on a cluster cannot have stubs, or be resumed")]
    StubOrResume,
    #[error("a run on a cluster cannot be resumed, so it takes no `journal` or `on_change`")]
    JournalSetting,
    #[error("the output of `{0}` is `transient`, so it cannot be sent to another worker")]
    TransientOutput(String),
    #[error("`{task_id}` has `{option}`, which a cluster does not support: run this flow locally")]
    UnsupportedOption { task_id: String, option: &'static str },
    #[error("the params cannot be sent: {0}")]
    UnencodableParams(serde_json::Error),
    #[error("the cluster has a run `{run_id}` already, {difference}")]
    Conflict { run_id: String, difference: &'static str },
    #[error("the worker has no flow `{0}`")]
    UnknownFlow(String),
    #[error("the worker's flow `{0}` is not the one that was submitted")]
    FingerprintMismatch(String),
    #[error("the worker's `{0}` is not the one that was submitted")]
    SourceMismatch(String),
    #[error("the worker has no loader for `{0}`")]
    NoLoader(String),
    #[error("the worker cannot load `{0}`: {1:#}")]
    LoadFailure(String, TaskError),
    /// A refusal that a local run could also have.
    #[error(transparent)]
    Planning(#[from] flow_core::planning::Refusal),
}

impl From<ClusterRefusal> for ClusterError {
    fn from(refusal: ClusterRefusal) -> Self {
        RunError::Refused(refusal.to_string()).into()
    }
}
