//! The log file of one attempt of a Rust task, and the log that is current on each thread.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flow_runtime::Context;
use flow_runtime::internal::{AttemptLog, LogOrigin, RunScope};
use tracing::{Id, Subscriber};

use crate::run_directory::{RunFolder, Stream, get_log_path};

thread_local! {
    /// The attempts that this thread is running. There are several if a task awaits a run of its own.
    static ENTERED_LOGS: RefCell<Vec<EnteredLog>> = const { RefCell::new(Vec::new()) };
}

struct EnteredLog {
    log: Arc<TaskLog>,
    /// Set by `get_or_create_span`.
    span: Option<OwnedSpan>,
}

/// One reference to a span, which `Drop` releases.
pub(super) struct OwnedSpan {
    pub id: Id,
    pub subscriber: Arc<dyn Subscriber>,
}

impl Drop for OwnedSpan {
    fn drop(&mut self) {
        self.subscriber.try_close(self.id.clone());
    }
}

pub(super) struct TaskLog {
    scope: Arc<RunScope>,
    run_directory: Arc<Path>,
    task_id: String,
    item: Option<usize>,
    attempt: u32,
    /// Open only while a thread runs the attempt, so that waiting attempts hold no descriptors.
    file: Mutex<Option<File>>,
}

pub(super) fn open_log(ctx: &Context) -> Option<Arc<dyn AttemptLog>> {
    let LogOrigin { scope, run_directory, item, is_polled } = LogOrigin::new(ctx)?;
    let given_directory = scope.find_state::<RunFolder>().map(|directory| directory.path.clone());
    let log = TaskLog {
        run_directory: given_directory.or_else(|| run_directory.cloned())?,
        scope: scope.clone(),
        task_id: ctx.task_id().to_owned(),
        item,
        attempt: ctx.attempt(),
        file: Mutex::new(None),
    };
    // Only the latest poll keeps its log.
    if is_polled {
        _ = fs::remove_file(log.get_path());
    }
    Some(Arc::new(log))
}

/// The log of the innermost attempt that this thread is running.
pub(super) fn get_current_log() -> Option<Arc<TaskLog>> {
    ENTERED_LOGS.try_with(|logs| Some(logs.try_borrow().ok()?.last()?.log.clone())).ok()?
}

/// The span that stands for the current attempt until this thread exits its log.
pub(super) fn get_or_create_span(create_span: impl FnOnce() -> OwnedSpan) -> Option<Id> {
    let get_id = |logs: &Vec<EnteredLog>| Some(logs.last()?.span.as_ref()?.id.clone());
    ENTERED_LOGS.with_borrow(get_id).or_else(|| {
        // Creating the span reads `ENTERED_LOGS`.
        let span = create_span();
        ENTERED_LOGS.with_borrow_mut(|logs| Some(logs.last_mut()?.span.insert(span).id.clone()))
    })
}

/// Whether the current attempt logs its events to `path`. A process that it starts must then append to that file.
pub(crate) fn is_current_log(path: &Path) -> bool {
    get_current_log().is_some_and(|log| log.get_path() == path)
}

impl TaskLog {
    /// Masks `text` and appends it in one unbuffered write. Returns whether that succeeded.
    pub fn append_text(&self, text: &str) -> bool {
        let masked = self.scope.secrets.mask_text(text);
        let is_current = get_current_log().is_some_and(|log| std::ptr::eq(&*log, self));
        let mut cached_file = self.lock_file();
        let Ok(mut file) = cached_file.take().map_or_else(|| self.open_file(), Ok) else { return false };
        let is_written = file.write_all(masked.as_bytes()).is_ok();
        *cached_file = is_current.then_some(file);
        is_written
    }

    fn get_path(&self) -> PathBuf {
        get_log_path(&self.run_directory, &self.task_id, self.item, self.attempt, Stream::Stderr)
    }

    fn open_file(&self) -> io::Result<File> {
        let path = self.get_path();
        let open = || File::options().append(true).create(true).open(&path);
        open().or_else(|_| path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| open()))
    }

    fn lock_file(&self) -> MutexGuard<'_, Option<File>> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AttemptLog for TaskLog {
    fn enter(self: Arc<Self>) {
        _ = ENTERED_LOGS.try_with(|logs| logs.borrow_mut().push(EnteredLog { log: self, span: None }));
    }

    fn exit(&self) {
        _ = ENTERED_LOGS.try_with(|logs| logs.borrow_mut().pop());
        self.lock_file().take();
    }
}
