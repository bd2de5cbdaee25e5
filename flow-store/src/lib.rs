//! A journal on embedded SQLite, which lets a run survive `kill -9` and resume where it stopped.
//!
//! ```
//! use flow_runtime::{RunStatus, flow, task};
//! use flow_store::{Query, Store};
//!
//! #[task]
//! async fn load() -> u64 { 42 }
//! flow! { nightly { tasks: [load] } }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! let store = Store::open(&directory)?;
//! nightly().run().journal(store.clone()).run_id("2027-01-01").await?;
//!
//! // The same id again runs only the unfinished tasks, of which there are none.
//! let report = nightly().run().journal(store.clone()).run_id("2027-01-01").await?;
//! assert_eq!((report.output::<load>(), report.task::<load>().unwrap().attempts), (Some(&42), 1));
//!
//! let runs = store.runs(&Query { status: Some(RunStatus::Completed), ..Query::default() })?;
//! assert_eq!(store.run(&runs[0].run_id)?.tasks[0].output, 42);
//! # Ok(()) }
//! ```
//!
//! An attempt that a crash interrupts runs again, even with `retries = 0`. So a task runs **at least
//! once**, and may run twice: use [`Context::idempotency_key`](flow_runtime::Context::idempotency_key)
//! to make its effects safe to repeat.

mod approvals;
mod cache;
mod cancel;
mod columns;
mod database;
mod durations;
mod erase;
mod error;
mod files;
mod format_1;
mod history;
mod journal;
mod layout;
mod listing;
mod lock;
mod migration;
mod options;
mod output_source;
mod outputs;
mod packed;
mod pauses;
mod prune;
mod query;
mod record;
mod recorder;
mod reserve;
mod segments;
mod store;
mod task_pages;
mod wait;

pub use approvals::PendingApproval;
pub use cache::{CacheEntry, CacheFilter, DEFAULT_CACHE_LIMIT};
pub use error::StoreError;
pub use flow_core::view::{AttemptRecord, TaskRecord};
pub use options::Options;
pub use prune::Prune;
pub use query::{Query, RunSummary};
pub use record::RunRecord;
pub use store::Store;

/// For `flow-service` only.
#[doc(hidden)]
pub mod internal {
    pub use crate::journal::RunJournal;
    pub use crate::listing::ListedParams;
    pub use crate::output_source::{OutputSource, OutputView};
}
