//! Generates the parts of a descriptor that tasks and calls share: options, dependencies and the condition.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Ident;

use super::ast::Task;
use super::attr::{Dependency, Rule};
use super::parameters::{Parameter, Source};
use crate::names::expand_spanned_call;
use crate::value::{Value, expand_option};

/// The initialisers of the fields of a `Descriptor` and of its `Code`.
pub struct Fields {
    pub descriptor: Vec<TokenStream>,
    pub code: Vec<TokenStream>,
}

impl Fields {
    pub fn new(task: &Task, is_blocking: bool) -> Self {
        let options = &task.options;
        let mut descriptor = options.fields.clone();
        descriptor.extend(expand_policy(task, is_blocking).map(|policy| quote!(policy: #policy)));
        let mut code = Vec::new();
        if let (Some(closure), Some(parameters)) = (&options.when, &task.condition) {
            let ctx = make_context_ident();
            let arguments = parameters.iter().map(|parameter| expand_argument(task, parameter));
            let answer = expand_spanned_call(&closure.body, quote!(condition), quote!(#(#arguments),*));
            let text = closure.body.to_token_stream().to_string();
            let when = expand_option(Some(
                quote!(|#ctx| { let condition = #closure; __flow::Decision::decide(#answer) }),
            ));
            code.push(quote!(when: #when));
            descriptor.push(quote!(condition: #text));
        }
        Self { descriptor, code }
    }

    /// A block that resolves the dependencies, checks the parameters and evaluates to the descriptor.
    pub fn expand_descriptor(self, task: &Task) -> TokenStream {
        let Self { descriptor, code } = self;
        let options = &task.options;
        let name = task.marker.get_name();
        let resolve = |(index, dependency): (usize, &Dependency)| {
            let alias = task.make_dependency_alias(index);
            match dependency.task.path.get_ident() {
                // The placeholder import would shadow the function that the descriptor calls.
                Some(own) if *own == task.marker.function => [quote!(type #alias = #name;), quote!()],
                _ => dependency.task.resolve(&alias.to_string()),
            }
        };
        let (outer, inner): (Vec<_>, Vec<_>) =
            options.depends_on.iter().enumerate().map(resolve).map(Into::into).unzip();
        let parameter_checks = task.iter_parameters().map(expand_provided_check);
        let requirements = list_requirements(task);
        let dependencies = options.depends_on.iter().enumerate().map(|(index, dependency)| {
            let cfg = dependency.task.expand_cfgs();
            let alias = task.make_dependency_alias(index);
            let weight = expand_option(dependency.weight.as_ref());
            let is_setup = dependency.is_setup;
            quote!(#cfg __flow::Dependency { key: <#alias as __flow::Marker>::KEY, weight: #weight, is_setup: #is_setup })
        });
        quote!({
            #(#outer)*
            {
                #(#inner)*
                #(#parameter_checks)*
                __flow::Descriptor {
                    key: <#name as __flow::Marker>::KEY,
                    module: ::core::module_path!(),
                    depends_on: &[#(#dependencies),*],
                    code: __flow::Code { #(#code,)* requirements: &[#(#requirements),*], ..__flow::Code::DEFAULT },
                    #(#descriptor,)*
                    ..__flow::DEFAULT_DESCRIPTOR
                }
            }
        })
    }
}

impl Task {
    pub fn make_dependency_alias(&self, dependency: usize) -> Ident {
        self.options.depends_on[dependency].task.make_alias(&format!("__Dependency{dependency}"))
    }

    pub fn expand_fan(&self) -> TokenStream {
        match (&self.options.for_each, &self.options.min_success) {
            (None, _) => quote!(__flow::Once),
            (Some(_), None) => quote!(__flow::Each),
            (Some(_), Some(_)) => quote!(__flow::Partial),
        }
    }

    fn iter_parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().chain(&self.condition).flatten()
    }

    /// Hashes `code` and the options that determine the output, which excludes options such as `retries`.
    pub fn compute_code_hash(&self, code: TokenStream) -> u64 {
        let options = &self.options;
        let when = &options.when;
        let rule = options.rule.as_ref().map(|rule| match rule {
            Rule::AtLeast(_, quorum) => quorum.source_tokens.clone(),
            Rule::Plain(name, _) => name.to_token_stream(),
        });
        let list = options.for_each.as_ref().map(|list| list.get_last_segment());
        let min_success = options.min_success.as_ref().map(|quorum| &quorum.source_tokens);
        // The `#[from]` attributes have been removed from the parameters.
        let sources = self.iter_parameters().filter_map(|parameter| match parameter.source {
            Source::Output { dependency, .. } => Some(options.depends_on[dependency].task.get_last_segment()),
            _ => None,
        });
        super::fingerprint::hash_tokens(quote!(#code (#when) (#rule) (#list) (#min_success) (#(#sources)*)))
    }
}

pub(super) fn make_context_ident() -> Ident {
    Ident::new("ctx", Span::mixed_site())
}

fn list_requirements(task: &Task) -> Vec<TokenStream> {
    let expand_requirement = |(index, Parameter { cfgs, source }): (usize, &Parameter)| {
        let Source::Provided { ty, .. } = source else { return None };
        let in_condition = index >= task.parameters.as_ref().map_or(0, Vec::len);
        let probe = quote!(__flow::Probe::<#ty>);
        let equality =
            quote!(__flow::Equality { partial_eq: #probe::PARAMS_PARTIAL_EQ, debug: #probe::PARAMS_DEBUG });
        Some(quote!(#(#cfgs)* (#probe::get_requirement, #in_condition, #equality)))
    };
    task.iter_parameters().enumerate().filter_map(expand_requirement).collect()
}

/// Only the compiler can resolve the parameter's type. If a dependency is misspelt, the descriptor
/// already has an error and this check is not evaluated, so one typo gives one error.
fn expand_provided_check(parameter: &Parameter) -> Option<TokenStream> {
    let Source::Provided { ty, pattern, error } = &parameter.source else { return None };
    let cfgs = &parameter.cfgs;
    let assertion = expand_spanned_call(pattern, quote!(__flow::reject_parameter), quote!(#error));
    Some(quote!(#(#cfgs)* if !__flow::Probe::<#ty>::IS_PROVIDED { #assertion }))
}

pub(super) fn expand_argument(task: &Task, parameter: &Parameter) -> TokenStream {
    let cfgs = &parameter.cfgs;
    let ctx = make_context_ident();
    let value = match &parameter.source {
        Source::Output { dependency, target, optional } => {
            let alias = task.make_dependency_alias(*dependency);
            let read = if *optional { quote!(get_optional) } else { quote!(get_required) };
            // A dependency that `#[cfg]` removes has no index among the parents.
            let earlier = task.options.depends_on[..*dependency].iter().map(|earlier| &earlier.task.cfgs);
            let absent =
                earlier.filter(|cfgs| !cfgs.is_empty()).map(|cfgs| quote!(!::core::cfg!(all(#(#cfgs),*))));
            quote!(__flow::#read::<#alias, #target>(#ctx, #dependency #(- (#absent) as usize)*))
        }
        Source::Item(target) => {
            let list = task.make_dependency_alias(0);
            quote_spanned!(list.span()=> __flow::get_item::<#list, #target>(#ctx))
        }
        Source::Provided { ty, .. } => quote!(__flow::Probe::<#ty>::provide(#ctx)),
    };
    quote!(#(#cfgs)* #value)
}

fn expand_policy(task: &Task, is_blocking: bool) -> Option<TokenStream> {
    let options = &task.options;
    let mut fields: Vec<_> =
        options.policy.iter().map(|(name, Value { expression, .. })| quote!(#name: #expression)).collect();
    fields.extend(
        options.min_success.iter().map(|quorum| quote!(min_success: ::core::option::Option::Some(#quorum))),
    );
    fields.extend(options.cache.iter().map(|max_age| quote!(cache: ::core::option::Option::Some(#max_age))));
    let grace = &options.grace;
    fields.extend(options.rule.iter().map(|rule| match rule {
        Rule::AtLeast(_, quorum) => quote!(rule: __flow::Rule::AtLeast(#quorum, #grace)),
        Rule::Plain(_, variant) => quote!(rule: __flow::Rule::#variant),
    }));
    let flags = [
        (options.allow_failure, quote!(allow_failure)),
        (options.transient, quote!(transient)),
        (options.approval, quote!(approval)),
        (options.when.is_some(), quote!(conditional)),
        (options.for_each.is_some(), quote!(for_each)),
        (is_blocking, quote!(blocking)),
    ];
    fields.extend(flags.into_iter().filter(|(on, _)| *on).map(|(_, flag)| quote!(#flag: true)));
    let takes_context =
        task.parameters.iter().flatten().filter_map(|Parameter { cfgs, source }| match source {
            Source::Provided { ty, .. } => Some(quote!(#(#cfgs)* __flow::Probe::<#ty>::IS_CONTEXT)),
            _ => None,
        });
    let takes_context: Vec<_> = takes_context.collect();
    fields.extend(
        (!takes_context.is_empty()).then(|| quote!(cooperative: __flow::any(&[#(#takes_context),*]))),
    );
    (!fields.is_empty()).then(|| quote!(__flow::Policy { #(#fields,)* ..__flow::Policy::DEFAULT }))
}
