//! Finds the params that contain a secret of the flow, for a later reader that may not have the secret.

use std::collections::BTreeSet;

use flow_runtime::{Flow, internal};

use super::params::ParamMap;

/// The names of those `params` whose value contains a secret that `flow` declares.
pub fn find_secret_params(flow: &Flow, params: &ParamMap) -> BTreeSet<String> {
    let secret_params = params.iter().filter(|(_, value)| internal::contains_secret(flow, value));
    secret_params.map(|(name, _)| name.clone()).collect()
}
