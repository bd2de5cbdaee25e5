//! The `subflow` node of a flow file, whose types are known only as JSON.

use super::builder::FlowBuilder;
use super::call_node::get_flow_output_type;
use super::call_spec::{CallItems, CallSpec};
use super::descriptor::ListInfo;
use super::flow::Flow;
use super::input::binding::{Binder, ReadInput};
use super::input::json_items::JsonItems;
use super::task_builder::TaskBuilder;
use crate::attempt::{Context, ReadParams};
use flow_core::codec::params::ParamsValue;
use flow_core::codec::{Codec, FanOut, Partial, Storable, Value};
use flow_core::graph::{FlowError, Options};
use flow_core::model::{ExactJson, TaskIndex};

/// A call of another flow file.
pub struct FileCall {
    /// The called file's flow.
    pub flow: Flow,
    /// The fixed params that the called file does not apply by itself.
    pub fixed_params: Option<ExactJson>,
    /// Evaluates the placeholders in `extras.params`, and reads the item.
    pub read_params: Option<ReadParams>,
    /// Whether the called file's checks leave out every param that `read_params` can set.
    pub has_known_keys: bool,
}

/// The index of the next task that is added to `flow`.
pub fn get_next_node(flow: &FlowBuilder) -> TaskIndex {
    flow.draft.next_node()
}

/// As `FlowBuilder::build`, for a flow whose output is that of the task `output`.
pub fn build_file_flow(flow: FlowBuilder, output: Option<TaskIndex>) -> Result<Flow, FlowError> {
    flow.build_program(output)
}

/// Whether a `#[task]` function is among the tasks of `flow`.
pub fn has_rust_task(flow: &Flow) -> bool {
    flow.program.bodies.iter().any(|body| body.get_code_hash() != 0)
}

/// Adds the task of `builder`, which calls a flow once, or once for each of `items`.
pub fn add_file_call(builder: TaskBuilder<'_>, call: FileCall, items: Option<JsonItems>) {
    let FileCall { flow, fixed_params, read_params, has_known_keys } = call;
    let mut task = builder.task;
    let items = items.map(|items| {
        items.bind(&mut Binder { task: &mut task, positions: None });
        let codec =
            get_flow_output_type(&flow, true).get_codec(false).expect("an output task is not transient");
        let collect = move |items: Vec<Option<Value>>| {
            let items = items.into_iter().map(|item| item.map(|item| convert_to_json(item, &codec)));
            Partial::collect_items::<serde_json::Value>(items.collect())
        };
        let output_type = serde_json::Value::output_type::<Partial>();
        CallItems { count: count_json_items, collect: Box::new(collect), output_type }
    });
    let fixed_params = fixed_params.map(ParamsValue::Exact);
    let spec = CallSpec { has_output: true, fixed_params, read_params, has_known_keys, items, code: None };
    task.add_call(&flow, spec, Options::DEFAULT);
}

fn count_json_items(ctx: &Context) -> Option<ListInfo> {
    Some(ListInfo { len: JsonItems::count_items(ctx)?, describe_item: JsonItems::describe_item })
}

/// Panics, which fails the call, if JSON cannot represent the output of a Rust task.
fn convert_to_json(output: Value, codec: &Codec) -> Value {
    if output.get::<serde_json::Value>().is_some() {
        return output;
    }
    match (codec.to_json)(&output).and_then(|text| text.parse()) {
        Ok(json) => Value::from_exact_json(json),
        Err(error) => panic!("the output of an item is not JSON: {error}"),
    }
}
