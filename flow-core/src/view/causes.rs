//! Whether a unit came from the cache, and why it ran. A `for_each` task summarizes its items.

use super::reader::LogReader;
use crate::cache::NOT_CACHED_PREFIX;
use crate::model::{TaskStatus, UnitIndex};

/// The most causes that a `for_each` task repeats from its items.
const MAX_SUMMARY_LEN: usize = 10;

impl LogReader<'_> {
    /// Returns whether the entry at `index` is a completion from the cache.
    pub(super) fn is_cached(&self, index: u32) -> bool {
        let entry = self.get_entry(index);
        if entry.status != TaskStatus::Completed {
            return false;
        }
        let is_hit =
            |item| self.iter_newest(item).next().is_some_and(|last| self.get_entry(last).is_cached());
        let mut items = self.list_cached_items(entry.unit).peekable();
        entry.is_cached() || (items.peek().is_some() && items.all(is_hit))
    }

    /// Returns the `Detail::causes` of the entry at `index`.
    pub(super) fn list_causes(&self, index: u32) -> Vec<String> {
        let entry = self.get_entry(index);
        let run_causes = &self.scheduler.log.run_causes;
        // That cause is added when the attempt returns, which may be after its start was stored.
        let is_not_cached =
            |causes: &Vec<String>| causes.last().is_some_and(|cause| cause.starts_with(NOT_CACHED_PREFIX));
        if entry.status == TaskStatus::Running
            || (entry.status == TaskStatus::Completed
                && run_causes.get(&entry.unit).is_some_and(is_not_cached))
        {
            return run_causes.get(&entry.unit).cloned().unwrap_or_default();
        }
        let mut summary = Vec::new();
        if entry.status.is_terminal() && !run_causes.is_empty() {
            for cause in self.list_cached_items(entry.unit).filter_map(|item| run_causes.get(&item)).flatten()
            {
                if summary.len() < MAX_SUMMARY_LEN && !summary.contains(cause) {
                    summary.push(cause.clone());
                }
            }
        }
        summary
    }

    /// Returns the items of `unit`, if it is a `for_each` task with `cache`.
    fn list_cached_items(&self, unit: UnitIndex) -> impl Iterator<Item = UnitIndex> {
        let (node, item) = self.scheduler.locate_unit(unit);
        let policy = self.graph.get_policy(node);
        let has_items = item.is_none() && policy.for_each && policy.cache.is_some();
        has_items.then(|| self.scheduler.get_item_units(unit)).into_iter().flatten()
    }
}
