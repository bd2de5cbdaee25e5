//! Closures and `Task` values as task bodies.

use std::marker::PhantomData;

use super::input::binding::Input;
use super::task::Task;
use crate::attempt::{Body, Context, SendCall, Slot};
use flow_core::bounds::OutputStorage;
use flow_core::codec::{FanOut, Once, OutputType, Value};
use flow_core::model::{BoxError, ItemText, KeyMaterial, TaskError};

/// A closure and the reader of its inputs. `BLOCKING` is false for an async closure.
pub(super) struct Closure<I: Input, K, T, F, const BLOCKING: bool> {
    pub reader: I::Reader,
    pub code: F,
    pub types: PhantomData<fn() -> (K, T)>,
}

macro_rules! common_closure_methods {
    () => {
        fn get_output_type(&self) -> OutputType {
            K::output_type::<I::FanOut>()
        }

        fn count_items(&self, ctx: &Context) -> Option<usize> {
            I::count_items(ctx)
        }

        fn describe_item(&self, ctx: &Context, index: usize) -> Option<ItemText> {
            I::describe_item(ctx, index)
        }

        fn collect_items(&self, items: Vec<Option<Value>>) -> Value {
            I::FanOut::collect_items::<T>(items)
        }
    };
}

impl<I, K, T, F> Body for Closure<I, K, T, F, false>
where
    I: Input,
    K: OutputStorage<T>,
    T: Send + Sync + 'static,
    F: for<'a> SendCall<I::Ref<'a>, T> + Clone + Send + Sync + 'static,
{
    #[inline]
    fn start<'a>(&'a self, ctx: &'a Context, slot: Slot<'_, 'a>) {
        slot.fill(self.code.clone()(I::read(&self.reader, ctx, &mut ctx.iter_arguments())))
    }

    common_closure_methods!();
}

impl<I, K, T, F> Body for Closure<I, K, T, F, true>
where
    I: Input,
    K: OutputStorage<T>,
    T: Send + Sync + 'static,
    F: for<'a> Fn(I::Ref<'a>) -> Result<T, BoxError> + Send + Sync + 'static,
{
    fn start<'a>(&'a self, ctx: &'a Context, slot: Slot<'_, 'a>) {
        slot.end(
            (self.code)(I::read(&self.reader, ctx, &mut ctx.iter_arguments()))
                .map(Value::new)
                .map_err(Into::into),
        )
    }

    common_closure_methods!();
}

pub(super) struct TaskBody<T, K>(pub T, pub PhantomData<fn() -> K>);

impl<T: Task<Output: Send + Sync>, K: OutputStorage<T::Output>> Body for TaskBody<T, K> {
    fn start<'a>(&'a self, ctx: &'a Context, slot: Slot<'_, 'a>) {
        slot.fill(self.0.execute(ctx))
    }

    fn get_key_material(&self, ctx: &Context) -> Result<Option<KeyMaterial>, TaskError> {
        self.0.get_key_material(ctx)
    }

    fn get_output_type(&self) -> OutputType {
        K::output_type::<Once>()
    }
}
