//! The `flow` command line, for a program with flows of its own.
//!
//! [`main`] gives a binary every command of `flow`. Where `flow` takes a file, that binary also
//! takes the name of any `flow!` that is linked into it, and its flow files can have `rust` nodes.
//! [`App`] adds builder flows and subcommands.
//!
//! ```no_run
//! use flow_runtime::{flow, task};
//!
//! #[task]
//! async fn load() -> u64 { 42 }
//! flow! { nightly { tasks: [load] } }
//!
//! // `shop run nightly`, `shop show RUN_ID`, `shop resume RUN_ID`, ...
//! fn main() {
//!     flow_cli::main()
//! }
//! ```

#![allow(clippy::needless_doctest_main, reason = "what `main` looks like is the point of the examples")]

mod app;
mod args;
mod cli;
#[cfg(feature = "temporal")]
mod cluster;
mod command_text;
mod commands;
mod failure;
mod logging;
mod output;
mod params_text;
mod progress;
mod session;
mod signals;
mod summary;
mod supervisor;
mod text;
mod watch;

pub use app::App;
pub use commands::custom::CommandContext;
pub use flow_files::log_layer;
use flow_runtime::{BoxError, Run};

/// Executes the command in the program's arguments, and exits: with 0 on success, 1 if a run failed,
/// 2 on bad input and 130 if a run was cancelled. Creates its own tokio runtime.
///
/// What a task logs with `tracing` or `log` goes to its attempt's log. If the program has set a subscriber of its
/// own, that is left in place: add [`log_layer`] to it.
pub fn main() -> ! {
    App::new().main()
}

/// As [`main`], but `prepare` is given each run before it starts, to add [`State`](flow_runtime::State).
///
/// Only `run` and `resume` call it, so `show` and `--help` need no database. Flags on the command
/// line override the limits that it sets. If it fails, nothing runs and the exit code is 2.
/// A `worker` calls it once, with a run of an empty flow, and keeps the state and the limits.
///
/// ```no_run
/// use flow_runtime::{State, flow, task};
///
/// struct Db { url: String }
///
/// #[task]
/// async fn load(db: State<Db>) -> usize { db.url.len() }
/// flow! { nightly { tasks: [load] } }
///
/// fn main() {
///     flow_cli::main_with(async |run| Ok(run.state(Db { url: std::env::var("DATABASE_URL")? })))
/// }
/// ```
pub fn main_with(prepare: impl AsyncFn(Run) -> Result<Run, BoxError>) -> ! {
    App::new().prepare_runs(prepare).main()
}
