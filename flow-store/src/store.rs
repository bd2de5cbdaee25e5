//! An open store: its connections, and its read and write transactions.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode};

use crate::error::{DatabaseError, Result, StoreError};
use crate::layout::{JOURNAL_FILE, VERSION, get_run_directory, has_runs};
use crate::options::{LOCK_TIMEOUT, Options};
use crate::wait::LockWait;
use crate::{database, migration, reserve};

/// How long a commit waits inside SQLite, where it blocks the store's other runs and cannot be abandoned.
const BUSY_TIMEOUT: Duration = Duration::from_millis(50);

/// A directory that holds runs. Many processes can use one at once, each for its own runs.
///
/// A clone is the same store. The directory must be on a local disk, as SQLite's WAL mode requires.
#[derive(Clone)]
pub struct Store {
    pub(crate) state: Arc<StoreState>,
}

pub(crate) struct StoreState {
    pub directory: PathBuf,
    pub options: Options,
    /// Separate from `writer`, so that a read never waits for a sync. `None` if the store was not
    /// writable when it was opened: each read then makes a read-only connection.
    reader: Option<Mutex<Connection>>,
    /// `None` until the store has been opened for writing.
    writer: Mutex<Option<Connection>>,
    /// Whether a transaction has seen the current format version.
    is_migrated: AtomicBool,
}

