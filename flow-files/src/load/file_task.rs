//! A loaded task, and what it tells change detection and the cache.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flow_core::model::glob::split_literal_prefix;
use flow_core::model::{ExactJson, KeyMaterial};
use flow_core::resume::{SourceFile, TaskPaths, TaskSource};
use flow_runtime::internal::FileCode;
use flow_runtime::{Context, TaskError};
use serde_json::Value;

use super::action::Action;
use super::file_origin::FileOrigin;
use crate::expr::{Inputs, Text};
use crate::secrets::read_secret;

pub(super) struct FileTask {
    pub origin: Arc<FileOrigin>,
    /// The same allocation as `origin`.
    pub source_file: Arc<dyn SourceFile>,
    /// `None` for a subflow, a Rust task, or an approval without a command.
    pub action: Option<Action>,
    /// The settings that the definition string omits, by name.
    pub settings: Vec<(&'static str, String)>,
    /// The variables of the runner's environment that its expressions name.
    pub variable_names: Vec<String>,
    /// `None` if the task sees every param.
    pub param_names: Option<Vec<String>>,
    pub is_cached: bool,
    pub reads: Vec<Text>,
    pub writes: Vec<Text>,
}

impl FileTask {
    fn find_scripts(&self, render_text: &dyn Fn(&Text) -> Option<String>) -> BTreeSet<String> {
        let Some(command_line) = self.action.as_ref().and_then(Action::get_command_line) else {
            return BTreeSet::new();
        };
        let is_listed = |texts: &[Text], path: &str| {
            texts.iter().any(|text| {
                text.as_plain()
                    .map_or_else(|| render_text(text).is_some_and(|own| own == path), |own| own == path)
            })
        };
        // An executable in `reads` is hashed as a file, so it needs no `stat` here.
        let is_data = |path: &str, has_script_extension: bool| {
            is_listed(&self.writes, path) || (!has_script_extension && is_listed(&self.reads, path))
        };
        command_line.find_scripts(&self.origin.roots, render_text, &is_data)
    }
}

impl FileCode for FileTask {
    async fn execute(&self, ctx: &Context) -> Result<Value, TaskError> {
        // The runtime knows the other paths before the run starts.
        for text in self.writes.iter().filter(|text| !text.needs_only_params()) {
            let inputs = Inputs::new(&self.origin.scope, ctx);
            for pattern in text.render_patterns(|expr| expr.evaluate(&inputs))? {
                // The directory stands for the matches of a glob, which only the cache expands.
                let (path, wildcards) = split_literal_prefix(&pattern);
                if wildcards.is_empty() || !self.is_cached {
                    ctx.record_write(self.origin.roots.directory.join(&*path));
                }
            }
        }
        let Some(action) = &self.action else { return Ok(Value::Null) };
        action.execute(ctx).await
    }

    /// The params, the item and the dependencies' outputs are in the key already, and with them the arguments.
    fn get_key_material(&self, ctx: &Context) -> Result<KeyMaterial, TaskError> {
        let action = self.action.as_ref().expect("only a task with an action has `cache`");
        let inputs = Inputs::new(&self.origin.scope, ctx);
        let mut material = KeyMaterial::default();
        for (texts, patterns) in [(&self.reads, &mut material.reads), (&self.writes, &mut material.writes)] {
            for text in texts {
                patterns.extend(text.render_patterns(|expr| expr.evaluate(&inputs))?);
            }
        }
        // The name of a script is stored, so it must not come from a secret.
        let render_text =
            |text: &Text| text.iter_secrets().next().is_none().then(|| text.render(&inputs).ok())?;
        material.scripts.extend(self.find_scripts(&render_text));
        for (name, text) in action.get_command_line().iter().flat_map(|line| &line.command.env) {
            material.values.push((format!("env: {name}"), text.render(&inputs)?.into()));
        }
        let mut values = BTreeMap::new();
        let texts = action.list_texts().into_iter().chain(&self.reads).chain(&self.writes);
        let filters = if let Action::Items(list) = action { &list.filters[..] } else { &[] };
        for expr in texts.flat_map(Text::iter_expressions).chain(filters) {
            expr.collect_key_values(&inputs, &mut values)?;
        }
        values.extend(inputs.iter_errors().map(|(id, error)| (format!("error: {id}"), error.to_string())));
        // The output is the absolute path, which changes when the checkout moves.
        if let Some(download) = action.get_download() {
            values.insert("save_to".to_owned(), download.resolve_path(&inputs)?.display().to_string());
        }
        material.values.extend(values.into_iter().map(|(label, value)| (label, value.into())));
        let declared = action.get_settings().secrets.iter().map(String::as_str);
        for name in
            BTreeSet::from_iter(declared.chain(action.list_texts().into_iter().flat_map(Text::iter_secrets)))
        {
            material.values.push((format!("secret: {name}"), read_secret(name)?.into()));
        }
        Ok(material)
    }
}

impl TaskSource for FileTask {
    fn get_file(&self) -> &Arc<dyn SourceFile> {
        &self.source_file
    }

    fn visit_settings(&self, visit: &mut dyn FnMut(&str, &[u8])) {
        self.settings.iter().for_each(|(name, value)| visit(name, value.as_bytes()));
        for name in &self.variable_names {
            visit(&format!("env.{name}"), format!("{:?}", std::env::var_os(name)).as_bytes());
        }
    }

    fn list_param_names(&self) -> Option<&[String]> {
        self.param_names.as_deref()
    }

    fn list_paths(&self, kind: TaskPaths, params: &ExactJson) -> Vec<String> {
        let texts = match kind {
            TaskPaths::Scripts => {
                return self.find_scripts(&|text| text.render_from_params(params)).into_iter().collect();
            }
            TaskPaths::Reads => &self.reads,
            TaskPaths::Writes => &self.writes,
        };
        texts
            .iter()
            .flat_map(|text| text.render_patterns(|expr| expr.evaluate_params(params)))
            .flatten()
            .collect()
    }
}
