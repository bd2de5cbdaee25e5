//! The types of `run`, `env` and a dependency's `error`, for the checks at load.

use super::inputs::Step;
use super::run_fields::{FAILURE_FIELDS, RUN_FIELDS};
use crate::error::{format_suggestion, quote_name};

/// The root names that a dependency with the same id shadows.
pub(crate) const BUILTIN_NAMES: [&str; 2] = ["run", "env"];
pub(super) const RUN_STATUSES: [&str; 4] = ["completed", "failed", "cancelled", "running"];
const DEPENDENCY_FIELDS: [(&str, &str); 3] = [("status", "string"), ("output", ""), ("error", "string")];

/// The type of the value at `steps` in `root`, which is one of `BUILTIN_NAMES`.
pub(super) fn resolve_builtin_type(root: &str, steps: &[Step]) -> Result<&'static str, String> {
    match (root, steps) {
        ("env", [Step::Field(name), rest @ ..]) => check_scalar(&format!("env.{name}"), "string", rest),
        ("env", _) => Err("an expression cannot list `env`: name one variable, as in `env.HOME`".to_owned()),
        (_, [Step::Field(name), rest @ ..]) if name == "failures" => match rest {
            [] => Ok("array"),
            [Step::Index(_), rest @ ..] => resolve_field("run.failures[]", &FAILURE_FIELDS, rest),
            _ => Err("`run.failures` is a list: write `run.failures[0]` or `run.failures[*]`".to_owned()),
        },
        _ => resolve_field("run", &RUN_FIELDS, steps),
    }
}

/// The type of the value at `steps` in the dependency `id`. `steps` does not begin with `output`.
pub(super) fn resolve_dependency_type(id: &str, steps: &[Step]) -> Result<&'static str, String> {
    resolve_field(id, &DEPENDENCY_FIELDS, steps)
}

fn resolve_field(
    owner: &str,
    fields: &[(&'static str, &'static str)],
    steps: &[Step],
) -> Result<&'static str, String> {
    let (name, rest) = match steps {
        [] => return Ok("object"),
        [Step::Field(name), rest @ ..] => (name, rest),
        [Step::Index(_), ..] => return Err(format!("{} is not a list", quote_name(owner))),
    };
    let Some((_, type_name)) = fields.iter().find(|(field, _)| field == name) else {
        let hint = format_suggestion(name, fields.iter().map(|(field, _)| *field));
        return Err(format!("{} has no field {}; {hint}", quote_name(owner), quote_name(name)));
    };
    check_scalar(&format!("{owner}.{name}"), type_name, rest)
}

fn check_scalar(name: &str, type_name: &'static str, rest: &[Step]) -> Result<&'static str, String> {
    if rest.is_empty() {
        return Ok(type_name);
    }
    Err(format!("{} is a {type_name}, which has no fields or items", quote_name(name)))
}
