//! Reads typed values from the tree. Each type also builds its JSON Schema, so that the two stay in sync.

use std::collections::HashSet;
use std::marker::PhantomData;
use std::time::Duration;

use flow_core::model::{ExactJson, Grace, Quorum, parse_duration};
use serde_json::{Value, json};

use super::report::Report;
use super::tree::{Kind, Node};
use crate::error::quote_name;
use crate::expr::ParamMap;

pub(super) trait ReadNode<'t>: Sized {
    /// Returns `None` only after reporting a problem.
    fn read_node(node: &'t Node<'t>, report: &mut Report<'t>) -> Option<Self>;

    fn build_schema() -> Value;
}

/// A value with its byte offset in the file.
#[derive(Clone, Copy)]
pub(super) struct Located<T> {
    pub offset: usize,
    pub value: T,
}

/// A `T` that is read on demand, so that a large flow does not hold every task record in memory.
pub(super) struct Lazy<'t, T>(pub &'t Node<'t>, PhantomData<T>);

/// Names with their values, in the order of the file.
pub(super) struct Table<'t, T>(pub Vec<(Located<&'t str>, T)>);

/// The maximum age of a task's cache entries. `None` disables the cache.
#[derive(Clone, Copy)]
pub(super) struct CacheAge(pub Option<Duration>);

pub(super) fn report_mismatch<T>(description: &str, node: &Node, report: &mut Report<'_>) -> Option<T> {
    let found = match (&node.kind, get_source_text(node, report)) {
        (_, Some(text)) => quote_name(text),
        (Kind::List(_), _) => "a list".to_owned(),
        (Kind::Map(_), _) => "a map".to_owned(),
        _ => "nothing".to_owned(),
    };
    report.reject(node.offset, format!("expected {description}, found {found}"))
}

/// The source text of a scalar, so that `1.10` and `true` can be arguments.
pub(super) fn get_source_text<'t>(node: &'t Node<'t>, report: &Report<'t>) -> Option<&'t str> {
    match &node.kind {
        Kind::Text(text) => Some(text),
        Kind::Bool(_) | Kind::Number(_) => {
            report.text.get(node.offset..)?.split(|c: char| c.is_whitespace() || ",:]}".contains(c)).next()
        }
        _ => None,
    }
}

fn read_number(node: &Node) -> Option<f64> {
    match &node.kind {
        Kind::Number(number) => number.as_ref()?.as_f64(),
        Kind::Text(text) => text.trim().parse().ok().filter(|number: &f64| number.is_finite()),
        _ => None,
    }
}

fn read_integer<T: TryFrom<u64>>(node: &Node) -> Option<T> {
    let number = read_number(node)
        .filter(|&number| number.fract() == 0.0 && (0.0..=u64::MAX as f64).contains(&number))?;
    T::try_from(number as u64).ok()
}

fn read_duration(node: &Node) -> Option<Duration> {
    match (read_number(node), &node.kind) {
        (Some(seconds), _) => Duration::try_from_secs_f64(seconds).ok(),
        (None, Kind::Text(text)) => parse_duration(text).ok(),
        _ => None,
    }
}

pub(super) fn parse_quorum(text: &str) -> Option<Quorum> {
    match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse().ok().map(Quorum::Percent),
        None => text.trim().parse().ok().map(Quorum::Count),
    }
}

/// Accepts YAML's `+1`, `.5`, `1.` and `1_000` too. `None` for another radix, `.inf` and `.nan`.
fn parse_decimal(text: &str) -> Option<ExactJson> {
    let sign = if text.starts_with('-') { "-" } else { "" };
    let mut digits = text.trim_start_matches(['+', '-']).replace('_', "");
    if let Some(point) = digits.find('.') {
        if !digits[point + 1..].starts_with(|next: char| next.is_ascii_digit()) {
            digits.insert(point + 1, '0');
        }
        if point == 0 {
            digits.insert(0, '0');
        }
    }
    format!("{sign}{digits}").parse().ok().filter(|value| matches!(value, ExactJson::Number(_)))
}

macro_rules! scalars {
    ($($type:ty, $description:expr, $schema:tt, |$node:ident, $report:ident| $read:expr;)*) => {$(
        impl<'t> ReadNode<'t> for $type {
            fn read_node($node: &'t Node<'t>, $report: &mut Report<'t>) -> Option<Self> {
                $read.or_else(|| report_mismatch($description, $node, $report))
            }

            fn build_schema() -> Value {
                json!($schema)
            }
        }
    )*};
}

