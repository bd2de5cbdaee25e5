//! Checks, plans and draws a flow without running it.

use flow_runtime::Plan;
use serde::Serialize;
use serde_json::{Value, json};

use crate::config::run_config::LoadedFlow;
use crate::config::settings::Limits;
use crate::error::Result;
use crate::service::Service;

/// The result of checking a valid flow.
#[derive(Debug, Serialize)]
pub struct CheckReport {
    /// The flow's name.
    pub flow: String,
    /// The number of selected tasks.
    #[serde(rename = "tasks")]
    pub task_count: usize,
    /// The flow's lints.
    pub warnings: Vec<String>,
}

/// A graph description language.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GraphFormat {
    /// Graphviz DOT.
    Dot,
    /// A Mermaid flowchart.
    Mermaid,
}

/// A flow's graph. The serialized form also lists the dependencies of each task.
#[derive(Debug, Serialize)]
pub struct FlowGraph {
    flow: String,
    format: GraphFormat,
    /// The source text in the requested format.
    pub graph: String,
    tasks: Vec<Value>,
}

impl LoadedFlow {
    /// Lints the flow. If the settings have limits, also checks that every task fits them.
    pub fn check_flow(&self) -> Result<CheckReport> {
        // A flow that is too large for the machine that checks it is still valid.
        if self.limits != Limits::default() {
            self.limits.apply_to(self.create_run()).plan()?;
        }
        let warnings = self.flow.lint().iter().map(ToString::to_string).collect();
        Ok(CheckReport { flow: self.flow.name().to_owned(), task_count: self.flow.tasks().count(), warnings })
    }

    /// Renders the selected tasks and their dependencies in `format`.
    pub fn render_graph(&self, format: GraphFormat) -> FlowGraph {
        let graph = match format {
            GraphFormat::Dot => self.flow.to_dot(),
            GraphFormat::Mermaid => self.flow.to_mermaid(),
        };
        let tasks =
            self.flow.tasks().map(|task| json!({ "task_id": task.task_id, "depends_on": task.dependencies }));
        FlowGraph { flow: self.flow.name().to_owned(), format, graph, tasks: tasks.collect() }
    }
}

impl Service {
    /// Simulates a run, with the task durations that the store has measured, if it exists.
    pub fn plan_run(&self, loaded: &LoadedFlow) -> Result<Plan> {
        let run = loaded.limits.apply_to(loaded.create_run());
        Ok(self.open_existing_store()?.into_iter().fold(run, flow_runtime::Run::journal).plan()?)
    }
}
