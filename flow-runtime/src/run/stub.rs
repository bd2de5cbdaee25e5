//! Code that a test puts in place of a task's own.

use std::any::TypeId;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::marker::PhantomData;

use flow_core::codec::OutputType;
use flow_core::model::TaskIndex;
use flow_core::planning::Refusal;

use crate::attempt::{Body, BoxedBody, Context, SendCall, Slot};
use crate::define::Flow;

/// A stub with its node, or with the task id that the flow lacks.
pub type StubRequest = (Result<TaskIndex, String>, BoxedBody);

pub(super) struct Stub<F, T>(pub F, pub PhantomData<T>);

impl<F, T> Body for Stub<F, T>
where
    F: for<'a> SendCall<&'a Context, T> + Clone + Send + Sync + 'static,
    T: Send + Sync + 'static,
{
    fn start<'a>(&'a self, ctx: &'a Context, slot: Slot<'_, 'a>) {
        slot.fill(self.0.clone()(ctx))
    }

    fn get_output_type(&self) -> OutputType {
        OutputType::transient::<T>()
    }

    /// Distinguishes the closures of one executable. Their captured values cannot be seen.
    fn get_code_hash(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(TypeId::of::<F>())
    }
}

pub(super) fn check_stub(flow: &Flow, (node, stub): StubRequest) -> Result<(TaskIndex, BoxedBody), Refusal> {
    let node = node.map_err(|task_id| flow.make_missing_task_error(&format!("`{task_id}` to stub")))?;
    let task_id = flow.get_graph().get_id(node).to_owned();
    let (expected_type, expected) = flow.program.get_output_type(node).item_type;
    let (actual_type, actual) = stub.get_output_type().item_type;
    if flow.get_graph().get_options(node).nested_stage.is_some() {
        Err(Refusal::StubOfFlow { task_id })
    } else if actual_type != expected_type {
        Err(Refusal::StubTypeMismatch { task_id, actual, expected })
    } else {
        Ok((node, stub))
    }
}
