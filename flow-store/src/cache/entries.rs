//! Reads and writes the rows of entries.

use std::time::SystemTime;

use flow_core::model::{Digest, NewEntry};
use rusqlite::{Connection, OptionalExtension, params};

use crate::columns::encode_time;
use crate::error::Result;

const BODY_FIELD: u8 = 0;
const INPUTS_FIELD: u8 = 1;
/// A longer body is stored in chunks, so that a prefetch reads little of each row.
const MAX_INLINE_LEN: usize = 2 << 10;
const CHUNK_SIZE: usize = 4 << 20;
/// The approximate size of an entry's other columns and of its index rows.
const ROW_OVERHEAD: usize = 256;

/// A body whose checksum is not verified yet.
pub(super) struct StoredBody {
    pub entry: i64,
    pub checksum: i64,
    pub bytes: Vec<u8>,
}

impl StoredBody {
    pub fn is_intact(&self, key: &Digest) -> bool {
        compute_checksum(key, &self.bytes) == self.checksum
    }
}

fn compute_checksum(key: &Digest, body: &[u8]) -> i64 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key.as_bytes());
    hasher.update(body);
    hasher.finalize().into()
}

pub(super) fn read_body(db: &Connection, key: &Digest) -> Result<Option<StoredBody>> {
    let mut select = db.prepare_cached("SELECT entry, checksum, body FROM entries WHERE key = ?")?;
    let mut rows = select.query([key.as_bytes()])?;
    // The open statement keeps the snapshot in which the chunks are read.
    let Some(row) = rows.next()? else { return Ok(None) };
    let entry = row.get(0)?;
    let bytes = row.get::<_, Option<Vec<u8>>>(2)?.map_or_else(|| read_chunks(db, entry, BODY_FIELD), Ok)?;
    Ok(Some(StoredBody { entry, checksum: row.get(1)?, bytes }))
}

pub(super) fn read_latest_inputs(db: &Connection, series: &Digest) -> Result<Option<Vec<u8>>> {
    let mut select =
        db.prepare_cached("SELECT entry FROM entries WHERE series = ? ORDER BY entry DESC LIMIT 1")?;
    let entry = select.query_row([series.as_bytes()], |row| row.get(0)).optional()?;
    entry.map(|entry| read_chunks(db, entry, INPUTS_FIELD)).transpose()
}

fn read_chunks(db: &Connection, entry: i64, field: u8) -> Result<Vec<u8>> {
    let mut select =
        db.prepare_cached("SELECT bytes FROM chunks WHERE entry = ? AND field = ? ORDER BY number")?;
    let mut rows = select.query((entry, field))?;
    let mut bytes = Vec::new();
    while let Some(row) = rows.next()? {
        bytes.extend_from_slice(row.get_ref(0)?.as_bytes().map_err(rusqlite::Error::from)?);
    }
    Ok(bytes)
}

/// Replaces the entry with the key of `new`. An entry above `size_limit` would evict every other, and is dropped.
pub(super) fn write_entry(db: &Connection, flow: &str, new: &NewEntry, size_limit: u64) -> Result<()> {
    let NewEntry { key, series, task_id, item, body, inputs } = new;
    db.prepare_cached("DELETE FROM entries WHERE key = ?")?.execute([key.as_bytes()])?;
    let size = body.len() + inputs.len() + ROW_OVERHEAD;
    if size as u64 > size_limit {
        return Ok(());
    }
    let is_inline = body.len() <= MAX_INLINE_LEN;
    let mut insert =
        db.prepare_cached("INSERT INTO entries VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?9)")?;
    let entry = insert.insert(params![
        key.as_bytes(),
        compute_checksum(key, body),
        is_inline.then_some(body),
        flow,
        task_id,
        item,
        series.as_ref().map(Digest::as_bytes),
        size as i64,
        encode_time(SystemTime::now()),
    ])?;
    let mut insert = db.prepare_cached("INSERT INTO chunks VALUES (?, ?, ?, ?)")?;
    for (field, bytes) in [(BODY_FIELD, if is_inline { &[] } else { &body[..] }), (INPUTS_FIELD, inputs)] {
        for (chunk, number) in bytes.chunks(CHUNK_SIZE).zip(0_i64..) {
            insert.execute((entry, field, number, chunk))?;
        }
    }
    Ok(())
}
