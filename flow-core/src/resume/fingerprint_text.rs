//! The stored text of fingerprints.
//!
//! A text is `DEFINITION+DEPENDENCIES+SETTINGS+CODE+PARAMS`, where the last three are indices of part sets.
//! The first text of a run continues with a newline and a JSON table, which has each distinct part and set
//! once. So a task adds about 60 bytes, however many items its code reaches. Format 1 has only `DEFINITION`.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::part_set::PartSet;
use crate::model::Part;

/// The observed parts of the results that a resume kept. They replace those of the earlier transitions.
#[derive(Default)]
pub struct KeptObservations {
    /// The number of transitions that the run had at that resume.
    pub transition_count: usize,
    /// By task id.
    pub parts: BTreeMap<String, PartSet>,
}

#[derive(Default, Serialize, Deserialize)]
struct Table {
    parts: Vec<Part>,
    /// Each set, as indices into `parts`.
    sets: Vec<Vec<usize>>,
    transition_count: usize,
    /// `KeptObservations::parts`, as indices into `sets`.
    kept: BTreeMap<String, usize>,
}

#[derive(Default)]
struct TableWriter<'a> {
    table: Table,
    part_indices: HashMap<&'a Part, usize>,
    /// By the set's digest.
    set_indices: BTreeMap<u64, usize>,
}

impl<'a> TableWriter<'a> {
    fn intern_set(&mut self, set: &'a PartSet) -> usize {
        let Table { parts, sets, .. } = &mut self.table;
        *self.set_indices.entry(set.get_digest()).or_insert_with(|| {
            let intern_part = |part: &'a Part| {
                *self.part_indices.entry(part).or_insert_with(|| {
                    parts.push(part.clone());
                    parts.len() - 1
                })
            };
            sets.push(set.get_parts().iter().map(intern_part).collect());
            sets.len() - 1
        })
    }
}

/// The text of each of `fingerprints`. The texts can be decoded only together.
pub fn encode_fingerprints(fingerprints: &[Fingerprint], kept: &KeptObservations) -> Vec<String> {
    let mut writer = TableWriter::default();
    let mut texts = Vec::with_capacity(fingerprints.len());
    for fingerprint in fingerprints {
        let Fingerprint { definition, dependencies, .. } = fingerprint;
        let [settings, code, params] = fingerprint.get_sets().map(|set| writer.intern_set(set));
        let mut text = String::with_capacity(definition.len() + 32);
        _ = write!(text, "{definition}+{dependencies:x}+{settings}+{code}+{params}");
        texts.push(text);
    }
    writer.table.transition_count = kept.transition_count;
    writer.table.kept = kept.parts.iter().map(|(id, set)| (id.clone(), writer.intern_set(set))).collect();
    if let Some(first) = texts.first_mut() {
        first.push('\n');
        first.push_str(&serde_json::to_string(&writer.table).expect("the table's keys are strings"));
    }
    texts
}

/// A decoded fingerprint.
pub(super) enum StoredFingerprint<'a> {
    /// Format 1 recorded only the definition.
    DefinitionOnly(&'a str),
    Complete(Fingerprint),
}

impl StoredFingerprint<'_> {
    pub fn is_definition_only(text: &str) -> bool {
        !text.contains('+')
    }
}

/// Decodes the texts of one call of `encode_fingerprints`.
pub(super) struct TableReader {
    sets: Vec<PartSet>,
    pub kept: KeptObservations,
}

impl TableReader {
    /// Finds the table among `texts`. `None` if it is corrupt.
    pub fn new<'a>(mut texts: impl Iterator<Item = &'a str>) -> Option<Self> {
        let table: Table = match texts.find_map(|text| text.split_once('\n')) {
            Some((_, json)) => serde_json::from_str(json).ok()?,
            None => Table::default(),
        };
        let read_set =
            |indices: &Vec<usize>| indices.iter().map(|&index| table.parts.get(index).cloned()).collect();
        let sets: Vec<PartSet> = table.sets.iter().map(read_set).collect::<Option<_>>()?;
        let parts = table.kept.into_iter().map(|(id, index)| Some((id, sets.get(index)?.clone())));
        let parts = parts.collect::<Option<_>>()?;
        Some(Self { sets, kept: KeptObservations { transition_count: table.transition_count, parts } })
    }

    /// `None` if `text` is corrupt.
    pub fn decode_fingerprint<'a>(&self, text: &'a str) -> Option<StoredFingerprint<'a>> {
        let Some((definition, fields)) = text.lines().next()?.split_once('+') else {
            return Some(StoredFingerprint::DefinitionOnly(text));
        };
        let mut fields = fields.split('+');
        let dependencies = u64::from_str_radix(fields.next()?, 16).ok()?;
        let mut read_set = || self.sets.get(fields.next()?.parse::<usize>().ok()?).cloned();
        Some(StoredFingerprint::Complete(Fingerprint {
            definition: definition.to_owned(),
            dependencies,
            settings: read_set()?,
            code: read_set()?,
            params: read_set()?,
        }))
    }
}

impl Fingerprint {
    /// A text that has this fingerprint with all its parts.
    pub fn to_text(&self) -> String {
        encode_fingerprints(std::slice::from_ref(self), &KeptObservations::default()).remove(0)
    }

    /// The inverse of `to_text`. `None` if `text` is corrupt.
    pub fn from_text(text: &str) -> Option<Self> {
        match TableReader::new([text].into_iter())?.decode_fingerprint(text)? {
            StoredFingerprint::Complete(fingerprint) => Some(fingerprint),
            StoredFingerprint::DefinitionOnly(_) => None,
        }
    }
}
