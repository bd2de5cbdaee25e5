//! Checks of a run's params that no Rust type expresses. The loader of flow files registers them.

use std::sync::Arc;

use super::exact_json::ExactJson;

type Check<T> = Arc<dyn Fn(&ExactJson) -> Result<T, String> + Send + Sync>;

/// A function of the run's params that is called before any task starts.
#[derive(Clone)]
pub enum ParamCheck {
    /// Checks the types of the params that are present, whichever tasks are selected.
    Types(Check<()>),
    /// Checks the params that a task's condition reads. `Ok(false)`: the params alone falsify the condition.
    Condition(Check<bool>),
    /// Checks the params that a task's code reads. Ignored if the task is stubbed, or skipped by the params.
    Code(Check<()>),
}
