//! Why awaiting a run gave no completed report.

use std::{error, fmt};

use flow_core::graph::FlowError;
use flow_core::model::TaskError;
use flow_core::planning::{ChangedTasks, Refusal};

use super::report::RunReport;

/// A run that did not complete, or that could not start.
///
/// It prints the same with `{}` and `{:?}`, so returning it from `main` gives a readable message.
///
/// ```
/// use flow_runtime::{Flow, RunError};
///
/// # #[tokio::main] async fn main() -> Result<(), RunError> {
/// let mut flow = Flow::builder();
/// flow.task("load").run(async |()| Err::<(), _>("no rows".into()));
/// let flow = flow.build()?;
/// assert!(matches!(flow.run().pool("db", 1).await, Err(RunError::Refused(_))));
///
/// let failures = flow.run().await.or_else(RunError::into_report)?.failures();
/// assert_eq!(failures[0].error.as_ref().unwrap().to_string(), "no rows");
/// # Ok(()) }
/// ```
#[non_exhaustive]
pub enum RunError {
    /// No task started: some `State` is missing, the params do not fit, or a task asks for more than exists.
    Refused(String),
    /// The run failed or was cancelled.
    Incomplete(RunReport),
    /// No task started, because these tasks, which completed or have completed items, have changed.
    /// Choose a policy with [`Run::on_change`](crate::Run::on_change).
    Changed(ChangedTasks),
    /// The journal could not be written, so the run was stopped. It can be resumed. The report shows
    /// what was recorded.
    Journal(TaskError, RunReport),
    /// The run could not go on: its tokio runtime was shut down, or has no timers. With a journal it
    /// resumes as after a crash.
    Interrupted(TaskError, RunReport),
}

impl RunError {
    /// The report, if the run started.
    pub fn report(&self) -> Option<&RunReport> {
        match self {
            Self::Incomplete(report) | Self::Journal(_, report) | Self::Interrupted(_, report) => {
                Some(report)
            }
            _ => None,
        }
    }

    /// The report of a run that failed or was cancelled; or else this error.
    ///
    /// # Errors
    /// If the run did not start, its journal failed, or it was interrupted.
    pub fn into_report(self) -> Result<RunReport, Self> {
        match self {
            Self::Incomplete(report) => Ok(report),
            other => Err(other),
        }
    }
}

impl From<Refusal> for RunError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Changed(tasks) => Self::Changed(tasks),
            refusal => Self::Refused(refusal.to_string()),
        }
    }
}

impl From<FlowError> for RunError {
    fn from(error: FlowError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(message) => write!(f, "the run cannot start: {message}"),
            Self::Incomplete(report) => f.write_str(&report.format_text(None)),
            Self::Changed(tasks) => write!(
                f,
                "the run cannot be resumed: {tasks}. Choose whether to rerun what changed or to keep its result"
            ),
            Self::Journal(cause, report) => {
                write!(f, "the run {} was stopped, because its journal failed: {cause:#}", report.run_id())
            }
            Self::Interrupted(cause, report) => {
                write!(f, "the run {} was interrupted: {cause:#}", report.run_id())
            }
        }
    }
}

impl fmt::Debug for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl error::Error for RunError {}
