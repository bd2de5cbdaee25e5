//! Mutex locking that ignores poisoning, because cleanup must also work after a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(super) fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
