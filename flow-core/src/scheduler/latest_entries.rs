//! The index of each unit's latest start, completion and reset in the log.

/// The indices of a unit's latest log entries of each kind.
#[derive(Clone, Copy, Default)]
pub(super) struct LatestEntries {
    pub start: Option<u32>,
    pub completion: Option<u32>,
    pub reset: Option<u32>,
}

#[derive(Default)]
pub(super) struct LatestEntryIndex {
    /// Empty if no `finally` task has a dependency.
    pub by_unit: Vec<LatestEntries>,
    pub indexed_len: u32,
}
