//! JSON whose numbers keep their source text.
//!
//! `serde_json::Value` holds a number in 64 bits. Its `arbitrary_precision` feature is not an option:
//! Cargo would enable it for the author's types too, and it breaks `flatten` and untagged enums.

use std::any::type_name;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer, ser};
use serde_json::value::RawValue;
use serde_json::{Number, Value};

/// The most significant digits that are needed to print an `f64`.
const MAX_FLOAT_DIGITS: usize = 17;
/// `serde_json::Value` deserializes an object with this key as the JSON text in the key's value.
const RAW_VALUE_KEY: &str = "$serde_json::private::RawValue";

/// A JSON document that is cheap to clone. `==` compares numbers by their text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ExactJson {
    #[default]
    Null,
    Bool(bool),
    /// Text in JSON's number syntax.
    Number(Arc<str>),
    // If a second `String` is visible, rustc prints `std::string::String` in authors' errors.
    #[doc(hidden)]
    String(Arc<str>),
    Array(Arc<[ExactJson]>),
    Object(Arc<BTreeMap<String, ExactJson>>),
}

impl ExactJson {
    /// The elements, if `self` is an array.
    pub fn as_array(&self) -> Option<&[Self]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The fields, if `self` is an object.
    pub fn as_object(&self) -> Option<&BTreeMap<String, Self>> {
        if let Self::Object(fields) = self { Some(fields) } else { None }
    }

    /// The view for Rust code, in which a number that `Value` would round is a string of its digits.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Number(text) => parse_lossless(text).map_or_else(|| Value::from(&**text), Value::Number),
            Self::String(text) => Value::from(&**text),
            Self::Array(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(fields) => fields.iter().map(|(key, value)| (key, value.to_value())).collect(),
        }
    }

    /// Whether parsing the document as a `Value` and printing that reproduces its text.
    pub fn fits_value(&self) -> bool {
        match self {
            Self::Number(text) => text.parse::<Number>().is_ok_and(|number| number.to_string() == **text),
            Self::Array(items) => items.iter().all(Self::fits_value),
            Self::Object(fields) => {
                !fields.contains_key(RAW_VALUE_KEY) && fields.values().all(Self::fits_value)
            }
            _ => true,
        }
    }
}

/// `None` if `text` is an integer outside 64 bits, or a decimal that an `f64` would round.
fn parse_lossless(text: &str) -> Option<Number> {
    let get_significant_digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    let number: Number = text.parse().ok()?;
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else { return Some(number) };
    let digits = get_significant_digits(text);
    let Some(precision) = digits.len().checked_sub(1) else { return Some(number) };
    let is_lossless = text.contains(['.', 'e', 'E'])
        && digits.len() <= MAX_FLOAT_DIGITS
        && [number.to_string(), format!("{float:.precision$e}")]
            .iter()
            .any(|printed| get_significant_digits(printed) == digits);
    is_lossless.then_some(number)
}

/// JSON text gets each number verbatim. Any other format gets [`ExactJson::to_value`].
impl Serialize for ExactJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            // Other serializers would write a `RawValue` as a struct, and serde cannot query the format.
            Self::Number(text)
                if type_name::<(S::Ok, S::Error)>() == type_name::<((), serde_json::Error)>() =>
            {
                serde_json::from_str::<&RawValue>(text).map_err(ser::Error::custom)?.serialize(serializer)
            }
            Self::Number(_) => self.to_value().serialize(serializer),
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => serializer.collect_seq(items.iter()),
            Self::Object(fields) => serializer.collect_map(fields.iter()),
        }
    }
}

impl fmt::Display for ExactJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl From<&Value> for ExactJson {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Number(number) => Self::Number(number.to_string().into()),
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => items.iter().map(Self::from).collect(),
            Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value.into())).collect(),
        }
    }
}

impl From<&str> for ExactJson {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl FromIterator<Self> for ExactJson {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        Self::Array(items.into_iter().collect())
    }
}

impl FromIterator<(String, Self)> for ExactJson {
    fn from_iter<I: IntoIterator<Item = (String, Self)>>(fields: I) -> Self {
        Self::Object(Arc::new(fields.into_iter().collect()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_has_a_string_only_for_a_number_that_it_would_round() {
        for text in ["1.10", "0.000002", "0.10000000000000001", "-0", "0.0", "1E3", "18446744073709551615"] {
            assert!(text.parse::<ExactJson>().unwrap().to_value().is_number(), "{text}");
        }
        for text in ["18446744073709551616", "12345678901234567.89", "9007199254740993.0", "1e400", "1e-400"]
        {
            assert_eq!(text.parse::<ExactJson>().unwrap().to_value(), json!(text));
        }
    }

    #[test]
    fn every_float_is_a_number_in_a_value() {
        let mut random = fastrand::Rng::with_seed(1);
        for float in (0..5_000).map(|_| f64::from_bits(random.u64(..))).filter(|float| float.is_finite()) {
            assert_eq!(ExactJson::from(&json!(float)).to_value(), json!(float));
        }
    }

    #[test]
    fn the_depth_limit_is_that_of_serde_json() {
        for depth in [127, 128, 10_000] {
            let text = "[".repeat(depth) + &"]".repeat(depth);
            assert_eq!(text.parse::<ExactJson>().is_ok(), text.parse::<Value>().is_ok(), "{depth}");
        }
    }
}
