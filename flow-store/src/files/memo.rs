//! The persistent map from a file's stamp to its digest.
//!
//! The map is split by inode into shards, each a file of sorted fixed-size records and a CRC-32. A run loads
//! only the shards that it needs, and rewrites only those that it adds to. A record stays true for ever, so
//! a shard that is lost, outdated or corrupt only causes files to be hashed again, and none is synced.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use flow_core::model::Digest;
use flow_core::model::files::FileStamp;

use super::stamp::to_unix_nanos;
use crate::layout::{create_private_directory, open_private_file};

const SHARD_COUNT: usize = 64;
/// Above this count, a shard drops the records that were hashed first.
const MAX_SHARD_RECORDS: usize = 32 << 10;
/// Seeds the checksum, so that a shard of another layout is ignored.
const LAYOUT_VERSION: u32 = 1;
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

/// Big-endian: device, inode, size, mtime and ctime, then the digest, then the time of hashing.
type Record = [u8; 80];
const STAMP_SIZE: usize = 40;
const HASHED_AT_OFFSET: usize = 72;

pub(super) struct Memo {
    directory: PathBuf,
    shards: [Shard; SHARD_COUNT],
}

#[derive(Default)]
struct Shard {
    /// The records on disk at the first lookup.
    loaded: OnceLock<Vec<u8>>,
    added: Mutex<AddedRecords>,
}

#[derive(Default)]
struct AddedRecords {
    records: HashMap<u128, Record>,
    is_dirty: bool,
}

impl Memo {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, shards: std::array::from_fn(|_| Shard::default()) }
    }

    pub fn get_digest(&self, stamp: &FileStamp) -> Option<Digest> {
        let shard_index = get_shard_index(stamp);
        let shard = &self.shards[shard_index];
        let expected = encode_record(stamp, &Digest::default(), 0);
        let key = get_key(&expected);
        let decode_if_current = |record: &Record| {
            let digest = Digest::from_bytes(*record[STAMP_SIZE..].first_chunk()?);
            (record[..STAMP_SIZE] == expected[..STAMP_SIZE]).then_some(digest)
        };
        let records: &[Record] = shard.loaded.get_or_init(|| self.read_shard(shard_index)).as_chunks().0;
        let loaded = records.binary_search_by_key(&key, get_key).ok();
        loaded
            .and_then(|index| decode_if_current(&records[index]))
            .or_else(|| shard.lock_added().records.get(&key).and_then(decode_if_current))
    }

    pub fn insert_digest(&self, stamp: &FileStamp, digest: &Digest) {
        let record = encode_record(stamp, digest, to_unix_nanos(SystemTime::now()));
        let mut added = self.shards[get_shard_index(stamp)].lock_added();
        added.records.insert(get_key(&record), record);
        added.is_dirty = true;
    }

    /// Merges the added records into the shards on disk, which another process may have rewritten.
    pub fn save_shards(&self) -> io::Result<()> {
        if !self.shards.iter().any(|shard| shard.lock_added().is_dirty) {
            return Ok(());
        }
        create_private_directory(&self.directory)?;
        let _lock = acquire_lock(&self.directory.join("lock"))?;
        for (shard_index, shard) in self.shards.iter().enumerate() {
            let mut added = shard.lock_added();
            if std::mem::take(&mut added.is_dirty) {
                let mut records: Vec<Record> = added.records.values().copied().collect();
                drop(added);
                records.extend(self.read_shard(shard_index).as_chunks().0);
                compact_records(&mut records, MAX_SHARD_RECORDS);
                self.write_shard(shard_index, records.as_flattened())?;
            }
        }
        Ok(())
    }

    fn get_shard_path(&self, shard_index: usize) -> PathBuf {
        self.directory.join(format!("{shard_index:02}"))
    }

    /// Returns no records if the shard is missing or corrupt.
    fn read_shard(&self, shard_index: usize) -> Vec<u8> {
        let path = self.get_shard_path(shard_index);
        let max_size = (MAX_SHARD_RECORDS * size_of::<Record>() + size_of::<u32>()) as u64;
        let is_plausible = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= max_size);
        let mut bytes = if is_plausible { fs::read(path).unwrap_or_default() } else { Vec::new() };
        let valid_length = match bytes.split_last_chunk() {
            Some((records, checksum)) if *checksum == compute_checksum(records) => records.len(),
            _ => 0,
        };
        bytes.truncate(valid_length);
        bytes
    }

    fn write_shard(&self, shard_index: usize, records: &[u8]) -> io::Result<()> {
        // The lock makes one name enough, so a crash leaves at most one temporary file.
        let temporary_path = self.directory.join("new");
        _ = fs::remove_file(&temporary_path);
        let mut file = open_private_file(&temporary_path)?;
        file.write_all(records)
            .and_then(|()| file.write_all(&compute_checksum(records)))
            .and_then(|()| fs::rename(&temporary_path, self.get_shard_path(shard_index)))
            .inspect_err(|_| _ = fs::remove_file(&temporary_path))
    }
}

