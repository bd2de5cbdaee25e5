//! Runs with a journal: opening and resuming them, fingerprints, and the state of the journal writer.

mod archive;
mod attach;
mod call_writes;
pub mod fingerprint;
mod observer;
mod open;
mod prediction;
mod run_cache;
mod writer;

pub use archive::{Archive, OutputSource};
pub use attach::AttachedRun;
pub use open::{DurableRequest, OpenedRun, open_run};
pub use prediction::Prediction;
pub use run_cache::{RunCache, SchedulerLock, UnitAccess};
pub use writer::JournalWriter;
