//! Deletes runs from the journal, in transactions that fit the free disk space, and erases their bytes.

use rusqlite::Connection;

use crate::database::{run_transaction, truncate_wal};
use crate::error::Result;
use crate::migration::read_version;

/// The most rows or pages that one transaction removes.
const MAX_STEP_SIZE: usize = 1 << 20;

/// A table that refers to `runs`.
struct RunTable {
    name: &'static str,
    key: &'static str,
    /// Selects the rows of the run `deleted`.
    condition: &'static str,
}

const OUTPUTS: RunTable = RunTable { name: "outputs", key: "rowid", condition: "run = deleted" };
const TAGS: RunTable = RunTable { name: "tags", key: "run, tag", condition: "run = deleted" };

/// The last table's rows identify a run whose deletion was interrupted, and keep its number from being reused.
const TABLES: [RunTable; 6] = [
    RunTable { name: "pauses", key: "run, started_at", condition: "run = deleted" },
    RunTable { name: "approvals", key: "run, name", condition: "run = deleted" },
    OUTPUTS,
    TAGS,
    RunTable {
        name: "segments",
        key: "segment",
        condition: "segment >= deleted << 32 AND segment < (deleted + 1) << 32",
    },
    RunTable { name: "task_pages", key: "run, remaining", condition: "run = deleted" },
];
/// Pruning does not migrate a store, since it may be the only way to free the space for a migration.
const FORMAT_1_TABLES: [RunTable; 4] = [
    OUTPUTS,
    TAGS,
    RunTable { name: "transitions", key: "run, number", condition: "run = deleted" },
    RunTable { name: "tasks", key: "run, task", condition: "run = deleted" },
];

/// Deletes each run's row in `runs`, which atomically removes the run from every query.
pub(crate) fn delete_runs(connection: &mut Connection, run_ids: &[&str]) -> Result<()> {
    write_in_steps(connection, |db, limit| {
        let mut delete = db.prepare_cached("DELETE FROM runs WHERE run_id = ?")?;
        let mut row_count = 0;
        for run_id in run_ids {
            if row_count < limit {
                row_count += delete.execute([run_id])?;
            }
        }
        Ok(row_count)
    })
}

/// Deletes the rows of every deleted run and the blobs that no run uses, and truncates the free pages from the file.
pub(crate) fn delete_unreferenced_rows(connection: &mut Connection) -> Result<()> {
    write_in_steps(connection, |db, limit| {
        let is_format_1 = read_version(db)? == 1;
        let tables: &[RunTable] = if is_format_1 { &FORMAT_1_TABLES } else { &TABLES };
        let last_table = tables[tables.len() - 1].name;
        let deleted_runs: String = db.query_row(
            &format!(
                "SELECT json_group_array(run) FROM (SELECT run FROM {last_table} EXCEPT SELECT run FROM runs)"
            ),
            [],
            |row| row.get(0),
        )?;
        let mut row_count = 0;
        for RunTable { name, key, condition } in tables {
            let mut delete = db.prepare_cached(&format!(
                "WITH numbers (deleted) AS (SELECT value FROM json_each(?)) DELETE FROM {name} WHERE ({key}) IN
                 (SELECT {name}.{key} FROM numbers CROSS JOIN {name} ON {condition} LIMIT ?)"
            ))?;
            row_count += delete.execute((&deleted_runs, (limit - row_count) as i64))?;
        }
        if !is_format_1 {
            let mut delete = db.prepare_cached(
                "DELETE FROM blobs WHERE blob IN (SELECT blob FROM blobs EXCEPT SELECT definitions FROM task_pages
                                                  EXCEPT SELECT fingerprints FROM task_pages LIMIT ?)",
            )?;
            row_count += delete.execute([(limit - row_count) as i64])?;
        }
        // Pages that the same transaction truncates are never written to the WAL.
        let mut page_count = 0;
        db.pragma(None, "incremental_vacuum", limit as i64, |_| {
            page_count += 1;
            Ok(())
        })?;
        Ok(row_count.max(page_count))
    })?;
    truncate_wal(connection)
}

/// Rebuilds the file. Unlike `secure_delete`, this also erases the copies of a row that earlier writes
/// left in the unused parts of other pages. It needs free space for a copy of the remaining rows.
pub(crate) fn rebuild_file(connection: &Connection) -> Result<()> {
    let result = connection.execute_batch("VACUUM");
    truncate_wal(connection)?;
    Ok(result?)
}

/// Commits `step` until it returns a count below its `limit`, which shrinks while the disk is full.
fn write_in_steps(
    connection: &mut Connection,
    step: impl Fn(&Connection, usize) -> Result<usize>,
) -> Result<()> {
    let mut limit = MAX_STEP_SIZE;
    loop {
        let step_size = limit.max(1);
        match run_transaction(connection, |db| step(db, step_size)) {
            Ok(count) if count < step_size => return Ok(()),
            Ok(_) => limit = MAX_STEP_SIZE.min(step_size * 2),
            Err(error) if error.is_disk_full() && limit > 0 => {
                limit /= 4;
                // A checkpoint that must grow the file fails too, and a smaller step may still fit.
                _ = truncate_wal(connection);
            }
            Err(error) => return Err(error),
        }
    }
}
