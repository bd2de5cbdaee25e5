//! The sizes of the outputs that segments hold.

use std::collections::HashMap;

use flow_core::model::journal::Output;
use rusqlite::Connection;

use super::{PackedOutput, PackedView, make_key};
use crate::error::Result;
use crate::packed::{decode_records, read_blob};

/// Adds the size of the JSON of each inline output of `run` to `sizes`, under the index of its transition.
pub(crate) fn add_inline_sizes(db: &Connection, run: i64, sizes: &mut HashMap<usize, u64>) -> Result<()> {
    let mut select = db.prepare_cached(
        "SELECT segment - ?1, outputs, outputs_checksum FROM segments WHERE segment BETWEEN ?1 AND ?2",
    )?;
    let mut rows = select.query((make_key(run, 0), make_key(run, u64::MAX)))?;
    while let Some(row) = rows.next()? {
        let first_index: u32 = row.get(0)?;
        for record in decode_records(read_blob(row, 1, "an output")?) {
            let PackedOutput { offset, text, view } = record?;
            let json = match view {
                PackedView::Text => Output::strip_json_prefix(text),
                PackedView::Separate(json) => json,
                PackedView::None => continue,
            };
            sizes.insert(first_index as usize + offset as usize, json.len() as u64);
        }
    }
    Ok(())
}
