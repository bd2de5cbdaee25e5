//! The validator. Every function is `const`, so `flow!` runs it in the compiler and the builder runs it
//! at run time. It allocates nothing: the caller provides the memory.
//!
//! It validates one nesting level. The tasks of a nested flow are present only as dependencies and for
//! their files and pools, and their errors are attributed to the top-level member that contains them.

mod calls;
mod cycle;
mod diagnostics;
mod files;
mod globs;
mod links;
mod mutexes;
mod options;
mod outline;
mod passes;
mod paths;
mod static_check;
mod static_size;

pub(super) use calls::find_output_error;
pub use diagnostics::{DiagnosticBuffer, Diagnostics, Location};
pub use outline::{Link, LinkKind};
pub(super) use outline::{MemberIds, Outline, TaskOptions};
pub(super) use passes::{ScratchBuffers, check_graph, check_ids, count_scratch_words};
pub use static_check::check_flow;
pub use static_size::{FlowSize, measure_flow};

pub use super::hash::hash;
pub use super::node::NONE;
