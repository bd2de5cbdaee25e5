//! The single inputs: task outputs, items, the context, state and params.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::binding::{
    Binder, ReadInput, VALIDATED, Values, count_list_items, describe_list_item, get_list_item,
};
use crate::attempt::{Context, Params, Requirement, State};
use crate::define::flow::TaskRef;
use flow_core::bounds::List;
use flow_core::codec::{Each, FanOut, Once, Partial, Value};
use flow_core::graph::validate::LinkKind;
use flow_core::model::Quorum;

pub struct Optional<T>(TaskRef<T>);
pub struct Items<L, F>(TaskRef<L>, Option<Quorum>, PhantomData<F>);
pub struct Provided<T>(PhantomData<T>);

impl<T: 'static> TaskRef<T> {
    /// An input that may be absent, which is possible under any rule except `all_success`, and if the
    /// task has `allow_failure`.
    pub fn optional(self) -> Optional<T> {
        Optional(self)
    }
}

impl<L: List> TaskRef<L> {
    /// As the list of a `for_each` task, whose output is then a `Vec<T>`.
    pub fn each(self) -> Items<L, Each> {
        Items(self, None, PhantomData)
    }

    /// As [`TaskRef::each`], but only `min_success` items must complete. The output is a `Vec<Option<T>>`.
    pub fn each_at_least(self, min_success: Quorum) -> Items<L, Partial> {
        Items(self, Some(min_success), PhantomData)
    }
}

/// The task's [`Context`]. A task that takes it has `cancel_grace` to return when it is asked to.
pub fn context() -> Provided<Context> {
    Provided(PhantomData)
}

/// The run's [`State<T>`].
///
/// ```
/// use flow_runtime::{Flow, input};
///
/// struct Bucket { name: String }
///
/// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
/// let mut flow = Flow::builder();
/// let inputs = (input::state::<Bucket>(), input::params::<u32>(), input::context());
/// let path = flow.task("sales").inputs(inputs).run(async |(bucket, year, ctx)| {
///     Ok(format!("{}/{}/{}", bucket.name, *year, ctx.task_id()))
/// });
/// let report = flow.build()?.run().state(Bucket { name: "reports".into() }).params(2027_u32).await?;
/// assert_eq!(report.output_of(path).unwrap(), "reports/2027/sales");
/// # Ok(()) }
/// ```
pub fn state<T: Send + Sync + 'static>() -> Provided<State<T>> {
    Provided(PhantomData)
}

/// The run's [`Params<T>`].
pub fn params<T: DeserializeOwned + Send + Sync + 'static>() -> Provided<Params<T>> {
    Provided(PhantomData)
}

/// Implements `ReadInput` for a type that needs no reader.
macro_rules! input {
    (
        impl[$($generics:tt)*] $input:ty => $gives:ty, $fan:ty;
        |$this:ident, $binder:ident| $bind:expr;
        |$ctx:ident, $values:pat_param| $read:expr;
        $($rest:item)*
    ) => {
        impl<$($generics)*> ReadInput for $input {
            type Ref<'a> = $gives;
            type FanOut = $fan;
            type Reader = ();

            #[inline]
            fn bind($this, $binder: &mut Binder<'_, '_>) {
                $bind;
            }

            #[inline]
            fn read<'a>((): &(), $ctx: &'a Context, $values: &mut impl Values<'a>) -> Self::Ref<'a> {
                $read
            }

            $($rest)*
        }
    };
}

input! {
    impl[] () => (), Once;
    |self, _binder| {};
    |_ctx, _| ();
}
input! {
    impl[T: 'static] TaskRef<T> => &'a T, Once;
    |self, binder| binder.link_task(self, LinkKind::Required);
    |_ctx, values| values.next().flatten().and_then(Value::get).expect(VALIDATED);
}
input! {
    impl[T: 'static] Optional<T> => Option<&'a T>, Once;
    |self, binder| binder.link_task(self.0, LinkKind::Declared);
    |_ctx, values| values.next()??.get();
}
input! {
    impl[L: List, F: FanOut] Items<L, F> => &'a L::Item, F;
    |self, binder| {
        binder.link_task(self.0, LinkKind::Declared);
        binder.task.get_policy().for_each = Some(true);
        binder.task.get_policy().min_success = Some(self.1);
    };
    |ctx, values| values.next().and_then(|_| get_list_item::<L>(ctx)).expect(VALIDATED);
    fn count_items(ctx: &Context) -> Option<usize> {
        count_list_items::<L>(ctx)
    }
    fn describe_item(ctx: &Context, index: usize) -> Option<flow_core::model::ItemText> {
        describe_list_item::<L>(ctx, index)
    }
}
input! {
    impl[] Provided<Context> => &'a Context, Once;
    |self, binder| match binder.positions {
        None => binder.task.get_policy().cooperative = Some(true),
        Some(_) => binder.add_requirement(Requirement::context()),
    };
    |ctx, _| ctx;
}
input! {
    impl[T: Send + Sync + 'static] Provided<State<T>> => State<T>, Once;
    |self, binder| binder.add_requirement(Requirement::state::<T>());
    |ctx, _| ctx.state().expect(VALIDATED);
}
input! {
    impl[T: DeserializeOwned + Send + Sync + 'static] Provided<Params<T>> => Params<T>, Once;
    |self, binder| binder.add_requirement(Requirement::params::<T>());
    |ctx, _| ctx.params().expect(VALIDATED);
}
