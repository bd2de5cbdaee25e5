//! The items of a crate and of its path dependencies, and the references among them.
//!
//! Names are resolved without types. Wherever a name could mean several items, it means all of them.

mod call_conditions;
mod conditions;
mod crates;
mod declarations;
mod dependencies;
mod directives;
mod edges;
mod impls;
mod invocations;
mod loader;
mod model;
mod paths;
mod scopes;

pub use model::{Index, ItemId};

use super::cargo::compilation::Compilation;

/// Returns `None` if the manifest or the root file of the compiled crate is unreadable.
pub fn build_index(compilation: Compilation) -> Option<Index> {
    let mut index = crates::load_crates(compilation)?;
    let invocations = index.declare_generated_names();
    index.group_definitions_by_scope();
    index.resolve_imports();
    index.link_impls(&invocations);
    Some(index)
}
