//! The logs of Rust tasks.
//!
//! The runtime enters an attempt's `TaskLog` on each thread that runs the attempt. `layer` writes `tracing` events
//! to that log, and `panics` writes panics.

mod layer;
mod line;
mod panics;
mod subscriber;
mod task_log;

use std::any::type_name;

use flow_runtime::internal::{LOG_HOOKS, LogHooks};
use tracing::level_filters::LevelFilter;
use tracing::{Level, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::registry::LookupSpan;

pub(crate) use task_log::is_current_log;

/// A `tracing` layer that writes the events of each attempt of a Rust task to that attempt's log.
///
/// The log is the attempt's [`Stream::Stderr`](crate::Stream) in the run's [`RunFolder`](crate::RunFolder), which
/// by default is the directory that the run's store has for it. A run with neither keeps no logs. The layer has
/// its own filter: `RUST_LOG`, or else `info`.
///
/// The first call also sets a panic hook, which adds the file and line to the error of a task that panics, and
/// the backtrace to its log. A hook that was set earlier is still called.
///
/// ```
/// use flow_files::{RunFolder, Stream};
/// use flow_runtime::{flow, task};
/// use tracing_subscriber::prelude::*;
///
/// #[task]
/// async fn load() { tracing::warn!(row_count = 0, "the file is empty") }
/// flow! { nightly { tasks: [load] } }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let directory = tempfile::tempdir()?;
/// tracing_subscriber::registry().with(flow_files::log_layer()).init();
/// let store = flow_store::Store::open(&directory)?;
/// nightly().run().journal(store.clone()).run_id("first").await?;
///
/// let log = RunFolder::new(store.run_folder("first")).log("load", None, 1, Stream::Stderr);
/// assert!(std::fs::read_to_string(log)?.ends_with("the file is empty row_count=0\n"));
/// # Ok(()) }
/// ```
pub fn log_layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> + Send + Sync {
    install_log_hooks();
    let targets = parse_filter(&std::env::var("RUST_LOG").unwrap_or_default());
    let layer = layer::LogLayer { targets: targets.clone() };
    // The subscriber of `fmt().finish()` panics on a per-layer filter. Its own filter disables the other callsites.
    if type_name::<S>().contains("tracing_subscriber::fmt::Subscriber") {
        return layer.boxed();
    }
    let levels = targets.iter().map(|(_, level)| level).chain(targets.default_level());
    let max_level = levels.fold(LevelFilter::INFO, Ord::max);
    // A span carries its attempt's log to other threads, so spans stay enabled under a stricter filter.
    let is_enabled = move |metadata: &Metadata<'_>| {
        (metadata.is_span() && *metadata.level() <= Level::INFO)
            || targets.would_enable(metadata.target(), metadata.level())
    };
    layer.with_filter(filter_fn(is_enabled).with_max_level_hint(max_level)).boxed()
}

/// A subscriber that has only [`log_layer`]. It costs less than a registry with that layer.
pub fn create_log_subscriber() -> impl Subscriber + Send + Sync {
    subscriber::LogSubscriber::new(log_layer().boxed())
}

fn install_log_hooks() {
    LOG_HOOKS.get_or_init(|| {
        panics::install_panic_hook();
        LogHooks {
            open_log: |ctx| task_log::open_log(ctx).or_else(|| subscriber::find_outer_log(ctx)),
            locate_panic: panics::locate_panic,
        }
    });
}

/// Parses the value of `RUST_LOG`. An invalid directive is ignored.
fn parse_filter(directives: &str) -> Targets {
    let is_valid = |directive: &&str| !directive.is_empty() && directive.parse::<Targets>().is_ok();
    let valid: Vec<_> = directives.split(',').map(str::trim).filter(is_valid).collect();
    let targets = valid.join(",").parse().ok().filter(|_| !valid.is_empty());
    targets.unwrap_or_else(|| Targets::new().with_default(Level::INFO))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_filter_defaults_to_info_and_ignores_invalid_directives() {
        for directives in ["", " ", "shop=loud"] {
            assert_eq!(parse_filter(directives), Targets::new().with_default(Level::INFO), "{directives:?}");
        }
        let expected = Targets::new().with_default(Level::WARN).with_target("shop", Level::DEBUG);
        assert_eq!(parse_filter("warn, hyper=loud, shop=debug,"), expected);
    }
}
