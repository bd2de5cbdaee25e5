//! Finds runs.

use std::time::{Duration, SystemTime};

use flow_runtime::RunStatus;
use rusqlite::{Connection, Row, named_params};
use serde::Serialize;

use crate::columns::{decode_time, encode_time, encode_variant, read_variant};
use crate::error::{Result, StoreError};
use crate::store::Store;
use crate::{lock, migration};

/// Which runs [`Store::runs`] returns. A run must meet every condition that is set.
///
/// ```
/// use flow_runtime::{flow, task};
/// use flow_store::{Query, Store};
///
/// #[task(tag = "sales")]
/// async fn load() {}
/// flow! { nightly { tasks: [load] } }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let directory = tempfile::tempdir()?;
/// let store = Store::open(&directory)?;
/// for day in ["monday", "tuesday"] {
///     nightly().run().journal(store.clone()).run_id(day).await?;
/// }
/// let newest = store.runs(&Query { tag: Some("sales".into()), limit: Some(1), ..Query::default() })?;
/// assert_eq!((newest.len(), newest[0].run_id.as_str()), (1, "tuesday"));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The flow's name.
    pub flow: Option<String>,
    /// The run's status. `Running` also matches interrupted runs.
    pub status: Option<RunStatus>,
    /// The tag of any task of the run.
    pub tag: Option<String>,
    /// The earliest start time, inclusive.
    pub since: Option<SystemTime>,
    /// The latest start time, exclusive.
    pub until: Option<SystemTime>,
    /// The maximum number of runs; the newest are returned.
    pub limit: Option<usize>,
}

/// A run, without its tasks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunSummary {
    /// The run's id.
    pub run_id: String,
    /// The flow's name.
    pub flow: String,
    /// `Running` until the run has ended, also if the run was interrupted.
    pub status: RunStatus,
    /// Whether the run has not ended, and no live process owns it.
    pub interrupted: bool,
    /// The run's trace id.
    pub trace_id: String,
    /// The time of the first start.
    #[serde(with = "flow_core::model::time::rfc3339")]
    pub started_at: SystemTime,
    /// The time of the last end, unless the run has been resumed since.
    #[serde(serialize_with = "flow_core::view::serialize_optional_time")]
    pub ended_at: Option<SystemTime>,
    /// How long the run has run, without the time before each resume. A process that crashed counts up to its last
    /// status change.
    #[serde(rename = "duration_s", serialize_with = "flow_core::model::time::serialize_seconds")]
    pub duration: Duration,
    #[serde(skip)]
    pub(crate) activity: Activity,
}

/// What a run's duration is computed from, besides its start and its end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Activity {
    pub paused_time: Duration,
    /// The time of the last transition or resume. Only a run that has not ended needs it.
    pub last_at: Option<SystemTime>,
}

impl RunSummary {
    /// Whether the run has not ended, and a live process owns it.
    pub fn is_live(&self) -> bool {
        self.status == RunStatus::Running && !self.interrupted
    }

    /// Sets `duration` from the other fields.
    pub(crate) fn update_duration(&mut self) {
        let end =
            self.ended_at.or(if self.interrupted { self.activity.last_at } else { Some(SystemTime::now()) });
        let elapsed = end.and_then(|end| end.duration_since(self.started_at).ok()).unwrap_or_default();
        self.duration = elapsed.saturating_sub(self.activity.paused_time);
    }
}

/// The number of columns that `parse_summary` reads.
pub(crate) const SUMMARY_COLUMN_COUNT: usize = 8;

