//! The output type of a task, and its codecs.

use std::any::{TypeId, type_name};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::equality::Equality;
use super::erased::Codec;
use super::fan::{FanOut, Once};

/// An output that can be stored: any type that is `Serialize + DeserializeOwned`.
#[diagnostic::on_unimplemented(
    message = "a task's output must be `Serialize + DeserializeOwned`, and `{Self}` is not",
    label = "this cannot be stored",
    note = "derive `serde::Serialize` and `serde::Deserialize` for it, or mark the task `transient`"
)]
pub trait Storable: Sized + Send + Sync + 'static {
    fn output_type<F: FanOut>() -> OutputType;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Storable for T {
    fn output_type<F: FanOut>() -> OutputType {
        OutputType {
            codecs: Some([F::create_codec::<T>(), Once::create_codec::<T>()]),
            ..OutputType::transient::<T>()
        }
    }
}

/// The output type of a task.
#[derive(Clone, Copy)]
pub struct OutputType {
    /// The id and the name of the type that one attempt returns.
    pub item_type: (TypeId, &'static str),
    /// The codecs of the whole output and of one item. `None` for a transient task.
    codecs: Option<[Codec; 2]>,
}

impl OutputType {
    pub fn get_codec(&self, is_item: bool) -> Option<Codec> {
        Some(self.codecs?[usize::from(is_item)])
    }

    /// Makes the read-back check compare an attempt's result with `equality`.
    pub fn with_equality(mut self, equality: Equality) -> Self {
        self.codecs.iter_mut().flatten().for_each(|codec| codec.equality = equality);
        self
    }

    /// The type of a call whose output task has this type: each of its results is that task's whole output.
    pub fn to_whole_output(self) -> Self {
        Self { codecs: self.codecs.map(|[whole, _]| [whole; 2]), ..self }
    }

    /// This list type, with each item encoded and compared as an output of the type `item`.
    pub fn with_items_of(self, item: Self) -> Self {
        Self { codecs: self.codecs.zip(item.codecs).map(|([list, _], [item, _])| [list, item]), ..self }
    }

    /// The output type of a task that returns `T` and is not stored.
    pub fn transient<T: 'static>() -> Self {
        Self { item_type: (TypeId::of::<T>(), type_name::<T>()), codecs: None }
    }
}
