//! Hashes the inputs of a task or item, one after another.

use std::collections::HashSet;
use std::path::Path;

use super::file_ref::FileRef;
use super::files::FileHasher;
use super::inputs::{FileInput, Inputs, Label};
use super::own_writes::{remove_writes, select_overlapping_writes};
use crate::codec::NamedPath;
use crate::model::files::{FileError, FileSet};
use crate::model::glob::parse_literal;
use crate::model::{Digest, DigestBuilder, KeyMaterial, TaskIndex};

/// The inputs that are being gathered, and the declared writes of their unit.
pub struct Collector<'a> {
    pub hasher: FileHasher<'a>,
    pub inputs: Inputs,
    writes: Vec<FileRef>,
    /// Whether `writes` are those of all items of a task.
    are_writes_shared: bool,
    /// The number of declared reads, which begin `inputs.files`.
    read_count: usize,
}

impl<'a> Collector<'a> {
    pub fn new(
        hasher: FileHasher<'a>,
        node: TaskIndex,
        declared: KeyMaterial,
        are_writes_shared: bool,
    ) -> Result<Self, FileError> {
        let to_file = |path| FileRef::from_declared(node, path);
        let to_value = |(label, bytes)| (Label::Text(label), Digest::hash_bytes(bytes));
        let inputs =
            Inputs { values: declared.values.into_iter().map(to_value).collect(), ..Inputs::default() };
        let writes = declared.writes.into_iter().map(to_file).collect();
        let mut collector =
            Self { hasher, inputs, writes, are_writes_shared, read_count: declared.reads.len() };
        for file in declared.reads.into_iter().map(to_file) {
            let set = hasher.hash_required(&file)?;
            collector.push_input(file, set, None)?;
        }
        for path in declared.scripts {
            let file = FileRef { is_pattern: false, ..to_file(path) };
            let set = hasher.hash_optional(&file)?;
            collector.inputs.files.push(FileInput { is_script: true, ..FileInput::new(file, set) });
        }
        Ok(collector)
    }

    /// Adds `set`, the expansion of `file`, without the unit's own writes.
    fn push_input(
        &mut self,
        file: FileRef,
        set: FileSet,
        writer: Option<TaskIndex>,
    ) -> Result<(), FileError> {
        let mut excluded_writes = select_overlapping_writes(self.hasher, &file, &set, &self.writes);
        // A shared glob may also match an input, which no item would check as its output.
        excluded_writes.retain(|write| !self.are_writes_shared || parse_literal(&write.path).is_some());
        let set = remove_writes(self.hasher, &file, set, &excluded_writes)?;
        self.inputs.files.push(FileInput { writer, excluded_writes, ..FileInput::new(file, set) });
        Ok(())
    }

    fn is_same_file(&self, first: &FileRef, second: &FileRef) -> bool {
        first.path == second.path && self.hasher.get_base(first) == self.hasher.get_base(second)
    }

    /// Adds a file that may be absent, unless the unit declares that it reads it.
    pub fn add_file(&mut self, file: FileRef, writer: Option<TaskIndex>) -> Result<(), FileError> {
        /// Searching more reads would be quadratic. A repeated file only costs a second `stat`.
        const MAX_SEARCHED_READS: usize = 16;
        let reads = &self.inputs.files[..self.read_count.min(MAX_SEARCHED_READS)];
        match reads.iter().position(|read| self.is_same_file(&read.file, &file)) {
            Some(index) => self.inputs.files[index].writer = writer,
            None => {
                let set = self.hasher.hash_optional(&file)?;
                self.push_input(file, set, writer)?;
            }
        }
        Ok(())
    }

    /// Adds the files that an input names. One that the unit declares that it writes is a destination.
    pub fn add_named_paths(&mut self, paths: &[NamedPath]) -> Result<(), FileError> {
        // A hash set or map yields its paths in any order.
        let mut paths: Vec<_> = paths.iter().map(|named| (&named.path, named.is_field)).collect();
        paths.sort_unstable();
        paths.dedup_by_key(|(path, _)| *path);
        for (path, is_field) in paths {
            let file = FileRef::from_literal(path.clone());
            let is_destination = self.writes.iter().any(|write| self.is_same_file(write, &file));
            if !is_destination && (!is_field || self.hasher.is_regular_file(path)) {
                self.add_file(file, None)?;
            }
        }
        Ok(())
    }

    /// Removes from `inputs.files[start..]` the files that the items of a list name, and that so belong to one item.
    pub fn remove_item_files(&mut self, start: usize, paths: &[NamedPath]) {
        let item_paths: HashSet<&Path> = paths.iter().map(|named| Path::new(&named.path)).collect();
        let is_item_file = |path: &Path| path.ancestors().any(|ancestor| item_paths.contains(ancestor));
        for input in self.inputs.files.split_off(start) {
            if !input.set.files.iter().any(|entry| is_item_file(&entry.path)) {
                self.inputs.files.push(input);
                continue;
            }
            let others =
                input.set.files.into_iter().filter(|entry| !entry.is_directory && !is_item_file(&entry.path));
            self.inputs.files.extend(others.map(|entry| {
                let path = entry.path.to_string_lossy().into_owned();
                let file = FileRef { path, owner: input.file.owner, is_pattern: false };
                let set = FileSet { digest: entry.digest, files: vec![entry] };
                FileInput { writer: input.writer, ..FileInput::new(file, set) }
            }));
        }
    }

    /// Adds the inputs and the paths of the writes to `key`, with the working directory if a path depends on it.
    pub fn finish(mut self, key: &mut DigestBuilder, working_directory: Digest) -> (Inputs, Vec<FileRef>) {
        let mut files = self.inputs.files.iter().map(|input| &input.file).chain(&self.writes);
        if files.any(|file| self.hasher.get_base(file).is_relative() && Path::new(&file.path).is_relative()) {
            self.inputs.values.push((Label::Text("working directory".to_owned()), working_directory));
        }
        self.inputs.add_to_key(key);
        self.writes.iter().for_each(|write| _ = key.add_bytes(&write.path));
        (self.inputs, self.writes)
    }
}
