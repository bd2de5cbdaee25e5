//! Run ownership: an OS lock on the run's lock file, which is released when the owner's process exits.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use same_file::Handle;

use crate::error::StoreError;
use crate::layout::{LOCK_FILE, create_private_directory, get_run_directory, open_private_file};

/// A query holds the lock briefly, as does a child of the last owner between fork and exec.
const MAX_LOCK_ATTEMPTS: u32 = 25;
const RETRY_INTERVAL: Duration = Duration::from_millis(4);

/// Ownership of one run, until it is dropped.
pub(crate) struct RunLock {
    lock: Handle,
    directory: PathBuf,
    /// Whether the store has the run. If not, `Drop` removes the run's directory.
    pub is_recorded: bool,
}

impl RunLock {
    pub fn acquire(store: &Path, run_id: &str) -> Result<Self, StoreError> {
        let directory = get_run_directory(store, run_id);
        for _ in 0..MAX_LOCK_ATTEMPTS {
            match try_lock(&directory).map_err(|error| StoreError::from_io(&directory, error))? {
                Some(lock) => return Ok(Self { lock, directory, is_recorded: true }),
                None => std::thread::sleep(RETRY_INTERVAL),
            }
        }
        Err(StoreError::Owned(run_id.to_owned()))
    }

    /// Releases the lock of a run that is not in the store, and removes the run's directory.
    pub fn remove_directory(mut self) {
        self.is_recorded = false;
    }

    /// Removes everything in the run's directory except the lock file.
    pub fn clear_directory(&self) -> Result<(), StoreError> {
        let remove = |entry: io::Result<fs::DirEntry>| match entry? {
            entry if entry.file_name() == LOCK_FILE => Ok(()),
            entry if entry.file_type()?.is_dir() => fs::remove_dir_all(entry.path()),
            entry => fs::remove_file(entry.path()),
        };
        let removed = fs::read_dir(&self.directory).and_then(|mut entries| entries.try_for_each(remove));
        removed.map_err(|error| StoreError::from_io(&self.directory, error))
    }
}

fn try_lock(directory: &Path) -> io::Result<Option<Handle>> {
    let path = directory.join(LOCK_FILE);
    let file = match create_private_directory(directory).and_then(|()| open_private_file(&path)) {
        // The previous owner is removing the directory.
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    if let Err(error) = file.try_lock() {
        return if let TryLockError::Error(error) = error { Err(error) } else { Ok(None) };
    }
    // The previous owner may have removed the file after it was opened.
    let handle = Handle::from_file(file)?;
    Ok(Handle::from_path(&path).is_ok_and(|current| current == handle).then_some(handle))
}

impl Drop for RunLock {
    fn drop(&mut self) {
        if !self.is_recorded {
            _ = self.clear_directory();
            // The lock file is removed last, because another process may then acquire the directory.
            _ = fs::remove_file(self.directory.join(LOCK_FILE))
                .and_then(|()| fs::remove_dir(&self.directory));
        }
        _ = self.lock.as_file().unlock();
    }
}

/// Whether a live process owns the run.
pub(crate) fn is_owned(store: &Path, run_id: &str) -> bool {
    let file = File::open(get_run_directory(store, run_id).join(LOCK_FILE));
    file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
