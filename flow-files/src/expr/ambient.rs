//! Which parts of `run` and `env` an expression reads.

use std::collections::BTreeMap;

use flow_core::model::TaskError;

use super::expression::Expr;
use super::inputs::{Inputs, Step};

impl Expr {
    /// Whether the expression may read this field of `run`, unless a dependency has that id.
    pub fn reads_run_field(&self, field: &str) -> bool {
        self.paths.iter().any(|path| match &path[..] {
            [Step::Field(root)] => root == "run",
            [Step::Field(root), Step::Field(name), ..] => root == "run" && name == field,
            _ => false,
        })
    }

    /// Whether the value may contain the error of a task.
    pub fn reads_errors(&self) -> bool {
        let is_error = |path: &Vec<Step>| matches!(&path[..], [_, Step::Field(name)] if name == "error");
        self.reads_run_field("failures") || self.paths.iter().any(is_error)
    }

    /// Adds what the expression reads from `run` and `env` to the values of a cache key.
    pub fn collect_key_values(
        &self,
        inputs: &Inputs<'_>,
        values: &mut BTreeMap<String, String>,
    ) -> Result<(), TaskError> {
        for name in self.iter_variable_names().filter(|_| !inputs.has_dependency("env")) {
            let value = inputs.get_variable(name, self.is_in_file_env)?;
            values.entry(format!("env.{name}")).or_default().push_str(&format!("{value:?}"));
        }
        let is_used = |field: &&str| !inputs.has_dependency("run") && self.reads_run_field(field);
        // These identify the run, so their entry is never a hit in another run.
        for field in ["id", "directory", "attempt", "idempotency_key"].into_iter().filter(is_used) {
            let ctx = inputs.get_context();
            values.insert(format!("run.{field}"), format!("{} {}", ctx.trace_id(), ctx.idempotency_key()));
        }
        for field in ["status", "failures"].into_iter().filter(is_used) {
            let value = inputs.find_value(&["run", field].map(|name| Step::Field(name.to_owned())))?;
            values.insert(format!("run.{field}"), value.unwrap_or_default().to_string());
        }
        Ok(())
    }
}
