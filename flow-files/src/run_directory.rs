//! The directory that holds the logs and the process registry of a run.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use flow_runtime::{Context, TaskError};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use crate::digest::format_digest;
use crate::process::ProcessRegistry;

/// The directory of a run's logs. Pass it to [`Run::state`](flow_runtime::Run::state).
///
/// The directory also records the run's processes and containers, so that a resume can stop the orphans of a
/// killed runner. Without a `RunFolder`, shell, HTTP and Docker tasks write no logs and record no processes.
///
/// ```
/// use flow_files::{RunFolder, Stream};
///
/// let log = RunFolder::new("runs/7").log("../load", None, 1, Stream::Stderr);
/// assert_eq!(log.parent(), Some("runs/7/logs".as_ref()));
/// ```
#[derive(Clone, Debug)]
pub struct RunFolder {
    pub(crate) path: Arc<Path>,
    registry: Arc<OnceCell<Arc<ProcessRegistry>>>,
}

/// One of the two streams that a process writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output, or the body of an HTTP response.
    Stdout,
    /// Standard error, or what a Rust task logs.
    Stderr,
}

impl RunFolder {
    /// The directory at `path` is created when a task first needs it, and must belong to one run.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into().into(), registry: Arc::default() }
    }

    /// The log path of one attempt, counted from 1. No file is created for an empty log.
    pub fn log(&self, task_id: &str, item: Option<usize>, attempt: u32, stream: Stream) -> PathBuf {
        get_log_path(&self.path, task_id, item, attempt, stream)
    }

    /// Stops the orphan processes and containers of a killed runner, and waits until they have exited. The
    /// first shell, HTTP or Docker task does this automatically. The caller must hold the run's lock.
    ///
    /// # Errors
    /// If the directory cannot be written, or an orphan cannot be stopped.
    pub async fn stop_survivors(&self) -> io::Result<()> {
        if !self.path.join("processes").try_exists()? {
            return Ok(());
        }
        self.open_registry().await?.remove_orphan_containers().await
    }

    /// The absolute path of `run.directory`, which may not exist yet. Each call and each instance has its own,
    /// because the same tasks run concurrently in all of them.
    pub(crate) fn locate_scratch_directory(ctx: &Context) -> Result<String, TaskError> {
        let reject = |_| TaskError::fatal("`run.directory` needs a `RunFolder`: pass one to `Run::state`");
        let name = match ctx.get_call_key() {
            Some(key) => format!("calls/{}", format_digest(Sha256::new_with_prefix(key))),
            None => "scratch".to_owned(),
        };
        let path = std::path::absolute(ctx.state::<Self>().map_err(reject)?.path.join(name))?;
        path.into_os_string().into_string().map_err(|_| TaskError::fatal("`run.directory` is not UTF-8"))
    }

    /// Creates `run.directory`, if the run has one.
    pub(crate) fn create_scratch_directory(ctx: &Context) -> Result<(), TaskError> {
        let Ok(path) = Self::locate_scratch_directory(ctx) else { return Ok(()) };
        fs::create_dir_all(&path)
            .map_err(|error| format!("cannot create the directory {path}: {error}").into())
    }

    /// The first call stops orphans. It succeeds even if a container cannot be removed.
    pub(crate) async fn open_registry(&self) -> io::Result<&Arc<ProcessRegistry>> {
        let directory = &self.path;
        let open = async || {
            fs::create_dir_all(directory)?;
            ProcessRegistry::open(&directory.join("processes")).await
        };
        let add_path =
            |error| io::Error::other(format!("in the run's directory {}: {error}", directory.display()));
        self.registry.get_or_try_init(open).await.map_err(add_path)
    }
}

pub(crate) fn get_log_path(
    run_directory: &Path,
    task_id: &str,
    item: Option<usize>,
    attempt: u32,
    stream: Stream,
) -> PathBuf {
    let item = item.map(|item| format!("-{item}")).unwrap_or_default();
    let stream = match stream {
        Stream::Stdout => "stdout",
        Stream::Stderr => "stderr",
    };
    let digest = format_digest(Sha256::new_with_prefix(task_id));
    run_directory.join("logs").join(format!("{digest}{item}.{attempt}.{stream}"))
}
