//! A path or pattern that a task reads or writes.

use std::path::Path;

use crate::model::TaskIndex;
use crate::model::files::FileSource;

/// A file, directory or glob.
#[derive(Clone)]
pub struct FileRef {
    pub path: String,
    /// The task whose directory a relative `path` is in. `None` for the working directory.
    pub owner: Option<TaskIndex>,
    /// Whether `path` may have wildcards.
    pub is_pattern: bool,
}

impl FileRef {
    /// An entry of the `reads` or `writes` of `owner`.
    pub fn from_declared(owner: TaskIndex, path: String) -> Self {
        Self { path, owner: Some(owner), is_pattern: true }
    }

    /// A path that Rust code gave.
    pub fn from_literal(path: String) -> Self {
        Self { path, owner: None, is_pattern: false }
    }

    pub fn to_source(&self) -> FileSource<'_> {
        if self.is_pattern {
            FileSource::Pattern(&self.path)
        } else {
            FileSource::Path(Path::new(&self.path))
        }
    }
}
