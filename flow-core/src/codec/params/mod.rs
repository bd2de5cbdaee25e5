//! A run's params without their Rust type.
//!
//! The output codec cannot hold params: they need only be `Serialize`, and a task may read them as another
//! type. That requires JSON's data model, where a struct is a map and a newtype is transparent.

mod deserializer;
mod exact;
mod overlay;
mod parts;
mod run_params;
mod serializer;
mod types;
mod value;

pub use parts::ParamsTree;
pub use run_params::{RunParams, find_by_type};
pub use types::{ParamsType, SharedValue};
pub use value::ParamsValue;
