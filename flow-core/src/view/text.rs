//! A run as text, in sections that `RunReport` and the command line arrange.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::record::{TaskRecord, format_unit_label, sum_attempt_durations};
use crate::model::time::format_short_duration;
use crate::model::{Decision, Reason, RunStatus, TaskStatus, WaitedFor, Waiting};

pub const MAX_ROWS: usize = 40;
pub const MAX_ERRORS: usize = 10;
const MAX_NAMES: usize = 12;
const MAX_CAUSES: usize = 3;
const MIN_SHOWN_WAIT: Duration = Duration::from_millis(100);

/// What depends on the destination of the text.
pub struct TextStyle {
    /// Makes text that comes from a flow or its processes safe to print.
    pub sanitize: fn(&str) -> String,
    /// Colours `text` by a status `label`.
    pub paint: fn(label: &str, text: &str) -> String,
    pub measure_width: fn(&str) -> usize,
}

impl TextStyle {
    pub const PLAIN: Self = Self {
        sanitize: str::to_owned,
        paint: |_, text| text.to_owned(),
        measure_width: |text| text.chars().count(),
    };

    pub fn sanitize_line(&self, text: &str) -> String {
        (self.sanitize)(text).replace(['\n', '\t'], " ")
    }

    /// Returns one line per row, with the cells aligned in columns.
    pub fn align_columns<const N: usize>(&self, rows: &[[String; N]]) -> Vec<String> {
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().map(|row| (self.measure_width)(&row[column])).max().unwrap_or(0)
        });
        let pad_cell = |(cell, width): (&String, usize)| {
            cell.clone() + &" ".repeat(width + 2 - (self.measure_width)(cell))
        };
        rows.iter()
            .map(|row| String::from_iter(row.iter().zip(widths).map(pad_cell)).trim_end().to_owned())
            .collect()
    }
}

pub struct RunText<'a> {
    pub flow: &'a str,
    pub run_id: &'a str,
    pub status: RunStatus,
    pub is_interrupted: bool,
    pub missed_deadline: bool,
    /// Without the time before each resume.
    pub duration: Duration,
    /// The end of the run, or the time up to which an unfinished run is shown.
    pub until: SystemTime,
    pub style: &'a TextStyle,
}

impl RunText<'_> {
    /// `nightly (run 7) failed in 1.20s: 3 completed (2 cached), 1 failed`
    pub fn format_headline(
        &self,
        tasks: impl Iterator<Item = (TaskStatus, Option<Reason>)>,
        cached_count: usize,
    ) -> String {
        let mut counts = BTreeMap::<_, usize>::new();
        for (status, reason) in tasks {
            *counts
                .entry((status as u8, get_task_label(status, reason, self.is_interrupted)))
                .or_default() += 1;
        }
        let format_entry = |((_, label), count)| match label {
            "completed" if cached_count > 0 => format!("{count} {label} ({cached_count} cached)"),
            _ => format!("{count} {label}"),
        };
        let counts: Vec<_> = counts.into_iter().map(format_entry).collect();
        let counts = if counts.is_empty() { "no tasks".to_owned() } else { counts.join(", ") };
        let (prefix, label, preposition) = match self.status {
            _ if self.missed_deadline => ("", "missed its deadline", "after"),
            _ if self.is_interrupted => ("was ", "interrupted", "after"),
            RunStatus::Cancelled => ("was ", "cancelled", "after"),
            RunStatus::Running => ("", "running", "for"),
            RunStatus::Completed => ("", "completed", "in"),
            RunStatus::Failed => ("", "failed", "in"),
        };
        let name = self.style.sanitize_line(&format!("{} (run {})", self.flow, self.run_id));
        let duration = format_short_duration(self.duration);
        format!("{name} {prefix}{} {preposition} {duration}: {counts}", (self.style.paint)(label, label))
    }

    /// Each of `rows` is a unit with its item count.
    pub fn format_table(&self, rows: impl Iterator<Item = (impl Borrow<TaskRecord>, usize)>) -> Vec<String> {
        let rows = rows.map(|(task, item_count)| {
            let task = task.borrow();
            let (name, label) = self.format_name_and_label(task);
            let time = (task.attempts > 0 && !task.cached)
                .then(|| format_short_duration(sum_attempt_durations(task, self.until)));
            let remarks = self.style.sanitize_line(&format_remarks(task, item_count));
            [name, (self.style.paint)(label, label), format!("{:>8}", time.unwrap_or_default()), remarks]
        });
        self.style.align_columns(&rows.collect::<Vec<_>>())
    }

    pub fn format_critical_path(&self, path: &[String]) -> Option<String> {
        (path.len() > 1)
            .then(|| self.style.sanitize_line(&format!("critical path: {}", abridge_names(path, " -> "))))
    }

    /// Formats up to `max_count` of `failures`: untolerated ones first, and tasks before items.
    pub fn format_errors(
        &self,
        failures: impl Iterator<Item = impl Borrow<TaskRecord>>,
        max_count: usize,
    ) -> Vec<String> {
        let mut shown = BTreeMap::new();
        let mut hidden_count = 0;
        for (index, task) in failures.enumerate() {
            shown.insert((task.borrow().tolerated, task.borrow().item.is_some(), index), task);
            if shown.len() > max_count {
                shown.pop_last();
                hidden_count += 1;
            }
        }
        let lines = shown.values().map(Borrow::borrow).map(|task: &TaskRecord| {
            let (name, label) = self.format_name_and_label(task);
            let tolerated = if task.tolerated { " (tolerated)" } else { "" };
            let prefix = (self.style.paint)(label, &format!("{name} {label}{tolerated}:"));
            let chain = (self.style.sanitize)(&task.error_chain.join("\ncaused by: "));
            format!("{prefix} {}", chain.trim_end().replace('\n', "\n    "))
        });
        lines
            .chain(
                (hidden_count > 0).then(|| format!("... and {}", format_count(hidden_count, "more failure"))),
            )
            .collect()
    }

    fn format_name_and_label(&self, task: &TaskRecord) -> (String, &'static str) {
        let name =
            self.style.sanitize_line(&format_unit_label(&task.task_id, task.item, task.item_name.as_deref()));
        (name, get_record_label(task, self.is_interrupted))
    }
}

