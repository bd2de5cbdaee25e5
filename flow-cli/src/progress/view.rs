//! The interface of a progress view, and the view for a pipe.

use std::time::Duration;

use flow_runtime::{Event, TaskStatus};

use crate::output::print_note;
use crate::text::sanitize_line;

pub trait ProgressView {
    /// `is_new` is false for an event from before this process resumed the run.
    fn handle_event(&mut self, event: &Event, is_new: bool);
    fn add_notice(&mut self, text: &str);
    fn draw_frame(&mut self);
    /// Prints a command for the user to type, which must not be truncated.
    fn print_hint(&mut self, text: &str) {
        print_note(text);
    }
    /// Maximum time between two frames when there are no events.
    fn get_refresh_interval(&self) -> Duration;
}

/// Prints only hints.
pub struct QuietView;

impl ProgressView for QuietView {
    fn handle_event(&mut self, _event: &Event, _is_new: bool) {}

    fn add_notice(&mut self, _text: &str) {}

    fn draw_frame(&mut self) {}

    fn get_refresh_interval(&self) -> Duration {
        Duration::MAX
    }
}

/// `02:00:13 load running (attempt 2)`, with the time in UTC.
#[derive(Default)]
pub struct PlainView {
    lines: Vec<String>,
    /// The task id and item index of the last of `lines`, if that reports a start.
    last_started: Option<(String, Option<usize>)>,
}

impl ProgressView for PlainView {
    fn handle_event(&mut self, event: &Event, is_new: bool) {
        if is_new
            && (event.status != TaskStatus::Pending || event.waiting.is_some() || event.decision.is_some())
        {
            // A cache hit starts and completes at one instant, and gets one line.
            if self
                .last_started
                .take()
                .is_some_and(|(id, item)| event.cached && id == event.task_id && item == event.item)
            {
                self.lines.pop();
            }
            self.last_started =
                (event.status == TaskStatus::Running).then(|| (event.task_id.clone(), event.item));
            let time = humantime::format_rfc3339_seconds(event.at).to_string();
            self.lines.push(format!("{} {}", &time[11..19], sanitize_line(&event.to_string()).trim_end()));
        }
    }

    fn add_notice(&mut self, text: &str) {
        self.last_started = None;
        self.lines.push(text.to_owned());
    }

    fn draw_frame(&mut self) {
        if !self.lines.is_empty() {
            print_note(std::mem::take(&mut self.lines).join("\n"));
        }
    }

    fn get_refresh_interval(&self) -> Duration {
        Duration::MAX
    }
}
