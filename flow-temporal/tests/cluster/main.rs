//! Runs on a real Temporal server. `temporal` must be on the PATH:
//!
//! `cargo test -p flow-temporal -- --ignored --skip long --skip child`

mod child;
mod conformance;
mod data;
mod failures;
mod fingerprint;
mod history;
mod placement;
mod requests;
#[path = "../server/mod.rs"]
mod server;
mod settings;
mod support;