impl Store {
    /// Opens the store in `directory`, or creates one there that only its owner can read. A store that is
    /// read-only, or on a full disk, opens too, and only writes to it fail. A store of an earlier
    /// format is migrated by the first write.
    ///
    /// # Errors
    /// If the directory cannot be used, or its `journal.db` is newer, damaged or not a store. Such a
    /// file is left as it is.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::open_with(directory, Options::default())
    }

    /// As [`Store::open`], with `options`.
    ///
    /// # Errors
    /// As [`Store::open`].
    pub fn open_with(directory: impl AsRef<Path>, options: Options) -> Result<Self, StoreError> {
        let directory = make_absolute(directory.as_ref())?;
        let connections = match open_writer(&directory, &options) {
            Ok(writer) => database::open_reader(&directory, &options)
                .map(|reader| (Some(Mutex::new(reader)), Some(writer))),
            Err(error) if database::is_unwritable(&error) && Self::exists(&directory) => {
                // A failure to create the store is explained by the write error.
                match database::open_read_only(&directory, &options) {
                    Err(_) if !has_runs(&directory) => Err(error),
                    result => result.map(|_| (None, None)),
                }
            }
            Err(error) => Err(error),
        };
        let (reader, writer) = connections.map_err(|error| error.into_store_error(&directory))?;
        Ok(Self::from_connections(directory, options, reader, writer))
    }

    /// Opens an existing store. No file is created or changed until the caller writes to the store.
    ///
    /// # Errors
    /// As [`Store::open`], and if `directory` has no store.
    #[doc(hidden)]
    pub fn open_read_only(directory: impl AsRef<Path>, options: Options) -> Result<Self, StoreError> {
        let directory = make_absolute(directory.as_ref())?;
        database::open_read_only(&directory, &options).map_err(|error| error.into_store_error(&directory))?;
        Ok(Self::from_connections(directory, options, None, None))
    }

    fn from_connections(
        directory: PathBuf,
        options: Options,
        reader: Option<Mutex<Connection>>,
        writer: Option<Connection>,
    ) -> Self {
        let writer = Mutex::new(writer);
        Self { state: Arc::new(StoreState { directory, options, reader, writer, is_migrated: false.into() }) }
    }

    /// Whether `directory` has a store, intact or not. If it has none, [`Store::open`] creates one.
    pub fn exists(directory: impl AsRef<Path>) -> bool {
        let directory = directory.as_ref();
        directory.join(JOURNAL_FILE).try_exists().unwrap_or(true) || has_runs(directory)
    }

    /// The directory for a run's other files, such as logs. It exists once the run has
    /// started, and is pruned with the run. Its name is a hash, so any run id is safe.
    pub fn run_folder(&self, run_id: &str) -> PathBuf {
        get_run_directory(&self.state.directory, run_id)
    }

    /// As [`Store::read_snapshot`], but without the cost of a transaction: each statement may see a later state.
    pub(crate) fn with_reader<T>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T, StoreError> {
        if self.state.is_migrated.load(Relaxed) {
            self.with_read_connection(|connection| read(connection))
        } else {
            self.read_snapshot(read)
        }
    }

    fn with_read_connection<T>(
        &self,
        read: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T, StoreError> {
        let StoreState { directory, options, reader, .. } = &*self.state;
        let result = match reader {
            Some(reader) => read(&mut lock_connection(reader)),
            None => database::open_read_only(directory, options).and_then(|mut reader| read(&mut reader)),
        };
        result.map_err(|error| error.into_store_error(directory))
    }

    /// Reads one consistent state of the store, with the tables of the current format.
    pub(crate) fn read_snapshot<T>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T, StoreError> {
        self.with_read_connection(|connection| {
            let transaction = connection.transaction()?;
            if !self.state.is_migrated.load(Relaxed) {
                if migration::read_version(&transaction)? < VERSION {
                    migration::create_temporary_tables(&transaction)?;
                } else {
                    self.state.is_migrated.store(true, Relaxed);
                }
            }
            read(&transaction)
        })
    }

    /// Migrates the store if its format is an earlier one. This must precede locking a run to record it.
    pub(crate) fn migrate_format(&self) -> Result<(), StoreError> {
        if !self.state.is_migrated.load(Relaxed) && self.read_snapshot(migration::read_version)? < VERSION {
            self.commit_write(&|| false, |_| Ok(()))?;
        }
        Ok(())
    }

    /// Writes all or nothing, and syncs. `is_stopping` shortens a wait for another process's write lock.
    /// The same transaction first migrates a store of an earlier format.
    pub(crate) fn commit_write(
        &self,
        is_stopping: &dyn Fn() -> bool,
        write: impl FnOnce(&Connection) -> Result<()>,
    ) -> Result<(), StoreError> {
        let StoreState { directory, options, writer, .. } = &*self.state;
        // Taken once the transaction has begun.
        let mut pending_write = Some(write);
        let mut wait = LockWait::new(&directory.join(JOURNAL_FILE), options);
        loop {
            let mut writer = lock_connection(writer);
            let connection = match &mut *writer {
                Some(connection) => connection,
                None => writer.insert(
                    open_writer(directory, options).map_err(|error| error.into_store_error(directory))?,
                ),
            };
            let result = database::run_transaction(connection, |db| {
                let write = pending_write.take();
                migration::migrate_store(db, directory)?;
                write.map_or(Ok(()), |write| write(db))
            });
            if result.as_ref().is_err_and(DatabaseError::is_disk_full) {
                // The pages of the failed transaction would keep the disk full.
                _ = database::truncate_wal(connection);
            }
            drop(writer);
            match result {
                Err(error) if pending_write.is_some() && error.has_code(ErrorCode::DatabaseBusy) => {
                    wait.sleep_until_retry(if is_stopping() { Duration::ZERO } else { LOCK_TIMEOUT })?;
                }
                result => return result.map_err(|error| error.into_store_error(directory)),
            }
        }
    }
}

fn make_absolute(directory: &Path) -> Result<PathBuf, StoreError> {
    std::path::absolute(directory).map_err(|error| StoreError::from_io(directory, error))
}

fn open_writer(directory: &Path, options: &Options) -> Result<Connection> {
    let connection = database::open_writable(directory, options)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    reserve::allocate_reserve(directory);
    Ok(connection)
}

/// A panic rolls its transaction back, so the connection is still usable.
fn lock_connection<T>(connection: &Mutex<T>) -> MutexGuard<'_, T> {
    connection.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.state.directory).finish()
    }
}
