//! The whole output of one task or item.

use flow_core::model::journal::Output;
use flow_core::model::suggest_name;
use flow_core::view::get_task_label;
use flow_runtime::TaskStatus;
use flow_store::TaskRecord;
use flow_store::internal::{OutputSource, OutputView};

use super::selection::get_output_index;
use crate::error::{Result, ServiceError};
use crate::location::RunLocation;

impl RunLocation {
    /// The output of `unit_name` as JSON text, with exact numbers and masked secrets. The name is a task's id, or
    /// `id[3]` for an item. No other output is loaded.
    pub fn read_output(&self, run_id: &str, unit_name: &str) -> Result<String> {
        self.read_journal(run_id, |journal, outputs| {
            let tasks = journal.fold_output_indices();
            let reader = OutputReader { run_id, unit_name, outputs };
            reader.read_unit(reader.find_unit(&tasks)?)
        })
    }
}

struct OutputReader<'a> {
    run_id: &'a str,
    unit_name: &'a str,
    outputs: &'a dyn OutputSource,
}

impl OutputReader<'_> {
    /// A task whose id ends in `[3]` takes precedence over an item.
    fn find_unit<'t>(&self, tasks: &'t [TaskRecord]) -> Result<&'t TaskRecord> {
        let find_task = |task_id: &str| tasks.iter().find(|task| task.task_id == task_id);
        if let Some(task) = find_task(self.unit_name) {
            return Ok(task);
        }
        let item_name = self.unit_name.strip_suffix(']').and_then(|name| name.rsplit_once('['));
        let item_name = item_name.and_then(|(task_id, item)| Some((task_id, item.parse::<u32>().ok()?)));
        let task_id = item_name.map_or(self.unit_name, |(task_id, _)| task_id);
        let Some((task, (_, item))) = find_task(task_id).zip(item_name) else {
            let suggestion = suggest_name(task_id, tasks.iter().map(|task| task.task_id.as_str()));
            return Err(ServiceError::UnknownTask {
                run_id: self.run_id.to_owned(),
                task_id: task_id.to_owned(),
                suggestion: suggestion.map(str::to_owned),
            });
        };
        task.items.iter().find(|unit| unit.item == Some(item)).ok_or_else(|| {
            self.create_error(match task.items.last().and_then(|unit| unit.item) {
                Some(last) => format!("no such item has started; the highest index of `{task_id}` is {last}"),
                None => format!("`{task_id}` has no items"),
            })
        })
    }

    fn read_unit(&self, unit: &TaskRecord) -> Result<String> {
        if unit.status != TaskStatus::Completed {
            let label = get_task_label(unit.status, unit.reason, false);
            return Err(self.create_error(format!("it has not completed; its status is `{label}`")));
        }
        let create_missing_error = || {
            self.create_error(
                "it stored none, as a `transient` task or a flow without `output` does".to_owned(),
            )
        };
        let index = get_output_index(unit).ok_or_else(create_missing_error)?;
        if let OutputView::Json(json) = self.outputs.read_view(index)?.ok_or_else(create_missing_error)? {
            return Ok(json);
        }
        // A very large output has no view. Its text has another prefix if it refers to a secret.
        let mut text = self.outputs.read_text(index)?;
        if !text.starts_with(Output::JSON) {
            return Err(self
                .create_error("it has no JSON form, or it exceeds 64 MB and contains a secret".to_owned()));
        }
        text.drain(..Output::JSON.len());
        Ok(text)
    }

    fn create_error(&self, cause: String) -> ServiceError {
        ServiceError::NoOutput { run_id: self.run_id.to_owned(), unit_name: self.unit_name.to_owned(), cause }
    }
}
