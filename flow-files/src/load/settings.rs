//! Reads the settings of one task, and hashes those that affect its result.

use std::fmt::Write;
use std::sync::Arc;

use super::context::FileContext;
use super::links::Links;
use super::loader::FileVariable;
use super::read::{Located, Table};
use super::spec::{Command, Extras, TaskSpec, TaskType, Word, find_option_names};
use super::tree::Kind;
use crate::error::{find_near_miss, format_names, quote_name};
use crate::expr::{Expr, Text};
use crate::secrets;

/// Task options whose names are also common in an author's own data.
const DATA_KEYS: [&str; 15] = [
    "description",
    "task_id",
    "dependencies",
    "create_time",
    "id",
    "name",
    "type",
    "tag",
    "status",
    "version",
    "priority",
    "extra",
    "extras",
    "cache",
    "params",
];
/// In bytes. Enough for most tasks.
const DEFINITION_CAPACITY: usize = 256;
const DATA_HINT: &str = "or nest it under another key if it is your own data";

pub(super) struct SettingsReader<'a, 'l, 't> {
    pub file: &'a mut FileContext<'l, 't>,
    pub links: &'a Links<'t>,
    pub has_item: bool,
    /// Collects the expression of each placeholder.
    pub placeholders: Vec<Located<Expr>>,
    /// Stored fingerprints contain a digest of this text, so its order and format must not change.
    pub definition: String,
    /// The source text of the scalars in an HTTP body. `definition` does not distinguish `3.1` from `3.10`.
    pub number_texts: String,
}

impl<'a, 'l, 't> SettingsReader<'a, 'l, 't> {
    pub fn new(
        file: &'a mut FileContext<'l, 't>,
        links: &'a Links<'t>,
        version: Option<&str>,
        has_item: bool,
    ) -> Self {
        // Stored fingerprints hash this text, so it must not change.
        let mut definition = String::with_capacity(DEFINITION_CAPACITY);
        _ = match version {
            None => writeln!(definition, "\nNone"),
            Some(text) => writeln!(definition, "\nSome({text:?})"),
        };
        Self { file, links, has_item, placeholders: Vec::new(), definition, number_texts: String::new() }
    }

    pub fn hash_setting(&mut self, role: &str, text: &str) {
        _ = writeln!(self.definition, "{role} {} {text}", text.len());
    }

    pub fn read_text(&mut self, role: &str, word: Word<'t>) -> Option<Text> {
        self.hash_setting(role, word.value);
        self.parse_text(word)
    }

    /// As `read_text`, for a setting that is not part of the definition.
    pub fn parse_text(&mut self, word: Word<'t>) -> Option<Text> {
        let file = &mut *self.file;
        let text = file.report.check_result(word.offset, Text::template(word.value))?;
        for expr in text.iter_expressions() {
            file.index.check_names(expr, word.offset, &self.links.readable, self.has_item, file.report);
            self.placeholders.push(Located { offset: word.offset, value: expr.clone() });
        }
        file.loader.secrets.extend(text.iter_secrets().map(str::to_owned));
        Some(text)
    }

    /// Records that the task evaluates the placeholders of `variable`.
    pub fn add_placeholders(&mut self, variable: &FileVariable) {
        let expressions = variable.text.iter_expressions().cloned();
        self.placeholders.extend(expressions.map(|value| Located { offset: variable.offset, value }));
    }

    pub fn read_table(
        &mut self,
        role: &str,
        table: Option<Table<'t, Word<'t>>>,
        is_name: fn(&str) -> bool,
    ) -> Vec<(String, Text)> {
        let mut entries = table.map(|table| table.0).unwrap_or_default();
        entries.sort_by_key(|(name, _)| name.value);
        let entry = |(name, value): (Word<'t>, Word<'t>)| {
            if !is_name(name.value) {
                let message = format!("{} cannot be a name in `{role}`", quote_name(name.value));
                self.file.report.add_problem(name.offset, message);
            }
            self.hash_setting(role, name.value);
            Some((name.value.to_owned(), self.read_text("value", value)?))
        };
        entries.into_iter().filter_map(entry).collect()
    }
}

impl<'t> FileContext<'_, 't> {
    /// Returns the file's secrets followed by `names`.
    pub fn extend_secrets(&mut self, names: Option<Vec<Word<'t>>>) -> Arc<Vec<String>> {
        let Some(names) = names else { return self.secrets.clone() };
        // The message omits the name, which may be the value of the secret by mistake.
        for name in names.iter().filter(|name| !secrets::is_variable_name(name.value)) {
            let message = "a secret is named by its variable: letters, digits and `_`";
            self.report.add_problem(name.offset, message);
        }
        let names = names.iter().map(|name| name.value.to_owned());
        self.loader.secrets.extend(names.clone());
        Arc::new(self.secrets.iter().cloned().chain(names).collect())
    }

    /// `extras` is free-form, so this reports the keys that look like settings but would be ignored.
    pub fn read_extras(&mut self, kind: TaskType, task: &TaskSpec<'t>) -> Option<Extras<'t>> {
        let extras = task.extras.as_ref()?;
        let Kind::Map(entries) = &extras.0.kind else { return None };
        let (supported, unsupported) = kind.list_extras_keys();
        let absent: Vec<_> =
            supported.iter().copied().filter(|name| extras.0.get_field(name).is_none()).collect();
        for (key, _) in entries {
            let Some(name) = key.as_text().filter(|name| !supported.contains(name)) else { continue };
            let hint = match find_near_miss(name, &absent, 1) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None if find_option_names(name).is_some() && !DATA_KEYS.contains(&name) => {
                    format!("write this option on the task, {DATA_HINT}")
                }
                None if unsupported.split(' ').any(|other| other == name) => format!(
                    "the settings of this type are: {}. Remove it, {DATA_HINT}",
                    format_names(supported.iter().copied())
                ),
                None => continue,
            };
            self.report.add_problem(key.offset, format!("unknown setting {}; {hint}", quote_name(name)));
        }
        extras.read_value(self.report)
    }

    /// Returns `command` if it is a single string. `expected` describes the expected value.
    pub fn read_line(&mut self, command: &Located<Command<'t>>, expected: &str) -> Option<Word<'t>> {
        match command.value {
            Command::Line(value) => Some(Located { offset: command.offset, value }),
            Command::Words(_) => {
                self.report.reject(command.offset, format!("expected {expected}, found a list"))
            }
        }
    }
}
