//! The code fingerprint: every item that a task can reach, with its hash.
//!
//! The first `#[task]` of a compilation reads the sources of its crate and of its path dependencies into
//! an `Index`. Each task then expands to one string, which holds the part of the reference graph that it
//! reaches and that no earlier task reached. `flow-runtime` joins the strings and walks the graph.
//!
//! No extra file needs tracking: whatever changes the compiled code makes Cargo compile this crate
//! again, and `rustc` expands every attribute macro in each compilation.

mod cargo;
mod fragment;
mod hash;
mod index;
mod syntax;
#[cfg(test)]
mod tests;

use std::panic::catch_unwind;
use std::sync::{LazyLock, Mutex};

use cargo::compilation::Compilation;
use fragment::FragmentWriter;
use index::build_index;

/// Returns the graph fragment of the task whose function has this `name` as a string literal, or `None` if
/// the task is opaque. With `is_call`, it is that of the `when` of the call entry `name` in a `flow!`.
pub fn build_fragment(name: &syn::Ident, is_call: bool) -> Option<proc_macro2::TokenStream> {
    // A compiler process builds one crate, so the index is never out of date. A panic poisons the lock,
    // which makes the remaining tasks opaque.
    static WRITER: LazyLock<Option<Mutex<FragmentWriter>>> =
        LazyLock::new(|| Some(Mutex::new(FragmentWriter::new(build_index(Compilation::detect()?)?))));
    let span = proc_macro::is_available().then(|| name.span().unwrap())?;
    let name = name.to_string();
    let build =
        || WRITER.as_ref()?.lock().ok()?.write_fragment(&name, is_call, &span.local_file()?, span.line());
    let fragment = catch_unwind(build).ok()??;
    // The compiler lexes a raw string much faster than unoptimised code escapes an ordinary one.
    let delimiter = "#".repeat(255);
    format!("r{delimiter}\"{fragment}\"{delimiter}").parse::<proc_macro::TokenStream>().ok().map(Into::into)
}