scalars! {
    &'t str, "text", { "type": ["string", "number", "boolean"] }, |node, report| get_source_text(node, report);
    bool, "`true` or `false`", { "type": "boolean" },
        |node, report| if let Kind::Bool(value) = node.kind { Some(value) } else { None };
    u8, "a whole number from 0 to 255", { "type": "integer", "minimum": 0, "maximum": 255 }, |node, report| read_integer(node);
    u32, "a whole number, 0 or more", { "type": "integer", "minimum": 0, "maximum": u32::MAX }, |node, report| read_integer(node);
    u64, "a whole number, 0 or more", { "type": "integer", "minimum": 0 }, |node, report| read_integer(node);
    f64, "a number", { "type": "number" }, |node, report| read_number(node);
    Duration, "a number of seconds, or a time such as \"5m\"", { "type": ["number", "string"], "minimum": 0 },
        |node, report| read_duration(node);
    Grace, "a number of seconds, a time such as \"30s\", or `until_done`", { "type": ["number", "string"], "minimum": 0 },
        |node, report| (get_source_text(node, report) == Some("until_done")).then_some(Grace::UntilDone).or(read_duration(node).map(Grace::For));
    CacheAge, "`true`, `false`, or a maximum age above zero such as \"12h\"", { "type": ["boolean", "number", "string"], "exclusiveMinimum": 0 },
        |node, report| match node.kind {
            Kind::Bool(is_enabled) => Some(CacheAge(is_enabled.then_some(Duration::MAX))),
            _ => read_duration(node).filter(|age| !age.is_zero()).map(|age| CacheAge(Some(age))),
        };
    Quorum, "a count such as 3, or a share such as \"80%\"", { "type": ["integer", "string"], "minimum": 0 },
        |node, report| read_integer(node).map(Quorum::Count).or_else(|| parse_quorum(get_source_text(node, report)?));
}

/// Each number keeps the digits of its source text.
impl<'t> ReadNode<'t> for ExactJson {
    fn read_node(node: &'t Node<'t>, report: &mut Report<'t>) -> Option<Self> {
        Some(match &node.kind {
            Kind::Null => Self::Null,
            Kind::Bool(value) => Self::Bool(*value),
            Kind::Text(text) => (**text).into(),
            Kind::Number(parsed) => {
                let text = get_source_text(node, report).unwrap_or_default();
                let convert_parsed = || Some(Self::Number(parsed.as_ref()?.to_string().into()));
                parse_decimal(text).or_else(convert_parsed).unwrap_or_else(|| text.into())
            }
            Kind::List(_) => Vec::<Self>::read_node(node, report)?.into_iter().collect(),
            Kind::Map(_) => Self::Object(Table::read_node(node, report)?.into_map().into()),
        })
    }

    fn build_schema() -> Value {
        json!({})
    }
}

impl<'t, T: ReadNode<'t>> ReadNode<'t> for Located<T> {
    fn read_node(node: &'t Node<'t>, report: &mut Report<'t>) -> Option<Self> {
        Some(Self { offset: node.offset, value: T::read_node(node, report)? })
    }

    fn build_schema() -> Value {
        T::build_schema()
    }
}

impl<'t, T: ReadNode<'t>> ReadNode<'t> for Lazy<'t, T> {
    fn read_node(node: &'t Node<'t>, _: &mut Report<'t>) -> Option<Self> {
        Some(Self(node, PhantomData))
    }

    fn build_schema() -> Value {
        T::build_schema()
    }
}

impl<'t, T: ReadNode<'t>> Lazy<'t, T> {
    pub fn read_value(&self, report: &mut Report<'t>) -> Option<T> {
        T::read_node(self.0, report)
    }
}

/// A single scalar is read as a list of one item.
impl<'t, T: ReadNode<'t>> ReadNode<'t> for Vec<T> {
    fn read_node(node: &'t Node<'t>, report: &mut Report<'t>) -> Option<Self> {
        match &node.kind {
            Kind::List(items) => Some(items.iter().filter_map(|item| T::read_node(item, report)).collect()),
            Kind::Text(_) | Kind::Number(_) => T::read_node(node, report).map(|item| vec![item]),
            _ => report_mismatch("a list", node, report),
        }
    }

    fn build_schema() -> Value {
        let item = T::build_schema();
        let is_text = item == <&str>::build_schema();
        json!({ "type": if is_text { json!(["array", "string"]) } else { json!("array") }, "items": item })
    }
}

impl<'t, T: ReadNode<'t>> ReadNode<'t> for Table<'t, T> {
    fn read_node(node: &'t Node<'t>, report: &mut Report<'t>) -> Option<Self> {
        let Kind::Map(entries) = &node.kind else { return report_mismatch("a map", node, report) };
        let mut seen = HashSet::new();
        let read_entry = |(key, value): &'t (Node<'t>, Node<'t>)| {
            let key = Located::<&str>::read_node(key, report)?;
            if !seen.insert(key.value) {
                let message = format!("the key {} is repeated: remove one", quote_name(key.value));
                return report.reject(key.offset, message);
            }
            Some((key, T::read_node(value, report)?))
        };
        Some(Self(entries.iter().filter_map(read_entry).collect()))
    }

    fn build_schema() -> Value {
        json!({ "type": "object", "additionalProperties": T::build_schema() })
    }
}

impl Table<'_, ExactJson> {
    pub fn into_map(self) -> ParamMap {
        self.0.into_iter().map(|(key, value)| (key.value.to_owned(), value)).collect()
    }
}
