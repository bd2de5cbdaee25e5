//! Exit codes, and errors as the command line prints them.

use std::io;

use flow_runtime::{RunError, RunStatus, TaskError};
use flow_service::ServiceError;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug)]
pub enum ExitCode {
    Success = 0,
    Failed = 1,
    InvalidInput = 2,
    Cancelled = 130,
}

impl From<RunStatus> for ExitCode {
    fn from(status: RunStatus) -> Self {
        match status {
            RunStatus::Completed => Self::Success,
            RunStatus::Cancelled => Self::Cancelled,
            _ => Self::Failed,
        }
    }
}

/// Why a command failed. Serializes as the document that `--json` prints.
#[derive(Debug, Serialize)]
pub struct Failure {
    pub error: String,
    /// The individual errors in a flow file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problems: Option<Value>,
    #[serde(skip)]
    pub exit_code: ExitCode,
}

pub type Result<T = ExitCode> = std::result::Result<T, Failure>;

impl Failure {
    pub fn invalid_input(error: impl Into<String>) -> Self {
        Self { error: error.into(), problems: None, exit_code: ExitCode::InvalidInput }
    }
}

impl From<ServiceError> for Failure {
    /// Adds the flags that resolve the error.
    fn from(error: ServiceError) -> Self {
        let exit_code = if error.is_invalid_input() { ExitCode::InvalidInput } else { ExitCode::Failed };
        let problems =
            if let ServiceError::Load(error) = &error { Some(json!(error.problems())) } else { None };
        let error = match error {
            ServiceError::Store(error) => format!("{:#}", TaskError::new(error)),
            ServiceError::Run(RunError::Changed(_)) => {
                format!("{error}: add `--on-change rerun` or `--on-change keep`")
            }
            ServiceError::MissingStore { .. } => format!("{error}; name one with --store"),
            ServiceError::SourceMismatch { .. } => format!("{error}: use another --run-id or --store"),
            ServiceError::LocalRun(_) => format!("{error}: omit --temporal, or use another --run-id"),
            ServiceError::UnknownParam { suggestion: Some(ref name), .. }
            | ServiceError::UnknownFlow { suggestion: Some(ref name), .. }
            | ServiceError::UnknownTask { suggestion: Some(ref name), .. } => {
                format!("{error}; did you mean `{name}`?")
            }
            ServiceError::UnknownParam { .. } => format!("{error}; add it to the file's `params`"),
            ServiceError::UnknownTask { .. } => format!("{error}; `show` lists its tasks"),
            _ => error.to_string(),
        };
        Self { error, problems, exit_code }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        ServiceError::Io(error).into()
    }
}
