//! Writes a stream to its log with bounded memory, and parses the stream into an output.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use flow_runtime::{Context, TaskError};
use serde_json::Value;

use crate::logging::is_current_log;
use crate::process::Sink;
use crate::secrets::{Mask, StreamMask};

pub(super) const MAX_OUTPUT_BYTES: usize = 16 << 20;
/// Limits of the stream's tail that an error message includes.
const TAIL_BYTES: usize = 2048;
const TAIL_LINES: usize = 20;

/// How standard output, or the body of a response, becomes a task's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// One JSON document.
    Json,
    /// A string, without the line break at its end.
    Text,
}

impl Output {
    pub(super) fn parse_output(self, bytes: &[u8], ctx: &Context) -> Result<Value, TaskError> {
        let text = str::from_utf8(bytes).map_err(|error| format!("the output is not text: {error}"))?;
        match self {
            Self::Json => text
                .strip_prefix('\u{feff}')
                .unwrap_or(text)
                .parse()
                .map(|json| ctx.register_exact_output(json))
                .map_err(|error| format!("the output is not one JSON document: {error}").into()),
            Self::Text => Ok(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text).into()),
        }
    }
}

pub(super) struct Capture<'a> {
    /// The log path, until the file is created.
    path: Option<PathBuf>,
    stream_mask: StreamMask<'a>,
    /// Created on the first byte, because most logs stay empty.
    log: Option<File>,
    tail: Vec<u8>,
    /// The whole stream. Unmasked, because dependents receive the real value.
    content: Option<Vec<u8>>,
}

impl<'a> Capture<'a> {
    pub fn new(mask: &'a Mask, path: Option<PathBuf>, keeps_all: bool) -> Self {
        let content = keeps_all.then(Vec::new);
        Self { path, stream_mask: mask.create_stream(), log: None, tail: Vec::new(), content }
    }

    /// Returns the whole stream if `keeps_all` was set, and its last lines as a suffix for an error message.
    pub fn finish(mut self) -> Result<(Vec<u8>, String), TaskError> {
        self.write_masked(&[], true)?;
        let tail = String::from_utf8_lossy(&self.tail);
        let lines: Vec<&str> = tail.trim().lines().collect();
        let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
        let separator = ["", ": ", ":\n"][lines.len().min(2)];
        Ok((self.content.unwrap_or_default(), format!("{separator}{tail}")))
    }

    fn write_masked(&mut self, bytes: &[u8], is_last: bool) -> Result<(), TaskError> {
        let masked = self.stream_mask.mask_chunk(bytes, is_last);
        if masked.is_empty() {
            return Ok(());
        }
        self.tail.extend_from_slice(&masked[masked.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        self.append_log(&masked).map_err(|error| format!("cannot write the task's log: {error}").into())
    }

    fn append_log(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Some(path) = self.path.take() {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let is_shared = is_current_log(&path);
            self.log = Some(
                File::options().create(true).write(true).append(is_shared).truncate(!is_shared).open(path)?,
            );
        }
        self.log.iter_mut().try_for_each(|log| log.write_all(bytes))
    }
}

impl Sink for Capture<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<(), TaskError> {
        self.write_masked(bytes, false)?;
        let Some(content) = &mut self.content else { return Ok(()) };
        check_output_size(content.len() + bytes.len())?;
        content.extend_from_slice(bytes);
        Ok(())
    }
}

pub(super) fn check_output_size(byte_count: usize) -> Result<(), TaskError> {
    if byte_count > MAX_OUTPUT_BYTES {
        return Err(TaskError::fatal(format!(
            "the output is over the limit of {} MiB: write the data to a file, and give its name",
            MAX_OUTPUT_BYTES >> 20
        )));
    }
    Ok(())
}
