//! Standard output holds a command's result. Progress, warnings and errors go to standard error.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;

use console::style;
use serde::Serialize;

use crate::failure::{ExitCode, Failure, Result};
use crate::text::sanitize_text;

pub type Writer<'a> = BufWriter<&'a File>;

pub struct Output {
    pub is_json: bool,
    /// The original standard output. Under `--json`, no other code in the process can write to it.
    stdout: File,
    /// Whether `stdout` was a terminal at startup. After a hang-up `is_terminal` returns false.
    was_terminal: bool,
}

impl Output {
    pub fn new(is_json: bool) -> io::Result<Self> {
        let stdout: File = io::stdout().as_fd().try_clone_to_owned()?.into();
        // What a Rust task prints must not become part of the document.
        if is_json {
            nix::unistd::dup2_stdout(io::stderr())?;
        }
        Ok(Self { is_json, was_terminal: stdout.is_terminal(), stdout })
    }

    pub fn create_writer(&self) -> Writer<'_> {
        // A Rust task may have left a partial line in the buffer.
        _ = io::stdout().flush();
        BufWriter::with_capacity(64 << 10, &self.stdout)
    }

    /// A closed pipe, as with `head`, is not an error. Nor is a terminal that has hung up.
    pub fn check_write_result(&self, result: io::Result<()>) -> Result {
        match result {
            Err(_) if self.was_terminal && !self.stdout.is_terminal() => Ok(ExitCode::Success),
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(io::Error::other(format!("cannot print the result: {error}")).into())
            }
            _ => Ok(ExitCode::Success),
        }
    }

    pub fn print_line(&self, write: impl FnOnce(&mut Writer<'_>) -> io::Result<()>) -> Result {
        let mut writer = self.create_writer();
        self.check_write_result(
            write(&mut writer).and_then(|()| writeln!(writer)).and_then(|()| writer.flush()),
        )
    }

    pub fn print_json(&self, document: impl Serialize) -> Result {
        self.print_line(|writer| Ok(serde_json::to_writer_pretty(writer, &document)?))
    }

    /// Prints `document` under `--json`, and the text otherwise.
    pub fn print_result(&self, document: impl Serialize, format_text: impl FnOnce() -> String) -> Result {
        if self.is_json {
            return self.print_json(document);
        }
        self.print_text(&format_text())
    }

    pub fn print_text(&self, text: &str) -> Result {
        self.print_line(|writer| writer.write_all(text.trim_end().as_bytes()))
    }
}

/// Prints to standard error. Unlike `eprintln!`, does not panic on a closed pipe.
pub fn print_note(message: impl Display) {
    _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

pub fn print_warning(message: &str) {
    print_note(format_args!("{} {}", style("warning:").for_stderr().yellow().bold(), sanitize_text(message)));
}

pub fn print_warnings(messages: &[String]) {
    messages.iter().for_each(|message| print_warning(message));
}

pub fn print_failure(failure: &Failure) {
    // Editors expect `file:line:column` at the start of a line.
    let prefix = if failure.problems.is_some() { "" } else { "error: " };
    print_note(format_args!("{}{}", style(prefix).for_stderr().red().bold(), sanitize_text(&failure.error)));
}
