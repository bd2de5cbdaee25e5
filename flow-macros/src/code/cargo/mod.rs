//! Reads what Cargo decided: the compiler's arguments, the manifests and the lock file.

pub mod compilation;
pub mod lock_file;
pub mod manifest;

/// flow's own packages, which are no part of a fingerprint, so that upgrading flow changes no task.
pub fn is_flow_package(name: &str) -> bool {
    let suffixes = ["runtime", "macros", "core", "store", "files", "service", "server", "cli", "temporal"];
    name.strip_prefix("flow-").is_some_and(|suffix| suffixes.contains(&suffix))
}
