//! The types that tasks take the params as, and what those types read.

use std::any::{Any, TypeId};
use std::collections::BTreeSet;
use std::ptr;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Error, Result, json};

use super::deserializer::{ReadLog, read_tree};
use super::value::ParamsValue;
use crate::codec::equality::{Equality, NO_EQUALITY};
use crate::model::{ExactJson, suggest_name};

pub type SharedValue = Arc<dyn Any + Send + Sync>;

/// The `T` of a `Params<T>` that a task takes.
#[derive(Clone, Copy)]
pub struct ParamsType {
    pub equality: Equality,
    pub type_id: TypeId,
    pub(super) decode: fn(&ParamsValue) -> Result<SharedValue>,
    pub(super) trace_reads: fn(&ParamsValue) -> (Option<Error>, ReadLog<'_>),
}

impl ParamsType {
    pub fn of<T: DeserializeOwned + Send + Sync + 'static>() -> Self {
        Self {
            equality: NO_EQUALITY,
            type_id: TypeId::of::<T>(),
            decode: |value| Ok(Arc::new(value.decode::<T>()?)),
            trace_reads: |tree| {
                let (result, log) = read_tree::<T>(tree);
                (result.err(), log)
            },
        }
    }

    /// `None` unless the type is a plain struct.
    pub fn get_field_names(&self) -> Option<&'static [&'static str]> {
        (self.trace_reads)(&ParamsValue::Map(Vec::new())).1.structs.first().map(|(_, names)| *names)
    }

    /// Fails if the type is a plain struct that rejects `value` for the field `name`. The error begins with `name`.
    pub fn check_field(&self, name: &str, value: &ExactJson) -> Result<()> {
        let entry = (ParamsValue::Json(json!(name)), ParamsValue::expand_exact(value));
        let tree = ParamsValue::Map(vec![entry]).expand_containers(false);
        let (error, log) = (self.trace_reads)(&tree);
        error.filter(|_| log.has_entry_error && self.get_field_names().is_some()).map_or(Ok(()), Err)
    }
}

/// Finds, at any depth of `params`, a key that none of `types` reads and that resembles a field which its
/// map lacks. Returns the key and the field.
pub(super) fn find_misspelled_key(
    params: &ParamsValue,
    types: &[ParamsType],
) -> Option<(String, &'static str)> {
    let tree = params.expand_containers(true);
    let mut traced_types = BTreeSet::new();
    let mut logs = Vec::new();
    for params_type in types.iter().filter(|params_type| traced_types.insert(params_type.type_id)) {
        match (params_type.trace_reads)(&tree) {
            (None, log) => logs.push(log),
            // The log is incomplete, and the conversion reports its own error.
            (Some(_), _) => return None,
        }
    }
    let is_read = |value| logs.iter().any(|log| log.read_values.contains(&ptr::from_ref(value)));
    logs.iter().flat_map(|log| &log.structs).find_map(|&(entries, fields)| {
        let is_absent = |field: &&str| entries.iter().all(|(key, _)| key.to_key() != *field);
        let mut unread_keys =
            entries.iter().filter(|(_, value)| !is_read(value)).map(|(key, _)| key.to_key());
        unread_keys.find_map(|key| {
            suggest_name(&key, fields.iter().copied().filter(is_absent)).map(|field| (key, field))
        })
    })
}
