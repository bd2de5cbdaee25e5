//! Converts the rows that only format 1 has. Its tables `runs`, `tags`, `outputs` and `durations` are
//! valid in format 2, so no output is copied.

use flow_core::model::ItemIndex;
use flow_core::model::journal::{TaskInfo, Transition};
use rusqlite::Connection;

use crate::columns::{decode_time, read_json, read_variant};
use crate::error::{DatabaseError, Result};
use crate::segments::SegmentWriter;
use crate::task_pages;

/// Converts every run, and drops the tables `tasks` and `transitions`.
pub(crate) fn convert_store(db: &Connection) -> Result<()> {
    let mut select = db.prepare("SELECT run, run_id FROM runs ORDER BY run")?;
    let runs: Vec<(i64, String)> = select.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    for (run, run_id) in runs {
        convert_run(db, run).map_err(|error| match error {
            DatabaseError::Json(_) | DatabaseError::Corruption(_) => {
                DatabaseError::Corruption(format!("cannot convert the run `{run_id}`: {error}").into())
            }
            error => error,
        })?;
    }
    // An interrupted prune leaves rows of deleted runs, which only `tasks` identifies.
    Ok(db.execute_batch(
        "DELETE FROM outputs WHERE run IN (SELECT run FROM tasks EXCEPT SELECT run FROM runs);
         DELETE FROM tags WHERE run IN (SELECT run FROM tasks EXCEPT SELECT run FROM runs);
         DROP TABLE tasks; DROP TABLE transitions;",
    )?)
}

/// Copies the tasks and transitions of `run` to the tables of format 2.
pub(crate) fn convert_run(db: &Connection, run: i64) -> Result<()> {
    convert_tasks(db, run)?;
    convert_transitions(db, run)
}

fn convert_tasks(db: &Connection, run: i64) -> Result<()> {
    let started_at =
        db.prepare_cached("SELECT started_at FROM runs WHERE run = ?")?.query_row([run], |row| row.get(0))?;
    let mut select = db.prepare_cached(
        "SELECT task, fingerprint, info FROM tasks WHERE run = ? AND position NOT NULL ORDER BY position",
    )?;
    let current = select.query_and_then([run], |row| {
        Ok((row.get(0)?, TaskInfo { fingerprint: row.get(1)?, ..read_json(row, 2)? }))
    })?;
    let current: Vec<_> = current.collect::<Result<_>>()?;
    let mut select =
        db.prepare_cached("SELECT task, task_id FROM tasks WHERE run = ? AND position IS NULL")?;
    let removed: Vec<_> = select.query_map([run], |row| row.try_into())?.collect::<Result<_, _>>()?;
    task_pages::write_tasks(db, run, decode_time(started_at), current.into_iter(), &removed).map(drop)
}

fn convert_transitions(db: &Connection, run: i64) -> Result<()> {
    let mut select = db.prepare_cached(
        "SELECT number, task, item, status, reason, at, detail FROM transitions WHERE run = ? ORDER BY number",
    )?;
    let mut rows = select.query([run])?;
    let mut writer = SegmentWriter::new(db, run, 0);
    let mut expected_numbers = 0..;
    while let Some(row) = rows.next()? {
        if Some(row.get::<_, i64>(0)?) != expected_numbers.next() {
            return Err(DatabaseError::Corruption("part of a run's history is missing".into()));
        }
        let transition = Transition {
            task: row.get(1)?,
            item: row.get::<_, Option<_>>(2)?.map(ItemIndex),
            status: read_variant(row, 3)?,
            reason: read_variant(row, 4)?,
            at: decode_time(row.get(5)?),
            detail: read_json(row, 6)?,
        };
        writer.add_transition(transition, None)?;
    }
    writer.flush_segment()
}
