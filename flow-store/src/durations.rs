//! The seconds that each task of a flow took when it last completed: one JSON object for each flow.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use rusqlite::Connection;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serializer};

use crate::error::Result;

/// Calls `visit` with the id and seconds of each task, in the order of the flow's tasks when they were stored.
pub(crate) fn visit_durations(db: &Connection, flow: &str, visit: impl FnMut(&str, f64)) -> Result<()> {
    let mut select = db.prepare_cached("SELECT seconds FROM durations WHERE flow = ?")?;
    let mut rows = select.query([flow])?;
    let Some(row) = rows.next()? else { return Ok(()) };
    let json = row.get_ref(0)?.as_str().map_err(rusqlite::Error::from)?;
    Ok(serde_json::Deserializer::from_str(json).deserialize_map(EntryVisitor(visit))?)
}

/// Merges `measured` into the stored durations. Only those of `task_ids` are kept, so that generated ids do
/// not accumulate.
pub(crate) fn update_durations<'a>(
    db: &Connection,
    flow: &str,
    task_ids: impl ExactSizeIterator<Item = &'a str> + Clone,
    measured: &[(String, f64)],
) -> Result<()> {
    if measured.is_empty() {
        return Ok(());
    }
    let positions: HashMap<&str, usize> = task_ids.clone().zip(0..).collect();
    let mut durations = vec![None; task_ids.len()];
    let mut set_duration = |task_id: &str, seconds| {
        if let Some(&position) = positions.get(task_id) {
            durations[position] = Some(seconds);
        }
    };
    // A task completes at most once in each process that runs it.
    if measured.len() < task_ids.len() {
        visit_durations(db, flow, &mut set_duration)?;
    }
    measured.iter().for_each(|(task_id, seconds)| set_duration(task_id, *seconds));
    let mut json = Vec::new();
    let entries = task_ids.zip(durations).filter_map(|(task_id, seconds)| Some((task_id, seconds?)));
    serde_json::Serializer::new(&mut json).collect_map(entries)?;
    db.prepare_cached("INSERT OR REPLACE INTO durations VALUES (?, CAST(? AS TEXT))")?
        .execute((flow, json))?;
    Ok(())
}

/// Reads the entries of an object without allocating their keys.
struct EntryVisitor<F>(F);

#[derive(Deserialize)]
struct TaskId<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de, F: FnMut(&str, f64)> Visitor<'de> for EntryVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("seconds by task id")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((TaskId(task_id), seconds)) = map.next_entry()? {
            self.0(&task_id, seconds);
        }
        Ok(())
    }
}
