//! The named inputs that an entry keeps, from which a later miss gets its causes.

use std::collections::BTreeSet;

use super::wire::{Reader, Writer};
use crate::model::Digest;
use crate::resume::{Fingerprint, list_causes};

/// The most causes that are listed for one unit, apart from those of its fingerprint.
const MAX_CAUSE_COUNT: usize = 20;

/// Each cause, with a salted hash of the input that it names.
#[derive(Default)]
pub struct NamedInputs(pub Vec<(String, u64)>);

impl NamedInputs {
    fn write_to(&self, writer: &mut Writer) {
        writer.write_list(&self.0, |writer, (cause, hash)| {
            writer.write_bytes(cause);
            writer.write_u64(*hash);
        });
    }

    fn read_from(reader: &mut Reader<'_>) -> Option<Self> {
        reader.read_list(|reader| Some((reader.read_string()?, reader.read_u64()?))).map(Self)
    }

    /// Returns the cause of each input that differs, or that only one of `self` and `other` has.
    pub fn list_differences(&self, other: &Self) -> Vec<String> {
        let [first, second] = [self, other].map(|named| BTreeSet::from_iter(&named.0));
        let mut causes: Vec<_> =
            first.symmetric_difference(&second).map(|(cause, _)| cause.clone()).collect();
        causes.dedup();
        if causes.len() > MAX_CAUSE_COUNT {
            let omitted_count = causes.split_off(MAX_CAUSE_COUNT).len();
            causes.push(format!("and {omitted_count} more"));
        }
        causes
    }
}

/// What the items of one task have in common.
pub struct TaskExplanation {
    pub fingerprint: Fingerprint,
    pub inputs: NamedInputs,
}

impl TaskExplanation {
    pub fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.write_bytes(self.fingerprint.to_text());
        self.inputs.write_to(&mut writer);
        writer.0
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        let fingerprint = Fingerprint::from_text(&reader.read_string()?)?;
        Some(Self { fingerprint, inputs: NamedInputs::read_from(&mut reader)? })
    }

    pub fn list_differences(&self, current: &Self) -> Vec<String> {
        let mut causes = list_causes(&self.fingerprint, &current.fingerprint);
        causes.extend(self.inputs.list_differences(&current.inputs));
        causes
    }
}

/// `NewEntry::inputs`.
pub struct UnitExplanation {
    /// The digest of the task's inputs. For an item, also the key of the entry with its `TaskExplanation`.
    pub task_digest: Digest,
    /// The encoded `TaskExplanation`. Empty for an item.
    pub task_bytes: Vec<u8>,
    pub item_inputs: NamedInputs,
    pub observed_inputs: NamedInputs,
}

impl UnitExplanation {
    pub fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.write_digest(&self.task_digest);
        writer.write_bytes(&self.task_bytes);
        self.item_inputs.write_to(&mut writer);
        self.observed_inputs.write_to(&mut writer);
        writer.0
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        Some(Self {
            task_digest: reader.read_digest()?,
            task_bytes: reader.read_bytes()?.to_vec(),
            item_inputs: NamedInputs::read_from(&mut reader)?,
            observed_inputs: NamedInputs::read_from(&mut reader)?,
        })
    }
}
