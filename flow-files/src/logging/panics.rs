//! Writes a task's panic to its log, and adds the panic's location to its error.

use std::backtrace::Backtrace;
use std::cell::Cell;
use std::panic::{self, PanicHookInfo};

use flow_core::model::TaskErrorExt;
use flow_runtime::TaskError;
use tracing::Level;

use super::line::format_prefix;
use super::task_log::get_current_log;

/// The frames from this function on are the executor's.
const RUNTIME_FRAME: &str = "flow_runtime::attempt::job::";
/// The frames up to this function are those of the panic machinery.
const PANIC_FRAME: &str = "__rust_end_short_backtrace";

thread_local! {
    /// The message and the location of this thread's last panic.
    static LAST_PANIC: Cell<Option<(TaskError, String)>> = const { Cell::new(None) };
}

pub(super) fn install_panic_hook() {
    // `take_hook` panics on a thread that is unwinding.
    if std::thread::panicking() {
        return;
    }
    let previous_hook = panic::take_hook();
    // The second call returns the default hook. If the two compare unequal in error, a panic is only printed twice.
    let is_default = std::ptr::eq(&*previous_hook, &*panic::take_hook());
    panic::set_hook(Box::new(move |info| {
        // The default hook would print the message with its secrets.
        if !(record_panic(info) && is_default) {
            previous_hook(info);
        }
    }));
}

/// Returns whether the panic was written to a log.
fn record_panic(info: &PanicHookInfo<'_>) -> bool {
    let error = TaskError::from_panic(info.payload());
    let location = info.location().map_or_default(ToString::to_string);
    let is_logged = get_current_log().is_some_and(|log| {
        let backtrace = trim_backtrace(&Backtrace::force_capture().to_string());
        let prefix = format_prefix(Level::ERROR);
        log.append_text(&format!("{prefix}panicked at {location}: {error}\nstack backtrace:\n{backtrace}"))
    });
    _ = LAST_PANIC.try_with(|last| last.set(Some((error, location))));
    is_logged
}

/// Keeps the frames between the panic machinery and the executor, or all frames if those have no symbols.
fn trim_backtrace(backtrace: &str) -> String {
    let lines: Vec<_> = backtrace.lines().collect();
    let is_location = |line: &&&str| line.trim_start().starts_with("at ");
    let start = lines
        .iter()
        .position(|line| line.contains(PANIC_FRAME))
        .map_or(0, |index| index + 1 + lines[index + 1..].iter().take_while(is_location).count());
    let frames = lines[start..].iter().take_while(|line| !line.contains(RUNTIME_FRAME));
    frames.flat_map(|line| [line, "\n"]).collect()
}

pub(super) fn locate_panic(error: TaskError) -> TaskError {
    // `resume_unwind` calls no hook, so the last panic may be another one.
    match LAST_PANIC.try_with(Cell::take) {
        Ok(Some((last_error, location))) if last_error == error => {
            TaskError::new(format!("{error} (at {location})"))
        }
        _ => error,
    }
}
