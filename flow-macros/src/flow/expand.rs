//! Generates a flow's function and descriptor, and the constants that run the validator.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;

use super::ast::{Flow, Header};
use super::output::{Forwarding, expand_output_impls, expand_unit_impl, list_output_types};
use crate::names::{TaskPath, expand_runtime_path, expand_spanned_call, import_plumbing};
use crate::value::expand_option;

pub fn expand_flow(header: &Header, flow: &Flow) -> TokenStream {
    let Header { attributes, visibility, function } = header;
    let marker = &flow.marker;
    let name = marker.get_name();
    let plumbing = import_plumbing();
    let runtime = expand_runtime_path();
    let cfgs = header.list_cfgs();
    let declaration = marker.declare(visibility, "flow");
    let id = function.unraw().to_string();
    let forwarding =
        Forwarding { source: flow.output.as_ref(), fan: quote!(__flow::Once), allows_failure: false };
    let output_impls = match flow.output.is_some() || flow.is_incomplete {
        true => expand_output_impls(name, &forwarding),
        false => expand_unit_impl(name, None, quote!(__flow::NoOutput<false>)),
    };
    let (types, kind) = list_output_types(name);
    let implementation = marker.implement(&id, types, kind);
    let (lookups, listing) = expand_listing(flow);
    let checks = (!flow.is_incomplete).then(|| expand_checks(flow));

    quote! {
        #(#attributes)*
        #[must_use]
        #visibility fn #function() -> #runtime::Flow {
            #plumbing
            static FLOW: __flow::OnceLock<__flow::Flow> = __flow::OnceLock::new();
            ::core::clone::Clone::clone(FLOW.get_or_init(|| __flow::assemble_flow(#name::__descriptor())))
        }
        #(#cfgs)*
        #declaration
        #(#cfgs)*
        #[allow(unused_imports, private_bounds)]
        const _: () = {
            #plumbing
            #lookups
            static __DESCRIPTOR: __flow::Descriptor = __flow::Descriptor {
                key: <#name as __flow::Marker>::KEY,
                module: ::core::module_path!(),
                listing: ::core::option::Option::Some(#listing),
                code: __flow::Code { flow: ::core::option::Option::Some(#function), ..__flow::Code::DEFAULT },
                ..__flow::DEFAULT_DESCRIPTOR
            };
            #implementation
            #[diagnostic::do_not_recommend]
            impl __flow::DeclaredFlow for #name {}
            #output_impls
            #checks
        };
    }
}

/// Returns the helper items that the `Listing` refers to, and the `Listing` expression.
fn expand_listing(flow: &Flow) -> (TokenStream, TokenStream) {
    // A path in a list and also in an edge or `output` is resolved once, so that an error in the path is reported once.
    let named_again: BTreeSet<String> =
        flow.edges.iter().flat_map(|edge| &edge.ends).chain(&flow.output).map(TaskPath::to_text).collect();
    let mut lookups = TokenStream::new();
    let mut shared = BTreeMap::new();
    let mut members = Vec::new();
    for ((task, finally), index) in flow.members.iter().zip(0u32..) {
        let cfg = task.expand_cfgs();
        let mut item = task.expand_with_marker(quote!(__Named::__descriptor()));
        if task.cfgs.is_empty() && named_again.contains(&task.to_text()) {
            let lookup = format_ident!("__member{index}");
            let both =
                task.expand_with_marker(quote!((<__Named as __flow::Marker>::KEY, __Named::__descriptor())));
            lookups.extend(quote!(const fn #lookup() -> (__flow::Key, &'static __flow::Descriptor) #both));
            item = quote!(#lookup().1);
            shared.insert(task.to_text(), quote!(#lookup().0));
        }
        members.push(quote!(#cfg __flow::Member { source_index: #index, finally: #finally, item: #item }));
    }
    let expand_key = |task: &TaskPath| {
        let resolve = || task.expand_with_marker(quote!(<__Named as __flow::Marker>::KEY));
        shared.get(&task.to_text()).cloned().unwrap_or_else(resolve)
    };
    let output = expand_option(flow.output.as_ref().map(expand_key));
    let edges = flow.edges.iter().zip((0u32..).step_by(2)).map(|(edge, index)| {
        let [from, to] = edge.ends.each_ref().map(expand_key);
        let cfg = edge.ends[0].expand_cfgs();
        let weight = expand_option(edge.weight.as_ref());
        quote!(#cfg __flow::Edge { source_index: #index, from: #from, to: #to, weight: #weight })
    });
    let pools = flow.pools.clone().unwrap_or_else(|| quote!(&[]));
    (
        lookups,
        quote!(__flow::Listing { members: &[#(#members),*], edges: &[#(#edges),*], pools: #pools, output: #output }),
    )
}

/// One static validates the flow. A constant for each entry raises that entry's error at its span.
fn expand_checks(flow: &Flow) -> TokenStream {
    let members = flow.members.iter().zip(0u32..).map(|((task, _), index)| (task, quote!(Member(#index))));
    let ends = flow
        .edges
        .iter()
        .flat_map(|edge| &edge.ends)
        .zip(0u32..)
        .map(|(end, index)| (end, quote!(Link(#index))));
    let output = flow.output.iter().map(|task| (task, quote!(Output)));
    let assertions = members.chain(ends).chain(output).map(|(task, index)| {
        let assertion = expand_spanned_call(
            &task.path,
            quote!(__DIAGNOSTICS.assert_valid),
            quote!(__flow::Location::#index),
        );
        quote!(const _: () = #assertion;)
    });
    quote! {
        #[allow(long_running_const_eval)]
        const __SIZE: __flow::FlowSize = __flow::measure_flow(&__DESCRIPTOR);
        #[allow(long_running_const_eval)]
        static __DIAGNOSTICS: &__flow::Diagnostics = &__flow::check_flow::<
            _,
            { __SIZE.members },
            { __SIZE.links },
            { __SIZE.pools },
            { __SIZE.scratch },
        >(&__DESCRIPTOR, __SIZE);
        #(#assertions)*
    }
}