impl Shard {
    fn lock_added(&self) -> MutexGuard<'_, AddedRecords> {
        self.added.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Files that were created together have adjacent inodes, and so share a shard.
fn get_shard_index(stamp: &FileStamp) -> usize {
    ((stamp.inode >> 8).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % SHARD_COUNT
}

fn encode_record(stamp: &FileStamp, digest: &Digest, hashed_at: i64) -> Record {
    let fields = [stamp.device, stamp.inode, stamp.size, stamp.mtime as u64, stamp.ctime as u64];
    let mut record = [0; _];
    record[..STAMP_SIZE].copy_from_slice(fields.map(u64::to_be_bytes).as_flattened());
    record[STAMP_SIZE..HASHED_AT_OFFSET].copy_from_slice(digest.as_bytes());
    record[HASHED_AT_OFFSET..].copy_from_slice(&hashed_at.to_be_bytes());
    record
}

/// The device and inode.
fn get_key(record: &Record) -> u128 {
    u128::from_be_bytes(record.as_chunks().0[0])
}

/// Sorts `records` by key, and keeps the latest record of each of the `max_count` files hashed last.
fn compact_records(records: &mut Vec<Record>, max_count: usize) {
    let compare_age =
        |left: &Record, right: &Record| right[HASHED_AT_OFFSET..].cmp(&left[HASHED_AT_OFFSET..]);
    records.sort_by(|left, right| get_key(left).cmp(&get_key(right)).then_with(|| compare_age(left, right)));
    records.dedup_by_key(|record| get_key(record));
    if records.len() > max_count {
        records.select_nth_unstable_by(max_count, compare_age);
        records.truncate(max_count);
        records.sort_unstable_by_key(get_key);
    }
}

fn compute_checksum(records: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(LAYOUT_VERSION);
    hasher.update(records);
    hasher.finalize().to_be_bytes()
}

fn acquire_lock(path: &Path) -> io::Result<File> {
    let file = open_private_file(path)?;
    let started_at = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if started_at.elapsed() < LOCK_TIMEOUT => {
                std::thread::sleep(Duration::from_millis(2));
            }
            result => return result.map(|()| file).map_err(io::Error::from),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compaction_keeps_the_latest_record_of_the_latest_files() {
        let create_record = |(inode, hashed_at)| {
            encode_record(&FileStamp { inode, ..FileStamp::default() }, &Digest::default(), hashed_at)
        };
        let mut records = [(9, 40), (2, 10), (5, 20), (2, 50), (7, 30)].map(create_record).to_vec();
        compact_records(&mut records, 3);
        assert_eq!(records, [(2, 50), (7, 30), (9, 40)].map(create_record));
    }

    #[test]
    fn every_field_of_the_stamp_must_match() {
        let memo = Memo::new(PathBuf::from("absent"));
        let stamp = FileStamp { device: 1, inode: 2, size: 3, mtime: 4, ctime: 5 };
        memo.insert_digest(&stamp, &Digest::hash_bytes("a"));
        assert_eq!(memo.get_digest(&stamp), Some(Digest::hash_bytes("a")));
        for changed in [
            FileStamp { device: 9, ..stamp },
            FileStamp { inode: 9, ..stamp },
            FileStamp { size: 9, ..stamp },
            FileStamp { mtime: 9, ..stamp },
            FileStamp { ctime: 9, ..stamp },
        ] {
            assert_eq!(memo.get_digest(&changed), None, "{changed:?}");
        }
    }
}
