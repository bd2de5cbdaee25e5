//! Computes which units a resume returns to `Pending`, and with which `Restart`. Changes no state.

use std::collections::{BTreeMap, BTreeSet};

use super::restart_planner::Planner;
use super::resume_options::{ResumeOptions, StaleTask, TaskChange};
use super::state::Scheduler;
use crate::model::journal::{OnChange, Restart};
use crate::model::{Reason, RunStatus, TaskStatus, UnitIndex};

/// Returns the restart of each of `units` that has one, or `None` if the run stays completed. `units` comes from
/// `Scheduler::list_units`. Requires `Scheduler::index_latest_entries`, and fails as `Scheduler::resume` does.
pub(super) fn plan_restarts(
    scheduler: &Scheduler,
    options: &ResumeOptions,
    units: &[UnitIndex],
) -> Result<Option<BTreeMap<UnitIndex, Restart>>, Vec<StaleTask>> {
    let mut planner = Planner::new(scheduler, options, units);
    let is_completed = |unit: UnitIndex| scheduler.get_unit(unit).status == TaskStatus::Completed;
    let is_changed = |task: UnitIndex| options.get_change(task) != TaskChange::Same;
    // An earlier resume restarted these, and then did not run their call.
    let is_bypassed = |unit: UnitIndex| {
        let is_unstarted = |container| {
            matches!(scheduler.get_unit(container).reason, Some(Reason::Skipped | Reason::UpstreamFailed))
        };
        scheduler.get_unit(unit).status == TaskStatus::Pending
            && scheduler
                .iter_containers(unit)
                .any(|container| scheduler.get_node(container).is_for_each_call() && is_unstarted(container))
    };
    let units = units.iter().copied();
    let rerun_items: BTreeSet<UnitIndex> = options.rerun_items.iter().copied().collect();
    let reopened: BTreeSet<UnitIndex> =
        rerun_items.iter().map(|&unit| scheduler.get_task_unit(unit)).collect();
    let has_completed_items = |task: UnitIndex| {
        (!is_completed(task) || reopened.contains(&task))
            && scheduler.get_item_units(task).any(|unit| is_completed(unit) && !rerun_items.contains(&unit))
    };
    let list_stale_tasks = |planner: &Planner<'_>| -> Vec<StaleTask> {
        let is_kept = |task: UnitIndex| planner.get_restart(task).is_none() && is_completed(task);
        let teardowns: BTreeMap<_, _> =
            planner.list_needed_teardowns().iter().map(|teardown| (teardown.setup, teardown.task)).collect();
        let keeps_changed_items = |task: UnitIndex| {
            is_changed(task)
                && !planner.get_restart(task).is_some_and(Restart::discards_state)
                && !scheduler.get_policy(task).transient
                && has_completed_items(task)
        };
        let affected = units.clone().filter(|task| is_changed(*task) || teardowns.contains_key(task));
        let kept = affected.filter(|&task| is_kept(task) || keeps_changed_items(task));
        kept.map(|task| StaleTask { task, possible_teardown: teardowns.get(&task).copied() }).collect()
    };
    let is_newly_selected = |&task: &UnitIndex| {
        scheduler.get_resume_state(task).was_unselected
            && scheduler.is_selected(scheduler.get_node_index(task))
    };
    planner.push_restarts(units.clone().filter(is_newly_selected), Restart::Retry);
    planner.push_restarts(options.rerun.iter().copied(), Restart::Reset);
    planner
        .push_restarts(rerun_items.iter().copied().filter(|&item| scheduler.is_flow(item)), Restart::Reset);
    for &task in &reopened {
        planner.push_restarts([task], Restart::Continue);
        planner.push_restarts(scheduler.iter_children(task), Restart::Reset);
    }
    let candidates = units.clone().filter(|&unit| !is_bypassed(unit));
    // An added task, or one that was skipped or failed and has changed since.
    let is_undecided = |unit: UnitIndex| {
        !scheduler.get_unit(unit).status.is_terminal() || (is_changed(unit) && !is_completed(unit))
    };
    let has_work = options.stored_status != Some(RunStatus::Completed)
        || planner.has_queued_restarts()
        || (options.on_change == OnChange::Rerun && !list_stale_tasks(&planner).is_empty())
        || candidates.clone().any(is_undecided);
    if has_work {
        // A new version states that the completed items are out of date, so it needs no `OnChange::Rerun`.
        let has_stale_items = |&task: &UnitIndex| match (options.get_change(task), options.on_change) {
            (TaskChange::Version, OnChange::Stop | OnChange::Rerun) | (TaskChange::Code, OnChange::Rerun) => {
                has_completed_items(task)
            }
            _ => false,
        };
        planner.push_restarts(options.changes.keys().copied().filter(has_stale_items), Restart::Reset);
        candidates.for_each(|unit| planner.push_own_restart(unit));
        planner.drain_worklist();
    }
    // A rerun can make further setups needed.
    loop {
        let stale_tasks = list_stale_tasks(&planner);
        match options.on_change {
            _ if stale_tasks.is_empty() => break,
            OnChange::Stop => return Err(stale_tasks),
            OnChange::Rerun => {
                planner.push_restarts(stale_tasks.iter().map(|stale| stale.task), Restart::Reset)
            }
            _ => break,
        }
        planner.drain_worklist();
    }
    Ok(has_work.then_some(planner.restarts))
}
