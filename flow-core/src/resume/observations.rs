//! Folds the observed parts that a run's transitions recorded.

use std::collections::{BTreeMap, BTreeSet};

use super::fingerprint_text::KeptObservations;
use crate::model::journal::Transition;
use crate::model::{Part, TaskStatus, UnitIndex};
use crate::scheduler::Scheduler;

/// What the latest attempt of each task, or of each of its items, observed. Items that observed different
/// contents of one file give several parts with one name. `units` has the unit of each transition.
pub(super) fn fold_observations<'a>(
    kept: &'a KeptObservations,
    transitions: &'a [Transition],
    units: &[UnitIndex],
    scheduler: &Scheduler,
) -> BTreeMap<UnitIndex, BTreeSet<&'a Part>> {
    let mut by_unit: BTreeMap<UnitIndex, Vec<&Part>> = BTreeMap::new();
    for (transition, &unit) in transitions.iter().zip(units).skip(kept.transition_count) {
        if transition.status == TaskStatus::Pending {
            by_unit.remove(&unit);
        } else if let Some(detail) = transition.detail.as_ref().filter(|detail| !detail.observed.is_empty()) {
            by_unit.entry(unit).or_default().extend(&detail.observed);
        }
    }
    let mut by_task: BTreeMap<UnitIndex, BTreeSet<&Part>> = BTreeMap::new();
    for (unit, parts) in
        by_unit.into_iter().filter(|&(unit, _)| unit != UnitIndex::NONE && !scheduler.is_discarded(unit))
    {
        by_task.entry(scheduler.get_task_unit(unit)).or_default().extend(parts);
    }
    for (task, parts) in kept.parts.iter().filter_map(|(id, parts)| Some((scheduler.find_by_id(id)?, parts)))
    {
        by_task.entry(task).or_default().extend(parts.get_parts());
    }
    by_task
}
