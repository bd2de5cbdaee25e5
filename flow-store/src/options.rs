//! Settings of an open store.

use std::time::Duration;

/// Long enough for another process to commit a very large output.
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(600);

/// Settings for [`Store::open_with`](crate::Store::open_with).
///
/// ```
/// use flow_store::{Options, Store};
///
/// # let directory = tempfile::tempdir()?;
/// let options = Options { on_warning: |message| eprintln!("{message}"), ..Options::default() };
/// assert!(!Store::exists(&directory));
/// Store::open_with(&directory, options)?;
/// assert!(Store::exists(&directory));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How long opening waits for another process's lock: 10 minutes by default, and at least 3 seconds.
    pub open_timeout: Duration,
    /// Receives warnings, such as that of a long wait for a lock. The default emits a `tracing` event.
    pub on_warning: fn(&str),
}

impl Default for Options {
    fn default() -> Self {
        Self { open_timeout: LOCK_TIMEOUT, on_warning: |message| tracing::warn!("{message}") }
    }
}
