//! Builds the `RunReport` of a run that has ended on a cluster.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use flow_core::codec::Value;
use flow_core::model::journal::Output;
use flow_core::model::{TaskErrorExt, TaskIndex, UnitIndex};
use flow_core::view::LogReader;
use flow_runtime::internal::secrets::{Secrets, load_output, parse_verifiers, verify_secrets};
use flow_runtime::internal::{ReportSource, RunIdentity, create_report, get_program};
use flow_runtime::{Flow, RunError, RunReport, RunStatus, TaskError, TaskStatus};

use crate::driver::Driver;

struct EndedRun {
    flow: Flow,
    identity: RunIdentity,
    status: RunStatus,
    warnings: Vec<String>,
    driver: Mutex<Driver>,
    /// By node. An output is an error if this process lacks a secret that it refers to.
    outputs: BTreeMap<TaskIndex, Result<Value, TaskError>>,
    secrets: Secrets,
}

/// Returns what awaiting a local run does. `stored_outputs` is by node.
pub fn create_run_report(
    flow: Flow,
    driver: Driver,
    stored_outputs: Vec<(UnitIndex, Output)>,
) -> Result<RunReport, RunError> {
    let program = get_program(&flow);
    let secrets = Secrets::new(program.secret_names.clone());
    let nested_flows = program.graph.stages.iter().filter_map(|stage| stage.owner);
    let completed_flows =
        nested_flows.filter(|&node| driver.scheduler.get_unit(node).status == TaskStatus::Completed);
    let mut outputs: BTreeMap<_, _> = completed_flows.map(|node| (node, Ok(Value::new(())))).collect();
    for (unit, Output { text, .. }) in stored_outputs {
        let node = TaskIndex(unit.0);
        let Some(codec) = program.get_codec(node, false) else { continue };
        let verifiers = parse_verifiers(&text);
        let value = load_output(codec, &text).map_err(|error| {
            error.add_context(format!("the output of `{}` cannot be read", program.graph.get_id(node)))
        });
        match value {
            // Only workers need the secrets in their environment.
            Err(error) if verify_secrets(&verifiers) => return Err(RunError::Refused(format!("{error:#}"))),
            value => outputs.insert(node, value),
        };
        secrets.add_names(verifiers.into_keys());
    }
    let status = driver.scheduler.get_status();
    let identity = driver.spec.header.create_identity();
    let warnings = driver.warnings.clone();
    let run = EndedRun { flow, identity, status, warnings, driver: Mutex::new(driver), outputs, secrets };
    let report = create_report(Arc::new(run));
    if status == RunStatus::Completed { Ok(report) } else { Err(RunError::Incomplete(report)) }
}

impl ReportSource for EndedRun {
    fn get_flow(&self) -> &Flow {
        &self.flow
    }

    fn get_identity(&self) -> &RunIdentity {
        &self.identity
    }

    fn get_status(&self) -> RunStatus {
        self.status
    }

    fn get_warnings(&self) -> &[String] {
        &self.warnings
    }

    fn visit_log(&self, visit: &mut dyn FnMut(&LogReader<'_>)) {
        visit(&self.driver.lock().expect("no visitor panics").create_reader());
    }

    fn load_output(&self, task: UnitIndex) -> Result<Option<&Value>, TaskError> {
        self.outputs.get(&TaskIndex(task.0)).map(|output| output.as_ref().map_err(Clone::clone)).transpose()
    }

    fn mask_secrets(&self, json: String) -> String {
        self.secrets.mask_json(json)
    }
}
