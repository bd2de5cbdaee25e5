//! Reads a `subflow` node, which calls another file, and the top-level `output` that such a call returns.

use std::collections::BTreeSet;
use std::path::Path;

use flow_core::model::ExactJson;
use flow_runtime::internal::{self, FileCall};

use super::call_params::CallParams;
use super::context::{FileContext, LoadedFile, Signature};
use super::loader::Source;
use super::read::Located;
use super::spec::{TaskSpec, Word};
use crate::error::{format_suggestion, quote_name};
use crate::expr::{OutputType, check_near_miss};

impl<'t> FileContext<'_, 't> {
    /// The problems inside the called file are reported under its own path.
    pub fn load_call(&mut self, task: &mut TaskSpec<'t>, params: CallParams<'t>) -> Option<FileCall> {
        let CallParams { ref names, ref fixed, ref templates, is_item_params } = params;
        let path = self.read_line(task.command.as_ref()?, "the name of a file")?;
        let mut source = self.create_source(task, path.value)?;
        source.fixed_params.extend(fixed.clone());
        for (name, _) in templates {
            source.fixed_params.remove(name);
            source.dynamic_params.names.insert(name.clone());
        }
        source.dynamic_params.is_open |= is_item_params;
        // `Source::fixed_params` override everything, so those that an item may replace go into the call.
        let under_item = is_item_params.then(|| std::mem::take(&mut source.fixed_params));

        let loaded = self.report.check_result(path.offset, (self.load_subflow)(self.loader, &source))??;
        task.deadline = task.deadline.or(loaded.deadline);
        let has_rust_task = internal::has_rust_task(&loaded.file.flow);
        let read_params = params.create_reader(self.scope.clone(), loaded.known_params.names.clone());
        names.iter().for_each(|&name| self.check_param_name(name, &loaded, has_rust_task));
        self.add_call_signatures(task, &loaded);
        self.known_params.names.extend(loaded.known_params.names);
        self.known_params.is_open |= loaded.known_params.is_open;

        // A Rust task reads the params of its call, and knows nothing of its file's scope.
        let fixed_params =
            under_item.or(has_rust_task.then(|| fixed.clone())).filter(|fixed| !fixed.is_empty());
        Some(FileCall {
            flow: loaded.file.flow,
            fixed_params: fixed_params.map(|fixed| ExactJson::Object(fixed.into())),
            read_params,
            has_known_keys: !is_item_params,
        })
    }

    fn create_source(&self, task: &TaskSpec<'t>, path: &str) -> Option<Source> {
        let resolve_directory = |base: &Path| base.join(path).parent().unwrap_or(base).to_owned();
        let outer_version = self.source.version.as_deref().unwrap_or_default();
        Some(Source {
            path: self.source.path.parent().unwrap_or("".as_ref()).join(path),
            directory: resolve_directory(&self.directory),
            relative_directory: resolve_directory(&self.source.relative_directory),
            outermost_directory: self.source.outermost_directory.clone(),
            id_prefix: format!("{}{}/", self.source.id_prefix, task.id?.value),
            fixed_params: self.source.fixed_params.clone(),
            dynamic_params: self.source.dynamic_params.clone(),
            secrets: self.secrets.clone(),
            env: self.env.clone(),
            version: Some(format!("{outer_version}/{}", task.version.unwrap_or_default())),
        })
    }

    /// The fields that a Rust task reads are checked when the run starts.
    fn check_param_name(&mut self, name: Word<'t>, loaded: &LoadedFile, has_rust_task: bool) {
        let known = &loaded.known_params.names;
        let is_near_miss =
            self.report.check_result(name.offset, check_near_miss(name.value, known.iter())).is_none();
        if !is_near_miss && !has_rust_task && !loaded.known_params.is_open && !known.contains(name.value) {
            let hint = format_suggestion(name.value, known.iter().map(String::as_str));
            let name_text = quote_name(name.value);
            let message = format_args!(
                "the subflow has no param {name_text}: declare it in that file's `params`; {hint}"
            );
            self.report.add_problem(name.offset, message);
        }
    }

    fn add_call_signatures(&mut self, task: &TaskSpec<'t>, loaded: &LoadedFile) {
        let Some(call_id) = task.id.map(|id| id.value) else { return };
        for (id, signature) in &loaded.signatures {
            // The `allow_failure` of this task also covers those inside it.
            let may_allow_failure = signature.may_allow_failure || task.allow_failure == Some(true);
            self.signatures
                .insert(format!("{call_id}/{id}").into(), Signature { may_allow_failure, ..*signature });
        }
        if let Some(signature) = self.signatures.get_mut(call_id).filter(|_| task.for_each.is_none()) {
            signature.output = loaded.output_type;
        }
    }

    /// Checks the file's top-level `output`, once every task has its signature. Returns the type of that output.
    pub fn check_file_output(&mut self, output: Option<Word<'t>>) -> OutputType {
        let Some(Located { offset, value: id }) = output else { return OutputType::NoFlowOutput };
        if !self.index.tasks.contains_key(id) {
            let ids: BTreeSet<&str> = self.index.tasks.keys().copied().collect();
            let hint = format_suggestion(id, ids.iter().copied());
            self.report.add_problem(
                offset,
                format_args!("`output` names a task, and there is no {}; {hint}", quote_name(id)),
            );
        }
        let output_type = self.signatures.get(id).map_or(OutputType::Unknown, |task| task.output);
        self.report.check_result(offset, output_type.check_exists(id));
        output_type
    }
}
