//! The run that a report reads.

use std::sync::Arc;

use flow_core::codec::Value;
use flow_core::model::{RunStatus, TaskError, TaskStatus, UnitIndex};
use flow_core::view::LogReader;

use crate::attempt::{RunIdentity, RunValues, SharedOutput};
use crate::define::Flow;
use crate::durable::OutputSource;
use crate::executor::SharedRun;

/// A run that has ended, in this process or on a cluster.
#[allow(missing_docs)]
pub trait ReportSource: Send + Sync {
    fn get_flow(&self) -> &Flow;
    fn get_identity(&self) -> &RunIdentity;
    fn get_status(&self) -> RunStatus;
    fn get_warnings(&self) -> &[String];
    /// Calls `visit` once, with the part of the log that observers may see.
    fn visit_log(&self, visit: &mut dyn FnMut(&LogReader<'_>));
    /// Returns `None` unless `task` completed and its output was kept. The list of a `for_each` call has taken that
    /// of each instance.
    fn load_output(&self, task: UnitIndex) -> Result<Option<&Value>, TaskError>;
    fn mask_secrets(&self, json: String) -> String;
}

impl ReportSource for SharedRun {
    fn get_flow(&self) -> &Flow {
        &self.flow
    }

    fn get_identity(&self) -> &RunIdentity {
        &self.scope.identity
    }

    fn get_status(&self) -> RunStatus {
        self.lock().get_status()
    }

    fn get_warnings(&self) -> &[String] {
        &self.warnings
    }

    fn visit_log(&self, visit: &mut dyn FnMut(&LogReader<'_>)) {
        self.read_log(visit);
    }

    fn load_output(&self, task: UnitIndex) -> Result<Option<&Value>, TaskError> {
        let mut state = self.lock();
        let visible_len = state.get_visible_len();
        if self.archive.is_some()
            && state.create_reader(&self.scope, visible_len).get_status(task) != TaskStatus::Completed
        {
            return Ok(None);
        }
        let scheduler = &state.scheduler;
        if scheduler.get_unit(task).status != TaskStatus::Completed {
            return Ok(None);
        }
        let unit = scheduler.resolve_output(task);
        let uses_cell = RunValues::uses_cell(scheduler, unit) && !scheduler.is_flow(unit);
        if uses_cell && let Some(value) = self.scope.outputs[unit].get() {
            return Ok(Some(value));
        }
        let unit_count = scheduler.count_units();
        let shared = state.values.get_shared(scheduler, unit);
        let source = OutputSource::new(scheduler, unit);
        drop(state);
        let cell =
            &self.report_outputs.get_or_init(|| (0..unit_count).map(|_| spin::Once::new()).collect())[unit];
        let value = match (shared, &self.archive) {
            _ if cell.is_completed() => None,
            (SharedOutput::Held(value), _) => Some(value),
            (SharedOutput::Absent, Some(archive)) => {
                archive.load_output(&self.flow.program, &source)?.map(Arc::new)
            }
            _ => None,
        };
        Ok(value.map(|value| cell.call_once(|| value)).or(cell.get()).map(Arc::as_ref))
    }

    fn mask_secrets(&self, json: String) -> String {
        self.scope.secrets.mask_json(json)
    }
}
