//! Rejects, at load, an expression whose operands cannot have the tested values.

use flow_core::model::ExactJson;
use jmespath::ast::{Ast, Comparator};

use super::builtin_types::{BUILTIN_NAMES, RUN_STATUSES, resolve_builtin_type, resolve_dependency_type};
use super::compare::get_type_name;
use super::expression::{Expr, parse_expression};
use super::inputs::{ParamMap, Scope, Step, follow_path};
use super::operand::{Operand, split_param_path};
use super::param_type::check_near_miss;
use crate::error::{format_suggestion, quote_name};

const STATUSES: [&str; 6] = ["completed", "failed", "skipped", "upstream_failed", "cancelled", "running"];

/// What a task's definition says about its output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OutputType {
    NotCaptured,
    /// A subflow without a top-level `output`.
    NoFlowOutput,
    Text,
    List,
    Unknown,
}

/// What is known at load about the document that one expression reads.
pub(crate) struct TypeChecker<'a> {
    pub scope: &'a Scope,
    pub get_output_type: &'a dyn Fn(&str) -> OutputType,
    /// Whether the expression is evaluated only after this dependency has completed.
    pub is_always_completed: &'a dyn Fn(&str) -> bool,
    /// The param defaults of the outermost file.
    pub run_defaults: &'a ParamMap,
    /// Whether a name is the id of a task that the expression may read.
    pub is_dependency: &'a dyn Fn(&str) -> bool,
    /// Whether the task is, or may be included by, a `finally` task.
    pub may_be_finally: bool,
}

impl TypeChecker<'_> {
    pub fn check_expression(&self, expr: &Expr, is_condition: bool) -> Result<(), String> {
        let ast = parse_expression(&expr.source)?;
        let root = Operand::from_root(&ast);
        root.list_paths().iter().try_for_each(|path| self.check_path(path))?;
        self.check_comparisons(&root, expr)?;
        match self.infer_type(&root, expr) {
            Some(type_name) if is_condition && type_name != "boolean" => {
                Err(format!("the condition gives a value of type {type_name}, not true or false"))
            }
            _ => Ok(()),
        }
    }

    /// Checks the expression of a `for_each`.
    pub fn check_list(&self, expr: &Expr) -> Result<(), String> {
        match self.infer_type(&Operand::from_root(&parse_expression(&expr.source)?), expr) {
            None | Some("array") => Ok(()),
            Some(type_name) => Err(format!(
                "`for_each` needs a list, and {} has the type {type_name}",
                quote_name(&expr.source)
            )),
        }
    }

    /// The type at a path in `run` or `env`, or in a dependency outside its output. `None` for other paths.
    fn resolve_fixed_type(&self, path: &[Step]) -> Option<Result<&'static str, String>> {
        let [Step::Field(root), steps @ ..] = path else { return None };
        if !(self.is_dependency)(root) {
            return BUILTIN_NAMES.contains(&root.as_str()).then(|| resolve_builtin_type(root, steps));
        }
        (root != "item" && split_task_path(path, "output").is_none())
            .then(|| resolve_dependency_type(root, steps))
    }

    /// Checks the fields that a projection or a filter reads from each element of `run.failures`.
    fn check_projection(&self, list: &Operand<'_>, element: &Ast, expr: &Expr) -> Result<(), String> {
        let is_failures = |path: &Vec<Step>| self.resolve_fixed_type(path) == Some(Ok("array"));
        let Some(mut base) = list.resolve_path().filter(is_failures) else { return Ok(()) };
        base.push(Step::Index(0));
        let nodes = match element {
            Ast::Condition { predicate, then, .. } => vec![&**predicate, then],
            _ => vec![element],
        };
        nodes.into_iter().try_for_each(|ast| {
            let operand = Operand { ast, base: base.clone() };
            operand.list_paths().iter().try_for_each(|path| self.check_path(path))?;
            self.check_comparisons(&operand, expr)
        })
    }

    fn check_run_status(&self, value: &ExactJson) -> Result<(), String> {
        check_status_name(value, &RUN_STATUSES)?;
        if self.may_be_finally || *value == "running".into() {
            return Ok(());
        }
        Err("`run.status` is always `running` here: move the task to `finally`".to_owned())
    }

    fn check_path(&self, path: &[Step]) -> Result<(), String> {
        if let Some(result) = self.resolve_fixed_type(path) {
            return result.map(drop);
        }
        if let Some((name, _)) = split_param_path(path) {
            // Any undeclared name may be passed to the run, so only a near miss of a declared one is an error.
            let layers = [&self.scope.defaults, &self.scope.fixed, self.run_defaults];
            return check_near_miss(name, layers.into_iter().flat_map(ParamMap::keys));
        }
        let Some((id, rest)) = split_task_path(path, "output") else { return Ok(()) };
        match (self.get_output_type)(id) {
            missing @ (OutputType::NotCaptured | OutputType::NoFlowOutput) => missing.check_exists(id),
            OutputType::Text if !rest.is_empty() => Err(format!(
                "the output of {} is text, which has no fields or items: give that task `output: json`",
                quote_name(id)
            )),
            _ => Ok(()),
        }
    }

    fn check_comparisons(&self, operand: &Operand<'_>, expr: &Expr) -> Result<(), String> {
        match operand.ast {
            Ast::Comparison { comparator, lhs, rhs, .. } => {
                let [left, right] = [lhs, rhs].map(|ast| operand.with_ast(ast));
                check_same_type(self.infer_type(&left, expr), self.infer_type(&right, expr))?;
                for (subject, other) in [(&left, &right), (&right, &left)] {
                    if let Some(value) = evaluate_constant(other, expr) {
                        self.check_status(subject, comparator, &value)?;
                    }
                }
            }
            Ast::Projection { lhs, rhs, .. } => self.check_projection(&operand.with_ast(lhs), rhs, expr)?,
            Ast::Function { name, args, .. } if name == "contains" && args.len() == 2 => {
                self.check_membership(&operand.with_ast(&args[0]), &operand.with_ast(&args[1]), expr)?;
            }
            _ => {}
        }
        operand.list_children().iter().try_for_each(|child| self.check_comparisons(child, expr))
    }

    fn check_membership(&self, list: &Operand<'_>, needle: &Operand<'_>, expr: &Expr) -> Result<(), String> {
        let Some(ExactJson::Array(items)) = evaluate_constant(list, expr) else { return Ok(()) };
        if get_status_task(needle).is_some() {
            items.iter().try_for_each(|item| check_status_name(item, &STATUSES))?;
        }
        // One element that can match is enough.
        let results = items.iter().map(|item| {
            check_same_type(get_non_null_type(item), self.infer_type(needle, expr))?;
            self.check_status(needle, &Comparator::Equal, item)
        });
        results.reduce(Result::or).unwrap_or(Ok(()))
    }

    fn check_status(
        &self,
        subject: &Operand<'_>,
        comparator: &Comparator,
        value: &ExactJson,
    ) -> Result<(), String> {
        let Some(id) = get_status_task(subject) else { return Ok(()) };
        if BUILTIN_NAMES.contains(&id.as_str()) && !(self.is_dependency)(&id) {
            return if id == "run" { self.check_run_status(value) } else { Ok(()) };
        }
        check_status_name(value, &STATUSES)?;
        let is_true_if_completed = (*value == "completed".into()) == (*comparator == Comparator::Equal);
        if !is_true_if_completed && (self.is_always_completed)(&id) {
            return Err(format!(
                "the status of {} is always `completed` here, since the rule `all_success` runs this task \
                 only then: set `rule` to `any_failed` or `all_done`",
                quote_name(&id)
            ));
        }
        Ok(())
    }

    /// The type that `operand` has unless it is null. `None` if it is not known at load.
    fn infer_type(&self, operand: &Operand<'_>, expr: &Expr) -> Option<&'static str> {
        let Some(path) = operand.resolve_path() else {
            return match operand.ast {
                Ast::Literal { .. } => get_non_null_type(&evaluate_constant(operand, expr)?),
                _ => None,
            };
        };
        if let Some(result) = self.resolve_fixed_type(&path) {
            return result.ok();
        }
        if let Some((name, rest)) = split_param_path(&path) {
            // A default fixes the types of its fields, but not of each position in a list.
            let default = self.scope.fixed.get(name).or(self.scope.defaults.get(name));
            let default = default.filter(|_| rest.iter().all(|step| matches!(step, Step::Field(_))))?;
            return get_non_null_type(&follow_path(default, rest)?);
        }
        match split_task_path(&path, "output") {
            Some((id, [])) => match (self.get_output_type)(id) {
                OutputType::Text => Some("string"),
                OutputType::List => Some("array"),
                OutputType::NotCaptured | OutputType::NoFlowOutput | OutputType::Unknown => None,
            },
            _ => get_status_task(operand).map(|_| "string"),
        }
    }
}

