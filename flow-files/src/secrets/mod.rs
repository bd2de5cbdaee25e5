//! Reads secrets from the environment, and keeps their values out of logs, errors and stored outputs.

mod forms;
mod mask;
mod references;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use flow_core::model::journal::Verifiers;
use flow_runtime::TaskError;
use flow_runtime::internal::Redactor;

pub(crate) use forms::{RESERVED, escape_json};
pub(crate) use mask::{Mask, StreamMask};

use crate::error::quote_name;

pub(crate) fn read_secret(name: &str) -> Result<String, TaskError> {
    // The error of `var` would show the value.
    std::env::var(name).map_err(|_| {
        let name = quote_name(name);
        TaskError::fatal(format!("the secret {name} is not in the environment, or is not UTF-8: export it"))
    })
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The name and the value of each secret that is set.
fn read_values<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<(&'a str, String)> {
    names.into_iter().filter_map(|name| Some((name.as_str(), read_secret(name).ok()?))).collect()
}

pub(crate) fn build_mask(names: &BTreeSet<String>) -> Mask {
    Mask::new(read_values(names).iter().flat_map(|(_, value)| forms::list_forms(value)).collect())
}

/// As `build_mask`, but reuses the masks of the latest values: building one costs far more than masking a line.
fn get_cached_mask(names: &BTreeSet<String>) -> Arc<Mask> {
    const MAX_MASK_COUNT: usize = 16;
    static MASKS: Mutex<Vec<(Vec<String>, Arc<Mask>)>> = Mutex::new(Vec::new());
    let values: Vec<String> = read_values(names).into_iter().map(|(_, value)| value).collect();
    let mut masks = MASKS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, mask)) = masks.iter().find(|(known, _)| *known == values) {
        return mask.clone();
    }
    let mask = Arc::new(Mask::new(values.iter().flat_map(|value| forms::list_forms(value)).collect()));
    masks.truncate(MAX_MASK_COUNT - 1);
    masks.insert(0, (values, mask.clone()));
    mask
}

struct EnvironmentRedactor;

flow_runtime::plumbing::submit!(&EnvironmentRedactor as &dyn Redactor);

impl Redactor for EnvironmentRedactor {
    fn mask_text(&self, names: &BTreeSet<String>, text: &str) -> String {
        get_cached_mask(names).mask_text(text)
    }

    fn mask_json(&self, names: &BTreeSet<String>, json: &str) -> String {
        get_cached_mask(names).mask_json(json)
    }

    fn insert_references(&self, names: &BTreeSet<String>, text: &str) -> Option<(Verifiers, String)> {
        references::insert_references(&read_values(names), text)
    }

    fn resolve_references(&self, verifiers: &Verifiers, body: &str) -> Result<String, TaskError> {
        references::resolve_references(&read_values(verifiers.keys()), verifiers, body)
    }

    fn verify_secrets(&self, verifiers: &Verifiers) -> bool {
        verifiers.iter().all(|(name, verifier)| {
            read_secret(name).is_ok_and(|value| references::verify_value(&value, verifier).is_some())
        })
    }
}
