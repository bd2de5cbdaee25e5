//! The view of a run that was read from a journal or a cluster.

use std::collections::HashSet;

use super::journal_index::{JournalIndex, UnitEntries};
use super::record::TaskRecord;
use super::run_view::RunView;
use crate::model::journal::{Output, RunHeader, RunOutcome, TaskInfo, Transition};
use crate::model::{ExactJson, ItemIndex, TaskStatus};

pub struct JournalView<'a> {
    header: &'a RunHeader,
    transitions: &'a [Transition],
    index: JournalIndex<'a>,
    tolerated: HashSet<(&'a str, Option<ItemIndex>)>,
}

/// A task or an item of a [`JournalView`].
#[derive(Clone, Copy)]
pub struct StoredUnit<'a> {
    task_id: &'a str,
    path: &'a [ItemIndex],
    item: Option<ItemIndex>,
    entries: Option<&'a UnitEntries>,
}

/// The run, or one item of a `for_each` call.
struct StoredInstance<'a> {
    call: Option<usize>,
    /// The name of the item, which replaces the id of `call` in the id of each task.
    name: String,
    /// The `item_name` of the item, which its tasks have even before they start.
    item_name: Option<String>,
    path: Vec<ItemIndex>,
    entries: &'a UnitEntries,
}

impl<'a> JournalView<'a> {
    /// A transition whose `task` is not an index into `header.tasks` is ignored.
    pub fn new(
        header: &'a RunHeader,
        transitions: &'a [Transition],
        outcome: Option<&'a RunOutcome>,
    ) -> Self {
        let tolerated = outcome.into_iter().flat_map(|outcome| &outcome.tolerated);
        let tolerated = tolerated.map(|(id, item)| (&**id, *item)).collect();
        Self { header, transitions, index: JournalIndex::new(&header.tasks, transitions), tolerated }
    }

    /// Folds every task with its items. The tasks of each instance follow their call. `load_output` gets the index
    /// of the transition that completed a unit.
    pub fn fold_tasks<E>(
        &self,
        mut load_output: impl FnMut(usize) -> Result<ExactJson, E>,
    ) -> Result<Vec<TaskRecord>, E> {
        let mut records = Vec::new();
        let root = StoredInstance {
            call: None,
            name: String::new(),
            item_name: None,
            path: Vec::new(),
            entries: &self.index.root,
        };
        self.fold_instance(&root, &mut records, &mut load_output)?;
        Ok(records)
    }

    fn fold_instance<E>(
        &self,
        instance: &StoredInstance<'_>,
        records: &mut Vec<TaskRecord>,
        load_output: &mut dyn FnMut(usize) -> Result<ExactJson, E>,
    ) -> Result<(), E> {
        for &task in self.index.templates.get(&instance.call).into_iter().flatten() {
            let info = self.describe_task(task, instance);
            let task_id = info.meta.task_id.clone();
            let entries = instance.entries.tasks.get(&task);
            let items = entries.into_iter().flat_map(|entries| &entries.items);
            let mut fold_with_output = |item, entries| {
                let mut record =
                    self.fold_unit(StoredUnit { task_id: &task_id, path: &instance.path, item, entries });
                if item.is_none() && record.item_name.is_none() {
                    record.item_name.clone_from(&instance.item_name);
                }
                let completion = match (item, entries) {
                    _ if record.status != TaskStatus::Completed => None,
                    (Some(_), Some(entries)) if info.has_instances => self.find_flow_output(task, entries),
                    (Some(_), Some(entries)) => entries.transitions.last().copied(),
                    _ => self.find_output(task, instance.entries),
                };
                if let Some(json) = completion.map(&mut *load_output).transpose()? {
                    record.output = json.to_value();
                    if !json.fits_value() {
                        record.exact_output = json;
                    }
                }
                Ok(record)
            };
            let item_records =
                items.clone().map(|(&item, entries)| fold_with_output(Some(item), Some(entries)));
            let item_records: Vec<_> = item_records.collect::<Result<_, E>>()?;
            let record = fold_with_output(None, entries)?;
            let waiting = record.waiting.or_else(|| item_records.iter().find_map(|item| item.waiting));
            let started: Vec<_> = (items.zip(&item_records))
                .filter(|(_, record)| info.has_instances && record.attempts > 0)
                .map(|((&item, entries), record)| (item, entries, record.item_name.clone()))
                .collect();
            records.push(TaskRecord { info: Some(info), items: item_records, waiting, ..record });
            for (item, entries, item_name) in started {
                let path = [&instance.path[..], &[item]].concat();
                let inner = StoredInstance {
                    call: Some(task),
                    name: format!("{task_id}[{item}]"),
                    item_name,
                    path,
                    entries,
                };
                self.fold_instance(&inner, records, load_output)?;
            }
        }
        Ok(())
    }

    /// The definition of `task`, with the ids of `instance`.
    fn describe_task(&self, task: usize, instance: &StoredInstance<'_>) -> TaskInfo {
        let mut info = self.header.tasks[task].clone();
        if let Some(call) = instance.call {
            let TaskInfo { meta, within, output_task, .. } = &mut info;
            let default_name = (meta.name == meta.task_id).then_some(&mut meta.name);
            let ids = meta.dependencies.iter_mut().chain(within).chain(output_task).chain(default_name);
            for id in ids.chain([&mut meta.task_id]) {
                if let Some(suffix) = id.strip_prefix(&self.header.tasks[call].meta.task_id) {
                    *id = format!("{}{suffix}", instance.name);
                }
            }
        }
        info
    }

    /// The transition that has the output of `task`, which has completed in `instance`.
    fn find_output(&self, task: usize, instance: &UnitEntries) -> Option<usize> {
        match &self.header.tasks[task] {
            TaskInfo { output_task: Some(_), has_instances: false, .. } => {
                self.find_flow_output(task, instance)
            }
            _ => instance.tasks.get(&task)?.transitions.last().copied(),
        }
    }

    /// As `find_output`, for the output task of the flow that `call` runs in `instance`.
    fn find_flow_output(&self, call: usize, instance: &UnitEntries) -> Option<usize> {
        let output = self.index.indices_by_id.get(self.header.tasks[call].output_task.as_deref()?);
        self.find_output(*output.filter(|&&output| output > call)?, instance)
    }
}

impl<'a> RunView<StoredUnit<'a>> for JournalView<'_> {
    fn create_record(&self, StoredUnit { task_id, path, item, .. }: StoredUnit<'a>) -> TaskRecord {
        let record = TaskRecord::new(task_id, path, item, self.header.run.started_at);
        TaskRecord { tolerated: self.tolerated.contains(&(task_id, item)), ..record }
    }

    fn list_transitions(&self, unit: StoredUnit<'a>) -> impl Iterator<Item = Transition> {
        let indices = unit.entries.into_iter().flat_map(|entries| &entries.transitions);
        indices.map(|&index| self.transitions[index].clone())
    }
}

/// Parses the JSON view of a stored output, which is `None` if the output has no view. An output that
/// cannot be shown becomes a note with the cause.
pub fn parse_output_view(json: Option<&str>) -> ExactJson {
    let Some(json) = json else { return "<not shown: too large, or not JSON>".into() };
    Output::strip_json_prefix(json)
        .parse()
        .unwrap_or_else(|error| format!("<not shown: {error}>").as_str().into())
}
