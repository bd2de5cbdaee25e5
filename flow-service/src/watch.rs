//! Follows a run that any process owns.

use std::thread;
use std::time::{Duration, Instant};

use flow_store::RunRecord;

use crate::error::Result;
use crate::location::RunLocation;

/// The time between two checks of a local run.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The time between two calls of the observer while nothing changes, and between two requests to a cluster.
const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
/// After work that took a time T, no work starts for this multiple of T. This bounds the CPU use on a large run.
const IDLE_RATIO: u32 = 30;

/// Limits how often one kind of work runs.
struct Throttle {
    min_interval: Duration,
    next_time: Instant,
}

impl Throttle {
    fn new(min_interval: Duration) -> Self {
        Self { min_interval, next_time: Instant::now() }
    }

    fn is_due(&self) -> bool {
        Instant::now() >= self.next_time
    }

    fn run_work<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let started_at = Instant::now();
        let result = work();
        self.next_time = Instant::now() + self.min_interval.max(started_at.elapsed() * IDLE_RATIO);
        result
    }
}

impl RunLocation {
    /// Blocks until `run_id` is no longer live, and returns its last record, which has no outputs. Meanwhile it calls
    /// `observe` with each new record and `true`, and about once a second with the same record and `false`.
    /// A large run is read less often, but its end is noticed at once.
    pub fn watch_run(&self, run_id: &str, mut observe: impl FnMut(&RunRecord, bool)) -> Result<RunRecord> {
        let mut reload = Throttle::new(if self.is_local() { Duration::ZERO } else { REFRESH_INTERVAL });
        let mut refresh = Throttle::new(REFRESH_INTERVAL);
        loop {
            let mut record = reload.run_work(|| {
                let record = self.read_record(run_id)?;
                if record.run.is_live() {
                    refresh.run_work(|| observe(&record, true));
                }
                Result::Ok(record)
            })?;
            if !record.run.is_live() {
                return Ok(record);
            }
            loop {
                thread::sleep(POLL_INTERVAL);
                let Some(current) = self.read_local_header(run_id)? else {
                    if reload.is_due() {
                        break;
                    }
                    continue;
                };
                if !current.run.is_live() || current.revision != record.revision && reload.is_due() {
                    break;
                }
                if refresh.is_due() {
                    record.run = current.run;
                    refresh.run_work(|| observe(&record, false));
                }
            }
        }
    }

    /// The record without its tasks. `None` on a cluster, where that costs as much as the whole record.
    fn read_local_header(&self, run_id: &str) -> Result<Option<RunRecord>> {
        match self {
            Self::Local(store) => Ok(Some(store.run_without_tasks(run_id)?)),
            #[cfg(feature = "temporal")]
            Self::Cluster(_) => Ok(None),
        }
    }
}
