//! The parts of the params of a run or a call. Each distinct set is computed once.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use flow_core::codec::params::{ParamsTree, ParamsType, ParamsValue};
use flow_core::model::ExactJson;
use flow_core::resume::{PartSet, TaskSource};

pub struct ParamParts {
    pub tree: ParamsTree,
    json: ExactJson,
    /// `false` if a call lays further params over these while the run is in progress.
    is_complete: bool,
    by_type: Mutex<BTreeMap<TypeId, PartSet>>,
    /// By the address of the `SourceFile`.
    by_file: Mutex<BTreeMap<usize, Arc<FileParams>>>,
}

/// The params as the tasks of one flow file see them.
pub struct FileParams {
    pub json: ExactJson,
    tree: ParamsTree,
    all_parts: PartSet,
    by_names: Mutex<BTreeMap<Vec<String>, PartSet>>,
}

impl ParamParts {
    pub fn new(params: Option<&ParamsValue>, is_complete: bool) -> Self {
        Self {
            is_complete,
            tree: ParamsTree::new(params),
            json: params.map_or_else(|| (&serde_json::json!({})).into(), ParamsValue::to_exact_json),
            by_type: Mutex::default(),
            by_file: Mutex::default(),
        }
    }

    pub fn resolve_file_params(&self, source: &dyn TaskSource) -> Arc<FileParams> {
        let file = source.get_file();
        let resolve = || {
            let json = file.resolve_params(&self.json);
            let tree = ParamsTree::new(Some(&ParamsValue::Exact(json.clone())));
            let all_parts = tree.list_all_parts().into_iter().collect();
            Arc::new(FileParams { json, tree, all_parts, by_names: Mutex::default() })
        };
        let mut by_file = self.by_file.lock().expect("no holder panics");
        by_file.entry(Arc::as_ptr(file).addr()).or_insert_with(resolve).clone()
    }

    pub(super) fn list_typed_parts(&self, params_type: &ParamsType) -> PartSet {
        let known = self.by_type.lock().expect("no holder panics").get(&params_type.type_id).cloned();
        known.unwrap_or_else(|| {
            // This calls the author's `Deserialize`, so no lock is held.
            let parts: PartSet = match (!self.is_complete).then(|| params_type.get_field_names()) {
                Some(Some(names)) => {
                    names.iter().map(|&name| self.tree.compute_part(name.to_owned())).collect()
                }
                Some(None) => self.tree.list_all_parts().into_iter().collect(),
                None => self.tree.list_typed_parts(params_type).into_iter().collect(),
            };
            self.by_type.lock().expect("no holder panics").insert(params_type.type_id, parts.clone());
            parts
        })
    }
}

impl FileParams {
    pub(super) fn list_visible_parts(&self, source: &dyn TaskSource) -> PartSet {
        let Some(names) = source.list_param_names() else { return self.all_parts.clone() };
        let mut by_names = self.by_names.lock().expect("no holder panics");
        if let Some(parts) = by_names.get(names) {
            return parts.clone();
        }
        let parts = names.iter().map(|name| self.tree.compute_part(name.clone())).collect();
        by_names.entry(names.to_vec()).or_insert(parts).clone()
    }
}
