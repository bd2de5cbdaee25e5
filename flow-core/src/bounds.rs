//! The trait bounds between a task's signature and the runtime. Each has a compile error of its own.

#![allow(missing_docs, reason = "`on_unimplemented` describes each trait")]

use std::borrow::Borrow;
use std::sync::Arc;

use crate::codec::{FanOut, OutputType, Storable, Value};
use crate::model::{AnyError, TaskError};

/// The kind of a task whose output type is known.
pub struct Real<const ALLOWS_FAILURE: bool>;

/// The kind of a task whose signature has errors or, if not `DECLARED`, of a plain function.
pub struct Unknown<const DECLARED: bool>;

#[diagnostic::on_unimplemented(
    message = "this function is not a task",
    label = "not a task",
    note = "put `#[task]` on the function; if it has that with a `marker`, write the marker here"
)]
pub trait IsTask<Kind> {}

#[diagnostic::do_not_recommend]
impl<F, const ALLOWS_FAILURE: bool> IsTask<Real<ALLOWS_FAILURE>> for F {}

#[diagnostic::do_not_recommend]
impl<F> IsTask<Unknown<true>> for F {}

#[diagnostic::on_unimplemented(
    message = "this parameter takes `&{Self}`, but its dependency gives `{Output}`",
    label = "expected `{Output}`",
    note = "take `&{Output}`, or change what the dependency returns"
)]
pub trait FromOutput<Output, Kind> {
    fn borrow_output(output: &Output) -> &Self;
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, O: Borrow<T>, const F: bool> FromOutput<O, Real<F>> for T {
    #[inline]
    fn borrow_output(output: &O) -> &T {
        output.borrow()
    }
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, O, const D: bool> FromOutput<O, Unknown<D>> for T {
    fn borrow_output(_: &O) -> &T {
        unreachable!("a flow with an unknown task does not compile")
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Task}` has `allow_failure`, so its output may be absent",
    label = "this cannot be absent",
    note = "take `Option<&{Self}>`"
)]
pub trait AlwaysPresent<Kind, Task> {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, M> AlwaysPresent<Real<false>, M> for T {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, M, const D: bool> AlwaysPresent<Unknown<D>, M> for T {}

/// An output that `for_each` can iterate over.
#[diagnostic::on_unimplemented(
    message = "`for_each` needs a list, and this task returns `{Self}`",
    label = "not a list",
    note = "make it return a `Vec`, an array, or a boxed or `Arc` slice"
)]
pub trait List: AsRef<[Self::Item]> + 'static {
    /// The element type.
    type Item: 'static;
}

impl<T: 'static> List for Vec<T> {
    type Item = T;
}

impl<T: 'static> List for Box<[T]> {
    type Item = T;
}

impl<T: 'static> List for Arc<[T]> {
    type Item = T;
}

impl<T: 'static, const N: usize> List for [T; N] {
    type Item = T;
}

#[diagnostic::on_unimplemented(
    message = "`for_each` needs a list, and `{Self}` returns `{Output}`",
    label = "not a list",
    note = "make it return a `Vec`, an array, or a boxed or `Arc` slice"
)]
pub trait ReturnsList<Output, Kind> {
    type List: List;
}

#[diagnostic::do_not_recommend]
impl<M, L: List, const F: bool> ReturnsList<L, Real<F>> for M {
    type List = L;
}

#[diagnostic::do_not_recommend]
impl<M, O, const D: bool> ReturnsList<O, Unknown<D>> for M {
    type List = Vec<()>;
}

/// The success value of a function that returns `Self`.
pub trait Returned<const IS_RESULT: bool> {
    type Value;
}

impl<T> Returned<false> for T {
    type Value = T;
}

impl<T, E> Returned<true> for Result<T, E> {
    type Value = T;
}

#[diagnostic::on_unimplemented(
    message = "a task cannot return `{Self}`",
    label = "this task",
    note = "its error must implement `std::error::Error`, or be `anyhow::Error`, `Box<dyn Error>` or `String`",
    note = "its value must be `Send + Sync`: use `Arc` in place of `Rc`, and `Mutex` in place of `RefCell`"
)]
pub trait Outcome<const IS_RESULT: bool, Kind> {
    fn into_result(self) -> Result<Value, TaskError>;
}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> Outcome<false, ()> for T {
    #[inline]
    fn into_result(self) -> Result<Value, TaskError> {
        Ok(Value::new(self))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static, E: AnyError<Kind>, Kind> Outcome<true, Kind> for Result<T, E> {
    #[inline]
    fn into_result(self) -> Result<Value, TaskError> {
        self.map(Value::new).map_err(TaskError::new)
    }
}

/// The return type of a condition.
#[diagnostic::on_unimplemented(
    message = "a condition must return `bool` or `Result<bool, E>`, not `{Self}`",
    label = "this does not say whether to run"
)]
pub trait Decision<Kind> {
    fn decide(self) -> Result<bool, TaskError>;
}

#[diagnostic::do_not_recommend]
impl Decision<()> for bool {
    fn decide(self) -> Result<bool, TaskError> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl<E: AnyError<Kind>, Kind> Decision<Kind> for Result<bool, E> {
    fn decide(self) -> Result<bool, TaskError> {
        self.map_err(TaskError::new)
    }
}

/// Whether an output of type `T` is stored.
pub trait OutputStorage<T>: 'static {
    fn output_type<F: FanOut>() -> OutputType;
}

pub struct Stored;

impl<T: Storable> OutputStorage<T> for Stored {
    fn output_type<F: FanOut>() -> OutputType {
        T::output_type::<F>()
    }
}

pub struct Transient;

impl<T: Send + Sync + 'static> OutputStorage<T> for Transient {
    fn output_type<F: FanOut>() -> OutputType {
        OutputType::transient::<T>()
    }
}
