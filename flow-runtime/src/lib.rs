//! Typed task flows on tokio, checked at compile time.
//!
//! Put [`#[task]`](macro@task) on functions and list them in [`flow!`]. The compiler rejects cycles,
//! missing dependencies and wrong types.
//!
//! ```
//! use flow_runtime::{flow, task};
//!
//! #[task(retries = 3, retry_delay = "5s", timeout = "10m")]
//! async fn extract() -> std::io::Result<Vec<u32>> {
//!     Ok(vec![3, 4, 5])
//! }
//!
//! #[task(depends_on = [extract])]
//! fn total(extract: &[u32]) -> u32 {
//!     extract.iter().sum()
//! }
//!
//! flow! {
//!     pub nightly { tasks: [extract, total] }
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), flow_runtime::RunError> {
//!     let report = nightly().run().await?;
//!     assert_eq!(report.output::<total>(), Some(&12));
//!     Ok(())
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | make a flow at run time | [`FlowBuilder`], [`Task`] |
//! | configure a run, or share limits between runs | [`Run`], [`Runner`] |
//! | watch or cancel a run | [`RunHandle`], [`Events`], [`TaskHandle`] |
//! | read the result | [`RunReport`], [`RunError`] |
//! | look inside a task | [`Context`], [`State`], [`Params`], [`TaskError`] |
//! | study a flow without running it | [`Plan`], [`Flow::lint`], [`Flow::to_mermaid`] |

// Each module imports only those above it.
#[allow(missing_docs, reason = "`internal` exports most of it")]
mod attempt;

mod define;

mod durable;

mod executor;

mod run;

/// For the other flow crates. It may change in any release.
#[doc(hidden)]
#[allow(missing_docs)]
pub mod internal {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use flow_core::graph::Selection;
    use flow_core::model::ExactJson;
    use flow_core::planning::Refusal;

    pub use crate::attempt::secrets::Redactor;
    pub use crate::attempt::*;
    pub use crate::define::internal::*;
    use crate::run::{CommonSettings, Launch};
    pub use crate::run::{ReportSource, create_decision, create_report, get_machine_capacity};
    use crate::{Flow, Run, Runner};

    pub fn get_program(flow: &Flow) -> &Program {
        &flow.program
    }

    pub fn has_approval(flow: &Flow) -> bool {
        crate::executor::has_approval(flow.get_graph())
    }

    pub fn list_task_fingerprints(flow: &Flow) -> Vec<String> {
        crate::durable::fingerprint::compute_definitions(flow, None)
    }

    pub fn describe_misspelled_param(launch: &Launch) -> Option<String> {
        launch.flow.describe_misspelled_param(&launch.provided)
    }

    /// On resume, replaces these fields of the stored params. The other fields keep their exact values.
    pub fn override_params(mut run: Run, fields: BTreeMap<String, ExactJson>) -> Run {
        run.launch.request.param_overrides = fields;
        run
    }

    pub fn into_launch(run: Run) -> Launch {
        run.launch
    }

    pub fn get_runner_settings(runner: &Runner) -> &CommonSettings {
        &runner.shared.settings
    }

    pub fn check_requirements(
        flow: &Flow,
        selection: Option<Arc<Selection>>,
        provided: &mut Provided,
    ) -> Result<(), Refusal> {
        Flow { selection, ..flow.clone() }.check_requirements(provided, |_| false)
    }
}

pub use attempt::{Context, Params, State};
#[doc(hidden)]
pub use define::plumbing;
pub use define::{
    AsTask, Callable, Flow, FlowBuilder, Marker, Task, TaskBuilder, TaskRef, TypedFlow, input, registry,
};
pub use flow_core::graph::{FlowError, Lint, Problem};
pub use flow_core::model::{
    ApprovalError, BoxError, Cancelled, Decision, Grace, Quorum, Reason, Rule, RunStatus, StatusChange,
    TaskError, TaskMeta, TaskStatus, Verdict, Wait, WaitedFor, Waiting, Weight,
};
pub use flow_core::planning::{Plan, PlannedTask};
pub use flow_core::view::{Event, TaskReport};
pub use flow_macros::{flow, task};
pub use run::{Events, Run, RunError, RunHandle, RunReport, Runner, RunnerBuilder, TaskHandle};

/// The storage of durable runs.
pub mod journal {
    pub use flow_core::model::journal::{Journal, OnChange};
    pub use flow_core::planning::ChangedTasks;
    pub use flow_core::view::{DryRun, DryRunTask, TaskAction};
}
