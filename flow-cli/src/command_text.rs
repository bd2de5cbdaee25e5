//! Commands of this program, as text for the user to type.

use std::path::{Path, PathBuf};

use flow_core::view::format_count;
use flow_service::DEFAULT_STORE;

use crate::text::sanitize_line;

/// The most requests for approval whose commands are printed together.
const MAX_APPROVAL_HINTS: usize = 10;

/// The words that every command on one store begins with.
pub struct CommandText {
    pub program: String,
    pub store_path: PathBuf,
}

impl CommandText {
    /// Quoted for a shell.
    pub fn format_command(&self, command: &str, arguments: &[&str]) -> String {
        let store_path = self.store_path.to_string_lossy();
        let mut words = vec![&*self.program, command];
        if self.store_path != Path::new(DEFAULT_STORE) {
            words.extend(["--store", &store_path]);
        }
        words.extend(arguments.iter().any(|argument| argument.starts_with('-')).then_some("--"));
        words.extend(arguments);
        let quoter = shlex::Quoter::new().allow_nul(true);
        quoter.join(words).expect("every byte is allowed")
    }

    /// Returns a line with the command that approves each of the first few `names`.
    pub fn format_approval_hints(&self, run_id: &str, names: &[String]) -> Vec<String> {
        let format_hint = |name: &String| {
            let command = self.format_command("approve", &[run_id, name]);
            sanitize_line(&format!("To approve {name} (or `reject` it): {command}"))
        };
        let mut lines: Vec<_> = names.iter().take(MAX_APPROVAL_HINTS).map(format_hint).collect();
        if names.len() > lines.len() {
            let count = format_count(names.len() - lines.len(), "more request");
            lines.push(format!("... and {count} for approval; `show --all` lists them"));
        }
        lines
    }
}
