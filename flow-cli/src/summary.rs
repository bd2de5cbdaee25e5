//! A run's record as terminal text.

use flow_core::view::{MAX_ERRORS, MAX_ROWS, RowKey, RunText, format_count, select_rows};
use flow_runtime::TaskStatus;
use flow_service::get_shown_params;
use flow_service::record::{find_end_time, iter_units};
use flow_store::RunRecord;

use crate::params_text::{Widths, format_params};
use crate::text::TERMINAL_STYLE;

/// Formats the tasks, their errors, and last the headline. `show_all` lists every task, item and error.
pub fn format_summary(record: &RunRecord, show_all: bool) -> String {
    let RunRecord { run, tasks, .. } = record;
    let text = RunText {
        flow: &run.flow,
        run_id: &run.run_id,
        status: run.status,
        is_interrupted: run.interrupted,
        missed_deadline: record.missed_deadline,
        duration: run.duration,
        until: find_end_time(record),
        style: &TERMINAL_STYLE,
    };
    let cached_count = tasks.iter().filter(|task| task.cached).count();
    let (mut shown, mut overflow) = select_rows(tasks.iter().map(RowKey::from));
    // In a large incremental run, the few tasks that missed the cache are the result.
    if cached_count > 0 && shown.len() < tasks.len() {
        let outer_rows = shown.clone();
        let is_miss = |&index: &usize| {
            tasks[index].status == TaskStatus::Completed
                && !tasks[index].causes.is_empty()
                && !outer_rows.contains(&index)
        };
        shown.extend((0..tasks.len()).filter(is_miss).take(MAX_ROWS - shown.len()));
        let hidden_count = tasks.len() - shown.len();
        overflow =
            (!shown.is_empty()).then(|| format!("... and {}", format_count(hidden_count, "more task")));
    }
    let rows: Vec<_> = if show_all {
        iter_units(record).collect()
    } else {
        shown.iter().map(|&index| &tasks[index]).collect()
    };
    let mut table = text.format_table(rows.iter().map(|&task| (task, task.items.len())));
    for (line, task) in table.iter_mut().zip(rows) {
        if let Some(description) = task.info.as_ref().and_then(|info| info.meta.description.lines().next()) {
            *line = format!("{line}  # {}", TERMINAL_STYLE.sanitize_line(description));
        }
    }
    table.extend(overflow.filter(|_| !show_all).map(|line| line + "; `show --all` lists them"));
    let failures = iter_units(record).filter(|task| task.error.is_some());
    let errors = text.format_errors(failures, if show_all { usize::MAX } else { MAX_ERRORS });
    let params =
        format_params(&get_shown_params(record), if show_all { Widths::UNLIMITED } else { Widths::SUMMARY });
    let mut footer = Vec::from_iter((!params.is_empty()).then(|| format!("params: {params}")));
    footer.extend(text.format_critical_path(&record.critical_path));
    footer.push(text.format_headline(tasks.iter().map(|task| (task.status, task.reason)), cached_count));
    let sections = [table, errors, footer].into_iter().filter(|lines| !lines.is_empty());
    sections.map(|lines| lines.join("\n")).collect::<Vec<_>>().join("\n\n")
}
