//! Splits the params into fingerprint parts.

use std::collections::BTreeSet;
use std::ptr;

use super::deserializer::ReadLog;
use super::types::ParamsType;
use super::value::ParamsValue;
use crate::graph::validate::hash;
use crate::model::{FIELD_SEPARATOR, Part, PartKind};

/// A run's params, in which a part's name is a path of fields.
pub struct ParamsTree(ParamsValue);

impl ParamsTree {
    /// Absent params are an empty map, as they are for a task.
    pub fn new(params: Option<&ParamsValue>) -> Self {
        Self(params.map_or(ParamsValue::Map(Vec::new()), |params| params.expand_containers(false)))
    }

    /// A part for each top-level param, and one for all together, which detects an added param.
    pub fn list_all_parts(&self) -> Vec<Part> {
        let entries = if let ParamsValue::Map(entries) = &self.0 { &entries[..] } else { &[] };
        let fields = entries.iter().map(|(key, value)| (key.to_key(), value));
        let fields = fields.filter(|(name, _)| is_valid_field(name)).chain([(String::new(), &self.0)]);
        fields.map(|(name, value)| Part::new(PartKind::Param, name, hash_value(value))).collect()
    }

    /// A part for each field that `params_type` has, at any depth of structs, even if the field is absent.
    pub fn list_typed_parts(&self, params_type: &ParamsType) -> Vec<Part> {
        let (error, log) = (params_type.trace_reads)(&self.0);
        let mut names = Vec::new();
        if error.is_some() || !collect_field_names(&self.0, "", &log, &mut names) {
            return self.list_all_parts();
        }
        names.into_iter().map(|name| self.compute_part(name)).collect()
    }

    /// The current part with this name.
    pub fn compute_part(&self, name: String) -> Part {
        let mut value = &self.0;
        for (field, depth) in name.split(FIELD_SEPARATOR).filter(|field| !field.is_empty()).zip(1..) {
            let ParamsValue::Map(entries) = value else {
                return Part::new(PartKind::Param, name, hash(hash_value(value), b"not a map"));
            };
            // The depth distinguishes an absent field from an absent struct.
            let Some((_, child)) = entries.iter().find(|(key, _)| key.to_key() == field) else {
                return Part::new(PartKind::Param, name, depth);
            };
            value = child;
        }
        Part::new(PartKind::Param, name, hash_value(value))
    }
}

fn hash_value(value: &ParamsValue) -> u64 {
    hash(0, value.to_canonical_text().as_bytes())
}

fn is_valid_field(field: &str) -> bool {
    !field.is_empty() && !field.contains(FIELD_SEPARATOR)
}

/// Appends the paths of the fields of `value` to `names`. Returns `false` unless `value` was read as a struct.
fn collect_field_names(
    value: &ParamsValue,
    prefix: &str,
    log: &ReadLog<'_>,
    names: &mut Vec<String>,
) -> bool {
    let ParamsValue::Map(entries) = value else { return false };
    // Empty maps share one address, so only an empty root can be identified in the log.
    let structs = log.structs.iter().filter(|_| prefix.is_empty() || !entries.is_empty());
    let Some((_, declared)) = structs.into_iter().find(|(read, _)| ptr::eq(*read, &entries[..])) else {
        return false;
    };
    let read_entries = entries.iter().filter(|(_, value)| log.read_values.contains(&ptr::from_ref(value)));
    let mut fields: BTreeSet<String> = read_entries.map(|(key, _)| key.to_key()).collect();
    fields.extend(declared.iter().map(|&field| field.to_owned()));
    if !fields.iter().all(|field| is_valid_field(field)) || fields.is_empty() && !prefix.is_empty() {
        return false;
    }
    for field in fields {
        let name = format!("{prefix}{field}");
        let child = entries.iter().find(|(key, _)| key.to_key() == field);
        let child_prefix = format!("{name}{FIELD_SEPARATOR}");
        if !child.is_some_and(|(_, child)| collect_field_names(child, &child_prefix, log, names)) {
            names.push(name);
        }
    }
    true
}
