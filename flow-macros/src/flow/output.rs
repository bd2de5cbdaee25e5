//! Generates the impls that give a flow the output type of its `output`, and a call that of its flow.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;

use crate::names::TaskPath;

/// How a flow or a call gets its output.
pub struct Forwarding<'a> {
    /// `None` if an error makes the output type unknown.
    pub source: Option<&'a TaskPath>,
    pub fan: TokenStream,
    pub allows_failure: bool,
}

/// The arguments of `Marker::implement`: the `Returns` and `Output` types, and the kind.
pub fn list_output_types(name: &Ident) -> ([TokenStream; 2], TokenStream) {
    let resolved = quote!(<#name as __flow::OutputAt<__flow::MaxDepth>>);
    ([quote!(#resolved::Output), quote!(#resolved::Output)], quote!(#resolved::Kind))
}

/// Implements `OutputAt<depth>` for a marker whose output is `()`.
pub fn expand_unit_impl(name: &Ident, depth: Option<TokenStream>, kind: TokenStream) -> TokenStream {
    let generics = depth.is_none().then(|| quote!(<__Depth>));
    let depth = depth.unwrap_or_else(|| quote!(__Depth));
    quote! {
        impl #generics __flow::OutputAt<#depth> for #name {
            type Output = ();
            type Kind = #kind;
        }
    }
}

pub fn expand_output_impls(name: &Ident, forwarding: &Forwarding<'_>) -> TokenStream {
    let Forwarding { source, fan, allows_failure } = forwarding;
    let unknown = quote!(__flow::Unknown<true>);
    let Some(source) = source else { return expand_unit_impl(name, None, unknown) };
    let last_step = expand_unit_impl(name, Some(quote!(())), unknown);
    // The source is named only in the `where` clause, so that a public flow can have a private task as its output.
    let step = source.expand_with_unchecked_marker(quote! {
        impl<__Depth, __Output: 'static, __Kind> __flow::OutputAt<__flow::Deeper<__Depth>> for #name
        where
            __Named: __flow::OutputAt<__Depth, Output = __Output, Kind = __Kind>,
            __Kind: __flow::ForwardedKind<#allows_failure>,
        {
            type Output = <#fan as __flow::FanOut>::Output<__Output>;
            type Kind = <__Kind as __flow::ForwardedKind<#allows_failure>>::Kind;
        }
    });
    quote!(#last_step #step)
}
