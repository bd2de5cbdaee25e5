//! What precedes a run: its limits, the order of its tasks, its simulation, and why it may be refused.

mod changed_tasks;
mod param_checks;
mod plan;
mod planner;
mod refusal;

pub use changed_tasks::ChangedTasks;
pub use param_checks::{check_param_types, run_param_checks};
pub use plan::{Plan, PlannedTask};
pub use planner::{Limits, Planner, RunLimits};
pub use refusal::Refusal;
