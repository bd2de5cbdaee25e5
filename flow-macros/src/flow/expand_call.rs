//! Generates a call's marker, trait impls and descriptor.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;

use super::ast::Header;
use super::call::Call;
use super::output::{Forwarding, expand_output_impls, list_output_types};
use crate::names::{expand_spanned_call, import_plumbing};
use crate::task::Fields;
use crate::value::expand_option;

pub fn expand_call(header: &Header, call: &Call) -> TokenStream {
    let Header { attributes, visibility, function } = header;
    let task = &call.task;
    let options = &task.options;
    let name = task.marker.get_name();
    let plumbing = import_plumbing();
    let cfgs = header.list_cfgs();
    let declaration = task.marker.declare(visibility, "call");
    let fan = task.expand_fan();
    let source = call.callee.as_ref().filter(|_| options.is_fan_known());
    let forwarding = Forwarding { source, fan: fan.clone(), allows_failure: options.allow_failure };
    let output_impls = expand_output_impls(name, &forwarding);
    let (types, kind) = list_output_types(name);
    let implementation = task.marker.implement(&function.unraw().to_string(), types, kind);

    let mut fields = Fields::new(task, false);
    fields.code.push(expand_call_code(call));
    if options.when.is_some() {
        let code_hash = task.compute_code_hash(quote!());
        fields.code.push(quote!(code_hash: #code_hash));
        #[cfg(feature = "journal")]
        fields
            .code
            .extend(crate::code::build_fragment(function, true).map(|text| quote!(graph_fragment: #text)));
    }
    if let Some(callee) = &call.callee {
        let check = expand_spanned_call(&callee.path, quote!(__flow::assert_flow::<__Named>), quote!());
        let flow = callee.expand_with_marker(quote!(#check; __Named::__descriptor()));
        let has_params_from = call.has_params_from;
        let callee =
            expand_option(Some(quote!(__flow::Callee { flow: #flow, has_params_from: #has_params_from })));
        fields.descriptor.push(quote!(callee: #callee));
    }
    if let Some(callee) = source.filter(|_| options.for_each.is_some()) {
        let item = callee.expand_with_unchecked_marker(quote!(
            __flow::get_stored_type::<<__Named as __flow::Marker>::Output, #fan>
        ));
        let collect = callee.expand_with_unchecked_marker(quote!(
            <#fan as __flow::FanOut>::collect_items::<<__Named as __flow::Marker>::Output>
        ));
        fields.code.push(quote!(output: #item, collect_items: #collect));
    }
    let descriptor = fields.expand_descriptor(task);

    // `TaskPath::resolve` needs a value of the call's name, and a unit struct would capture parameters.
    quote! {
        #(#attributes)*
        #[doc(hidden)]
        #[allow(dead_code)]
        #visibility fn #function() {}
        #(#cfgs)*
        #declaration
        #(#cfgs)*
        #[allow(unused_imports, private_bounds)]
        const _: () = {
            #plumbing
            use __flow::Fallback as _;
            static __DESCRIPTOR: __flow::Descriptor = #descriptor;
            #implementation
            #output_impls
        };
    }
}

/// The `call` field of `Code`.
fn expand_call_code(call: &Call) -> TokenStream {
    let task = &call.task;
    let fixed_params =
        expand_option(call.params.as_ref().map(|fields| quote!(|| __flow::json!({ #fields }))));
    let make_source = match (call.has_params_from, &task.options.for_each) {
        (true, _) => Some("make_output_source"),
        (_, Some(_)) => Some("make_item_source"),
        _ => None,
    };
    let source = expand_option(make_source.map(|make_source| {
        let first = task.make_dependency_alias(0);
        let make_source = Ident::new(make_source, first.span());
        quote_spanned!(first.span()=> __flow::#make_source::<#first>())
    }));
    let code =
        expand_option(Some(quote!(&__flow::CallCode { fixed_params: #fixed_params, source: #source })));
    quote!(call: #code)
}
