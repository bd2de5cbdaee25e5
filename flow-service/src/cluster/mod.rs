//! Runs on a cluster.

pub mod address;
#[cfg(feature = "temporal")]
mod temporal;
