//! Converts stored transitions to the entries of a scheduler's log.

use std::time::SystemTime;

use crate::graph::Graph;
use crate::model::journal::{Detail, Restart, Transition};
use crate::model::time::{Nanos, to_nanos};
use crate::model::{TaskError, TaskErrorExt, TaskIndex, TaskStatus, UnitIndex};
use crate::scheduler::{Entry, Scheduler};

/// The time from `start` to `time`, or 0 if the system clock went backwards.
pub fn get_elapsed(start: SystemTime, time: SystemTime) -> Nanos {
    to_nanos(time.duration_since(start).unwrap_or_default())
}

/// Replays `transitions` into `scheduler`. `nodes` maps `Transition::task` to a node, or to `NONE` for a
/// removed task. Returns the unit of each transition, which is `NONE` if the flow no longer has it.
pub fn replay_transitions(
    transitions: &[Transition],
    started_at: SystemTime,
    nodes: &[TaskIndex],
    graph: &Graph,
    scheduler: &mut Scheduler,
) -> Vec<UnitIndex> {
    let replay = |transition: &Transition| {
        let node = Some(nodes[transition.task as usize]).filter(|&node| node != TaskIndex::NONE)?;
        let task = scheduler.find_by_path(node, transition.get_instance_path())?;
        let unit = transition.item.map_or(Some(task), |index| scheduler.find_item(task, index))?;
        if unit != task && transition.status == TaskStatus::Running && scheduler.is_flow(unit) {
            scheduler.add_instance(unit);
        } else if let Some(detail) =
            transition.detail.as_deref().filter(|_| unit == task && graph.get_policy(node).for_each)
        {
            update_items(task, detail, scheduler);
        }
        replay_transition(transition, unit, get_elapsed(started_at, transition.at), scheduler);
        Some(unit)
    };
    transitions.iter().map(replay).map(|unit| unit.unwrap_or(UnitIndex::NONE)).collect()
}

/// Discards or creates the items of the `for_each` task `task`, as its transition with `detail` did.
fn update_items(task: UnitIndex, detail: &Detail, scheduler: &mut Scheduler) {
    if detail.restart.is_some_and(Restart::discards_state) {
        scheduler.discard_items(task);
    } else if let Some(len) =
        detail.items.filter(|&len| len > 0 && len as usize != scheduler.get_item_units(task).len())
    {
        scheduler.add_items(task, len);
    }
}

fn replay_transition(transition: &Transition, unit: UnitIndex, at: Nanos, scheduler: &mut Scheduler) {
    let detail = transition.detail.as_deref();
    let retry_at = detail.and_then(|detail| detail.retry_in).map(|delay| at.saturating_add(delay));
    scheduler
        .replay_entry(Entry::from_stored(at, unit, transition.status, transition.reason, detail), retry_at);
    let Some(detail) = detail else { return };
    if let Some(change) = &detail.approval {
        scheduler.attach_approval_step(change.step.clone());
    }
    detail.item_name.iter().for_each(|name| scheduler.set_item_name(unit, name));
    let root_cause = detail.root_cause.as_ref().and_then(|name| scheduler.find_by_name(name));
    let find_node = |task_id: &String| Some(scheduler.get_node_index(scheduler.find_by_id(task_id)?));
    let left_out =
        detail.left_out.as_ref().map(|task_ids| Vec::from_iter(task_ids.iter().filter_map(find_node)));
    let log = &mut scheduler.log;
    log.run_causes.extend((!detail.causes.is_empty()).then(|| (unit, detail.causes.clone())));
    log.writes.extend((!detail.writes.is_empty()).then(|| (unit, detail.writes.clone())));
    log.errors.extend(TaskError::from_chain(&detail.error).map(|error| (log.len() - 1, error)));
    log.causes.extend(root_cause.map(|cause| (unit, cause)));
    if let Some(mut left_out) = left_out {
        left_out.sort_unstable();
        log.left_out.insert(unit, left_out.into());
    }
}
