//! Records the types as which tasks read the params.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use flow_core::codec::params::ParamsType;
use flow_core::model::TaskIndex;

/// The types that each node's attempts and conditions have passed to `Context::params` in this process.
#[derive(Default)]
pub struct ParamReads {
    types: Mutex<BTreeMap<TaskIndex, Vec<ParamsType>>>,
    /// The params that the attempts behind each node's cache hits read.
    names: Mutex<BTreeMap<TaskIndex, BTreeSet<String>>>,
}

impl ParamReads {
    pub(super) fn record_read(&self, node: TaskIndex, params_type: ParamsType) {
        let mut reads = self.types.lock().expect("no holder panics");
        let types = reads.entry(node).or_default();
        if types.iter().all(|known| known.type_id != params_type.type_id) {
            types.push(params_type);
        }
    }

    pub fn record_names(&self, node: TaskIndex, names: &[String]) {
        if !names.is_empty() {
            self.names
                .lock()
                .expect("no holder panics")
                .entry(node)
                .or_default()
                .extend(names.iter().cloned());
        }
    }

    pub fn list_names(&self, node: TaskIndex) -> BTreeSet<String> {
        self.names.lock().expect("no holder panics").get(&node).cloned().unwrap_or_default()
    }

    pub fn list_types(&self, node: TaskIndex) -> Vec<ParamsType> {
        self.types.lock().expect("no holder panics").get(&node).cloned().unwrap_or_default()
    }
}
