//! The body of an entry.
//!
//! Some inputs are known only after an attempt, such as a file that it passed to `record_read`. The *base
//! key* covers the other inputs. If an attempt has such observed inputs, its base key holds a manifest of
//! their names, and its result is under a key that also covers their values.

use super::wire::{Reader, Writer};
use crate::model::Digest;
use crate::model::journal::{Output, View};

pub enum Body {
    Result(StoredResult),
    /// The distinct lists of inputs that attempts have observed, latest first.
    Manifest(Vec<Vec<ObservedInput>>),
}

pub struct StoredResult {
    /// Nanoseconds since the Unix epoch.
    pub stored_at: u64,
    pub output: Output,
    /// The digest of each entry of `writes` that belongs to this unit alone, in order.
    pub declared_digests: Vec<Digest>,
    /// The other paths that must be as the attempt left them.
    pub files: Vec<(String, Digest)>,
    /// The paths that the attempt passed to `record_write`.
    pub recorded_writes: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObservedInput {
    File(String),
    Param(String),
    /// The whole list of a `for_each` task.
    List,
    /// The index of the item.
    Index,
}

impl Body {
    pub fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        match self {
            Self::Result(result) => {
                writer.write_tag(0);
                result.write_to(&mut writer);
            }
            Self::Manifest(lists) => {
                writer.write_tag(1);
                writer.write_list(lists, |writer, list| writer.write_list(list, write_observed_input));
            }
        }
        writer.0
    }

    /// Returns `None` if `bytes` is malformed.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        match reader.read_tag()? {
            0 => StoredResult::read_from(&mut reader).map(Self::Result),
            1 => reader.read_list(|reader| reader.read_list(read_observed_input)).map(Self::Manifest),
            _ => None,
        }
    }
}

impl StoredResult {
    fn write_to(&self, writer: &mut Writer) {
        writer.write_u64(self.stored_at);
        writer.write_bytes(&self.output.text);
        match &self.output.view {
            View::Text => writer.write_tag(0),
            View::None => writer.write_tag(1),
            View::Separate(json) => {
                writer.write_tag(2);
                writer.write_bytes(json);
            }
        }
        writer.write_list(&self.declared_digests, Writer::write_digest);
        writer.write_list(&self.files, |writer, (path, digest)| {
            writer.write_bytes(path);
            writer.write_digest(digest);
        });
        writer.write_list(&self.recorded_writes, |writer, path| writer.write_bytes(path));
    }

    fn read_from(reader: &mut Reader<'_>) -> Option<Self> {
        let stored_at = reader.read_u64()?;
        let text = reader.read_string()?;
        let view = match reader.read_tag()? {
            0 => View::Text,
            1 => View::None,
            _ => View::Separate(reader.read_string()?),
        };
        Some(Self {
            stored_at,
            output: Output { text, view },
            declared_digests: reader.read_list(Reader::read_digest)?,
            files: reader.read_list(|reader| Some((reader.read_string()?, reader.read_digest()?)))?,
            recorded_writes: reader.read_list(Reader::read_string)?,
        })
    }
}

fn write_observed_input(writer: &mut Writer, input: &ObservedInput) {
    let (tag, name) = match input {
        ObservedInput::File(path) => (0, &**path),
        ObservedInput::Param(name) => (1, &**name),
        ObservedInput::List => (2, ""),
        ObservedInput::Index => (3, ""),
    };
    writer.write_tag(tag);
    writer.write_bytes(name);
}

fn read_observed_input(reader: &mut Reader<'_>) -> Option<ObservedInput> {
    Some(match (reader.read_tag()?, reader.read_string()?) {
        (0, path) => ObservedInput::File(path),
        (1, name) => ObservedInput::Param(name),
        (2, _) => ObservedInput::List,
        _ => ObservedInput::Index,
    })
}
