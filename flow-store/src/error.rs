//! The errors of a store.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flow_runtime::{ApprovalError, BoxError};
use rusqlite::{ErrorCode, ffi};

use crate::layout::{JOURNAL_FILE, VERSION};

/// An error of a store operation.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The file was written by a later release.
    #[error("{} has format version {version}, and this program knows only up to {VERSION}: upgrade it", path.display())]
    Newer {
        /// The file.
        path: PathBuf,
        /// Its format version.
        version: i64,
    },
    /// The store has an earlier format, and cannot be migrated while an earlier release records a run in it.
    #[error("cannot migrate {} to format version {VERSION}, because an earlier release is running the run `{run_id}`: retry when that run has ended, or cancel it", path.display())]
    MigrationBlocked {
        /// The file.
        path: PathBuf,
        /// The live run.
        run_id: String,
    },
    /// The file is not a store.
    #[error("{} is not a flow store: a store needs a directory of its own, so choose another path", .0.display())]
    Foreign(PathBuf),
    /// The file is a store, and is corrupt.
    #[error("{} is damaged: delete {JOURNAL_FILE}-wal and {JOURNAL_FILE}-shm and restore it from a backup, or move its whole directory away to start a new store", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: BoxError,
    },
    /// A live process owns the run.
    #[error("the run `{0}` is running: its process is alive, and owns it")]
    Owned(String),
    /// The store has no such run.
    #[error("the store has no run `{0}`")]
    NoSuchRun(String),
    /// A decision on an approval was refused.
    #[error(transparent)]
    Approval(ApprovalError),
    /// Another process did not release its lock in time.
    #[error("another process still holds its lock on {} after {} s", path.display(), waited.as_secs())]
    Locked {
        /// The locked file.
        path: PathBuf,
        /// How long this process waited.
        waited: Duration,
    },
    /// The orphans of an interrupted run could not be stopped, so the run is unchanged.
    #[error("cannot stop the orphans of the run `{run_id}`")]
    Orphans {
        /// The run.
        run_id: String,
        /// The error of the function that stops them.
        source: io::Error,
    },
    /// The disk is full, the file is read-only, or another I/O operation failed.
    #[error("cannot use {}", path.display())]
    Access {
        /// The file or directory.
        path: PathBuf,
        /// The error of the operating system or SQLite.
        source: BoxError,
    },
}

impl StoreError {
    pub(crate) fn from_io(path: &Path, error: io::Error) -> Self {
        Self::Access { path: path.to_owned(), source: error.into() }
    }
}

/// An error in the database, without the path of the journal.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) enum DatabaseError {
    Sqlite(#[from] rusqlite::Error),
    Json(#[from] serde_json::Error),
    Corruption(BoxError),
    Other(#[from] StoreError),
}

pub(crate) type Result<T, E = DatabaseError> = std::result::Result<T, E>;

impl DatabaseError {
    pub fn has_code(&self, code: ErrorCode) -> bool {
        matches!(self, Self::Sqlite(error) if error.sqlite_error_code() == Some(code))
    }

    /// SQLite reports an exceeded quota as a write error.
    pub fn is_disk_full(&self) -> bool {
        let Self::Sqlite(error) = self else { return false };
        matches!(
            error.sqlite_extended_error_code(),
            Some(ffi::SQLITE_FULL | ffi::SQLITE_IOERR_SHMSIZE | ffi::SQLITE_IOERR_WRITE)
        )
    }

    pub fn into_store_error(self, directory: &Path) -> StoreError {
        let path = directory.join(JOURNAL_FILE);
        match self {
            Self::Other(error) => error,
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(ErrorCode::NotADatabase) => StoreError::Foreign(path),
                // The statements are valid, so a table or a column that does not match them is corruption.
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::Unknown) | None => {
                    StoreError::Damaged { path, source: error.to_string().into() }
                }
                Some(_) => StoreError::Access { path, source: error.to_string().into() },
            },
            corruption => StoreError::Damaged { path, source: corruption.to_string().into() },
        }
    }
}
