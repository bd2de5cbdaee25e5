//! The document that expressions read, and that a process finds in `$FLOW_INPUT`.
//!
//! An expression loads only the paths that it names.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use flow_core::model::ExactJson;
use flow_runtime::internal::Dependency;
use flow_runtime::{Context, TaskError};

use super::interpreter::get_element;
use super::run_fields::RunFields;
use crate::error::quote_name;

pub(crate) type ParamMap = BTreeMap<String, ExactJson>;

/// The value of an entry of a file's `env`.
pub(crate) trait Variable: Debug + Send + Sync {
    fn render_value(&self, inputs: &Inputs<'_>) -> Result<String, TaskError>;
}

/// The params and variables that the tasks of one file share.
#[derive(Debug, Default)]
pub(crate) struct Scope {
    /// The file's defaults, which the run's params override.
    pub defaults: ParamMap,
    /// The `extras.params` of the including subflow task, which override both.
    pub fixed: ParamMap,
    /// The outermost file's defaults, if the caller got them as `serde_json::Value`s, which cannot spell
    /// `1.10`. A param of the run that equals such a `Value` stands for the default as it was written.
    pub exported_defaults: Arc<OnceLock<ParamMap>>,
    /// The file's `env`, which takes precedence over the runner's environment.
    pub variables: BTreeMap<String, Arc<dyn Variable>>,
}

impl Scope {
    /// The params that this file's tasks see in a run that was given `run_params`.
    pub fn merge_params(&self, run_params: &ExactJson) -> ParamMap {
        self.list_layers(&self.restore_defaults(run_params)).flat_map(Clone::clone).collect()
    }

    /// Replaces each value in `run_params` that stands for one of `exported_defaults`.
    fn restore_defaults(&self, run_params: &ExactJson) -> ExactJson {
        let Some((fields, defaults)) = run_params.as_object().zip(self.exported_defaults.get()) else {
            return run_params.clone();
        };
        let restore_default = |(name, value): (&String, &ExactJson)| {
            let default = defaults.get(name).filter(|default| ExactJson::from(&default.to_value()) == *value);
            (name.clone(), default.unwrap_or(value).clone())
        };
        fields.iter().map(restore_default).collect()
    }

    /// A later layer overrides an earlier one.
    fn list_layers<'a>(&'a self, run_params: &'a ExactJson) -> impl DoubleEndedIterator<Item = &'a ParamMap> {
        [Some(&self.defaults), run_params.as_object(), Some(&self.fixed)].into_iter().flatten()
    }
}

/// One segment of a path in the document.
#[derive(Clone, Debug)]
pub(crate) enum Step {
    Field(String),
    /// A negative index counts from the end.
    Index(i32),
}

pub(super) fn follow_path(root: &ExactJson, path: &[Step]) -> Option<ExactJson> {
    let found = path.iter().try_fold(root, |value, step| match step {
        Step::Field(name) => value.as_object()?.get(name),
        Step::Index(index) => get_element(value, *index),
    });
    found.cloned()
}

/// The document of one attempt or condition, loaded lazily.
pub(crate) struct Inputs<'a> {
    scope: &'a Scope,
    ctx: &'a Context,
    run_params: OnceLock<Result<ExactJson, TaskError>>,
    parents: BTreeMap<&'a str, Parent<'a>>,
    /// The id of the dependency that produced the list, in an attempt of a `for_each` task.
    list: Option<&'a str>,
    /// The item that a filter tests.
    pub item: Option<ExactJson>,
    run: RunFields<'a>,
}

struct Parent<'a> {
    dependency: Dependency<'a>,
    output: OnceLock<Result<ExactJson, TaskError>>,
}

impl<'a> Inputs<'a> {
    pub fn new(scope: &'a Scope, ctx: &'a Context) -> Self {
        let parent =
            |dependency: Dependency<'a>| (dependency.id(), Parent { dependency, output: OnceLock::new() });
        let list = ctx.item_index().and(ctx.dependencies().next()).map(|list| list.id());
        Self {
            scope,
            ctx,
            run_params: OnceLock::new(),
            parents: ctx.dependencies().map(parent).collect(),
            list,
            item: None,
            run: RunFields::new(ctx),
        }
    }

