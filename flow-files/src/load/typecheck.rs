//! Checks expressions and `for_each` against the tasks that they read, once all of a file's tasks are known.

use flow_runtime::{FlowBuilder, internal};

use super::context::{FileContext, Signature, TaskReads};
use super::read::Located;
use super::spec::{TaskSpec, TaskType};
use crate::error::quote_name;
use crate::expr::{BUILTIN_NAMES, Expr, OutputType, TypeChecker, build_param_check};
use crate::tasks::Output;

impl Signature {
    pub fn from_spec(kind: Option<TaskType>, task: &TaskSpec<'_>) -> Self {
        let output = match (kind, task.output) {
            _ if task.for_each.is_some() => OutputType::List,
            (Some(TaskType::Http), _) if task.node.find_extra("save_to").is_some() => OutputType::Text,
            (_, Some(Output::Text)) => OutputType::Text,
            // An `output` that is not valid has been reported.
            (Some(TaskType::Shell | TaskType::Docker), _) if task.node.get_field("output").is_none() => {
                OutputType::NotCaptured
            }
            _ => OutputType::Unknown,
        };
        // A Rust task may have the option in its attribute.
        Self { output, may_allow_failure: task.allow_failure.unwrap_or(kind == Some(TaskType::Rust)) }
    }
}

impl<'t> FileContext<'_, 't> {
    /// Registers the checks of the next task that is added to `flow`.
    pub fn add_reads(&mut self, flow: &mut FlowBuilder, reads: TaskReads<'t>) {
        for (expressions, is_condition) in [(&reads.conditions, true), (&reads.placeholders, false)] {
            // The runtime assumes that a condition without a check may be false.
            let is_static = |expr: &&Expr| !self.source.reads_dynamic_param(expr);
            let expressions = expressions.iter().map(|expr| &expr.value);
            if expressions.len() > 0 && (!is_condition || expressions.clone().all(|expr| is_static(&expr))) {
                let expressions = expressions.filter(is_static);
                let check = build_param_check(self.scope.clone(), expressions, is_condition);
                check.into_iter().for_each(|check| internal::add_param_check(flow, check));
            }
        }
        if reads.for_each.is_some() || !reads.conditions.is_empty() || !reads.placeholders.is_empty() {
            self.reads.push(reads);
        }
    }

    pub fn check_reads(&mut self, reads: &TaskReads<'t>) {
        let get_output_type =
            |id: &str| self.signatures.get(id).map_or(OutputType::Unknown, |task| task.output);
        if let Some(Located { offset, value: id }) = reads.for_each {
            let output_type = get_output_type(id);
            self.report.check_result(offset, output_type.check_exists(id));
            if output_type == OutputType::Text {
                let cause = format!("`for_each` needs a list, and the output of {} is text", quote_name(id));
                self.report.add_problem(offset, format!("{cause}: give it `output: json`"));
            }
        }
        for (expressions, is_condition) in [(&reads.conditions, true), (&reads.placeholders, false)] {
            // In a placeholder, the output of the `for_each` list is one item.
            let item_source = reads.for_each.filter(|_| !is_condition).map(|list| list.value);
            let checker = TypeChecker {
                scope: &self.scope,
                get_output_type: &|id| {
                    if item_source == Some(id) { OutputType::Unknown } else { get_output_type(id) }
                },
                is_always_completed: &|id| {
                    is_condition
                        && reads.requires_success
                        && self.signatures.get(id).is_some_and(|task| !task.may_allow_failure)
                },
                run_defaults: &self.loader.run_defaults,
                is_dependency: &|id| match BUILTIN_NAMES.contains(&id) {
                    true => reads.shadowed_names.contains(&id),
                    false => id != "params" && self.signatures.contains_key(id),
                },
                may_be_finally: reads.is_finally || self.source.version.is_some(),
            };
            for list in reads.list.iter().filter(|_| !is_condition) {
                self.report.check_result(list.offset, checker.check_list(&list.value));
            }
            for Located { offset, value: expr } in expressions {
                self.report.check_result(*offset, checker.check_expression(expr, is_condition));
            }
        }
    }
}
