//! Writes one run, with one transaction per batch.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::SystemTime;

use flow_core::model::CacheSession;
use flow_core::model::files::FileDigests;
use flow_core::model::journal::{
    Batch, DecisionStore, Journal, Output, Recorder, RunHeader, RunOutcome, StopCheck, StoredRun, Transition,
};
use flow_runtime::{BoxError, RunStatus};
use rusqlite::{Connection, params};

use crate::cache::Session;
use crate::columns::{encode_time, encode_variant};
use crate::error::{Result, StoreError};
use crate::files::FileDigester;
use crate::lock::RunLock;
use crate::segments::{self, SegmentWriter};
use crate::store::Store;
use crate::{approvals, durations, history, outputs, pauses, task_pages};

pub(crate) struct RunRecorder {
    store: Store,
    run_lock: RunLock,
    run_id: String,
    run: i64,
    flow: String,
    /// The id and the stored number of each task: those of the stored run, until a header replaces them.
    tasks: Vec<(String, u32)>,
    transition_count: u64,
    /// When a stored run was opened. Taken by the first batch.
    resumed_at: Option<SystemTime>,
    is_stopping: StopCheck,
}

impl RunRecorder {
    pub fn new(store: Store, run_id: &str, mut run_lock: RunLock, stored: Option<&(i64, StoredRun)>) -> Self {
        run_lock.is_recorded = stored.is_some();
        let (run, stored) = stored.map(|(run, stored)| (*run, stored)).unzip();
        Self {
            store,
            run_lock,
            run_id: run_id.to_owned(),
            run: run.unwrap_or(0),
            flow: stored.map(|stored| stored.run.flow.clone()).unwrap_or_default(),
            tasks: stored
                .iter()
                .flat_map(|stored| &stored.tasks)
                .map(|(id, _)| id.clone())
                .zip(0..)
                .collect(),
            transition_count: stored.map_or(0, |stored| stored.transitions.len() as u64),
            resumed_at: stored.map(|_| SystemTime::now()),
            is_stopping: Arc::new(|| false),
        }
    }

    fn write_header(&mut self, db: &Connection, RunHeader { run, tasks }: RunHeader) -> Result<()> {
        let params = run.params.as_ref().map(|params| params.view.to_string());
        let extra = run.extra.to_string();
        // An interrupted prune leaves rows in `task_pages` whose run number must not be reused.
        self.run = db
            .prepare_cached(
                "INSERT INTO runs (run, run_id, flow, status, trace_id, started_at, params, extra)
                 VALUES (1 + max((SELECT ifnull(max(run), 0) FROM runs), (SELECT ifnull(max(run), 0) FROM task_pages)),
                         ?, ?, ?, ?, ?, ?, ?)
                 ON CONFLICT (run_id) DO UPDATE SET
                     status = excluded.status, params = excluded.params, extra = excluded.extra,
                     ended_at = NULL, ending = NULL
                 RETURNING run",
            )?
            .query_row(
                params![self.run_id, run.flow, encode_variant(RunStatus::Running), run.trace_id, encode_time(run.started_at), params, extra],
                |row| row.get(0),
            )?;
        self.flow = run.flow;
        if let Some(text) = run.params.and_then(|params| params.exact) {
            outputs::replace_exact_params(db, self.run, text)?;
        }

        let mut insert = db.prepare_cached("INSERT OR IGNORE INTO tags VALUES (?, ?)")?;
        let tags = tasks.iter().map(|task| &task.meta.tag).filter(|tag| !tag.is_empty());
        for tag in BTreeSet::from_iter(tags) {
            insert.execute(params![self.run, tag])?;
        }
        let mut stored_numbers: HashMap<_, _> = self.tasks.drain(..).collect();
        let mut unused_numbers = stored_numbers.len() as u32..;
        let numbers = tasks
            .iter()
            .map(|task| stored_numbers.remove(&task.meta.task_id).or_else(|| unused_numbers.next()));
        let numbers: Vec<u32> = numbers.map(|number| number.expect("the range is unbounded")).collect();
        let mut removed: Vec<_> =
            stored_numbers.into_iter().map(|(task_id, number)| (number, task_id)).collect();
        removed.sort_unstable();
        let current = numbers.into_iter().zip(tasks);
        self.tasks = task_pages::write_tasks(db, self.run, run.started_at, current, &removed)?;
        Ok(())
    }

