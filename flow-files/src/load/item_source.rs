//! The value of `for_each`: a task id, an expression or a literal list.

use std::fmt;

use serde_json::{Value, json};

use super::read::{Located, ReadNode, get_source_text, report_mismatch};
use super::report::Report;
use super::tree::{Kind, Node};
use crate::expr::Expr;

/// Appended to a task's id, it gives the id of the task that computes its list.
pub(super) const LIST_SUFFIX: &str = ":items";

/// As the file spells it.
#[derive(Clone, Copy)]
pub(super) enum ItemSource<'t> {
    Text(&'t str),
    List(&'t Node<'t>),
}

pub(super) enum Items<'t> {
    Task(Located<&'t str>),
    /// With its source text.
    Expression(Located<Expr>, &'t str),
    List(&'t Node<'t>),
}

impl<'t> ReadNode<'t> for ItemSource<'t> {
    fn read_node(node: &'t Node<'t>, report: &mut Report<'t>) -> Option<Self> {
        match (&node.kind, get_source_text(node, report)) {
            (Kind::List(_), _) => Some(Self::List(node)),
            (_, Some(text)) => Some(Self::Text(text)),
            _ => report_mismatch("a task id, an expression or a list", node, report),
        }
    }

    fn build_schema() -> Value {
        json!({ "type": ["string", "number", "boolean", "array"] })
    }
}

/// Two sources that display alike have the same items.
impl fmt::Display for ItemSource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::List(node) => write!(f, "the list at byte {}", node.offset),
        }
    }
}

impl<'t> Items<'t> {
    /// Text is an id if `is_task` accepts it, or if it has no operator, so that a misspelt id is reported as one.
    pub fn resolve_source(
        Located { offset, value }: Located<ItemSource<'t>>,
        is_task: impl Fn(&str) -> bool,
        report: &mut Report<'t>,
    ) -> Option<Self> {
        match value {
            ItemSource::List(node) => Some(Self::List(node)),
            ItemSource::Text(id) if is_task(id) || !id.contains(['.', '(', '[', '{', '|', '`', '"']) => {
                Some(Self::Task(Located { offset, value: id }))
            }
            ItemSource::Text(text) => {
                let expr = report.check_result(offset, Expr::compile(strip_braces(text), false))?;
                Some(Self::Expression(Located { offset, value: expr }, text))
            }
        }
    }

    /// The tasks that the source names, on which the task depends.
    pub fn list_tasks(&self, is_task: impl Fn(&str) -> bool) -> Vec<Located<&'t str>> {
        match self {
            Self::Task(id) => vec![*id],
            Self::List(_) => Vec::new(),
            Self::Expression(expr, text) => {
                // A task with the id `run` or `env` shadows that name only if `depends_on` lists it.
                let names =
                    expr.value.iter_names().filter(|name| is_task(name) && !["run", "env"].contains(name));
                let ids = names.filter_map(|name| text.matches(name).next());
                ids.map(|value| Located { offset: expr.offset, value }).collect()
            }
        }
    }
}

/// An option that is an expression may also be written as a placeholder.
pub(super) fn strip_braces(text: &str) -> &str {
    text.trim().strip_prefix("${{").and_then(|rest| rest.strip_suffix("}}")).unwrap_or(text)
}
