//! What the closure of a builder's task can take. Pass these to [`TaskBuilder::inputs`](crate::TaskBuilder::inputs).
//!
//! | Input | The closure gets |
//! |---|---|
//! | a [`TaskRef<T>`](crate::TaskRef) | `&T` |
//! | [`task.optional()`](crate::TaskRef::optional) | `Option<&T>` |
//! | [`task.each()`](crate::TaskRef::each), first in a tuple | `&Item`, once for each item |
//! | [`context()`] | `&Context` |
//! | [`state::<T>()`](state), [`params::<T>()`](params) | `State<T>`, `Params<T>` |
//! | a tuple, an array or a `Vec` of inputs | the same of what they give |

pub(super) mod binding;
pub(super) mod call_params;
mod collections;
mod impls;
pub(super) mod json_items;

pub use binding::Input;
pub use impls::{context, params, state};
