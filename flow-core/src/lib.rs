//! The pure part of flow: it has no tokio, I/O or clock.
//!
//! Authors use `flow-runtime`, which re-exports every documented name. The other items here are for
//! the other flow crates, and may change in any release.

#![allow(missing_docs)]

// Each module imports only those above it.
pub mod model;

pub mod graph;

pub mod codec;

pub mod bounds;

pub mod call_bounds;

pub mod scheduler;

pub mod planning;

pub mod resume;

pub mod cache;

pub mod view;
