//! The text of a `RunReport`.

use std::time::Duration;

use super::reader::LogReader;
use super::run_view::RunView;
use super::text::{MAX_ERRORS, RowKey, RunText, TextStyle, select_rows};
use crate::model::{RunStatus, UnitIndex};
use crate::scheduler::StopCause;

impl LogReader<'_> {
    /// Formats the headline and the errors of an ended run. If `warnings` is `Some`, the table, the critical path
    /// and the warnings come in between.
    pub fn format_report(&self, run_id: &str, status: RunStatus, warnings: Option<&[String]>) -> String {
        let text = RunText {
            flow: &self.graph.name,
            run_id,
            status,
            is_interrupted: false,
            missed_deadline: self.scheduler.get_stop_cause() == Some(StopCause::Deadline),
            duration: Duration::from_nanos(self.scheduler.log.get_duration()),
            until: self.to_system_time(self.scheduler.log.entries.get_latest_time()),
            style: &TextStyle::PLAIN,
        };
        let tasks = self.scheduler.list_tasks();
        let last_entries = tasks.iter().filter_map(|&task| self.iter_newest(task).next());
        let cached_count = last_entries.filter(|&index| self.is_cached(index)).count();
        let states = tasks.iter().map(|&task| self.get_state(task));
        let mut lines = vec![text.format_headline(states, cached_count)];
        if let Some(warnings) = warnings {
            let get_key = |&task: &UnitIndex| RowKey {
                status: self.get_status(task),
                attempts: self.scheduler.get_unit(task).attempts,
                is_in_instance: self.scheduler.get_instance(task).get_item().is_some(),
            };
            let (shown, overflow) = select_rows(tasks.iter().map(get_key));
            let rows = shown.iter().map(|&index| {
                (self.fold_unit(tasks[index]), self.scheduler.get_item_units(tasks[index]).len())
            });
            lines.extend(text.format_table(rows).into_iter().chain(overflow).map(|line| format!("  {line}")));
            lines.extend(text.format_critical_path(&self.find_critical_path()));
            lines.extend(warnings.iter().map(|warning| format!("warning: {warning}")));
        }
        let failures = self.list_failed_units().map(|unit| self.fold_unit(unit));
        lines.extend(text.format_errors(failures, MAX_ERRORS));
        lines.join("\n")
    }
}
