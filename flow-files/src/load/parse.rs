//! Parses JSON and YAML into one tree type.

use std::cell::Cell;
use std::fmt;
use std::path::Path;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Number;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{MessageFormatter, NonFiniteFloatPolicy, Spanned, UserMessageFormatter};

use super::report::Report;
use super::tree::{Kind, MAX_DEPTH, MAX_VALUES, Node};
use crate::error::quote_name;

/// Maximum number of values that the aliases of one YAML file expand to.
const MAX_ALIASED: usize = 2_000_000;
/// Maximum number of values inside anchors. Aliases within anchors cause exponential growth.
const MAX_ANCHORED: usize = 100_000;

/// Parses the text of `report`: as JSON if `path` ends in `.json`, and otherwise as YAML.
pub(super) fn parse_document<'t>(
    path: &Path,
    has_encoding_errors: bool,
    report: &mut Report<'t>,
) -> Option<Node<'t>> {
    if has_encoding_errors {
        let offset = report.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        report.reject(offset, "this is not UTF-8: save the file in that encoding")
    } else if report.text.trim().is_empty() {
        report.reject(0, "the file is empty")
    } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        parse_json(report)
    } else {
        parse_yaml(report)
    }
}

pub(super) fn parse_json<'t>(report: &mut Report<'t>) -> Option<Node<'t>> {
    let cursor = Cursor { text: report.text.as_bytes(), offset: Cell::new(0), value_count: Cell::new(0) };
    let mut parser = serde_json::Deserializer::from_str(report.text);
    let tree = JsonSeed { cursor: &cursor, depth: 0 }.deserialize(&mut parser);
    let report_error = |error: serde_json::Error| {
        let message = error.to_string();
        let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
        let lines = report.text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let end = lines.map(str::len).sum::<usize>() + error.column();
        let offset = report.text.floor_char_boundary(end.saturating_sub(1));
        let word = report.text[offset..].split(char::is_whitespace).next().filter(|word| !word.is_empty());
        let location = word.map(|word| format!(", at {}", quote_name(word))).unwrap_or_default();
        report.add_problem(offset, format!("this is not valid JSON: {message}{location}"));
    };
    tree.and_then(|tree| parser.end().map(|()| tree)).map_err(report_error).ok()
}

fn build_yaml_options() -> serde_saphyr::Options {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = MAX_DEPTH;
    budget.max_nodes = MAX_VALUES;
    budget.max_events = 2 * MAX_VALUES;
    // Thousands of tasks may share one anchor, so only the expanded size is limited.
    budget.max_aliases = MAX_ALIASED;
    budget.max_merge_keys = MAX_ALIASED;
    budget.max_anchors = MAX_ANCHORED;
    budget.max_recorded_anchor_events = MAX_ANCHORED;
    budget.enforce_alias_anchor_ratio = false;
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = MAX_ALIASED;
    options.non_finite_float_policy = NonFiniteFloatPolicy::PassThrough;
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.reject_unsupported_tags = true;
    options.with_snippet = false;
    options.emit_comments = false;
    options
}

pub(super) fn parse_yaml<'t>(report: &mut Report<'t>) -> Option<Node<'t>> {
    let text = report.text;
    let report_error = |error: serde_saphyr::Error| {
        let offset = error.location().and_then(|location| {
            let span = location.span();
            let by_character = || Some(text.char_indices().nth(span.offset() as usize)?.0);
            span.byte_offset().map(|offset| offset as usize).or_else(by_character)
        });
        let message = match error.budget_breach() {
            Some(BudgetBreach::Depth { .. }) => {
                format!("the file is over the limit of {MAX_DEPTH} levels").into()
            }
            Some(BudgetBreach::RecordedAnchorEvents { .. }) => {
                format!("the anchors are over the limit of {MAX_ANCHORED} values").into()
            }
            Some(BudgetBreach::ScalarBytes { .. }) => "the aliases expand to too much text".into(),
            _ => UserMessageFormatter.format_message(&error),
        };
        // The parser detects a non-ASCII space on the next line at the latest.
        let offset = text.floor_char_boundary(offset.unwrap_or(0));
        let nearby = text[..offset].rsplit('\n').take(2).chain(text[offset..].lines().take(1));
        let space = nearby.flat_map(str::chars).find(|c| c.is_whitespace() && !c.is_ascii());
        let hint =
            space.map(|space| format!("; write a plain space for the U+{:04X} near here", u32::from(space)));
        report.add_problem(offset, format!("this is not valid YAML: {message}{}", hint.unwrap_or_default()));
    };
    serde_saphyr::from_str_with_options(text, build_yaml_options()).map_err(report_error).ok()
}

