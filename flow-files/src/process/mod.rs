//! Starts processes, and makes sure that none outlives its attempt.

mod background;
mod container;
mod guard;
mod lock;
mod registry;
mod supervise;
mod terminal;
mod tree;

pub use background::Background;
pub(crate) use background::{BACKGROUND_ERROR, FLUSH_TIMEOUT};
pub use guard::kill_all;
pub(crate) use guard::{AttemptGuard, MAX_OPEN};
pub(crate) use registry::ProcessRegistry;
pub(crate) use supervise::{Sink, supervise_process};
