//! Brings a store to the current format, and presents an older store in that format without writing to it.

use std::path::Path;

use rusqlite::Connection;

use crate::error::{Result, StoreError};
use crate::layout::{JOURNAL_FILE, VERSION};
use crate::{format_1, lock, task_pages};

/// "flow" in ASCII.
pub(crate) const APPLICATION_ID: i64 = 0x666c_6f77;

/// A released schema never changes.
const SCHEMA_1: &str = include_str!("schema-1.sql");
const SCHEMA_2: &str = include_str!("schema-2.sql");

/// Returns the format version that the current transaction sees, which is 0 for an empty file.
pub(crate) fn read_version(db: &Connection) -> Result<i64> {
    Ok(db.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?)
}

/// Migrates the store in `directory`, or creates its tables, as part of the caller's write transaction.
/// Returns at once if the format is current.
pub(crate) fn migrate_store(db: &Connection, directory: &Path) -> Result<()> {
    match read_version(db)? {
        VERSION => return Ok(()),
        0 => db.execute_batch(SCHEMA_1)?,
        1 => check_no_live_run(db, directory)?,
        version => return Err(StoreError::Newer { path: directory.join(JOURNAL_FILE), version }.into()),
    }
    db.execute_batch(SCHEMA_2)?;
    format_1::convert_store(db)?;
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    Ok(db.pragma_update(None, "user_version", VERSION)?)
}

/// This release migrates before it locks a run to run it, so a live run belongs to an earlier release, whose
/// next commit would fail. A run that has no row yet has started no attempt, and loses nothing by that failure.
fn check_no_live_run(db: &Connection, directory: &Path) -> Result<()> {
    let mut select = db.prepare("SELECT run_id FROM runs WHERE status = 'running'")?;
    for run_id in select.query_map([], |row| row.get::<_, String>(0))? {
        let run_id = run_id?;
        if lock::is_owned(directory, &run_id) {
            return Err(StoreError::MigrationBlocked { path: directory.join(JOURNAL_FILE), run_id }.into());
        }
    }
    Ok(())
}

/// Adds the tables of format 2 to a read transaction on a format 1 store. They are temporary and empty, and
/// end with the transaction.
pub(crate) fn create_temporary_tables(db: &Connection) -> Result<()> {
    Ok(db.execute_batch(&SCHEMA_2.replace("CREATE TABLE", "CREATE TEMP TABLE"))?)
}

/// In a format 1 store, converts `run` into the tables of [`create_temporary_tables`].
pub(crate) fn prepare_run(db: &Connection, run: i64) -> Result<()> {
    if read_version(db)? == 1 && !task_pages::has_tasks(db, run)? {
        format_1::convert_run(db, run)?;
    }
    Ok(())
}
