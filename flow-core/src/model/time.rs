//! The scheduler's time unit, and the formats of times in reports.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serializer, de};

/// Nanoseconds since the run began.
pub type Nanos = u64;

/// A time later than every other.
pub const NEVER: Nanos = Nanos::MAX;

/// Saturates at [`NEVER`].
pub fn to_nanos(duration: Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(NEVER)
}

/// Formats a duration with about three significant digits: `840µs`, `1.25s`, `3m 20s`.
pub fn format_short_duration(duration: Duration) -> String {
    let seconds = duration.as_secs_f64();
    match duration.as_micros() {
        0 => "0s".to_owned(),
        micros @ 1..1_000 => format!("{micros}µs"),
        1_000..1_000_000 => format!("{:.1}ms", seconds * 1e3),
        1_000_000..60_000_000 => format!("{seconds:.2}s"),
        _ => humantime::format_duration(Duration::from_secs(duration.as_secs())).to_string(),
    }
}

/// Serializes a duration as a number of seconds.
pub fn serialize_seconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_secs_f64())
}

pub(crate) fn deserialize_seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(deserializer)?).map_err(de::Error::custom)
}

/// For `#[serde(with)]`: a `SystemTime` as RFC 3339 text in UTC.
pub mod rfc3339 {
    use super::*;

    pub fn serialize<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_rfc3339(*time))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SystemTime, D::Error> {
        let text = String::deserialize(deserializer)?;
        humantime::parse_rfc3339_weak(&text).map_err(|error| {
            de::Error::custom(format!("`{text}` is not a UTC time such as 2025-03-15T10:30:00Z: {error}"))
        })
    }
}
