//! Shows the progress of a run that another process owns, on standard error.

mod changes;

use console::{Term, truncate_str};
use flow_service::RunLocation;
use flow_store::RunRecord;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::failure::Result;
use crate::output::print_note;
use crate::progress::Progress;
use crate::summary::format_summary;
use changes::ChangeTracker;

/// Returns the run's record once the run is no longer live. Until then, a terminal gets the run's summary, redrawn
/// in place, and a pipe gets a line for each status change.
pub fn watch_run(location: &RunLocation, run_id: &str) -> Result<RunRecord> {
    if Progress::is_terminal() {
        let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
        let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        return Ok(location.watch_run(run_id, |record, _| {
            bar.set_message(fit_to_terminal(&format_summary(record, false), Term::stderr().size()));
        })?);
    }
    let mut tracker = ChangeTracker::default();
    let record = location.watch_run(run_id, |record, is_new| {
        if is_new {
            print_lines(&tracker.list_changes(record));
        }
    })?;
    if tracker.has_started() {
        print_lines(&tracker.list_changes(&record));
    }
    Ok(record)
}

fn print_lines(lines: &[String]) {
    if !lines.is_empty() {
        print_note(lines.join("\n"));
    }
}

/// Keeps the first lines and the last one, which is the headline. A line that scrolled or wrapped could not be erased.
fn fit_to_terminal(text: &str, (height, width): (u16, u16)) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    let max_count = usize::from(height).saturating_sub(1).max(2);
    if lines.len() > max_count {
        lines.splice(max_count - 2..lines.len() - 1, ["…"]);
    }
    let truncate_line = |line| truncate_str(line, usize::from(width).saturating_sub(1), "…");
    lines.into_iter().map(truncate_line).collect::<Vec<_>>().join("\n")
}
