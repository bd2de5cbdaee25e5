//! Lists and removes entries, and sets the size limit.

use std::time::SystemTime;

use flow_core::model::Digest;
use flow_core::model::time::rfc3339;
use rusqlite::{Connection, Row};
use serde::Serialize;

use super::database::{CacheDirectory, DEFAULT_CACHE_LIMIT, is_damage};
use super::eviction;
use crate::columns::decode_time;
use crate::database::run_transaction;
use crate::erase::rebuild_file;
use crate::error::{Result, StoreError};
use crate::store::Store;

const FILTER: &str = "(?1 IS NULL OR flow = ?1) AND (?2 IS NULL OR task_id = ?2)";

/// Selects entries of the cache. The default selects all.
///
/// ```
/// use flow_runtime::{flow, task};
/// use flow_store::{CacheFilter, Store};
///
/// #[task(cache)]
/// async fn catalog() -> u64 { 42 }
/// flow! { nightly { tasks: [catalog] } }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let directory = tempfile::tempdir()?;
/// let store = Store::open(&directory)?;
/// nightly().run().journal(store.clone()).await?;
/// assert!(nightly().run().journal(store.clone()).await?.task::<catalog>().unwrap().cached);
///
/// let filter = CacheFilter { flow: Some("nightly".into()), ..CacheFilter::default() };
/// assert_eq!(store.list_cache_entries(&filter)?[0].task_id, "catalog");
/// assert_eq!(store.clear_cache(&filter)?, 1);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct CacheFilter {
    /// The flow's name.
    pub flow: Option<String>,
    /// The task's id.
    pub task: Option<String>,
}

/// The stored result of a task or of one item.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CacheEntry {
    /// 64 hexadecimal digits.
    pub key: String,
    /// The flow's name.
    pub flow: String,
    /// The task's id.
    pub task_id: String,
    /// The item's index in the run that stored the entry. `None` for a task.
    pub item: Option<u32>,
    /// The bytes that count against the limit.
    pub size: u64,
    /// The time at which the entry was stored.
    #[serde(with = "rfc3339")]
    pub stored_at: SystemTime,
    /// The end of the last run that used the entry, or else `stored_at`.
    #[serde(with = "rfc3339")]
    pub used_at: SystemTime,
}

impl Store {
    /// Returns the entries that `filter` selects, most recently used first.
    ///
    /// # Errors
    /// If the cache cannot be read.
    pub fn list_cache_entries(&self, filter: &CacheFilter) -> Result<Vec<CacheEntry>, StoreError> {
        self.read_cache(Vec::new(), |db| {
            // In a read-only store the times of use may be out of date.
            _ = run_transaction(db, eviction::apply_uses);
            let mut select = db.prepare(&format!(
                "SELECT key, flow, task_id, item, size, stored_at, used_at FROM entries
                 WHERE series IS NOT NULL AND {FILTER} ORDER BY used_at DESC, entry DESC"
            ))?;
            Ok(select.query_map((&filter.flow, &filter.task), read_entry)?.collect::<Result<_, _>>()?)
        })
    }

    /// Removes the entries that `filter` selects, erases their bytes, and returns their number. Every run keeps
    /// its own results.
    ///
    /// # Errors
    /// If the cache cannot be written.
    pub fn clear_cache(&self, filter: &CacheFilter) -> Result<u64, StoreError> {
        if !self.get_cache_directory().has_database() {
            return Ok(0);
        }
        self.write_cache(|connection| {
            let values = (&filter.flow, &filter.task);
            let entry_count: i64 = run_transaction(connection, |db| {
                let count = db.query_row(
                    &format!("SELECT count(series) FROM entries WHERE {FILTER}"),
                    values,
                    |row| row.get(0),
                )?;
                db.execute(&format!("DELETE FROM entries WHERE {FILTER}"), values)?;
                Ok(count)
            })?;
            rebuild_file(connection)?;
            Ok(entry_count.unsigned_abs())
        })
    }

    /// Returns the size in bytes above which entries are evicted: 5 GiB, unless it was set.
    ///
    /// # Errors
    /// If the cache cannot be read.
    pub fn get_cache_limit(&self) -> Result<u64, StoreError> {
        self.read_cache(DEFAULT_CACHE_LIMIT, |db| eviction::read_size_limit(db))
    }

    /// Sets the size in bytes above which the least recently used entries are evicted, and evicts them now. The
    /// store keeps the limit for every process.
    ///
    /// # Errors
    /// If the cache cannot be written.
    pub fn set_cache_limit(&self, size_limit: u64) -> Result<(), StoreError> {
        self.write_cache(|connection| {
            let has_evicted = run_transaction(connection, |db| {
                db.execute(
                    "UPDATE settings SET size_limit = ?",
                    [i64::try_from(size_limit).unwrap_or(i64::MAX)],
                )?;
                let is_over_limit = eviction::is_over_limit(db)?;
                if is_over_limit {
                    eviction::evict_entries(db)?;
                }
                Ok(is_over_limit)
            })?;
            if has_evicted { rebuild_file(connection) } else { Ok(()) }
        })
    }

    fn get_cache_directory(&self) -> CacheDirectory {
        CacheDirectory::new(&self.state.directory, self.state.options)
    }

    /// Returns `default` if the store has no cache, or a damaged one.
    fn read_cache<T>(
        &self,
        default: T,
        read: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T, StoreError> {
        let directory = self.get_cache_directory();
        if !directory.has_database() {
            return Ok(default);
        }
        let opened = directory.open_writable(None).or_else(|_| directory.open_read_only());
        match opened.and_then(|(mut connection, _)| read(&mut connection)) {
            Err(error) if is_damage(&error) => Ok(default),
            result => result.map_err(|error| directory.convert_error(error)),
        }
    }

    /// If the cache is damaged, replaces it and calls `write` again.
    fn write_cache<T>(&self, write: impl Fn(&mut Connection) -> Result<T>) -> Result<T, StoreError> {
        let directory = self.get_cache_directory();
        let open_and_write = || write(&mut directory.open_writable(None)?.0);
        let result = match open_and_write() {
            Err(error) if is_damage(&error) => directory.remove_database().and_then(|()| open_and_write()),
            result => result,
        };
        result.map_err(|error| directory.convert_error(error))
    }
}

fn read_entry(row: &Row<'_>) -> rusqlite::Result<CacheEntry> {
    Ok(CacheEntry {
        key: Digest::from_bytes(row.get(0)?).to_string(),
        flow: row.get(1)?,
        task_id: row.get(2)?,
        item: row.get(3)?,
        size: row.get::<_, i64>(4)?.unsigned_abs(),
        stored_at: decode_time(row.get(5)?),
        used_at: decode_time(row.get(6)?),
    })
}
