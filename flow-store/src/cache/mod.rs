//! The entries of the cache, in a database of their own under `cache/`.
//!
//! Losing an entry only costs a miss. So a commit does not sync, it never contends with the journal, and a
//! damaged database is replaced by an empty one.

mod claims;
mod database;
mod entries;
mod eviction;
mod manage;
mod prefetch;
mod session;

pub use database::DEFAULT_CACHE_LIMIT;
pub use manage::{CacheEntry, CacheFilter};
pub(crate) use session::Session;
