//! The executor's locks, clocks and spawning, on tokio and the standard library.

use std::sync::mpsc;
pub use std::sync::{Mutex, MutexGuard};
pub use std::thread::yield_now as yield_thread;
use std::time::Duration;
pub use std::time::Instant as RealInstant;

use flow_core::model::BoxError;
pub use spin::mutex::{SpinMutex, SpinMutexGuard};
use tokio::runtime::Handle;
pub use tokio::time::{Instant, timeout_at};
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;

/// The tokio runtime of a run.
pub struct Spawner {
    runtime: Handle,
    /// The caller's subscriber, which may be local to the caller's thread.
    dispatch: Option<Dispatch>,
    pub thread_count: usize,
}

impl Spawner {
    pub fn from_current_runtime() -> Result<Self, BoxError> {
        let runtime = Handle::try_current()?;
        Ok(Self { thread_count: runtime.metrics().num_workers(), runtime, dispatch: None })
    }

    /// Makes everything that is spawned use the current subscriber.
    pub fn capture_subscriber(&mut self) {
        self.dispatch = Some(tracing::dispatcher::get_default(Dispatch::clone));
    }

    pub fn spawn(&self, future: impl Future<Output = ()> + Send + 'static) {
        match &self.dispatch {
            None => self.runtime.spawn(future),
            Some(dispatch) => self.runtime.spawn(future.with_subscriber(dispatch.clone())),
        };
    }

    pub fn spawn_blocking(&self, code: impl FnOnce() + Send + 'static) {
        self.runtime.spawn_blocking(self.attach_subscriber(code));
    }

    /// Runs `code` on a new thread, since tasks may occupy the whole blocking pool.
    pub fn spawn_thread(&self, code: impl FnOnce() + Send + 'static) {
        let (sender, receiver) = mpsc::channel();
        let code = self.attach_subscriber(code);
        let runtime = self.runtime.clone();
        _ = std::thread::Builder::new().name("flow-journal".to_owned()).spawn(move || {
            // The run's clock is the runtime's, which a test may have paused.
            let _entered = runtime.enter();
            code();
            drop(sender);
        });
        // While a blocking job is pending, a paused clock does not advance and shutdown waits.
        let waiter = ThreadWaiter(receiver);
        self.runtime.spawn_blocking(move || drop(waiter));
    }

    /// Lets other threads steal the task that this thread woke last. Tokio keeps that task in a LIFO
    /// slot, where it would wait for the next job, however long that computes.
    pub fn flush_lifo_slot(&self) {
        if self.thread_count > 1 && tokio::task::try_id().is_some() {
            self.runtime.spawn(async {});
        }
    }

    fn attach_subscriber<F: FnOnce()>(&self, code: F) -> impl FnOnce() + use<F> {
        let dispatch = self.dispatch.clone();
        move || match dispatch {
            None => code(),
            Some(dispatch) => tracing::dispatcher::with_default(&dispatch, code),
        }
    }
}

/// Blocks on drop until the thread that holds the sender has returned.
struct ThreadWaiter(mpsc::Receiver<()>);

impl Drop for ThreadWaiter {
    fn drop(&mut self) {
        _ = self.0.recv();
    }
}

#[inline]
pub fn try_lock_spin_mutex<T>(mutex: &SpinMutex<T>) -> Option<SpinMutexGuard<'_, T>> {
    mutex.try_lock()
}

/// Waits after `failure_count` failed attempts to take a spin lock, whose holder may have lost its core.
pub fn back_off(failure_count: u32) {
    match failure_count {
        // Each attempt takes the lock's cache line from the holder, so the intervals grow.
        ..7 => (0..4 << failure_count).for_each(|_| std::hint::spin_loop()),
        7..50 => yield_thread(),
        _ => std::thread::sleep(Duration::from_micros(50)),
    }
}

/// Panics if the current runtime has no timers.
pub fn assert_timers_enabled() {
    drop(tokio::time::sleep(Duration::ZERO));
}

/// The processor's cycle counter, where it has one.
#[inline]
pub fn read_cycle_counter() -> Option<u64> {
    cfg_select! {
        target_arch = "x86_64" => Some(safe_arch::read_timestamp_counter()),
        _ => None,
    }
}
