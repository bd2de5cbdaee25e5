//! The encoding of a blob: a sequence of postcard records, with a CRC-32 in another column.
//!
//! postcard writes no field names. So a record holds only its frequent fields directly, and the others as
//! [`Attributes`], to which a later release can add fields.

use rusqlite::Row;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{DatabaseError, Result};

/// How many of a blob's latest distinct values [`AttributeTable::encode_value`] compares a value with.
const SEARCH_LENGTH: usize = 8;

pub(crate) fn append_record(blob: &mut Vec<u8>, record: &impl Serialize) {
    postcard::to_extend(record, blob).expect("every sequence in a record has a known length");
}

/// Decodes the records of `blob` in order. The iterator ends after an error.
pub(crate) fn decode_records<'a, T: Deserialize<'a>>(mut blob: &'a [u8]) -> impl Iterator<Item = Result<T>> {
    std::iter::from_fn(move || {
        let bytes = Some(std::mem::take(&mut blob)).filter(|bytes| !bytes.is_empty())?;
        Some(match postcard::take_from_bytes(bytes) {
            Ok((record, rest)) => {
                blob = rest;
                Ok(record)
            }
            Err(error) => Err(DatabaseError::Corruption(format!("a record is invalid: {error}").into())),
        })
    })
}

/// Returns the blob in `column`, after verifying it against the checksum in the next column.
pub(crate) fn read_blob<'a>(row: &'a Row<'_>, column: usize, subject: &str) -> Result<&'a [u8]> {
    let blob = row.get_ref(column)?.as_blob().map_err(rusqlite::Error::from)?;
    if crc32fast::hash(blob) != row.get::<_, u32>(column + 1)? {
        return Err(DatabaseError::Corruption(format!("{subject} has the wrong checksum").into()));
    }
    Ok(blob)
}

/// A value that a blob holds as JSON once, and then refers to.
#[derive(Serialize, Deserialize)]
pub(crate) enum Attributes {
    Json(String),
    /// An index into the blob's earlier `Json` values.
    Repeated(usize),
}

/// The values of one blob's [`Attributes::Json`], in order.
pub(crate) struct AttributeTable<T>(Vec<T>);

impl<T: Clone + PartialEq + Serialize + DeserializeOwned> AttributeTable<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn encode_value(&mut self, value: &T) -> Result<Attributes> {
        let mut latest = self.0.iter().enumerate().rev().take(SEARCH_LENGTH);
        if let Some((index, _)) = latest.find(|(_, earlier)| *earlier == value) {
            return Ok(Attributes::Repeated(index));
        }
        self.0.push(value.clone());
        Ok(Attributes::Json(serde_json::to_string(value)?))
    }

    pub fn decode_value(&mut self, attributes: Attributes) -> Result<T> {
        match attributes {
            Attributes::Json(json) => Ok(self.0.push_mut(serde_json::from_str(&json)?).clone()),
            Attributes::Repeated(index) => self.0.get(index).cloned().ok_or_else(|| {
                DatabaseError::Corruption(format!("a record refers to the missing value {index}").into())
            }),
        }
    }
}
