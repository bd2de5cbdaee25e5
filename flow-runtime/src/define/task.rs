//! The trait that every task implements.

use super::descriptor::Descriptor;
use crate::attempt::Context;
use flow_core::model::{KeyMaterial, ParamCheck, TaskError, TaskMeta};

/// A unit of work. `#[task]` implements it; implement it by hand for a task that is a value, and
/// give that to [`FlowBuilder::add`](crate::FlowBuilder::add).
///
/// One task can be in many runs at once, so its status and its `cancel` are on the run's
/// [`TaskHandle`](crate::TaskHandle).
///
/// ```
/// use flow_runtime::{Context, Flow, Task, TaskError, TaskMeta};
///
/// struct Scale(u32);
///
/// impl Task for Scale {
///     type Output = u32;
///
///     fn metadata(&self) -> TaskMeta {
///         TaskMeta { dependencies: vec!["count".into()], max_retries: 2, ..TaskMeta::new("scale") }
///     }
///
///     async fn execute(&self, ctx: &Context) -> Result<u32, TaskError> {
///         Ok(self.0 * ctx.input::<u32>("count")?)
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
/// let mut flow = Flow::builder();
/// flow.task("count").run(async |()| Ok(7_u32));
/// let scale = flow.add(Scale(3));
/// assert_eq!(flow.build()?.run().await?.output_of(scale), Some(&21));
/// # Ok(()) }
/// ```
pub trait Task: Send + Sync + 'static {
    /// The output of an attempt. Adding the task to a flow requires `Send + Sync`.
    type Output: 'static;

    /// The cores that an attempt holds, unless the flow overrides the number.
    const CPU_CORES: u32 = 0;

    /// The task's id, dependencies, priority and retries.
    fn metadata(&self) -> TaskMeta;

    /// Makes one attempt.
    fn execute(&self, ctx: &Context) -> impl Future<Output = Result<Self::Output, TaskError>> + Send;

    /// A check of the run's params, which runs before any task starts.
    #[doc(hidden)]
    fn get_param_check(&self) -> Option<ParamCheck> {
        None
    }

    /// The settings that the attempt in `ctx` will use, for the key of a task with `cache`.
    #[doc(hidden)]
    fn get_key_material(&self, _ctx: &Context) -> Result<Option<KeyMaterial>, TaskError> {
        Ok(None)
    }

    /// The descriptor that `#[task]` generates.
    #[doc(hidden)]
    const DESCRIPTOR: Option<fn() -> &'static Descriptor> = None;
}
