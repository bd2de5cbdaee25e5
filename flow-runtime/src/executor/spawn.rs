//! Spawns a run's futures and closures. If one is dropped before it returns, the run is interrupted,
//! so that nobody waits for it forever.

use std::sync::Arc;

use flow_core::model::TaskError;

use super::shared_run::SharedRun;

/// Interrupts the run on drop, unless it was disarmed.
struct InterruptGuard(Option<Arc<SharedRun>>);

impl InterruptGuard {
    fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for InterruptGuard {
    fn drop(&mut self) {
        if let Some(run) = &self.0 {
            let is_panic = std::thread::panicking();
            let cause = if is_panic { "the executor panicked" } else { "its tokio runtime was shut down" };
            run.interrupt(TaskError::new(cause));
        }
    }
}

impl SharedRun {
    pub(super) fn spawn(self: &Arc<Self>, future: impl Future<Output = ()> + Send + 'static) {
        let guard = InterruptGuard(Some(self.clone()));
        self.spawner.spawn(async move {
            future.await;
            guard.disarm();
        });
    }

    /// Wraps `code` for `Spawner::spawn_blocking` or `Spawner::spawn_thread`.
    pub(super) fn guard_closure<F: FnOnce(&Arc<Self>)>(self: &Arc<Self>, code: F) -> impl FnOnce() + use<F> {
        let guard = InterruptGuard(Some(self.clone()));
        move || {
            code(guard.0.as_ref().expect("the guard is armed"));
            guard.disarm();
        }
    }
}
