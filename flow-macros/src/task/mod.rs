//! `#[task]`: `attr` parses the options, `ast` the function, `valid` rejects invalid combinations, and
//! `expand` generates the descriptor. The function is always emitted, so that editor completion works.

mod ast;
mod attr;
mod descriptor;
mod expand;
mod fingerprint;
mod parameters;
mod types;
mod valid;

use proc_macro2::TokenStream;
use quote::quote;

use crate::errors::Errors;

pub use ast::Task;
pub use attr::Options;
pub use descriptor::Fields;

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let mut options = Options::parse(options, &mut errors);
    let Some(mut function) = errors.record(syn::parse2::<ast::Function>(item.clone())) else {
        let errors = errors.into_tokens();
        return quote!(#errors #item);
    };
    valid::check_options(&mut options, None, &mut errors);
    let task = Task::new(options, &mut function, &mut errors);
    let expansion = task.map(|task| expand::expand_task(&task, &function, &mut errors));
    let errors = errors.into_tokens();
    quote!(#errors #function #expansion)
}
