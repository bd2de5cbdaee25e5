//! Why a flow was rejected.

use std::{error, fmt};

/// Why a flow was rejected. It prints one line for each [`Problem`].
///
/// ```
/// let mut flow = flow_runtime::Flow::builder();
/// flow.task("load").depends_on("extract").run(async |()| Ok(()));
/// let error = flow.build().unwrap_err();
/// assert_eq!(error.problems()[0].task_id.as_deref(), Some("load"));
/// assert!(error.to_string().contains("`extract`, which is not in this flow"));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct FlowError {
    pub(super) problems: Vec<Problem>,
}

/// One error in a flow's definition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The task that the error belongs to, if any.
    pub task_id: Option<String>,
    /// The cause, and how to fix it.
    pub message: String,
}

/// Returns an error with one problem, which belongs to no task.
pub fn make_flow_error(message: String) -> FlowError {
    FlowError { problems: vec![Problem { task_id: None, message }] }
}

impl FlowError {
    /// The problems. The validator reports at most 32.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }
}

impl fmt::Display for FlowError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<&str> = self.problems.iter().map(|problem| problem.message.as_str()).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl fmt::Debug for FlowError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl error::Error for FlowError {}
