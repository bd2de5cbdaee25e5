//! Where a flow is defined.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::registry::FlowRegistry;

/// Where a flow is defined.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FlowSource {
    /// A JSON or YAML flow file.
    File(PathBuf),
    /// The name of a flow in the program's [`FlowRegistry`].
    Flow(String),
}

impl FlowSource {
    /// One of `flows` takes precedence over a file of the same name, which `./name` still refers to.
    pub fn resolve(name_or_path: PathBuf, flows: &FlowRegistry) -> Self {
        let is_flow_name = |name: &&str| {
            flows.find_flow(name).is_ok()
                || !(name.contains(['.', '/']) || name_or_path.exists() || flows.list_flows().is_empty())
        };
        match name_or_path.to_str().filter(is_flow_name) {
            Some(name) => Self::Flow(name.to_owned()),
            None => Self::File(name_or_path),
        }
    }
}

impl fmt::Display for FlowSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Flow(name) => write!(f, "the flow `{name}`"),
        }
    }
}
