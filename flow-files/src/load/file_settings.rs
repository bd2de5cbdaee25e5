//! Reads a file's `env`, `deadline` and `max_concurrency`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use flow_runtime::internal::RunDefaults;

use super::links::TaskTable;
use super::loader::FileVariable;
use super::read::{Located, Table};
use super::report::Report;
use super::spec::Word;
use crate::error::quote_name;
use crate::expr::{Expr, OPEN, Text};

pub(super) fn is_env_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(['=', '\0']) && !name.contains(OPEN)
}

/// Returns the `inherited` variables of the including files, overridden by those in `table`.
pub(super) fn read_file_env<'t>(
    table: Option<Table<'t, Word<'t>>>,
    inherited: &BTreeMap<String, FileVariable>,
    index: &TaskTable<'t>,
    report: &mut Report<'t>,
) -> BTreeMap<String, FileVariable> {
    let mut variables = inherited.clone();
    variables.values_mut().for_each(|variable| variable.offset = 0);
    let entries = table.map_or_default(|table| table.0);
    let own_names: BTreeSet<&str> = entries.iter().map(|(name, _)| name.value).collect();
    for (name, Located { offset, value: source }) in entries {
        if !is_env_name(name.value) {
            report.add_problem(name.offset, format!("{} cannot be a name in `env`", quote_name(name.value)));
        }
        let Some(text) = report.check_result(offset, Text::template(source)) else { continue };
        for expr in text.iter_expressions() {
            let is_task = |id: &&str| index.tasks.contains_key(id) && !["run", "env"].contains(id);
            match expr.iter_names().find(is_task) {
                Some(id) => report.add_problem(
                    offset,
                    format!(
                        "the file's `env` cannot read the task {}: set the variable on a task",
                        quote_name(id)
                    ),
                ),
                None => index.check_names(expr, offset, &BTreeSet::new(), false, report),
            }
        }
        let is_other = |other: &&str| {
            *other != name.value && (own_names.contains(other) || inherited.contains_key(*other))
        };
        if let Some(other) = text.iter_expressions().flat_map(Expr::iter_variable_names).find(is_other) {
            let hint = "repeat its value, or set this variable in `defaults.env`";
            report.add_problem(
                offset,
                format!("the file's `env` cannot read its own {}: {hint}", quote_name(other)),
            );
        }
        let text = Arc::new(text.into_file_variable());
        variables.insert(name.value.to_owned(), FileVariable { source: source.to_owned(), text, offset });
    }
    variables
}

pub(super) fn read_run_defaults(
    deadline: Option<Located<Duration>>,
    max_concurrency: Option<Located<u32>>,
    report: &mut Report<'_>,
) -> RunDefaults {
    if let Some(deadline) = deadline.filter(|deadline| deadline.value.is_zero()) {
        report
            .add_problem(deadline.offset, "no run can meet a `deadline` of zero: leave it out for no limit");
    }
    if let Some(limit) = max_concurrency.filter(|limit| limit.value == 0) {
        report.add_problem(limit.offset, "`max_concurrency` must be at least 1: leave it out for no limit");
    }
    RunDefaults {
        deadline: deadline.map(|deadline| deadline.value).filter(|deadline| !deadline.is_zero()),
        max_concurrency: max_concurrency.map(|limit| limit.value.max(1)),
    }
}
