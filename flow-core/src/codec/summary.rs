//! Summarizes an output for a cache key: a digest that ignores the order of maps and hash sets, and the
//! paths that the output names.
//!
//! serde shows a set as a sequence and a path as a string. Both are recognized by the name of the type that
//! reaches the serializer. A wrapper that hides a set only costs a cache miss.

use std::any::type_name;
use std::fmt::Error;
use std::mem::take;
use std::path::{Path, PathBuf};

use serde::ser::{self, Serialize};

use crate::model::Digest;

/// The encoding is replaced by its digest at this length, so that memory stays constant.
const MAX_BUFFER_LEN: usize = 64 << 10;

/// What a cache key needs of an output, or of one item of a list.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub digest: Digest,
    pub paths: Vec<NamedPath>,
    /// One for each element, if the output is a list and the items were requested.
    pub items: Vec<Summary>,
}

/// A `PathBuf` in an output.
#[derive(Clone, Debug)]
pub struct NamedPath {
    pub path: String,
    /// Whether the path is inside a struct, enum or map. It may then be a setting, such as an output
    /// directory, so it counts only if it names a regular file.
    pub is_field: bool,
}

/// Returns `None` if `value` cannot be serialized.
pub(super) fn summarize_value(value: &impl Serialize, has_items: bool) -> Option<Summary> {
    let mut encoder = Encoder { has_items, ..Encoder::default() };
    encoder.add_value(value).ok()?;
    Some(encoder.into_summary())
}

#[derive(Default)]
struct Encoder {
    buffer: Vec<u8>,
    paths: Vec<NamedPath>,
    items: Vec<Summary>,
    /// Whether the next sequence is the list whose items are requested.
    has_items: bool,
    is_field: bool,
    /// The type of the value that is being serialized, without its pointer types.
    value_type: &'static str,
}

impl Encoder {
    #[inline]
    fn add_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        if self.buffer.len() > MAX_BUFFER_LEN {
            self.compress_buffer();
        }
        self.value_type = type_name::<T>();
        value.serialize(self)
    }

    fn compress_buffer(&mut self) {
        let digest = Digest::hash_bytes(&self.buffer);
        self.buffer.clear();
        self.add_token("digest", digest.as_bytes());
    }

    #[inline]
    fn add_token(&mut self, kind: &str, bytes: &[u8]) {
        self.buffer.extend_from_slice(kind.as_bytes());
        self.buffer.push(0);
        match u8::try_from(bytes.len()) {
            Ok(len) if len < u8::MAX => self.buffer.push(len),
            _ => self.buffer.extend([u8::MAX].into_iter().chain((bytes.len() as u64).to_le_bytes())),
        }
        self.buffer.extend_from_slice(bytes);
    }

    fn begin_compound(&mut self, kind: &str, name: &str, layout: Layout) -> Result<Compound<'_>, Error> {
        self.add_token(kind, name.as_bytes());
        let has_items = take(&mut self.has_items) && layout == Layout::List;
        let was_field = self.is_field;
        self.is_field |= matches!(layout, Layout::Record | Layout::Map);
        let layout = if has_items { Layout::Items } else { layout };
        Ok(Compound { encoder: self, layout, was_field, entry: None, digests: Vec::new() })
    }

    fn into_summary(self) -> Summary {
        Summary { digest: Digest::hash_bytes(&self.buffer), paths: self.paths, items: self.items }
    }

    /// The name of the current type without references, pointer types and generic arguments.
    fn get_base_type(&self) -> &'static str {
        const POINTERS: [&str; 3] = ["::Box", "::Arc", "::Cow"];
        let mut names =
            self.value_type.split(['<', '>', ',']).map(|name| name.trim_start_matches(['&', ' ']));
        let is_base =
            |name: &&str| !name.starts_with('\'') && !POINTERS.iter().any(|end| name.ends_with(end));
        names.find(is_base).unwrap_or_default()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    List,
    /// A list whose elements are also summarized one by one.
    Items,
    Set,
    Map,
    Record,
}

struct Compound<'a> {
    encoder: &'a mut Encoder,
    layout: Layout,
    was_field: bool,
    /// In a map, the encoder that has the last key.
    entry: Option<Encoder>,
    /// One for each element, unless the elements go straight to `encoder`.
    digests: Vec<Digest>,
}

