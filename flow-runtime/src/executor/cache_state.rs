//! The cache's bookkeeping behind the run's lock: the units that missed, and the entries to commit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use flow_core::cache::{Miss, PendingEntry};
use flow_core::model::{Digest, UnitIndex};
use flow_core::scheduler::Scheduler;

/// The most threads that do lookups at once. All but one of them are hashing large inputs.
const MAX_LOOKUP_WORKERS: usize = 8;

#[derive(Default)]
pub struct CacheState {
    pub(super) misses: BTreeMap<UnitIndex, MissState>,
    pub(super) pending_entries: Vec<PendingEntry>,
    /// The claims to release with the next commit.
    pub(super) released_claims: Vec<Digest>,
    pub(super) is_committing: bool,
    pub(super) lookup_worker_count: usize,
    /// Whether a lookup worker is taking jobs, and is not in a slow one.
    pub(super) has_active_worker: bool,
}

/// A unit that missed, and has not ended.
pub(super) struct MissState {
    pub miss: Arc<Miss>,
    /// The start of the latest attempt.
    pub started_at: SystemTime,
    /// The entry of an attempt whose result the scheduler has not accepted yet.
    pub entry: Option<PendingEntry>,
}

/// The workers that the caller must spawn.
#[derive(Default)]
pub(super) struct CacheWork {
    pub needs_lookup_worker: bool,
    pub needs_commit_worker: bool,
}

impl CacheState {
    pub(super) fn record_start(&mut self, unit: UnitIndex) {
        if let Some(state) = self.misses.get_mut(&unit) {
            state.started_at = SystemTime::now();
        }
    }

    /// Queues the entry of `unit`, if it completed with one, and the release of its claim.
    pub(super) fn end_miss(&mut self, unit: UnitIndex, is_completed: bool) {
        if let Some(MissState { miss, entry, .. }) = self.misses.remove(&unit) {
            self.pending_entries.extend(entry.filter(|_| is_completed));
            self.released_claims.extend(&miss.claims);
        }
    }

    pub(super) fn has_pending_commit(&self) -> bool {
        !self.pending_entries.is_empty() || !self.released_claims.is_empty()
    }

    /// Counts the workers that the result requests as started.
    pub(super) fn request_workers(&mut self, scheduler: &mut Scheduler) -> CacheWork {
        while let Some(unit) = scheduler.poll_abandoned_unit() {
            self.end_miss(unit, false);
        }
        let needs_commit_worker = self.has_pending_commit() && !self.is_committing;
        let needs_lookup_worker = scheduler.has_queued_lookup()
            && !self.has_active_worker
            && self.lookup_worker_count < MAX_LOOKUP_WORKERS;
        self.is_committing |= needs_commit_worker;
        self.has_active_worker |= needs_lookup_worker;
        self.lookup_worker_count += usize::from(needs_lookup_worker);
        CacheWork { needs_lookup_worker, needs_commit_worker }
    }
}
