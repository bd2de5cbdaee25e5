//! Reads the `extras.params` of a `subflow` node, and evaluates them for a call or one of its items.

use std::collections::BTreeSet;
use std::sync::Arc;

use flow_core::codec::params::ParamsValue;
use flow_core::model::ExactJson;
use flow_runtime::internal::ReadParams;
use flow_runtime::{Context, TaskError};

use super::read::{Lazy, Located, ReadNode, Table};
use super::settings::SettingsReader;
use super::spec::{TaskSpec, TaskType, Word};
use crate::expr::{Expr, Inputs, OPEN, ParamMap, Scope, Text, check_near_miss};
use crate::run_directory::RunFolder;
use crate::tasks::JsonTemplate;

/// The `extras.params` of a node.
#[derive(Default)]
pub(super) struct CallParams<'t> {
    pub names: Vec<Word<'t>>,
    pub fixed: ParamMap,
    pub templates: Vec<(String, JsonTemplate)>,
    /// Whether the node has `for_each` and no placeholder reads the item, which is then the params.
    pub is_item_params: bool,
}

impl<'t> SettingsReader<'_, '_, 't> {
    pub fn read_call_params(&mut self, task: &TaskSpec<'t>) -> CallParams<'t> {
        let table = self.file.read_extras(TaskType::Subflow, task).and_then(|extras| extras.params);
        let table = table.and_then(|table| Table::<Lazy<ExactJson>>::read_node(table.0, self.file.report));
        let mut params = CallParams::default();
        for (name, node) in table.map_or_default(|table| table.0) {
            params.names.push(name);
            let Some(value) = ExactJson::read_node(node.0, self.file.report) else { continue };
            if !value.to_string().contains(OPEN) {
                params.fixed.insert(name.value.to_owned(), value);
                continue;
            }
            self.hash_setting("key", name.value);
            let template = self.read_json(node.0).unwrap_or(JsonTemplate::Fixed(ExactJson::Null));
            if template.list_texts().iter().any(|text| text.iter_secrets().next().is_some()) {
                let message = "a param cannot contain a secret: name the secret in the subflow's own tasks";
                self.file.report.add_problem(node.0.offset, message);
            }
            params.templates.push((name.value.to_owned(), template));
        }
        let list = self.links.for_each.as_ref().map_or("item", |(list, _)| list);
        let reads_item = |expr: &Located<Expr>| expr.value.reads_name("item") || expr.value.reads_name(list);
        params.is_item_params = self.has_item && !self.placeholders.iter().any(reads_item);
        params
    }
}

impl CallParams<'_> {
    /// `None` if every param is fixed. `known_names` are the params that the called file declares or names.
    pub fn create_reader(&self, scope: Arc<Scope>, known_names: BTreeSet<String>) -> Option<ReadParams> {
        let is_item_params = self.is_item_params;
        if self.templates.is_empty() && !is_item_params {
            return None;
        }
        let template = JsonTemplate::Object(self.templates.clone());
        let passes_directory = template.list_texts().into_iter().any(Text::reads_run_directory);
        Some(Arc::new(move |ctx| {
            if passes_directory {
                RunFolder::create_scratch_directory(ctx)?;
            }
            let params = ParamsValue::Exact(template.render(&Inputs::new(&scope, ctx))?);
            Ok(if is_item_params {
                read_item_params(ctx, &known_names)?.overlay_on(Some(params))
            } else {
                params
            })
        }))
    }
}

fn read_item_params(ctx: &Context, known_names: &BTreeSet<String>) -> Result<ParamsValue, TaskError> {
    let (list, index) = ctx.dependencies().next().zip(ctx.item_index()).expect("an instance has an item");
    let item = list.get_item(index)?;
    let Some(fields) = item.as_object() else {
        return Err(TaskError::fatal(
            "the item is not a map, so it cannot be the params: add `extras: { params: { NAME: \"${{ item }}\" } }`",
        ));
    };
    // An item may have fields that no task reads, unless one resembles a param that would keep its default.
    for name in fields.keys().filter(|name| !known_names.contains(*name)) {
        let unset_names = known_names.iter().filter(|known| !fields.contains_key(*known));
        check_near_miss(name, unset_names).map_err(TaskError::fatal)?;
    }
    Ok(ParamsValue::Exact(item))
}
