//! Reads `reads` and `writes`, and spells them for the validator.

use std::path::Path;

use flow_core::model::ExactJson;
use flow_core::model::glob::{escape_glob, parse_literal};

use super::context::FileContext;
use super::settings::SettingsReader;
use super::spec::{TaskSpec, Word};
use crate::error::quote_name;
use crate::expr::{Expr, Text};

impl<'t> SettingsReader<'_, '_, 't> {
    /// `has_action` is false for a subflow or a Rust task, whose paths are resolved before the run starts.
    pub fn read_paths(
        &mut self,
        words: &Option<Vec<Word<'t>>>,
        has_action: bool,
        is_cached: bool,
    ) -> Vec<Text> {
        let read_path = |&word: &Word<'t>| {
            let text = self.parse_text(word)?;
            let problem = if text.iter_secrets().next().is_some() {
                Some("a path cannot contain a secret, since paths are stored and shown".to_owned())
            } else if !has_action && !text.needs_only_params() {
                Some("the paths of a `rust` or `subflow` task can name only `params`".to_owned())
            } else {
                is_cached.then(|| check_glob(&text)).and_then(Result::err)
            };
            problem.map_or(Some(text), |message| self.file.report.reject(word.offset, message))
        };
        words.iter().flatten().filter_map(read_path).collect()
    }
}

/// Only the cache expands globs.
fn check_glob(text: &Text) -> Result<(), String> {
    if text.as_plain().is_some_and(|path| !path.is_empty() && parse_literal(path).is_some()) {
        return Ok(());
    }
    for pattern in text.render_patterns(|_| Ok("x".into())).map_err(|error| error.to_string())? {
        globset::GlobBuilder::new(&pattern).backslash_escape(false).build().map_err(|error| {
            format!("{} is not a valid glob: {}", quote_name(&text.to_string()), error.kind())
        })?;
    }
    Ok(())
}

impl<'t> FileContext<'_, 't> {
    /// Makes the paths of a `#[task]` attribute, which start from the process's directory, valid in the file's.
    pub fn rebase_paths(&self, paths: &[&str]) -> Vec<Text> {
        let current =
            std::env::current_dir().ok().filter(|current| **current != *self.directory).unwrap_or_default();
        let base = escape_glob(&current.to_string_lossy()).into_owned();
        paths.iter().map(|path| Path::new(&base).join(path).to_string_lossy().into()).collect()
    }

    /// Spells `texts` relative to the outermost file, with the default params. Any other placeholder
    /// becomes a token, which equals only one that is certain to have the same value.
    pub fn spell_paths(&self, texts: &[Text], task: &TaskSpec<'t>) -> Vec<String> {
        let spell_value = |expr: &Expr| {
            let value = expr
                .evaluate_params(&self.default_params)
                .ok()
                .filter(|_| !self.source.reads_dynamic_param(expr));
            Ok(value.filter(|value| !matches!(value, ExactJson::Null) && *value != "".into()).unwrap_or_else(
                || {
                    let list = task.for_each.filter(|_| expr.reads_name("item"));
                    let origin = list.map_or_default(|list| format!(" of {}", list.value));
                    format!("<{}{expr}{origin}>", self.source.id_prefix).replace('/', ":").as_str().into()
                },
            ))
        };
        let directory = &self.source.relative_directory;
        let mut paths = Vec::with_capacity(texts.len());
        paths.extend(texts.iter().flat_map(|text| text.render_patterns(spell_value)).flatten());
        if !directory.as_os_str().is_empty() {
            paths.iter_mut().for_each(|path| *path = directory.join(&*path).display().to_string());
        }
        paths
    }
}