impl Compound<'_> {
    #[inline]
    fn add_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        if matches!(self.layout, Layout::List | Layout::Record) {
            return self.encoder.add_value(value);
        }
        let mut element = self.entry.take().unwrap_or_default();
        element.is_field = self.encoder.is_field;
        element.add_value(value)?;
        self.push_summary(element.into_summary());
        Ok(())
    }

    fn push_summary(&mut self, summary: Summary) {
        self.digests.push(summary.digest);
        self.encoder.paths.extend_from_slice(&summary.paths);
        if self.layout == Layout::Items {
            self.encoder.items.push(summary);
        }
    }

    fn end_compound(mut self) -> Result<(), Error> {
        if self.layout != Layout::Items {
            self.digests.sort_unstable();
        }
        self.digests.iter().for_each(|digest| self.encoder.add_token("entry", digest.as_bytes()));
        self.encoder.add_token("end", &[]);
        self.encoder.is_field = self.was_field;
        Ok(())
    }
}

type Name = &'static str;

macro_rules! scalars {
    ($($method:ident($($argument:tt: $type:ty),*) => $bytes:expr;)*) => {$(
        #[inline]
        fn $method(self, $($argument: $type),*) -> Result<(), Error> {
            self.add_token(&stringify!($method)["serialize_".len()..], $bytes);
            Ok(())
        }
    )*};
    ($($method:ident: $number:ty),*) => {
        scalars!($($method(number: $number) => &number.to_le_bytes();)*);
    };
}

macro_rules! compounds {
    ($($method:ident($($argument:tt: $type:ty),*) => $name:expr, $layout:ident;)*) => {$(
        fn $method(self, $($argument: $type),*) -> Result<Compound<'a>, Error> {
            self.begin_compound(&stringify!($method)["serialize_".len()..], $name, Layout::$layout)
        }
    )*};
}

impl<'a> ser::Serializer for &'a mut Encoder {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    scalars!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64, serialize_i128: i128);
    scalars!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64, serialize_u128: u128);
    scalars! {
        // A stored output does not keep the payload bits of a NaN.
        serialize_f32(number: f32) => &if number.is_nan() { f32::NAN } else { number }.to_le_bytes();
        serialize_f64(number: f64) => &if number.is_nan() { f64::NAN } else { number }.to_le_bytes();
        serialize_bool(flag: bool) => &[flag.into()];
        serialize_char(character: char) => &u32::from(character).to_le_bytes();
        serialize_bytes(bytes: &[u8]) => bytes;
        serialize_none() => &[];
        serialize_unit() => &[];
        serialize_unit_struct(name: Name) => name.as_bytes();
        serialize_unit_variant(_name: Name, _index: u32, variant: Name) => variant.as_bytes();
    }
    compounds! {
        serialize_tuple(_len: usize) => "", List;
        serialize_map(_len: Option<usize>) => "", Map;
        serialize_struct(name: Name, _len: usize) => name, Record;
        serialize_tuple_struct(name: Name, _len: usize) => name, Record;
        serialize_tuple_variant(_name: Name, _index: u32, variant: Name, _len: usize) => variant, Record;
        serialize_struct_variant(_name: Name, _index: u32, variant: Name, _len: usize) => variant, Record;
    }

    fn serialize_str(self, text: &str) -> Result<(), Error> {
        self.add_token("str", text.as_bytes());
        let is_path = self.value_type.contains("Path")
            && [type_name::<PathBuf>(), type_name::<Path>()].contains(&self.get_base_type());
        if is_path && !text.is_empty() {
            self.paths.push(NamedPath { path: text.to_owned(), is_field: self.is_field });
        }
        Ok(())
    }

    fn serialize_seq(self, _len: Option<usize>) -> Result<Compound<'a>, Error> {
        let is_set = self.get_base_type().ends_with("HashSet");
        self.begin_compound("seq", "", if is_set { Layout::Set } else { Layout::List })
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        self.add_token("some", &[]);
        self.add_value(value)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Result<(), Error> {
        self.add_token("newtype_struct", name.as_bytes());
        self.add_value(value)
    }

    fn serialize_newtype_variant<T>(self, _: Name, _: u32, variant: Name, value: &T) -> Result<(), Error>
    where
        T: Serialize + ?Sized,
    {
        let mut compound = self.begin_compound("newtype_variant", variant, Layout::Record)?;
        compound.add_element(value)?;
        compound.end_compound()
    }
}

macro_rules! compound_traits {
    ($($trait:ident::$method:ident($($field:ident)?);)*) => {$(
        impl ser::$trait for Compound<'_> {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Result<(), Error> {
                $(self.encoder.add_token("field", $field.as_bytes());)?
                self.add_element(value)
            }

            fn end(self) -> Result<(), Error> {
                self.end_compound()
            }
        }
    )*};
}

compound_traits! {
    SerializeSeq::serialize_element();
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(field);
    SerializeStructVariant::serialize_field(field);
}

impl ser::SerializeMap for Compound<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.entry.insert(Encoder { is_field: true, ..Encoder::default() }).add_value(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.add_element(value)
    }

    fn end(self) -> Result<(), Error> {
        self.end_compound()
    }
}
