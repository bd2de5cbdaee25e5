//! One named input of a task's result, with its hash.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Separates the fields in the name of a nested param, since a field name may contain a dot.
pub const FIELD_SEPARATOR: char = '\u{1f}';

/// Stores hold the serialized names, so they must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    /// An option that decides whether or where the task runs, such as `rule`.
    Setting,
    /// An item of Rust source that the task can reach.
    Code,
    /// The executable, which stands for code that cannot be analyzed.
    Executable,
    /// The code of a stub.
    Stub,
    /// A script that the task's command names.
    Script,
    /// One param. The empty name stands for all params together.
    Param,
    /// A single file in `reads`.
    File,
}

/// One named input of a task's result. It displays as the cause of a change: `param: day`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "(PartKind, String, u64)", into = "(PartKind, String, u64)")]
pub struct Part {
    pub kind: PartKind,
    pub name: String,
    pub digest: u64,
}

impl Part {
    pub fn new(kind: PartKind, name: impl Into<String>, digest: u64) -> Self {
        Self { kind, name: name.into(), digest }
    }
}

impl From<(PartKind, String, u64)> for Part {
    fn from((kind, name, digest): (PartKind, String, u64)) -> Self {
        Self { kind, name, digest }
    }
}

impl From<Part> for (PartKind, String, u64) {
    fn from(part: Part) -> Self {
        (part.kind, part.name, part.digest)
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match self.kind {
            PartKind::Setting => write!(f, "definition: {name}"),
            PartKind::Code => write!(f, "code: `{name}`"),
            PartKind::Executable => f.write_str("code: the executable"),
            PartKind::Stub => f.write_str("stub"),
            PartKind::Script => write!(f, "script: {name}"),
            PartKind::Param if name.is_empty() => f.write_str("params"),
            PartKind::Param => write!(f, "param: {}", name.replace(FIELD_SEPARATOR, ".")),
            PartKind::File => write!(f, "file: {name}"),
        }
    }
}
