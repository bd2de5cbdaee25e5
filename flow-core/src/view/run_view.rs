//! The one fold from a run's transitions to what people see.

use super::record::TaskRecord;
use crate::model::journal::Transition;

/// A run's transitions, indexed by unit. A unit is a task, or an item of a `for_each` task.
///
/// Units are folded on demand, one at a time, so a view costs nothing until it is read.
pub trait RunView<Unit: Copy> {
    /// Returns the unit's record before its first transition, with `tolerated` set.
    fn create_record(&self, unit: Unit) -> TaskRecord;

    /// Returns the unit's transitions, oldest first.
    fn list_transitions(&self, unit: Unit) -> impl Iterator<Item = Transition>;

    /// Folds the unit's transitions. `output`, `info` and `items` are left empty.
    fn fold_unit(&self, unit: Unit) -> TaskRecord {
        let mut record = self.create_record(unit);
        self.list_transitions(unit).for_each(|transition| record.apply_transition(transition));
        record
    }
}
