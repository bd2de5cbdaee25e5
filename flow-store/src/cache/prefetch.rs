//! Loads a flow's latest entries in bulk, once a run has shown that it hits many.
//!
//! A query for each task would cost more than the rest of its hit. The rows that are read stay proportional
//! to the run's size, so a small run is quick in a large cache.

use std::collections::HashMap;

use flow_core::model::Digest;
use rusqlite::Connection;

use super::entries::StoredBody;
use crate::error::Result;

/// The first prefetch follows this many hits.
const MIN_HIT_COUNT: usize = 16;
/// The rows to read for each hit so far. A run's items are not known in advance.
const ROWS_PER_HIT: usize = 8;

pub(super) struct Prefetch {
    bodies: HashMap<Digest, StoredBody>,
    task_count: usize,
    row_count: usize,
    /// The next prefetch reads the entries below this number.
    end_entry: i64,
}

impl Prefetch {
    pub fn new(task_count: usize) -> Self {
        Self { bodies: HashMap::new(), task_count, row_count: 0, end_entry: i64::MAX }
    }

    /// Removes the body of `key`, so that its next load sees the current row.
    pub fn take_body(&mut self, key: &Digest) -> Option<StoredBody> {
        self.bodies.remove(key)
    }

    /// Called after a hit that needed a query. Reads more rows, if `hit_count` allows twice as many in total.
    pub fn read_more_rows(&mut self, db: &Connection, flow: &str, hit_count: usize) -> Result<()> {
        let allowed_count = (ROWS_PER_HIT * hit_count).max(self.task_count + self.task_count / 4);
        if hit_count < MIN_HIT_COUNT || allowed_count < 2 * self.row_count {
            return Ok(());
        }
        let mut select = db.prepare_cached(
            "SELECT entry, key, checksum, body FROM entries WHERE flow = ? AND entry < ? ORDER BY entry DESC LIMIT ?",
        )?;
        let mut rows = select.query((flow, self.end_entry, (allowed_count - self.row_count) as i64))?;
        self.row_count = allowed_count;
        self.bodies.reserve(self.task_count.saturating_sub(hit_count));
        while let Some(row) = rows.next()? {
            self.end_entry = row.get(0)?;
            if let Some(bytes) = row.get(3)? {
                let body = StoredBody { entry: self.end_entry, checksum: row.get(2)?, bytes };
                self.bodies.insert(Digest::from_bytes(row.get(1)?), body);
            }
        }
        Ok(())
    }
}
