//! The arguments and the refusal of a resume.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::journal::OnChange;
use crate::model::time::Nanos;
use crate::model::{RunStatus, UnitIndex};

/// How a task differs from its stored fingerprint.
#[derive(Clone, Copy, PartialEq)]
pub enum TaskChange {
    /// Nothing changed.
    Same,
    /// The code, a setting or a file changed, or the version of a task without items.
    Code,
    /// The version of a `for_each` task changed.
    Version,
    /// The params or the dependencies changed.
    Inputs,
    /// The task was not in the flow when the run was last opened.
    Absent,
}

/// The arguments of `Scheduler::resume`.
pub struct ResumeOptions {
    /// The time of the resume.
    pub now: Nanos,
    /// The stored result of the run. `None` if the run was interrupted.
    pub stored_status: Option<RunStatus>,
    /// The units whose failure the stored run tolerated.
    pub tolerated: BTreeSet<UnitIndex>,
    /// The change of each task that has one.
    pub changes: BTreeMap<UnitIndex, TaskChange>,
    /// The tasks to restart, whatever their status.
    pub rerun: Vec<UnitIndex>,
    /// The items to restart, whatever their status. The other items of their tasks are kept.
    pub rerun_items: Vec<UnitIndex>,
    /// The policy for completed tasks that have changed.
    pub on_change: OnChange,
}

/// A task whose result, or that of a completed item, may be out of date.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StaleTask {
    /// The task.
    pub task: UnitIndex,
    /// A `finally` task with a plain dependency on `task`, which may have removed what an unfinished task needs.
    pub possible_teardown: Option<UnitIndex>,
}

impl ResumeOptions {
    /// The options for an interrupted run in which nothing has changed.
    pub fn new(now: Nanos, on_change: OnChange) -> Self {
        Self {
            now,
            stored_status: None,
            tolerated: BTreeSet::new(),
            changes: BTreeMap::new(),
            rerun: Vec::new(),
            rerun_items: Vec::new(),
            on_change,
        }
    }

    /// Returns the change of `task`.
    pub fn get_change(&self, task: UnitIndex) -> TaskChange {
        self.changes.get(&task).copied().unwrap_or(TaskChange::Same)
    }
}