    pub fn get_context(&self) -> &'a Context {
        self.ctx
    }

    pub fn has_dependency(&self, id: &str) -> bool {
        self.parents.contains_key(id)
    }

    /// The id and the error of each dependency that has one.
    pub fn iter_errors(&self) -> impl Iterator<Item = (&str, ExactJson)> {
        let errors = self.parents.iter().map(|(id, parent)| (*id, self.run.get_error(&parent.dependency)));
        errors.filter(|(_, error)| *error != ExactJson::Null)
    }

    /// The value of `env.NAME`. With `skips_file_env`, only the runner's environment is searched.
    pub(super) fn get_variable(&self, name: &str, skips_file_env: bool) -> Result<Option<String>, TaskError> {
        if let Some(variable) = self.scope.variables.get(name).filter(|_| !skips_file_env) {
            return variable.render_value(self).map(Some);
        }
        let reject =
            |_| TaskError::fatal(format!("the environment variable {} is not UTF-8", quote_name(name)));
        std::env::var_os(name).map(|value| value.into_string().map_err(reject)).transpose()
    }

    /// The document without `run` and `env`, and with only the root names that `is_selected` accepts.
    pub fn select_fields(&self, is_selected: impl Fn(&str) -> bool) -> Result<ExactJson, TaskError> {
        let names = self.parents.keys().copied().chain(["item", "params"]).filter(|name| is_selected(name));
        let mut root = BTreeMap::new();
        for name in names {
            root.extend(self.get_root_field(name, false)?.map(|value| (name.to_owned(), value)));
        }
        Ok(ExactJson::Object(root.into()))
    }

    /// The content of `$FLOW_INPUT`, with only the params in `param_names` unless that is `None`.
    pub fn build_document(
        &self,
        param_names: Option<&[String]>,
        has_run: bool,
    ) -> Result<ExactJson, TaskError> {
        let document = self.select_params(param_names)?;
        let Some(fields) = document.as_object().filter(|_| has_run) else { return Ok(document) };
        Ok([("run".to_owned(), self.run.build_object())].into_iter().chain(fields.clone()).collect())
    }

    fn select_params(&self, param_names: Option<&[String]>) -> Result<ExactJson, TaskError> {
        let Some(names) = param_names else { return self.select_fields(|_| true) };
        let mut params = BTreeMap::new();
        for name in names {
            let path = ["params", name].map(|field| Step::Field(field.to_owned()));
            params.extend(self.find_value(&path)?.map(|value| (name.clone(), value)));
        }
        let others = self.select_fields(|name| name != "params")?;
        let fields = others.as_object().into_iter().flat_map(Clone::clone);
        Ok(fields.chain([("params".to_owned(), ExactJson::Object(params.into()))]).collect())
    }

    /// Returns the value at `path`, if any.
    pub fn find_value(&self, path: &[Step]) -> Result<Option<ExactJson>, TaskError> {
        let (value, rest) = match path {
            [Step::Field(root), Step::Field(name), rest @ ..] if root == "params" => {
                let layers = self.scope.list_layers(self.get_run_params()?);
                (layers.rev().find_map(|layer| layer.get(name)).cloned(), rest)
            }
            [Step::Field(root), Step::Field(name), rest @ ..]
                if root == "run" && !self.has_dependency(root) =>
            {
                (self.run.get_field(name)?, rest)
            }
            [Step::Field(name), rest @ ..] => (self.get_root_field(name, true)?, rest),
            _ => (Some(self.select_fields(|_| true)?), path),
        };
        Ok(value.and_then(|value| follow_path(&value, rest)))
    }

    /// A dependency without an error has that field only with `has_null_error`.
    fn get_root_field(&self, name: &str, has_null_error: bool) -> Result<Option<ExactJson>, TaskError> {
        Ok(Some(match (name, self.list, self.parents.get(name)) {
            ("params", ..) => match self.get_run_params()? {
                ExactJson::Object(_) | ExactJson::Null => {
                    self.scope.list_layers(self.get_run_params()?).flat_map(Clone::clone).collect()
                }
                other => other.clone(),
            },
            ("item", ..) if let Some(item) = &self.item => item.clone(),
            ("item", Some(list), _) => self.get_output(&self.parents[list])?,
            (.., Some(parent)) => {
                let fields =
                    [("status", parent.dependency.status().into()), ("output", self.get_output(parent)?)];
                let error = self.run.get_error(&parent.dependency);
                let error = (has_null_error || error != ExactJson::Null).then_some(("error", error));
                fields.into_iter().chain(error).map(|(key, value)| (key.to_owned(), value)).collect()
            }
            ("run", ..) => self.run.build_object(),
            _ => return Ok(None),
        }))
    }

    /// An attempt sees only its own item of the list.
    fn get_output(&self, parent: &Parent<'a>) -> Result<ExactJson, TaskError> {
        let Parent { dependency, output } = parent;
        let read = || match self.ctx.item_index().filter(|_| self.list == Some(dependency.id())) {
            Some(index) => dependency.get_item(index),
            None => dependency.get_output(),
        };
        output.get_or_init(read).clone()
    }

    fn get_run_params(&self) -> Result<&ExactJson, TaskError> {
        let read = || {
            let given = self.ctx.params::<ExactJson>()?;
            let restored = self.scope.restore_defaults(&given);
            Ok(if restored != *given && self.ctx.has_exact_params() { (*given).clone() } else { restored })
        };
        self.run_params.get_or_init(read).as_ref().map_err(TaskError::clone)
    }
}
