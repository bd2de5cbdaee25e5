//! The text of a line: `2027-01-08T02:00:13.042Z  INFO batch{size=5}: shop: loaded row_count=3`

use std::error::Error;
use std::fmt::{self, Write};
use std::time::SystemTime;

use tracing::Level;
use tracing::field::{Field, Visit};

/// Bounds the chain of an error whose `source()` is cyclic.
const MAX_ERROR_CAUSES: usize = 32;

pub(super) fn format_prefix(level: Level) -> String {
    format!("{} {level:>5} ", humantime::format_rfc3339_millis(SystemTime::now()))
}

/// The formatted fields of an event or a span.
#[derive(Default)]
pub(super) struct Fields {
    message: String,
    /// ` name=value` for each other field.
    pairs: String,
}

impl Fields {
    pub fn append(&mut self, other: &Self) {
        self.message += &other.message;
        self.pairs += &other.pairs;
    }

    pub fn format_span(&self, name: &str) -> String {
        match self.message.is_empty() && self.pairs.is_empty() {
            true => format!("{name}: "),
            false => format!("{name}{{{self}}}: "),
        }
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            // The source location of a record of the `log` crate.
            "log.target" | "log.module_path" | "log.file" | "log.line" => Ok(()),
            name => write!(self.pairs, " {name}={value:?}"),
        };
    }

    fn record_error(&mut self, field: &Field, error: &(dyn Error + 'static)) {
        let chain = std::iter::successors(Some(error), |&error| error.source()).take(MAX_ERROR_CAUSES);
        let messages: Vec<_> = chain.map(ToString::to_string).collect();
        self.record_debug(field, &format_args!("{}", messages.join(": ")));
    }
}

impl fmt::Display for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = if self.message.is_empty() { self.pairs.trim_start() } else { &self.pairs };
        write!(f, "{}{pairs}", self.message)
    }
}
