//! Paths to tasks, and the marker types that such paths resolve to.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Attribute, Ident, LitStr, Path, Visibility};

use crate::errors::Errors;

/// Imports `flow_runtime::plumbing` as `__flow`, under the crate's name in the author's manifest.
pub fn import_plumbing() -> TokenStream {
    let runtime = expand_runtime_path();
    quote!(use #runtime::plumbing as __flow;)
}

pub fn expand_runtime_path() -> TokenStream {
    let name = match crate_name("flow-runtime") {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        Ok(FoundCrate::Itself) | Err(_) => format_ident!("flow_runtime"),
    };
    quote!(::#name)
}

/// A span located at `span` that lints still treat as generated code.
pub fn make_generated_span(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// A path to a task or a flow, in source form.
#[derive(Clone)]
pub struct TaskPath {
    pub path: Path,
    /// The predicates of its `#[cfg]` attributes.
    pub cfgs: Vec<TokenStream>,
}

impl TaskPath {
    pub fn parse(input: ParseStream, errors: &mut Errors) -> syn::Result<Self> {
        let mut cfgs = Vec::new();
        for attribute in Attribute::parse_outer(input)? {
            if attribute.path().is_ident("cfg") {
                cfgs.push(attribute.meta.require_list()?.tokens.clone());
            } else if !attribute.path().is_ident("doc") {
                errors.add(attribute, "only `#[cfg]` is allowed on an entry: remove this attribute");
            }
        }
        let Some(quoted) = input.parse::<Option<LitStr>>()? else {
            let hint =
                |error: syn::Error| syn::Error::new(error.span(), "expected a task, such as `orders::load`");
            return Ok(Self { path: Path::parse_mod_style(input).map_err(hint)?, cfgs });
        };
        let message = "a task is named by its path, not by a string: remove the quotes";
        let path =
            quoted.parse_with(Path::parse_mod_style).map_err(|_| syn::Error::new(quoted.span(), message))?;
        errors.add(&quoted, message);
        Ok(Self { path, cfgs })
    }

    pub fn get_last_segment(&self) -> &Ident {
        &self.path.segments.last().expect("a path has a segment").ident
    }

    pub fn to_text(&self) -> String {
        format_path(&self.path)
    }

    pub fn expand_cfgs(&self) -> TokenStream {
        let cfgs = &self.cfgs;
        quote!(#(#[cfg(#cfgs)])*)
    }

    /// The identifier `name`, located at the path.
    pub fn make_alias(&self, name: &str) -> Ident {
        Ident::new(name, make_generated_span(self.get_last_segment().span()))
    }

    /// Returns statements for an outer and an inner block. In the inner block, `name` is the path's
    /// marker, and a path that is not a task has been reported once.
    ///
    /// A plain function has no marker, so its import leaves the outer `NotATask` alias visible. A
    /// single identifier imports a placeholder, so that rustc reports a misspelling as an unresolved
    /// value in the outer block, which is clearer than an unresolved import.
    pub fn resolve(&self, name: &str) -> [TokenStream; 2] {
        let cfg = self.expand_cfgs();
        let path = &self.path;
        let alias = self.make_alias(name);
        let imported = Ident::new(name, self.get_last_segment().span());
        let fallback = quote!(#cfg use __flow::NotATask as #alias;);
        let import = quote!(#cfg use #path as #imported;);
        let check = |value: TokenStream| quote_spanned!(alias.span()=> #cfg __flow::assert_task::<#alias, _>(#value););
        match path.get_ident() {
            Some(single) => {
                let value = self.make_alias(&name.to_lowercase());
                let check = check(value.to_token_stream());
                [
                    quote!(#fallback #cfg let #value = &#single;),
                    quote!(#cfg use __flow::placeholder as #single; #import #check),
                ]
            }
            None => {
                let check = check(quote!(&#alias));
                [fallback, quote!(#import #check)]
            }
        }
    }

    /// A block that evaluates `then` with the path's marker in scope as `__Named`.
    pub fn expand_with_marker(&self, then: TokenStream) -> TokenStream {
        let [outer, inner] = self.resolve("__Named");
        quote!({ #outer { #inner #then } })
    }

    /// As `expand_with_marker`, for a path whose errors another use of it reports.
    pub fn expand_with_unchecked_marker(&self, then: TokenStream) -> TokenStream {
        let path = &self.path;
        let alias = self.make_alias("__Named");
        let placeholder = path.get_ident().map(|single| quote!(use __flow::placeholder as #single;));
        quote!({ use __flow::NotATask as #alias; { #placeholder use #path as #alias; #then } })
    }
}

pub fn format_path(path: &Path) -> String {
    path.segments.iter().map(|segment| segment.ident.unraw().to_string()).collect::<Vec<_>>().join("::")
}

/// The type that names a task or a flow.
pub struct Marker {
    /// The function's name.
    pub function: Ident,
    pub renamed: Option<Ident>,
}

impl Marker {
    pub fn get_name(&self) -> &Ident {
        self.renamed.as_ref().unwrap_or(&self.function)
    }

    /// A braced struct is only a type, so it can share the function's name. A renamed marker is a unit
    /// struct, because `TaskPath::resolve` also needs a value.
    pub fn declare(&self, visibility: &Visibility, what: &str) -> TokenStream {
        let name = self.get_name();
        let body = if self.renamed.is_some() { quote!(;) } else { quote!({}) };
        // Unlike a `pub fn`, a `pub` marker cannot have a private output type. Cargo sets these variables
        // for binaries and tests, which export nothing, so `pub(crate)` suffices there.
        let exports =
            ["CARGO_BIN_NAME", "CARGO_TARGET_TMPDIR"].iter().all(|name| std::env::var_os(name).is_none());
        let visibility = match visibility {
            Visibility::Public(_) if !exports => quote!(pub(crate)),
            source_tokens => source_tokens.to_token_stream(),
        };
        let doc = format!("Names the {what} [`{}()`] in flows and reports.", self.function.unraw());
        quote!(#[doc = #doc] #[allow(non_camel_case_types)] #visibility struct #name #body)
    }

    /// Implements `Marker` and `Declared` for `__DESCRIPTOR`, and registers the descriptor.
    pub fn implement(&self, id: &str, [returns, output]: [TokenStream; 2], kind: TokenStream) -> TokenStream {
        let name = self.get_name();
        let location = format!("::{}:", self.function);
        let position = quote_spanned!(self.function.span()=> ::core::line!(), ":", ::core::column!());
        quote! {
            impl #name {
                // A constant of a trait would make a flow that contains itself a cycle of constants.
                #[doc(hidden)]
                pub const fn __descriptor() -> &'static __flow::Descriptor {
                    &__DESCRIPTOR
                }
            }
            impl __flow::Marker for #name {
                type Output = #output;
                type Returns = #returns;
                const KEY: __flow::Key = __flow::Key::new(#id, ::core::concat!(::core::module_path!(), #location, #position));
            }
            impl __flow::Declared for #name {
                type Kind = #kind;
                fn descriptor() -> &'static __flow::Descriptor {
                    &__DESCRIPTOR
                }
            }
            __flow::submit!(__flow::Registration(&__DESCRIPTOR));
        }
    }
}

/// Expands to a call whose span covers `location`, from its first token to its last.
pub fn expand_spanned_call(
    location: &impl ToTokens,
    function: TokenStream,
    arguments: TokenStream,
) -> TokenStream {
    let tokens: Vec<_> = location.to_token_stream().into_iter().collect();
    let first = tokens.first().span();
    let last = tokens.last().span();
    let function = function.into_iter().map(|mut token| {
        token.set_span(make_generated_span(first));
        token
    });
    let mut call = TokenStream::from_iter(function);
    call.extend(quote_spanned!(make_generated_span(last)=> (#arguments)));
    call
}
