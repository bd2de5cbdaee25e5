//! Text with `${{ }}` placeholders.

use std::fmt;

use flow_core::model::glob::escape_glob;
use flow_core::model::{ExactJson, TaskError};
use jmespath::ast::Ast;
use percent_encoding::{AsciiSet, utf8_percent_encode};

use super::expression::{Expr, MAX_BYTES};
use super::inputs::{Inputs, Step, Variable};
use crate::secrets::{self, RESERVED};

pub(crate) const OPEN: &str = "${{";
const CLOSE: &str = "}}";

const RESERVED_IN_HOST: &AsciiSet = &RESERVED.remove(b':').remove(b'[').remove(b']');

/// An argument, an environment variable or an HTTP setting. A string converts into literal text.
///
/// ```
/// use flow_files::{Shell, Text};
///
/// let day = Text::template("--day=${{ params.date }}")?;
/// let task = Shell::program("load", "./load").arg("--verbose").arg(day);
/// # Ok::<(), flow_files::TextError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Text(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Plain(String),
    Value(Box<Expr>),
    Secret(String),
}

/// Why a placeholder is not valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TextError(String);

impl Text {
    /// Text in which each `${{ expression }}` or `${{ secrets.NAME }}` is filled in for each attempt.
    ///
    /// # Errors
    /// If a placeholder is not closed, or does not hold a JMESPath expression.
    pub fn template(mut text: &str) -> Result<Self, TextError> {
        let mut parts = Vec::with_capacity(1);
        while let Some((before, rest)) = text.split_once(OPEN) {
            parts.extend((!before.is_empty()).then(|| Part::Plain(before.to_owned())));
            let (expr, after) = parse_placeholder(rest).map_err(TextError)?;
            parts.push(find_secret_name(&expr)?.map_or_else(|| Part::Value(Box::new(expr)), Part::Secret));
            text = after;
        }
        parts.extend((!text.is_empty()).then(|| Part::Plain(text.to_owned())));
        Ok(Self(parts))
    }

    /// A text that is one placeholder.
    pub(crate) fn from_expression(expr: Expr) -> Self {
        Self(vec![Part::Value(Box::new(expr))])
    }

    /// Marks the text as a value of a file's `env`.
    pub(crate) fn into_file_variable(mut self) -> Self {
        for part in &mut self.0 {
            if let Part::Value(expr) = part {
                expr.is_in_file_env = true;
            }
        }
        self
    }

    /// An entry of `writes` that matches only the path that this text gives.
    pub(crate) fn to_literal_pattern(&self) -> Self {
        let escape_part = |part: &Part| match part {
            Part::Plain(text) => Part::Plain(escape_glob(text).into_owned()),
            _ => part.clone(),
        };
        Self(self.0.iter().map(escape_part).collect())
    }

    pub(crate) fn iter_expressions(&self) -> impl Iterator<Item = &Expr> {
        self.0.iter().filter_map(|part| if let Part::Value(expr) = part { Some(&**expr) } else { None })
    }

    pub(crate) fn iter_secrets(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Secret(name) = part { Some(&**name) } else { None })
    }

    pub(crate) fn render(&self, inputs: &Inputs<'_>) -> Result<String, TaskError> {
        self.0.iter().map(|part| part.render(inputs)).collect()
    }

    /// The text, if it has no placeholder.
    pub(crate) fn as_plain(&self) -> Option<&str> {
        if let [Part::Plain(text)] = &self.0[..] { Some(text) } else { None }
    }

    pub(crate) fn reads_run_directory(&self) -> bool {
        self.iter_expressions().any(|expr| expr.reads_run_field("directory"))
    }

    pub(crate) fn needs_only_params(&self) -> bool {
        self.iter_expressions().all(Expr::needs_only_params)
    }

    /// `None` if a placeholder needs more than `params`, or fails.
    pub(crate) fn render_from_params(&self, params: &ExactJson) -> Option<String> {
        let render_part = |part: &Part| match part {
            Part::Secret(_) => None,
            _ => part.render_with(|expr| expr.evaluate_params(params)).ok(),
        };
        self.0.iter().map(render_part).collect()
    }

    /// Renders a glob in which each value is literal. A list that stands alone gives a glob for each element.
    pub(crate) fn render_patterns(
        &self,
        evaluate: impl Fn(&Expr) -> Result<ExactJson, TaskError>,
    ) -> Result<Vec<String>, TaskError> {
        let render_part = |part: &Part| match part {
            Part::Plain(text) => Ok(text.clone()),
            _ => Ok(escape_glob(&part.render_with(&evaluate)?).into_owned()),
        };
        let patterns: Vec<String> = match &self.0[..] {
            [Part::Plain(text)] => vec![text.clone()],
            [Part::Value(expr)] if let ExactJson::Array(items) = evaluate(expr)? => {
                let render_item =
                    |item: &ExactJson| Ok(escape_glob(&format_value(expr, item.clone())?).into_owned());
                items.iter().map(render_item).collect::<Result<_, TaskError>>()?
            }
            parts => vec![parts.iter().map(render_part).collect::<Result<_, TaskError>>()?],
        };
        if patterns.iter().any(String::is_empty) {
            return Err(TaskError::fatal(format!("the path `{self}` is empty")));
        }
        Ok(patterns)
    }

    /// A placeholder that stands alone keeps its type.
    pub(crate) fn render_json(&self, inputs: &Inputs<'_>) -> Result<ExactJson, TaskError> {
        match &self.0[..] {
            [Part::Value(expr)] => expr.evaluate(inputs),
            _ => self.render(inputs).map(|text| ExactJson::String(text.into())),
        }
    }

    /// Renders the text of a JSON document. A value inside a string literal is escaped.
    pub(crate) fn render_json_text(&self, inputs: &Inputs<'_>) -> Result<String, TaskError> {
        let mut is_in_string = false;
        let render_part = |part: &Part| {
            if let Part::Plain(text) = part {
                is_in_string ^= text.replace(r"\\", "").replace("\\\"", "").matches('"').count() % 2 == 1;
                return Ok(text.clone());
            }
            part.render(inputs).map(|value| if is_in_string { secrets::escape_json(&value) } else { value })
        };
        self.0.iter().map(render_part).collect()
    }

    /// Renders form data. Each value is percent-encoded, unless its placeholder is the whole text.
    pub(crate) fn render_form_text(&self, inputs: &Inputs<'_>) -> Result<String, TaskError> {
        let render_part = |part: &Part| match part.render(inputs)? {
            value if self.0.len() == 1 || matches!(part, Part::Plain(_)) => Ok(value),
            value => Ok(utf8_percent_encode(&value, RESERVED).to_string()),
        };
        self.0.iter().map(render_part).collect()
    }

    /// A header is one line, so the control characters of a task's error become spaces.
    pub(crate) fn render_header(&self, inputs: &Inputs<'_>) -> Result<String, TaskError> {
        let render_part = |part: &Part| match part {
            Part::Value(expr) if expr.reads_errors() => {
                Ok(part.render(inputs)?.replace(char::is_control, " "))
            }
            _ => part.render(inputs),
        };
        self.0.iter().map(render_part).collect()
    }

    /// A leading placeholder supplies the base URL. Any other value is percent-encoded.
    pub(crate) fn render_url(&self, inputs: &Inputs<'_>) -> Result<String, TaskError> {
        let mut url = String::new();
        for (index, part) in self.0.iter().enumerate() {
            let value = part.render(inputs)?;
            let in_host = url.split_once("://").is_some_and(|(_, rest)| !rest.contains(['/', '?', '#']));
            let is_segment = url.ends_with('/')
                && self.0.get(index + 1).is_none_or(
                    |next| matches!(next, Part::Plain(text) if text.starts_with(['/', '?', '#'])),
                );
            if index == 0 || matches!(part, Part::Plain(_)) {
                url += &value;
            } else if !url.contains('?') && (matches!(&*value, "." | "..") || value.is_empty() && is_segment)
            {
                let message =
                    "a placeholder gives `.`, `..` or an empty segment, which would change the URL's path";
                return Err(TaskError::fatal(message));
            } else {
                url.extend(utf8_percent_encode(&value, if in_host { RESERVED_IN_HOST } else { RESERVED }));
            }
        }
        Ok(url)
    }
}

