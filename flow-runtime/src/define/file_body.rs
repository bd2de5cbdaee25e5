//! The body of a shell, HTTP or Docker task of a flow file.

use std::marker::PhantomData;
use std::sync::Arc;

use super::input::binding::{Binder, ReadInput};
use super::input::context;
use super::input::json_items::JsonItems;
use super::task_builder::TaskBuilder;
use crate::attempt::{Body, Context, Slot};
use flow_core::bounds::{OutputStorage, Stored, Transient};
use flow_core::codec::{FanOut, Once, OutputType, Partial, Value};
use flow_core::model::{ItemText, KeyMaterial, TaskError};

/// The code of a flow-file task. Its options come from the file, so it has no metadata.
pub trait FileCode: Send + Sync + 'static {
    /// Runs one attempt.
    fn execute(&self, ctx: &Context) -> impl Future<Output = Result<serde_json::Value, TaskError>> + Send;

    /// The settings that the attempt in `ctx` will use, for the key of a task with `cache`.
    fn get_key_material(&self, ctx: &Context) -> Result<KeyMaterial, TaskError>;
}

/// `K` is the storage of the output, and `F` its fan-out.
struct FileBody<T, K, F>(Arc<T>, PhantomData<fn() -> (K, F)>);

impl<T: FileCode, K: OutputStorage<serde_json::Value>, F: FanOut> Body for FileBody<T, K, F> {
    fn start<'a>(&'a self, ctx: &'a Context, slot: Slot<'_, 'a>) {
        slot.fill(self.0.execute(ctx))
    }

    fn get_key_material(&self, ctx: &Context) -> Result<Option<KeyMaterial>, TaskError> {
        self.0.get_key_material(ctx).map(Some)
    }

    fn get_output_type(&self) -> OutputType {
        K::output_type::<F>()
    }

    fn count_items(&self, ctx: &Context) -> Option<usize> {
        JsonItems::count_items(ctx)
    }

    fn describe_item(&self, ctx: &Context, index: usize) -> Option<ItemText> {
        JsonItems::describe_item(ctx, index)
    }

    fn collect_items(&self, items: Vec<Option<Value>>) -> Value {
        F::collect_items::<serde_json::Value>(items)
    }
}

/// Adds the task of `builder`, which runs `code` once, or once for each of `items`.
pub fn add_file_code<T: FileCode>(
    builder: TaskBuilder<'_>,
    code: Arc<T>,
    items: Option<JsonItems>,
    is_transient: bool,
) {
    let mut task = builder.task;
    let mut binder = Binder { task: &mut task, positions: None };
    let has_items = items.map(|items| items.bind(&mut binder)).is_some();
    context().bind(&mut binder);
    task.get_policy().transient = Some(is_transient);
    match (is_transient, has_items) {
        (false, false) => task.add_node(FileBody::<T, Stored, Once>(code, PhantomData)),
        (false, true) => task.add_node(FileBody::<T, Stored, Partial>(code, PhantomData)),
        (true, false) => task.add_node(FileBody::<T, Transient, Once>(code, PhantomData)),
        (true, true) => task.add_node(FileBody::<T, Transient, Partial>(code, PhantomData)),
    };
}
