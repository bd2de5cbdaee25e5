//! File metadata, and the rule for when it identifies a file's content.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, SystemTime};

use flow_core::model::files::{FileError, FileErrorKind, FileStamp};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// Two ticks of the slowest kernel clock, 100 Hz.
pub(super) const FINE_GRANULARITY: Duration = Duration::from_millis(20);
/// FAT rounds timestamps to 2 seconds; ext3 and HFS+ to 1.
const COARSE_GRANULARITY: Duration = Duration::from_millis(2020);

#[cfg(unix)]
pub(super) fn get_stamp(metadata: &Metadata) -> FileStamp {
    use std::os::unix::fs::MetadataExt;
    let to_nanos = |seconds: i64, nanos: i64| seconds.wrapping_mul(NANOS_PER_SECOND).wrapping_add(nanos);
    FileStamp {
        device: metadata.dev(),
        inode: metadata.ino(),
        size: metadata.len(),
        mtime: to_nanos(metadata.mtime(), metadata.mtime_nsec()),
        ctime: to_nanos(metadata.ctime(), metadata.ctime_nsec()),
    }
}

#[cfg(not(unix))]
pub(super) fn get_stamp(metadata: &Metadata) -> FileStamp {
    let mtime = metadata.modified().map_or(0, to_unix_nanos);
    FileStamp { size: metadata.len(), mtime, ..FileStamp::default() }
}

pub(super) fn to_unix_nanos(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_nanos() as i64)
}

/// False on a system without ctime, and in a reproducible image, where every timestamp is 0 or 1.
pub(super) fn has_ctime(stamp: &FileStamp) -> bool {
    stamp.ctime > NANOS_PER_SECOND
}

/// How long after `now` a write could still leave `stamp` unchanged, because it falls in the same tick of
/// the file system's clock. git calls such a file "racily clean". Zero once every write changes the stamp.
pub(super) fn get_racy_duration(stamp: &FileStamp, now: SystemTime) -> Duration {
    let changed_at = if has_ctime(stamp) { stamp.ctime } else { stamp.mtime };
    let granularity = if changed_at % NANOS_PER_SECOND == 0 { COARSE_GRANULARITY } else { FINE_GRANULARITY };
    let remaining =
        changed_at.saturating_add(granularity.as_nanos() as i64).saturating_sub(to_unix_nanos(now));
    // The bound applies to a timestamp in the future.
    Duration::from_nanos(remaining.try_into().unwrap_or(0)).min(granularity)
}

/// Follows symbolic links.
pub(super) fn read_metadata(path: &Path) -> Result<Metadata, FileError> {
    fs::metadata(path).map_err(|error| convert_io_error(path, error))
}

pub(super) fn convert_io_error(path: &Path, error: io::Error) -> FileError {
    let kind = match error.kind() {
        ErrorKind::NotFound if path.is_symlink() => FileErrorKind::DanglingLink,
        ErrorKind::NotFound | ErrorKind::NotADirectory => FileErrorKind::Missing,
        #[cfg(unix)]
        _ if error.raw_os_error() == Some(libc::ELOOP) => FileErrorKind::LinkLoop,
        _ => FileErrorKind::Io(error),
    };
    FileError::new(path, kind)
}

/// Rejects everything but a regular file, since reading it could block or never end.
pub(super) fn check_is_regular(path: &Path, metadata: &Metadata) -> Result<(), FileError> {
    #[cfg(unix)]
    use std::os::unix::fs::FileTypeExt;
    let description = match metadata.file_type() {
        file_type if file_type.is_file() => return Ok(()),
        file_type if file_type.is_dir() => "a directory",
        #[cfg(unix)]
        file_type if file_type.is_fifo() => "a FIFO",
        #[cfg(unix)]
        file_type if file_type.is_socket() => "a socket",
        _ => "a device",
    };
    Err(FileError::new(path, FileErrorKind::NotRegular(description)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_racy_for_one_tick_of_its_file_system() {
        let get_racy_millis = |ctime_millis: i64, now_millis| {
            let stamp = FileStamp { ctime: ctime_millis * 1_000_000, ..FileStamp::default() };
            get_racy_duration(&stamp, SystemTime::UNIX_EPOCH + Duration::from_millis(now_millis)).as_millis()
        };
        assert_eq!(get_racy_millis(100_004, 100_009), 15);
        assert_eq!(get_racy_millis(100_004, 100_024), 0);
        assert_eq!(get_racy_millis(100_000, 101_900), 120, "a whole second implies coarse timestamps");
        assert_eq!(get_racy_millis(100_000, 102_020), 0);
        assert_eq!(get_racy_millis(900_004, 100_000), 20, "a timestamp in the future stays racy");
    }
}