    fn write_transitions(
        &self,
        db: &Connection,
        transitions: Vec<Transition>,
        outputs: &[(usize, Output)],
    ) -> Result<()> {
        let mut inline_outputs = vec![None; transitions.len()];
        for (index, output) in outputs {
            if segments::fits_inline(output) {
                inline_outputs[*index] = Some(output);
            } else {
                outputs::insert_output(db, self.run, self.transition_count + *index as u64, output)?;
            }
        }
        let mut writer = SegmentWriter::new(db, self.run, self.transition_count);
        for (transition, output) in transitions.into_iter().zip(inline_outputs) {
            let task = self.tasks[transition.task as usize].1;
            writer.add_transition(Transition { task, ..transition }, output)?;
        }
        writer.flush_segment()
    }

    fn write_outcome(
        &self,
        db: &Connection,
        outcome: &RunOutcome,
        length: u64,
        measured: Vec<(String, f64)>,
    ) -> Result<()> {
        let json = serde_json::to_string(outcome)?;
        let status = encode_variant(outcome.status);
        db.prepare_cached("UPDATE runs SET status = ?, ended_at = ?, ending = ?, length = ? WHERE run = ?")?
            .execute((status, encode_time(outcome.at), json, length as i64, self.run))?;
        approvals::delete_open_rows(db, self.run)?;
        let task_ids = self.tasks.iter().map(|(task_id, _)| task_id.as_str());
        durations::update_durations(db, &self.flow, task_ids, &measured)
    }

    pub fn write_batch(&mut self, batch: Batch) -> Result<(), StoreError> {
        let Batch { header, transitions, outputs, outcome, durations } = batch;
        let length = self.transition_count + transitions.len() as u64;
        // A batch that only repeats the stored outcome adds no pause, since that outcome precedes it.
        let first_time =
            transitions.first().map(|first| first.at).or(outcome.as_ref().map(|outcome| outcome.at));
        let resumed_at = self.resumed_at.take().map(|time| first_time.map_or(time, |first| first.min(time)));
        self.store.clone().commit_write(&*self.is_stopping.clone(), |db| {
            resumed_at.map_or(Ok(()), |time| pauses::insert_pause(db, self.run, time))?;
            let is_resume = header.is_some() && self.transition_count > 0;
            header.map_or(Ok(()), |header| self.write_header(db, header))?;
            approvals::update_rows(db, self.run, &transitions, is_resume)?;
            self.write_transitions(db, transitions, &outputs)?;
            outcome.map_or(Ok(()), |outcome| self.write_outcome(db, &outcome, length, durations))
        })?;
        self.run_lock.is_recorded = true;
        self.transition_count = length;
        Ok(())
    }
}

impl Recorder for RunRecorder {
    fn commit(&mut self, batch: Batch) -> Result<(), BoxError> {
        Ok(self.write_batch(batch)?)
    }

    fn set_stop_check(&mut self, is_stopping: StopCheck) {
        self.is_stopping = is_stopping;
    }
}

impl Journal for Store {
    fn open(&self, run_id: &str) -> Result<(Box<dyn Recorder>, Option<StoredRun>), BoxError> {
        self.migrate_format()?;
        let run_lock = RunLock::acquire(&self.state.directory, run_id)?;
        let stored = self.read_snapshot(|db| history::read_stored_run(db, run_id))?;
        let recorder = RunRecorder::new(self.clone(), run_id, run_lock, stored.as_ref());
        Ok((Box::new(recorder), stored.map(|(_, stored)| stored)))
    }

    fn load_run(&self, run_id: &str) -> Result<Option<StoredRun>, BoxError> {
        Ok(self.read_snapshot(|db| history::read_stored_run(db, run_id))?.map(|(_, stored)| stored))
    }

    fn open_cache(&self, flow: &str, task_count: usize, is_read_only: bool) -> Option<Box<dyn CacheSession>> {
        Some(Box::new(Session::new(self, flow, task_count, is_read_only)))
    }

    fn get_run_directory(&self, run_id: &str) -> Option<std::path::PathBuf> {
        Some(self.run_folder(run_id))
    }

    fn open_decisions(&self) -> Option<Arc<dyn DecisionStore>> {
        Some(Arc::new(self.clone()))
    }

    fn open_file_digests(&self, is_read_only: bool) -> Option<Arc<dyn FileDigests>> {
        Some(Arc::new(FileDigester::new(&self.state.directory, is_read_only)))
    }

    fn load_output(&self, run_id: &str, transition: u64) -> Result<String, BoxError> {
        // A stored output never changes, so this needs no transaction, and a resume may read very many outputs.
        Ok(self.with_reader(|db| outputs::read_text(db, run_id, transition))?)
    }

    fn visit_durations(&self, flow: &str, visit: &mut dyn FnMut(&str, f64)) -> Result<(), BoxError> {
        Ok(self.read_snapshot(|db| durations::visit_durations(db, flow, visit))?)
    }
}
