//! Shows a run's progress on standard error: a line for each event, or a live view on a terminal.
//!
//! A dedicated thread reads the events in batches, so neither a high event rate nor a stalled reader
//! can block the run or its signal handling.

mod forecast;
mod terminal;
mod view;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use flow_core::view::format_unit_name;
use flow_runtime::{Events, Plan, Waiting};
use indicatif::ProgressDrawTarget;

use crate::output::print_note;
use terminal::TerminalView;
pub use terminal::suspend_progress;
use view::{PlainView, ProgressView, QuietView};

/// Minimum time between two batches of events.
const FRAME_INTERVAL: Duration = Duration::from_millis(80);

pub struct Progress {
    sender: Sender<Message>,
    thread: JoinHandle<()>,
}

#[derive(PartialEq)]
enum Message {
    Events,
    Notice(&'static str),
    End,
}

/// Wakes the progress thread when events are available.
struct Notifier(Sender<Message>);

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(Message::Events);
    }
}

impl Progress {
    /// Whether standard error can show the live view, which needs a plan.
    pub fn is_terminal() -> bool {
        !ProgressDrawTarget::stderr().is_hidden()
    }

    /// `format_hints` gives the lines to print for the units that begin to await approval. Without a `title`,
    /// nothing else is printed.
    pub fn start(
        title: Option<String>,
        mut events: Events,
        started_at: SystemTime,
        plan: Option<Plan>,
        format_hints: impl Fn(&[String]) -> Vec<String> + Send + 'static,
    ) -> Self {
        let (sender, receiver) = mpsc::channel();
        let waker = Waker::from(Arc::new(Notifier(sender.clone())));
        let thread = thread::spawn(move || {
            title.iter().for_each(print_note);
            let mut view: Box<dyn ProgressView> = match plan {
                _ if title.is_none() => Box::new(QuietView),
                Some(plan) => Box::new(TerminalView::new(&plan)),
                None => Box::new(PlainView::default()),
            };
            let mut context = Context::from_waker(&waker);
            let mut message = Ok(Message::Events);
            while message != Ok(Message::End) {
                if message != Ok(Message::Events) {
                    message = receiver.recv_timeout(view.get_refresh_interval());
                }
                // Further events cause no wake-up until the pending ones have been read.
                if message == Ok(Message::Events) {
                    message = receiver.recv_timeout(FRAME_INTERVAL);
                }
                if let Ok(Message::Notice(text)) = message {
                    view.add_notice(text);
                }
                let mut requests = BTreeSet::new();
                while let Poll::Ready(Some(event)) = events.poll_next(&mut context) {
                    view.handle_event(&event, event.at >= started_at);
                    if event.at >= started_at && event.waiting == Some(Waiting::Approval) {
                        requests.insert((event.task_id, event.item));
                    } else if !requests.is_empty() {
                        requests.remove(&(event.task_id, event.item));
                    }
                }
                view.draw_frame();
                let names =
                    Vec::from_iter(requests.iter().map(|(task_id, item)| format_unit_name(task_id, *item)));
                format_hints(&names).iter().for_each(|hint| view.print_hint(hint));
            }
            drop(view);
            title.iter().for_each(|_| print_note(""));
        });
        Self { sender, thread }
    }

    pub fn show_notice(&self, notice: &'static str) {
        _ = self.sender.send(Message::Notice(notice));
    }

    /// Shows the last events, clears the live view, and leaves a blank line.
    pub fn finish(self) {
        _ = self.sender.send(Message::End);
        _ = self.thread.join();
    }
}
