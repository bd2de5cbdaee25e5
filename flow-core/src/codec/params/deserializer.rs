//! Converts a [`ParamsValue`] to any `Deserialize` type, with the conversions that JSON allows.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::{fmt, ptr};

use serde::de::value::{MapAccessDeserializer, SeqDeserializer};
use serde::de::{
    Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess,
    Visitor,
};
use serde_json::{Error, Result, Value, json};

use super::value::ParamsValue;
use crate::model::ExactJson;

type Name = &'static str;
pub(super) type Entry = (ParamsValue, ParamsValue);

/// What one conversion did with a tree.
#[derive(Default)]
pub(super) struct ReadLog<'a> {
    /// The entries of each map that was read as a struct, with the struct's field names.
    pub structs: Vec<(&'a [Entry], &'static [Name])>,
    /// The address of each map value that the type did not ignore.
    pub read_values: BTreeSet<*const ParamsValue>,
    /// Whether the conversion failed inside a map entry, as opposed to lacking a field of the root.
    pub has_entry_error: bool,
}

/// Converts `tree`, which must come from `ParamsValue::expand_containers`.
pub(super) fn read_tree<T: DeserializeOwned>(tree: &ParamsValue) -> (Result<T>, ReadLog<'_>) {
    let log = RefCell::default();
    let result = T::deserialize(Reader { value: tree, log: &log });
    (result, log.into_inner())
}

impl ParamsValue {
    pub fn decode<T: DeserializeOwned + 'static>(&self) -> Result<T> {
        if TypeId::of::<T>() == TypeId::of::<ExactJson>() {
            let json: Box<dyn Any> = Box::new(self.to_exact_json());
            return Ok(*json.downcast().expect("`T` is `ExactJson`"));
        }
        // A `T` with fewer levels of `Option` than the given type reads `Some(None)` as `null`.
        let read = |flattens_options| read_tree(&self.expand_containers(flattens_options)).0;
        read(false).or_else(|error| read(true).or(Err(error)))
    }
}

#[derive(Clone, Copy)]
struct Reader<'a, 'l> {
    value: &'a ParamsValue,
    log: &'l RefCell<ReadLog<'a>>,
}

impl<'a, 'l> Reader<'a, 'l> {
    fn with_value(self, value: &'a ParamsValue) -> Self {
        Self { value, ..self }
    }

    fn read_entries(self, entries: &'a [Entry]) -> EntryReader<'a, 'l> {
        EntryReader { map: self, remaining: entries.iter(), current: None }
    }
}

/// serde_json reads the `Json` scalars. Any other variant describes itself, whatever the type hint.
macro_rules! forward_hints {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            match self.value {
                ParamsValue::Json(json) => json.clone().$method($($argument,)* visitor),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

/// These types parse an `Exact` number from its text, since its `Value` may be a string.
macro_rules! forward_wide_numbers {
    ($($method:ident $(after $check:ident)?),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            $($check(self)?;)?
            match self.value {
                ParamsValue::Json(json) => json.clone().$method(visitor),
                ParamsValue::Exact(json) => serde_json::Deserializer::from_reader(json.to_string().as_bytes()).$method(visitor),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

/// serde converts to `f32` with `as`, which overflows to an infinity.
fn check_f32_range(reader: Reader<'_, '_>) -> Result<()> {
    match f64::deserialize(reader) {
        Ok(number) if number.is_finite() && (number as f32).is_infinite() => {
            Err(Error::custom(format!("{number:e} is out of range for an `f32`")))
        }
        _ => Ok(()),
    }
}

impl<'de> Deserializer<'de> for Reader<'_, '_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            ParamsValue::Json(json) => json.clone().deserialize_any(visitor),
            ParamsValue::Exact(json) => json.to_value().deserialize_any(visitor),
            ParamsValue::Some(inner) => visitor.visit_some(self.with_value(inner)),
            ParamsValue::Float(bits) => visitor.visit_f64(f64::from_bits(*bits)),
            ParamsValue::Unsigned(integer) => visitor.visit_u128(*integer),
            ParamsValue::Signed(integer) => visitor.visit_i128(*integer),
            ParamsValue::Sequence(elements) => {
                SeqDeserializer::new(elements.iter().map(|element| self.with_value(element)))
                    .deserialize_any(visitor)
            }
            ParamsValue::Map(entries) => visitor.visit_map(self.read_entries(entries)),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            ParamsValue::Json(Value::Null) => visitor.visit_none(),
            ParamsValue::Some(inner) => visitor.visit_some(self.with_value(inner)),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: Name, visitor: V) -> Result<V::Value> {
        // Only serde_json can produce a `RawValue`.
        if name.starts_with("$serde_json::") {
            return self.value.to_json(false).deserialize_newtype_struct(name, visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: Name,
        fields: &'static [Name],
        visitor: V,
    ) -> Result<V::Value> {
        if let ParamsValue::Map(entries) = self.value {
            self.log.borrow_mut().structs.push((entries, fields));
        }
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: Name,
        variants: &'static [Name],
        visitor: V,
    ) -> Result<V::Value> {
        match self.value {
            ParamsValue::Json(json) => json.clone().deserialize_enum(name, variants, visitor),
            ParamsValue::Map(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.read_entries(entries)))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.log.borrow_mut().read_values.remove(&ptr::from_ref(self.value));
        visitor.visit_unit()
    }

    forward_wide_numbers!(deserialize_i128, deserialize_u128, deserialize_f64, deserialize_f32 after check_f32_range);
    forward_hints! {
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        deserialize_bool() deserialize_char()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_unit() deserialize_seq() deserialize_map() deserialize_identifier()
        deserialize_unit_struct(name: Name) deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: Name, len: usize)
    }
}

impl IntoDeserializer<'_, Error> for Reader<'_, '_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct EntryReader<'a, 'l> {
    map: Reader<'a, 'l>,
    remaining: std::slice::Iter<'a, Entry>,
    current: Option<&'a Entry>,
}

impl EntryReader<'_, '_> {
    fn locate_error(&self, key: &ParamsValue, error: &Error) -> Error {
        self.map.log.borrow_mut().has_entry_error = true;
        Error::custom(format!("`{}`: {error}", key.to_key()))
    }
}

impl<'de> MapAccess<'de> for EntryReader<'_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.current = self.remaining.next();
        let Some((key, _)) = self.current else { return Ok(None) };
        let result = match key {
            // serde_json parses a string as a number or a boolean only where it is an object's key.
            ParamsValue::Json(Value::String(text)) => json!({ text: null }).deserialize_map(KeyVisitor(seed)),
            _ => seed.deserialize(self.map.with_value(key)).map(Some),
        };
        result.map_err(|error| self.locate_error(key, &error))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let (key, value) = self.current.ok_or_else(|| Error::custom("a value was read before its key"))?;
        self.map.log.borrow_mut().read_values.insert(value);
        seed.deserialize(self.map.with_value(value)).map_err(|error| self.locate_error(key, &error))
    }
}

/// Reads the first key of a map.
struct KeyVisitor<S>(S);

impl<'de, S: DeserializeSeed<'de>> Visitor<'de> for KeyVisitor<S> {
    type Value = Option<S::Value>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
        map.next_key_seed(self.0)
    }
}
