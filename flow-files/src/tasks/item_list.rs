//! The task that computes the list of a `for_each` from an expression, a literal list or a filter.

use flow_core::model::ExactJson;
use flow_runtime::{Context, TaskError};
use serde_json::Value;

use super::attempt::TaskSettings;
use super::http::JsonTemplate;
use crate::expr::{Expr, Inputs, Text};
use crate::run_directory::RunFolder;

pub(crate) struct ItemList {
    pub settings: TaskSettings,
    pub source: JsonTemplate,
    /// The source as the file spells it, for errors.
    pub label: String,
    /// The conditions that name `item`.
    pub filters: Vec<Expr>,
}

impl ItemList {
    pub fn list_texts(&self) -> Vec<&Text> {
        self.source.list_texts()
    }

    pub fn compute_items(&self, ctx: &Context) -> Result<Value, TaskError> {
        let mut inputs = Inputs::new(&self.settings.scope, ctx);
        if self.list_texts().into_iter().any(Text::reads_run_directory) {
            RunFolder::create_scratch_directory(ctx)?;
        }
        let ExactJson::Array(items) = self.source.render(&inputs)? else {
            return Err(TaskError::fatal(format!(
                "`for_each` needs a list, and `{}` is not one",
                self.label
            )));
        };
        let mut selected = Vec::new();
        'items: for (index, item) in items.iter().enumerate() {
            inputs.item = Some(item.clone());
            for filter in &self.filters {
                let add_index = |error| TaskError::fatal(format!("for the item at index {index}, {error:#}"));
                if !filter.evaluate_condition(&inputs).map_err(add_index)? {
                    continue 'items;
                }
            }
            selected.push(item.clone());
        }
        Ok(ctx.register_exact_output(ExactJson::Array(selected.into())))
    }
}
