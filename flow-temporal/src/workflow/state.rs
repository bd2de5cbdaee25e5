//! A run inside its workflow: the driver, and the location of each output.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use flow_core::model::UnitIndex;
use flow_runtime::internal::get_program;

use crate::driver::Driver;
use crate::error::ClusterRefusal;
use crate::host::registry::FlowRegistry;
use crate::job::JobReport;
use crate::messages::{ActivityInput, Progress, Snapshot, Tuning, WorkflowInput};
use crate::objects::{Blob, StoredOutput};
use crate::record::Record;

/// The least `data_size_mb` for which a child waits for the worker that cached its input.
const LOCALITY_THRESHOLD_MB: f64 = 1.0;

pub struct WorkflowState {
    pub driver: Driver,
    pub tuning: Tuning,
    source: Option<String>,
    outputs: BTreeMap<UnitIndex, StoredOutput>,
    pub bytes_moved: u64,
}

/// Only one thread uses `state`. The mutex makes a client's futures, which name the workflow's type, `Send`.
pub fn lock_state(state: &Mutex<WorkflowState>) -> MutexGuard<'_, WorkflowState> {
    state.lock().expect("a workflow that panics is dropped")
}

impl WorkflowState {
    pub fn new(input: WorkflowInput, registry: &FlowRegistry) -> Result<Self, ClusterRefusal> {
        let WorkflowInput { spec, source, tuning, progress } = input;
        let Progress { event_log, outputs, bytes_moved } = progress.unwrap_or_default();
        let run = registry.get_run(&spec.header, source.as_deref())?;
        let driver = Driver::new(spec, get_program(&run.flow), event_log)?;
        Ok(Self { driver, tuning, source, outputs, bytes_moved })
    }

    pub fn complete_job(&mut self, unit: UnitIndex, report: JobReport, output: Option<StoredOutput>) {
        if self.driver.handle_report(unit, report) {
            self.outputs.extend(output.map(|output| (unit, output)));
        }
    }

    pub fn create_activity_input(&mut self, unit: UnitIndex, admission_timeout: Duration) -> ActivityInput {
        let get_blob = |(index, unit)| (index, self.outputs.get(&unit).map(|output| output.text.clone()));
        let inputs = self.driver.list_inputs(unit).into_iter().map(get_blob).collect();
        let job = self.driver.create_assignment(unit);
        ActivityInput { source: self.source.clone(), job, inputs, admission_timeout }
    }

    /// The queue of the worker that cached the job's largest input, and how long the job may wait for it.
    pub fn find_preferred_queue(&self, unit: UnitIndex) -> Option<(String, Duration)> {
        let node = self.driver.open_jobs[&unit].node;
        let candidates = self.driver.list_inputs(unit).into_iter().filter_map(|(_, parent)| {
            let weight =
                self.driver.graph.weights.get(&(self.driver.scheduler.get_node_index(parent), node))?;
            let output = self.outputs.get(&parent)?;
            let Blob::Object { bytes, .. } = output.text else { return None };
            let should_wait =
                weight.data_size_mb >= LOCALITY_THRESHOLD_MB && !weight.latency_tolerance.is_zero();
            should_wait.then_some((bytes, output.holder.as_ref()?, weight.latency_tolerance))
        });
        candidates.max().map(|(_, queue, tolerance)| (queue.clone(), tolerance))
    }

    fn export_progress(&self) -> Progress {
        let event_log = self.driver.event_log.clone();
        Progress { event_log, outputs: self.outputs.clone(), bytes_moved: self.bytes_moved }
    }

    pub fn create_continuation(&self) -> WorkflowInput {
        let progress = Some(self.export_progress());
        WorkflowInput {
            spec: self.driver.spec.clone(),
            source: self.source.clone(),
            tuning: self.tuning,
            progress,
        }
    }

    pub fn create_snapshot(&mut self) -> Snapshot {
        let record = Record::new(&mut self.driver);
        Snapshot { spec: self.driver.spec.clone(), progress: self.export_progress(), record }
    }
}
