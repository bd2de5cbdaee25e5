//! The history of a run, in a form that can be read without the flow's code.

use flow_core::model::journal::{
    Batch, Detail, Output, RunHeader, RunInfo, RunOutcome, TaskInfo, Transition,
};
use flow_core::model::time::Nanos;
use flow_core::model::{ItemIndex, UnitIndex};
use flow_core::view::describe_task;
use flow_runtime::{Reason, TaskStatus};
use serde::{Deserialize, Serialize};

use crate::driver::Driver;
use crate::spec::RunSpec;

/// The fields of a [`Transition`] without their names, which would triple the size of a record.
type PackedTransition = (u32, Option<ItemIndex>, TaskStatus, Option<Reason>, Nanos, Option<Box<Detail>>);

#[derive(Serialize, Deserialize)]
pub struct Record {
    tasks: Vec<TaskInfo>,
    #[serde(rename = "changes")]
    transitions: Vec<PackedTransition>,
    /// The index of each `Completed` transition, and its unit.
    pub completions: Vec<(usize, UnitIndex)>,
    ending: Option<RunOutcome>,
}

fn describe_run(spec: &RunSpec) -> RunInfo {
    RunInfo {
        flow: spec.header.flow.clone(),
        trace_id: spec.header.create_identity().trace_id().to_owned(),
        started_at: spec.header.started_at,
        params: spec.header.get_params(),
        extra: spec.extra.clone(),
    }
}

impl Record {
    pub fn new(driver: &mut Driver) -> Self {
        let run = describe_run(&driver.spec);
        let header = driver.spec.header.clone();
        let graph = driver.graph.clone();
        let has_ended = driver.has_ended();
        let reader = driver.create_reader();
        let log = &reader.scheduler.log;
        let export_transition = |index| {
            let Transition { task, item, status, reason, at, detail } = reader.export_transition(index);
            (task, item, status, reason, header.to_run_time(at), detail)
        };
        let completions =
            log.entries.iter().enumerate().filter(|(_, entry)| entry.status == TaskStatus::Completed);
        Self {
            tasks: graph
                .iter_nodes()
                .map(|node| describe_task(&graph, reader.scheduler, node, String::new(), &run))
                .collect(),
            transitions: (0..log.len()).map(export_transition).collect(),
            completions: completions.map(|(index, entry)| (index, entry.unit)).collect(),
            ending: has_ended.then(|| reader.export_outcome()),
        }
    }

    /// The whole run as one commit. Each of `outputs` has the index of its transition.
    pub fn into_batch(self, spec: &RunSpec, outputs: Vec<(usize, Output)>) -> Batch {
        let unpack_transition = |(task, item, status, reason, at, detail)| {
            let at = spec.header.to_system_time(at);
            Transition { task, item, status, reason, at, detail }
        };
        Batch {
            header: Some(RunHeader { run: describe_run(spec), tasks: self.tasks }),
            transitions: self.transitions.into_iter().map(unpack_transition).collect(),
            outputs,
            outcome: self.ending,
            durations: Vec::new(),
        }
    }
}
