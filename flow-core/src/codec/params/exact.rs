//! Conversions between [`ParamsValue`] and [`ExactJson`].

use std::collections::BTreeMap;

use serde_json::Value;

use super::value::ParamsValue;
use crate::model::ExactJson;
use crate::model::journal::StoredParams;

impl ParamsValue {
    /// As `to_json(false)`, but a number keeps its digits.
    pub fn to_exact_json(&self) -> ExactJson {
        match self {
            Self::Exact(json) => json.clone(),
            Self::Unsigned(integer) => ExactJson::Number(integer.to_string().into()),
            Self::Signed(integer) => ExactJson::Number(integer.to_string().into()),
            Self::Sequence(elements) => elements.iter().map(Self::to_exact_json).collect(),
            Self::Map(entries) => {
                entries.iter().map(|(key, value)| (key.to_key(), value.to_exact_json())).collect()
            }
            other => (&other.to_json(false)).into(),
        }
    }
}

impl StoredParams {
    /// `view`, with each number as it was given.
    pub fn to_exact_json(&self) -> serde_json::Result<ExactJson> {
        ParamsValue::from_stored(self).map(|value| value.to_exact_json())
    }

    /// Replaces or adds `fields`, and keeps the other entries of the stored map.
    pub fn override_fields(&self, fields: &BTreeMap<String, ExactJson>) -> serde_json::Result<Self> {
        if fields.is_empty() {
            return Ok(self.clone());
        }
        let to_key = |name: &str| ParamsValue::Json(name.into());
        let stored = match ParamsValue::from_stored(self)? {
            ParamsValue::Exact(json) => ParamsValue::expand_exact(&json),
            other => other,
        };
        let mut entries = match stored {
            ParamsValue::Json(Value::Object(object)) => {
                object.into_iter().map(|(name, value)| (to_key(&name), ParamsValue::Json(value))).collect()
            }
            ParamsValue::Map(entries) => entries,
            _ => Vec::new(),
        };
        entries.retain(|(key, _)| !fields.contains_key(&key.to_key()));
        entries.extend(fields.iter().map(|(name, value)| (to_key(name), ParamsValue::expand_exact(value))));
        ParamsValue::Map(entries).to_stored()
    }
}

/// Whether `stored` equals `given`, but for floats where `given` has a number too long for a `Value`.
pub(super) fn is_rounded_view(stored: &Value, given: &Value) -> bool {
    match (stored, given) {
        (Value::Number(float), Value::String(digits)) => {
            digits.parse::<ExactJson>().is_ok_and(|json| json.to_value() == *given)
                && digits.parse().ok() == float.as_f64()
        }
        (Value::Array(stored), Value::Array(given)) => {
            stored.len() == given.len()
                && stored.iter().zip(given).all(|(stored, given)| is_rounded_view(stored, given))
        }
        (Value::Object(stored), Value::Object(given)) => {
            let has_field =
                |(key, stored)| given.get::<String>(key).is_some_and(|given| is_rounded_view(stored, given));
            stored.len() == given.len() && stored.iter().all(has_field)
        }
        _ => stored == given,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fingerprint_covers_the_text_of_the_value_view() {
        let json = r#"{"rate": 0.000002, "scale": 1.0, "id": 123456789012345678901234}"#.parse().unwrap();
        let view = json!({ "rate": 0.000002, "scale": 1.0, "id": "123456789012345678901234" });
        assert_eq!(ParamsValue::Exact(json).to_canonical_text(), ParamsValue::Json(view).to_canonical_text());
    }

    #[test]
    fn a_stored_float_matches_only_a_number_that_rounds_to_it() {
        let stored = json!({ "amounts": [12345678901234568.0, 1.5] });
        assert!(is_rounded_view(&stored, &json!({ "amounts": ["12345678901234567.89", 1.5] })));
        assert!(!is_rounded_view(&stored, &json!({ "amounts": ["12345678901234577.89", 1.5] })));
        assert!(!is_rounded_view(&stored, &json!({ "amounts": ["12345678901234567.89", "1.5"] })));
    }
}
