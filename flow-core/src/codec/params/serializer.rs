//! Converts any `Serialize` type to a [`ParamsValue`].

use std::any::type_name;

use serde::ser::{self, Serialize, SerializeMap, Serializer};
use serde_json::{Error, Result, Value};

use super::value::ParamsValue::{self, Json};

type Name = &'static str;

#[derive(Clone, Copy)]
pub(super) struct ParamsSerializer;

fn build_sequence(elements: Vec<ParamsValue>) -> ParamsValue {
    if elements.iter().all(|element| matches!(element, Json(_))) {
        Json(elements.iter().map(|element| element.to_json(false)).collect())
    } else {
        ParamsValue::Sequence(elements)
    }
}

/// A JSON object may sort its keys. With `is_ordered`, the result is one only if the order survives.
fn build_map(entries: Vec<(ParamsValue, ParamsValue)>, is_ordered: bool) -> ParamsValue {
    let json_entries = entries.iter().map(|entry| match entry {
        (Json(Value::String(key)), Json(value)) => Some((key, value)),
        _ => None,
    });
    match json_entries.collect::<Option<Vec<_>>>() {
        Some(pairs) if !is_ordered || pairs.is_sorted_by_key(|(key, _)| *key) => {
            Json(pairs.into_iter().map(|(key, value)| (key, value.clone())).collect())
        }
        _ => ParamsValue::Map(entries),
    }
}

fn wrap_in_variant(variant: Name, value: ParamsValue) -> ParamsValue {
    build_map(vec![(Json(variant.into()), value)], false)
}

/// The string that JSON makes of a map key, if it accepts the key's type.
fn to_json_key<T: Serialize + ?Sized>(key: &T) -> Option<ParamsValue> {
    let mut map = serde_json::value::Serializer.serialize_map(None).ok()?;
    map.serialize_entry(key, &()).ok()?;
    Some(Json(map.end().ok()?.as_object()?.keys().next()?.as_str().into()))
}

macro_rules! scalars {
    ($($method:ident: $type:ty),* => |$value:ident| $convert:expr) => {$(
        fn $method(self, $value: $type) -> Result<ParamsValue> {
            Ok($convert)
        }
    )*};
}

macro_rules! compounds {
    ($($method:ident($($argument:tt: $type:ty),*) => $type_name:expr, $variant:expr;)*) => {$(
        fn $method(self, $($argument: $type),*) -> Result<Compound> {
            Ok(Compound { type_name: $type_name, variant: $variant, keys: Vec::new(), values: Vec::new() })
        }
    )*};
}

impl Serializer for ParamsSerializer {
    type Ok = ParamsValue;
    type Error = Error;
    type SerializeSeq = Compound;
    type SerializeTuple = Compound;
    type SerializeTupleStruct = Compound;
    type SerializeTupleVariant = Compound;
    type SerializeMap = Compound;
    type SerializeStruct = Compound;
    type SerializeStructVariant = Compound;

    scalars! {
        serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64,
        serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64,
        serialize_bool: bool, serialize_char: char, serialize_str: &str, serialize_bytes: &[u8]
        => |value| Json(serde_json::to_value(value)?)
    }
    scalars! {
        serialize_f32: f32, serialize_f64: f64 => |float| match float.is_finite() {
            true => Json(float.into()),
            false => ParamsValue::Float(f64::to_bits(Into::into(float))),
        }
    }
    scalars! { serialize_unit_struct: Name => |_name| Json(Value::Null) }
    scalars! {
        serialize_u128: u128 => |integer| serde_json::to_value(integer).map_or(ParamsValue::Unsigned(integer), Json)
    }
    scalars! {
        serialize_i128: i128 => |integer| serde_json::to_value(integer).map_or_else(
            |_| u128::try_from(integer).map_or(ParamsValue::Signed(integer), ParamsValue::Unsigned),
            Json,
        )
    }
    compounds! {
        serialize_seq(_len: Option<usize>) => "", None;
        serialize_tuple(_len: usize) => "", None;
        serialize_map(_len: Option<usize>) => "", None;
        serialize_struct(name: Name, _len: usize) => name, None;
        serialize_tuple_struct(name: Name, _len: usize) => name, None;
        serialize_tuple_variant(name: Name, _index: u32, variant: Name, _len: usize) => name, Some(variant);
        serialize_struct_variant(name: Name, _index: u32, variant: Name, _len: usize) => name, Some(variant);
    }