/// Returns a query up to its `WHERE`, with `extra_columns` after those of the summary.
fn format_select(db: &Connection, extra_columns: &str) -> Result<String> {
    let last_transition_at = match migration::read_version(db)? {
        1 => "SELECT at FROM transitions WHERE transitions.run = runs.run ORDER BY number DESC LIMIT 1",
        _ => {
            "SELECT last_at FROM segments WHERE segment >= run << 32 AND segment < (run + 1) << 32
             ORDER BY segment DESC LIMIT 1"
        }
    };
    Ok(format!(
        "SELECT run_id, flow, status, trace_id, started_at, ended_at,
             (SELECT ifnull(sum(ended_at - started_at), 0) FROM pauses WHERE pauses.run = runs.run),
             CASE WHEN ended_at IS NULL THEN max(
                 ifnull(({last_transition_at}), 0),
                 (SELECT ifnull(max(ended_at), 0) FROM pauses WHERE pauses.run = runs.run)
             ) END
             {extra_columns}
         FROM runs"
    ))
}

impl Store {
    /// The runs that match, newest first.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn runs(&self, query: &Query) -> Result<Vec<RunSummary>, StoreError> {
        Ok(self.select_runs(query, "", |_| Ok(()))?.into_iter().map(|(run, ())| run).collect())
    }

    /// `parse_extra` reads `extra_columns`, which begins with a comma.
    pub(crate) fn select_runs<T>(
        &self,
        query: &Query,
        extra_columns: &str,
        parse_extra: fn(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<(RunSummary, T)>, StoreError> {
        let runs = self.read_snapshot(|db| {
            let select = format_select(db, extra_columns)?;
            let mut select = db.prepare_cached(&format!(
                "{select} WHERE started_at >= :since AND started_at < :until
                     AND (:flow IS NULL OR flow = :flow) AND (:status IS NULL OR status = :status)
                     AND (:tag IS NULL OR EXISTS (SELECT 1 FROM tags WHERE tags.run = runs.run AND tag = :tag))
                 ORDER BY started_at DESC LIMIT :limit"
            ))?;
            let conditions = named_params! {
                ":since": query.since.map_or(0, encode_time),
                ":until": query.until.map_or(i64::MAX, encode_time),
                ":flow": query.flow,
                ":status": query.status.map(encode_variant),
                ":tag": query.tag,
                ":limit": query.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1),
            };
            select.query_and_then(conditions, |row| Ok((parse_summary(row)?, parse_extra(row)?)))?.collect::<Result<Vec<_>>>()
        })?;
        runs.into_iter().map(|(run, extra)| Ok((self.check_owner(run)?, extra))).collect()
    }

    /// Sets `interrupted` if `run` has not ended and has no owner.
    #[doc(hidden)]
    pub fn check_owner(&self, mut run: RunSummary) -> Result<RunSummary, StoreError> {
        if run.status == RunStatus::Running && !lock::is_owned(&self.state.directory, &run.run_id) {
            // The run may have ended or been pruned after `run` was read.
            run.interrupted = match self.read_snapshot(|db| read_summary(db, &run.run_id)) {
                Err(StoreError::NoSuchRun(_)) => true,
                current => current?.status == RunStatus::Running,
            };
            run.update_duration();
        }
        Ok(run)
    }
}

pub(crate) fn read_summary(db: &Connection, run_id: &str) -> Result<RunSummary> {
    let mut select = db.prepare_cached(&format!("{} WHERE run_id = ?", format_select(db, "")?))?;
    let found = select.query_and_then([run_id], parse_summary)?.next();
    found.unwrap_or_else(|| Err(StoreError::NoSuchRun(run_id.to_owned()).into()))
}

fn parse_summary(row: &Row<'_>) -> Result<RunSummary> {
    let mut run = RunSummary {
        run_id: row.get(0)?,
        flow: row.get(1)?,
        status: read_variant(row, 2)?,
        interrupted: false,
        trace_id: row.get(3)?,
        started_at: decode_time(row.get(4)?),
        ended_at: row.get::<_, Option<i64>>(5)?.map(decode_time),
        duration: Duration::ZERO,
        activity: Activity {
            paused_time: Duration::from_nanos(row.get::<_, i64>(6)?.unsigned_abs()),
            last_at: row.get::<_, Option<i64>>(7)?.map(decode_time),
        },
    };
    run.update_duration();
    Ok(run)
}
