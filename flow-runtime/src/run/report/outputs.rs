//! Finds the output of a task for a report.

use std::any::Any;
use std::collections::BTreeMap;

use flow_core::model::{ExactJson, ItemIndex, TaskError, TaskStatus, UnitIndex};

use super::RunReport;

/// The output of each `for_each` call that was converted for the rows of its instances.
pub(super) type JsonLists = BTreeMap<UnitIndex, ExactJson>;

impl RunReport {
    /// Returns the `for_each` call whose list has taken the output of `task`, and the index in that list.
    fn locate_element(&self, task: UnitIndex) -> Option<(UnitIndex, ItemIndex)> {
        self.read_log(|reader| {
            let scheduler = reader.scheduler;
            let item = scheduler.get_instance(task).get_item()?;
            let is_output = scheduler.resolve_output(item) == scheduler.resolve_output(task);
            scheduler
                .get_unit(item)
                .as_item()
                .filter(|_| is_output && reader.get_status(task) == TaskStatus::Completed)
        })
    }

    pub(super) fn find_output<T: Any>(&self, task: UnitIndex) -> Result<Option<&T>, TaskError> {
        if let Some(value) = self.run.load_output(task)? {
            return Ok(value.get());
        }
        let Some((call, index)) = self.locate_element(task) else { return Ok(None) };
        Ok(self.run.load_output(call)?.and_then(|list| match list.get::<Vec<T>>() {
            Some(items) => items.get(index.to_usize()),
            None => list.get::<Vec<Option<T>>>()?.get(index.to_usize())?.as_ref(),
        }))
    }

    pub(super) fn expect_output<T: Any>(&self, task: UnitIndex) -> Option<&T> {
        self.find_output(task).unwrap_or_else(|error| panic!("{error:#}"))
    }

    /// The output of `task` as JSON with its secrets masked, or a note that says why it cannot be shown.
    pub(super) fn format_output(&self, task: UnitIndex, lists: &mut JsonLists) -> ExactJson {
        let convert = || {
            let node = self.read_log(|reader| reader.scheduler.get_node_index(task));
            let codec = self.run.get_flow().program.get_codec(node, false);
            let text = codec
                .zip(self.run.load_output(task)?)
                .map(|(codec, value)| (codec.to_json)(value))
                .transpose()?;
            Ok(text.map(|text| self.run.mask_secrets(text).parse()).transpose()?)
        };
        let json = convert()
            .unwrap_or_else(|error: TaskError| Some(format!("<not shown: {error:#}>").as_str().into()));
        let find_element = || {
            let (call, index) = self.locate_element(task)?;
            if !lists.contains_key(&call) {
                let list = self.format_output(call, lists);
                lists.insert(call, list);
            }
            lists[&call].as_array()?.get(index.to_usize()).cloned()
        };
        json.or_else(find_element).unwrap_or_default()
    }
}
