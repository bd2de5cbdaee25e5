//! A run's transitions and small outputs, packed into one row for each commit.

mod sizes;

use std::mem::take;
use std::time::SystemTime;

use flow_core::model::journal::{Detail, Output, Transition, View};
use flow_core::model::{ItemIndex, Part, PartKind, Reason, TaskStatus, Wait};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::columns::{decode_time, encode_time};
use crate::error::{DatabaseError, Result};
use crate::packed::{AttributeTable, Attributes, append_record, decode_records, read_blob};
pub(crate) use sizes::add_inline_sizes;

/// The size in bytes at which a commit starts another segment. Loading one output reads its whole segment.
const SEGMENT_SIZE: usize = 12 << 10;
/// The size in bytes above which an output goes to the table `outputs`.
const MAX_INLINE_SIZE: usize = 1 << 10;

/// Enums are stored by variant index, so a new variant goes last. A unit test pins the bytes.
#[derive(Serialize, Deserialize)]
struct PackedTransition {
    task: u32,
    item: Option<u32>,
    status: TaskStatus,
    reason: Option<Reason>,
    /// Nanoseconds since the segment's previous transition, or since 1970 for its first.
    elapsed: i64,
    waits: Vec<Wait>,
    observed: Vec<(PartKind, String, u64)>,
    item_name: Option<String>,
    /// The `Detail` without `waits`, `observed` and `item_name`.
    detail: Option<Attributes>,
}

#[derive(Serialize, Deserialize)]
struct PackedOutput<'a> {
    /// The index in the segment of the transition that completed the unit.
    offset: u32,
    text: &'a str,
    view: PackedView<'a>,
}

#[derive(Serialize, Deserialize)]
enum PackedView<'a> {
    Text,
    Separate(&'a str),
    None,
}

/// The key of the segment that starts at the transition `index`. Keys sort by run, then by index.
fn make_key(run: i64, index: u64) -> i64 {
    run << 32 | index.min(u32::MAX.into()) as i64
}

/// Whether [`SegmentWriter::add_transition`] accepts `output`.
pub(crate) fn fits_inline(output: &Output) -> bool {
    let view_size = if let View::Separate(json) = &output.view { json.len() } else { 0 };
    output.text.len() + view_size <= MAX_INLINE_SIZE
}

/// Appends transitions to a run. The caller must end with [`SegmentWriter::flush_segment`].
pub(crate) struct SegmentWriter<'a> {
    db: &'a Connection,
    run: i64,
    /// The index in the run of the segment's first transition.
    first_index: u64,
    length: u32,
    last_time: i64,
    details: AttributeTable<Detail>,
    transitions: Vec<u8>,
    outputs: Vec<u8>,
}

impl<'a> SegmentWriter<'a> {
    /// `first_index` is the number of transitions that `run` already has.
    pub fn new(db: &'a Connection, run: i64, first_index: u64) -> Self {
        Self {
            db,
            run,
            first_index,
            length: 0,
            last_time: 0,
            details: AttributeTable::new(),
            transitions: Vec::new(),
            outputs: Vec::new(),
        }
    }

    pub fn add_transition(&mut self, transition: Transition, output: Option<&Output>) -> Result<()> {
        let Transition { task, item, status, reason, at, mut detail } = transition;
        let waits = detail.as_mut().map(|detail| take(&mut detail.waits)).unwrap_or_default();
        let observed = detail.as_mut().map(|detail| take(&mut detail.observed)).unwrap_or_default();
        let observed = observed.into_iter().map(Part::into).collect();
        let item_name = detail.as_mut().and_then(|detail| detail.item_name.take());
        let detail = detail.filter(|detail| **detail != Detail::default());
        let detail = detail.map(|detail| self.details.encode_value(&detail)).transpose()?;
        let time = encode_time(at);
        let elapsed = time - std::mem::replace(&mut self.last_time, time);
        let item = item.map(|item| item.0);
        let record =
            PackedTransition { task, item, status, reason, elapsed, waits, observed, item_name, detail };
        append_record(&mut self.transitions, &record);
        if let Some(Output { text, view }) = output {
            let view = match view {
                View::Text => PackedView::Text,
                View::Separate(json) => PackedView::Separate(json),
                View::None => PackedView::None,
            };
            append_record(&mut self.outputs, &PackedOutput { offset: self.length, text, view });
        }
        self.length += 1;
        if self.transitions.len() + self.outputs.len() >= SEGMENT_SIZE {
            self.flush_segment()?;
        }
        Ok(())
    }

