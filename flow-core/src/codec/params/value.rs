//! JSON, extended with the values that JSON loses.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::ExactJson;
use crate::model::journal::StoredParams;

/// Stores hold the serialized form, so the variants must not change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ParamsValue {
    /// A subtree that JSON represents exactly.
    Json(Value),
    /// `Some` around a value that JSON writes as `null`. Any other `Some` is implicit.
    Some(Box<Self>),
    /// The bits of an infinity or NaN.
    Float(u64),
    /// An integer above `u64::MAX`.
    Unsigned(u128),
    /// An integer below `i64::MIN`.
    Signed(i128),
    Sequence(Vec<Self>),
    /// In serialization order. A key is a string wherever JSON makes it one.
    Map(Vec<(Self, Self)>),
    /// JSON whose numbers keep their text.
    Exact(ExactJson),
}

impl ParamsValue {
    pub fn to_stored(&self) -> serde_json::Result<StoredParams> {
        let lossless = (!matches!(self, Self::Json(_))).then_some(self);
        let stored =
            StoredParams { view: self.to_json(false), exact: Some(serde_json::to_string(&lossless)?) };
        // JSON is written to any depth, and read only to a limit.
        serde_json::from_str::<Value>(&stored.view.to_string())?;
        Self::from_stored(&stored)?;
        Ok(stored)
    }

    pub fn from_stored(stored: &StoredParams) -> serde_json::Result<Self> {
        let lossless: Option<Self> = serde_json::from_str(stored.exact.as_deref().unwrap_or("null"))?;
        Ok(lossless.unwrap_or_else(|| Self::Json(stored.view.clone())))
    }

    /// A tree in which `Exact` holds only the numbers that a `Value` cannot reproduce.
    pub fn expand_exact(json: &ExactJson) -> Self {
        match json {
            _ if json.fits_value() => Self::Json(json.to_value()),
            ExactJson::Array(items) => Self::Sequence(items.iter().map(Self::expand_exact).collect()),
            ExactJson::Object(fields) => Self::Map(
                fields
                    .iter()
                    .map(|(key, value)| (Self::Json(json!(key)), Self::expand_exact(value)))
                    .collect(),
            ),
            number => Self::Exact(number.clone()),
        }
    }

    /// Returns an equal tree whose `Json` and `Exact` nodes are all scalars. With `flattens_options`,
    /// `Some(None)` becomes `null`.
    pub(super) fn expand_containers(&self, flattens_options: bool) -> Self {
        let expand = |value: &Self| value.expand_containers(flattens_options);
        let expand_json = |json: &Value| expand(&Self::Json(json.clone()));
        match self {
            Self::Json(Value::Array(elements)) => Self::Sequence(elements.iter().map(expand_json).collect()),
            Self::Json(Value::Object(fields)) => Self::Map(
                fields.iter().map(|(key, json)| (Self::Json(json!(key)), expand_json(json))).collect(),
            ),
            Self::Exact(json) => match Self::expand_exact(json) {
                number @ Self::Exact(_) => number,
                other => expand(&other),
            },
            Self::Some(_) if flattens_options => Self::Json(Value::Null),
            Self::Sequence(elements) => Self::Sequence(elements.iter().map(expand).collect()),
            Self::Map(entries) => Self::Map(
                entries.iter().map(|(key, value)| (key.expand_containers(false), expand(value))).collect(),
            ),
            scalar => scalar.clone(),
        }
    }

    /// Equal for equal params, in any map order. Fingerprints hash this text, so it must not change.
    pub fn to_canonical_text(&self) -> String {
        let mut json = self.to_json(true);
        json.sort_all_objects();
        json.to_string()
    }

    /// With `is_tagged`, a value that JSON lacks becomes an object that identifies it. Otherwise the value is approximated.
    pub fn to_json(&self, is_tagged: bool) -> Value {
        let tag = |name: &str, value: Value| if is_tagged { json!({ name: value }) } else { value };
        match self {
            Self::Json(json) => json.clone(),
            Self::Some(inner) => tag("$some", inner.to_json(is_tagged)),
            Self::Float(bits) if is_tagged => json!({ "$float": f64::from_bits(*bits).to_string() }),
            Self::Float(_) => Value::Null,
            Self::Unsigned(integer) => tag("$integer", integer.to_string().into()),
            Self::Signed(integer) => tag("$integer", integer.to_string().into()),
            Self::Sequence(elements) => elements.iter().map(|element| element.to_json(is_tagged)).collect(),
            Self::Map(entries) => {
                entries.iter().map(|(key, value)| (key.to_key(), value.to_json(is_tagged))).collect()
            }
            Self::Exact(json) if is_tagged => to_tagged_value(json),
            Self::Exact(json) => json.to_value(),
        }
    }

    pub(super) fn to_key(&self) -> String {
        match self {
            Self::Json(Value::String(text)) => text.clone(),
            other => other.to_canonical_text(),
        }
    }
}

/// The fingerprint input: the `Value` view, plus the trailing zeros that distinguish `1.10` from `1.1`.
fn to_tagged_value(json: &ExactJson) -> Value {
    match json {
        ExactJson::Number(text) if !json.fits_value() && text.contains('.') && text.ends_with('0') => {
            json!({ "$number": &**text })
        }
        ExactJson::Array(items) => items.iter().map(to_tagged_value).collect(),
        ExactJson::Object(fields) => {
            fields.iter().map(|(key, value)| (key, to_tagged_value(value))).collect()
        }
        other => other.to_value(),
    }
}
