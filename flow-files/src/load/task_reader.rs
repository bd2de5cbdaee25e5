//! Reads a task record into a `FileTask`.

use std::collections::BTreeSet;
use std::fmt::Write;

use flow_runtime::Rule;
use sha2::Digest;

use super::action::Action;
use super::call_params::CallParams;
use super::context::FileContext;
use super::file_task::FileTask;
use super::links::Links;
use super::read::Located;
use super::settings::SettingsReader;
use super::spec::{TaskSpec, TaskType, Word};
use crate::digest::format_digest;
use crate::expr::Expr;

impl<'t> FileContext<'_, 't> {
    /// Also returns the definition of a shell, HTTP or Docker task, the expression of each placeholder,
    /// and the params of a subflow.
    pub fn read_file_task(
        &mut self,
        kind: Option<TaskType>,
        task: &mut TaskSpec<'t>,
        links: &Links<'t>,
        is_finally: bool,
    ) -> (FileTask, Option<String>, Vec<Located<Expr>>, Option<CallParams<'t>>) {
        let is_cached = task.cache.is_some_and(|cache| cache.value.0.is_some());
        let action_kind = kind.filter(|kind| !matches!(kind, TaskType::Rust | TaskType::Subflow));
        let has_command = !task.is_approval_only();
        let mut reader = SettingsReader::new(self, links, task.version, task.for_each.is_some());
        let action = action_kind.filter(|_| has_command).and_then(|kind| reader.read_action(kind, task));
        let call_params = (kind == Some(TaskType::Subflow)).then(|| reader.read_call_params(task));
        let has_definition =
            action_kind.is_some() || call_params.as_ref().is_some_and(|params| !params.templates.is_empty());
        let [reads, mut writes] = [&task.reads, &task.writes]
            .map(|words| reader.read_paths(words, action_kind.is_some(), is_cached));
        writes.extend(
            action.as_ref().and_then(Action::get_download).map(|file| file.path.to_literal_pattern()),
        );
        let listed_params = task.params.as_deref().unwrap_or_default();
        let (mut file_task, digest, placeholders) = reader.build_file_task(action, &[], listed_params);

        if let Some((settings, command)) = file_task.action.as_mut().and_then(Action::get_process_settings) {
            file_task.param_names.take_if(|_| !is_cached && task.params.is_none());
            settings.param_names = file_task.param_names.clone();
            // A cache key would not cover `run`, and a copy for each item would take quadratic time.
            let handles_failures = is_finally || links.rule == Some(Rule::AnyFailed);
            command.has_run_input = handles_failures && !is_cached && task.for_each.is_none();
        }
        (
            FileTask { is_cached, reads, writes, ..file_task },
            has_definition.then_some(digest),
            placeholders,
            call_params,
        )
    }
}

impl SettingsReader<'_, '_, '_> {
    /// Returns a task without `cache` or paths, its definition, and the expression of each placeholder.
    pub fn build_file_task(
        mut self,
        action: Option<Action>,
        filters: &[Located<Expr>],
        listed_params: &[Word<'_>],
    ) -> (FileTask, String, Vec<Located<Expr>>) {
        let conditions = self.links.conditions.iter().chain(filters).map(|expr| &expr.value);
        let (file_env, variable_names) = self.resolve_variables(conditions.clone());
        let Self { file, links, placeholders, definition, number_texts, .. } = self;
        let expressions = placeholders.iter().map(|expr| &expr.value).chain(conditions);
        let settings = [("when", links.condition_label.clone()), ("body", number_texts), ("env", file_env)];
        let file_task = FileTask {
            origin: file.origin.clone(),
            source_file: file.origin.clone(),
            action,
            settings: settings.into_iter().filter(|(_, value)| !value.is_empty()).collect(),
            variable_names,
            param_names: file.collect_param_names(expressions, listed_params),
            is_cached: false,
            reads: Vec::new(),
            writes: Vec::new(),
        };
        (file_task, format_digest(file.inherited_definition.clone().chain_update(definition)), placeholders)
    }

    /// Resolves each `env.NAME`. Returns the source of the file's variables among those, and the names of the
    /// runner's variables other than secrets, whose digests must not be stored.
    fn resolve_variables<'e>(&mut self, conditions: impl Iterator<Item = &'e Expr>) -> (String, Vec<String>) {
        let mut sources = String::new();
        let mut runner_names = BTreeSet::new();
        let mut file_names = BTreeSet::new();
        let mut visit_expression = |expr: &Expr| {
            for name in expr.iter_variable_names().filter(|_| !self.links.readable.contains("env")) {
                let is_in_file = !expr.is_in_file_env && self.file.env.contains_key(name);
                if is_in_file { &mut file_names } else { &mut runner_names }.insert(name.to_owned());
            }
        };
        self.placeholders.iter().for_each(|expr| visit_expression(&expr.value));
        conditions.for_each(visit_expression);
        for name in file_names {
            let variable = self.file.env[&name].clone();
            _ = writeln!(sources, "{name} {} {}", variable.source.len(), variable.source);
            runner_names.extend(
                variable.text.iter_expressions().flat_map(Expr::iter_variable_names).map(str::to_owned),
            );
            self.add_placeholders(&variable);
        }
        (sources, runner_names.into_iter().filter(|name| !self.file.loader.secrets.contains(name)).collect())
    }
}
