//! Adapts a task's function to the runtime. A mismatch is reported at the author's own type.

use std::fmt::Debug;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::names::Declared;
use crate::attempt::{Context, Params, Requirement, Slot, State};
use crate::define::descriptor::ListInfo;
use crate::define::input::binding::{VALIDATED, count_list_items, describe_list_item, get_list_item};
use flow_core::bounds::{AlwaysPresent, FromOutput, List, Outcome, ReturnsList};
use flow_core::call_bounds::HasOutput;
use flow_core::codec::{
    Comparison, FanOut, OutputType, Storable, compare_with_debug, compare_with_partial_eq,
};

#[inline]
fn borrow_output<M: Declared, O, T>(output: &O) -> &T
where
    T: ?Sized + FromOutput<O, M::Kind> + HasOutput<O, M::Kind, M>,
{
    T::borrow_unit(output).unwrap_or_else(|| T::borrow_output(output))
}

#[inline]
pub fn get_optional<M: Declared, T>(ctx: &Context, index: usize) -> Option<&T>
where
    T: ?Sized + FromOutput<M::Output, M::Kind> + HasOutput<M::Output, M::Kind, M>,
{
    ctx.get_argument::<M::Output>(index).map(borrow_output::<M, _, T>)
}

#[inline]
pub fn get_required<M: Declared, T>(ctx: &Context, index: usize) -> &T
where
    T: ?Sized + FromOutput<M::Output, M::Kind> + AlwaysPresent<M::Kind, M>,
    T: HasOutput<M::Output, M::Kind, M>,
{
    get_optional::<M, T>(ctx, index).expect(VALIDATED)
}

pub fn count_items<M: Declared + ReturnsList<M::Output, M::Kind>>(ctx: &Context) -> Option<ListInfo> {
    Probe::<M::List>::count_items(ctx)
}

#[inline]
pub fn get_item<M, T>(ctx: &Context) -> &T
where
    M: Declared + ReturnsList<M::Output, M::Kind>,
    T: ?Sized + FromOutput<<M::List as List>::Item, M::Kind>,
    T: HasOutput<<M::List as List>::Item, M::Kind, M>,
{
    borrow_output::<M, _, T>(get_list_item::<M::List>(ctx).expect(VALIDATED))
}

/// Classifies a type, even behind an alias: an inherent item shadows the one in `Fallback`.
pub struct Probe<T: ?Sized>(PhantomData<T>);

pub trait Fallback<T> {
    const IS_RESULT: bool = false;
    const IS_CONTEXT: bool = false;
    const IS_PROVIDED: bool = false;
    const PARTIAL_EQ: Comparison = None;
    const DEBUG: Comparison = None;
    const PARAMS_PARTIAL_EQ: Comparison = None;
    const PARAMS_DEBUG: Comparison = None;

    fn get_requirement() -> Option<Requirement> {
        None
    }

    fn count_items(_: &Context) -> Option<ListInfo> {
        None
    }

    fn provide(_: &Context) -> T {
        unreachable!("a parameter that nothing provides does not compile")
    }
}

impl<T> Fallback<T> for Probe<T> {}

impl<T, E> Probe<Result<T, E>> {
    pub const IS_RESULT: bool = true;
}

impl<T: PartialEq + 'static> Probe<T> {
    pub const PARTIAL_EQ: Comparison = Some(compare_with_partial_eq::<T>);
}

impl<T: Debug + 'static> Probe<T> {
    pub const DEBUG: Comparison = Some(compare_with_debug::<T>);
}

impl<T: PartialEq + 'static> Probe<Params<T>> {
    pub const PARAMS_PARTIAL_EQ: Comparison = Some(compare_with_partial_eq::<T>);
}

impl<T: Debug + 'static> Probe<Params<T>> {
    pub const PARAMS_DEBUG: Comparison = Some(compare_with_debug::<T>);
}

impl<L: List> Probe<L> {
    pub fn count_items(ctx: &Context) -> Option<ListInfo> {
        Some(ListInfo { len: count_list_items::<L>(ctx)?, describe_item: describe_list_item::<L> })
    }
}

impl<'a> Probe<&'a Context> {
    pub const IS_CONTEXT: bool = true;
    pub const IS_PROVIDED: bool = true;

    pub fn get_requirement() -> Option<Requirement> {
        Some(Requirement::context())
    }

    #[inline]
    pub fn provide(ctx: &'a Context) -> &'a Context {
        ctx
    }
}

impl<T: Send + Sync + 'static> Probe<State<T>> {
    pub const IS_PROVIDED: bool = true;

    pub fn get_requirement() -> Option<Requirement> {
        Some(Requirement::state::<T>())
    }

    pub fn provide(ctx: &Context) -> State<T> {
        ctx.state().expect(VALIDATED)
    }
}

impl<T: DeserializeOwned + Send + Sync + 'static> Probe<Params<T>> {
    pub const IS_PROVIDED: bool = true;

    pub fn get_requirement() -> Option<Requirement> {
        Some(Requirement::params::<T>())
    }

    pub fn provide(ctx: &Context) -> Params<T> {
        ctx.params().expect(VALIDATED)
    }
}

/// Starts the attempt of an async function. rustc quotes the line of a failed bound, so the hint is there.
#[inline]
pub fn start_async<'a, const IS_RESULT: bool, F, R, Kind: 'a>(slot: Slot<'_, 'a>, future: F)
where
    F: Send + 'a, // Drop that value before the `.await`, or use a `Send` one: `Arc`, `tokio::sync::Mutex`.
    F: Future<Output = R>,
    R: Outcome<IS_RESULT, Kind> + 'a,
{
    slot.fill_with(future, R::into_result)
}

/// Ends the attempt of a blocking function with its return value.
#[inline]
pub fn finish_blocking<const IS_RESULT: bool, R: Outcome<IS_RESULT, Kind>, Kind>(
    slot: Slot<'_, '_>,
    returned: R,
) {
    slot.end(returned.into_result())
}

/// Raises `message` as a compile error.
#[track_caller]
pub const fn reject_parameter(message: &str) {
    panic!("{}", message)
}

pub const fn any(flags: &[bool]) -> bool {
    matches!(flags, [first, rest @ ..] if *first || any(rest))
}

pub fn get_stored_type<T: Storable, F: FanOut>() -> OutputType {
    T::output_type::<F>()
}
