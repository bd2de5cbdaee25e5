//! Reads the runs that were recorded.

use std::time::SystemTime;

use flow_core::model::journal::{RunInfo, RunOutcome, StoredParams, StoredRun, TaskInfo, Transition};
use rusqlite::Connection;

use crate::columns::{decode_time, read_json};
use crate::error::{DatabaseError, Result};
use crate::{migration, outputs, query, segments, task_pages};

/// A run without its tasks and transitions.
pub(crate) struct RunRow {
    /// The run's key in the other tables.
    pub number: i64,
    pub info: RunInfo,
    pub outcome: Option<RunOutcome>,
    pub transition_count: u64,
    pub last_transition_at: Option<SystemTime>,
}

pub(crate) fn read_run_row(db: &Connection, run_id: &str) -> Result<Option<RunRow>> {
    let mut select = db.prepare_cached(
        "SELECT run, flow, trace_id, started_at, params, extra, ending, length, params NOT NULL
         FROM runs WHERE run_id = ?",
    )?;
    let mut rows = select.query([run_id])?;
    let Some(row) = rows.next()? else { return Ok(None) };
    let number = row.get(0)?;
    migration::prepare_run(db, number)?;
    let (transition_count, last_transition_at) = segments::read_end(db, number)?;
    if row.get::<_, Option<i64>>(7)? > Some(transition_count as i64) {
        return Err(DatabaseError::Corruption("the end of a run's history is missing".into()));
    }
    let params = StoredParams { view: read_json(row, 4)?, exact: outputs::read_exact_params(db, run_id)? };
    let info = RunInfo {
        flow: row.get(1)?,
        trace_id: row.get(2)?,
        started_at: decode_time(row.get(3)?),
        params: row.get::<_, bool>(8)?.then_some(params),
        extra: read_json(row, 5)?,
    };
    Ok(Some(RunRow { number, info, outcome: read_json(row, 6)?, transition_count, last_transition_at }))
}

/// Returns the run's number and the run, without its outputs.
pub(crate) fn read_stored_run(db: &Connection, run_id: &str) -> Result<Option<(i64, StoredRun)>> {
    let Some(RunRow { number, info, outcome, .. }) = read_run_row(db, run_id)? else { return Ok(None) };
    let list = task_pages::read_tasks(db, number, info.started_at)?;
    let mut tasks = vec![(String::new(), None); list.count_tasks()];
    for (task_number, task) in list.current {
        tasks[task_number as usize] = (task.meta.task_id, Some(task.fingerprint));
    }
    for (task_number, task_id) in list.removed {
        tasks[task_number as usize].0 = task_id;
    }
    let transitions = segments::read_transitions(db, number, &Vec::from_iter(0..tasks.len() as u32))?;
    // The caller is about to take the run over, so the time since its last activity does not count.
    let mut summary = query::read_summary(db, run_id)?;
    summary.interrupted = outcome.is_none();
    summary.update_duration();
    Ok(Some((number, StoredRun { run: info, tasks, transitions, duration: summary.duration, outcome })))
}

/// Returns the tasks of the run's latest header, and the transitions, whose `task` is an index into those tasks.
/// The index of a task that was removed from the flow is out of range.
pub(crate) fn read_current_tasks(
    db: &Connection,
    run: i64,
    started_at: SystemTime,
) -> Result<(Vec<TaskInfo>, Vec<Transition>)> {
    let list = task_pages::read_tasks(db, run, started_at)?;
    let mut positions = vec![u32::MAX; list.count_tasks()];
    for ((task_number, _), position) in list.current.iter().zip(0..) {
        positions[*task_number as usize] = position;
    }
    let tasks = list.current.into_iter().map(|(_, task)| task).collect();
    Ok((tasks, segments::read_transitions(db, run, &positions)?))
}
