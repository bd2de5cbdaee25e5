//! The part of a worker that admits and runs jobs.

pub mod activities;
pub mod admission;
pub mod cache;
mod job;
pub mod registry;
