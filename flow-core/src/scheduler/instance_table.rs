//! The instances of a run, with their unit and stage offsets.

use std::collections::BTreeMap;

use crate::model::{TaskIndex, UnitIndex};

#[derive(Clone, Copy, Debug)]
pub struct Instance {
    /// The item of the `for_each` call. `NONE` for the root instance.
    pub(super) item: UnitIndex,
    pub(super) unit_offset: u32,
    pub(super) stage_offset: u32,
}

impl Instance {
    pub const ROOT: Self = Self { item: UnitIndex::NONE, unit_offset: 0, stage_offset: 0 };

    /// Returns this instance's unit of `node`.
    #[inline(always)]
    pub fn to_unit(self, node: TaskIndex) -> UnitIndex {
        UnitIndex(node.0 + self.unit_offset)
    }

    #[inline(always)]
    pub(super) fn to_node(self, unit: UnitIndex) -> TaskIndex {
        TaskIndex(unit.0 - self.unit_offset)
    }

    /// Returns the item that this instance runs for, unless it is the root instance.
    pub fn get_item(self) -> Option<UnitIndex> {
        (self.item != UnitIndex::NONE).then_some(self.item)
    }
}

/// One instance's copy of a stage.
#[derive(Clone, Copy, Debug)]
pub(super) struct RunStage {
    /// An index into `Graph::stages`.
    pub index: u32,
    pub instance: Instance,
}

impl RunStage {
    pub const ROOT: Self = Self { index: 0, instance: Instance::ROOT };

    /// Returns the index into `Scheduler::stages`.
    #[inline(always)]
    pub fn to_usize(self) -> usize {
        (self.index + self.instance.stage_offset) as usize
    }

    /// Returns the first stage and the `finally` stage of this stage's flow.
    pub fn to_pair(self) -> [Self; 2] {
        [self.index & !1, self.index | 1].map(|index| Self { index, ..self })
    }
}

#[derive(Default)]
pub(super) struct Instances {
    pub list: Vec<Instance>,
    /// By unit: an index into `list`, which is out of range for the root instance and for items.
    pub by_unit: Vec<u32>,
    pub by_item: BTreeMap<UnitIndex, u32>,
}
