//! `platform` for the model checker: shuttle schedules every task and thread, and time is a counter.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use flow_core::model::BoxError;
use shuttle::future::JoinHandle;
pub use shuttle::sync::{Mutex, Mutex as SpinMutex, MutexGuard, MutexGuard as SpinMutexGuard};
pub use shuttle::thread::yield_now as yield_thread;

// shuttle runs all of its tasks on one thread, so these are global to an execution.
thread_local! {
    static TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    /// How far each read of the clock advances it.
    pub static TICK: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    /// Everything that was spawned and not yet joined.
    pub static SPAWNED: RefCell<Vec<JoinHandle<()>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Instant(Duration);
pub type RealInstant = Instant;

impl Instant {
    pub fn now() -> Self {
        TIME.set(TIME.get() + TICK.get());
        Self(TIME.get())
    }

    pub fn elapsed(self) -> Duration {
        Self::now().0 - self.0
    }

    pub fn checked_add(self, duration: Duration) -> Option<Self> {
        self.0.checked_add(duration).map(Self)
    }
}

pub async fn timeout_at(deadline: Instant, future: impl Future<Output = ()>) {
    let mut future = pin!(future);
    while Instant::now() < deadline && poll_fn(|cx| Poll::Ready(future.as_mut().poll(cx))).await.is_pending()
    {
        shuttle::future::yield_now().await;
    }
}

pub struct Spawner {
    pub thread_count: usize,
}

impl Spawner {
    pub fn from_current_runtime() -> Result<Self, BoxError> {
        Ok(Self { thread_count: 2 })
    }

    pub fn capture_subscriber(&mut self) {}

    pub fn spawn(&self, future: impl Future<Output = ()> + Send + 'static) {
        let handle = shuttle::future::spawn(future);
        SPAWNED.with_borrow_mut(|spawned| spawned.push(handle));
    }

    pub fn spawn_blocking(&self, code: impl FnOnce() + Send + 'static) {
        self.spawn(async move { code() });
    }

    pub fn spawn_thread(&self, code: impl FnOnce() + Send + 'static) {
        self.spawn_blocking(code);
    }

    pub fn flush_lifo_slot(&self) {}
}

pub fn try_lock_spin_mutex<T>(mutex: &SpinMutex<T>) -> Option<SpinMutexGuard<'_, T>> {
    mutex.try_lock().ok()
}

pub fn back_off(_: u32) {
    yield_thread();
}

pub fn assert_timers_enabled() {}

pub fn read_cycle_counter() -> Option<u64> {
    None
}
