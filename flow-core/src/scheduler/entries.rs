//! The transitions of a run, in order. Each task makes at least two, so each is packed into 8 bytes.

use crate::model::journal::{Detail, Restart};
use crate::model::time::Nanos;
use crate::model::{Reason, ResourceIndex, TaskStatus, UnitIndex};

/// One transition.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// The time of the transition.
    pub at: Nanos,
    /// The index of the unit.
    pub unit: UnitIndex,
    /// The new status.
    pub status: TaskStatus,
    /// The reason for the new status.
    pub reason: Option<Reason>,
    /// Read, by `status`, with `get_awaited_resource`, `will_retry`, `is_unselected`, `is_cached` or `get_restart`.
    pub(super) note: u16,
}

impl Entry {
    pub(super) fn new_restart(at: Nanos, unit: UnitIndex, restart: Restart) -> Self {
        Self { at, unit, status: TaskStatus::Pending, reason: None, note: restart as u16 + 1 }
    }

    /// Creates the entry of a stored transition.
    pub fn from_stored(
        at: Nanos,
        unit: UnitIndex,
        status: TaskStatus,
        reason: Option<Reason>,
        detail: Option<&Detail>,
    ) -> Self {
        let note =
            detail.is_some_and(|detail| detail.will_retry || detail.unselected || detail.cached).into();
        let restart = detail.and_then(|detail| detail.restart);
        restart
            .map_or(Self { at, unit, status, reason, note }, |restart| Self::new_restart(at, unit, restart))
    }

    /// Returns the kind of restart, if a resume made this transition.
    pub fn get_restart(&self) -> Option<Restart> {
        let restarts = [Restart::Continue, Restart::Retry, Restart::Recompute, Restart::Reset];
        (self.status == TaskStatus::Pending && self.note > 0).then(|| restarts[usize::from(self.note) - 1])
    }

    /// Returns whether this is a restart that discards the unit's items and frozen inputs.
    pub fn discards_state(&self) -> bool {
        self.get_restart().is_some_and(Restart::discards_state)
    }

    /// Returns whether the unit was skipped because it is outside the selection.
    pub fn is_unselected(&self) -> bool {
        self.status == TaskStatus::Cancelled && self.note == 1
    }

    /// Returns whether this is a completion from the cache.
    pub fn is_cached(&self) -> bool {
        self.status == TaskStatus::Completed && self.note == 1
    }

    /// Returns whether this is a failure that another attempt follows.
    pub fn will_retry(&self) -> bool {
        self.status == TaskStatus::Failed && self.note == 1
    }

    /// Returns the resource that a starting attempt last waited for.
    pub fn get_awaited_resource(&self) -> Option<ResourceIndex> {
        u32::from(self.note).checked_sub(1).map(ResourceIndex).filter(|_| self.status == TaskStatus::Running)
    }
}

/// An entry without its time.
#[derive(Clone, Copy)]
struct PackedEntry {
    unit: UnitIndex,
    status: TaskStatus,
    reason: Option<Reason>,
    note: u16,
}

/// Maps `BLOCK_LEN` consecutive entries to timestamp indices.
#[derive(Clone, Copy)]
struct Block {
    /// The timestamp index of the entry before the block.
    time_index: u32,
    /// One bit per entry, set if the entry has a new timestamp.
    new_time_bits: u32,
}

const BLOCK_LEN: u32 = u32::BITS;

/// A list of entries. Timestamps are run-length encoded, since a task often starts as another ends.
#[derive(Default)]
pub struct Entries {
    packed: Vec<PackedEntry>,
    /// Every timestamp except `latest`.
    timestamps: Vec<Nanos>,
    /// Ends with the block that has the first entry at `latest`.
    blocks: Vec<Block>,
    /// The time of the last entry, or 0.
    latest: Nanos,
}

impl Entries {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self { packed: Vec::with_capacity(capacity), ..Self::default() }
    }

    pub(super) fn reserve(&mut self, additional: usize) {
        self.packed.reserve(additional);
    }

    #[inline(always)]
    pub(super) fn push(&mut self, Entry { at, unit, status, reason, note }: Entry) {
        if at != self.latest {
            self.push_timestamp(at);
        }
        self.packed.push(PackedEntry { unit, status, reason, note });
    }

    #[inline(never)]
    fn push_timestamp(&mut self, at: Nanos) {
        debug_assert!(at > self.latest, "time went back from {} to {at}", self.latest);
        let index = self.packed.len() as u32;
        let previous = std::mem::replace(&mut self.latest, at);
        if index > 0 {
            let block = (index / BLOCK_LEN) as usize;
            self.blocks
                .resize(block + 1, Block { time_index: self.timestamps.len() as u32, new_time_bits: 0 });
            self.blocks[block].new_time_bits |= 1 << (index % BLOCK_LEN);
            self.timestamps.push(previous);
        }
    }

    /// Marks the last entry, a skip, as outside the selection.
    pub(super) fn mark_unselected(&mut self) {
        self.packed.last_mut().expect("a node was skipped").note = 1;
    }

    /// Returns the number of entries.
    #[inline]
    #[allow(clippy::len_without_is_empty, reason = "callers need the next entry index, not emptiness")]
    pub fn len(&self) -> usize {
        self.packed.len()
    }

    /// Returns the time of the last entry, or 0.
    pub fn get_latest_time(&self) -> Nanos {
        self.latest
    }

    /// Returns the entry at `index`.
    #[inline]
    pub fn get(&self, index: u32) -> Entry {
        let PackedEntry { unit, status, reason, note } = self.packed[index as usize];
        let mask = u32::MAX >> (BLOCK_LEN - 1 - index % BLOCK_LEN);
        let block = self.blocks.get((index / BLOCK_LEN) as usize);
        let time_index = block.map(|block| block.time_index + (block.new_time_bits & mask).count_ones());
        let at = *time_index.and_then(|index| self.timestamps.get(index as usize)).unwrap_or(&self.latest);
        Entry { at, unit, status, reason, note }
    }

    /// Iterates over the entries, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = Entry> {
        (0..self.packed.len() as u32).map(|index| self.get(index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn returns_each_entry_with_its_timestamp() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut entries = Entries::default();
            let mut model = Vec::new();
            let mut at = 0;
            let steps = random.choice([2, 50]).unwrap();
            for unit in 0..random.u32(..200) {
                at += if random.u8(..steps) == 0 { random.u64(1..1 << 40) } else { 0 };
                entries.push(Entry::new_restart(at, UnitIndex(unit), Restart::Retry));
                model.push((unit, at));
            }
            assert_eq!(entries.get_latest_time(), at);
            assert_eq!(Vec::from_iter(entries.iter().map(|entry| (entry.unit.0, entry.at))), model);
        }
    }
}
