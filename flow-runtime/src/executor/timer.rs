//! The one tokio timer of a run. A run without time limits or retry delays has none.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use flow_core::model::TaskErrorExt;
use flow_core::model::time::{NEVER, Nanos};

use super::platform::{assert_timers_enabled, timeout_at};
use super::shared_run::SharedRun;
use crate::attempt::job::catch_panic;

impl SharedRun {
    /// Does the timer task's work if that is overdue.
    pub(super) fn fire_overdue_timers(self: &Arc<Self>) {
        let wake_time = self.timer_wake_time.load(Ordering::Relaxed);
        if wake_time != NEVER && wake_time <= self.clock.now() {
            self.fire_timers();
        }
    }

    /// Returns the time of the next timer, or `None` if the run needs no more.
    fn fire_timers(self: &Arc<Self>) -> Option<Nanos> {
        self.update(|state| {
            self.timer_wake_time.store(state.scheduler.get_next_timer(), Ordering::Relaxed);
            state.is_scheduling().then(|| state.scheduler.get_next_timer())
        })
    }

    pub(super) async fn run_timer_task(self: Arc<Self>) {
        if let Err(panic) = catch_panic(assert_timers_enabled) {
            return self.interrupt(panic.add_context("it needs a tokio runtime with timers".to_owned()));
        }
        while let Some(wake_time) = self.fire_timers() {
            let rescheduled = self.timer_rescheduled.notified();
            match self.clock.to_instant(wake_time) {
                Some(instant) => _ = timeout_at(instant, rescheduled).await,
                None => rescheduled.await,
            }
        }
    }
}
