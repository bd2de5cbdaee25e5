//! The lock of a run.
//!
//! A worker locks once for each job, and a mutex that can park needs an atomic exchange to unlock, which is
//! up to a tenth of the cost of a trivial task. So workers use a spin lock. Everything else, which may read
//! the whole log or cancel every task, moves the value out of the spin lock and holds an ordinary mutex
//! instead, on which the workers park.

use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;

use super::platform::{Mutex, MutexGuard, SpinMutex, SpinMutexGuard, back_off, try_lock_spin_mutex};

pub struct RunLock<T> {
    /// `None` while a `ParkingGuard` has the value.
    slot: SpinMutex<Option<Box<T>>>,
    parking_mutex: Mutex<()>,
}

pub struct SpinGuard<'a, T>(SpinMutexGuard<'a, Option<Box<T>>>);

pub struct ParkingGuard<'a, T> {
    lock: &'a RunLock<T>,
    value: Option<Box<T>>,
    _parking_guard: MutexGuard<'a, ()>,
}

impl<T> RunLock<T> {
    pub fn new(value: Box<T>) -> Self {
        Self { slot: SpinMutex::new(Some(value)), parking_mutex: Mutex::new(()) }
    }

    /// For one scheduler step.
    #[inline]
    pub fn lock_spinning(&self) -> SpinGuard<'_, T> {
        SpinGuard(
            try_lock_spin_mutex(&self.slot)
                .filter(|slot| slot.is_some())
                .unwrap_or_else(|| self.wait_for_value()),
        )
    }

    /// For work of any length.
    pub fn lock_parking(&self) -> ParkingGuard<'_, T> {
        let parking_guard = self.lock_parking_mutex();
        ParkingGuard { lock: self, value: self.lock_slot().take(), _parking_guard: parking_guard }
    }

    #[cold]
    fn wait_for_value(&self) -> SpinMutexGuard<'_, Option<Box<T>>> {
        let slot = self.lock_slot();
        if slot.is_some() {
            return slot;
        }
        drop(slot);
        let _parking_guard = self.lock_parking_mutex();
        self.lock_slot()
    }

    fn lock_slot(&self) -> SpinMutexGuard<'_, Option<Box<T>>> {
        let mut failure_count = 0_u32;
        loop {
            if let Some(slot) = try_lock_spin_mutex(&self.slot) {
                return slot;
            }
            back_off(failure_count);
            failure_count = failure_count.saturating_add(1);
        }
    }

    fn lock_parking_mutex(&self) -> MutexGuard<'_, ()> {
        // After a panic under the lock, the run must still be able to end.
        self.parking_mutex.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Drop for ParkingGuard<'_, T> {
    fn drop(&mut self) {
        *self.lock.lock_slot() = self.value.take();
    }
}

macro_rules! impl_deref {
    ($guard:ident, $field:tt) => {
        impl<T> Deref for $guard<'_, T> {
            type Target = T;

            fn deref(&self) -> &T {
                self.$field.as_deref().expect("a guard has the value")
            }
        }

        impl<T> DerefMut for $guard<'_, T> {
            fn deref_mut(&mut self) -> &mut T {
                self.$field.as_deref_mut().expect("a guard has the value")
            }
        }
    };
}
impl_deref!(SpinGuard, 0);
impl_deref!(ParkingGuard, value);
