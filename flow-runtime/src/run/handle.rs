//! Watching and cancelling a run, or one of its tasks, from outside.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use flow_core::model::{RunStatus, TaskIndex, TaskMeta, TaskStatus, UnitIndex};

use super::error::RunError;
use super::events::Events;
use super::report::RunReport;
use crate::define::Marker;
use crate::executor::{RunPhase, SharedRun};

/// A run that has started. Await it for the result. Dropping it cancels the run.
///
/// ```
/// use flow_runtime::{RunStatus, TaskStatus, flow, task};
///
/// #[task]
/// async fn listen() { std::future::pending().await }
/// flow! { nightly { tasks: [listen] } }
///
/// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
/// let run = nightly().run().start()?;
/// let task = run.task::<listen>().unwrap();
/// assert!(task.cancel());
/// let report = run.await.unwrap_err().into_report()?;
/// assert_eq!((report.status(), task.status()), (RunStatus::Cancelled, TaskStatus::Cancelled));
/// # Ok(()) }
/// ```
#[must_use = "dropping the handle cancels the run"]
pub struct RunHandle {
    pub(super) run: Arc<SharedRun>,
    has_ended: bool,
}

impl RunHandle {
    pub(super) fn new(run: Arc<SharedRun>) -> Self {
        Self { run, has_ended: false }
    }

    /// The run's id.
    pub fn run_id(&self) -> &str {
        self.run.scope.identity.run_id()
    }

    /// The run's trace id: 32 hexadecimal digits.
    pub fn trace_id(&self) -> &str {
        self.run.scope.identity.trace_id()
    }

    /// The run's current status.
    pub fn status(&self) -> RunStatus {
        self.run.lock().get_status()
    }

    /// Cancels every task but those of `finally`. Returns whether there was anything left to cancel.
    pub fn cancel(&self) -> bool {
        self.run.update(|state| state.scheduler.handle_stop())
    }

    /// Every event of the run from its beginning, however late this is called.
    pub fn events(&self) -> Events {
        Events::new(self.run.clone())
    }

    /// A handle to the task `M`, if the flow has it.
    pub fn task<M: Marker>(&self) -> Option<TaskHandle> {
        let graph = &self.run.scope.graph;
        self.task_by_id(graph.get_id(graph.find_by_key(M::KEY.hash)?))
    }

    /// A handle to the task with this id, if the flow has it. `import_all[3]/load` exists once that item has started.
    pub fn task_by_id(&self, id: &str) -> Option<TaskHandle> {
        let scheduler = &self.run.lock().scheduler;
        let task = scheduler.find_by_id(id)?;
        Some(TaskHandle {
            run: self.run.clone(),
            node: scheduler.get_node_index(task),
            task,
            task_id: id.into(),
        })
    }
}

impl Future for RunHandle {
    type Output = Result<RunReport, RunError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        let mut state = self.run.lock();
        if state.phase != RunPhase::Finished {
            state.completion_waker = Some(cx.waker().clone());
            return Poll::Pending;
        }
        let report = RunReport::new(self.run.clone());
        let result = match (&state.interruption, state.get_journal_failure()) {
            (Some(cause), _) => Err(RunError::Interrupted(cause.clone(), report)),
            (None, Some(cause)) => Err(RunError::Journal(cause.clone(), report)),
            (None, None) if state.get_status() == RunStatus::Completed => Ok(report),
            (None, None) => Err(RunError::Incomplete(report)),
        };
        drop(state);
        self.has_ended = true;
        Poll::Ready(result)
    }
}

impl Drop for RunHandle {
    fn drop(&mut self) {
        if !self.has_ended {
            self.cancel();
        }
    }
}

impl fmt::Debug for RunHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunHandle").field("run_id", &self.run_id()).finish_non_exhaustive()
    }
}

/// One task in one run. It stays valid after the run has ended.
///
/// ```
/// use flow_runtime::{TaskStatus, flow, task};
///
/// #[task]
/// async fn load() {}
/// flow! { nightly { tasks: [load] } }
///
/// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
/// let run = nightly().run().start()?;
/// let task = run.task::<load>().unwrap();
/// run.await?;
/// let history: Vec<_> = task.metadata().status_history.iter().map(|change| change.status).collect();
/// assert_eq!(history, [TaskStatus::Pending, TaskStatus::Running, TaskStatus::Completed]);
/// assert!(!task.cancel());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct TaskHandle {
    run: Arc<SharedRun>,
    node: TaskIndex,
    task: UnitIndex,
    task_id: Arc<str>,
}

impl TaskHandle {
    /// Cancels the task. Returns `false` if it has ended or has been cancelled already.
    ///
    /// Its dependents treat it as failed. The rest of the run goes on.
    pub fn cancel(&self) -> bool {
        self.run.update(|state| state.scheduler.handle_cancel(self.task))
    }

    /// The task's current status.
    pub fn status(&self) -> TaskStatus {
        self.run.read_log(|reader| reader.get_status(self.task))
    }

    /// The task's description, with its history so far and the run's trace id.
    pub fn metadata(&self) -> TaskMeta {
        self.run.scope.describe_task(self.node, self.task, &self.task_id, &*self.run)
    }
}

impl fmt::Debug for TaskHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskHandle").field(&self.task_id).finish()
    }
}
