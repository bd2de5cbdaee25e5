//! Parses [`ExactJson`]. serde_json parses the structure with each number replaced by `0`, because
//! its visitors receive only 64 bits of a number.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::exact_json::ExactJson;

impl FromStr for ExactJson {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> serde_json::Result<Self> {
        let (skeleton, numbers) = extract_numbers(text);
        let mut parser = serde_json::Deserializer::from_slice(&skeleton);
        let json = TreeBuilder { numbers: numbers.into_iter() }.deserialize(&mut parser)?;
        parser.end().map(|()| json)
    }
}

/// Works only with the deserializers of `serde_json`.
impl<'de> Deserialize<'de> for ExactJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer)?.get().parse().map_err(de::Error::custom)
    }
}

/// Returns `text` with each valid number replaced by `0`, and those numbers in order. Padding
/// preserves the columns in error messages.
fn extract_numbers(text: &str) -> (Vec<u8>, Vec<&str>) {
    let mut skeleton = text.as_bytes().to_vec();
    let mut numbers = Vec::new();
    let mut is_in_string = false;
    let mut index = 0;
    while let Some(&byte) = skeleton.get(index) {
        let mut length = 1;
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => length = 2,
            b'-' | b'0'..=b'9' if !is_in_string => {
                length =
                    skeleton[index..].iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                let token = &text[index..index + length];
                if serde_json::from_str::<IgnoredAny>(token).is_ok() {
                    numbers.push(token);
                    skeleton[index..index + length].fill(b' ');
                    skeleton[index] = b'0';
                }
            }
            _ => {}
        }
        index += length;
    }
    (skeleton, numbers)
}

struct TreeBuilder<'t> {
    /// The numbers that the parser has yet to reach.
    numbers: std::vec::IntoIter<&'t str>,
}

impl<'de> DeserializeSeed<'de> for &mut TreeBuilder<'_> {
    type Value = ExactJson;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<ExactJson, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut TreeBuilder<'_> {
    type Value = ExactJson;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<ExactJson, E> {
        Ok(ExactJson::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<ExactJson, E> {
        Ok(ExactJson::Bool(value))
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<ExactJson, E> {
        self.numbers
            .next()
            .map(|text| ExactJson::Number(text.into()))
            .ok_or_else(|| E::custom("invalid number"))
    }

    fn visit_str<E>(self, text: &str) -> Result<ExactJson, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<ExactJson, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(&mut *self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<ExactJson, A::Error> {
        let mut fields = BTreeMap::new();
        while let Some(key) = entries.next_key()? {
            fields.insert(key, entries.next_value_seed(&mut *self)?);
        }
        Ok(ExactJson::Object(fields.into()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn random_text_parses_as_serde_json_parses_it() {
        let tokens =
            ["[", "]", ",", "{\"1\":", "}", "\"", "\\", "é", "-", "0", "12", ".5", "e1", " ", "true"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let text: String =
                (0..random.usize(1..6)).map(|_| tokens[random.usize(..tokens.len())]).collect();
            let reprinted = text.parse::<ExactJson>().map(|json| json.to_string());
            let actual = reprinted.and_then(|text| text.parse::<Value>());
            assert_eq!(actual.ok(), text.parse::<Value>().ok(), "{text}");
        }
    }
}
