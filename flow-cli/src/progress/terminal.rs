//! The view on a terminal: finished tasks scroll above the running ones and a progress bar.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::thread::{self, ThreadId};
use std::time::{Duration, SystemTime};

use console::{Term, style, truncate_str};
use flow_core::model::time::format_short_duration;
use flow_core::view::{abridge_causes, format_unit_label};
use flow_runtime::{Event, Plan, TaskStatus, Verdict};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle, WeakProgressBar};

use super::forecast::Forecast;
use super::view::ProgressView;
use crate::text::{get_label_style, sanitize_line};

const MAX_ACTIVE_ROWS: usize = 10;
/// Update interval of the timers and the spinner.
const REFRESH_INTERVAL: Duration = Duration::from_millis(250);
const TEMPLATE: &str = "{prefix}{spinner:.cyan} [{bar:20.cyan/dim}] {pos}/{len} {wide_msg}";

/// The bar of the live view, and the thread that draws it.
static LIVE_BAR: OnceLock<(WeakProgressBar, ThreadId)> = OnceLock::new();

/// Removes the live view from the terminal while `print` runs.
pub fn suspend_progress(print: impl FnOnce()) {
    // The drawing thread may hold the bar's lock.
    let bar = LIVE_BAR.get().filter(|(_, thread)| *thread != thread::current().id());
    match bar.and_then(|(bar, _)| bar.upgrade()) {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

pub struct TerminalView {
    bar: ProgressBar,
    forecast: Forecast,
    /// The tasks and items that are running, or waiting for a retry or for approval.
    active: BTreeMap<(String, Option<usize>), ActiveTask>,
    pending_lines: Vec<String>,
    failure_count: usize,
    cached_count: usize,
    is_cancelling: bool,
}

struct ActiveTask {
    label: &'static str,
    item_name: Option<String>,
    attempt: u32,
    started_at: SystemTime,
    /// Why the task runs, formatted to follow its name.
    causes: String,
}

impl ActiveTask {
    fn get_elapsed(&self) -> Duration {
        self.started_at.elapsed().unwrap_or_default()
    }
}

impl TerminalView {
    pub fn new(plan: &Plan) -> Self {
        let style =
            ProgressStyle::with_template(TEMPLATE).expect("the template is valid").progress_chars("=> ");
        let bar =
            ProgressBar::new(plan.tasks.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        LIVE_BAR.get_or_init(|| (bar.downgrade(), thread::current().id()));
        Self {
            bar,
            forecast: Forecast::new(plan),
            active: BTreeMap::new(),
            pending_lines: Vec::new(),
            failure_count: 0,
            cached_count: 0,
            is_cancelling: false,
        }
    }

    fn format_active_rows(&self, height: usize) -> Vec<String> {
        let mut active: Vec<_> = self.active.iter().collect();
        active.sort_by_key(|(_, active)| active.started_at);
        let row_count = active.len().min(MAX_ACTIVE_ROWS).min(height / 2);
        let format_row = |((id, item), active): &(&(String, Option<usize>), &ActiveTask)| {
            format_line(
                active.label,
                Some(active.get_elapsed()),
                &format_unit_label(id, *item, active.item_name.as_deref()),
                active.attempt,
            ) + &active.causes
        };
        let more =
            (row_count < active.len()).then(|| format!("{:24} and {} more", "", active.len() - row_count));
        active[..row_count].iter().map(format_row).chain(more).collect()
    }

    /// Shows a request among the active rows, until its decision.
    fn handle_approval_event(&mut self, event: &Event) {
        let key = (event.task_id.clone(), event.item);
        if event.waiting.is_some() {
            let row = ActiveTask {
                item_name: event.item_name.clone(),
                label: "needs approval",
                attempt: 0,
                started_at: event.at,
                causes: String::new(),
            };
            self.active.insert(key, row);
        } else if let Some(decision) =
            event.decision.as_ref().filter(|decision| decision.verdict == Verdict::Approved)
        {
            let elapsed = self.active.remove(&key).map(|row| row.get_elapsed());
            let name = format!(
                "{} by {}",
                format_unit_label(&event.task_id, event.item, event.item_name.as_deref()),
                decision.user
            );
            self.pending_lines.push(format_line("approved", elapsed, &name, 0));
        }
    }

    fn format_status(&self) -> String {
        let running =
            self.active.iter().filter(|((_, item), active)| item.is_none() && active.label == "running");
        let elapsed_times = running.map(|((id, _), active)| (id.as_str(), active.get_elapsed()));
        let format_seconds = |time: Duration| humantime::format_duration(Duration::from_secs(time.as_secs()));
        let estimate = match self.forecast.estimate_remaining(elapsed_times) {
            _ if self.is_cancelling => Some("cancelling".to_owned()),
            remaining => remaining
                .filter(|time| time.as_secs() > 0)
                .map(|time| format!("about {} left", format_seconds(time))),
        };
        let failures = (self.failure_count > 0).then(|| format!("{} failed", self.failure_count));
        let hits = (self.cached_count > 0).then(|| format!("{} cached", self.cached_count));
        let elapsed = format!("{} so far", format_seconds(self.bar.elapsed()));
        [Some(elapsed), estimate, hits, failures].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

fn format_line(label: &str, time: Option<Duration>, name: &str, attempt: u32) -> String {
    let label = get_label_style(label).for_stderr().apply_to(format!("{label:>15}"));
    let attempt = if attempt > 1 { format!(" (attempt {attempt})") } else { String::new() };
    format!(
        "{label} {:>8} {}{attempt}",
        time.map(format_short_duration).unwrap_or_default(),
        sanitize_line(name)
    )
}

impl ProgressView for TerminalView {
    fn handle_event(&mut self, event: &Event, is_new: bool) {
        let has_ended = event.status.is_terminal() && !event.will_retry;
        if event.item.is_none() {
            self.forecast.set_ended(&event.task_id, has_ended);
        }
        if !is_new {
            return;
        }
        if event.status == TaskStatus::Pending {
            return self.handle_approval_event(event);
        }
        let key = (event.task_id.clone(), event.item);
        let label = match event.waiting {
            _ if event.cached => "cached",
            Some(waiting) => waiting.get_label(),
            None => event.status.label(event.reason),
        };
        let previous = self.active.remove(&key).filter(|previous| previous.label != "will retry");
        if !has_ended {
            let started_at = previous
                .as_ref()
                .filter(|_| !event.will_retry)
                .map_or(event.at, |previous| previous.started_at);
            let label = if event.will_retry { "will retry" } else { label };
            let causes = abridge_causes(&event.causes).map_or_default(|causes| {
                style(sanitize_line(&format!(" ({causes})"))).for_stderr().dim().to_string()
            });
            self.active.insert(
                key,
                ActiveTask {
                    label,
                    item_name: event.item_name.clone(),
                    attempt: event.attempt,
                    started_at,
                    causes,
                },
            );
        }
        if event.status.is_terminal() {
            // The duration of a hit says nothing about the tasks that will run.
            let previous = previous.filter(|_| !event.cached);
            let duration =
                previous.as_ref().and_then(|previous| event.at.duration_since(previous.started_at).ok());
            let causes = previous.map_or_default(|previous| previous.causes);
            self.cached_count += usize::from(event.cached && event.item.is_none());
            if let (TaskStatus::Completed, None, Some(duration)) = (event.status, event.item, duration) {
                self.forecast.record_duration(&event.task_id, duration);
            }
            self.failure_count += usize::from(has_ended && event.status == TaskStatus::Failed);
            let error =
                event.error.as_ref().map(|error| sanitize_line(&format!(": {error:#}"))).unwrap_or_default();
            let line = format_line(
                label,
                duration,
                &format_unit_label(&event.task_id, event.item, event.item_name.as_deref()),
                event.attempt,
            );
            self.pending_lines.push(format!("{line}{causes}{}", style(error).for_stderr().dim()));
        }
    }

    fn add_notice(&mut self, text: &str) {
        self.is_cancelling = true;
        self.pending_lines.push(style(text).for_stderr().yellow().to_string());
    }

    fn draw_frame(&mut self) {
        let (height, width) = Term::stderr().size();
        let truncate_line =
            |line: &String| truncate_str(line, usize::from(width).saturating_sub(1), "…").into_owned() + "\n";
        self.bar
            .set_prefix(self.format_active_rows(height.into()).iter().map(truncate_line).collect::<String>());
        self.bar.set_position(self.forecast.count_ended() as u64);
        self.bar.set_message(self.format_status());
        if !self.pending_lines.is_empty() {
            self.bar.println(
                std::mem::take(&mut self.pending_lines).iter().map(truncate_line).collect::<String>(),
            );
        }
        self.bar.tick();
        // The cursor is left at the right edge, where an echoed `^C` would wrap and leave a stale row.
        _ = Term::stderr().write_str("\r");
    }

    fn print_hint(&mut self, text: &str) {
        self.bar.println(style(text).for_stderr().bold().to_string());
    }

    fn get_refresh_interval(&self) -> Duration {
        REFRESH_INTERVAL
    }
}
