//! Hashes a value's serde representation, types included, to compare the value with its decoded copy.
//!
//! Hashing allocates nothing; building and comparing two trees would cost more than the encoding.

use std::fmt::Error;

use serde::ser::{self, Serialize};

use crate::graph::validate::hash;

/// More levels than `serde_json` reads, counting a `Some` or a newtype around each.
const MAX_DEPTH: u32 = 400;

/// `None` if `value` cannot be serialized, or is nested too deeply.
/// serde represents a set as a sequence, so equal sets have equal digests only without `is_ordered`.
pub(super) fn compute_digest(value: &impl Serialize, is_ordered: bool) -> Option<u64> {
    value.serialize(Digest { hash: 0, depth: 0, key_hash: 0, is_ordered }).ok()
}

#[derive(Clone, Copy)]
struct Digest {
    hash: u64,
    depth: u32,
    /// In a map, the hash of the latest key.
    key_hash: u64,
    /// Whether the order of a sequence's elements affects the hash.
    is_ordered: bool,
}

impl Digest {
    #[inline]
    fn add_bytes(self, bytes: &[u8]) -> Self {
        Self { hash: hash(self.hash, bytes), ..self }
    }

    /// Continues the hash over `value`, one level deeper.
    #[inline]
    fn add_child<T: Serialize + ?Sized>(self, value: &T) -> Result<u64, Error> {
        if self.depth == MAX_DEPTH {
            return Err(Error);
        }
        value.serialize(Self { depth: self.depth + 1, ..self })
    }
}

/// Mixes in the name of `$method`, so that `Some(1)` differs from `1`, and `1_u8` from `1_i64`.
macro_rules! add_kind {
    ($digest:ident, $method:ident) => {
        Digest { hash: $digest.hash ^ const { hash(0, stringify!($method).as_bytes()) }, ..$digest }
    };
}

macro_rules! scalars {
    ($($method:ident($($argument:tt: $type:ty),*) => $bytes:expr;)*) => {$(
        #[inline]
        fn $method(self, $($argument: $type),*) -> Result<u64, Error> {
            Ok(add_kind!(self, $method).add_bytes($bytes).hash)
        }
    )*};
    ($($method:ident: $number:ty),*) => {
        scalars!($($method(number: $number) => &number.to_le_bytes();)*);
    };
}

macro_rules! compounds {
    ($($method:ident($($argument:tt: $type:ty),*) => $name:expr;)*) => {$(
        #[inline]
        fn $method(self, $($argument: $type),*) -> Result<Self, Error> {
            Ok(add_kind!(self, $method).add_bytes($name.as_bytes()))
        }
    )*};
}

type Name = &'static str;

impl ser::Serializer for Digest {
    type Ok = u64;
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    scalars!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64, serialize_i128: i128);
    scalars!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64, serialize_u128: u128);
    scalars! {
        // Text does not keep the payload bits of a NaN.
        serialize_f32(number: f32) => &if number.is_nan() { f32::NAN } else { number }.to_le_bytes();
        serialize_f64(number: f64) => &if number.is_nan() { f64::NAN } else { number }.to_le_bytes();
        serialize_bool(flag: bool) => &[flag.into()];
        serialize_char(character: char) => &u32::from(character).to_le_bytes();
        serialize_str(text: &str) => text.as_bytes();
        serialize_bytes(bytes: &[u8]) => bytes;
        serialize_none() => &[];
        serialize_unit() => &[];
        serialize_unit_struct(name: Name) => name.as_bytes();
        serialize_unit_variant(_name: Name, _index: u32, variant: Name) => variant.as_bytes();
    }
    compounds! {
        serialize_seq(_len: Option<usize>) => "";
        serialize_tuple(_len: usize) => "";
        serialize_map(_len: Option<usize>) => "";
        serialize_struct(name: Name, _len: usize) => name;
        serialize_tuple_struct(name: Name, _len: usize) => name;
        serialize_tuple_variant(_name: Name, _index: u32, variant: Name, _len: usize) => variant;
        serialize_struct_variant(_name: Name, _index: u32, variant: Name, _len: usize) => variant;
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<u64, Error> {
        add_kind!(self, serialize_some).add_bytes(&[]).add_child(value)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Result<u64, Error> {
        add_kind!(self, serialize_newtype_struct).add_bytes(name.as_bytes()).add_child(value)
    }

    fn serialize_newtype_variant<T>(self, _: Name, _: u32, variant: Name, value: &T) -> Result<u64, Error>
    where
        T: Serialize + ?Sized,
    {
        add_kind!(self, serialize_newtype_variant).add_bytes(variant.as_bytes()).add_child(value)
    }
}

macro_rules! compound_traits {
    ($($trait:ident::$method:ident($($field:ident)?);)*) => {$(
        impl ser::$trait for Digest {
            type Ok = u64;
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Result<(), Error> {
                self.hash = self$(.add_bytes($field.as_bytes()))?.add_child(value)?;
                Ok(())
            }

            fn end(self) -> Result<u64, Error> {
                Ok(add_kind!(self, end).add_bytes(&[]).hash)
            }
        }
    )*};
}

compound_traits! {
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(field);
    SerializeStructVariant::serialize_field(field);
}

impl ser::SerializeSeq for Digest {
    type Ok = u64;
    type Error = Error;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.hash = match self.is_ordered {
            true => self.add_child(value)?,
            false => self.hash.wrapping_add(Self { hash: 0, ..*self }.add_child(value)?),
        };
        Ok(())
    }

    fn end(self) -> Result<u64, Error> {
        Ok(add_kind!(self, end).add_bytes(&[]).hash)
    }
}

/// A hash map decodes in another order, so the entries are hashed separately and summed.
impl ser::SerializeMap for Digest {
    type Ok = u64;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.key_hash = Self { hash: 0, ..*self }.add_child(key)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.hash = self.hash.wrapping_add(Self { hash: self.key_hash, ..*self }.add_child(value)?);
        Ok(())
    }

    fn end(self) -> Result<u64, Error> {
        Ok(add_kind!(self, end).add_bytes(&[]).hash)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeSet, HashMap};

    use serde_json::json;

    fn hash_value(value: &impl serde::Serialize) -> Option<u64> {
        super::compute_digest(value, true)
    }

    #[test]
    fn values_with_equal_json_have_distinct_digests() {
        let nulls = [
            hash_value(&None::<()>),
            hash_value(&Some(None::<()>)),
            hash_value(&Some(())),
            hash_value(&()),
            hash_value(&f64::NAN),
        ];
        let ones = [
            hash_value(&1_u8),
            hash_value(&1_i64),
            hash_value(&Some(1_u8)),
            hash_value(&vec![1_u8]),
            hash_value(&(1_u8,)),
        ];
        let nested = [
            json!([[1], 2]),
            json!([[1, 2]]),
            json!([2, [1]]),
            json!({"a": 1, "b": 2}),
            json!({"a": 2, "b": 1}),
        ];
        let all: Vec<_> =
            nulls.into_iter().chain(ones).chain(nested.iter().map(hash_value)).flatten().collect();
        assert_eq!(BTreeSet::from_iter(all).len(), 15);
    }

    #[test]
    fn map_order_does_not_affect_the_digest() {
        let build_map = || (0..100).map(|key| (key, -key)).collect::<HashMap<i32, i32>>();
        assert_eq!(hash_value(&build_map()).unwrap(), hash_value(&build_map()).unwrap());
    }
}
