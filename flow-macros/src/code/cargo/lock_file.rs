//! The versions in `Cargo.lock`.
//!
//! Cargo writes one key or list entry on each line. Reading lines takes a small fraction of the time of
//! an unoptimised TOML parser.

use std::collections::BTreeSet;
use std::path::Path;

use super::is_flow_package;
use crate::code::hash::{INITIAL_HASH, hash_text, mix_hash};

#[derive(Default)]
struct LockedPackage {
    name: String,
    version: String,
    /// Empty for a package in a local directory. A git source ends with its commit.
    source: String,
    /// Each is `NAME`, `NAME VERSION` or `NAME VERSION (SOURCE)`.
    dependencies: Vec<String>,
}

/// Sorted by name.
pub struct LockFile(Vec<LockedPackage>);

impl LockFile {
    pub fn read(workspace_directory: &Path) -> Option<Self> {
        let text = std::fs::read_to_string(workspace_directory.join("Cargo.lock")).ok()?;
        let mut packages: Vec<LockedPackage> = Vec::new();
        for line in text.lines().take_while(|line| !line.starts_with("[[patch")) {
            let unquote = |start: usize| line[start..].trim_end_matches(['"', ',']).to_owned();
            match (line.as_bytes(), packages.last_mut()) {
                (b"[[package]]", _) => packages.push(LockedPackage::default()),
                ([b' ', b'"', ..], Some(package)) => package.dependencies.push(unquote(2)),
                (_, Some(package)) if line.starts_with("name = \"") => package.name = unquote(8),
                (_, Some(package)) if line.starts_with("version = \"") => package.version = unquote(11),
                (_, Some(package)) if line.starts_with("source = \"") => package.source = unquote(10),
                _ => {}
            }
        }
        packages.sort_by(|left, right| left.name.cmp(&right.name));
        Some(Self(packages))
    }

    /// Whether the dependency `name` of the local package `dependent` is local too.
    pub fn is_local(&self, dependent: &str, name: &str) -> bool {
        matches!(self.list_dependencies(dependent, name)[..], [index] if self.0[index].source.is_empty())
    }

    /// Hashes the versions of the dependency `name` of the local package `dependent`, and of all that it
    /// depends on. Returns `None` if the dependency is absent, or any of those has no fixed content.
    pub fn hash_versions(&self, dependent: &str, name: &str) -> Option<u64> {
        let mut pending = self.list_dependencies(dependent, name);
        let mut visited = BTreeSet::new();
        while let Some(index) = pending.pop() {
            let package = &self.0[index];
            if !is_flow_package(&package.name) && visited.insert(index) {
                pending.extend(package.dependencies.iter().flat_map(|entry| self.find_packages(entry)));
            }
        }
        visited.first()?;
        visited.iter().map(|index| &self.0[*index]).try_fold(INITIAL_HASH, |hash, package| {
            let fields = [&package.name, &package.version, &package.source];
            (!package.source.is_empty())
                .then(|| fields.map(|field| hash_text(field)).into_iter().fold(hash, mix_hash))
        })
    }

    fn list_dependencies(&self, dependent: &str, name: &str) -> Vec<usize> {
        let dependents = self.find_packages(dependent).filter(|index| self.0[*index].source.is_empty());
        let entries = dependents.flat_map(|index| &self.0[index].dependencies);
        entries
            .filter(|entry| entry.split(' ').next() == Some(name))
            .flat_map(|entry| self.find_packages(entry))
            .collect()
    }

    fn find_packages(&self, entry: &str) -> impl Iterator<Item = usize> {
        let mut words = entry.split(' ');
        let name = words.next().unwrap_or_default();
        let version = words.next();
        let start = self.0.partition_point(|package| package.name.as_str() < name);
        (start..self.0.len())
            .take_while(move |index| self.0[*index].name == name)
            .filter(move |index| version.is_none_or(|version| self.0[*index].version == version))
    }
}
