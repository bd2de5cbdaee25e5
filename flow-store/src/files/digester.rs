//! Implements [`FileDigests`] for one run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use flow_core::model::files::{
    Blocking, FileDigests, FileEntry, FileError, FileErrorKind, FileSet, FileSource, FileStamp,
    MAX_COMPARED_SIZE,
};
use flow_core::model::glob::parse_literal;
use flow_core::model::{Digest, DigestBuilder};

use super::content::{check_may_block, hash_file};
use super::memo::Memo;
use super::stamp::{
    FINE_GRANULARITY, convert_io_error, get_racy_duration, get_stamp, has_ctime, read_metadata,
};
use super::walk::Expander;
use crate::layout::JOURNAL_FILE;

const MEMO_DIRECTORY: &str = "file-digests";
/// The total size of the files of one source.
const MAX_TOTAL_SIZE: u64 = 1 << 40;
/// From this size, hashing a file twice costs more than waiting until its digest can be memoized.
const LARGE_FILE_SIZE: u64 = 16 << 20;

pub(crate) struct FileDigester {
    store_directory: PathBuf,
    is_read_only: bool,
    expander: Expander,
    memo: Memo,
    /// Files that were hashed too soon after a write to be memoized, as most outputs are.
    racy_paths: Mutex<HashSet<PathBuf>>,
    /// Indexed by inode, so that tasks that start together hash a large input once.
    large_file_locks: [Mutex<()>; 61],
    database_stamps: OnceLock<Vec<FileStamp>>,
}

impl FileDigester {
    pub fn new(store_directory: &Path, is_read_only: bool) -> Self {
        Self {
            store_directory: store_directory.to_owned(),
            is_read_only,
            expander: Expander::new(store_directory.to_owned()),
            memo: Memo::new(store_directory.join(MEMO_DIRECTORY)),
            racy_paths: Mutex::default(),
            large_file_locks: [const { Mutex::new(()) }; _],
            database_stamps: OnceLock::new(),
        }
    }

    /// Returns the digest of the regular file that had `stamp`, and updates `stamp` if it has changed.
    fn digest_file(
        &self,
        base: &Path,
        relative_path: &Path,
        stamp: &mut FileStamp,
        blocking: Blocking,
    ) -> Result<Digest, FileError> {
        if let Some(digest) = self.memo.get_digest(stamp) {
            return Ok(digest);
        }
        let path = base.join(relative_path);
        check_may_block(&path, blocking)?;
        self.check_is_not_database(&path, stamp)?;
        let _lock;
        if stamp.size >= LARGE_FILE_SIZE && has_ctime(stamp) {
            let lock = &self.large_file_locks[stamp.inode as usize % self.large_file_locks.len()];
            _lock = lock.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(digest) = self.memo.get_digest(stamp) {
                return Ok(digest);
            }
            std::thread::sleep(get_racy_duration(stamp, SystemTime::now()).min(FINE_GRANULARITY));
        }
        let hashed = hash_file(&path, blocking)?;
        *stamp = hashed.stamp;
        if hashed.is_memoizable {
            self.memo.insert_digest(stamp, &hashed.digest);
        } else if stamp.size < LARGE_FILE_SIZE && has_ctime(stamp) {
            self.racy_paths.lock().unwrap_or_else(PoisonError::into_inner).insert(path);
        }
        Ok(hashed.digest)
    }

    /// Closing a file that SQLite has open in this process would drop SQLite's locks on it.
    fn check_is_not_database(&self, path: &Path, stamp: &FileStamp) -> Result<(), FileError> {
        let database_stamps = self.database_stamps.get_or_init(|| {
            let paths =
                ["", "-shm"].map(|suffix| self.store_directory.join(format!("{JOURNAL_FILE}{suffix}")));
            paths.iter().flat_map(|path| path.metadata()).map(|metadata| get_stamp(&metadata)).collect()
        });
        let is_same_file = |other: &FileStamp| (other.device, other.inode) == (stamp.device, stamp.inode);
        if stamp.inode != 0 && database_stamps.iter().any(is_same_file) {
            return Err(FileError::new(path, FileErrorKind::NotRegular("the store's own database")));
        }
        Ok(())
    }

    /// Hashes again each racy file whose stamp has become reliable, so that the next run only stats it.
    fn memoize_racy_files(&self) {
        let paths = std::mem::take(&mut *self.racy_paths.lock().unwrap_or_else(PoisonError::into_inner));
        for path in paths {
            if let Ok(metadata) = path.metadata()
                && let stamp = get_stamp(&metadata)
                && metadata.is_file()
                && stamp.size < LARGE_FILE_SIZE
                && get_racy_duration(&stamp, SystemTime::now()).is_zero()
                && self.memo.get_digest(&stamp).is_none()
                && let Ok(hashed) = hash_file(&path, Blocking::Yes)
                && hashed.is_memoizable
            {
                self.memo.insert_digest(&hashed.stamp, &hashed.digest);
            }
        }
    }
}

