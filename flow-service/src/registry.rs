//! The flows that a program can run by name.

use std::collections::BTreeMap;

use flow_core::model::suggest_name;
use flow_runtime::{Flow, registry};

use crate::error::{Result, ServiceError};

/// Every `flow!` that is linked into the program, and the builder flows that were added.
///
/// ```
/// use flow_runtime::Flow;
/// use flow_service::FlowRegistry;
///
/// let mut flow = Flow::builder();
/// flow.name("export");
/// flow.task("dump").run(async |()| Ok(42));
///
/// let mut flows = FlowRegistry::default();
/// flows.add_flow(flow.build()?)?;
/// assert_eq!(flows.find_flow("export")?.tasks().count(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct FlowRegistry {
    builder_flows: BTreeMap<String, Flow>,
}

impl FlowRegistry {
    /// Adds `flow` under its name. Fails if another flow has that name, since a run records only the name.
    pub fn add_flow(&mut self, flow: Flow) -> Result<()> {
        let name = flow.name().to_owned();
        if self.builder_flows.contains_key(&name) || registry::flow(&name).is_ok() {
            return Err(ServiceError::DuplicateFlow(name));
        }
        self.builder_flows.insert(name, flow);
        Ok(())
    }

    /// The flow called `name`. A `flow!` can also be named by the end of its path, such as `shop::nightly`.
    pub fn find_flow(&self, name: &str) -> Result<Flow> {
        if let Some(flow) = self.builder_flows.get(name) {
            return Ok(flow.clone());
        }
        registry::flow(name).map_err(|error| {
            let names: Vec<_> = self.list_flows().iter().map(|flow| flow.name().to_owned()).collect();
            // The runtime's error lists only `flow!` flows, and it alone explains an ambiguous name.
            if self.builder_flows.is_empty() || names.iter().any(|known| known == name) {
                return error.into();
            }
            let suggestion = suggest_name(name, names.iter().map(String::as_str)).map(str::to_owned);
            ServiceError::UnknownFlow { name: name.to_owned(), names, suggestion }
        })
    }

    /// Every `flow!` by path, and then the builder flows by name.
    pub fn list_flows(&self) -> Vec<Flow> {
        registry::flows().into_iter().chain(self.builder_flows.values().cloned()).collect()
    }

    /// Whether the program has any Rust task.
    pub(crate) fn has_rust_tasks(&self) -> bool {
        !self.builder_flows.is_empty() || !registry::tasks().is_empty()
    }
}
