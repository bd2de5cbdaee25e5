//! Values derived from a run's record, for the summary, the logs and the HTML page.

use std::time::{Duration, SystemTime};

use flow_store::{RunRecord, RunSummary, TaskRecord};

/// Iterates over each task, followed by its items.
pub fn iter_units(record: &RunRecord) -> impl Iterator<Item = &TaskRecord> {
    record.tasks.iter().flat_map(|task| [task].into_iter().chain(&task.items))
}

/// Returns the run's status, or `interrupted`.
pub fn format_run_label(run: &RunSummary) -> String {
    if run.interrupted { "interrupted".to_owned() } else { run.status.to_string() }
}

/// Returns the end time of the run: the current time if the run is live, and the last activity if it was interrupted.
pub fn find_end_time(record: &RunRecord) -> SystemTime {
    let attempts = iter_units(record).flat_map(|unit| &unit.attempt_history);
    let find_last_activity = || attempts.map(|attempt| attempt.ended_at.unwrap_or(attempt.started_at)).max();
    let now = record.run.is_live().then(SystemTime::now);
    record.run.ended_at.or(now).or_else(find_last_activity).unwrap_or(record.run.started_at)
}

/// Returns zero if the clock was set back between `from` and `to`.
pub fn measure_elapsed(from: SystemTime, to: SystemTime) -> Duration {
    to.duration_since(from).unwrap_or_default()
}
