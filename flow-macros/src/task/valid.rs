//! Rejects options that contradict each other, and functions that cannot be tasks.
//!
//! A rejected option is also replaced by a valid one, so that flows do not report the error again.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{ReturnType, Safety, Signature, Type};

use super::attr::{Dependency, Options, Rule};
use super::types::split_first_argument;
use crate::errors::Errors;
use crate::names::TaskPath;

/// `params_from` is that of a call, which then has no `for_each`.
pub fn check_options(options: &mut Options, params_from: Option<&TaskPath>, errors: &mut Errors) {
    check_delays(options, errors);
    check_dependencies(options, params_from, errors);
    check_quorum(options, errors);
    if options.transient && options.cache.take().is_some() {
        let message = "`cache` stores the output, which a `transient` task cannot do: remove one of them";
        errors.add(options.find_given("cache"), message);
    }
    if options.find_given("for_each").is_none()
        && let Some(name) = options.find_given("min_success")
    {
        errors.add(
            name,
            "`min_success` counts items: add `for_each`, or use `rule = at_least(..)` for dependencies",
        );
    }
    options.min_success.take_if(|_| options.for_each.is_none());
}

/// Without a delay, the cause of a failure would persist through every retry.
fn check_delays(options: &mut Options, errors: &mut Errors) {
    let may_retry =
        options.policy.iter().any(|(name, value)| name == "retries" && value.zero_literal.is_none());
    let zero_delays = options.policy.extract_if(.., |(name, value)| {
        (name == "retry_delay" || name == "max_retry_delay") && value.zero_literal.is_some()
    });
    for (name, delay) in zero_delays.filter(|_| may_retry) {
        let message =
            format!(r#"a zero `{name}` would use up all retries at once: give a delay such as "1s""#);
        errors.add(delay.zero_literal, message);
    }
}

/// Also moves the task of `for_each` or `params_from` to the first position, where the runtime expects it, and
/// appends the tasks of `teardown_for`.
fn check_dependencies(options: &mut Options, params_from: Option<&TaskPath>, errors: &mut Errors) {
    let mut seen = Vec::new();
    options.depends_on.retain(|Dependency { task, .. }| {
        let repeated = task.cfgs.is_empty() && seen.contains(&task.to_text());
        if repeated {
            errors.add(&task.path, format!("`{}` is listed twice: remove one", task.to_text()));
        }
        seen.extend(task.cfgs.is_empty().then(|| task.to_text()));
        !repeated
    });
    if let Some(list) = options.for_each.as_ref().or(params_from) {
        let listed =
            options.depends_on.iter().position(|dependency| dependency.task.to_text() == list.to_text());
        let weight = listed.and_then(|index| options.depends_on.remove(index).weight);
        let task = TaskPath { cfgs: Vec::new(), ..list.clone() };
        options.depends_on.insert(0, Dependency { task, weight, is_setup: false });
    }
    for task in std::mem::take(&mut options.teardown_for) {
        match options.depends_on.iter_mut().find(|dependency| dependency.task.to_text() == task.to_text()) {
            Some(dependency) if dependency.is_setup && task.cfgs.is_empty() => {
                errors.add(&task.path, format!("`{}` is listed twice: remove one", task.to_text()));
            }
            Some(dependency) if dependency.task.cfgs.is_empty() && task.cfgs.is_empty() => {
                dependency.is_setup = true
            }
            _ => options.depends_on.push(Dependency { task, weight: None, is_setup: true }),
        }
    }
}

/// `grace` is required, because any default would either drop healthy inputs or wait for a hung one.
fn check_quorum(options: &mut Options, errors: &mut Errors) {
    let Some(Rule::AtLeast(name, quorum)) = &options.rule else {
        let has_other_rule = options.rule.is_some() || options.find_given("rule").is_none();
        if let Some(grace) = options.find_given("grace").filter(|_| has_other_rule) {
            errors.add(
                grace,
                "`grace` is for `rule = at_least(..)`: remove it, or did you mean `cancel_grace`?",
            );
        }
        return;
    };
    let error_count = errors.count();
    let parents = options.depends_on.len();
    if quorum.amount == 0.0 {
        errors.add(&quorum.source_tokens, "a quorum of zero is always met: use `rule = all_done`");
    } else if !quorum.percent
        && parents > 0
        && quorum.amount > parents as f64
        && !options.has_dropped_dependency
    {
        let message = format!(
            "a quorum of {} can never be met by {parents} dependencies: lower it, or add to `depends_on`",
            quorum.amount
        );
        errors.add(&quorum.source_tokens, message);
    }
    if options.find_given("grace").is_none() {
        let message = "a quorum must say how long to wait for its other dependencies: \
                       add `grace = \"30s\"`, `grace = \"0s\"` or `grace = until_done`";
        errors.add(name, message);
    }
    if errors.count() > error_count || options.grace.is_none() {
        options.rule = Some(Rule::Plain(name.clone(), quote!(AllDone)));
    }
}

/// Returns whether the runtime can call the function and name its output.
pub fn check_signature(signature: &Signature, errors: &mut Errors) -> bool {
    let error_count = errors.count();
    if !signature.generics.params.is_empty() {
        errors.add(
            &signature.generics,
            "a task cannot be generic: use concrete types, and leave lifetimes out",
        );
    } else if let Some(hidden) = find_impl(signature.inputs.to_token_stream()) {
        errors.add(hidden, "a task cannot be generic: use a concrete type in place of `impl`");
    }
    if let Some(hidden) = find_impl(signature.output.to_token_stream()) {
        errors.add(hidden, "a task must name what it returns: use a concrete type in place of `impl`");
    }
    if let Safety::Unsafe(keyword) = &signature.safety {
        errors.add(keyword, "a task cannot be `unsafe`: put an `unsafe` block inside it");
    }
    errors.count() == error_count
}

/// Checks the return type. For a reference, rustc reports "implementation of `Deserialize` is not general enough".
pub fn check_output(signature: &Signature, options: &mut Options, errors: &mut Errors) {
    if let (ReturnType::Default, Some(name)) = (&signature.output, options.find_given("poll_interval")) {
        let message = "a task with `poll_interval` must be able to return `Err(TaskError::not_ready())`: \
                       give it a return type such as `Result<(), TaskError>`";
        errors.add(name, message);
    }
    if let ReturnType::Type(_, output) = &signature.output
        && let Some(reference) = find_reference(output).filter(|_| !options.transient)
    {
        let message = "a task's output must own its data, so that it can be stored: \
                       return a `String` or a `Vec`, or mark the task `transient`";
        errors.add(reference, message);
        options.transient = true;
        options.cache = None;
    }
}

/// Searches only the first argument of a generic type, since the second may be the error of a `Result`.
fn find_reference(ty: &Type) -> Option<&Type> {
    match ty {
        Type::Reference(_) => Some(ty),
        Type::Group(group) => find_reference(&group.elem),
        Type::Tuple(tuple) => tuple.elems.iter().find_map(find_reference),
        _ => find_reference(split_first_argument(ty)?.1),
    }
}

fn find_impl(tokens: TokenStream) -> Option<TokenTree> {
    tokens.into_iter().find_map(|token| match &token {
        TokenTree::Group(group) => find_impl(group.stream()),
        TokenTree::Ident(word) if word == "impl" => Some(token),
        _ => None,
    })
}