impl OutputType {
    /// Fails if the task `id`, which has this type, never has an output.
    pub fn check_exists(self, id: &str) -> Result<(), String> {
        let cause = match self {
            Self::NotCaptured => "captures no output: it needs `output: json` or `output: text`",
            Self::NoFlowOutput => "gives no output: name a task in the top-level `output` of its file",
            _ => return Ok(()),
        };
        Err(format!("{} {cause}", quote_name(id)))
    }
}

/// Splits `ID.field...` into the id and the remaining steps.
fn split_task_path<'p>(path: &'p [Step], field: &str) -> Option<(&'p str, &'p [Step])> {
    match path {
        [Step::Field(id), Step::Field(name), rest @ ..]
            if name == field && id != "params" && id != "item" =>
        {
            Some((id, rest))
        }
        _ => None,
    }
}

/// The id, if `operand` is `ID.status`.
fn get_status_task(operand: &Operand<'_>) -> Option<String> {
    let path = operand.resolve_path()?;
    split_task_path(&path, "status").filter(|(_, rest)| rest.is_empty()).map(|(id, _)| id.to_owned())
}

/// The value of `operand`, if it reads nothing from the document.
fn evaluate_constant(operand: &Operand<'_>, expr: &Expr) -> Option<ExactJson> {
    // A list such as `['a', 'b']` evaluates to null if its input is null.
    let input = operand.list_paths().is_empty().then_some(ExactJson::Bool(true))?;
    expr.interpreter.evaluate(operand.ast, &input).ok().filter(|value| *value != ExactJson::Null)
}

fn get_non_null_type(value: &ExactJson) -> Option<&'static str> {
    (*value != ExactJson::Null).then(|| get_type_name(value))
}

fn check_status_name(value: &ExactJson, statuses: &[&str]) -> Result<(), String> {
    match value {
        ExactJson::String(name) if !statuses.contains(&&**name) => Err(format!(
            "{} is not a status; {}",
            quote_name(name),
            format_suggestion(name, statuses.iter().copied())
        )),
        _ => Ok(()),
    }
}

fn check_same_type(left: Option<&str>, right: Option<&str>) -> Result<(), String> {
    match left.zip(right) {
        Some((left, right)) if left != right => Err(format!(
            "a value of type {left} is compared with one of type {right}: change the literal, the param's \
             default or the task's `output`, or convert with to_number() or to_string()"
        )),
        _ => Ok(()),
    }
}
