//! Evaluates a JMESPath syntax tree with exact numbers, which the `jmespath` crate rounds to `f64`. Unlike in
//! standard JMESPath, a missing field is an error unless the expression tests for it, so that a renamed field
//! cannot silently disable a branch.

use std::collections::BTreeMap;
use std::fmt;

use flow_core::model::ExactJson::{self, Array, Bool, Null, Object};
use jmespath::ast::Ast;

use super::compare::{compare_values, get_type_name};
use super::functions::{call_function, order_by_keys};
use crate::error::{format_names, quote_name};

type Evaluated = Result<ExactJson, String>;

/// JMESPath parses a bare `null` as a field, which is absent and therefore evaluates to null.
pub(super) fn is_null(ast: &Ast) -> bool {
    matches!(ast, Ast::Literal { value, .. } if value.is_null())
        || matches!(ast, Ast::Field { name, .. } if name == "null")
}

pub(super) fn is_truthy(value: &ExactJson) -> bool {
    match value {
        Null => false,
        Bool(value) => *value,
        ExactJson::Number(_) => true,
        ExactJson::String(text) => !text.is_empty(),
        Array(items) => !items.is_empty(),
        Object(fields) => !fields.is_empty(),
    }
}

/// A negative `index` counts from the end.
pub(super) fn get_element(value: &ExactJson, index: i32) -> Option<&ExactJson> {
    let items = value.as_array()?;
    let origin = if index < 0 { items.len() } else { 0 };
    items.get(origin.checked_add_signed(index as isize)?)
}

/// Evaluates the syntax tree of one expression.
#[derive(Clone, Debug)]
pub(super) struct Interpreter {
    /// The backtick literals by byte offset, parsed again because the syntax tree has them rounded.
    literals: BTreeMap<usize, ExactJson>,
    is_condition: bool,
}

impl Interpreter {
    /// `source` must be valid JMESPath.
    pub fn new(source: &str, is_condition: bool) -> Result<Self, String> {
        let mut literals = BTreeMap::new();
        let mut bytes = source.bytes().enumerate();
        while let Some((start, delimiter)) = bytes.find(|(_, byte)| b"`'\"".contains(byte)) {
            let mut is_escaped = false;
            let closing = bytes.find(|&(_, byte)| {
                let is_closing = !is_escaped && byte == delimiter;
                is_escaped = !is_escaped && byte == b'\\';
                is_closing
            });
            if let Some((end, b'`')) = closing {
                let literal = source[start + 1..end].replace("\\`", "`").parse::<ExactJson>();
                let literal = literal.map_err(|error| format!("a literal is not valid JSON: {error}"))?;
                literals.insert(start, literal);
            }
        }
        Ok(Self { literals, is_condition })
    }

    /// Whether the right operand of `||` is a default, so that a path in the left operand may be missing.
    pub fn is_default(&self, rhs: &Ast) -> bool {
        !self.is_condition || matches!(rhs, Ast::Literal { .. })
    }

    pub fn evaluate(&self, ast: &Ast, data: &ExactJson) -> Evaluated {
        self.evaluate_node(ast, data, false)
    }

