//! The time of a run. It comes from tokio's clock, so it stands still when a test pauses that.

use std::time::Duration;

use flow_core::model::time::{NEVER, Nanos, to_nanos};

use super::platform::{Instant, read_cycle_counter};

/// The number of cycles, a microsecond or two, for which a `CachedTime` is reused.
const MAX_CACHE_AGE_CYCLES: u64 = 4_096;

pub struct Clock {
    origin: Instant,
    /// The time at `origin`, which is not zero in a resumed run.
    offset: Nanos,
}

impl Clock {
    pub fn start(offset: Nanos) -> Self {
        Self { origin: Instant::now(), offset }
    }

    pub fn now(&self) -> Nanos {
        self.offset + to_nanos(self.origin.elapsed())
    }

    /// `None` if `time` is never reached.
    pub fn to_instant(&self, time: Nanos) -> Option<Instant> {
        self.origin
            .checked_add(Duration::from_nanos(time.saturating_sub(self.offset)))
            .filter(|_| time != NEVER)
    }
}

/// A recent time with the cycle count at which it was read. Reading the clock costs as much as
/// scheduling a task. Reset it after an await, since a paused clock can jump within a few cycles.
#[derive(Clone, Copy, Default)]
pub struct CachedTime(Option<(u64, Nanos)>);

impl CachedTime {
    #[inline]
    pub fn now(&mut self, clock: &Clock) -> Nanos {
        match (self.0, read_cycle_counter()) {
            (Some((read_at, time)), Some(cycles)) if cycles.wrapping_sub(read_at) < MAX_CACHE_AGE_CYCLES => {
                time
            }
            (_, cycles) => {
                let time = clock.now();
                self.0 = cycles.map(|cycles| (cycles, time));
                time
            }
        }
    }
}