    pub fn flush_segment(&mut self) -> Result<()> {
        if self.length > 0 {
            self.db.prepare_cached("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute((
                make_key(self.run, self.first_index),
                self.length,
                self.last_time,
                crc32fast::hash(&self.transitions),
                crc32fast::hash(&self.outputs),
                &self.transitions,
                &self.outputs,
            ))?;
            *self = Self::new(self.db, self.run, self.first_index + u64::from(self.length));
        }
        Ok(())
    }
}

/// Returns the number of transitions of `run`, and the time of the last.
pub(crate) fn read_end(db: &Connection, run: i64) -> Result<(u64, Option<SystemTime>)> {
    let mut select = db.prepare_cached(
        "SELECT segment + length - ?1, last_at FROM segments WHERE segment BETWEEN ?1 AND ?2
         ORDER BY segment DESC LIMIT 1",
    )?;
    let mut rows = select.query((make_key(run, 0), make_key(run, u64::MAX)))?;
    let Some(row) = rows.next()? else { return Ok((0, None)) };
    Ok((row.get::<_, u32>(0)?.into(), Some(decode_time(row.get(1)?))))
}

/// `task_indices` maps each stored task number to the `task` of the result.
pub(crate) fn read_transitions(db: &Connection, run: i64, task_indices: &[u32]) -> Result<Vec<Transition>> {
    let mut select = db.prepare_cached(
        "SELECT segment, length, transitions, transitions_checksum FROM segments
         WHERE segment BETWEEN ? AND ? ORDER BY segment",
    )?;
    let mut rows = select.query((make_key(run, 0), make_key(run, u64::MAX)))?;
    let make_gap_error = || DatabaseError::Corruption("part of a run's history is missing".into());
    let mut transitions = Vec::new();
    while let Some(row) = rows.next()? {
        let first_index = transitions.len();
        let mut details = AttributeTable::<Detail>::new();
        let mut time = 0_i64;
        for record in decode_records(read_blob(row, 2, "part of a run's history")?) {
            let PackedTransition { task, item, status, reason, elapsed, waits, observed, item_name, detail } =
                record?;
            time = time.wrapping_add(elapsed);
            let mut detail = detail.map(|detail| details.decode_value(detail).map(Box::new)).transpose()?;
            if !waits.is_empty() || !observed.is_empty() || item_name.is_some() {
                let detail = detail.get_or_insert_default();
                detail.waits = waits;
                detail.item_name = item_name;
                detail.observed = observed.into_iter().map(Part::from).collect();
            }
            let task = *task_indices.get(task as usize).ok_or_else(make_gap_error)?;
            let item = item.map(ItemIndex);
            transitions.push(Transition { task, item, status, reason, at: decode_time(time), detail });
        }
        if row.get::<_, i64>(0)? != make_key(run, first_index as u64)
            || row.get::<_, u32>(1)? as usize != transitions.len() - first_index
        {
            return Err(make_gap_error());
        }
    }
    Ok(transitions)
}

/// Returns the output of the transition at `index`, if its segment holds it.
pub(crate) fn read_inline_output(db: &Connection, run_id: &str, index: u64) -> Result<Option<Output>> {
    let mut select = db.prepare_cached(
        "SELECT (run << 32) + ?2 - segment, outputs, outputs_checksum FROM runs, segments
         WHERE run_id = ?1 AND segment = (SELECT max(segment) FROM segments
                                          WHERE segment BETWEEN run << 32 AND (run << 32) + ?2)",
    )?;
    let mut rows = select.query((run_id, index as i64))?;
    let Some(row) = rows.next()? else { return Ok(None) };
    let expected_offset: u32 = row.get(0)?;
    for record in decode_records(read_blob(row, 1, "an output")?) {
        let PackedOutput { offset, text, view } = record?;
        if offset == expected_offset {
            let view = match view {
                PackedView::Text => View::Text,
                PackedView::Separate(json) => View::Separate(json.to_owned()),
                PackedView::None => View::None,
            };
            return Ok(Some(Output { text: text.to_owned(), view }));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests;
