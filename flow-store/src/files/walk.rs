//! Expands a path or a glob into files and directories, with their stamps.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use flow_core::model::Digest;
use flow_core::model::files::{Blocking, FileEntry, FileError, FileErrorKind, FileSource};
use flow_core::model::glob::split_literal_prefix;
use walkdir::WalkDir;

use super::content::check_may_block;
use super::pattern::Pattern;
use super::stamp::{check_is_regular, convert_io_error, get_stamp, read_metadata};

/// The directory entries that one source may visit.
const MAX_ENTRIES: usize = 2_000_000;
/// A few links can multiply a tree exponentially, and each costs far more to visit than a file.
const MAX_DIRECTORY_LINKS: usize = 100_000;
const MAX_NONBLOCKING_ENTRIES: usize = 256;

pub(super) struct Expander {
    store_directory: PathBuf,
    /// Many tasks share a glob, such as `*.csv`, below different prefixes.
    patterns: Mutex<HashMap<String, Arc<Pattern>>>,
    max_entries: usize,
}

/// The state of one expansion.
struct Walk<'a> {
    expander: &'a Expander,
    base: &'a Path,
    blocking: Blocking<'a>,
    /// Relative to `base`.
    paths: Vec<PathBuf>,
    entry_count: usize,
    directory_link_count: usize,
}

impl Expander {
    pub fn new(store_directory: PathBuf) -> Self {
        Self { store_directory, patterns: Mutex::default(), max_entries: MAX_ENTRIES }
    }

    /// Returns at least one entry, sorted by path and without digests, unless `source` is the store.
    pub fn expand_source(
        &self,
        base: &Path,
        source: FileSource,
        blocking: Blocking,
    ) -> Result<Vec<FileEntry>, FileError> {
        let mut walk = Walk {
            expander: self,
            base,
            blocking,
            paths: Vec::new(),
            entry_count: 0,
            directory_link_count: 0,
        };
        let literal_prefix;
        let (prefix, glob) = match source {
            FileSource::Path(path) => (path, ""),
            FileSource::Pattern(pattern) => {
                literal_prefix = split_literal_prefix(pattern);
                (Path::new(&*literal_prefix.0), literal_prefix.1)
            }
        };
        if glob.is_empty() {
            // An empty path must not name all of `base`.
            let path = if prefix.as_os_str().is_empty() { PathBuf::new() } else { base.join(prefix) };
            let metadata = read_metadata(&path)?;
            if !metadata.is_dir() {
                return Ok(vec![create_entry(prefix.to_owned(), &path, &metadata)?]);
            }
            walk.add_tree(prefix, None)?;
        } else {
            walk.add_glob(prefix, glob)?;
            if walk.paths.is_empty() {
                return Err(FileError::new(base.join(prefix).join(glob), FileErrorKind::NoMatch));
            }
        }
        walk.paths.sort_unstable_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
        walk.paths.dedup();
        let stat_path = |relative_path| {
            let path = base.join(&relative_path);
            if matches!(blocking, Blocking::Until(_)) {
                check_may_block(&path, blocking)?;
            }
            create_entry(relative_path, &path, &read_metadata(&path)?)
        };
        walk.paths.into_iter().map(stat_path).collect()
    }

    fn compile_pattern(&self, glob: &str) -> Result<Arc<Pattern>, globset::Error> {
        let mut patterns = self.patterns.lock().unwrap_or_else(PoisonError::into_inner);
        if !patterns.contains_key(glob) {
            // A compiled glob takes kilobytes, and every task can have its own.
            if patterns.len() == 256 {
                patterns.clear();
            }
            patterns.insert(glob.to_owned(), Arc::new(Pattern::compile(glob)?));
        }
        Ok(patterns[glob].clone())
    }

    fn is_store(&self, directory: &Path) -> bool {
        same_file::is_same_file(directory, &self.store_directory).unwrap_or(false)
    }
}

