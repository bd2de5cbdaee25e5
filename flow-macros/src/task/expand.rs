//! Generates a task's marker, trait impls and descriptor.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, ReturnType, Type};

use super::ast::{Function, Task};
use super::descriptor::{Fields, expand_argument, make_context_ident};
use super::parameters::{Parameter, Source};
use crate::errors::Errors;
use crate::names::{expand_spanned_call, import_plumbing, make_generated_span};

pub fn expand_task(task: &Task, function: &Function, errors: &mut Errors) -> TokenStream {
    let options = &task.options;
    let marker = &task.marker;
    let name = marker.get_name();
    let plumbing = import_plumbing();
    let id = options.id.as_ref().map_or_else(|| marker.function.unraw().to_string(), syn::LitStr::value);

    let returned = match &function.signature.output {
        ReturnType::Type(_, ty) if task.is_concrete && !matches!(**ty, Type::Never(_)) => {
            ty.to_token_stream()
        }
        _ => quote_spanned!(make_generated_span(marker.function.span())=> ()),
    };
    let allow_failure = options.allow_failure;
    let kind = match options.is_fan_known() {
        // An error inside this type, which every use of the task resolves, suppresses rustc's
        // "type annotations needed" at each use.
        _ if !task.is_concrete => {
            let error = errors.pop_tokens();
            quote!(__flow::Unknown<{ #error }>)
        }
        true => quote!(__flow::Real<#allow_failure>),
        false => quote!(__flow::Unknown<true>),
    };
    let declaration = marker.declare(&function.visibility, "task");
    let output = match (&options.for_each, &options.min_success) {
        (None, _) => quote!(__Value),
        (Some(_), None) => quote!(::std::vec::Vec<__Value>),
        (Some(_), Some(_)) => quote!(::std::vec::Vec<::core::option::Option<__Value>>),
    };
    let implementation = marker.implement(&id, [quote!(__Value), output], kind);

    let descriptor = expand_descriptor(task, function, &returned);

    // Compile time grows with the item count, so the expansion minimises it.
    quote! {
        #declaration
        #[allow(unused_imports)]
        const _: () = {
            #plumbing
            use __flow::Fallback as _;
            const __IS_RESULT: bool = __flow::Probe::<#returned>::IS_RESULT;
            type __Value = <#returned as __flow::Returned<__IS_RESULT>>::Value;
            static __DESCRIPTOR: __flow::Descriptor = #descriptor;
            #implementation
            impl __flow::Function for #name {}
        };
    }
}

/// The path that requires a storable output. It spans the return type, where rustc then reports its bound.
fn expand_stored(returned: &TokenStream, fan: &TokenStream) -> TokenStream {
    let tokens: Vec<_> = returned.clone().into_iter().collect();
    let mut path =
        quote_spanned!(make_generated_span(tokens.first().span())=> __flow::get_stored_type::<__Value);
    path.extend(quote_spanned!(make_generated_span(tokens.last().span())=> <>, #fan>));
    path
}

/// Generates the closure that starts an attempt.
fn expand_start(task: &Task, parameters: &[Parameter], function: &Function) -> TokenStream {
    let arguments = parameters.iter().map(|parameter| expand_argument(task, parameter));
    let call = &task.marker.function;
    let ctx = make_context_ident();
    let slot = Ident::new("slot", Span::mixed_site());
    let wrap = if function.signature.asyncness.is_some() {
        quote!(start_async::<__IS_RESULT, _, _, _>)
    } else {
        quote!(finish_blocking::<__IS_RESULT, _, _>)
    };
    let called = quote_spanned!(call.span()=> #call(#(#arguments),*));
    let started = expand_spanned_call(call, quote!(__flow::#wrap), quote!(#slot, #called));
    quote!(|#ctx, #slot| #started)
}

fn expand_descriptor(task: &Task, function: &Function, returned: &TokenStream) -> TokenStream {
    let options = &task.options;
    let mut fields = Vec::new();
    let fan = task.expand_fan();
    if let Some(parameters) = &task.parameters {
        let output = if options.transient {
            quote!(__flow::OutputType::transient::<__Value>)
        } else {
            expand_stored(returned, &fan)
        };
        let start = expand_start(task, parameters, function);
        fields.push(quote!(start: #start, output: #output));
        fields.extend((!options.transient).then(|| {
            quote!(equality: __flow::Equality {
                partial_eq: __flow::Probe::<__Value>::PARTIAL_EQ,
                debug: __flow::Probe::<__Value>::DEBUG,
            })
        }));
        if options.for_each.is_some() {
            let list = task.make_dependency_alias(0);
            fields.push(quote!(collect_items: <#fan as __flow::FanOut>::collect_items::<__Value>));
            // An item parameter already requires a list. Without one, `count` does.
            fields.push(
                match parameters.iter().any(|parameter| matches!(parameter.source, Source::Item(_))) {
                    true => quote!(count: __flow::Probe::<<#list as __flow::Marker>::Output>::count_items),
                    false => quote!(count: __flow::count_items::<#list>),
                },
            );
        }
    }
    let Function { signature, body, .. } = function;
    let code_hash = task.compute_code_hash(quote!((#signature) #body));
    fields.push(quote!(code_hash: #code_hash));
    #[cfg(feature = "journal")]
    fields.extend(
        crate::code::build_fragment(&task.marker.function, false).map(|text| quote!(graph_fragment: #text)),
    );
    let mut shared = Fields::new(task, signature.asyncness.is_none());
    shared.code.extend(fields);
    shared.expand_descriptor(task)
}
