//! What an attempt asks of whatever runs it.

use std::sync::Arc;

use flow_core::codec::OutputType;
use flow_core::model::{Reason, RunStatus, StatusChange, TaskIndex, TaskStatus, UnitIndex};
use flow_core::view::TaskReport;

use super::state::AttemptState;

/// The changing part of a run, as an attempt sees it. The local executor and a cluster worker implement it.
pub trait AttemptEnvironment: Send + Sync {
    fn get_output_type(&self, node: TaskIndex) -> OutputType;

    /// How many times `task` was restarted with a new idempotency key.
    fn get_generation(&self, task: UnitIndex) -> u32;

    /// As `get_generation`, for each `for_each` call around `task`. Such a restart replaces the call's instances.
    fn list_call_generations(&self, _task: UnitIndex) -> Vec<u32> {
        Vec::new()
    }

    /// How many times the item `unit` alone was restarted with a new idempotency key.
    fn get_item_generation(&self, _unit: UnitIndex) -> u32 {
        0
    }

    fn get_granted_cores(&self, node: TaskIndex) -> usize;

    /// The current status of a parent of the attempt's task.
    fn get_parent_status(&self, parent: UnitIndex) -> (TaskStatus, Option<Reason>);

    fn list_status_changes(&self, task: UnitIndex) -> Vec<StatusChange>;

    fn list_failures(&self) -> Vec<TaskReport>;

    /// As `Context::run_status`.
    fn get_run_status(&self, task: UnitIndex) -> RunStatus;

    /// The state of the running attempt of `unit`.
    fn get_attempt_state(&self, unit: UnitIndex) -> Arc<AttemptState>;

    /// Fires overdue timers, which a task that computes without awaiting may be blocking.
    fn fire_due_timers(self: Arc<Self>) {}
}