impl Variable for Text {
    fn render_value(&self, inputs: &Inputs<'_>) -> Result<String, TaskError> {
        self.render(inputs)
    }
}

impl Part {
    fn render(&self, inputs: &Inputs<'_>) -> Result<String, TaskError> {
        self.render_with(|expr| expr.evaluate(inputs))
    }

    fn render_with(
        &self,
        evaluate: impl Fn(&Expr) -> Result<ExactJson, TaskError>,
    ) -> Result<String, TaskError> {
        match self {
            Self::Plain(text) => Ok(text.clone()),
            Self::Secret(name) => secrets::read_secret(name),
            Self::Value(expr) => format_value(expr, evaluate(expr)?),
        }
    }
}

fn format_value(expr: &Expr, value: ExactJson) -> Result<String, TaskError> {
    match value {
        ExactJson::String(text) => Ok(text.to_string()),
        ExactJson::Null if expr.iter_param_names().next().is_some() => {
            Err(expr.create_error("the value is null: set the param, or add a default such as `|| ''`"))
        }
        ExactJson::Null => Err(expr.create_error(
            "the value is null: give the task that makes it an `output`, or add a default such as `|| ''`",
        )),
        other => Ok(other.to_string()),
    }
}

/// Splits the text after `${{` into the expression, which may itself contain `}}`, and the remainder.
fn parse_placeholder(text: &str) -> Result<(Expr, &str), String> {
    const MAX_CANDIDATES: usize = 16;
    let ends = (0..text.len()).filter(|&end| text.as_bytes()[end..].starts_with(CLOSE.as_bytes()));
    let mut first_error = None;
    for end in ends.take(MAX_CANDIDATES) {
        match Expr::compile(&text[..end], false) {
            Ok(expr) => return Ok((expr, &text[end + CLOSE.len()..])),
            Err(error) => first_error = first_error.or(Some(error)),
        }
        if end > MAX_BYTES {
            break;
        }
    }
    Err(first_error.unwrap_or_else(|| format!("`{OPEN}` has no `{CLOSE}` after it")))
}

/// Returns the name if `expr` is `secrets.NAME`. `secrets.output` refers to a task with the id `secrets`.
fn find_secret_name(expr: &Expr) -> Result<Option<String>, TextError> {
    let (Ast::Field { .. }, [path]) = (&expr.ast, &expr.paths[..]) else { return Ok(None) };
    let [Step::Field(root), Step::Field(name)] = &path[..] else { return Ok(None) };
    if root != "secrets" || name == "output" || name == "status" {
        return Ok(None);
    }
    let create_error = || TextError("a secret's name has only letters, digits and `_`".to_owned());
    secrets::is_variable_name(name).then(|| Some(name.clone())).ok_or_else(create_error)
}

impl<T: Into<String>> From<T> for Text {
    fn from(text: T) -> Self {
        Self(vec![Part::Plain(text.into())])
    }
}

/// Shows the placeholders, never their values.
impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            Part::Plain(text) => f.write_str(text),
            Part::Value(expr) => write!(f, "{OPEN} {} {CLOSE}", expr.source),
            Part::Secret(name) => write!(f, "{OPEN} secrets.{name} {CLOSE}"),
        })
    }
}
