//! Identifies a task of the run by its node and its unit.

use crate::model::{TaskIndex, UnitIndex};

/// A task of the run, or an item of a call.
#[derive(Clone, Copy)]
pub struct RunTask {
    pub node: TaskIndex,
    pub unit: UnitIndex,
}
