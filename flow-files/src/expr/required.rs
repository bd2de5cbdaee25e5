//! Finds, before a run starts, a param that an expression needs and that has no value.
//!
//! The rules are those of the interpreter, with the dependencies' results unknown.

use std::sync::Arc;

use flow_core::model::{ExactJson, ParamCheck};
use jmespath::ast::{Ast, Comparator};

use super::expression::{Expr, parse_expression};
use super::inputs::{Scope, Step, follow_path};
use super::interpreter::{is_null, is_truthy};
use super::operand::{Operand, split_param_path};
use crate::error::quote_name;

/// Builds the check that the params which a task's conditions or placeholders need have values.
pub(crate) fn build_param_check<'a>(
    scope: Arc<Scope>,
    expressions: impl Iterator<Item = &'a Expr>,
    is_condition: bool,
) -> Option<ParamCheck> {
    let expressions: Vec<Expr> = expressions.filter(|expr| expr.reads_name("params")).cloned().collect();
    // The runtime assumes that a condition without a check may be false.
    if expressions.is_empty() && !is_condition {
        return None;
    }
    let check = move |run_params: &ExactJson| {
        let params = ExactJson::Object(scope.merge_params(run_params).into());
        let root = &ExactJson::from_iter([("params".to_owned(), params)]);
        for expr in &expressions {
            let ast = parse_expression(&expr.source)?;
            let checker = RequirementChecker { expr, root };
            checker.check_operand(&Operand::from_root(&ast), false)?;
            if is_condition && checker.evaluate_truth(&Operand::from_root(&ast)) == Some(false) {
                return Ok(false);
            }
        }
        Ok(true)
    };
    Some(match is_condition {
        true => ParamCheck::Condition(Arc::new(check)),
        false => ParamCheck::Code(Arc::new(move |run_params| check(run_params).map(drop))),
    })
}

struct RequirementChecker<'a> {
    expr: &'a Expr,
    /// The document with only `params`.
    root: &'a ExactJson,
}

impl RequirementChecker<'_> {
    fn check_operand(&self, operand: &Operand<'_>, allows_null: bool) -> Result<(), String> {
        if let Some(path) = operand.resolve_path() {
            return self.check_path(&path, allows_null);
        }
        let check_children = |allows_null| {
            operand.list_children().iter().try_for_each(|child| self.check_operand(child, allows_null))
        };
        match operand.ast {
            Ast::And { lhs, rhs, .. } | Ast::Or { lhs, rhs, .. } => {
                let is_or = matches!(operand.ast, Ast::Or { .. });

                let left = operand.with_ast(lhs);
                let is_computed = matches!(
                    **lhs,
                    Ast::Comparison { .. } | Ast::And { .. } | Ast::Not { .. } | Ast::Function { .. }
                );
                if is_computed || !is_or || !self.expr.interpreter.is_default(rhs) {
                    self.check_operand(&left, allows_null || is_or)?;
                }
                let short_circuits = self.evaluate_truth(&left) == Some(is_or);
                if short_circuits { Ok(()) } else { self.check_operand(&operand.with_ast(rhs), allows_null) }
            }
            Ast::Comparison { lhs, rhs, .. } if is_null(lhs) || is_null(rhs) => Ok(()),
            Ast::Comparison { comparator, .. } => {
                check_children(matches!(comparator, Comparator::Equal | Comparator::NotEqual))
            }
            Ast::Function { name, args, .. } => match (name.as_str(), &args[..]) {
                ("not_null", _) => Ok(()),
                ("type", _) => check_children(true),
                ("contains", [subject, needle]) => {
                    self.check_operand(&operand.with_ast(subject), false)?;
                    self.check_operand(&operand.with_ast(needle), true)
                }
                _ => check_children(false),
            },
            Ast::Not { .. } | Ast::MultiList { .. } | Ast::MultiHash { .. } => check_children(true),
            _ => check_children(false),
        }
    }

    fn check_path(&self, path: &[Step], allows_null: bool) -> Result<(), String> {
        let Some((name, rest)) = split_param_path(path) else { return Ok(()) };
        if follow_path(self.root, path).is_some_and(|value| allows_null || value != ExactJson::Null) {
            return Ok(());
        }
        let steps = rest.iter().map(|step| match step {
            Step::Field(field) => format!(".{field}"),
            Step::Index(index) => format!("[{index}]"),
        });
        let name = quote_name(&format!("{name}{}", steps.collect::<String>()));
        Err(format!("needs the param {name}, which has no value: pass it to the run, or give it a default"))
    }

    /// `None` if the result depends on a dependency, or the evaluation fails.
    fn evaluate_truth(&self, operand: &Operand<'_>) -> Option<bool> {
        match operand.ast {
            Ast::Not { node, .. } => self.evaluate_truth(&operand.with_ast(node)).map(|truth| !truth),
            Ast::And { lhs, rhs, .. } | Ast::Or { lhs, rhs, .. } => {
                let decisive = Some(matches!(operand.ast, Ast::Or { .. }));
                let [left, right] = [lhs, rhs].map(|ast| self.evaluate_truth(&operand.with_ast(ast)));
                if left == decisive || right == decisive { decisive } else { left.and(right) }
            }
            ast => {
                let is_in_params =
                    |path: &Vec<Step>| matches!(path.first(), Some(Step::Field(name)) if name == "params");
                let input = follow_path(self.root, &operand.base)
                    .filter(|_| operand.list_paths().iter().all(is_in_params))?;
                self.expr.interpreter.evaluate_node(ast, &input, true).ok().map(|value| is_truthy(&value))
            }
        }
    }
}
