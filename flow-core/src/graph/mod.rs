//! The structure of a flow: dense indices, edges, options and weights, without code or run state.
//!
//! A `TaskIndex` identifies a node. A nested flow is one node followed directly by the nodes of its tasks.

mod calls;
mod const_for;
mod dag;
mod descriptor;
mod draft;
mod draft_finish;
mod error;
mod export;
mod hash;
mod ids;
mod lint;
mod lists;
mod node;
mod options;
mod rank;
mod reverse;
mod select;
pub mod validate;

pub use dag::Graph;
pub use descriptor::{Callee, Dependency, Descriptor, Edge, Key, Listing, Member};
pub use draft::{Draft, Target};
pub use error::{FlowError, Problem, make_flow_error};
pub use lint::Lint;
pub use lists::Lists;
pub use node::{Node, Stage, is_finally};
pub use options::{OptionOverrides, Options};
pub use rank::{DEFAULT_BANDWIDTH, Estimates, Ranks};
pub use select::Selection;
