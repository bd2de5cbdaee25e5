//! Reads outputs, and writes those that are too large for a segment, in checksummed chunks.

use std::collections::HashMap;

use flow_core::model::journal::{Output, View};
use rusqlite::{Connection, params};

use crate::error::{DatabaseError, Result};
use crate::output_source::OutputView;
use crate::segments::read_inline_output;

const VALUE_FORM: u8 = 1;
const VIEW_FORM: u8 = 2;
const CHUNK_SIZE: usize = 4 << 20;

/// The `transition` under which a run's `StoredParams::exact` is stored: -1 in the table.
pub(crate) const PARAMS_TRANSITION: u64 = u64::MAX;

pub(crate) fn replace_exact_params(db: &Connection, run: i64, text: String) -> Result<()> {
    db.prepare_cached("DELETE FROM outputs WHERE run = ? AND transition = ?")?
        .execute(params![run, PARAMS_TRANSITION as i64])?;
    insert_output(db, run, PARAMS_TRANSITION, &Output { text, view: View::None })
}

pub(crate) fn read_exact_params(db: &Connection, run_id: &str) -> Result<Option<String>> {
    read_chunks(db, run_id, PARAMS_TRANSITION, VALUE_FORM)
}

pub(crate) fn insert_output(db: &Connection, run: i64, transition: u64, output: &Output) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO outputs VALUES (?, ?, ?, ?, ?, ?)")?;
    let forms: &[(u8, &str)] = match &output.view {
        View::Text => &[(VALUE_FORM | VIEW_FORM, &output.text)],
        View::Separate(json) => &[(VALUE_FORM, &output.text), (VIEW_FORM, json)],
        View::None => &[(VALUE_FORM, &output.text)],
    };
    for (form, text) in forms {
        let chunks = text.as_bytes().chunks(CHUNK_SIZE);
        for (remaining, chunk) in (0..chunks.len() as i64).rev().zip(chunks) {
            insert.execute((run, transition as i64, form, remaining, crc32fast::hash(chunk), chunk))?;
        }
    }
    Ok(())
}

pub(crate) fn read_text(db: &Connection, run: &str, transition: u64) -> Result<String> {
    if let Some(output) = read_inline_output(db, run, transition)? {
        return Ok(output.text);
    }
    read_chunks(db, run, transition, VALUE_FORM)?
        .ok_or_else(|| DatabaseError::Corruption("an output is missing".into()))
}

/// Returns `None` for a task that stored no output.
pub(crate) fn read_view(db: &Connection, run: &str, transition: u64) -> Result<Option<OutputView>> {
    if let Some(output) = read_inline_output(db, run, transition)? {
        return Ok(Some(output.into()));
    }
    if let Some(text) = read_chunks(db, run, transition, VIEW_FORM)? {
        return Ok(Some(OutputView::from_text(text)));
    }
    let mut stored =
        db.prepare_cached("SELECT 1 FROM runs JOIN outputs USING (run) WHERE run_id = ? AND transition = ?")?;
    Ok(stored.exists(params![run, transition as i64])?.then_some(OutputView::Opaque))
}

/// Adds the size of the JSON of each output of `run` to `sizes`, or that of its text if it has no view.
/// `length` does not load a blob.
pub(crate) fn add_view_sizes(db: &Connection, run: i64, sizes: &mut HashMap<usize, u64>) -> Result<()> {
    let mut select = db.prepare_cached(
        "SELECT transition, form, sum(length(chunk)) FROM outputs WHERE run = ? AND transition >= 0
         GROUP BY transition, form ORDER BY transition, form",
    )?;
    let mut rows = select.query([run])?;
    while let Some(row) = rows.next()? {
        let (transition, form, size): (u32, u8, i64) = row.try_into()?;
        let prefix_size = if form & VALUE_FORM == 0 { 0 } else { Output::JSON.len() as u64 };
        sizes.insert(transition as usize, size.unsigned_abs().saturating_sub(prefix_size));
    }
    Ok(())
}

fn read_chunks(db: &Connection, run: &str, transition: u64, form: u8) -> Result<Option<String>> {
    let mut select = db.prepare_cached(
        "SELECT remaining, checksum, chunk FROM outputs
         WHERE run = (SELECT run FROM runs WHERE run_id = ?) AND transition = ? AND form & ?
         ORDER BY form DESC, remaining DESC",
    )?;
    let mut rows = select.query(params![run, transition as i64, form])?;
    let mut bytes = Vec::new();
    let mut expected = None;
    while let Some(row) = rows.next()? {
        let remaining: i64 = row.get(0)?;
        let chunk = row.get_ref(2)?.as_blob().map_err(rusqlite::Error::from)?;
        if expected.replace(remaining - 1).is_some_and(|expected| expected != remaining)
            || crc32fast::hash(chunk) != row.get::<_, u32>(1)?
        {
            return Err(DatabaseError::Corruption(
                "a chunk of an output is missing or has the wrong checksum".into(),
            ));
        }
        bytes.extend_from_slice(chunk);
    }
    match expected {
        None => Ok(None),
        Some(-1) => {
            String::from_utf8(bytes).map(Some).map_err(|error| DatabaseError::Corruption(error.into()))
        }
        Some(_) => Err(DatabaseError::Corruption("the end of an output is missing".into())),
    }
}
