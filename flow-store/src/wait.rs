//! Waits for a lock that another process holds.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::error::StoreError;
use crate::options::Options;

/// A shorter wait is ordinary contention, and is not reported.
const WARNING_DELAY: Duration = Duration::from_secs(1);
/// A shorter wait is never abandoned, so that contention cannot make a cancelled run skip `finally`.
const MIN_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// One wait for the lock on `path`.
pub(crate) struct LockWait {
    path: PathBuf,
    warn: fn(&str),
    started_at: Instant,
    has_warned: bool,
}

impl LockWait {
    pub fn new(path: &Path, options: &Options) -> Self {
        Self { path: path.into(), warn: options.on_warning, started_at: Instant::now(), has_warned: false }
    }

    pub fn restart(&mut self) {
        self.started_at = Instant::now();
        self.has_warned = false;
    }

    /// Sleeps until the next attempt to take the lock, or fails if the wait has exceeded `timeout`.
    pub fn sleep_until_retry(&mut self, timeout: Duration) -> Result<(), StoreError> {
        let waited = self.started_at.elapsed();
        if waited >= WARNING_DELAY && !std::mem::replace(&mut self.has_warned, true) {
            (self.warn)(&format!(
                "waiting for another process to release its lock on {}",
                self.path.display()
            ));
        }
        if waited >= timeout.max(MIN_TIMEOUT) {
            return Err(StoreError::Locked { path: self.path.clone(), waited });
        }
        std::thread::sleep(POLL_INTERVAL);
        Ok(())
    }
}
