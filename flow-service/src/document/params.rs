//! A run's params as they are shown.

use std::collections::BTreeSet;

use flow_core::model::ExactJson;
use flow_store::RunRecord;

use crate::config::run_config::RunConfig;

/// Replaces a value that must not be shown.
pub const MASK: &str = "***";

/// The params of `record`, with [`MASK`] for each one that contained a secret of the flow.
pub fn get_shown_params(record: &RunRecord) -> ExactJson {
    mask_params(record.get_exact_params(), &RunConfig::list_secret_params(&record.extra))
}

pub(crate) fn mask_params(params: ExactJson, secret_names: &BTreeSet<String>) -> ExactJson {
    let Some(fields) = params.as_object().filter(|_| !secret_names.is_empty()) else { return params };
    let mask_field = |(name, value): (&String, &ExactJson)| {
        (name.clone(), if secret_names.contains(name) { MASK.into() } else { value.clone() })
    };
    fields.iter().map(mask_field).collect()
}
