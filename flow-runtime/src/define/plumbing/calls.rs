//! What a call entry of `flow!` expands to. A mismatch is reported at the author's own token.

use std::marker::PhantomData;

use serde::Serialize;

use super::names::{Declared, DeclaredFlow, Function, NotATask};
use super::signature::Probe;
use crate::define::descriptor::ParamsSource;
use crate::define::input::call_params::{read_item_params, read_output_params};
use flow_core::bounds::{List, ReturnsList, Unknown};
use flow_core::call_bounds::GivesParams;

/// The output type and the kind of a marker, found in at most `Depth` steps from a flow to its `output`
/// or from a call to its flow.
///
/// Without the limit, rustc would report a flow that calls itself as an overflow at each use. With it, the
/// kind is `Unknown`, and the validator reports the cycle.
pub trait OutputAt<Depth> {
    type Output: 'static;
    type Kind;
}

/// One step more than `Depth`. `()` is none.
pub struct Deeper<Depth>(PhantomData<Depth>);

type FourDeeper<Depth> = Deeper<Deeper<Deeper<Deeper<Depth>>>>;

/// The validator's `MAX_OUTPUT_DEPTH`, plus one step for a call of such a flow.
pub type MaxDepth = Deeper<FourDeeper<FourDeeper<FourDeeper<FourDeeper<FourDeeper<FourDeeper<()>>>>>>>;

impl<Depth> OutputAt<Depth> for NotATask {
    type Output = ();
    type Kind = Unknown<false>;
}

#[diagnostic::do_not_recommend]
impl DeclaredFlow for NotATask {}

impl<M: Function, Depth> OutputAt<Depth> for M {
    type Output = M::Output;
    type Kind = M::Kind;
}

pub const fn assert_flow<M: DeclaredFlow>() {}

/// The source of a call with `params_from: M`.
pub const fn make_output_source<M: Declared + GivesParams<M::Output, M::Kind>>() -> ParamsSource {
    ParamsSource { read_params: read_output_params::<M::Params>, count_items: None }
}

/// The source of a call with `for_each: M`.
pub const fn make_item_source<M>() -> ParamsSource
where
    M: Declared + ReturnsList<M::Output, M::Kind>,
    <M::List as List>::Item: Serialize,
{
    ParamsSource {
        read_params: read_item_params::<M::List>,
        count_items: Some(Probe::<M::List>::count_items),
    }
}
