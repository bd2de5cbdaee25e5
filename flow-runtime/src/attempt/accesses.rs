//! What an attempt reads and writes beyond what its task declares.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::SystemTime;

/// A file's length, modification time and status change time.
type Stamp = (u64, Option<SystemTime>, (i64, i64));

#[derive(Default)]
pub struct Accesses {
    /// Each path, with its stamp at the time of its first record.
    pub reads: BTreeMap<String, Option<Stamp>>,
    pub writes: BTreeSet<String>,
    /// Whether an item read its task's whole list.
    pub has_read_list: bool,
    pub has_read_index: bool,
}

impl Accesses {
    /// Returns a path that has changed since it was recorded as read.
    pub fn find_changed_read(&self) -> Option<&str> {
        self.reads.iter().find(|(path, stamp)| read_stamp(path) != **stamp).map(|(path, _)| &**path)
    }
}

pub(super) fn read_stamp(path: &str) -> Option<Stamp> {
    let metadata = fs::metadata(path).ok()?;
    let ctime = cfg_select! {
        unix => {{
            use std::os::unix::fs::MetadataExt;
            (metadata.ctime(), metadata.ctime_nsec())
        }}
        _ => (0, 0),
    };
    Some((metadata.len(), metadata.modified().ok(), ctime))
}
