//! Opens the SQLite file: checks that it is a store, and creates its tables.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, TransactionBehavior};

use crate::error::{DatabaseError, Result, StoreError};
use crate::layout::{JOURNAL_FILE, VERSION, create_private_directory, has_runs, open_private_file};
use crate::migration::{APPLICATION_ID, migrate_store};
use crate::options::{LOCK_TIMEOUT, Options};
use crate::wait::LockWait;

/// Returns a writable connection, and creates the store if there is none. An older store is not migrated.
pub(crate) fn open_writable(directory: &Path, options: &Options) -> Result<Connection> {
    if directory.is_file() {
        return Err(StoreError::Foreign(directory.to_owned()).into());
    }
    let file = directory.join(JOURNAL_FILE);
    create_private_directory(directory).map_err(|error| StoreError::from_io(directory, error))?;
    // SQLite does not wait for its lock when two processes switch a new file to WAL mode.
    let _lock = acquire_lock(&directory.join("open.lock"), options)?;
    // This precedes the connection, because SQLite deletes the WAL of an empty file.
    if file.metadata().map_or_else(|error| error.kind() == ErrorKind::NotFound, |file| file.len() == 0) {
        check_is_new(directory)?;
    }
    // Closing a file that SQLite has open in this process would drop SQLite's locks on it.
    if !fs::exists(&file).unwrap_or(true) {
        open_private_file(&file).map_err(|error| StoreError::from_io(&file, error))?;
        // Not every system can sync a directory, and the store works without.
        [Some(directory), directory.parent()]
            .into_iter()
            .flatten()
            .for_each(|path| _ = File::open(path).and_then(|file| file.sync_all()));
    }
    let mut connection = open_connection(&file, options, options.open_timeout)?;
    if connection.is_readonly(MAIN_DB)? {
        return Err(StoreError::from_io(&file, ErrorKind::PermissionDenied.into()).into());
    }
    let version = read_version(&connection, &file)?;
    if version == 0 {
        check_is_new(directory)?;
        connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    }
    // `fullfsync` is required on macOS for a sync to reach the disk.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA journal_size_limit = 67108864; PRAGMA secure_delete = FAST;",
    )?;
    if version == 0 {
        run_transaction(&mut connection, |db| migrate_store(db, directory))?;
    }
    set_busy_handler(&mut connection, &file, options, LOCK_TIMEOUT)?;
    Ok(connection)
}

/// Returns a connection that needs neither write permission nor disk space. It serves one transaction:
/// where SQLite's WAL index does not exist, it cannot see later commits.
pub(crate) fn open_read_only(directory: &Path, options: &Options) -> Result<Connection> {
    let file = directory.join(JOURNAL_FILE);
    let connection = connect_read_only(&file, options)?;
    if read_version(&connection, &file)? == 0 {
        check_is_new(directory)?;
        return Err(StoreError::Foreign(file).into());
    }
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

/// As `open_read_only`, for any database `file` in WAL mode.
pub(crate) fn connect_read_only(file: &Path, options: &Options) -> Result<Connection> {
    let has_file =
        |suffix: &str| Path::new(&[file.as_os_str(), suffix.as_ref()].join(OsStr::new("-"))).exists();
    let (parameters, locking_mode) = match (has_file("wal"), has_file("shm")) {
        (true, true) => ("readonly_shm=1", "NORMAL"),
        // Exclusive mode keeps the WAL index in memory.
        (true, false) => ("vfs=unix-none", "EXCLUSIVE"),
        (false, _) => ("immutable=1", "NORMAL"),
    };
    let path = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let mut connection = Connection::open_with_flags(format!("file:{path}?{parameters}"), flags)?;
    set_busy_handler(&mut connection, file, options, LOCK_TIMEOUT)?;
    connection.pragma_update(None, "locking_mode", locking_mode)?;
    connection.pragma_update(None, "temp_store", "MEMORY")?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

/// Whether `open_writable` failed only for lack of write permission or disk space.
pub(crate) fn is_unwritable(error: &DatabaseError) -> bool {
    use ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    match error {
        DatabaseError::Other(StoreError::Access { source, .. }) => {
            source.downcast_ref::<io::Error>().is_some_and(|error| {
                matches!(error.kind(), PermissionDenied | QuotaExceeded | ReadOnlyFilesystem | StorageFull)
            })
        }
        _ => {
            error.is_disk_full()
                || error.has_code(ErrorCode::ReadOnly)
                || error.has_code(ErrorCode::CannotOpen)
        }
    }
}

pub(crate) fn acquire_lock(path: &Path, options: &Options) -> Result<File> {
    let file = open_private_file(path).map_err(|error| StoreError::from_io(path, error))?;
    let mut wait = LockWait::new(path, options);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => wait.sleep_until_retry(options.open_timeout)?,
            Err(TryLockError::Error(error)) => return Err(StoreError::from_io(path, error).into()),
        }
    }
}

/// Distinguishes a journal whose creation has not finished from one that lost its content.
fn check_is_new(directory: &Path) -> Result<()> {
    if has_runs(directory) {
        return Err(DatabaseError::Corruption(
            "the file is empty or missing, but the `runs` directory has runs".into(),
        ));
    }
    Ok(())
}

/// Returns a connection for the reads of a store that `open_writable` has opened.
pub(crate) fn open_reader(directory: &Path, options: &Options) -> Result<Connection> {
    let connection = open_connection(&directory.join(JOURNAL_FILE), options, LOCK_TIMEOUT)?;
    connection.pragma_update(None, "temp_store", "MEMORY")?;
    Ok(connection)
}

pub(crate) fn open_connection(file: &Path, options: &Options, timeout: Duration) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(file, flags)?;
    set_busy_handler(&mut connection, file, options, timeout)?;
    Ok(connection)
}

fn set_busy_handler(
    connection: &mut Connection,
    file: &Path,
    options: &Options,
    timeout: Duration,
) -> Result<()> {
    let mut wait = LockWait::new(file, options);
    Ok(connection.busy_handler(Some(move |retry_count| {
        if retry_count == 0 {
            wait.restart();
        }
        wait.sleep_until_retry(timeout).is_ok()
    }))?)
}

/// Returns the file's format version, which is 0 if it is empty. Writes nothing to the file.
fn read_version(connection: &Connection, file: &Path) -> Result<i64> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let read_pragma = |name: &str| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    let table_count: i64 =
        connection.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
    let version = match (read_pragma("application_id")?, read_pragma("user_version")?) {
        // SQLite treats a one-byte file as empty.
        (0, 0) if table_count == 0 && !file.metadata().is_ok_and(|file| file.len() == 1) => 0,
        (APPLICATION_ID, version) if version > VERSION => {
            Err(StoreError::Newer { path: file.into(), version })?
        }
        (APPLICATION_ID, version @ 1..) => version,
        _ => Err(StoreError::Foreign(file.into()))?,
    };
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    Ok(version)
}

pub(crate) fn run_transaction<T>(
    connection: &mut Connection,
    write: impl FnOnce(&Connection) -> Result<T>,
) -> Result<T> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let written = write(&transaction)?;
    transaction.commit()?;
    Ok(written)
}

/// Copies the WAL into the file, and frees the WAL's disk space.
pub(crate) fn truncate_wal(connection: &Connection) -> Result<()> {
    if connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_BUSY);
        return Err(DatabaseError::Sqlite(rusqlite::Error::SqliteFailure(code, None)));
    }
    Ok(())
}
