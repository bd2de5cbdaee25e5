//! Checks the name and the type of a param against the declared defaults.

use flow_core::model::ExactJson;

use super::compare::get_type_name;
use crate::error::{find_near_miss, quote_name};

/// A null default accepts any value. An object fixes the types of its own fields, and a list whose
/// elements have one type fixes that type. The error omits the value, which may be confidential.
pub(crate) fn check_param_type(name: &str, default: &ExactJson, value: &ExactJson) -> Result<(), String> {
    match (default, value) {
        (ExactJson::Object(defaults), ExactJson::Object(fields)) => {
            defaults.iter().try_for_each(|(key, default)| match fields.get(key) {
                Some(value) => check_param_type(&format!("{name}.{key}"), default, value),
                None => Ok(()),
            })
        }
        (ExactJson::Array(defaults), ExactJson::Array(items)) => {
            let is_uniform = defaults.iter().all(|item| get_type_name(item) == get_type_name(&defaults[0]));
            let Some(default) = defaults.first().filter(|_| is_uniform) else { return Ok(()) };
            let mut items = items.iter().enumerate();
            items.try_for_each(|(index, item)| check_shallow_type(&format!("{name}[{index}]"), default, item))
        }
        _ => check_shallow_type(name, default, value),
    }
}

fn check_shallow_type(name: &str, default: &ExactJson, value: &ExactJson) -> Result<(), String> {
    let [expected, found] = [default, value].map(get_type_name);
    if *default == ExactJson::Null || expected == found {
        return Ok(());
    }
    let spelling = if expected == "boolean" { " (`true` or `false`)" } else { "" };
    Err(format!(
        "the param {} must have the type of its default, {expected}{spelling}, not {found}",
        quote_name(name)
    ))
}

/// Accepts a declared name, and one that resembles none. The threshold is stricter than that of
/// `suggest_name`, because a match rejects a name that could be valid.
pub(crate) fn check_near_miss<'a>(
    name: &str,
    declared: impl Iterator<Item = &'a String>,
) -> Result<(), String> {
    let declared: Vec<&str> = declared.map(String::as_str).collect();
    let nearest = find_near_miss(name, &declared, (name.len() / 3).min(2));
    let Some(nearest) = nearest.map(quote_name) else { return Ok(()) };
    Err(format!("the param {} is not declared in `params`; did you mean {nearest}?", quote_name(name)))
}
