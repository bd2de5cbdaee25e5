//! What a run would do with each task.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::text::TextStyle;
use crate::graph::Graph;
use crate::model::{TaskIndex, TaskStatus, UnitIndex};
use crate::planning::ChangedTasks;
use crate::resume::Causes;
use crate::scheduler::Scheduler;

/// What a run would do with each task, as `Run::dry_run` predicts it. It displays as a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DryRun {
    /// Each selected task, in the order of declaration.
    pub tasks: Vec<DryRunTask>,
    /// If present, the run would stop with `RunError::Changed`, and `tasks` shows what `OnChange::Rerun` would do.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "serialize_ids")]
    pub changed: Option<ChangedTasks>,
}

/// One row of a [`DryRun`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DryRunTask {
    /// The task's id.
    pub task_id: String,
    /// What the run would do with the task.
    pub action: TaskAction,
    /// Why the task would run. For a task that is kept: what has changed, if anything.
    pub causes: Vec<String>,
}

/// What a run would do with one task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskAction {
    /// The task runs, if its condition holds.
    Run,
    /// The task does not run: its stored result stands, or that of a dependency rules it out.
    Keep,
    /// The cache has the task's result.
    Cached,
    /// The task depends on a task that will run.
    Unknown,
}

fn serialize_ids<S: serde::Serializer>(
    tasks: &Option<ChangedTasks>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    tasks.as_deref().serialize(serializer)
}

impl DryRun {
    /// Reads the actions from `scheduler`, which has been started and has made no attempt. A task that it has
    /// completed since the entry `first_predicted` of its log is a cache hit.
    pub fn new(
        graph: &Graph,
        scheduler: &Scheduler,
        is_selected: impl Fn(TaskIndex) -> bool,
        first_predicted: u32,
        mut causes: Causes,
        changed: Option<ChangedTasks>,
    ) -> Self {
        let entries = (first_predicted..scheduler.log.len()).map(|index| scheduler.log.entries.get(index));
        let hits: BTreeSet<_> =
            entries.filter(|entry| entry.status == TaskStatus::Completed).map(|entry| entry.unit).collect();
        let is_unfinished = |task: &UnitIndex| !scheduler.get_unit(*task).status.is_terminal();
        let mut tasks = Vec::new();
        for task in
            scheduler.list_tasks().into_iter().filter(|&task| is_selected(scheduler.get_node_index(task)))
        {
            // The tasks of a nested flow also wait for the parents of that flow.
            let blocker = scheduler
                .iter_containers(task)
                .flat_map(|unit| scheduler.iter_parents(unit))
                .find(is_unfinished);
            let action = match blocker {
                _ if hits.contains(&task) => TaskAction::Cached,
                _ if !is_unfinished(&task) => TaskAction::Keep,
                Some(_) => TaskAction::Unknown,
                None => TaskAction::Run,
            };
            let causes =
                causes.remove(&task).filter(|_| action != TaskAction::Cached).unwrap_or_else(
                    || match blocker {
                        _ if !is_unfinished(&task) => Vec::new(),
                        Some(parent) => vec![format!("dependency: {}", scheduler.get_id(parent))],
                        None => vec!["not run yet".to_owned()],
                    },
                );
            let task_id = scheduler.get_id(task);
            tasks.push(DryRunTask { task_id: task_id.to_string(), action, causes });
            let node = scheduler.get_node_index(task);
            let mut items = scheduler.get_item_units(task);
            if graph.get_node(node).is_for_each_call()
                && is_unfinished(&task)
                && (items.len() == 0 || items.any(|item| scheduler.get_unit(item).attempts == 0))
            {
                // One row stands for the copies of a task in all items that have not started.
                let contents =
                    TaskIndex::iter_range(graph.get_contents(node)).filter(|&inner| is_selected(inner));
                tasks.extend(contents.map(|inner| DryRunTask {
                    task_id: format!("{task_id}{}", &graph.get_id(inner)[graph.get_id(node).len()..]),
                    action: TaskAction::Unknown,
                    causes: vec![format!("for each item: {task_id}")],
                }));
            }
        }
        Self { tasks, changed }
    }
}

impl fmt::Display for TaskAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Run => "run",
            Self::Keep => "keep",
            Self::Cached => "cached",
            Self::Unknown => "unknown",
        })
    }
}

impl fmt::Display for DryRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let style = TextStyle::PLAIN;
        let format_row = |task: &DryRunTask| {
            [&task.task_id, &task.action.to_string(), &task.causes.join(", ")]
                .map(|text| style.sanitize_line(text))
        };
        let header = ["task", "action", "causes"].map(str::to_owned);
        let rows: Vec<_> = [header].into_iter().chain(self.tasks.iter().map(format_row)).collect();
        style.align_columns(&rows).iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}
