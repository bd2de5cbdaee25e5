//! The state that an attempt shares with its driver and with clones of its context.

use std::sync::atomic::{AtomicU8, Ordering};

use flow_core::model::ExactJson;
use spin::mutex::SpinMutex;
use tokio::sync::Notify;

use super::accesses::Accesses;

#[derive(Clone, Copy)]
pub enum CancelLevel {
    /// The attempt should return.
    Requested = 1,
    /// The attempt's future must be dropped.
    Forced = 2,
}

#[derive(Default)]
pub struct AttemptState {
    cancel_level: AtomicU8,
    level_raised: Notify,
    /// Set by `Context::register_exact_output`.
    pub(super) exact_output: SpinMutex<Option<ExactJson>>,
    pub(super) accesses: SpinMutex<Accesses>,
}

impl AttemptState {
    /// Monotonic: a `level` below the current one is ignored.
    pub fn raise_level(&self, level: CancelLevel) {
        self.cancel_level.fetch_max(level as u8, Ordering::SeqCst);
        self.level_raised.notify_waiters();
    }

    pub fn has_level(&self, level: CancelLevel) -> bool {
        self.cancel_level.load(Ordering::SeqCst) >= level as u8
    }

    pub async fn wait_for_level(&self, level: CancelLevel) {
        loop {
            let level_raised = self.level_raised.notified();
            if self.has_level(level) {
                return;
            }
            level_raised.await;
        }
    }
}
