//! Assigns the files in the `writes` of a `for_each` task to its items, by the time of their last change.
//!
//! A scan for each item would take quadratic time, so the entries of items are queued, and one scan serves a
//! batch whose length is proportional to the number of files. The last item always scans, so that no dependent
//! has started at the time of any scan.

use std::cell::LazyCell;
use std::mem::take;
use std::time::Duration;

use super::file_ref::FileRef;
use super::files::{FileHasher, hash_declared_write};
use super::lookup::to_unix_nanos;
use super::task_inputs::{PendingEntry, QueuedItem, SharedWrites};
use crate::model::TaskError;

/// The number of scanned files that one queued item accounts for.
const MAX_FILES_SCANNED_PER_ITEM: usize = 256;
/// How far the time of a file's last change may lag behind the system clock.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(20);

impl SharedWrites {
    pub fn queue_item(&self, item: QueuedItem) {
        self.0.lock().expect("no holder panics").items.push(item);
    }

    /// Returns the entries of the queued items, each with the files that changed during its attempt, if a scan
    /// of `writes` is due.
    pub fn resolve_items(
        &self,
        hasher: FileHasher<'_>,
        writes: &[FileRef],
        is_last_item: bool,
    ) -> Result<Vec<PendingEntry>, TaskError> {
        let mut queue = self.0.lock().expect("no holder panics");
        let is_due = is_last_item || queue.items.len() * MAX_FILES_SCANNED_PER_ITEM >= queue.file_count;
        if !is_due || queue.items.is_empty() {
            return Ok(Vec::new());
        }
        let items = take(&mut queue.items);
        drop(queue);
        let files = list_files_by_ctime(hasher, writes)?;
        self.0.lock().expect("no holder panics").file_count = files.len();

        // Another item may be writing or removing the file.
        let hash_path = |path: &String| {
            hasher.hash_required(&FileRef::from_literal(path.clone())).ok().map(|set| set.digest)
        };
        let digests = Vec::from_iter(files.iter().map(|(_, path)| LazyCell::new(move || hash_path(path))));
        let find_index = |time| files.partition_point(|&(ctime, _)| ctime < to_unix_nanos(time) as i64);
        let last_index = items.len() - 1;
        let mut entries = Vec::new();
        for (index, QueuedItem { entry, mut result, started_at, ended_at }) in items.into_iter().enumerate() {
            let start = find_index(started_at - FILE_CLOCK_LAG);
            let end = if index == last_index { files.len() } else { find_index(ended_at + FILE_CLOCK_LAG) };
            result.files =
                (start..end).filter_map(|index| Some((files[index].1.clone(), (*digests[index])?))).collect();
            // A later item may have replaced the files of an item that was queued before it.
            let is_replaced = result.files.is_empty() && end < files.len();
            let has_secret = result.files.iter().any(|(path, _)| hasher.run.mask_secrets(path) != *path);
            if !is_replaced && !has_secret {
                entries.push(entry.attach_result(result));
            }
        }
        Ok(entries)
    }
}

/// Returns the time of the last change and the path of each file in `writes`, oldest first.
fn list_files_by_ctime(hasher: FileHasher<'_>, writes: &[FileRef]) -> Result<Vec<(i64, String)>, TaskError> {
    let mut files = Vec::new();
    for write in writes {
        let set = hasher.read_stamps(write)?;
        if set.files.is_empty() {
            hash_declared_write(hasher, write)?;
        }
        files.extend(set.files.iter().filter(|entry| !entry.is_directory).map(|entry| {
            let ctime = if entry.stamp.ctime == 0 { entry.stamp.mtime } else { entry.stamp.ctime };
            (ctime, hasher.get_base(write).join(&entry.path).to_string_lossy().into_owned())
        }));
    }
    files.sort_unstable();
    Ok(files)
}
