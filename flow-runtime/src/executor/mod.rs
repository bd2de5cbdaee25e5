//! Drives the scheduler on tokio.
//!
//! A `SharedRun` holds the `RunState` behind one lock. `worker_pool` decides how many workers run, each
//! `worker` takes jobs, and `journal` and `timer` do the work that runs beside them. Every spawn, lock and
//! clock comes from `platform`, which the model checker replaces.

mod cache_state;
mod cache_workers;
mod calls;
mod clock;
mod decisions;
mod environment;
mod item_names;
mod jobs;
mod journal;
mod lock;
#[cfg_attr(test, path = "../../model-check/platform.rs")]
pub mod platform;
mod resources;
mod run_state;
mod shared_run;
mod spawn;
mod timer;
mod worker;
mod worker_pool;
mod worker_step;

pub use decisions::{apply_stored_decisions, has_approval};
pub use resources::{ResourceManager, RunAllocation};
pub use run_state::{RunPhase, RunState};
pub use shared_run::{RunSetup, SharedRun};
pub use worker::InlineWorker;
