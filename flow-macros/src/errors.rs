//! Collects errors, so that one compilation reports all of them.

use std::fmt::Display;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::{Ident, Token};

use crate::suggest::suggest_name;

#[derive(Default)]
#[must_use]
pub struct Errors(Vec<syn::Error>);

impl Errors {
    pub fn add(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.0.push(syn::Error::new_spanned(tokens, message));
    }

    pub fn record<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(error)).ok()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Parses comma-separated entries. After an error, continues at the next comma for which `can_resume` holds.
    pub fn parse_entries(
        &mut self,
        tokens: TokenStream,
        can_resume: fn(ParseStream) -> bool,
        mut entry: impl FnMut(ParseStream, &mut Self) -> syn::Result<()>,
    ) {
        let entries = |input: ParseStream| {
            while !input.is_empty() {
                let attempt = input.fork();
                let parsed = entry(&attempt, self).and_then(|()| match attempt.is_empty() {
                    true => Ok(()),
                    false => attempt.parse::<Token![,]>().map(drop),
                });
                if self.record(parsed).is_some() {
                    input.advance_to(&attempt);
                    continue;
                }
                while let Ok(token) = input.parse::<TokenTree>() {
                    if matches!(token, TokenTree::Punct(comma) if comma.as_char() == ',') && can_resume(input)
                    {
                        break;
                    }
                }
            }
            Ok(())
        };
        let parsed = entries.parse2(tokens);
        self.record(parsed);
    }

    pub fn pop_tokens(&mut self) -> TokenStream {
        self.0.pop().expect("an error was added").into_compile_error()
    }

    pub fn into_tokens(self) -> TokenStream {
        self.0.into_iter().map(syn::Error::into_compile_error).collect()
    }
}

/// Parses a name that must be in `known` and not yet in `seen`.
pub fn parse_known_name(
    input: ParseStream,
    kind: &str,
    known: &[&str],
    seen: &mut Vec<Ident>,
) -> syn::Result<Ident> {
    let all = known.join(", ");
    let name =
        Ident::parse_any(input).map_err(|e| syn::Error::new(e.span(), format!("expected one of: {all}")))?;
    let text = name.to_string();
    if !known.contains(&&*text) {
        let hint = match suggest_name(&text, known.iter().copied()) {
            Some(suggestion) => format!("did you mean `{suggestion}`?"),
            None => format!("expected one of: {all}"),
        };
        return Err(syn::Error::new(name.span(), format!("unknown {kind} `{name}`: {hint}")));
    }
    if seen.contains(&name) {
        return Err(syn::Error::new(name.span(), format!("`{name}` is given twice: remove one")));
    }
    seen.push(name.clone());
    Ok(name)
}
