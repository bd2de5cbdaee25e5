//! The inputs of a key, each with the cause that a change of it is reported as.

use super::file_ref::FileRef;
use super::run_task::RunTask;
use crate::model::files::FileSet;
use crate::model::{Digest, DigestBuilder, TaskIndex};

#[derive(Default)]
pub struct Inputs {
    pub values: Vec<(Label, Digest)>,
    pub files: Vec<FileInput>,
    /// The parents that had not ended, under a rule that starts early.
    pub unfinished_parents: Vec<RunTask>,
}

pub enum Label {
    /// The result of this parent, or of a task inside it.
    Parent(TaskIndex),
    Text(String),
}

pub struct FileInput {
    pub file: FileRef,
    pub set: FileSet,
    pub is_script: bool,
    /// The parent that wrote the files.
    pub writer: Option<TaskIndex>,
    /// The unit's own writes, which `set` excludes.
    pub excluded_writes: Vec<FileRef>,
}

impl FileInput {
    pub fn new(file: FileRef, set: FileSet) -> Self {
        Self { file, set, is_script: false, writer: None, excluded_writes: Vec::new() }
    }
}

impl Inputs {
    /// Covers every value and every file's path and content, in order.
    pub fn add_to_key(&self, key: &mut DigestBuilder) {
        key.add_u64(self.values.len() as u64).add_u64(self.files.len() as u64);
        for (label, digest) in &self.values {
            // A parent's digest covers its id, which is stable, unlike its index.
            key.add_bytes(if let Label::Text(text) = label { text } else { "" }).add_digest(digest);
        }
        for input in &self.files {
            key.add_bytes(&input.file.path).add_digest(&input.set.digest);
        }
    }

    pub fn count_files(&self) -> usize {
        self.files.iter().map(|input| input.set.files.len()).sum()
    }
}
