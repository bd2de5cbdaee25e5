//! Encodes and decodes the type-erased outputs of one type.

use std::any::{Any, TypeId};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::equality::{Equality, NO_EQUALITY};
use super::summary::{Summary, summarize_value};
use super::text::{decode_text, encode_text};
use super::value::Value;
use crate::model::journal::{Output, View};
use crate::model::{ExactJson, TaskError};

/// A longer output is stored without its JSON view.
const MAX_VIEW_BYTES: usize = 64 << 20;

/// Begins a collected list with exact numbers. Each item follows as a line of JSON, which is empty if
/// the item has no output.
const ITEMS_PREFIX: &str = "items:";

type CollectItems = fn(Vec<Option<Value>>) -> Value;
type CompareItems = fn(&dyn Any, &dyn Any, Equality) -> bool;

/// The encoder and decoder of one output type.
#[derive(Clone, Copy)]
pub struct Codec {
    pub to_json: fn(&Value) -> serde_json::Result<String>,
    /// Summarizes a value for a cache key, with its items if the flag is set. `None` if it cannot be serialized.
    pub summarize: fn(&Value, bool) -> Option<Summary>,
    /// Compares the result of one attempt: an item, if the output is a collected list.
    pub(super) equality: Equality,
    has_same_items: CompareItems,
    collect_items: CollectItems,
    encode: fn(&Self, &Value) -> Result<String, TaskError>,
    decode: fn(&Self, &str) -> Result<Value, TaskError>,
}

impl Codec {
    /// The codec of an output of type `O`, which `collect_items` builds from results of type `Item`.
    pub(super) fn new<O, Item: 'static>(collect_items: CollectItems, has_same_items: CompareItems) -> Self
    where
        O: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        Self {
            to_json: |value| match value.get_exact_json() {
                Some(json) => serde_json::to_string(json),
                None => serde_json::to_string(downcast::<O>(value)),
            },
            summarize: |value, has_items| match value.get_exact_json() {
                // This spares a program without a store the code for each output type.
                _ if const { !cfg!(feature = "journal") } => None,
                Some(json) => summarize_value(json, has_items),
                None => summarize_value(downcast::<O>(value), has_items),
            },
            equality: NO_EQUALITY,
            has_same_items,
            collect_items,
            encode: |codec, value| {
                let original = downcast::<O>(value);
                encode_text(original, &|copy| (codec.has_same_items)(original, copy, codec.equality))
            },
            decode: |codec, text| match (text.strip_prefix(Output::JSON), text.strip_prefix(ITEMS_PREFIX)) {
                (Some(json), _) if is_json_value::<O>() => Ok(Value::from_exact_json(json.parse()?)),
                (_, Some(lines)) if is_json_value::<Item>() && !is_json_value::<O>() => {
                    Ok((codec.collect_items)(decode_items(lines)?))
                }
                _ => decode_text::<O>(text).map(Value::new),
            },
        }
    }

    /// Encodes `value`. Fails if a resume would decode another value.
    pub fn encode_output(&self, value: &Value) -> Result<Output, TaskError> {
        let text = match value.get_exact_json() {
            Some(json) => encode_exact(value, json),
            None => (self.encode)(self, value)?,
        };
        let view = match text.len() {
            ..=MAX_VIEW_BYTES if text.starts_with(Output::JSON) => View::Text,
            ..=MAX_VIEW_BYTES => (self.to_json)(value).map_or(View::None, View::Separate),
            _ => View::None,
        };
        Ok(Output { text, view })
    }

    pub fn decode_output(&self, text: &str) -> Result<Value, TaskError> {
        (self.decode)(self, text)
    }
}

fn downcast<T: 'static>(value: &Value) -> &T {
    value.get().expect("`value` has the codec's type")
}

fn is_json_value<T: 'static>() -> bool {
    TypeId::of::<T>() == TypeId::of::<serde_json::Value>()
}

fn encode_exact(value: &Value, json: &ExactJson) -> String {
    let Some(items) = json.as_array().filter(|_| value.get::<serde_json::Value>().is_none()) else {
        return format!("{}{json}", Output::JSON);
    };
    let partial_list = value.get::<Vec<Option<serde_json::Value>>>();
    let lines = items.iter().enumerate().map(|(index, item)| match partial_list {
        Some(list) if list[index].is_none() => "\n".to_owned(),
        _ => format!("{item}\n"),
    });
    std::iter::once(ITEMS_PREFIX.to_owned()).chain(lines).collect()
}

fn decode_items(lines: &str) -> serde_json::Result<Vec<Option<Value>>> {
    let decode_line =
        |line: &str| (!line.is_empty()).then(|| line.parse().map(Value::from_exact_json)).transpose();
    lines.lines().map(decode_line).collect()
}
