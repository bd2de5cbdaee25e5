//! What the caller of a run uses: `Run`, `Runner`, handles, events and the report.

mod approval;
mod error;
mod events;
mod future;
mod handle;
mod launch;
mod limits;
#[cfg(test)]
#[path = "../../model-check/scenarios.rs"]
mod model_check;
mod report;
mod runner;
mod stub;

pub use approval::create_decision;
pub use error::RunError;
pub use events::Events;
pub use future::Run;
pub use handle::{RunHandle, TaskHandle};
pub use launch::Launch;
pub use limits::{CommonSettings, get_machine_capacity};
pub use report::{ReportSource, RunReport, create_report};
pub use runner::{Runner, RunnerBuilder};
