//! Gives a task the conditions that its file states.

use flow_core::model::ExactJson;
use flow_runtime::{TaskBuilder, TaskError, input};

use super::context::FileContext;
use super::read::Located;
use crate::expr::{Expr, Inputs};

impl FileContext<'_, '_> {
    /// `label` is the text that diagrams show.
    pub fn add_conditions<'b>(
        &self,
        builder: TaskBuilder<'b>,
        conditions: Vec<Located<Expr>>,
        label: String,
    ) -> TaskBuilder<'b> {
        if conditions.is_empty() {
            return builder;
        }
        let scope = self.scope.clone();
        builder.condition_label(label).when(
            (input::context(), input::params::<ExactJson>()),
            move |(ctx, _)| {
                let inputs = Inputs::new(&scope, ctx);
                for condition in &conditions {
                    if !condition.value.evaluate_condition(&inputs)? {
                        return Ok(false);
                    }
                }
                Ok::<_, TaskError>(true)
            },
        )
    }
}
