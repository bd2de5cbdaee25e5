//! Resolves a path in `depends_on` or `flow!` to a marker.
//!
//! The expansion imports the path over a `NotATask` with the same alias. If the path is a plain function,
//! the `NotATask` stays visible. It passes every check except `assert_task`, so only one error is reported.

use crate::attempt::{Context, execute_inline};
use crate::define::descriptor::{DEFAULT_DESCRIPTOR, Descriptor};
use crate::define::flow::Marker;
use crate::define::task::Task;
use flow_core::bounds::{IsTask, Unknown};
use flow_core::graph::Key;
use flow_core::model::{TaskError, TaskMeta};

/// The marker of a `#[task]` or a `flow!`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a task or a flow", label = "this needs `#[task]`")]
pub trait Declared: Marker {
    type Kind;

    fn descriptor() -> &'static Descriptor;
}

/// The marker of a flow.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a flow",
    label = "this needs an entry with `tasks` in `flow!`"
)]
pub trait DeclaredFlow: Declared {}

/// The marker of a `#[task]`.
pub trait Function: Declared {}

#[diagnostic::do_not_recommend]
impl<M: Function + Send + Sync> Task for M {
    type Output = M::Returns;
    const DESCRIPTOR: Option<fn() -> &'static Descriptor> = Some(M::descriptor);

    fn metadata(&self) -> TaskMeta {
        M::descriptor().to_meta()
    }

    async fn execute(&self, ctx: &Context) -> Result<M::Returns, TaskError> {
        let task = M::descriptor();
        if !ctx.has_parents(task.depends_on.iter().map(|parent| parent.key.hash)) {
            return Err(TaskError::fatal(format!("`{}` is executed without its dependencies", task.key.id)));
        }
        execute_inline(&&task.code, ctx).await
    }
}

pub struct NotATask {}

/// Imported under a name that may not exist, so that the import always resolves.
pub fn placeholder() {}

impl NotATask {
    pub const fn __descriptor() -> &'static Descriptor {
        &DEFAULT_DESCRIPTOR
    }
}

impl Marker for NotATask {
    type Output = ();
    type Returns = ();
    const KEY: Key = DEFAULT_DESCRIPTOR.key;
}

impl Declared for NotATask {
    type Kind = Unknown<false>;

    fn descriptor() -> &'static Descriptor {
        Self::__descriptor()
    }
}

/// `_function` is the path as a value. If the path is misspelt, rustc reports that and skips the bound.
pub const fn assert_task<M: Declared, F: IsTask<M::Kind>>(_function: &F) {}
