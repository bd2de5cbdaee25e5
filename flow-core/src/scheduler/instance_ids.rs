//! The ids of the tasks of instances, such as `import_all[3]/load`, and the paths that a journal stores for them.

use std::borrow::Cow;

use super::instance_table::Instance;
use super::state::Scheduler;
use crate::model::{ItemIndex, TaskIndex, UnitIndex};

impl Scheduler {
    /// Returns the id of the task of `unit`, with the index of each enclosing instance.
    pub fn get_id(&self, unit: UnitIndex) -> Cow<'_, str> {
        let id = self.graph.get_id(self.get_node_index(unit));
        let Some(item) = self.get_instance(self.get_task_unit(unit)).get_item() else { return id.into() };
        let prefix_len = self.graph.get_id(self.get_node_index(item)).len();
        (self.format_name(item) + &id[prefix_len..]).into()
    }

    /// Returns the id of the task of `unit`, followed by its index if `unit` is an item.
    pub fn format_name(&self, unit: UnitIndex) -> String {
        match self.get_unit(unit).as_item() {
            Some((task, index)) => format!("{}[{index}]", self.get_id(task)),
            None => self.get_id(unit).into_owned(),
        }
    }

    /// Returns the index of `unit` in each enclosing `for_each` call, outermost first.
    pub fn get_instance_path(&self, unit: UnitIndex) -> Vec<ItemIndex> {
        let Some(item) = self.get_instance(self.get_task_unit(unit)).get_item() else { return Vec::new() };
        let mut path = self.get_instance_path(item);
        path.extend(self.locate_unit(item).1);
        path
    }

    /// Returns the unit of `node` in the current instance at `path`. The inverse of `get_instance_path`.
    pub fn find_by_path(&self, node: TaskIndex, path: &[ItemIndex]) -> Option<UnitIndex> {
        let call = self.graph.iter_owners(node).find(|&call| self.graph.get_policy(call).for_each);
        let instance = match (call, path.split_last()) {
            (None, None) => Instance::ROOT,
            (Some(call), Some((&index, outer_path))) => {
                self.get_flow_instance(self.find_item(self.find_by_path(call, outer_path)?, index)?)?
            }
            _ => return None,
        };
        Some(instance.to_unit(node))
    }

    /// Returns the current task with this id. The inverse of `get_id`.
    pub fn find_by_id(&self, id: &str) -> Option<UnitIndex> {
        if let Some(node) = self.graph.find_by_id(id) {
            return self.find_by_path(node, &[]);
        }
        let (node_id, path) = parse_instance_id(id);
        self.find_by_path(self.graph.find_by_id(&node_id)?, &path).filter(|&unit| self.get_id(unit) == id)
    }

    /// Returns the current task or item with this name. The inverse of `format_name`.
    pub fn find_by_name(&self, name: &str) -> Option<UnitIndex> {
        self.find_by_id(name).or_else(|| {
            let (id, index) = split_index(name)?;
            self.find_item(self.find_by_id(id)?, index)
        })
    }
}

/// Splits `ingest[3]` into `ingest` and 3.
fn split_index(name: &str) -> Option<(&str, ItemIndex)> {
    let (id, index) = name.strip_suffix(']')?.rsplit_once('[')?;
    Some((id, ItemIndex(index.parse().ok()?)))
}

/// Splits `import_all[3]/load` into the id of its node, `import_all/load`, and the path of its instance.
pub fn parse_instance_id(id: &str) -> (String, Vec<ItemIndex>) {
    let mut node_id = String::new();
    let mut path = Vec::new();
    for segment in id.split_inclusive('/') {
        match segment.strip_suffix('/').and_then(split_index) {
            Some((call, index)) => {
                node_id.extend([call, "/"]);
                path.push(index);
            }
            None => node_id.push_str(segment),
        }
    }
    (node_id, path)
}
