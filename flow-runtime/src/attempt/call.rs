//! The params that a call gives to the tasks of the flow that it calls.

use std::sync::Arc;

use flow_core::codec::params::ParamsValue;
use flow_core::model::{ParamCheck, TaskError};

use super::context::Context;
use super::provided::Requirement;

/// Reads params from the outputs of a call's parents, given a context of the call or of one of its items.
pub type ReadParams = Arc<dyn Fn(&Context) -> Result<ParamsValue, TaskError> + Send + Sync>;

/// A call that has params of its own.
#[derive(Clone, Default)]
pub struct Call {
    pub fixed_params: Option<ParamsValue>,
    /// Its result is laid over `fixed_params`.
    pub read_params: Option<ReadParams>,
    /// Whether the `Code` and `Condition` checks inside leave out every param that `read_params` can set.
    pub(crate) has_known_keys: bool,
    /// One for each `Params` type that is converted from this call's params.
    pub(crate) requirements: Vec<Requirement>,
    /// The type checks of the flow files that read this call's params.
    pub(crate) type_checks: Vec<ParamCheck>,
}

/// The params of a task, as far as they are known before the run.
pub struct StaticParams {
    pub value: Option<ParamsValue>,
    /// False if an enclosing call reads further params while the run is in progress.
    pub is_complete: bool,
}
