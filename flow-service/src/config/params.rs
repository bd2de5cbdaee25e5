//! Converts param arguments into values.

use std::collections::BTreeMap;
use std::sync::Arc;

use flow_core::model::{ExactJson, suggest_name};
use flow_runtime::{Flow, internal};
use serde_json::Value;

use super::settings::FileParam;
use super::source::FlowSource;
use crate::error::{Result, ServiceError};

pub type ParamMap = BTreeMap<String, ExactJson>;

/// The JSON nesting limit, beyond which params cannot be stored.
const MAX_PATH_LENGTH: usize = 127;

pub struct ParamParser<'a> {
    pub flow: &'a Flow,
    pub source: &'a FlowSource,
    /// `None` for a Rust flow.
    pub defaults: Option<&'a ParamMap>,
    /// The params of the run that is being resumed.
    pub stored_params: &'a Value,
}

impl ParamParser<'_> {
    /// A file's defaults with `file_params` and then `arguments` applied. For a Rust flow, only the params that
    /// those set.
    pub fn apply_arguments(
        &self,
        file_params: &[FileParam],
        arguments: &[(String, String)],
        warnings: &mut Vec<String>,
    ) -> Result<ParamMap> {
        let mut declared = self.flow.param_names().unwrap_or_default();
        declared.extend(self.defaults.into_iter().flat_map(BTreeMap::keys).map(String::as_str));
        let mut params = self.defaults.cloned().unwrap_or_default();
        let file_params: BTreeMap<&str, &FileParam> =
            file_params.iter().map(|param| (&*param.name, param)).collect();
        for param in file_params.values() {
            let value = param
                .json
                .parse()
                .map_err(|error| ServiceError::InvalidRecord(serde::de::Error::custom(error)))?;
            let checked = self.find_default(&[&param.name], &declared, warnings);
            checked.map_err(|error| error.add_location(&param.location))?;
            params.insert(param.name.clone(), value);
        }
        let mut assignments: Vec<(Vec<&str>, &str)> = Vec::new();
        for (name, text) in arguments {
            let is_whole_name = declared.contains(&name.as_str()) || self.stored_params.get(name).is_some();
            let path =
                if is_whole_name { vec![name.as_str()] } else { name.splitn(MAX_PATH_LENGTH, '.').collect() };
            assignments.push((path, text));
        }
        // A field overrides the object that contains it, in whichever order they were given.
        assignments.sort_by_key(|(path, _)| path.len());
        for (path, text) in &assignments {
            let default = self.find_default(path, &declared, warnings)?;
            if let (None, Some(stored)) = (self.defaults, self.stored_params.get(path[0])) {
                params.entry(path[0].to_owned()).or_insert_with(|| stored.into());
            }
            let value = self.parse_value(&params, path, text, default)?;
            params.insert(path[0].to_owned(), value);
        }
        for (path, _) in &assignments {
            internal::check_exact_param(self.flow, path[0], &params[path[0]])?;
        }
        for (&name, param) in &file_params {
            let checked = internal::check_exact_param(self.flow, name, &params[name]);
            checked.map_err(|error| ServiceError::from(error).add_location(&param.location))?;
        }
        Ok(params)
    }

    /// Also checks each name in `path`, since a misspelt one would leave the default in effect.
    fn find_default(
        &self,
        path: &[&str],
        declared: &[&str],
        warnings: &mut Vec<String>,
    ) -> Result<Option<&ExactJson>> {
        let mut fields = self.defaults;
        let mut names = declared.to_vec();
        let mut stored = self.stored_params;
        let mut default = None;
        for (index, &name) in path.iter().enumerate() {
            // A stored name may since have been renamed, and no flag removes it. A subflow that declares
            // the name with a typed default rejects null.
            let is_known = names.contains(&name)
                || stored.get(name).is_some()
                || index == 0 && internal::check_exact_param(self.flow, name, &ExactJson::Null).is_err();
            if !is_known && !names.is_empty() {
                let suggestion = suggest_name(name, names).map(str::to_owned);
                // A Rust task can read any param through its `Context`, without declaring it.
                let is_refused = suggestion.is_some() || fields.is_some_and(|fields| !fields.is_empty());
                let name = path[..=index].join(".");
                let error = ServiceError::UnknownParam { flow: self.source.to_string(), name, suggestion };
                if is_refused {
                    return Err(error);
                }
                warnings.push(error.to_string());
            }
            stored = &stored[name];
            default = fields.and_then(|fields| fields.get(name));
            fields = default.and_then(ExactJson::as_object);
            names = fields.into_iter().flat_map(BTreeMap::keys).map(String::as_str).collect();
        }
        Ok(default)
    }

    /// The new value of the param `path[0]`, with the first interpretation of `text` that the flow
    /// accepts: `20270101` is text to a `String`. If it accepts none, the result has the first.
    fn parse_value(
        &self,
        params: &ParamMap,
        path: &[&str],
        text: &str,
        default: Option<&ExactJson>,
    ) -> Result<ExactJson> {
        let is_text = matches!(default, Some(ExactJson::String(_)));
        let exact = text.parse().ok().filter(|_| !is_text);
        // An `f64` field takes the nearest value to a number with more digits than it holds.
        let rounded =
            serde_json::from_str::<Value>(text).ok().filter(|_| !is_text).map(|value| (&value).into());
        let candidates = [exact, Some(text.into()), rounded].into_iter().flatten();
        let candidates = candidates.map(|value| set_field(params.get(path[0]), &path[1..], value));
        let candidates: Vec<ExactJson> =
            candidates.collect::<Option<_>>().ok_or_else(|| ServiceError::ParentNotObject(path.join(".")))?;
        let accepted =
            candidates.iter().find(|value| internal::check_exact_param(self.flow, path[0], value).is_ok());
        Ok(accepted.unwrap_or(&candidates[0]).clone())
    }
}

/// A copy of `parent` with `value` at `path`. `None` if `path` leads through a value that has no fields.
fn set_field(parent: Option<&ExactJson>, path: &[&str], value: ExactJson) -> Option<ExactJson> {
    let Some((&name, rest)) = path.split_first() else { return Some(value) };
    let mut fields = match parent {
        None | Some(ExactJson::Null) => ParamMap::new(),
        Some(parent) => parent.as_object()?.clone(),
    };
    fields.insert(name.to_owned(), set_field(fields.get(name), rest, value)?);
    Some(ExactJson::Object(Arc::new(fields)))
}
