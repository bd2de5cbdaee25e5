//! Checks a file's params: at load against the files that include it, and before a run against its values.

use std::collections::BTreeMap;
use std::sync::Arc;

use flow_core::model::{ExactJson, ParamCheck};
use flow_runtime::{FlowBuilder, internal};

use super::context::FileContext;
use super::spec::Word;
use super::tree::Node;
use crate::expr::{Expr, check_near_miss, check_param_type};

impl FileContext<'_, '_> {
    /// Registers the check that the run's params have the types of this file's defaults.
    pub fn add_type_check(&self, flow: &mut FlowBuilder) {
        if self.scope.defaults.is_empty() {
            return;
        }
        let scope = self.scope.clone();
        let path = self.source.path.display().to_string();
        internal::add_param_check(
            flow,
            ParamCheck::Types(Arc::new(move |run_params| {
                let params = scope.merge_params(run_params);
                let mut defaults = scope.defaults.iter();
                defaults
                    .try_for_each(|(name, default)| check_param_type(name, default, &params[name]))
                    .map_err(|message| format!("{path}: {message}"))
            })),
        );
    }

    /// The sorted params that `expressions` name or `listed` has. `None` if an expression may read any.
    pub fn collect_param_names<'e>(
        &mut self,
        expressions: impl Iterator<Item = &'e Expr>,
        listed: &[Word<'_>],
    ) -> Option<Vec<String>> {
        for name in listed {
            self.report.forbid_placeholders(name.offset, name.value, "`params`");
            let declared = self.default_params.as_object().into_iter().flat_map(BTreeMap::keys);
            self.report.check_result(name.offset, check_near_miss(name.value, declared));
        }
        let named = expressions.flat_map(Expr::iter_param_names).map(|name| name.map(str::to_owned));
        let names: Vec<_> = named.chain(listed.iter().map(|name| Some(name.value.to_owned()))).collect();
        if self.source.version.is_some() {
            self.known_params.names.extend(names.iter().flatten().cloned());
            self.known_params.is_open |= names.contains(&None);
        }
        let mut names: Vec<String> = names.into_iter().collect::<Option<_>>()?;
        names.sort_unstable();
        names.dedup();
        Some(names)
    }

    /// In a subflow, compares the defaults in `declarations` with the values that replace them.
    pub fn check_inherited_params(&mut self, declarations: &Node) {
        let run_defaults = &self.loader.run_defaults;
        for (name, default) in &self.scope.defaults {
            // A null default of the outermost file is replaced when the run starts.
            let (value, origin) = match (self.scope.fixed.get(name), run_defaults.get(name)) {
                _ if self.source.is_dynamic_param(name) => continue,
                (Some(value), _) => (value, "the `extras.params` of the task that includes this file"),
                (None, Some(value)) if *value != ExactJson::Null => (value, "the outermost file's `params`"),
                _ => continue,
            };
            if let Err(message) = check_param_type(name, default, value) {
                let offset = declarations.get_field(name).unwrap_or(declarations).offset;
                self.report.add_problem(offset, format!("{message}, as in {origin}"));
            }
        }
    }
}
