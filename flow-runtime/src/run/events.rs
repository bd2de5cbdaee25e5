//! The transitions of a run, as a stream.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{self, Poll};

use flow_core::view::Event;

use crate::executor::{RunPhase, SharedRun};

/// The events of a run, in order. None is lost, and a slow reader does not slow the run.
///
/// ```
/// use flow_runtime::{flow, task};
///
/// #[task]
/// async fn load() {}
/// flow! { nightly { tasks: [load] } }
///
/// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
/// let run = nightly().run().start()?;
/// let (mut events, mut lines) = (run.events(), Vec::new());
/// while let Some(event) = events.next().await {
///     lines.push(event.to_string());
/// }
/// assert_eq!(lines, ["load running", "load completed"]);
/// # Ok(()) }
/// ```
pub struct Events {
    run: Arc<SharedRun>,
    /// The index of the first unread log entry.
    next_index: usize,
    batch: VecDeque<Event>,
}

/// How many events are copied under one hold of the lock.
const BATCH_SIZE: usize = 256;

impl Events {
    pub(super) fn new(run: Arc<SharedRun>) -> Self {
        Self { run, next_index: 0, batch: VecDeque::new() }
    }

    /// The next event, or `None` once the run has ended. It is safe to cancel, as in `select!`.
    pub async fn next(&mut self) -> Option<Event> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// [`Events::next`] in the form that `futures::stream::poll_fn` takes.
    pub fn poll_next(&mut self, cx: &mut task::Context<'_>) -> Poll<Option<Event>> {
        if self.batch.is_empty() {
            let progress = task::ready!(tokio::task::coop::poll_proceed(cx));
            let mut state = self.run.lock();
            let end = state.get_visible_len().min(self.next_index + BATCH_SIZE);
            let reader = state.create_reader(&self.run.scope, end);
            self.batch.extend((self.next_index..end).map(|index| reader.get_event(index as u32)));
            self.next_index = end;
            if self.batch.is_empty() && state.phase != RunPhase::Finished {
                if !state.event_wakers.iter().any(|waker| waker.will_wake(cx.waker())) {
                    state.event_wakers.push(cx.waker().clone());
                }
                return Poll::Pending;
            }
            progress.made_progress();
        }
        Poll::Ready(self.batch.pop_front())
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
