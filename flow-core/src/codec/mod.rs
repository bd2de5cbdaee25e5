//! Type-erased outputs and params, and their lossless encoding.

mod digest;
mod equality;
mod erased;
mod fan;
mod output;
pub mod params;
mod summary;
mod text;
mod value;

pub use equality::{Comparison, Equality, NO_EQUALITY, compare_with_debug, compare_with_partial_eq};
pub use erased::Codec;
pub use fan::{Each, FanOut, Once, Partial};
pub use output::{OutputType, Storable};
pub use summary::{NamedPath, Summary};
pub use value::Value;