    /// With `is_optional`, the path that `ast` names gives null if it is missing. The operands of a comparison,
    /// a filter or a function do not inherit that.
    pub fn evaluate_node(&self, ast: &Ast, data: &ExactJson, is_optional: bool) -> Evaluated {
        let evaluate_path = |ast: &Ast, data: &ExactJson| self.evaluate_node(ast, data, is_optional);
        let handle_missing =
            |subject: fmt::Arguments<'_>, parent: &ExactJson| match is_optional || is_null(ast) {
                true => Ok(Null),
                false => Err(format!("there is no {subject}; {}", describe_value(parent))),
            };
        match ast {
            Ast::Identity { .. } => Ok(data.clone()),
            Ast::Field { name, .. } => match data.as_object().and_then(|fields| fields.get(name)) {
                Some(value) => Ok(value.clone()),
                None => handle_missing(format_args!("field {}", quote_name(name)), data),
            },
            Ast::Index { idx, .. } => match get_element(data, *idx) {
                Some(value) => Ok(value.clone()),
                None => handle_missing(format_args!("item {idx}"), data),
            },
            Ast::Literal { value, offset } => Ok(match value.as_string() {
                Some(text) => text.as_str().into(),
                None => self.literals[offset].clone(),
            }),
            Ast::Subexpr { lhs, rhs, .. } => evaluate_path(rhs, &evaluate_path(lhs, data)?),
            Ast::Or { lhs, rhs, .. } => {
                let left = self.evaluate_node(lhs, data, is_optional || self.is_default(rhs))?;
                if is_truthy(&left) { Ok(left) } else { evaluate_path(rhs, data) }
            }
            Ast::And { lhs, rhs, .. } => {
                let left = self.evaluate(lhs, data)?;
                if is_truthy(&left) { self.evaluate(rhs, data) } else { Ok(left) }
            }
            Ast::Not { node, .. } => Ok(Bool(!is_truthy(&self.evaluate(node, data)?))),
            Ast::Condition { predicate, then, .. } => {
                let is_match = is_truthy(&self.evaluate(predicate, data)?);
                if is_match { self.evaluate(then, data) } else { Ok(Null) }
            }
            Ast::Comparison { comparator, lhs, rhs, .. } => {
                let is_null_test = is_null(lhs) || is_null(rhs);
                let [left, right] = [lhs, rhs].map(|ast| self.evaluate_node(ast, data, is_null_test));
                compare_values(comparator, &left?, &right?).map(Bool)
            }
            Ast::ObjectValues { node, .. } => Ok(evaluate_path(node, data)?
                .as_object()
                .map_or(Null, |fields| fields.values().cloned().collect())),
            Ast::Projection { lhs, rhs, .. } => match evaluate_path(lhs, data)? {
                Array(items) => {
                    Ok(self.evaluate_each(rhs, &items)?.into_iter().filter(|item| *item != Null).collect())
                }
                other => handle_missing(format_args!("list to project"), &other),
            },
            Ast::Flatten { node, .. } => {
                Ok(evaluate_path(node, data)?.as_array().map_or(Null, flatten_items))
            }
            Ast::MultiList { .. } | Ast::MultiHash { .. } if *data == Null => {
                handle_missing(format_args!("value to select from"), data)
            }
            Ast::MultiList { elements, .. } => elements.iter().map(|ast| self.evaluate(ast, data)).collect(),
            Ast::MultiHash { elements, .. } => {
                let fields = elements.iter().map(|pair| (pair.key.clone(), self.evaluate(&pair.value, data)));
                fields.map(|(key, value)| Ok((key, value?))).collect()
            }
            Ast::Slice { step: 0, .. } => Err("the step of a slice cannot be 0".to_owned()),
            Ast::Slice { start, stop, step, .. } => {
                Ok(data.as_array().map_or(Null, |items| slice_items(items, *start, *stop, *step)))
            }
            Ast::Function { name, args, .. } => self.evaluate_call(name, args, data),
            Ast::Expref { .. } => unreachable!("the analyzer accepts `&` only as a function's argument"),
        }
    }

    /// A path may be missing only in a null item, which `min_success` gives for a failed one.
    fn evaluate_each(&self, ast: &Ast, items: &[ExactJson]) -> Result<Vec<ExactJson>, String> {
        items.iter().map(|item| self.evaluate_node(ast, item, *item == Null)).collect()
    }

    fn evaluate_call(&self, name: &str, args: &[Ast], data: &ExactJson) -> Evaluated {
        let ([Ast::Expref { ast, .. }, list] | [list, Ast::Expref { ast, .. }]) = args else {
            let values = args.iter().map(|arg| self.evaluate_node(arg, data, name == "not_null"));
            return call_function(name, &values.collect::<Result<Vec<_>, _>>()?);
        };
        let list = self.evaluate(list, data)?;
        let Array(items) = &list else {
            let found = get_type_name(&list);
            return Err(format!(
                "the function {} needs an array, not a value of type {found}",
                quote_name(name)
            ));
        };
        let results = self.evaluate_each(ast, items)?;
        if name == "map" { Ok(Array(results.into())) } else { order_by_keys(name, items, &results) }
    }
}

