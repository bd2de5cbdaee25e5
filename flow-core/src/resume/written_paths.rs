//! Decides whether a task of the flow writes a file. Such a file is a result of the run, and not an input.

use std::collections::HashSet;

use crate::graph::validate::hash;
use crate::model::glob::parse_literal;

/// The entries of every task's `writes`. Paths are compared as text, with `.` and `..` resolved.
#[derive(Default)]
pub struct WrittenPaths {
    /// The hash of each path's components.
    hashes: HashSet<u64>,
    /// The components of each glob.
    globs: Vec<Vec<String>>,
}

impl WrittenPaths {
    /// Adds `pattern`, which is absolute or relative to the absolute `directory`.
    pub fn insert_pattern(&mut self, directory: &str, pattern: &str) {
        let literal = parse_literal(pattern);
        let components = split_path(directory, literal.as_deref().unwrap_or(pattern));
        self.hashes.extend(iter_prefix_hashes(&components).last());
        if literal.is_none() {
            self.globs.push(components.into_iter().map(str::to_owned).collect());
        }
    }

    /// Whether `path`, or a directory that contains it, was added.
    pub fn contains_path(&self, directory: &str, path: &str) -> bool {
        let components = split_path(directory, path);
        iter_prefix_hashes(&components).any(|prefix| self.hashes.contains(&prefix))
            || self.globs.iter().any(|glob| matches_prefix(glob, &components))
    }
}

fn split_path<'a>(directory: &'a str, path: &'a str) -> Vec<&'a str> {
    let directory = if path.starts_with('/') { "" } else { directory };
    let mut components = Vec::with_capacity(16);
    for component in directory.split(['/', '\\']).chain(path.split(['/', '\\'])) {
        match component {
            "" | "." => {}
            ".." => _ = components.pop(),
            name => components.push(name),
        }
    }
    components
}

fn iter_prefix_hashes(components: &[&str]) -> impl Iterator<Item = u64> {
    components.iter().scan(0, |prefix, name| {
        *prefix = hash(*prefix, name.as_bytes());
        Some(*prefix)
    })
}

fn matches_prefix(glob: &[String], components: &[&str]) -> bool {
    match (glob, components) {
        ([], _) => true,
        ([pattern, rest @ ..], _) if pattern == "**" => {
            (0..=components.len()).any(|skip_count| matches_prefix(rest, &components[skip_count..]))
        }
        ([pattern, rest @ ..], [name, names @ ..]) => {
            matches_name(pattern, name) && matches_prefix(rest, names)
        }
        (_, []) => false,
    }
}

/// Matches the literal text before the first wildcard and after the last, and anything between them.
fn matches_name(pattern: &str, name: &str) -> bool {
    let Some((prefix, _)) = pattern.split_once(['*', '?', '[', '{']) else { return pattern == name };
    let suffix = pattern.rsplit(['*', '?', ']', '}']).next().unwrap_or_default();
    name.strip_prefix(prefix).is_some_and(|rest| rest.ends_with(suffix))
}

#[test]
fn a_file_is_written_through_its_path_a_directory_or_a_glob() {
    let mut written = WrittenPaths::default();
    for path in ["./out/../a.csv", "/data/parts", "logs/**/day-*.txt"] {
        written.insert_pattern("/project", path);
    }
    for path in ["../a.csv", "/project/a.csv", "/data/parts/1/2", "../logs/day-1.txt", "../logs/x/day-.txt"] {
        assert!(written.contains_path("/project/sub", path), "{path}");
    }
    for path in ["a.csv", "/data/parts2", "/data", "../logs/day-1.csv", "../logs/x/rates.txt"] {
        assert!(!written.contains_path("/project/sub", path), "{path}");
    }
}
