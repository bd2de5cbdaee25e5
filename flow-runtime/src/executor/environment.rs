//! The local executor as the environment of its attempts.

use std::sync::Arc;

use flow_core::codec::OutputType;
use flow_core::model::{Reason, RunStatus, StatusChange, TaskIndex, TaskStatus, UnitIndex};
use flow_core::scheduler::CORES;
use flow_core::view::TaskReport;

use super::shared_run::SharedRun;
use crate::attempt::{AttemptEnvironment, AttemptState};

impl AttemptEnvironment for SharedRun {
    fn get_output_type(&self, node: TaskIndex) -> OutputType {
        self.flow.program.get_output_type(node)
    }

    fn get_generation(&self, task: UnitIndex) -> u32 {
        self.lock().scheduler.get_generation(task)
    }

    fn list_call_generations(&self, task: UnitIndex) -> Vec<u32> {
        let scheduler = &self.state.lock_spinning().scheduler;
        let items = scheduler.iter_containers(task).filter_map(|unit| scheduler.get_unit(unit).as_item());
        items.map(|(call, _)| scheduler.get_generation(call)).collect()
    }

    fn get_item_generation(&self, unit: UnitIndex) -> u32 {
        self.lock().scheduler.get_generation(unit)
    }

    fn get_granted_cores(&self, node: TaskIndex) -> usize {
        self.lock().scheduler.get_allocation(node, CORES) as usize
    }

    fn get_parent_status(&self, parent: UnitIndex) -> (TaskStatus, Option<Reason>) {
        let unit = *self.lock().scheduler.get_unit(parent);
        (unit.status, unit.reason)
    }

    fn list_status_changes(&self, task: UnitIndex) -> Vec<StatusChange> {
        self.read_log(|reader| reader.list_status_changes(task))
    }

    fn list_failures(&self) -> Vec<TaskReport> {
        let mut state = self.lock();
        state.scheduler.update_tolerated();
        // A condition runs before the journal has committed the failure that triggered it.
        let log_len = state.scheduler.log.entries.len();
        state.create_reader(&self.scope, log_len).list_failures()
    }

    fn get_run_status(&self, task: UnitIndex) -> RunStatus {
        self.lock().scheduler.predict_flow_status(task)
    }

    fn get_attempt_state(&self, unit: UnitIndex) -> Arc<AttemptState> {
        self.state.lock_spinning().get_attempt_state(unit)
    }

    fn fire_due_timers(self: Arc<Self>) {
        self.fire_overdue_timers();
    }
}
