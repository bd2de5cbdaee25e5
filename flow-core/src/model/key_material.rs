//! The part of a cache key that only a flow-file task can compute.

/// The settings of one attempt of a flow-file task, after substitution. Paths are relative to
/// `SourceFile::get_directory`.
#[derive(Clone, Default)]
pub struct KeyMaterial {
    /// Each value with the cause to report when it differs, such as `env: MODE`. A value may be a
    /// secret: only a salted digest is stored.
    pub values: Vec<(String, Vec<u8>)>,
    /// Every entry of `reads`, which replaces the task's declared list.
    pub reads: Vec<String>,
    /// Every entry of `writes`, which replaces the task's declared list.
    pub writes: Vec<String>,
    /// The paths of the scripts that the command names, which are not patterns.
    pub scripts: Vec<String>,
}