impl Walk<'_> {
    /// Adds the matches of `glob` below `prefix`. If the first component of `glob` is also the name of an
    /// existing file, such as `report[1].csv`, both interpretations count.
    fn add_glob(&mut self, prefix: &Path, glob: &str) -> Result<(), FileError> {
        let (name, remainder) = glob.split_once(std::path::is_separator).unwrap_or((glob, ""));
        let has_literal = self.base.join(prefix).join(name).symlink_metadata().is_ok();
        if has_literal {
            let (next_prefix, next_glob) = split_literal_prefix(remainder.trim_start_matches('/'));
            let mut path = prefix.join(name);
            path.extend(Path::new(&*next_prefix));
            if !next_glob.is_empty() {
                self.add_glob(&path, next_glob)?;
            } else if self.base.join(&path).is_dir() {
                self.add_tree(&path, None)?;
            } else if self.base.join(&path).symlink_metadata().is_ok() {
                self.paths.push(path);
            }
        }
        match self.expander.compile_pattern(glob) {
            Ok(pattern) => self.add_tree(prefix, Some(&pattern)),
            Err(_) if has_literal => Ok(()),
            Err(error) => {
                let kind = FileErrorKind::InvalidGlob(error.kind().to_string());
                Err(FileError::new(self.base.join(prefix).join(glob), kind))
            }
        }
    }

    /// Adds the entries below `prefix` that match `pattern`, and everything in a directory that matches.
    /// Without a pattern, `prefix` itself matches.
    fn add_tree(&mut self, prefix: &Path, pattern: Option<&Pattern>) -> Result<(), FileError> {
        let mut root = self.base.join(prefix);
        if root.as_os_str().is_empty() {
            root.push(".");
        }
        match read_metadata(&root) {
            Ok(metadata) if metadata.is_dir() && !self.expander.is_store(&root) => {}
            Err(error) if !matches!(error.kind, FileErrorKind::Missing) => return Err(error),
            _ => return Ok(()),
        }
        // The depth of the matching directory that the walk is in.
        let mut matched_depth = pattern.is_none().then_some(0);
        if pattern.is_none() {
            self.paths.push(prefix.to_owned());
        }
        let mut entries = WalkDir::new(&root).min_depth(1).follow_links(true).into_iter();
        while let Some(result) = entries.next() {
            self.entry_count += 1;
            self.check_limits(&root)?;
            let (path, depth) = match &result {
                Ok(entry) => (entry.path(), entry.depth()),
                Err(error) => (error.path().unwrap_or(&root), error.depth()),
            };
            let path = path.to_owned();
            let relative_path = path.strip_prefix(&root).unwrap_or(&path);
            matched_depth = matched_depth.filter(|&matched_depth| matched_depth < depth);
            let (is_match, can_descend) = match pattern {
                Some(pattern) if matched_depth.is_none() && path != root => {
                    let depth = relative_path.components().count();
                    (pattern.matches_path(relative_path), pattern.can_match_below(relative_path, depth))
                }
                _ => (true, true),
            };
            let entry = match result.map_err(|error| convert_walk_error(&path, error)) {
                Ok(entry) => entry,
                // A file that was deleted during the walk is not an input.
                Err(FileError { kind: FileErrorKind::Missing, .. }) => continue,
                Err(error) if is_match || (can_descend && !error.is_absent()) => return Err(error),
                Err(_) => continue,
            };
            if entry.file_type().is_dir() {
                if !(is_match || can_descend) || self.expander.is_store(&path) {
                    entries.skip_current_dir();
                    continue;
                }
                self.directory_link_count += usize::from(entry.path_is_symlink());
                matched_depth = matched_depth.or(is_match.then_some(depth));
            }
            if is_match {
                self.paths.push(prefix.join(relative_path));
            }
        }
        Ok(())
    }

    fn check_limits(&self, root: &Path) -> Result<(), FileError> {
        let limit = if self.entry_count > self.expander.max_entries {
            format!("{} files and directories", self.expander.max_entries)
        } else if self.directory_link_count > MAX_DIRECTORY_LINKS {
            format!("{MAX_DIRECTORY_LINKS} symbolic links to directories")
        } else if self.entry_count > MAX_NONBLOCKING_ENTRIES {
            return check_may_block(root, self.blocking);
        } else {
            return Ok(());
        };
        Err(FileError::new(root, FileErrorKind::LimitExceeded(limit)))
    }
}

fn create_entry(relative_path: PathBuf, path: &Path, metadata: &Metadata) -> Result<FileEntry, FileError> {
    let is_directory = metadata.is_dir();
    if !is_directory {
        check_is_regular(path, metadata)?;
    }
    Ok(FileEntry { path: relative_path, digest: Digest::default(), stamp: get_stamp(metadata), is_directory })
}

fn convert_walk_error(path: &Path, error: walkdir::Error) -> FileError {
    match error.into_io_error() {
        Some(error) => convert_io_error(path, error),
        None => FileError::new(path, FileErrorKind::LinkLoop),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_directories_that_can_match_count_towards_the_limit() {
        let directory = tempfile::tempdir().unwrap();
        let base = directory.path();
        for name in ["a/in/1.csv", "b/in/2.csv"]
            .map(String::from)
            .into_iter()
            .chain((0..20).map(|index| format!("a/other/{index}")))
        {
            std::fs::create_dir_all(base.join(&name).parent().unwrap()).unwrap();
            std::fs::write(base.join(name), "").unwrap();
        }
        let expander = Expander { max_entries: 10, ..Expander::new(base.join(".flow")) };
        let expand = |pattern| expander.expand_source(base, FileSource::Pattern(pattern), Blocking::Yes);
        assert_eq!(expand("*/in/*.csv").unwrap().len(), 2);
        for pattern in ["a", "a/**/*.csv"] {
            let message = expand(pattern).unwrap_err().to_string();
            assert!(
                message.contains("/a") && message.contains("limit of 10 files and directories"),
                "{message}"
            );
        }
    }
}
