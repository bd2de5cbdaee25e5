//! Load errors, and helpers that format names in messages.

use std::fmt;

use flow_core::model::suggest_name;
use serde::Serialize;

/// The problems of an invalid flow file. Displays `file:line:column: message` for each [`Problem`].
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("nightly.yaml");
/// std::fs::write(&path, "tasks:\n  - { id: load, command: ./load, retrys: 3 }")?;
/// let error = flow_files::load(&path).unwrap_err();
/// assert_eq!(error.problems()[0].line, 2);
/// assert!(error.to_string().contains("did you mean `retries`?"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct LoadError(pub(crate) Vec<Problem>);

/// One problem in a flow file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The file, which may be a subflow of the one that was loaded.
    pub file: String,
    /// The line number, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The cause, and how to fix it.
    pub message: String,
}

impl LoadError {
    /// The problems, ordered by line within each file.
    pub fn problems(&self) -> &[Problem] {
        &self.0
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: {}", self.file, self.line, self.column, self.message)
    }
}

impl fmt::Debug for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Returns `name` in backticks, truncated and with invisible characters escaped.
pub(crate) fn quote_name(name: &str) -> String {
    const MAX_CHARS: usize = 200;
    let escape = |c: char| {
        if c.is_ascii_graphic() || c.is_alphanumeric() { c.to_string() } else { c.escape_debug().to_string() }
    };
    let ellipsis = if name.chars().nth(MAX_CHARS).is_some() { "..." } else { "" };
    format!("`{}{ellipsis}`", name.chars().take(MAX_CHARS).map(escape).collect::<String>())
}

/// Quotes and joins the first 40 `names`.
pub(crate) fn format_names<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let mut items: Vec<String> = names.by_ref().take(40).map(quote_name).collect();
    items.extend(names.next().map(|_| "...".to_owned()));
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

/// Suggests the most similar of `candidates`, or else lists them. The search runs only when displayed.
pub(crate) fn format_suggestion<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a str> + Clone,
) -> impl fmt::Display {
    fmt::from_fn(move |f| match suggest_name(name, candidates.clone()) {
        Some(nearest) => write!(f, "did you mean {}?", quote_name(nearest)),
        None => write!(f, "the choices are: {}", format_names(candidates.clone())),
    })
}

/// Returns the nearest of `names` within `max_distance` edits of `name`, unless `name` is one of them.
pub(crate) fn find_near_miss<'a>(name: &str, names: &[&'a str], max_distance: usize) -> Option<&'a str> {
    let get_distance = |other: &str| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
    let candidates = names.iter().filter(|other| other.len().abs_diff(name.len()) <= max_distance);
    let (distance, _, nearest) =
        candidates.map(|&other| (get_distance(other), other != name, other)).min()?;
    (distance <= max_distance && nearest != name).then_some(nearest)
}
