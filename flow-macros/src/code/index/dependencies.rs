//! Hashes a dependency whose sources are not indexed.

use std::collections::BTreeSet;
use std::path::Path;

use super::model::{Crate, Index};
use crate::code::cargo::manifest::Dependency;
use crate::code::hash::{hash_content, hash_text, mix_hash};

impl Index {
    /// Hashes the locked versions and the declared features of the dependency at `position` in the manifest
    /// of `dependent`. Returns `None` if the lock file does not determine its code.
    pub fn hash_locked_dependency(&self, dependent: &Crate, position: usize) -> Option<u64> {
        let package = &dependent.manifest.dependencies[position].package;
        let versions = self.lock_file.as_ref()?.hash_versions(&dependent.manifest.name, package)?;
        // Cargo unifies the features that all dependents enable.
        let mut features = BTreeSet::new();
        for source_crate in &self.crates {
            for dependency in
                source_crate.manifest.dependencies.iter().filter(|entry| entry.package == *package)
            {
                features.extend(dependency.features.iter().map(String::as_str));
                features.extend(self.list_forwarded_features(source_crate, dependency));
            }
        }
        Some(features.into_iter().map(hash_text).fold(versions, mix_hash))
    }

    /// Lists the features of `dependency` that features of `dependent` enable. If the features of `dependent`
    /// are unknown, the name of its artifact, which depends on them, stands for each.
    fn list_forwarded_features<'a>(&self, dependent: &'a Crate, dependency: &Dependency) -> Vec<&'a str> {
        let forward = |(feature, entry): &'a (String, String)| {
            let (key, forwarded) = entry.split_once('/')?;
            match dependent.has_known_features {
                _ if key.trim_end_matches('?') != dependency.key => None,
                true => {
                    self.compilation.cfgs.contains(&format!("feature=\"{feature}\"")).then_some(forwarded)
                }
                false => dependent.artifact.as_ref()?.file_stem()?.to_str(),
            }
        };
        dependent.manifest.feature_entries.iter().filter_map(forward).collect()
    }
}

/// Hashes a compiled crate. Its metadata holds a hash of its code and of each crate that it depends on.
pub fn hash_artifact(artifact: &Path) -> Option<u64> {
    let bytes = std::fs::read(artifact.with_extension("rmeta")).or_else(|_| std::fs::read(artifact));
    bytes.ok().map(|bytes| hash_content(&bytes))
}
