//! States why a resume runs each task.

use std::collections::{BTreeMap, BTreeSet};

use crate::graph::{Node, is_finally};
use crate::model::{Reason, TaskStatus, UnitIndex};
use crate::scheduler::{ResumeOptions, Scheduler, TaskChange, Unit};

/// The causes of each task that has any.
pub type Causes = BTreeMap<UnitIndex, Vec<String>>;

/// Gives a cause to each task that `scheduler.resume(options)` restarted, unless it has changed and so has one.
/// `stored_units` has each task with its state before that call.
pub(super) fn add_restart_causes(
    causes: &mut Causes,
    scheduler: &Scheduler,
    stored_units: &[(UnitIndex, Unit)],
    options: &ResumeOptions,
) {
    let is_unfinished = |task: &UnitIndex| !scheduler.get_unit(*task).status.is_terminal();
    let rerun: BTreeSet<&UnitIndex> = options.rerun.iter().collect();
    for &(task, stored) in stored_units.iter().filter(|(task, _)| is_unfinished(task)) {
        if causes.contains_key(&task) {
            continue;
        }
        let cause = match (stored.status, stored.reason) {
            _ if options.get_change(task) == TaskChange::Absent => "new task".to_owned(),
            _ if rerun.contains(&task) => "rerun".to_owned(),
            (TaskStatus::Pending, _) if stored.attempts == 0 => continue,
            (TaskStatus::Pending | TaskStatus::Running | TaskStatus::Cancelling, _) => {
                "interrupted".to_owned()
            }
            (TaskStatus::Failed, _) => "failed".to_owned(),
            (TaskStatus::Cancelled, reason)
                if !matches!(reason, Some(Reason::Skipped | Reason::UpstreamFailed)) =>
            {
                "cancelled".to_owned()
            }
            _ => match scheduler.iter_parents(task).find(is_unfinished) {
                Some(parent) => format!("dependency: {}", scheduler.get_id(parent)),
                None => describe_prerequisite(scheduler, task, &stored),
            },
        };
        causes.insert(task, vec![cause]);
    }
}

/// The cause of an unchanged task that had ended, and whose parents are all kept.
fn describe_prerequisite(scheduler: &Scheduler, task: UnitIndex, stored: &Unit) -> String {
    let is_finally_task = |task: &UnitIndex| is_finally(scheduler.get_node(*task).stage);
    let finally_child = scheduler.iter_children(task).find(is_finally_task);
    if is_finally_task(&task) {
        "finally: other tasks run".to_owned()
    } else if stored.status == TaskStatus::Completed && scheduler.get_policy(task).transient {
        "transient: its output is needed".to_owned()
    } else if let Some(teardown) = finally_child.filter(|_| stored.status == TaskStatus::Completed) {
        format!("teardown: {} has run", scheduler.get_id(teardown))
    } else if scheduler.get_node(task).has_flag(Node::NESTS) {
        "its tasks run".to_owned()
    } else if let Some(flow) = scheduler.get_container(task) {
        format!("flow: {}", scheduler.format_name(flow))
    } else {
        "newly selected".to_owned()
    }
}
