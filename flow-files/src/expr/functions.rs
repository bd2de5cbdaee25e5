//! The functions of JMESPath, with decimal arithmetic in place of floating point.

use bigdecimal::{BigDecimal, RoundingMode};
use flow_core::model::ExactJson::{self, Array, Bool, Null, Number, Object, String as Text};

use super::compare::{build_sort_keys, get_type_name, parse_decimal, test_membership};
use crate::error::quote_name;

/// The fewest significant digits of an average whose decimal expansion does not terminate.
const MIN_AVERAGE_DIGITS: u64 = 16;

/// Calls a function that takes no `&expression`.
pub(super) fn call_function(name: &str, args: &[ExactJson]) -> Result<ExactJson, String> {
    let reject = || {
        let types: Vec<_> = args.iter().map(get_type_name).collect();
        format!("the function {} cannot take arguments of type ({})", quote_name(name), types.join(", "))
    };
    let from_length = |length: usize| Number(length.to_string().into());
    Ok(match (name, args) {
        ("abs", [Number(text)]) => from_decimal(&parse_decimal(text)?.abs()),
        ("ceil", [Number(text)]) => {
            from_decimal(&parse_decimal(text)?.with_scale_round(0, RoundingMode::Ceiling))
        }
        ("floor", [Number(text)]) => {
            from_decimal(&parse_decimal(text)?.with_scale_round(0, RoundingMode::Floor))
        }
        ("sum", [Array(items)]) => from_decimal(&compute_sum(items)?),
        ("avg", [Array(items)]) => from_decimal(&compute_average(items)?),
        ("max" | "min" | "sort", [Array(items)]) => order_by_keys(name, items, items)?,
        ("contains", [Array(items), needle]) => Bool(test_membership(items, needle)?),
        ("contains", [Text(text), Text(needle)]) => Bool(text.contains(&**needle)),
        ("contains", [Text(_), Null]) => Bool(false),
        ("starts_with", [Text(text), Text(prefix)]) => Bool(text.starts_with(&**prefix)),
        ("ends_with", [Text(text), Text(suffix)]) => Bool(text.ends_with(&**suffix)),
        ("join", [Text(separator), Array(items)]) => {
            let texts = items.iter().map(|item| match item {
                Text(text) => Ok(&**text),
                other => Err(format!("`join` needs strings, not a value of type {}", get_type_name(other))),
            });
            Text(texts.collect::<Result<Vec<_>, _>>()?.join(separator).into())
        }
        ("keys", [Object(fields)]) => fields.keys().map(|key| ExactJson::from(key.as_str())).collect(),
        ("values", [Object(fields)]) => fields.values().cloned().collect(),
        ("merge", [_, ..]) => {
            let objects: Option<Vec<_>> = args.iter().map(ExactJson::as_object).collect();
            objects.ok_or_else(reject)?.into_iter().flat_map(Clone::clone).collect()
        }
        ("length", [Text(text)]) => from_length(text.chars().count()),
        ("length", [Array(items)]) => from_length(items.len()),
        ("length", [Object(fields)]) => from_length(fields.len()),
        ("not_null", [_, ..]) => args.iter().find(|arg| **arg != Null).cloned().unwrap_or_default(),
        ("reverse", [Array(items)]) => items.iter().rev().cloned().collect(),
        ("reverse", [Text(text)]) => Text(text.chars().rev().collect::<String>().into()),
        ("to_array", [value @ Array(_)])
        | ("to_number", [value @ Number(_)])
        | ("to_string", [value @ Text(_)]) => value.clone(),
        ("to_array", [value]) => Array([value.clone()].into()),
        ("to_number", [Text(text)]) => {
            text.parse().ok().filter(|value| matches!(value, Number(_))).unwrap_or_default()
        }
        ("to_number", [_]) => Null,
        ("to_string", [value]) => Text(value.to_string().into()),
        ("type", [value]) => get_type_name(value).into(),
        _ => return Err(reject()),
    })
}

/// Implements `max`, `min`, `sort` and their `_by` forms. `keys` has one key for each of `items`.
pub(super) fn order_by_keys(
    name: &str,
    items: &[ExactJson],
    keys: &[ExactJson],
) -> Result<ExactJson, String> {
    let keys = build_sort_keys(keys).map_err(|reason| format!("{}: {reason}", quote_name(name)))?;
    let mut pairs: Vec<_> = keys.iter().zip(items).collect();
    // Of equal keys, the first is selected.
    let selected = match name {
        "max" | "max_by" => pairs.iter().rev().max_by_key(|(key, _)| key),
        "min" | "min_by" => pairs.iter().min_by_key(|(key, _)| key),
        _ => {
            pairs.sort_by_key(|&(key, _)| key);
            return Ok(pairs.into_iter().map(|(_, item)| item.clone()).collect());
        }
    };
    Ok(selected.map_or(Null, |&(_, item)| item.clone()))
}

/// A whole result has no decimal point: a sum of row counts is `320`, not `320.0`.
fn from_decimal(number: &BigDecimal) -> ExactJson {
    let text =
        if number.is_integer() { number.with_scale(0).to_plain_string() } else { number.to_plain_string() };
    Number(text.into())
}

fn compute_sum(items: &[ExactJson]) -> Result<BigDecimal, String> {
    let numbers = items.iter().map(|item| match item {
        Number(text) => parse_decimal(text),
        other => Err(format!("only numbers can be added, not a value of type {}", get_type_name(other))),
    });
    numbers.sum()
}

fn compute_average(items: &[ExactJson]) -> Result<BigDecimal, String> {
    if items.is_empty() {
        return Err("an empty list has no average".to_owned());
    }
    let sum = compute_sum(items)?;
    let count = BigDecimal::from(items.len() as u64);
    let average = &sum / &count;
    let is_exact = &average * count == sum;
    Ok(if is_exact { average } else { average.with_prec(MIN_AVERAGE_DIGITS.max(sum.digits() + 1)) })
}
