//! The intervals in which no process ran a run. They do not count towards its duration.

use std::time::{Duration, SystemTime};

use flow_core::model::TaskStatus;
use flow_core::model::journal::Transition;
use flow_core::view::TaskRecord;
use rusqlite::Connection;

use crate::columns::{decode_time, encode_time};
use crate::error::Result;
use crate::segments;

/// From the end of a run, or from its last transition before a crash, to the resume or the cancellation.
pub(crate) struct Pause {
    pub started_at: SystemTime,
    pub ended_at: SystemTime,
}

impl Pause {
    pub fn get_duration(&self) -> Duration {
        self.ended_at.duration_since(self.started_at).unwrap_or_default()
    }
}

/// Records that `run` was paused from its last activity to `ended_at`. Must precede every other write of a resume.
pub(crate) fn insert_pause(db: &Connection, run: i64, ended_at: SystemTime) -> Result<()> {
    let (_, last_transition_at) = segments::read_end(db, run)?;
    db.prepare_cached(
        "INSERT INTO pauses SELECT run, last_activity, ?2 FROM (
             SELECT run, max(started_at, ifnull(ended_at, 0), ?3,
                             (SELECT ifnull(max(pauses.ended_at), 0) FROM pauses WHERE pauses.run = ?1)) AS last_activity
             FROM runs WHERE run = ?1
         ) WHERE last_activity < ?2",
    )?
    .execute((run, encode_time(ended_at), last_transition_at.map_or(0, encode_time)))?;
    Ok(())
}

/// Returns the pauses of `run`, oldest first.
pub(crate) fn read_pauses(db: &Connection, run: i64) -> Result<Vec<Pause>> {
    let mut select =
        db.prepare_cached("SELECT started_at, ended_at FROM pauses WHERE run = ? ORDER BY started_at")?;
    let pauses = select.query_map([run], |row| {
        Ok(Pause { started_at: decode_time(row.get(0)?), ended_at: decode_time(row.get(1)?) })
    })?;
    Ok(pauses.collect::<Result<_, _>>()?)
}

/// A resume records the end of the attempts that a crash interrupted. This moves each such end back to the
/// start of the pause.
pub(crate) fn trim_interrupted_attempts(
    tasks: &mut [TaskRecord],
    transitions: &[Transition],
    pauses: &[Pause],
) {
    for task in tasks {
        for attempt in
            task.attempt_history.iter_mut().filter(|attempt| attempt.status != TaskStatus::Completed)
        {
            let next_index = pauses.partition_point(|pause| pause.started_at < attempt.started_at);
            let Some((pause, ended_at)) = pauses.get(next_index).zip(attempt.ended_at) else { continue };
            let resume_index = transitions.partition_point(|transition| transition.at <= pause.started_at);
            if transitions.get(resume_index).is_some_and(|transition| transition.at == ended_at) {
                attempt.ended_at = Some(pause.started_at);
            }
        }
        trim_interrupted_attempts(&mut task.items, transitions, pauses);
    }
}
