//! Hashes the content of one file in constant memory.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::time::SystemTime;

use flow_core::model::Digest;
use flow_core::model::files::{Blocking, FileError, FileErrorKind, FileStamp};

use super::stamp::{check_is_regular, convert_io_error, get_racy_duration, get_stamp, has_ctime};

/// Fits in the L2 cache, and is long enough for BLAKE3's widest SIMD path.
const MAX_BUFFER_SIZE: u64 = 128 << 10;
const MIN_BUFFER_SIZE: u64 = 4 << 10;
const MAX_ATTEMPTS: usize = 3;

pub(super) struct HashedFile {
    pub digest: Digest,
    /// The stamp both before and after the read.
    pub stamp: FileStamp,
    /// Whether the file has this content for as long as it has this stamp.
    pub is_memoizable: bool,
}

/// Returns an error unless `blocking` lets the work on `path` start or continue.
pub(super) fn check_may_block(path: &Path, blocking: Blocking) -> Result<(), FileError> {
    match blocking {
        Blocking::No => Err(FileError::new(path, FileErrorKind::WouldBlock)),
        Blocking::Until(is_cancelled) if is_cancelled() => {
            Err(FileError::new(path, FileErrorKind::Cancelled))
        }
        Blocking::Yes | Blocking::Until(_) => Ok(()),
    }
}

/// Reads the file again if it is written during the read.
pub(super) fn hash_file(path: &Path, blocking: Blocking) -> Result<HashedFile, FileError> {
    for _ in 0..MAX_ATTEMPTS {
        if let Some(hashed) = try_hash_file(path, blocking)? {
            return Ok(hashed);
        }
    }
    Err(FileError::new(path, FileErrorKind::Unstable))
}

fn try_hash_file(path: &Path, blocking: Blocking) -> Result<Option<HashedFile>, FileError> {
    let convert_error = |error| convert_io_error(path, error);
    let mut options = File::options();
    // The path may have become a FIFO since the caller checked its type.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
    let file = options.read(true).open(path).map_err(convert_error)?;
    let started_at = SystemTime::now();
    let metadata = file.metadata().map_err(convert_error)?;
    check_is_regular(path, &metadata)?;
    let stamp = get_stamp(&metadata);

    let mut hasher = blake3::Hasher::new();
    let mut buffer = vec![0; stamp.size.clamp(MIN_BUFFER_SIZE, MAX_BUFFER_SIZE) as usize];
    let has_changed = || file.metadata().map(|metadata| get_stamp(&metadata) != stamp).map_err(convert_error);
    loop {
        check_may_block(path, blocking)?;
        match (&file).read(&mut buffer) {
            Ok(0) => break,
            // A file may grow faster than it is hashed.
            Ok(_) if hasher.count() >= stamp.size && has_changed()? => return Ok(None),
            Ok(length) => _ = hasher.update(&buffer[..length]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(convert_error(error)),
        }
    }
    if has_changed()? {
        return Ok(None);
    }
    // A file in /proc or /sys has a size that is unrelated to its content.
    let is_memoizable =
        hasher.count() == stamp.size && has_ctime(&stamp) && get_racy_duration(&stamp, started_at).is_zero();
    Ok(Some(HashedFile { digest: Digest::from_bytes(hasher.finalize().into()), stamp, is_memoizable }))
}
