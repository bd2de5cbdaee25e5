//! The decisions of the cache: what a key contains, whether an entry is a hit, and why a task runs.
//!
//! The module does no I/O of its own. It reads files through `FileDigests`, entries through `CacheSession`
//! and the run through `RunAccess`, and its caller supplies the time.

mod access;
mod collector;
mod entry;
mod explanation;
mod file_ref;
mod files;
mod input_names;
mod inputs;
mod own_writes;
mod run_task;
mod wire;

// Methods of `Cache`, by step.
mod completion;
mod engine;
mod key;
mod lookup;
mod memos;
mod shared_writes;
mod task_inputs;

pub use access::RunAccess;
pub use completion::{AttemptRecord, NOT_CACHED_PREFIX};
pub use engine::Cache;
pub use lookup::{Hit, Lookup, Miss};
pub use memos::CallMemos;
pub use run_task::RunTask;
pub use task_inputs::PendingEntry;
