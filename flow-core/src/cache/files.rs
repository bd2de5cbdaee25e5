//! Hashes the files of one task or item.

use std::path::Path;

use super::access::RunAccess;
use super::file_ref::FileRef;
use crate::model::TaskError;
use crate::model::files::{Blocking, FileDigests, FileError, FileSet, FileSource};

#[derive(Clone, Copy)]
pub struct FileHasher<'a> {
    pub digests: &'a dyn FileDigests,
    pub run: &'a dyn RunAccess,
}

impl<'a> FileHasher<'a> {
    pub fn get_base(self, file: &FileRef) -> &'a Path {
        file.owner.map_or(Path::new(""), |owner| self.run.get_directory(owner))
    }

    /// Fails if `file` names nothing.
    pub fn hash_required(self, file: &FileRef) -> Result<FileSet, FileError> {
        let is_cancelled = || self.run.is_cancelled();
        self.digests.digest_files(self.get_base(file), file.to_source(), Blocking::Until(&is_cancelled))
    }

    /// Returns the empty set, whose digest is all zeros, if `file` names nothing.
    pub fn hash_optional(self, file: &FileRef) -> Result<FileSet, FileError> {
        self.hash_required(file)
            .or_else(|error| if error.is_absent() { Ok(FileSet::default()) } else { Err(error) })
    }

    pub fn read_stamps(self, file: &FileRef) -> Result<FileSet, FileError> {
        let is_cancelled = || self.run.is_cancelled();
        self.digests.stamp_files(self.get_base(file), file.to_source(), Blocking::Until(&is_cancelled))
    }

    pub fn is_regular_file(self, path: &str) -> bool {
        let source = FileSource::Path(Path::new(path));
        // Only a regular file can fail, for example because it is not hashed yet.
        !matches!(self.digests.digest_single_file(Path::new(""), source, Blocking::No), Ok(None))
    }
}

impl From<FileError> for TaskError {
    fn from(error: FileError) -> Self {
        Self::new(error.to_string())
    }
}

pub fn hash_declared_write(hasher: FileHasher<'_>, write: &FileRef) -> Result<FileSet, TaskError> {
    hasher.hash_required(write).map_err(|error| match error.is_absent() {
        true => create_unwritten_error(write, &error.to_string()),
        false => error.into(),
    })
}

pub fn create_unwritten_error(write: &FileRef, detail: &str) -> TaskError {
    TaskError::new(format!("the task did not write `{}`, which its `writes` lists: {detail}", write.path))
}
