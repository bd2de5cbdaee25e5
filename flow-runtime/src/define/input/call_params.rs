//! Reads the params of a call from the output of its first parent.

use serde::Serialize;

use super::binding::get_list_item;
use crate::attempt::Context;
use flow_core::bounds::List;
use flow_core::codec::params::ParamsValue;
use flow_core::model::TaskError;

/// For `params_from`.
pub fn read_output_params<P: Serialize + 'static>(ctx: &Context) -> Result<ParamsValue, TaskError> {
    convert_params(ctx.get_argument::<P>(0))
}

/// For `for_each`.
pub fn read_item_params<L: List<Item: Serialize>>(ctx: &Context) -> Result<ParamsValue, TaskError> {
    convert_params(get_list_item::<L>(ctx))
}

fn convert_params(params: Option<&impl Serialize>) -> Result<ParamsValue, TaskError> {
    let params = params.ok_or_else(|| TaskError::fatal("the task that gives the params has no output"))?;
    ParamsValue::from_typed(params)
        .map_err(|error| TaskError::fatal(format!("the params cannot be serialized: {error}")))
}
