//! The tree of a JSON or YAML file, which records the offset of each value.

use std::borrow::Cow;

use serde_json::Number;

pub(super) const MAX_DEPTH: usize = 64;
pub(super) const MAX_VALUES: usize = 10_000_000;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Node<'t> {
    /// In bytes from the start of the text.
    pub offset: usize,
    pub kind: Kind<'t>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind<'t> {
    Null,
    Bool(bool),
    /// `None` for a number that `serde_json` cannot represent, such as `.inf`.
    Number(Option<Number>),
    Text(Cow<'t, str>),
    List(Vec<Node<'t>>),
    Map(Vec<(Node<'t>, Node<'t>)>),
}

impl Node<'_> {
    /// Approximates the minimum size in bytes with all aliases expanded.
    pub fn estimate_size(&self) -> usize {
        1 + match &self.kind {
            Kind::Text(text) => text.len(),
            Kind::List(items) => items.iter().map(Self::estimate_size).sum(),
            Kind::Map(entries) => {
                entries.iter().map(|(key, value)| key.estimate_size() + value.estimate_size()).sum()
            }
            _ => 0,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    /// The id of a task, under either spelling.
    pub fn get_id(&self) -> Option<&Self> {
        self.get_field("id").or_else(|| self.get_field("task_id"))
    }

    /// The value of the key `name` in a task's `extras`.
    pub fn find_extra(&self, name: &str) -> Option<&Self> {
        self.get_field("extras").or_else(|| self.get_field("extra"))?.get_field(name)
    }

    /// The non-null value of the key `name`, if this node is a map.
    pub fn get_field(&self, name: &str) -> Option<&Self> {
        let Kind::Map(entries) = &self.kind else { return None };
        let entry = entries.iter().find(|(key, _)| key.as_text() == Some(name));
        entry.map(|(_, value)| value).filter(|value| !matches!(value.kind, Kind::Null))
    }
}
