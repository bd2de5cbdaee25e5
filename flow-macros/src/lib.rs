//! The `#[task]` and `flow!` macros. Depend on `flow-runtime`, which exports them.
//!
//! Each macro parses its input, collects every error that the tokens alone reveal, and expands to a
//! descriptor. Checks that need types or other tasks are in `flow_runtime::plumbing`.
//!
//! `duration.rs`, `suggest.rs` and `task/option_table.rs` are symbolic links into `flow-core`, because a
//! dependency on that crate would compile it, and serde, a second time for the host.

#[cfg(feature = "journal")]
mod code;
#[expect(dead_code, reason = "`#[task]` accepts only durations with units")]
mod duration;
mod errors;
mod flow;
#[cfg(test)]
mod fuzz;
mod names;
mod suggest;
mod task;
mod value;

use proc_macro::TokenStream;

#[doc = include_str!("task.md")]
#[proc_macro_attribute]
pub fn task(options: TokenStream, function: TokenStream) -> TokenStream {
    task::expand(options.into(), function.into()).into()
}

#[doc = include_str!("flow.md")]
#[proc_macro]
pub fn flow(input: TokenStream) -> TokenStream {
    flow::expand(input.into()).into()
}
