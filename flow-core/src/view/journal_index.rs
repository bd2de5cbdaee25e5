//! Groups the transitions of a stored run by task, item and instance.

use std::collections::{BTreeMap, HashMap};

use crate::model::ItemIndex;
use crate::model::journal::{Restart, TaskInfo, Transition};

/// The transitions of one task or item, as indices.
#[derive(Default)]
pub struct UnitEntries {
    pub(super) transitions: Vec<usize>,
    /// Of a `for_each` task.
    pub(super) items: BTreeMap<ItemIndex, UnitEntries>,
    /// Of the run, or of an item of a call: the tasks of its instance, by index in the header.
    pub(super) tasks: BTreeMap<usize, UnitEntries>,
}

pub(super) struct JournalIndex<'a> {
    pub root: UnitEntries,
    /// By the `for_each` call, or `None` for the run: the tasks that each of its instances has.
    pub templates: BTreeMap<Option<usize>, Vec<usize>>,
    /// Empty unless a call has `for_each` or an output.
    pub indices_by_id: HashMap<&'a str, usize>,
    /// By task: the innermost `for_each` call around it.
    calls: Vec<Option<usize>>,
}

impl<'a> JournalIndex<'a> {
    /// A transition that fits none of `tasks` is ignored.
    pub fn new(tasks: &'a [TaskInfo], transitions: &[Transition]) -> Self {
        let has_calls = tasks.iter().any(|task| task.has_instances || task.output_task.is_some());
        let ids = tasks.iter().map(|task| task.meta.task_id.as_str()).take_while(|_| has_calls);
        let mut index = Self {
            root: UnitEntries::default(),
            templates: BTreeMap::new(),
            indices_by_id: ids.zip(0..).collect(),
            calls: Vec::new(),
        };
        for (position, task) in tasks.iter().enumerate() {
            // A call precedes its contents.
            let owner = task
                .within
                .as_deref()
                .and_then(|id| index.indices_by_id.get(id))
                .filter(|&&owner| owner < position);
            let call = owner
                .and_then(|&owner| if tasks[owner].has_instances { Some(owner) } else { index.calls[owner] });
            index.calls.push(call);
            index.templates.entry(call).or_default().push(position);
        }
        for (position, transition) in transitions.iter().enumerate() {
            let Transition { task, item, detail, .. } = transition;
            let Some(mut unit) =
                find_task(&mut index.root, &index.calls, *task as usize, transition.get_instance_path())
            else {
                continue;
            };
            if let Some(item) = item {
                unit = unit.items.entry(*item).or_default();
            } else if detail.as_ref().and_then(|detail| detail.restart).is_some_and(Restart::discards_state) {
                unit.items.clear();
            }
            unit.transitions.push(position);
        }
        index
    }
}

fn find_task<'e>(
    root: &'e mut UnitEntries,
    calls: &[Option<usize>],
    task: usize,
    path: &[ItemIndex],
) -> Option<&'e mut UnitEntries> {
    let instance = match (*calls.get(task)?, path.split_last()) {
        (None, None) => root,
        (Some(call), Some((item, outer_path))) => {
            find_task(root, calls, call, outer_path)?.items.get_mut(item)?
        }
        _ => return None,
    };
    Some(instance.tasks.entry(task).or_default())
}
