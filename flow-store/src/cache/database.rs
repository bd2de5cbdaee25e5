//! Opens the cache's database, and replaces it if it is damaged.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flow_core::model::Digest;
use rusqlite::{Connection, ErrorCode};

use crate::database::{acquire_lock, connect_read_only, open_connection, run_transaction};
use crate::error::{DatabaseError, Result, StoreError};
use crate::layout::{create_private_directory, open_private_file};
use crate::options::Options;

/// The size in bytes above which a new store evicts cache entries: 5 GiB.
pub const DEFAULT_CACHE_LIMIT: u64 = 5 << 30;
/// A release with another schema uses another name, so that both can share a store.
const DATABASE_FILE: &str = "cache.db";
/// After this wait for another process's write, an operation counts as failed.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// The directory `cache` of a store.
pub(super) struct CacheDirectory {
    pub path: PathBuf,
    pub options: Options,
}

impl CacheDirectory {
    pub fn new(store: &Path, options: Options) -> Self {
        Self { path: store.join("cache"), options }
    }

    fn get_database_path(&self) -> PathBuf {
        self.path.join(DATABASE_FILE)
    }

    pub fn has_database(&self) -> bool {
        self.get_database_path().exists()
    }

    /// Excludes other sessions from creating or removing files in the directory.
    pub fn lock_directory(&self) -> Result<File> {
        create_private_directory(&self.path).map_err(|error| StoreError::from_io(&self.path, error))?;
        acquire_lock(&self.path.join("open.lock"), &self.options)
    }

    /// Creates the database if it is absent or damaged, with `salt` or else with a random one.
    pub fn open_writable(&self, salt: Option<Digest>) -> Result<(Connection, Digest)> {
        let _lock = self.lock_directory()?;
        self.connect(salt).or_else(|error| {
            if !is_damage(&error) {
                return Err(error);
            }
            self.remove_files()?;
            self.connect(salt)
        })
    }

    /// Writes no file.
    pub fn open_read_only(&self) -> Result<(Connection, Digest)> {
        let connection = connect_read_only(&self.get_database_path(), &self.options)?;
        let salt = read_salt(&connection)?;
        Ok((connection, salt))
    }

    /// Removes a damaged database, to which the caller has no open connection.
    pub fn remove_database(&self) -> Result<()> {
        let _lock = self.lock_directory()?;
        self.remove_files()
    }

    fn remove_files(&self) -> Result<()> {
        (self.options.on_warning)(&format!(
            "{} is damaged, and is replaced",
            self.get_database_path().display()
        ));
        for suffix in ["-wal", "-shm", ""] {
            let path = self.path.join(format!("{DATABASE_FILE}{suffix}"));
            match fs::remove_file(&path) {
                Err(error) if error.kind() != ErrorKind::NotFound => Err(StoreError::from_io(&path, error))?,
                _ => {}
            }
        }
        Ok(())
    }

    fn connect(&self, salt: Option<Digest>) -> Result<(Connection, Digest)> {
        let path = self.get_database_path();
        // Closing a file that SQLite has open in this process would drop SQLite's locks on it.
        if !path.exists() {
            open_private_file(&path).map_err(|error| StoreError::from_io(&path, error))?;
        }
        let mut connection = open_connection(&path, &self.options, BUSY_TIMEOUT)?;
        connection.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 67108864;",
        )?;
        if !connection.table_exists(None, "settings")? {
            run_transaction(&mut connection, |db| {
                db.execute_batch(include_str!("schema.sql"))?;
                let values = (salt.as_ref().map(Digest::as_bytes), DEFAULT_CACHE_LIMIT as i64);
                Ok(db.execute("INSERT INTO settings VALUES (ifnull(?, randomblob(32)), ?, 0)", values)?)
            })?;
        }
        let salt = read_salt(&connection)?;
        Ok((connection, salt))
    }

    pub fn convert_error(&self, error: DatabaseError) -> StoreError {
        match error {
            DatabaseError::Other(error) => error,
            other => StoreError::Access { path: self.get_database_path(), source: other.to_string().into() },
        }
    }
}

fn read_salt(db: &Connection) -> Result<Digest> {
    Ok(Digest::from_bytes(db.query_row("SELECT salt FROM settings", [], |row| row.get(0))?))
}

/// The statements are valid, so a table, column or value that does not match them is damage too.
pub(super) fn is_damage(error: &DatabaseError) -> bool {
    use ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};
    let DatabaseError::Sqlite(error) = error else { return false };
    matches!(error.sqlite_error_code(), None | Some(DatabaseCorrupt | NotADatabase | Unknown))
}
