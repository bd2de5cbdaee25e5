//! One run with its tasks: the document of `show --json`.

use std::collections::{HashMap, HashSet};
use std::iter::once;
use std::mem::take;

use flow_core::model::ExactJson;
use flow_store::internal::{OutputSource, RunJournal};
use flow_store::{RunSummary, TaskRecord};
use serde::{Serialize, Serializer, ser};
use serde_json::Value;

use super::params::get_shown_params;
use super::selection::{get_output_index, is_within_limits, select_omitted_outputs};
use crate::approvals::list_awaiting_units;
use crate::config::run_config::RunConfig;
use crate::error::Result;
use crate::location::RunLocation;

/// Which outputs a [`RunDocument`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputDetail {
    /// Up to 64 KiB for a task with its items, and 1 MiB in all. Any other task or item has the field
    /// `output_omitted` in place of `output`.
    #[default]
    Abridged,
    /// Every output.
    Full,
}

/// A run with its tasks, for serialization.
#[derive(Debug, Serialize)]
pub struct RunDocument {
    /// The run's summary.
    #[serde(flatten)]
    pub run: RunSummary,
    params: ExactJson,
    extra: Value,
    missed_deadline: bool,
    critical_path: Vec<String>,
    /// The number of tasks and items whose output is not in the document.
    #[serde(rename = "omitted_outputs")]
    pub omitted_output_count: usize,
    /// The names of the tasks and items that await approval.
    #[serde(skip)]
    pub awaiting_units: Vec<String>,
    tasks: Vec<UnitDocument>,
}

/// Stands for a value that a document does not hold.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Omitted {
    /// The size in bytes of the value's JSON.
    pub size: u64,
}

#[derive(Debug, Serialize)]
struct UnitDocument {
    #[serde(flatten)]
    fields: UnitFields,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_omitted: Option<Omitted>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    items: Vec<UnitDocument>,
}

/// A record whose `items` have been taken.
#[derive(Debug)]
struct UnitFields {
    record: TaskRecord,
    has_output: bool,
}

impl Serialize for UnitFields {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        if self.has_output {
            return Serialize::serialize(&self.record, serializer);
        }
        // Any value under `output`, including null, could be taken for the real one.
        let fields = serde_json::to_value(&self.record).map_err(ser::Error::custom)?;
        serializer.collect_map(fields.as_object().into_iter().flatten().filter(|(key, _)| *key != "output"))
    }
}

impl UnitDocument {
    /// `omissions` has an element for `record`, and then one for each of its items.
    fn new(mut record: TaskRecord, omissions: &mut impl Iterator<Item = Option<Omitted>>) -> Self {
        let output_omitted = omissions.next().flatten();
        let items = take(&mut record.items).into_iter().map(|item| Self::new(item, omissions)).collect();
        Self { fields: UnitFields { record, has_output: output_omitted.is_none() }, output_omitted, items }
    }
}

impl RunLocation {
    /// The document of `run_id`. An output that `detail` omits is not loaded.
    pub fn read_document(&self, run_id: &str, detail: OutputDetail) -> Result<RunDocument> {
        let (record, omissions) = self.read_journal(run_id, |journal, outputs| {
            let sizes = if detail == OutputDetail::Full { HashMap::new() } else { outputs.list_sizes()? };
            let (omitted_indices, omissions) = find_omissions(&journal, &sizes);
            Ok((fold_record(journal, outputs, &omitted_indices)?, omissions))
        })?;
        let params = get_shown_params(&record);
        // The config repeats the arguments that the params were made from.
        let has_secret_params = !RunConfig::list_secret_params(&record.extra).is_empty();
        let omitted_output_count = omissions.iter().flatten().count();
        let mut omissions = omissions.into_iter();
        Ok(RunDocument {
            awaiting_units: list_awaiting_units(&record).collect(),
            run: self.check_owner(record.run)?,
            params,
            extra: if has_secret_params { Value::Null } else { record.extra },
            missed_deadline: record.missed_deadline,
            critical_path: record.critical_path,
            omitted_output_count,
            tasks: record.tasks.into_iter().map(|task| UnitDocument::new(task, &mut omissions)).collect(),
        })
    }
}

/// Returns the indices of the omitted outputs, and an element for each task and item in order. Both are empty if
/// every output fits.
fn find_omissions(
    journal: &RunJournal,
    sizes: &HashMap<usize, u64>,
) -> (HashSet<usize>, Vec<Option<Omitted>>) {
    if is_within_limits(sizes) {
        return Default::default();
    }
    let tasks = journal.fold_output_indices();
    let groups = tasks.iter().map(|task| once(task).chain(&task.items).map(get_output_index));
    let omitted_indices = select_omitted_outputs(groups.clone().map(Iterator::flatten), sizes);
    let omissions = groups.flatten().map(|index| {
        index.filter(|index| omitted_indices.contains(index)).map(|index| Omitted { size: sizes[&index] })
    });
    let omissions = omissions.collect();
    (omitted_indices, omissions)
}

fn fold_record(
    journal: RunJournal,
    outputs: &dyn OutputSource,
    omitted_indices: &HashSet<usize>,
) -> Result<flow_store::RunRecord> {
    journal.into_record(|index| {
        Ok(if omitted_indices.contains(&index) { ExactJson::Null } else { outputs.read_json(index)? })
    })
}
