//! `flow logs`

use std::collections::HashMap;
use std::io::{self, Write};
use std::mem;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use clap::Args;
use console::style;
use flow_core::view::format_unit_label;
use flow_files::Stream;
use flow_service::{LOG_STREAMS, LogFile, LogFilter};
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use crate::args::{RunIdArg, parse_choice};
use crate::failure::Result;
use crate::output::{Writer, print_note};
use crate::session::Session;
use crate::text::sanitize_line;

#[derive(Args)]
pub struct LogsArgs {
    #[command(flatten)]
    run_id: RunIdArg,
    /// Only this task, item (`ingest[1]`) or call. Its logs are printed byte for byte, and their headings go to stderr
    task: Option<String>,
    /// Only this item of a `for_each` task, counted from 0
    #[arg(long, value_name = "N", requires = "task")]
    item: Option<u32>,
    /// Only this attempt, counted from 1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    attempt: Option<u32>,
    /// Only this stream
    #[arg(long, value_parser = parse_choice(LOG_STREAMS))]
    stream: Option<Stream>,
    /// Keep printing until the run ends
    #[arg(long, short)]
    follow: bool,
}

impl LogsArgs {
    pub fn print_logs(self, session: &Session<'_>) -> Result {
        let Self { run_id, task, item, attempt, stream, follow } = self;
        let run_id = &run_id.resolve(session)?;
        let mut printer = LogPrinter { is_raw: task.is_some(), ..LogPrinter::default() };
        let filter = LogFilter { task_id: task, item, attempt, stream };
        if session.output.is_json {
            let mut document = LogsDocument { run_id, logs: Vec::new() };
            session.service.poll_logs(run_id, &filter, |logs| {
                document.logs = logs;
                follow
            })?;
            return session.output.print_json(document);
        }
        let mut writer = session.output.create_writer();
        let mut write_result = Ok(());
        session.service.poll_logs(run_id, &filter, |logs| {
            write_result = logs
                .iter()
                .try_for_each(|log| printer.print_new_bytes(log, &mut writer))
                .and_then(|()| writer.flush());
            follow && write_result.is_ok()
        })?;
        if printer.printed_sizes.is_empty() {
            print_note("nothing was logged; `show` has the errors of tasks");
        }
        session.output.check_write_result(write_result)
    }
}

#[derive(Serialize)]
struct LogsDocument<'a> {
    run_id: &'a str,
    #[serde(serialize_with = "serialize_logs")]
    logs: Vec<LogFile>,
}

/// Holds the text of only one log in memory at a time.
fn serialize_logs<S: Serializer>(logs: &[LogFile], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    let mut sequence = serializer.serialize_seq(Some(logs.len()))?;
    for log in logs {
        sequence.serialize_element(&log.read_tail(u64::MAX).map_err(S::Error::custom)?)?;
    }
    sequence.end()
}

/// Prints each byte of a log once, with a heading whenever the output switches to another log.
#[derive(Default)]
struct LogPrinter {
    /// Whether the headings go to stderr.
    is_raw: bool,
    printed_sizes: HashMap<PathBuf, u64>,
    current_path: PathBuf,
    is_mid_line: bool,
}

impl LogPrinter {
    fn print_new_bytes(&mut self, log: &LogFile, writer: &mut Writer<'_>) -> io::Result<()> {
        let offset = self.printed_sizes.insert(log.path.clone(), log.size).unwrap_or(0);
        if offset >= log.size {
            return Ok(());
        }
        if mem::replace(&mut self.current_path, log.path.clone()) != log.path {
            let name = sanitize_line(&format_unit_label(&log.task_id, log.item, log.item_name.as_deref()));
            let heading = style(format!("==> {name} (attempt {}, {}) <==", log.attempt, log.stream)).bold();
            let prefix = if self.is_mid_line { "\n" } else { "" };
            if self.is_raw {
                writer.flush()?;
                print_note(format_args!("{prefix}{}", heading.for_stderr()));
            } else {
                writeln!(writer, "{prefix}{heading}")?;
            }
        }
        let mut reader = log.open_at(offset)?;
        let mut last_byte = [0];
        reader.get_ref().read_exact_at(&mut last_byte, log.size - 1)?;
        self.is_mid_line = last_byte != *b"\n";
        io::copy(&mut reader, writer).map(drop)
    }
}