impl FileDigests for FileDigester {
    fn get_store_directory(&self) -> &Path {
        &self.store_directory
    }

    fn digest_files(
        &self,
        base: &Path,
        source: FileSource,
        blocking: Blocking,
    ) -> Result<FileSet, FileError> {
        let mut files = self.expander.expand_source(base, source, blocking)?;
        if files.iter().fold(0, |total, file| file.stamp.size.saturating_add(total)) > MAX_TOTAL_SIZE {
            let path = match source {
                FileSource::Path(path) => base.join(path),
                FileSource::Pattern(pattern) => base.join(pattern),
            };
            return Err(FileError::new(path, FileErrorKind::LimitExceeded("1 TiB".into())));
        }
        for file in files.iter_mut().filter(|file| !file.is_directory) {
            file.digest = self.digest_file(base, &file.path, &mut file.stamp, blocking)?;
        }
        Ok(FileSet { digest: combine_digests(source, &files), files })
    }

    fn stamp_files(&self, base: &Path, source: FileSource, blocking: Blocking) -> Result<FileSet, FileError> {
        let files = match self.expander.expand_source(base, source, blocking) {
            Err(error) if error.is_absent() => Vec::new(),
            result => result?,
        };
        let now = SystemTime::now();
        let racy_durations = files.iter().map(|file| (get_racy_duration(&file.stamp, now), &file.path));
        if let Some((duration, path)) = racy_durations.filter(|(duration, _)| !duration.is_zero()).max() {
            check_may_block(&base.join(path), blocking)?;
            std::thread::sleep(duration);
        }
        Ok(FileSet { digest: Digest::default(), files })
    }

    fn digest_single_file(
        &self,
        base: &Path,
        source: FileSource,
        blocking: Blocking,
    ) -> Result<Option<Digest>, FileError> {
        let literal;
        let relative_path = match source {
            FileSource::Path(path) => path,
            FileSource::Pattern(pattern) => {
                literal = parse_literal(pattern).unwrap_or(pattern.into());
                Path::new(&*literal)
            }
        };
        let mut stamp = match read_metadata(&base.join(relative_path)) {
            Ok(metadata) if metadata.is_file() => get_stamp(&metadata),
            Err(error) if !error.is_absent() => return Err(error),
            _ => return Ok(None),
        };
        if stamp.size > MAX_COMPARED_SIZE {
            return Ok(Some(DigestBuilder::new().add_u64(stamp.size).add_u64(stamp.mtime as u64).finish()));
        }
        self.digest_file(base, relative_path, &mut stamp, blocking).map(Some)
    }

    fn digest_executable(&self) -> Result<Digest, FileError> {
        static DIGEST: OnceLock<Digest> = OnceLock::new();
        if let Some(digest) = DIGEST.get() {
            return Ok(*digest);
        }
        // This link leads to the running image even after a rebuild has replaced the file.
        let mut path = PathBuf::from("/proc/self/exe");
        if !path.exists() {
            path = std::env::current_exe().map_err(|error| convert_io_error(&path, error))?;
        }
        let mut stamp = get_stamp(&read_metadata(&path)?);
        let digest = self.digest_file(Path::new(""), &path, &mut stamp, Blocking::Yes)?;
        Ok(*DIGEST.get_or_init(|| digest))
    }

    fn save_memo(&self) {
        if self.is_read_only || !self.store_directory.is_dir() {
            return;
        }
        self.memoize_racy_files();
        if let Err(error) = self.memo.save_shards() {
            tracing::debug!("cannot save the file digests in {}: {error}", self.store_directory.display());
        }
    }
}

impl Drop for FileDigester {
    fn drop(&mut self) {
        self.save_memo();
    }
}

fn combine_digests(source: FileSource, files: &[FileEntry]) -> Digest {
    // The name of a glob's only match is part of its result.
    let is_glob = matches!(source, FileSource::Pattern(pattern) if parse_literal(pattern).is_none());
    if let [file] = files
        && !file.is_directory
        && !is_glob
    {
        return file.digest;
    }
    let mut builder = DigestBuilder::new();
    for file in files {
        builder.add_bytes(file.path.as_os_str().as_encoded_bytes()).add_digest(&file.digest);
    }
    builder.finish()
}
