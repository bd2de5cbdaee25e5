//! Equality and order of JSON values. Numbers compare by their exact decimal value.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use flow_core::model::ExactJson;
use jmespath::ast::Comparator;

use crate::error::quote_name;

/// Limits a number's length and exponent, since `1e999999999` would expand to a gigabyte of digits.
const MAX_DIGITS: u64 = 10_000;

pub(super) fn get_type_name(value: &ExactJson) -> &'static str {
    match value {
        ExactJson::Null => "null",
        ExactJson::Bool(_) => "boolean",
        ExactJson::Number(_) => "number",
        ExactJson::String(_) => "string",
        ExactJson::Array(_) => "array",
        ExactJson::Object(_) => "object",
    }
}

pub(super) fn parse_decimal(text: &str) -> Result<BigDecimal, String> {
    (text.len() as u64 <= MAX_DIGITS)
        .then(|| text.parse::<BigDecimal>().ok())
        .flatten()
        .filter(|number| number.fractional_digit_count().unsigned_abs() <= MAX_DIGITS)
        .ok_or_else(|| format!("the number {} is over the limit of {MAX_DIGITS} digits", quote_name(text)))
}

/// Values of different types are an error, unless one is null: the result would not depend on them.
pub(super) fn test_equality(left: &ExactJson, right: &ExactJson) -> Result<bool, String> {
    match (left, right) {
        (ExactJson::Number(left), ExactJson::Number(right)) => {
            Ok(left == right || parse_decimal(left)? == parse_decimal(right)?)
        }
        (ExactJson::Array(left), ExactJson::Array(right)) if left.len() == right.len() => {
            test_pairs(left.iter().zip(right.iter()))
        }
        (ExactJson::Object(left), ExactJson::Object(right)) if left.keys().eq(right.keys()) => {
            test_pairs(left.values().zip(right.values()))
        }
        (ExactJson::Null, _) | (_, ExactJson::Null) => Ok(left == right),
        _ if get_type_name(left) == get_type_name(right) => Ok(left == right),
        _ => Err(describe_mismatch(left, right)),
    }
}

fn test_pairs<'a>(mut pairs: impl Iterator<Item = (&'a ExactJson, &'a ExactJson)>) -> Result<bool, String> {
    pairs.try_fold(true, |is_equal, (left, right)| Ok(is_equal && test_equality(left, right)?))
}

/// Omits the values, which may be secrets.
fn describe_mismatch(left: &ExactJson, right: &ExactJson) -> String {
    let types = [get_type_name(left), get_type_name(right)];
    let hint = match types {
        ["string", "number"] | ["number", "string"] => ": use to_number() or to_string()",
        ["string", _] | [_, "string"] => ": use to_string(), or `output: json` on the task that prints it",
        _ => "",
    };
    format!("a value of type {} never equals one of type {}{hint}", types[0], types[1])
}

/// An error if `items` has elements other than null, and `needle` can be compared with none of them.
pub(super) fn test_membership(items: &[ExactJson], needle: &ExactJson) -> Result<bool, String> {
    let mut result = None;
    for item in items {
        match test_equality(item, needle) {
            Ok(true) => return Ok(true),
            Ok(false) if *item == ExactJson::Null => {}
            Ok(false) => result = Some(Ok(false)),
            error => result = result.or(Some(error)),
        }
    }
    result.unwrap_or(Ok(false))
}

pub(super) fn compare_values(
    comparator: &Comparator,
    left: &ExactJson,
    right: &ExactJson,
) -> Result<bool, String> {
    let accepts = match comparator {
        Comparator::Equal => return test_equality(left, right),
        Comparator::NotEqual => return test_equality(left, right).map(|is_equal| !is_equal),
        Comparator::LessThan => Ordering::is_lt,
        Comparator::LessThanEqual => Ordering::is_le,
        Comparator::GreaterThan => Ordering::is_gt,
        Comparator::GreaterThanEqual => Ordering::is_ge,
    };
    let (ExactJson::Number(left), ExactJson::Number(right)) = (left, right) else {
        let [left, right] = [left, right].map(get_type_name);
        return Err(format!("only numbers have an order, not {left} and {right}: use to_number()"));
    };
    Ok(accepts(parse_decimal(left)?.cmp(&parse_decimal(right)?)))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SortKey<'a> {
    Number(BigDecimal),
    String(&'a str),
}

/// `values` must be all numbers or all strings.
pub(super) fn build_sort_keys(values: &[ExactJson]) -> Result<Vec<SortKey<'_>>, String> {
    let keys = values.iter().enumerate().map(|(index, value)| match (&values[0], value) {
        (ExactJson::Number(_), ExactJson::Number(text)) => parse_decimal(text).map(SortKey::Number),
        (ExactJson::String(_), ExactJson::String(text)) => Ok(SortKey::String(text)),
        _ => Err(format!(
            "expected only numbers or only strings, found a value of type {} at index {index}",
            get_type_name(value)
        )),
    });
    keys.collect()
}
