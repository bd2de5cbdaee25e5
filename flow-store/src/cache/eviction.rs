//! Records when entries are used, and evicts the least recently used.

use std::time::SystemTime;

use rusqlite::Connection;

use crate::columns::encode_time;
use crate::error::Result;

/// With more rows in `uses`, they are applied to the entries.
const MAX_USE_ROWS: i64 = 10_000;

pub(super) fn read_size_limit(db: &Connection) -> Result<u64> {
    let limit: i64 = db.prepare_cached("SELECT size_limit FROM settings")?.query_row([], |row| row.get(0))?;
    Ok(limit.unsigned_abs())
}

pub(super) fn is_over_limit(db: &Connection) -> Result<bool> {
    Ok(db.prepare_cached("SELECT total_size > size_limit FROM settings")?.query_row([], |row| row.get(0))?)
}

/// Records that `entries` are used now, as ranges of consecutive numbers.
pub(super) fn write_uses(db: &Connection, mut entries: Vec<i64>) -> Result<()> {
    entries.sort_unstable();
    let now = encode_time(SystemTime::now());
    let mut insert = db.prepare_cached("INSERT OR REPLACE INTO uses VALUES (?, ?, ?)")?;
    for range in entries.chunk_by(|previous, next| next - previous <= 1) {
        insert.execute((range[0], range[range.len() - 1], now))?;
    }
    if db.query_row("SELECT count(*) > ? FROM uses", [MAX_USE_ROWS], |row| row.get(0))? {
        apply_uses(db)?;
    }
    Ok(())
}

/// Brings `entries.used_at` up to date.
pub(super) fn apply_uses(db: &Connection) -> Result<()> {
    // Latest first, so that no entry is rewritten twice.
    let mut select =
        db.prepare_cached("SELECT first_entry, last_entry, used_at FROM uses ORDER BY used_at DESC")?;
    let mut update =
        db.prepare_cached("UPDATE entries SET used_at = ?3 WHERE entry BETWEEN ?1 AND ?2 AND +used_at < ?3")?;
    for range in select.query_map([], |row| <(i64, i64, i64)>::try_from(row))? {
        update.execute(range?)?;
    }
    db.prepare_cached("DELETE FROM uses")?.execute([])?;
    Ok(())
}

/// Removes the least recently used entries until the rest fit the limit.
pub(super) fn evict_entries(db: &Connection) -> Result<()> {
    apply_uses(db)?;
    let mut delete = db.prepare_cached(
        "DELETE FROM entries WHERE entry = (SELECT entry FROM entries ORDER BY used_at LIMIT 1)",
    )?;
    while is_over_limit(db)? && delete.execute([])? > 0 {}
    Ok(())
}
