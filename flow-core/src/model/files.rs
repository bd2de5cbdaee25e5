//! The interface through which a run hashes the files that its tasks read and write.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::digest::Digest;

/// Change detection compares a larger file by its size and modification time.
pub const MAX_COMPARED_SIZE: u64 = 64 << 20;

/// Expands and hashes files for one run. `base` is the directory of relative paths; an empty `base` is
/// the working directory of the process.
pub trait FileDigests: Send + Sync {
    /// The absolute path of the store, which a checkout may be moved together with.
    fn get_store_directory(&self) -> &Path;

    /// Hashes every file that `source` names, through symbolic links and without the store's directory.
    ///
    /// # Errors
    /// If `source` names nothing, exceeds a limit, or includes a file that cannot be hashed.
    fn digest_files(&self, base: &Path, source: FileSource, blocking: Blocking)
    -> Result<FileSet, FileError>;

    /// Records only the stamps of `source`, for [`FileSet::is_written_since`]. Every later write changes
    /// a stamp. The set is empty if `source` names nothing.
    ///
    /// # Errors
    /// If `source` exceeds a limit or cannot be listed.
    fn stamp_files(&self, base: &Path, source: FileSource, blocking: Blocking) -> Result<FileSet, FileError>;

    /// For change detection: hashes the content up to 64 MB, and otherwise the size and modification time.
    /// `None` unless `source` is the path of one regular file.
    ///
    /// # Errors
    /// If the file exists and cannot be read.
    fn digest_single_file(
        &self,
        base: &Path,
        source: FileSource,
        blocking: Blocking,
    ) -> Result<Option<Digest>, FileError>;

    /// Hashes the running executable, at most once in a process. May block.
    ///
    /// # Errors
    /// If the executable cannot be read.
    fn digest_executable(&self) -> Result<Digest, FileError>;

    /// Stores the new digests for later runs, as `Drop` also does. May block. A failure is ignored, since
    /// it only causes files to be hashed again.
    fn save_memo(&self);
}

/// Names a set of files.
#[derive(Clone, Copy, Debug)]
pub enum FileSource<'a> {
    /// A file or directory. No character is a wildcard.
    Path(&'a Path),
    /// An entry of `reads` or `writes`: a file, a directory or a glob.
    Pattern(&'a str),
}

/// Whether a call may read file contents, walk a large directory or sleep.
#[derive(Clone, Copy)]
pub enum Blocking<'a> {
    /// The call returns [`FileErrorKind::WouldBlock`] instead, so it can run on an async worker.
    No,
    /// The call runs to completion.
    Yes,
    /// The call returns [`FileErrorKind::Cancelled`] soon after the function returns `true`.
    Until(&'a (dyn Fn() -> bool + Sync)),
}

/// The metadata that changes when a file is written. Times are nanoseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileStamp {
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    pub mtime: i64,
    /// The time of the last status change, which a program cannot set. 0 where there is none.
    pub ctime: i64,
}

/// A file or directory in a [`FileSet`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEntry {
    /// Relative to `base`, unless the source is absolute.
    pub path: PathBuf,
    /// The content's digest. All zeros for a directory, and in the result of `stamp_files`.
    pub digest: Digest,
    pub stamp: FileStamp,
    pub is_directory: bool,
}

/// The expansion of a [`FileSource`] at one time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileSet {
    /// For a single file, the digest of its content. Otherwise it covers each entry's path and content.
    pub digest: Digest,
    /// Sorted by the bytes of `path`.
    pub files: Vec<FileEntry>,
}

impl FileSet {
    /// The first path that was added, removed or written between `self` and `later`, even if its content
    /// was restored. A directory's own stamp does not count.
    pub fn find_change<'a>(&'a self, later: &'a Self) -> Option<&'a Path> {
        for (before, after) in self.files.iter().zip(&later.files) {
            if before.path != after.path {
                return Some(Path::new(before.path.as_os_str().min(after.path.as_os_str())));
            }
            if before != after && !(before.is_directory && after.is_directory) {
                return Some(&before.path);
            }
        }
        let unpaired = self.files.get(later.files.len()).or(later.files.get(self.files.len()));
        unpaired.map(|entry| &*entry.path)
    }

    /// Whether any entry was added, removed or written since `stamp_files` returned `before`.
    pub fn is_written_since(&self, before: &Self) -> bool {
        let stamps_before = before.files.iter().map(|entry| (&entry.path, entry.stamp));
        self.files.iter().map(|entry| (&entry.path, entry.stamp)).ne(stamps_before)
    }
}

/// A failure to expand or hash `path`.
#[derive(Debug)]
pub struct FileError {
    /// The file or pattern, joined to `base`.
    pub path: PathBuf,
    pub kind: FileErrorKind,
}

/// The cause of a [`FileError`].
#[derive(Debug)]
pub enum FileErrorKind {
    /// The call needs more than [`Blocking::No`] allows.
    WouldBlock,
    /// The function in [`Blocking::Until`] returned `true`.
    Cancelled,
    Missing,
    NoMatch,
    DanglingLink,
    LinkLoop,
    /// Holds the parser's message.
    InvalidGlob(String),
    /// Holds the file's type, with an article.
    NotRegular(&'static str),
    /// Holds the limit and its unit.
    LimitExceeded(String),
    /// The file was written during every attempt to hash it.
    Unstable,
    Io(io::Error),
}

impl FileError {
    pub fn new(path: impl Into<PathBuf>, kind: FileErrorKind) -> Self {
        Self { path: path.into(), kind }
    }

    /// Whether the error is that nothing exists at `path`.
    pub fn is_absent(&self) -> bool {
        matches!(self.kind, FileErrorKind::Missing | FileErrorKind::NoMatch | FileErrorKind::DanglingLink)
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        match &self.kind {
            FileErrorKind::WouldBlock => write!(f, "hashing `{path}` would block"),
            FileErrorKind::Cancelled => write!(f, "hashing `{path}` was cancelled"),
            FileErrorKind::Missing => write!(f, "`{path}` does not exist"),
            FileErrorKind::NoMatch => write!(f, "the glob `{path}` matches no file"),
            FileErrorKind::DanglingLink => {
                write!(f, "`{path}` is a symbolic link whose target does not exist")
            }
            FileErrorKind::LinkLoop => write!(f, "`{path}` is a symbolic link loop"),
            FileErrorKind::InvalidGlob(message) => {
                write!(f, "`{path}` is neither an existing path nor a valid glob: {message}")
            }
            FileErrorKind::NotRegular(file_type) => {
                write!(f, "`{path}` is {file_type}, which cannot be hashed")
            }
            FileErrorKind::LimitExceeded(limit) => {
                write!(
                    f,
                    "`{path}` exceeds the limit of {limit}; name a smaller directory or a narrower glob"
                )
            }
            FileErrorKind::Unstable => write!(f, "`{path}` kept changing while it was being hashed"),
            FileErrorKind::Io(error) => write!(f, "cannot read `{path}`: {error}"),
        }
    }
}

impl std::error::Error for FileError {}
