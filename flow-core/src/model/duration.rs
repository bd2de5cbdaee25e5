//! Parses durations in task options, flow files and command-line flags.
//!
//! `flow-macros` compiles this file through a symbolic link, so the file cannot import from `crate`.

use std::time::Duration;

/// Parses a number of seconds (`1.5`) or a duration with units (`1h 30m`).
///
/// # Errors
/// A message that describes why `text` is invalid.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string()),
        Err(_) => parse_duration_with_units(text),
    }
}

pub(crate) fn parse_duration_with_units(text: &str) -> Result<Duration, String> {
    if text.split(|character: char| !character.is_alphabetic()).any(|unit| unit == "M") {
        return Err("`M` would mean months: write `m` for minutes".to_owned());
    }
    // humantime panics on a sum that slightly exceeds `Duration::MAX`.
    std::panic::catch_unwind(|| humantime::parse_duration(text))
        .unwrap_or(Err(humantime::DurationError::NumberOverflow))
        .map_err(|error| error.to_string())
}
