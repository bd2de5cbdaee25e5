//! The values of `run`, and the error of a dependency.

use std::collections::HashMap;
use std::sync::OnceLock;

use flow_core::model::ExactJson;
use flow_runtime::internal::Dependency;
use flow_runtime::{Context, TaskError, TaskReport};

use crate::run_directory::RunFolder;

/// The name and the type of each field of `run`.
pub(super) const RUN_FIELDS: [(&str, &str); 7] = [
    ("id", "string"),
    ("flow", "string"),
    ("directory", "string"),
    ("attempt", "number"),
    ("idempotency_key", "string"),
    ("status", "string"),
    ("failures", "array"),
];
/// The name and the type of each field of an element of `run.failures`.
pub(super) const FAILURE_FIELDS: [(&str, &str); 4] =
    [("task_id", "string"), ("item", "number"), ("reason", "string"), ("error", "string")];

/// The run as one attempt or condition sees it. The failures are read once.
pub(super) struct RunFields<'a> {
    ctx: &'a Context,
    failures: OnceLock<ExactJson>,
    /// By task id, without the errors of items.
    errors: OnceLock<HashMap<String, ExactJson>>,
}

impl<'a> RunFields<'a> {
    pub fn new(ctx: &'a Context) -> Self {
        Self { ctx, failures: OnceLock::new(), errors: OnceLock::new() }
    }

    pub fn get_field(&self, name: &str) -> Result<Option<ExactJson>, TaskError> {
        let ctx = self.ctx;
        let list_failures = || ctx.failures().iter().map(convert_failure).collect();
        Ok(Some(match name {
            "id" => ctx.run_id().into(),
            "flow" => ctx.get_flow_name().into(),
            "directory" => RunFolder::locate_scratch_directory(ctx)?.as_str().into(),
            "attempt" => ExactJson::Number(ctx.attempt().to_string().into()),
            "idempotency_key" => ctx.idempotency_key().as_str().into(),
            "status" => ctx.run_status().to_string().as_str().into(),
            "failures" => self.failures.get_or_init(list_failures).clone(),
            _ => return Ok(None),
        }))
    }

    /// `directory` is null in a run without a `RunFolder`.
    pub fn build_object(&self) -> ExactJson {
        let get_value = |name| self.get_field(name).ok().flatten().unwrap_or_default();
        RUN_FIELDS.iter().map(|&(name, _)| (name.to_owned(), get_value(name))).collect()
    }

    /// Null unless `dependency` failed, or was cancelled because of a failure or the run's deadline.
    pub fn get_error(&self, dependency: &Dependency<'_>) -> ExactJson {
        let index_errors = || {
            let tasks = self.ctx.failures().into_iter().filter(|failure| failure.item.is_none());
            tasks.map(|failure| (failure.task_id.clone(), describe_error(&failure))).collect()
        };
        match dependency.status() {
            "failed" | "cancelled" => {
                let errors = self.errors.get_or_init(index_errors);
                errors.get(&dependency.get_full_id()).cloned().unwrap_or_default()
            }
            "upstream_failed" => "a task that it depends on failed".into(),
            _ => ExactJson::Null,
        }
    }
}

fn convert_failure(failure: &TaskReport) -> ExactJson {
    let values = [
        failure.task_id.as_str().into(),
        failure.item.map_or_default(|index| ExactJson::Number(index.to_string().into())),
        ExactJson::from(&serde_json::json!(failure.reason)),
        describe_error(failure),
    ];
    FAILURE_FIELDS.iter().map(|(name, _)| (*name).to_owned()).zip(values).collect()
}

/// Replaces NUL, which no argument or variable can hold.
fn describe_error(failure: &TaskReport) -> ExactJson {
    match &failure.error {
        Some(error) => format!("{error:#}").replace('\0', "\u{fffd}").as_str().into(),
        None => "the run missed its deadline".into(),
    }
}
