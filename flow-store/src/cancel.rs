//! Ends a run whose process died.

use std::collections::HashMap;
use std::io;
use std::time::SystemTime;

use flow_core::model::ItemIndex;
use flow_core::model::journal::{Batch, Detail, RunOutcome, Transition};
use flow_core::scheduler::parse_instance_id;
use flow_runtime::{Reason, RunStatus, TaskStatus};

use crate::error::StoreError;
use crate::history;
use crate::lock::RunLock;
use crate::recorder::RunRecorder;
use crate::store::Store;

impl Store {
    /// Records an interrupted run and its unfinished tasks as cancelled, after `stop_orphans` has stopped
    /// the run's orphans. The run's lock is held throughout. No `finally` task runs.
    ///
    /// Returns `false`, and does nothing, if the run has ended.
    ///
    /// ```no_run
    /// let store = flow_store::Store::open(".flow")?;
    /// if store.cancel_interrupted("monday", || Ok(()))? {
    ///     assert_eq!(store.run("monday")?.run.status, flow_runtime::RunStatus::Cancelled);
    /// }
    /// # Ok::<(), flow_store::StoreError>(())
    /// ```
    ///
    /// # Errors
    /// If the run is unknown or live, `stop_orphans` fails, or the store cannot be written.
    pub fn cancel_interrupted(
        &self,
        run_id: &str,
        stop_orphans: impl FnOnce() -> io::Result<()>,
    ) -> Result<bool, StoreError> {
        self.migrate_format()?;
        let run_lock = RunLock::acquire(&self.state.directory, run_id)?;
        let Some(stored) = self.read_snapshot(|db| history::read_stored_run(db, run_id))? else {
            run_lock.remove_directory();
            return Err(StoreError::NoSuchRun(run_id.to_owned()));
        };
        if stored.1.outcome.is_some() {
            return Ok(false);
        }
        stop_orphans().map_err(|source| StoreError::Orphans { run_id: run_id.to_owned(), source })?;

        let at = SystemTime::now();
        let task_numbers: HashMap<_, _> = stored.1.tasks.iter().map(|(id, _)| id).zip(0..).collect();
        let tasks = self.run_without_outputs(run_id)?.tasks;
        let transitions = tasks
            .iter()
            .flat_map(|task| task.items.iter().chain([task]))
            .filter(|unit| !unit.status.is_terminal())
            .map(|unit| Transition {
                task: if unit.instance.is_empty() {
                    task_numbers[&unit.task_id]
                } else {
                    task_numbers[&parse_instance_id(&unit.task_id).0]
                },
                item: unit.item.map(ItemIndex),
                status: TaskStatus::Cancelled,
                reason: Some(Reason::Requested),
                at,
                detail: (!unit.instance.is_empty()).then(|| {
                    Box::new(Detail {
                        instance: unit.instance.iter().copied().map(ItemIndex).collect(),
                        ..Detail::default()
                    })
                }),
            })
            .collect();
        let outcome = RunOutcome {
            status: RunStatus::Cancelled,
            at,
            missed_deadline: false,
            tolerated: Vec::new(),
            critical_path: Vec::new(),
        };
        let batch = Batch { transitions, outcome: Some(outcome), ..Batch::default() };
        RunRecorder::new(self.clone(), run_id, run_lock, Some(&stored)).write_batch(batch)?;
        Ok(true)
    }
}