/// Follows serde_json through the text, since that parser does not expose its offset.
struct Cursor<'t> {
    text: &'t [u8],
    /// The end of the last token.
    offset: Cell<usize>,
    value_count: Cell<usize>,
}

impl Cursor<'_> {
    /// Returns the offset of the next value, and moves past its first token.
    fn advance(&self) -> usize {
        let is_delimiter =
            |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b',' | b':' | b']' | b'}');
        let start = self.offset.get()
            + self.text[self.offset.get()..].iter().take_while(|byte| is_delimiter(byte)).count();
        let rest = &self.text[start..];
        let len = match rest.first() {
            Some(b'[' | b'{') => 1,
            Some(b'"') => {
                let mut end = 1;
                while let Some(&byte) = rest.get(end).filter(|&&byte| byte != b'"') {
                    end += if byte == b'\\' { 2 } else { 1 };
                }
                rest.len().min(end + 1)
            }
            _ => rest.iter().take_while(|byte| !is_delimiter(byte)).count(),
        };
        self.offset.set(start + len);
        start
    }
}

/// Reads the values inside a list or a map.
trait NodeSeed: Copy + for<'de> DeserializeSeed<'de, Value = Node<'de>> {
    fn create_child(self) -> Self;
}

#[derive(Clone, Copy)]
struct JsonSeed<'c> {
    cursor: &'c Cursor<'c>,
    depth: usize,
}

impl NodeSeed for JsonSeed<'_> {
    fn create_child(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for JsonSeed<'_> {
    type Value = Node<'de>;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Node<'de>, D::Error> {
        let value_count = &self.cursor.value_count;
        value_count.update(|value_count| value_count + 1);
        if self.depth > MAX_DEPTH || value_count.get() > MAX_VALUES {
            let message = format!("the file is over the limit of {MAX_DEPTH} levels and {MAX_VALUES} values");
            return Err(de::Error::custom(message));
        }
        Ok(Node { offset: self.cursor.advance(), kind: parser.deserialize_any(KindVisitor(self))? })
    }
}

#[derive(Clone, Copy)]
struct YamlSeed;

impl NodeSeed for YamlSeed {
    fn create_child(self) -> Self {
        self
    }
}

impl<'de> DeserializeSeed<'de> for YamlSeed {
    type Value = Node<'de>;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Node<'de>, D::Error> {
        Node::deserialize(parser)
    }
}

impl<'de> Deserialize<'de> for Node<'de> {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        let Spanned { value: kind, defined, .. } = Spanned::deserialize(parser)?;
        Ok(Self { offset: defined.span().byte_offset().unwrap_or(0) as usize, kind })
    }
}

impl<'de> Deserialize<'de> for Kind<'de> {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_any(KindVisitor(YamlSeed))
    }
}

struct KindVisitor<F>(F);

macro_rules! scalars {
    ($($visit:ident($($value:tt: $type:ty)?) => $kind:expr;)*) => {$(
        fn $visit<E>(self $(, $value: $type)?) -> Result<Kind<'de>, E> {
            Ok($kind)
        }
    )*};
}

impl<'de, F: NodeSeed> Visitor<'de> for KindVisitor<F> {
    type Value = Kind<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number, a list or a map")
    }

    scalars! {
        visit_unit() => Kind::Null;
        visit_none() => Kind::Null;
        visit_bool(value: bool) => Kind::Bool(value);
        visit_i64(value: i64) => Kind::Number(Some(value.into()));
        visit_u64(value: u64) => Kind::Number(Some(value.into()));
        visit_i128(_: i128) => Kind::Number(None);
        visit_u128(_: u128) => Kind::Number(None);
        visit_f64(value: f64) => Kind::Number(Number::from_f64(value));
        visit_str(value: &str) => Kind::Text(value.to_owned().into());
        visit_borrowed_str(value: &'de str) => Kind::Text(value.into());
        visit_string(value: String) => Kind::Text(value.into());
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Kind<'de>, A::Error> {
        let items = std::iter::from_fn(|| list.next_element_seed(self.0.create_child()).transpose());
        items.collect::<Result<_, _>>().map(Kind::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Kind<'de>, A::Error> {
        let entries = std::iter::from_fn(|| {
            map.next_entry_seed(self.0.create_child(), self.0.create_child()).transpose()
        });
        entries.collect::<Result<_, _>>().map(Kind::Map)
    }
}
