//! The status changes between two records of a run, as lines for a pipe.

use std::collections::HashMap;
use std::time::SystemTime;

use flow_core::model::Waiting;
use flow_core::view::format_unit_name;
use flow_runtime::TaskStatus;
use flow_service::record::iter_units;
use flow_store::{RunRecord, TaskRecord};

use crate::text::sanitize_line;

#[derive(Default)]
pub struct ChangeTracker {
    /// By task id, then by item. `None` before the first record.
    reported: Option<HashMap<String, HashMap<Option<u32>, ReportedState>>>,
}

/// What has been reported of one unit.
#[derive(Default)]
struct ReportedState {
    history_length: usize,
    waiting: Option<Waiting>,
}

impl ChangeTracker {
    pub fn has_started(&self) -> bool {
        self.reported.is_some()
    }

    /// Returns a line for each change since the previous record, oldest first. The first record gives a title, and
    /// the units that are in progress.
    pub fn list_changes(&mut self, record: &RunRecord) -> Vec<String> {
        let is_first = !self.has_started();
        let reported = self.reported.get_or_insert_default();
        let mut changes = Vec::new();
        for unit in iter_units(record) {
            let length = unit.status_history.len();
            let state = ReportedState { history_length: length, waiting: unit.waiting };
            let previous = reported
                .entry(unit.task_id.clone())
                .or_default()
                .insert(unit.item, state)
                .unwrap_or_default();
            let first_index = if is_first {
                length - usize::from(!unit.status.is_terminal())
            } else {
                previous.history_length
            };
            changes.extend((first_index..length).filter_map(|index| describe_change(unit, index)));
            // The start of a wait is no status change.
            if let Some(waiting) = unit.waiting.filter(|_| unit.waiting != previous.waiting) {
                let name = format_unit_name(&unit.task_id, unit.item);
                changes.push((SystemTime::now(), false, format!("{name} {}", waiting.get_label())));
            }
        }
        // A unit ends before the unit that it releases at the same instant starts.
        changes.sort_by_key(|&(at, is_start, _)| (at, is_start));
        let title = is_first.then(|| format!("{}: run {}", record.run.flow, record.run.run_id));
        let lines = changes.into_iter().map(|(at, _, text)| {
            format!("{} {text}", &humantime::format_rfc3339_seconds(at).to_string()[11..19])
        });
        title.into_iter().chain(lines).map(|line| sanitize_line(&line)).collect()
    }
}

/// Returns the time of the change at `index`, whether it is a start, and its text. `None` if it gets no line.
fn describe_change(unit: &TaskRecord, index: usize) -> Option<(SystemTime, bool, String)> {
    let change = &unit.status_history[index];
    let next_change = unit.status_history.get(index + 1);
    let is_start = change.status == TaskStatus::Running;
    // An attempt that takes no time, such as a cache hit, gets only the line of its end.
    if change.status == TaskStatus::Pending
        || is_start && next_change.is_some_and(|next| next.at == change.at)
    {
        return None;
    }
    let label =
        if unit.cached && next_change.is_none() { "cached" } else { change.status.label(change.reason) };
    let attempt =
        unit.attempt_history.iter().rfind(|attempt| !is_start && attempt.ended_at == Some(change.at));
    let error = attempt
        .and_then(|attempt| attempt.error.as_ref())
        .or(unit.error.as_ref().filter(|_| next_change.is_none()));
    let suffix = error.map_or_default(|error| format!(": {error}"));
    Some((change.at, is_start, format!("{} {label}{suffix}", format_unit_name(&unit.task_id, unit.item))))
}
