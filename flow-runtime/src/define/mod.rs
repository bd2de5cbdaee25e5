//! The ways to define a flow: the builder, the `Task` trait, and what the macros expand to.

mod bodies;
mod builder;
mod call_builder;
mod call_node;
mod call_params;
mod call_spec;
mod code_graph;
mod descriptor;
mod file_body;
mod file_call;
mod flow;
pub mod input;
pub mod internal;
mod nested;
mod param_checks;
mod pending_task;
pub mod plumbing;
pub mod registry;
mod task;
mod task_builder;

pub use builder::{AsTask, FlowBuilder};
pub use call_builder::{Callable, TypedFlow};
pub use flow::{Flow, Marker, TaskRef};
pub use task::Task;
pub use task_builder::TaskBuilder;
