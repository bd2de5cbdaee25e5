//! Creates the `CallScope` of a call, and reads it through a `Context`.

use std::sync::{Arc, Mutex, OnceLock};

use flow_core::cache::CallMemos;
use flow_core::model::{TaskError, TaskIndex, UnitIndex};
use flow_core::scheduler::Instance;

use super::call_scope::{CallParams, CallScope};
use super::context::Context;
use super::job::catch_panic;
use super::program::Program;
use super::provided::Provided;

impl CallScope {
    /// Runs the `Bind` job in `ctx`. The inner error is a mismatch of the params, and the outer one a panic.
    pub fn bind(program: &Program, ctx: &Context) -> Result<Result<Self, TaskError>, TaskError> {
        let owner = ctx.job.node;
        let outer = ctx.call.as_ref().and_then(|call| call.scope.params.clone());
        let create_params = |params| CallParams {
            provided: Provided { states: Vec::new(), params },
            owner,
            is_dynamic: program.calls[&owner].read_params.is_some() || program.has_dynamic_params(owner),
            parts: OnceLock::new(),
            written_paths: OnceLock::new(),
        };
        catch_panic(|| {
            // A copy, because reading the params may take the lock of `RunScope::provided` again.
            let values = match &outer {
                Some(outer) => program.bind_call_params(owner, ctx, &outer.provided.params)?,
                None => program.bind_call_params(owner, ctx, &ctx.get_scope().copy_params()?)?,
            };
            let params = values.map(create_params).map(Arc::new).or(outer);
            Ok(Self { params, json_outputs: Mutex::default(), cache_memos: CallMemos::default() })
        })
    }
}

impl Context {
    /// The params of the innermost call around this task that has its own.
    pub(crate) fn get_call_params(&self) -> Option<&CallParams> {
        self.call.as_ref()?.scope.params.as_deref()
    }

    /// The unit of `node` in this task's instance.
    pub(crate) fn to_unit(&self, node: TaskIndex) -> UnitIndex {
        self.call.as_ref().map_or(Instance::ROOT, |call| call.instance).to_unit(node)
    }
}
