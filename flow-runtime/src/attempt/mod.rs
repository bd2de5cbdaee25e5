//! One attempt: its context, inputs, output, cancellation and panics.
//!
//! An attempt sees its run only through a [`RunScope`] and an [`AttemptEnvironment`], so the local
//! executor and a cluster worker run the same code.

mod access_recording;
mod accesses;
mod annotations;
mod body;
mod call;
mod call_binding;
#[warn(missing_docs)]
mod call_scope;
mod context;
mod dependency;
mod environment;
mod identity;
pub mod job;
mod param_parts;
mod param_reads;
mod plain_redactor;
mod program;
mod provided;
mod run_values;
mod scope;
pub mod secrets;
mod state;
mod task_param_parts;
mod trace;

pub use accesses::Accesses;
pub use annotations::Annotations;
pub(crate) use annotations::select_entries;
pub use body::{Body, JobResult, SendCall, Slot};
pub(crate) use body::{BoxedBody, Condition, boxed, execute_inline};
pub use call::{Call, ReadParams, StaticParams};
pub use call_scope::{CallParams, CallScope};
pub use context::Context;
pub use dependency::Dependency;
pub use environment::AttemptEnvironment;
pub use identity::{RunIdentity, generate_run_id};
pub use param_parts::ParamParts;
pub use param_reads::ParamReads;
pub use program::Program;
pub use provided::{Params, Provided, Requirement, SharedValue, State};
pub use run_values::{ItemOutputs, RunValues, SharedOutput};
pub use scope::RunScope;
pub use state::{AttemptState, CancelLevel};
pub use task_param_parts::StaticParamParts;
pub use trace::{AttemptLog, LOG_HOOKS, LogHooks, LogOrigin};
