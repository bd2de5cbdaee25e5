//! The tasks of a run, in pages that are stored once by content and shared between runs.

use std::mem::{replace, take};
use std::time::SystemTime;

use flow_core::model::journal::TaskInfo;
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use crate::error::{DatabaseError, Result};
use crate::packed::{AttributeTable, Attributes, append_record, decode_records, read_blob};

/// The number of tasks in a page. A run in which one task differs stores one new page.
const PAGE_LENGTH: usize = 1_024;
/// Replaces a `create_time` that equals the run's start time, so that runs share their pages.
const RUN_START: SystemTime = SystemTime::UNIX_EPOCH;

/// The tasks that a run has had. Transitions refer to a task by its number, which never changes.
#[derive(Default)]
pub(crate) struct TaskList {
    /// The tasks of the latest header, in its order, each with its number.
    pub current: Vec<(u32, TaskInfo)>,
    /// The number and id of each task that only earlier headers had.
    pub removed: Vec<(u32, String)>,
}

#[derive(Serialize, Deserialize)]
struct PackedTask<'a> {
    number: u32,
    task_id: &'a str,
    /// `None` for a removed task.
    definition: Option<PackedDefinition>,
}

#[derive(Serialize, Deserialize)]
struct PackedDefinition {
    /// `None` if it equals the id.
    name: Option<String>,
    dependencies: Vec<String>,
    /// The rest of the `TaskInfo`.
    attributes: Attributes,
}

/// Replaces the tasks of `run`. Returns the id and number of each current task.
pub(crate) fn write_tasks(
    db: &Connection,
    run: i64,
    started_at: SystemTime,
    current: impl ExactSizeIterator<Item = (u32, TaskInfo)>,
    removed: &[(u32, String)],
) -> Result<Vec<(String, u32)>> {
    db.prepare_cached("DELETE FROM task_pages WHERE run = ?")?.execute([run])?;
    let page_count = (current.len() + removed.len()).div_ceil(PAGE_LENGTH).max(1);
    let mut numbered_ids = Vec::with_capacity(current.len());
    let mut current = current.fuse();
    let mut removed = removed.iter();
    let mut definitions = Vec::new();
    let mut fingerprints = Vec::new();
    for remaining in (0..page_count as i64).rev() {
        definitions.clear();
        fingerprints.clear();
        let mut table = AttributeTable::new();
        for _ in 0..PAGE_LENGTH {
            if let Some((number, mut task)) = current.next() {
                let task_id = take(&mut task.meta.task_id);
                append_record(&mut fingerprints, &take(&mut task.fingerprint));
                let name = Some(take(&mut task.meta.name)).filter(|name| *name != task_id);
                let dependencies = take(&mut task.meta.dependencies);
                if task.meta.create_time == started_at {
                    task.meta.create_time = RUN_START;
                }
                let definition =
                    Some(PackedDefinition { name, dependencies, attributes: table.encode_value(&task)? });
                append_record(&mut definitions, &PackedTask { number, task_id: &task_id, definition });
                numbered_ids.push((task_id, number));
            } else if let Some((number, task_id)) = removed.next() {
                append_record(&mut definitions, &PackedTask { number: *number, task_id, definition: None });
            } else {
                break;
            }
        }
        let page = (run, remaining, intern_blob(db, &definitions)?, intern_blob(db, &fingerprints)?);
        db.prepare_cached("INSERT INTO task_pages VALUES (?, ?, ?, ?)")?.execute(page)?;
    }
    Ok(numbered_ids)
}

/// Returns the key of the blob that holds `content`, which is inserted if there is none. The bytes are
/// compared, so neither a checksum collision nor a damaged blob is shared.
fn intern_blob(db: &Connection, content: &[u8]) -> Result<i64> {
    let columns = (crc32fast::hash(content), content);
    let mut select = db.prepare_cached("SELECT blob FROM blobs WHERE checksum = ? AND content = ?")?;
    match select.query_row(columns, |row| row.get(0)).optional()? {
        Some(key) => Ok(key),
        None => {
            Ok(db.prepare_cached("INSERT INTO blobs (checksum, content) VALUES (?, ?)")?.insert(columns)?)
        }
    }
}

pub(crate) fn has_tasks(db: &Connection, run: i64) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM task_pages WHERE run = ?")?.exists([run])?)
}

/// The numbers in the result are a permutation of `0..n`.
pub(crate) fn read_tasks(db: &Connection, run: i64, started_at: SystemTime) -> Result<TaskList> {
    let mut select = db.prepare_cached(
        "SELECT d.content, d.checksum, f.content, f.checksum, remaining FROM task_pages
         JOIN blobs d ON d.blob = definitions JOIN blobs f ON f.blob = fingerprints
         WHERE run = ? ORDER BY remaining DESC",
    )?;
    let mut rows = select.query([run])?;
    let make_gap_error = || DatabaseError::Corruption("part of a run's task list is missing".into());
    let mut tasks = TaskList::default();
    let mut remaining = None;
    while let Some(row) = rows.next()? {
        remaining = Some(row.get::<_, i64>(4)?);
        let mut fingerprints = decode_records(read_blob(row, 2, "a page of fingerprints")?);
        let mut table = AttributeTable::<TaskInfo>::new();
        for record in decode_records(read_blob(row, 0, "a page of task definitions")?) {
            let PackedTask { number, task_id, definition } = record?;
            let Some(PackedDefinition { name, dependencies, attributes }) = definition else {
                tasks.removed.push((number, task_id.to_owned()));
                continue;
            };
            let mut task = table.decode_value(attributes)?;
            task.fingerprint = fingerprints.next().ok_or_else(make_gap_error)??;
            task.meta.task_id = task_id.to_owned();
            task.meta.name = name.unwrap_or_else(|| task_id.to_owned());
            task.meta.dependencies = dependencies;
            if task.meta.create_time == RUN_START {
                task.meta.create_time = started_at;
            }
            tasks.current.push((number, task));
        }
    }
    if remaining == Some(0) && tasks.has_every_number() { Ok(tasks) } else { Err(make_gap_error()) }
}

impl TaskList {
    pub fn count_tasks(&self) -> usize {
        self.current.len() + self.removed.len()
    }

    fn has_every_number(&self) -> bool {
        let mut is_seen = vec![false; self.count_tasks()];
        let mut numbers =
            self.current.iter().map(|task| task.0).chain(self.removed.iter().map(|task| task.0));
        numbers.all(|number| is_seen.get_mut(number as usize).is_some_and(|is_seen| !replace(is_seen, true)))
    }
}
