//! The tasks and items that a run is asked to repeat.

use std::collections::BTreeSet;

use crate::graph::{Graph, make_flow_error};
use crate::model::{ItemIndex, TaskIndex, UnitIndex};
use crate::planning::Refusal;
use crate::scheduler::{Scheduler, parse_instance_id};

/// The arguments of `Run::rerun`, resolved against a graph.
#[derive(Default)]
pub struct RerunTargets {
    pub nodes: BTreeSet<TaskIndex>,
    pub items: BTreeSet<(TaskIndex, ItemIndex)>,
    /// Instances, and the tasks and items inside them, such as `import_all[3]/load`.
    pub instance_names: BTreeSet<String>,
}

/// Splits `ingest[1]` into `ingest` and `1`. A `target` that is a task's id has no index.
pub fn split_rerun_target<'a>(graph: &Graph, target: &'a str) -> (&'a str, Option<&'a str>) {
    match target.strip_suffix(']').and_then(|text| text.rsplit_once('[')) {
        Some((task_id, index)) if graph.find_by_id(target).is_none() => (task_id, Some(index)),
        _ => (target, None),
    }
}

/// Returns the id of the node of `task_id`, and whether `task_id` is inside an instance.
pub fn strip_instance_path(graph: &Graph, task_id: &str) -> (String, bool) {
    match parse_instance_id(task_id) {
        (node_id, path) if !path.is_empty() && graph.find_by_id(task_id).is_none() => (node_id, true),
        _ => (task_id.to_owned(), false),
    }
}

/// The cause that is shown for the rerun of `item` of `node`.
pub fn format_item_rerun_cause(graph: &Graph, node: TaskIndex, item: ItemIndex) -> String {
    format!("rerun: {}[{item}]", graph.get_id(node))
}

fn refuse_item(graph: &Graph, node: TaskIndex, index: impl ToString, problem: String) -> Refusal {
    Refusal::InvalidItemRerun { task_id: graph.get_id(node).to_owned(), index: index.to_string(), problem }
}

/// Fails unless `item` is in a list of `item_count` items.
pub fn check_item_index(
    graph: &Graph,
    (node, item): (TaskIndex, ItemIndex),
    item_count: usize,
) -> Result<(), Refusal> {
    let problem = match item_count {
        _ if item.to_usize() < item_count => return Ok(()),
        0 => "the task has no items in this run".to_owned(),
        1 => "the task has 1 item, whose index is 0".to_owned(),
        _ => format!("the task has {item_count} items, with the indices 0 to {}", item_count - 1),
    };
    Err(refuse_item(graph, node, item, problem))
}

impl RerunTargets {
    /// Adds `node`, or its item with the decimal `index`.
    pub fn insert(&mut self, graph: &Graph, node: TaskIndex, index: Option<&str>) -> Result<(), Refusal> {
        let problem = match index.map(|text| (text, text.parse())) {
            None => {
                self.nodes.insert(node);
                return Ok(());
            }
            Some(_) if !graph.get_policy(node).for_each => "the task has no `for_each`",
            Some((text, Ok(item))) if !text.starts_with('+') => {
                self.items.insert((node, ItemIndex(item)));
                return Ok(());
            }
            Some(_) => "an item is selected by its index in the list, which is a number from 0",
        };
        Err(refuse_item(graph, node, index.unwrap_or_default(), problem.to_owned()))
    }

    /// Returns the tasks and the items in a replayed run. A node inside a `for_each` call stands for all its copies.
    pub(super) fn find_units(
        &self,
        graph: &Graph,
        scheduler: &Scheduler,
    ) -> Result<[Vec<UnitIndex>; 2], Refusal> {
        let mut tasks = scheduler.list_tasks();
        tasks.retain(|&task| self.nodes.contains(&scheduler.get_node_index(task)));
        let mut items = Vec::new();
        for &(node, item) in &self.items {
            check_item_index(graph, (node, item), scheduler.get_item_units(node.into()).len())?;
            items.extend(scheduler.find_item(node.into(), item));
        }
        for name in &self.instance_names {
            let message = || format!("the run has no `{name}` to rerun: no item with that index has started");
            let unit = scheduler.find_by_name(name).ok_or_else(|| make_flow_error(message()))?;
            if scheduler.get_task_unit(unit) == unit { tasks.push(unit) } else { items.push(unit) }
        }
        items.sort_unstable();
        items.dedup();
        Ok([tasks, items])
    }

    /// Returns whether the unit `name`, or an item or a call around it, is one of `instance_names`.
    pub fn covers_name(&self, name: &str) -> bool {
        let mut prefixes = name.match_indices(['/', '[']).map(|(end, _)| &name[..end]).chain([name]);
        prefixes.any(|prefix| self.instance_names.contains(prefix))
    }

    /// After a resume: fails if an item was discarded with its list, and so has no new idempotency key.
    /// `stored_generations` has, for each item, the generation of its node before the resume.
    pub(super) fn check_items_restarted(
        &self,
        graph: &Graph,
        scheduler: &Scheduler,
        stored_generations: &[u32],
    ) -> Result<(), Refusal> {
        for (&(node, item), &generation) in self.items.iter().zip(stored_generations) {
            if scheduler.get_item_units(node.into()).len() == 0
                && scheduler.get_generation(node) == generation
            {
                let problem =
                    "a `transient` output is computed again, which repeats every item: rerun the whole task";
                return Err(refuse_item(graph, node, item, problem.to_owned()));
            }
        }
        Ok(())
    }
}
