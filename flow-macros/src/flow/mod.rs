//! `flow!`: `ast` parses a flow, and `expand` generates its function, descriptor and checks. `call` and
//! `expand_call` do the same for a call entry.

mod ast;
mod call;
mod expand;
mod expand_call;
mod output;

use proc_macro2::TokenStream;
use syn::parse::{ParseStream, Parser};

use crate::errors::Errors;

pub fn expand(input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let mut output = TokenStream::new();
    let flows = |input: ParseStream| {
        while output.is_empty() || !input.is_empty() {
            let (header, body) = ast::Header::parse(input)?;
            output.extend(match call::is_call(&body) {
                true => expand_call::expand_call(&header, &call::Call::parse(&header, body, &mut errors)),
                false => expand::expand_flow(&header, &ast::Flow::parse(&header, body, &mut errors)),
            });
        }
        Ok(())
    };
    let parsed = flows.parse2(input);
    errors.record(parsed);
    output.extend(errors.into_tokens());
    output
}
