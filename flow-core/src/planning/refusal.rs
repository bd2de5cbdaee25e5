//! Why a run cannot start.

use std::{error, fmt};

use super::changed_tasks::ChangedTasks;
use crate::graph::FlowError;
use crate::model::{BoxError, TaskError};

/// Why no task was started. Authors see its message in `RunError::Refused`.
#[derive(Debug)]
#[allow(missing_docs, reason = "the message of each variant describes it")]
pub enum Refusal {
    UnknownPool {
        flow: String,
        pool: String,
    },
    ExclusivePool {
        pool: String,
    },
    PoolSizeConflict {
        pool: String,
        size: u64,
        live_size: u64,
    },
    InvalidBandwidth,
    ExcessRequest {
        task_id: String,
        request: String,
        limit: u64,
    },
    /// One line for each missing `State` or invalid param.
    UnmetRequirements(Vec<String>),
    StubOfFlow {
        task_id: String,
    },
    StubTypeMismatch {
        task_id: String,
        actual: &'static str,
        expected: &'static str,
    },
    ResumeWithoutJournal,
    SettingWithoutJournal,
    CacheWithoutStore {
        task_id: String,
    },
    NoSuchRun {
        run_id: String,
    },
    OtherFlow {
        run_id: String,
        stored_flow: String,
        flow: String,
    },
    UnselectedRerun {
        task_id: String,
    },
    InvalidItemRerun {
        task_id: String,
        index: String,
        problem: String,
    },
    KeptCallChanged {
        task_id: String,
        setting: &'static str,
    },
    Unstorable {
        subject: &'static str,
        cause: serde_json::Error,
    },
    /// It becomes `RunError::Changed`.
    Changed(ChangedTasks),
    ConfiguredAfterPoll,
    AlreadyRefused,
    Flow(FlowError),
    RerunInNewRun {
        task_id: String,
        run_id: String,
    },
    /// The journal or the tokio runtime failed.
    External(TaskError),
}

impl From<FlowError> for Refusal {
    fn from(error: FlowError) -> Self {
        Self::Flow(error)
    }
}

impl From<BoxError> for Refusal {
    fn from(error: BoxError) -> Self {
        Self::External(error.into())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownPool { flow, pool } => write!(f, "the flow `{flow}` has no pool `{pool}`"),
            Self::ExclusivePool { pool } => {
                write!(f, "the pool `{pool}` must stay at 1: it keeps apart tasks that write files")
            }
            Self::PoolSizeConflict { pool, size, live_size } => write!(
                f,
                "this flow gives the pool `{pool}` a size of {size}, and a live run on this runner gave it \
                 {live_size}: make them agree, or set the size on the runner"
            ),
            Self::InvalidBandwidth => f.write_str("`bandwidth` must be above zero"),
            Self::ExcessRequest { task_id, request, limit } => {
                write!(f, "`{task_id}` asks for {request}, and the limit is {limit}")
            }
            Self::UnmetRequirements(lines) => f.write_str(&lines.join("\n")),
            Self::StubOfFlow { task_id } => write!(f, "`{task_id}` is a flow: stub its tasks"),
            Self::StubTypeMismatch { task_id, actual, expected } => {
                write!(f, "the stub for `{task_id}` returns `{actual}`, not `{expected}`")
            }
            Self::ResumeWithoutJournal => f.write_str("only a run with a journal can be resumed"),
            Self::SettingWithoutJournal => f.write_str("`on_change` and `extra` require a journal"),
            Self::CacheWithoutStore { task_id } => write!(
                f,
                "`{task_id}` has `cache`, which needs a store: give the run one with `.journal(store)`, \
                 or run every task with `.no_cache()`"
            ),
            Self::RerunInNewRun { task_id, run_id } => write!(
                f,
                "cannot rerun `{task_id}`: there is no run `{run_id}` to resume, and no task with that id has `cache`"
            ),
            Self::NoSuchRun { run_id } => write!(f, "the journal has no run `{run_id}` to resume"),
            Self::OtherFlow { run_id, stored_flow, flow } => {
                write!(f, "the run `{run_id}` is of the flow `{stored_flow}`, not `{flow}`")
            }
            Self::UnselectedRerun { task_id } => write!(
                f,
                "`{task_id}` cannot be rerun, because the run's selection excludes it: select it with `only`"
            ),
            Self::KeptCallChanged { task_id, setting } => write!(
                f,
                "the result of the call `{task_id}` cannot be kept, because its `{setting}` changed: \
                 rerun that call, or restore its `{setting}`"
            ),
            Self::InvalidItemRerun { task_id, index, problem } => {
                write!(f, "`{task_id}[{index}]` cannot be rerun: {problem}")
            }
            Self::Unstorable { subject, cause } => write!(f, "the {subject} cannot be stored: {cause}"),
            Self::Changed(tasks) => tasks.fmt(f),
            Self::ConfiguredAfterPoll => f.write_str("it was configured after it was polled"),
            Self::AlreadyRefused => f.write_str("it was already refused"),
            Self::Flow(error) => error.fmt(f),
            Self::External(error) => write!(f, "{error:#}"),
        }
    }
}

impl error::Error for Refusal {}
