//! How the results of a task's attempts form the output that its dependents read.

use std::iter::once;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::equality::is_same_value;
use super::erased::Codec;
use super::value::{Value, collect_exact};

/// Maps the type `T` that each attempt returns to the task's output type.
pub trait FanOut: 'static {
    /// The type that dependents read.
    type Output<T>;
    fn collect_items<T: Send + Sync + 'static>(items: Vec<Option<Value>>) -> Value;
    fn create_codec<T: Serialize + DeserializeOwned + Send + Sync + 'static>() -> Codec;
}

/// A task that runs once.
pub struct Once;

/// A task that runs for each item of a list.
pub struct Each;

/// A task that runs for each item of a list, and tolerates failed items.
pub struct Partial;

/// `$collect_items` builds an `$output` from an iterator of `Option<T>`, and `$iterate` yields each `&T` of one.
macro_rules! impl_fan {
    ($fan:ty, $output:ty, |$items:ident| $collect_items:expr, $iterate:expr) => {
        impl FanOut for $fan {
            type Output<T> = $output;

            fn collect_items<T: Send + Sync + 'static>($items: Vec<Option<Value>>) -> Value {
                collect_exact($items, |$items| {
                    let $items = $items.into_iter().map(|item| item.map(Value::take::<T>));
                    Value::new::<$output>($collect_items)
                })
            }

            fn create_codec<T: Serialize + DeserializeOwned + Send + Sync + 'static>() -> Codec {
                Codec::new::<$output, T>(Self::collect_items::<T>, |original, copy, equality| {
                    let [original, copy] =
                        [original, copy].map(|list| list.downcast_ref::<$output>().expect("the output type"));
                    let [original, copy] = [original, copy].map($iterate);
                    original.zip(copy).all(|(original, copy)| is_same_value::<T>(original, copy, equality))
                })
            }
        }
    };
}
impl_fan!(Once, T, |items| items.flatten().next().expect("a task that runs once has one value"), once);
impl_fan!(Each, Vec<T>, |items| items.map(|item| item.expect("completed")).collect(), |list| list.iter());
impl_fan!(Partial, Vec<Option<T>>, |items| items.collect(), |list| list.iter().flatten());
