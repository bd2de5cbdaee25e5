//! Lets one session at a time compute a key, across processes.
//!
//! A claim is a row that names its owner. An owner holds one OS lock for all its claims, which ends with its
//! process. Nothing here waits, so claims cannot deadlock.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use flow_core::model::Digest;
use rusqlite::{Connection, OptionalExtension};

use super::database::CacheDirectory;
use crate::error::{Result, StoreError};
use crate::layout::{create_private_directory, open_private_file};

/// The claims of one session. Dropping it makes them all invalid.
pub(super) struct Owner {
    number: i64,
    lock: File,
    directory: PathBuf,
    keys: HashSet<Digest>,
}

impl Owner {
    /// Also removes the files and claims of owners whose process has ended.
    pub fn register(db: &Connection, cache: &CacheDirectory) -> Result<Self> {
        let directory = cache.path.join("owners");
        let convert_error = |error| StoreError::from_io(&directory, error);
        // No other session may see the new file before it is locked.
        let _directory_lock = cache.lock_directory()?;
        create_private_directory(&directory).map_err(convert_error)?;
        for file in fs::read_dir(&directory).map_err(convert_error)?.flatten() {
            if !is_locked(&file.path()) {
                _ = fs::remove_file(file.path());
            }
        }
        let mut select = db.prepare("SELECT DISTINCT owner FROM claims")?;
        let owners: Vec<i64> = select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        for owner in owners.into_iter().filter(|owner| !is_locked(&directory.join(owner.to_string()))) {
            db.execute("DELETE FROM claims WHERE owner = ?", [owner])?;
        }
        let number: i64 = db.query_row("SELECT random() & 0x7fffffffffffffff", [], |row| row.get(0))?;
        let lock = open_private_file(&directory.join(number.to_string())).map_err(convert_error)?;
        lock.lock().map_err(convert_error)?;
        Ok(Self { number, lock, directory, keys: HashSet::new() })
    }

    pub fn try_claim(&mut self, db: &Connection, key: &Digest) -> Result<bool> {
        if self.keys.contains(key) {
            return Ok(false);
        }
        let mut select = db.prepare_cached("SELECT owner FROM claims WHERE key = ?")?;
        let holder: Option<i64> = select.query_row([key.as_bytes()], |row| row.get(0)).optional()?;
        if holder.is_some_and(|holder| {
            holder != self.number && is_locked(&self.directory.join(holder.to_string()))
        }) {
            return Ok(false);
        }
        // It changes nothing if another session has claimed the key since `holder` was read.
        let mut upsert = db.prepare_cached(
            "INSERT INTO claims VALUES (?1, ?2) ON CONFLICT DO UPDATE SET owner = ?2 WHERE owner = ?3",
        )?;
        Ok(upsert.execute((key.as_bytes(), self.number, holder))? > 0 && self.keys.insert(*key))
    }

    pub fn release_claim(&mut self, db: &Connection, key: &Digest) -> Result<()> {
        self.keys.remove(key);
        db.prepare_cached("DELETE FROM claims WHERE key = ? AND owner = ?")?
            .execute((key.as_bytes(), self.number))?;
        Ok(())
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        _ = fs::remove_file(self.directory.join(self.number.to_string()));
        // A child between fork and exec shares the lock.
        _ = self.lock.unlock();
    }
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
