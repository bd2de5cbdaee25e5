//! Parses the task's function.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, FnArg, Ident, Pat, PatType, Signature, Visibility};

use super::attr::Options;
use super::parameters::{Parameter, SourceResolver};
use super::valid;
use crate::errors::Errors;
use crate::names::{Marker, TaskPath};

/// The body stays as tokens, so that incomplete code still expands.
pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    pub body: TokenStream,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attributes = Attribute::parse_outer(input)?;
        let visibility = input.parse()?;
        let hint = |error: syn::Error| syn::Error::new(error.span(), "`#[task]` goes on a function");
        Ok(Self { attributes, visibility, signature: input.parse().map_err(hint)?, body: input.parse()? })
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attributes, visibility, signature, body } = self;
        // rustc merges only identical errors, and would add "you might be missing a type parameter" to the
        // function's copy of a misspelt type. Generated empty generics suppress that suggestion.
        let has_generics = signature.generics.lt_token.is_some();
        let mut signature: Vec<TokenTree> = signature.to_token_stream().into_iter().collect();
        let keyword =
            signature.iter().position(|token| matches!(token, TokenTree::Ident(word) if word == "fn"));
        if let Some(keyword) = keyword.filter(|_| !has_generics) {
            signature.splice(keyword + 2..keyword + 2, quote!(<>));
        }
        // The required signature of a task triggers these lints.
        tokens.extend(quote! {
            #[allow(
                clippy::needless_pass_by_value,
                clippy::ptr_arg,
                clippy::too_many_arguments,
                clippy::trivially_copy_pass_by_ref,
                clippy::unused_async
            )]
            #(#attributes)* #visibility #(#signature)* #body
        });
    }
}

pub struct Task {
    pub options: Options,
    pub marker: Marker,
    /// Whether the signature is free of generics and `impl`, so that the return type can be named.
    pub is_concrete: bool,
    /// `None` if an error makes the function, or the condition, impossible to call.
    pub parameters: Option<Vec<Parameter>>,
    pub condition: Option<Vec<Parameter>>,
}

impl Task {
    /// Removes the `#[from]` attributes from `function`. `None` for a method, which cannot have a marker.
    pub fn new(mut options: Options, function: &mut Function, errors: &mut Errors) -> Option<Self> {
        let signature = &mut function.signature;
        let is_method = signature.receiver().is_some();
        if let Some(receiver) = signature.receiver() {
            errors.add(receiver, "a task cannot take `self`: make it a free function that takes `State<T>`");
        }
        let is_concrete = !is_method && valid::check_signature(signature, errors);
        if is_concrete {
            valid::check_output(signature, &mut options, errors);
        }
        let mut ignored = Errors::default();
        let typed = signature.inputs.iter_mut().filter_map(|input| match input {
            FnArg::Typed(typed) => Some(typed),
            FnArg::Receiver(_) => None,
        });
        let parameters = SourceResolver { options: &options, in_condition: false }
            .resolve_all(typed, if is_concrete { errors } else { &mut ignored });

        let condition = resolve_condition(&mut options, errors);
        let marker = Marker { function: signature.ident.clone(), renamed: options.marker.clone() };
        let parameters = parameters.filter(|_| is_concrete);
        (!is_method).then_some(Self { options, marker, is_concrete, parameters, condition })
    }

    /// The call entry `function` of a `flow!`, as a task without a function.
    pub fn from_call(
        mut options: Options,
        params_from: Option<&TaskPath>,
        function: Ident,
        errors: &mut Errors,
    ) -> Self {
        valid::check_options(&mut options, params_from, errors);
        let condition = resolve_condition(&mut options, errors);
        let marker = Marker { function, renamed: options.marker.clone() };
        Self { options, marker, is_concrete: true, parameters: None, condition }
    }
}

/// Removes the `#[from]` attributes from the `when` closure, and returns its parameters.
fn resolve_condition(options: &mut Options, errors: &mut Errors) -> Option<Vec<Parameter>> {
    let mut when = options.when.take();
    let condition = when.as_mut().and_then(|closure| {
        let count = closure.inputs.len();
        let typed: Vec<_> =
            closure.inputs.iter_mut().filter_map(|input| require_typed_input(input, errors)).collect();
        let all_typed = typed.len() == count;
        SourceResolver { options, in_condition: true }
            .resolve_all(typed.into_iter(), errors)
            .filter(|_| all_typed)
    });
    options.when = when;
    condition
}

fn require_typed_input<'a>(input: &'a mut Pat, errors: &mut Errors) -> Option<&'a mut PatType> {
    if let Pat::Type(typed) = input {
        return Some(typed);
    }
    errors.add(&input, format!("give this parameter its type: `{}: &T`", input.to_token_stream()));
    None
}
