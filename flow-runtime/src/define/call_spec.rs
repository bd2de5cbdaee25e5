//! The params, list and output of a call that is not yet a node.

use std::sync::Arc;

use flow_core::codec::params::ParamsValue;
use flow_core::codec::{OutputType, Value};

use super::descriptor::{Code, CountItems};
use crate::attempt::ReadParams;

type CollectItems = Box<dyn Fn(Vec<Option<Value>>) -> Value + Send + Sync>;

/// The list of a call with `for_each`.
pub(super) struct CallItems {
    pub count: CountItems,
    pub collect: CollectItems,
    /// The type of the collected list.
    pub output_type: OutputType,
}

/// What a call has besides the options of a task.
#[derive(Default)]
pub(super) struct CallSpec {
    /// Whether the call's output is that of the called flow, and not `()`.
    pub has_output: bool,
    pub fixed_params: Option<ParamsValue>,
    pub read_params: Option<ReadParams>,
    /// As in `Call`.
    pub has_known_keys: bool,
    pub items: Option<CallItems>,
    /// That of a call entry of `flow!` with a condition.
    pub code: Option<&'static Code>,
}

impl CallSpec {
    /// The call that an entry of `flow!` describes. It is a call entry, or a flow that is listed directly.
    pub fn from_code(code: &'static Code) -> Self {
        let source = code.call.and_then(|call| call.source.as_ref());
        let create_items =
            |count| CallItems { count, collect: Box::new(code.collect_items), output_type: (code.output)() };
        Self {
            has_output: true,
            fixed_params: code
                .call
                .and_then(|call| call.fixed_params)
                .map(|build| ParamsValue::Json(build())),
            read_params: source.map(|source| Arc::new(source.read_params) as ReadParams),
            has_known_keys: false,
            items: source.and_then(|source| source.count_items).map(create_items),
            code: code.when.map(|_| code),
        }
    }
}