/// What decides whether a table shows a task.
#[derive(Clone, Copy)]
pub struct RowKey {
    pub status: TaskStatus,
    pub attempts: u32,
    pub is_in_instance: bool,
}

impl From<&TaskRecord> for RowKey {
    fn from(task: &TaskRecord) -> Self {
        Self { status: task.status, attempts: task.attempts, is_in_instance: !task.instance.is_empty() }
    }
}

/// Returns the indices of the tasks that a table shows. A large run shows only tasks that did not complete, beginning
/// with those that started. If only its instances make it large, it also shows every task outside them, and only
/// started tasks inside. The text counts the others.
pub fn select_rows(tasks: impl ExactSizeIterator<Item = RowKey> + Clone) -> (Vec<usize>, Option<String>) {
    let task_count = tasks.len();
    if task_count <= MAX_ROWS {
        return ((0..task_count).collect(), None);
    }
    let shows_outer_tasks = tasks.clone().filter(|task| !task.is_in_instance).count() <= MAX_ROWS;
    let is_unfinished =
        |task: &RowKey| task.status != TaskStatus::Completed && (task.attempts > 0 || !task.is_in_instance);
    let is_pinned = |task: &RowKey| shows_outer_tasks && !task.is_in_instance;
    let mut rows: Vec<_> =
        tasks.enumerate().filter(|(_, task)| is_pinned(task) || is_unfinished(task)).collect();
    rows.sort_by_key(|(_, task)| (!is_pinned(task), task.attempts == 0));
    rows.truncate(MAX_ROWS);
    if shows_outer_tasks {
        rows.sort_by_key(|(index, _)| *index);
    }
    let hidden_count = task_count - rows.len();
    let overflow = (!rows.is_empty()).then(|| format!("... and {}", format_count(hidden_count, "more task")));
    (rows.into_iter().map(|(index, _)| index).collect(), overflow)
}

/// Returns the label of a task or an attempt. Nothing is running in a run that `is_interrupted`.
pub fn get_task_label(status: TaskStatus, reason: Option<Reason>, is_interrupted: bool) -> &'static str {
    match status {
        TaskStatus::Running | TaskStatus::Cancelling if is_interrupted => "interrupted",
        status => status.label(reason),
    }
}

/// As [`get_task_label`], but `cached` for a cache hit, and the label of a wait.
pub fn get_record_label(task: &TaskRecord, is_interrupted: bool) -> &'static str {
    match task.waiting {
        _ if task.cached => "cached",
        Some(waiting) if waiting == Waiting::Approval || !is_interrupted => waiting.get_label(),
        _ => get_task_label(task.status, task.reason, is_interrupted),
    }
}

/// Joins the first few of the reasons why a task ran. `None` if there is none.
pub fn abridge_causes(causes: &[String]) -> Option<String> {
    match causes.split_at_checked(MAX_CAUSES) {
        Some((shown, hidden)) if hidden.len() > 1 => Some(format!("{}, ...", shown.join(", "))),
        _ => (!causes.is_empty()).then(|| causes.join(", ")),
    }
}

/// `1 item`, `2 items`
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Joins `names`, or the first and the last few of a long list.
fn abridge_names(names: &[String], separator: &str) -> String {
    let hidden_count = names.len().saturating_sub(MAX_NAMES);
    if hidden_count == 0 {
        return names.join(separator);
    }
    let (first, rest) = names.split_at(MAX_NAMES / 2);
    [first, &[format!("({hidden_count} more)")], &rest[hidden_count..]].concat().join(separator)
}

/// `approved by ada at 2027-01-08T09:30:00Z: the totals match`
fn format_decision(Decision { verdict, user, at, comment }: &Decision) -> String {
    let comment = comment.as_ref().map_or_default(|comment| format!(": {comment}"));
    format!("{verdict} by {user} at {}{comment}", humantime::format_rfc3339_seconds(*at))
}

fn format_remarks(task: &TaskRecord, item_count: usize) -> String {
    let waits = task.waits.iter().filter(|wait| wait.duration >= MIN_SHOWN_WAIT).filter_map(|wait| {
        let resource = match &wait.on {
            WaitedFor::Slot => "a slot",
            WaitedFor::CpuCores => "cores",
            WaitedFor::Approval => "approval",
            WaitedFor::Memory => "memory",
            WaitedFor::Pool(name) => &format!("the pool {name}"),
            _ => return None,
        };
        Some(format!("waited {} for {resource}", format_short_duration(wait.duration)))
    });
    let remarks = [
        (item_count > 0).then(|| format_count(item_count, "item")),
        (task.attempts > 1).then(|| format!("{} attempts", task.attempts)),
        task.root_cause.as_ref().map(|cause| format!("because of {cause}")),
        task.decision.as_ref().map(format_decision),
        task.tolerated.then(|| "tolerated".to_owned()),
        (!task.left_out.is_empty()).then(|| format!("without {}", abridge_names(&task.left_out, ", "))),
        abridge_causes(&task.causes),
    ];
    remarks.into_iter().flatten().chain(waits).collect::<Vec<_>>().join("; ")
}