pub(super) fn describe_value(data: &ExactJson) -> String {
    match data {
        Object(fields) => {
            format!("the fields that exist are: {}", format_names(fields.keys().map(String::as_str)))
        }
        Array(items) => format!("the value there is a list of {}", items.len()),
        Null => {
            "the value there is null, as is the output of a task that did not complete or lacks `output: json`"
                .to_owned()
        }
        other => format!("the value there is a {}", get_type_name(other)),
    }
}

fn flatten_items(items: &[ExactJson]) -> ExactJson {
    items.iter().flat_map(|item| item.as_array().unwrap_or(std::slice::from_ref(item))).cloned().collect()
}

fn slice_items(items: &[ExactJson], start: Option<i32>, stop: Option<i32>, step: i32) -> ExactJson {
    let length = items.len() as i64;
    // A descending slice from `start` to `stop` is the reverse of the range `stop + 1..start + 1`.
    let resolve_bound = |bound: i32| {
        let index = i64::from(bound) + if bound < 0 { length } else { 0 };
        (index + i64::from(step < 0)).clamp(0, length) as usize
    };
    let (lower, upper) = if step < 0 { (stop, start) } else { (start, stop) };
    let range = lower.map_or(0, resolve_bound)..upper.map_or(items.len(), resolve_bound);
    let selected = items.get(range).unwrap_or_default().iter().cloned();
    let stride = step.unsigned_abs() as usize;
    if step < 0 { selected.rev().step_by(stride).collect() } else { selected.step_by(stride).collect() }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn results_match_the_jmespath_crate_for_small_numbers() {
        let data = json!({
            "n": [3, 1, 4, 1, 5], "s": ["b", "é", "a"], "nested": [[1, [2]], 3, null], "empty": [],
            "rows": [{ "k": 2, "v": "x" }, { "k": 1, "v": "y" }, { "k": 2, "v": "z" }, { "k": 1, "v": null }],
        });
        let fixed = r#"nested[]; nested[][]; nested[::2][0]; rows[*].v; rows[?k > `1`].v; rows[0].*; n[-1]; n[9]
            gone.[a]; gone.{a: a}; {a: n[0], b: [s, @.empty]}; empty || s; n && s; empty && s; !empty; s.*
            max_by(rows, &k); min_by(rows, &k); sort_by(rows, &k); map(&v, rows); max(s); min(n); max(empty)
            sort(s); sum(n); avg(n); abs(`-2`); join('`', s); keys(@); values(rows[0]); merge(rows[0], rows[3])
            length('é'); length(@); reverse(s); reverse('aé'); not_null(gone, n); to_array(n); to_array('a')
            to_number('2.5'); to_number('x'); to_number(n); to_string(rows); type(n); contains(n, `4`)
            contains('abc', 'b'); starts_with('abc', 'b'); ends_with('abc', 'c'); ['é\'`', `["\`", 1]`, `true`]
            abs(s); sum(s); avg(empty); join('', n); sort(nested); sort_by(rows, &v); length(n, n); n[::0]"#;
        let bounds = ["", "-9", "-5", "-2", "0", "2", "5", "9"];
        let slices = bounds.iter().flat_map(|start| {
            bounds.iter().flat_map(move |stop| [-2, -1, 1, 3].map(|step| format!("n[{start}:{stop}:{step}]")))
        });
        for source in fixed.split([';', '\n']).map(str::to_owned).chain(slices) {
            let reference = jmespath::compile(&source).unwrap();
            let expected = reference.search(&data).ok().map(|value| value.to_string().replace(".0", ""));
            let interpreter = Interpreter::new(&source, false).unwrap();
            let actual = interpreter.evaluate_node(reference.as_ast(), &(&data).into(), true);
            let expected = expected.map(|text| text.parse::<Value>().unwrap());
            assert_eq!(actual.ok().map(|value| value.to_value()), expected, "{source}");
        }
    }
}