    fn serialize_none(self) -> Result<ParamsValue> {
        Ok(Json(Value::Null))
    }

    fn serialize_unit(self) -> Result<ParamsValue> {
        Ok(Json(Value::Null))
    }

    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Result<ParamsValue> {
        Ok(Json(variant.into()))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<ParamsValue> {
        match value.serialize(self)? {
            inner @ (Json(Value::Null) | ParamsValue::Some(_)) => Ok(ParamsValue::Some(Box::new(inner))),
            inner => Ok(inner),
        }
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Result<ParamsValue> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: Name, _: u32, variant: Name, value: &T) -> Result<ParamsValue>
    where
        T: Serialize + ?Sized,
    {
        Ok(wrap_in_variant(variant, value.serialize(self)?))
    }

    /// Sorts the elements of an unordered collection. serde's data model has no set, so only the
    /// collection's type name identifies one.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, collection: I) -> Result<ParamsValue> {
        let mut elements: Vec<_> =
            collection.into_iter().map(|element| element.serialize(self)).collect::<Result<_>>()?;
        let path = type_name::<I>().split('<').next().unwrap_or_default();
        if path.ends_with("::HashSet") || path.ends_with("::BinaryHeap") {
            elements.sort_by_cached_key(ParamsValue::to_canonical_text);
        }
        Ok(build_sequence(elements))
    }
}

/// An unfinished sequence, map or struct.
pub(super) struct Compound {
    type_name: Name,
    variant: Option<Name>,
    keys: Vec<ParamsValue>,
    values: Vec<ParamsValue>,
}

impl Compound {
    fn push_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.values.push(value.serialize(ParamsSerializer)?);
        Ok(())
    }

    fn finish_compound(
        self,
        build: fn(Vec<ParamsValue>, Vec<ParamsValue>) -> ParamsValue,
    ) -> Result<ParamsValue> {
        let value = build(self.keys, self.values);
        match self.variant {
            Some(variant) => Ok(wrap_in_variant(variant, value)),
            // A `RawValue`, or a number under `arbitrary_precision`, is a struct that only serde_json interprets.
            None if self.type_name.starts_with("$serde_json::") => {
                serde_json::from_value(value.to_json(false)).map(Json)
            }
            None => Ok(value),
        }
    }
}

macro_rules! compound_traits {
    ($($trait:ident::$method:ident($($field:ident)?)),* => $build:expr) => {$(
        impl ser::$trait for Compound {
            type Ok = ParamsValue;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Result<()> {
                $(self.keys.push(Json($field.into()));)?
                self.push_value(value)
            }

            fn end(self) -> Result<ParamsValue> {
                self.finish_compound($build)
            }
        }
    )*};
}

compound_traits! {
    SerializeSeq::serialize_element(), SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(), SerializeTupleVariant::serialize_field()
    => |_, values| build_sequence(values)
}
compound_traits! {
    SerializeStruct::serialize_field(field), SerializeStructVariant::serialize_field(field)
    => |keys, values| build_map(keys.into_iter().zip(values).collect(), false)
}

impl SerializeMap for Compound {
    type Ok = ParamsValue;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.keys.push(to_json_key(key).map_or_else(|| key.serialize(ParamsSerializer), Ok)?);
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.push_value(value)
    }

    fn end(self) -> Result<ParamsValue> {
        self.finish_compound(|keys, values| build_map(keys.into_iter().zip(values).collect(), true))
    }
}
