//! Removes a unit's own `writes` from the directories and globs that it reads. A hit checks them as outputs.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use super::file_ref::FileRef;
use super::files::FileHasher;
use super::inputs::{FileInput, Inputs};
use crate::model::DigestBuilder;
use crate::model::files::{FileError, FileSet};
use crate::model::glob::{get_literal_prefix, parse_literal};

fn resolve_path(hasher: FileHasher<'_>, file: &FileRef, path: &Path) -> PathBuf {
    hasher.get_base(file).join(path).components().filter(|part| *part != Component::CurDir).collect()
}

/// Returns the path that contains every match of `file`.
fn resolve_prefix(hasher: FileHasher<'_>, file: &FileRef) -> PathBuf {
    let prefix = if file.is_pattern { get_literal_prefix(&file.path) } else { file.path.as_str().into() };
    resolve_path(hasher, file, Path::new(&*prefix))
}

/// Returns those of `writes` that may be a part of `input`, whose expansion is `set`. A write that covers all
/// of `input` is an edit in place, so `input` remains an input.
pub fn select_overlapping_writes(
    hasher: FileHasher<'_>,
    input: &FileRef,
    set: &FileSet,
    writes: &[FileRef],
) -> Vec<FileRef> {
    if writes.is_empty() || matches!(&set.files[..], [file] if file.digest == set.digest) {
        return Vec::new();
    }
    let input_prefix = resolve_prefix(hasher, input);
    let may_overlap = |write: &&FileRef| {
        let prefix = resolve_prefix(hasher, write);
        match input_prefix.starts_with(&prefix) {
            true => parse_literal(&write.path).is_none() && write.path != input.path,
            false => prefix.starts_with(&input_prefix),
        }
    };
    writes.iter().filter(may_overlap).cloned().collect()
}

/// Returns `set`, the expansion of `input`, without the files of `writes` and the entries of their ancestors.
pub fn remove_writes(
    hasher: FileHasher<'_>,
    input: &FileRef,
    mut set: FileSet,
    writes: &[FileRef],
) -> Result<FileSet, FileError> {
    if writes.is_empty() {
        return Ok(set);
    }
    let mut written_paths = Vec::new();
    for write in writes {
        written_paths.push(resolve_prefix(hasher, write));
        let files = hasher.hash_optional(write)?.files;
        written_paths.extend(files.iter().map(|entry| resolve_path(hasher, write, &entry.path)));
    }
    let excluded: HashSet<&Path> = written_paths.iter().flat_map(|path| path.ancestors()).collect();
    set.files.retain(|entry| !excluded.contains(&*resolve_path(hasher, input, &entry.path)));
    let mut digest = DigestBuilder::new();
    for entry in &set.files {
        digest.add_bytes(entry.path.as_os_str().as_encoded_bytes()).add_digest(&entry.digest);
    }
    Ok(FileSet { digest: digest.finish(), files: set.files })
}

impl Inputs {
    /// Hashes the files again. Returns the first path that was written since, even if its content was restored.
    pub fn find_changed_file(&self, hasher: FileHasher<'_>) -> Option<String> {
        let hash_input = |FileInput { file, excluded_writes, .. }: &FileInput| {
            remove_writes(hasher, file, hasher.hash_optional(file)?, excluded_writes)
        };
        self.files.iter().find_map(|input| match hash_input(input) {
            Ok(current) => input.set.find_change(&current).map(Path::display).map(|path| path.to_string()),
            Err(_) => Some(input.file.path.clone()),
        })
    }
}
