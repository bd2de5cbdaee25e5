//! The items that `#[task]` and `flow!` expand to. Not public API: any release may change them.

#![allow(missing_docs)]

mod assemble;
mod calls;
mod names;
mod signature;

pub use std::sync::OnceLock;
pub use std::time::Duration;

pub use assemble::assemble_flow;
pub use calls::{Deeper, MaxDepth, OutputAt, assert_flow, make_item_source, make_output_source};
pub use inventory::submit;
pub use names::{Declared, DeclaredFlow, Function, NotATask, assert_task, placeholder};
pub use serde_json::json;
pub use signature::{
    Fallback, Probe, any, count_items, finish_blocking, get_item, get_optional, get_required,
    get_stored_type, reject_parameter, start_async,
};

pub use super::descriptor::{CallCode, Code, DEFAULT_DESCRIPTOR, Descriptor, Registration};
pub use crate::define::flow::{Flow, Marker};
pub use flow_core::bounds::{Decision, Real, Returned, Unknown};
pub use flow_core::call_bounds::{ForwardedKind, NoOutput};
pub use flow_core::codec::{Each, Equality, FanOut, Once, OutputType, Partial};
pub use flow_core::graph::validate::{Diagnostics, FlowSize, Location, check_flow, measure_flow};
pub use flow_core::graph::{Callee, Dependency, Edge, Key, Listing, Member};
pub use flow_core::model::{Grace, Policy, Quorum, Rule, Weight};

pub const ZERO_WEIGHT: Weight =
    Weight { data_size_mb: 0.0, priority: 0.0, latency_tolerance: Duration::ZERO };
