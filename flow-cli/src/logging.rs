//! Sends what Rust tasks log to their attempts' logs.

use std::panic;

use tracing::level_filters::LevelFilter;
use tracing_log::{AsLog, LogTracer};

use crate::progress::suspend_progress;

/// Call it after the program's own setup. A subscriber or a logger that the program has set is left in place.
pub fn install_logging() {
    if tracing::subscriber::set_global_default(flow_files::create_log_subscriber()).is_ok()
        && tracing_log::log::set_logger(Box::leak(Box::new(LogTracer::new()))).is_ok()
    {
        tracing_log::log::set_max_level(LevelFilter::current().as_log());
    }
    // The program's hook may print, and so does the default one for a panic outside an attempt.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| suspend_progress(|| hook(info))));
}
