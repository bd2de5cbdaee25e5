//! Collects the problems of one file, so that all are reported together.

use std::fmt::Display;
use std::path::Path;

use crate::error::Problem;
use crate::expr::OPEN;

const MAX_PROBLEMS: usize = 50;

pub(super) struct Report<'t> {
    pub text: &'t str,
    problems: Vec<(usize, String)>,
}

impl<'t> Report<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, problems: Vec::new() }
    }

    /// Past the limit `message` is not formatted, because a name suggestion is expensive.
    pub fn add_problem(&mut self, offset: usize, message: impl Display) {
        match self.problems.len() {
            ..MAX_PROBLEMS => self.problems.push((offset, message.to_string())),
            MAX_PROBLEMS => {
                self.problems.push((self.text.len(), "more problems follow: fix these first".into()))
            }
            _ => {}
        }
    }

    /// As `add_problem`, for a caller that returns an `Option`.
    pub fn reject<T>(&mut self, offset: usize, message: impl Display) -> Option<T> {
        self.add_problem(offset, message);
        None
    }

    /// Returns the value of `result`, or reports its error.
    pub fn check_result<T>(&mut self, offset: usize, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.add_problem(offset, error)).ok()
    }

    /// Reports a placeholder in `text`, which the loader would not expand in `subject`.
    pub fn forbid_placeholders(&mut self, offset: usize, text: &str, subject: &str) {
        if text.contains(OPEN) {
            self.add_problem(offset, format!("{subject} cannot have placeholders"));
        }
    }

    pub fn into_problems(mut self, file: &Path) -> Vec<Problem> {
        self.problems.sort();
        self.problems.dedup();
        let mut cursor = LineCursor::new(self.text);
        let locate_problem = |(offset, message)| {
            let (line, column) = cursor.locate_offset(offset);
            Problem { file: file.display().to_string(), line, column, message }
        };
        self.problems.into_iter().map(locate_problem).collect()
    }
}

/// Converts ascending byte offsets to lines and columns, in one pass over the text.
pub(super) struct LineCursor<'t> {
    text: &'t str,
    offset: usize,
    line: usize,
    column: usize,
}

impl<'t> LineCursor<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, offset: 0, line: 1, column: 1 }
    }

    /// Both are counted from 1, and the column in characters.
    pub fn locate_offset(&mut self, offset: usize) -> (usize, usize) {
        let end = self.text.floor_char_boundary(offset);
        for (index, character) in self.text[self.offset..end].char_indices() {
            let is_line_break = matches!(character, '\n' | '\r');
            let completes_crlf = character == '\n' && self.text[..self.offset + index].ends_with('\r');
            self.line += usize::from(is_line_break && !completes_crlf);
            self.column = if is_line_break { 1 } else { self.column + 1 };
        }
        self.offset = end;
        (self.line, self.column)
    }
}
