//! The column encodings of times, enum variants and JSON.

use std::time::{Duration, SystemTime};

use rusqlite::Row;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;

pub(crate) fn encode_time(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos().try_into().unwrap_or(i64::MAX)
}

pub(crate) fn decode_time(nanos: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos.unsigned_abs())
}

/// The name of an enum's variant.
pub(crate) fn encode_variant(variant: impl Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(name)) => name,
        _ => unreachable!("statuses and reasons are plain variants"),
    }
}

/// Use `T = Option<_>` for a nullable column.
pub(crate) fn read_variant<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    Ok(serde_json::from_value(row.get::<_, Option<String>>(column)?.into())?)
}

/// Reads NULL as JSON's `null`.
pub(crate) fn read_json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    Ok(serde_json::from_str(row.get::<_, Option<String>>(column)?.as_deref().unwrap_or("null"))?)
}
