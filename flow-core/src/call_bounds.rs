//! The trait bounds that give flows and calls their output types. Each has a compile error of its own.

#![allow(missing_docs, reason = "`on_unimplemented` describes each trait")]

use std::borrow::Borrow;

use serde::Serialize;

use crate::bounds::{AlwaysPresent, FromOutput, IsTask, List, Real, ReturnsList, Unknown};

/// The kind of a flow without `output`, and of a call of one.
pub struct NoOutput<const ALLOWS_FAILURE: bool>;

#[diagnostic::do_not_recommend]
impl<F, const ALLOWS_FAILURE: bool> IsTask<NoOutput<ALLOWS_FAILURE>> for F {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, M> AlwaysPresent<NoOutput<false>, M> for T {}

#[diagnostic::do_not_recommend]
impl<M, L: List, const F: bool> ReturnsList<L, NoOutput<F>> for M {
    type List = L;
}

/// Always holds, so that only `HasOutput` reports a parameter of another type than `()`.
#[diagnostic::do_not_recommend]
impl<T: ?Sized, O, const F: bool> FromOutput<O, NoOutput<F>> for T {
    fn borrow_output(_: &O) -> &T {
        unreachable!("`HasOutput::borrow_unit` returns the output of this kind")
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Task}` gives no output, because its flow has no `output`",
    label = "nothing to read",
    note = "add `output: the_task` to that flow, or remove this parameter"
)]
pub trait HasOutput<Output, Kind, Task> {
    /// `None` unless the kind is `NoOutput`, where `()` shows that the flow completed.
    #[inline(always)]
    fn borrow_unit(_: &Output) -> Option<&Self> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, O, M, const F: bool> HasOutput<O, Real<F>, M> for T {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, O, M, const D: bool> HasOutput<O, Unknown<D>, M> for T {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, O: Borrow<T>, M, const F: bool> HasOutput<O, NoOutput<F>, M> for T {
    fn borrow_unit(output: &O) -> Option<&T> {
        Some(output.borrow())
    }
}

/// The kind of a flow or a call whose output comes from one of kind `Self`.
pub trait ForwardedKind<const ALLOWS_FAILURE: bool> {
    type Kind;
}

impl<const F: bool, const INNER: bool> ForwardedKind<F> for Real<INNER> {
    type Kind = Real<F>;
}

impl<const F: bool, const INNER: bool> ForwardedKind<F> for NoOutput<INNER> {
    type Kind = NoOutput<F>;
}

impl<const F: bool, const D: bool> ForwardedKind<F> for Unknown<D> {
    type Kind = Unknown<true>;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` gives `{Output}`, which cannot be the params of a call",
    label = "not params",
    note = "the params must be `serde::Serialize`, and a flow that gives them needs an `output`"
)]
pub trait GivesParams<Output, Kind> {
    /// `Output`, if that is known.
    type Params: Serialize + 'static;
}

#[diagnostic::do_not_recommend]
impl<M, O: Serialize + 'static, const F: bool> GivesParams<O, Real<F>> for M {
    type Params = O;
}

#[diagnostic::do_not_recommend]
impl<M, O, const D: bool> GivesParams<O, Unknown<D>> for M {
    type Params = ();
}
