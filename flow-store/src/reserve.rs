//! Disk space that a store reserves, since SQLite needs some to commit a deletion.

use std::fs;
use std::io::Write;
use std::path::Path;

use crate::layout::open_private_file;

const FILE: &str = "reserve";
/// Enough for the WAL index and about 50 pages of WAL.
const SIZE: usize = 256 << 10;

/// Best effort: a store works without its reserve.
pub(crate) fn allocate_reserve(directory: &Path) {
    let path = directory.join(FILE);
    let is_allocated = path.metadata().is_ok_and(|metadata| metadata.len() == SIZE as u64);
    if !is_allocated && open_private_file(&path).and_then(|mut file| file.write_all(&vec![0; SIZE])).is_err()
    {
        release_reserve(directory);
    }
}

pub(crate) fn release_reserve(directory: &Path) {
    _ = fs::remove_file(directory.join(FILE));
}
