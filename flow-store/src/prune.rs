//! Removes old runs.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, SystemTime};

use flow_runtime::RunStatus;
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::error::{Result, StoreError};
use crate::lock::RunLock;
use crate::query::{self, Query, RunSummary};
use crate::reserve::{allocate_reserve, release_reserve};
use crate::store::Store;
use crate::{database, erase, history};

/// How many runs share one commit. Each holds a file open until then.
const BATCH_SIZE: usize = 64;

/// Which runs [`Store::prune`] removes. A live run is never removed.
///
/// ```
/// use std::time::Duration;
/// use flow_store::{Prune, Store};
///
/// # let directory = tempfile::tempdir()?;
/// let month = Duration::from_secs(30 * 24 * 3600);
/// let removed = Store::open(&directory)?.prune(&Prune { keep_last: 10, ..Prune::older_than(month) })?;
/// assert!(removed.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Prune {
    /// The minimum time since the run ended or was interrupted.
    pub older_than: Duration,
    /// The number of newest runs of each flow that are kept regardless of age.
    pub keep_last: usize,
    /// Restricts pruning to the runs of this flow.
    pub flow: Option<String>,
    /// Also removes runs that failed, were cancelled or were interrupted, and so could still be resumed.
    pub unfinished: bool,
}

impl Prune {
    /// Every completed run that ended longer ago than `age`.
    pub fn older_than(age: Duration) -> Self {
        Self { older_than: age, keep_last: 0, flow: None, unfinished: false }
    }
}

impl Store {
    /// The runs that [`Store::prune`] would remove now.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn prunable(&self, prune: &Prune) -> Result<Vec<RunSummary>, StoreError> {
        let mut run_counts = HashMap::<String, usize>::new();
        let mut selected = Vec::new();
        let now = SystemTime::now();
        for run in self.runs(&Query { flow: prune.flow.clone(), ..Query::default() })? {
            let count = run_counts.entry(run.flow.clone()).or_default();
            *count += 1;
            let is_kept = *count <= prune.keep_last || run.is_live();
            if !is_kept && (prune.unfinished || run.status == RunStatus::Completed) {
                let end = run.ended_at.map_or_else(|| self.read_last_activity(&run), Ok)?;
                selected
                    .extend((now.duration_since(end).unwrap_or_default() >= prune.older_than).then_some(run));
            }
        }
        Ok(selected)
    }

    /// Returns the time of the last transition of an interrupted run, which may have been resumed.
    fn read_last_activity(&self, run: &RunSummary) -> Result<SystemTime, StoreError> {
        let row = self.read_snapshot(|db| history::read_run_row(db, &run.run_id))?;
        Ok(row.and_then(|row| row.last_transition_at).unwrap_or(run.started_at))
    }

    /// Removes runs with their outputs and directories, erases them from the journal, and returns them.
    /// Their ids can then be used again. It works on a full disk. The cache entries that they stored are kept:
    /// [`Store::clear_cache`] erases those.
    ///
    /// # Errors
    /// If the store cannot be written.
    pub fn prune(&self, prune: &Prune) -> Result<Vec<RunSummary>, StoreError> {
        self.prune_with(prune, |_| Ok(()))
    }

    /// As [`Store::prune`], but calls `stop_orphans` for each run before removing it, while holding its lock.
    ///
    /// ```
    /// use flow_store::{Prune, Store};
    ///
    /// # let directory = tempfile::tempdir()?;
    /// let prune = Prune { unfinished: true, ..Prune::older_than(std::time::Duration::ZERO) };
    /// let removed = Store::open(&directory)?.prune_with(&prune, |run| Ok(println!("{}", run.run_id)))?;
    /// assert!(removed.is_empty());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the store cannot be written, or `stop_orphans` fails. A run for which it fails is kept, and
    /// the others are removed.
    pub fn prune_with(
        &self,
        prune: &Prune,
        mut stop_orphans: impl FnMut(&RunSummary) -> io::Result<()>,
    ) -> Result<Vec<RunSummary>, StoreError> {
        let runs = self.prunable(prune)?;
        let directory = &self.state.directory;
        release_reserve(directory);
        let removed =
            self.remove_runs(&runs, &mut stop_orphans).map_err(|error| error.into_store_error(directory));
        allocate_reserve(directory);
        removed
    }

    fn remove_runs(
        &self,
        runs: &[RunSummary],
        stop_orphans: &mut dyn FnMut(&RunSummary) -> io::Result<()>,
    ) -> Result<Vec<RunSummary>> {
        let mut removed = Vec::new();
        let mut orphan_error = None;
        for batch in runs.chunks(BATCH_SIZE) {
            let mut emptied = Vec::new();
            for run in batch {
                let Some(run_lock) = self.lock_if_unchanged(run)? else { continue };
                match stop_orphans(run) {
                    // The files are removed before the rows. That frees disk space, and a crash in between
                    // leaves no logs that belong to no run.
                    Ok(()) => emptied.push((run, run_lock.clear_directory().map(|()| run_lock)?)),
                    Err(source) => {
                        orphan_error = Some(StoreError::Orphans { run_id: run.run_id.clone(), source })
                    }
                }
            }
            let run_ids: Vec<_> = emptied.iter().map(|(run, _)| run.run_id.as_str()).collect();
            erase::delete_runs(&mut self.connect_for_deletion()?, &run_ids)?;
            for (run, run_lock) in emptied {
                run_lock.remove_directory();
                removed.push(run.clone());
            }
        }
        let mut connection = self.connect_for_deletion()?;
        erase::delete_unreferenced_rows(&mut connection)?;
        match erase::rebuild_file(&connection) {
            Err(error) if error.is_disk_full() => (self.state.options.on_warning)(
                "the disk has no space to rebuild the journal, so its unused bytes may hold fragments of \
                 pruned runs: prune again when it has",
            ),
            result => result?,
        }
        orphan_error.map_or(Ok(removed), |error| Err(error.into()))
    }

    /// Implicit checkpoints are off: one that grows the file would consume the released reserve. So
    /// would spilling pages that are about to be truncated, which therefore starts only at 200 MB.
    fn connect_for_deletion(&self) -> Result<Connection> {
        let connection = database::open_writable(&self.state.directory, &self.state.options)?;
        connection.execute_batch("PRAGMA wal_autocheckpoint = 0; PRAGMA cache_spill = 50000")?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Ok(connection)
    }

    /// Takes a run's lock, unless the run was resumed or removed after it was selected.
    fn lock_if_unchanged(&self, run: &RunSummary) -> Result<Option<RunLock>, StoreError> {
        let run_lock = match RunLock::acquire(&self.state.directory, &run.run_id) {
            Err(StoreError::Owned(_)) => return Ok(None),
            run_lock => run_lock?,
        };
        match self.read_snapshot(|db| query::read_summary(db, &run.run_id)) {
            Ok(current) if current.ended_at == run.ended_at => return Ok(Some(run_lock)),
            Err(StoreError::NoSuchRun(_)) => run_lock.remove_directory(),
            current => _ = current?,
        }
        Ok(None)
    }
}
