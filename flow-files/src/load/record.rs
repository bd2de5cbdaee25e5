//! Macros that declare a record or a keyword enum, with its reader and its schema.

use serde_json::{Map, Value, json};

use super::read::{Located, ReadNode, report_mismatch};
use super::report::Report;
use super::tree::{Kind, Node};
use crate::error::{format_suggestion, quote_name};

/// A field's names, canonical name first, and whether the field is required.
pub(super) type Field = (&'static [&'static str], bool);

/// Finds each field's value. A null value counts as absent.
pub(super) fn find_values<'t, const N: usize>(
    fields: &[Field; N],
    find_field: fn(&str) -> Option<usize>,
    is_open: bool,
    node: &'t Node<'t>,
    report: &mut Report<'t>,
) -> Option<[Option<&'t Node<'t>>; N]> {
    let Kind::Map(entries) = &node.kind else { return report_mismatch("a map", node, report) };
    let mut keys = [None; N];
    let mut values = [None; N];
    for (key, value) in entries {
        let Some(Located { offset, value: key }) = Located::<&str>::read_node(key, report) else { continue };
        let Some(field) = find_field(key) else {
            if !is_open {
                let known = fields.iter().flat_map(|(names, _)| names.iter().copied());
                let message =
                    format_args!("unknown key {}; {}", quote_name(key), format_suggestion(key, known));
                report.add_problem(offset, message);
            }
            continue;
        };
        match keys[field].replace(key) {
            Some(first) if first == key => {
                report.add_problem(offset, format!("the key `{key}` is repeated: remove one"))
            }
            Some(first) => {
                report.add_problem(offset, format!("`{key}` and `{first}` are the same option: remove one"))
            }
            None => values[field] = Some(value).filter(|value| !matches!(value.kind, Kind::Null)),
        }
    }
    for (&(names, is_required), value) in fields.iter().zip(values) {
        if is_required && value.is_none() {
            report.add_problem(node.offset, format!("`{}` is missing", names[0]));
        }
    }
    Some(values)
}

pub(super) fn build_schema(is_open: bool, fields: Vec<(Field, &str, Value)>) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    let mut alternatives = Vec::new();
    for ((names, is_required), description, mut schema) in fields {
        schema["description"] = description.trim().into();
        properties.extend(names.iter().map(|&name| (name.to_owned(), schema.clone())));
        match names {
            _ if !is_required => {}
            [name] => required.push(name),
            _ => alternatives.push(
                json!({ "oneOf": names.iter().map(|name| json!({ "required": [name] })).collect::<Value>() }),
            ),
        }
    }
    let mut schema = json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": is_open });
    if !alternatives.is_empty() {
        schema["allOf"] = alternatives.into();
    }
    schema
}

/// Every field is an `Option`, even a `required` one, so that reading continues after a problem.
macro_rules! records {
    ($(
        $(#[doc = $about:literal])*
        $name:ident, open: $open:literal {
            $($(#[doc = $doc:literal])+ $field:ident $($key:literal)|+: $type:ty $(where $required:ident)?,)*
        }
    )*) => {$(
        $(#[doc = $about])*
        #[allow(dead_code, reason = "some fields are only checked")]
        pub(super) struct $name<'t> {
            pub node: &'t Node<'t>,
            $(pub $field: Option<$type>,)*
        }

        impl $name<'_> {
            pub const FIELDS: [record::Field; [$(stringify!($field)),*].len()] =
                [$(records!(@field $($key)+ $(, $required)?)),*];
        }

        impl<'t> ReadNode<'t> for $name<'t> {
            fn read_node(node: &'t Node<'t>, report: &mut Report<'t>) -> Option<Self> {
                // Comparisons with literals compile to a few instructions, unlike a search of `FIELDS`.
                let find_field = |key: &str| [$(matches!(key, $($key)|+)),*].iter().position(|&is_match| is_match);
                let [$($field),*] = record::find_values(&Self::FIELDS, find_field, $open, node, report)?;
                Some(Self { node, $($field: $field.and_then(|value| ReadNode::read_node(value, report)),)* })
            }

            fn build_schema() -> Value {
                record::build_schema($open, vec![$((records!(@field $($key)+ $(, $required)?), concat!($($doc),+), <$type>::build_schema())),*])
            }
        }
    )*};
    (@field $($key:literal)+) => { (&[$($key),+] as &[&str], false) };
    (@field $($key:literal)+, required) => { (&[$($key),+] as &[&str], true) };
}

pub(super) use records;

/// A type whose values are a fixed set of keywords.
pub(super) trait Keyword: Copy + 'static {
    const KEYWORDS: &[(&str, Self)];

    fn parse_keyword(text: &str) -> Option<Self> {
        Self::KEYWORDS.iter().find(|(keyword, _)| *keyword == text).map(|&(_, value)| value)
    }
}

impl<'t, T: Keyword> ReadNode<'t> for T {
    fn read_node(node: &'t Node<'t>, report: &mut Report<'t>) -> Option<Self> {
        let text = <&str>::read_node(node, report)?;
        let hint = format_suggestion(text, T::KEYWORDS.iter().map(|(keyword, _)| *keyword));
        T::parse_keyword(text)
            .or_else(|| report.reject(node.offset, format!("unknown value {}; {hint}", quote_name(text))))
    }

    fn build_schema() -> Value {
        json!({ "enum": T::KEYWORDS.iter().map(|(keyword, _)| *keyword).collect::<Value>() })
    }
}
