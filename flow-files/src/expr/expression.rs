//! Compiles and evaluates one expression.

use std::collections::BTreeMap;
use std::fmt;

use flow_core::model::{ExactJson, TaskError};
use jmespath::ast::Ast;

use super::inputs::{Inputs, Step, follow_path};
use super::interpreter::{Interpreter, describe_value};
use super::{analyzer, compare};
use crate::error::quote_name;

pub(super) const MAX_BYTES: usize = 4096;
/// Parsing and evaluation recurse at most once per operator.
const MAX_OPERATORS: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub(super) source: String,
    /// Reads only the fields `0`, `1` and so on, which are indexes into `paths`. So the cost of an
    /// evaluation does not depend on the size of the rest of the document.
    pub(super) ast: Ast,
    pub(super) paths: Vec<Vec<Step>>,
    pub(super) interpreter: Interpreter,
    /// In a value of a file's `env`, `env.NAME` is always the runner's variable.
    pub is_in_file_env: bool,
}

impl Expr {
    pub fn compile(source: &str, is_condition: bool) -> Result<Self, String> {
        let source = source.trim();
        let operators = source.bytes().filter(|byte| b"([{!&|.*<>=".contains(byte)).count();
        if source.len() > MAX_BYTES || operators > MAX_OPERATORS {
            let limit = format!("{MAX_BYTES} bytes and {MAX_OPERATORS} operators");
            return Err(format!("the expression is over the limit of {limit}"));
        }
        let mut ast = parse_expression(source)?;
        let paths = analyzer::extract_paths(&mut ast)?;
        let interpreter = Interpreter::new(source, is_condition)?;
        Ok(Self { source: source.to_owned(), ast, paths, interpreter, is_in_file_env: false })
    }

    /// The root fields that the expression reads.
    pub fn iter_names(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().filter_map(|path| match path.first()? {
            Step::Field(name) => Some(name.as_str()),
            Step::Index(_) => None,
        })
    }

    /// Whether the expression may read the root field `name`.
    pub fn reads_name(&self, name: &str) -> bool {
        self.paths.iter().any(Vec::is_empty) || self.iter_names().any(|own| own == name)
    }

    /// The top-level params that the expression reads. An item is `None` if that may be any param.
    pub fn iter_param_names(&self) -> impl Iterator<Item = Option<&str>> {
        self.paths.iter().filter_map(|path| match &path[..] {
            [Step::Field(root), Step::Field(name), ..] if root == "params" => Some(Some(name.as_str())),
            [Step::Field(root), ..] if root != "params" => None,
            _ => Some(None),
        })
    }

    /// The names that follow `env.`, which are variables unless a dependency has that id.
    pub fn iter_variable_names(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().filter_map(|path| get_variable_name(path))
    }

    pub fn needs_only_params(&self) -> bool {
        self.paths.iter().all(|path| matches!(path.first(), Some(Step::Field(root)) if root == "params"))
    }

    /// Evaluates the expression outside an attempt. Fails unless it `needs_only_params`.
    pub fn evaluate_params(&self, params: &ExactJson) -> Result<ExactJson, TaskError> {
        if !self.needs_only_params() {
            return Err(self.create_error("the value is known only during an attempt"));
        }
        let values = self.collect_values(|path| Ok(follow_path(params, &path[1..])))?;
        self.interpreter.evaluate(&self.ast, &values).map_err(|error| self.create_error(&error))
    }

    pub fn evaluate_condition(&self, inputs: &Inputs<'_>) -> Result<bool, TaskError> {
        let value = self.evaluate(inputs)?;
        if let ExactJson::Bool(result) = value {
            return Ok(result);
        }
        let (ast, root) = self.load_original(inputs)?;
        let type_name = compare::get_type_name(&value);
        // Lists the fields of the last object on the expression's path.
        let prefixes = std::iter::successors(Some(&ast), |ast| match ast {
            Ast::Subexpr { lhs, .. } => Some(lhs),
            _ => None,
        });
        let mut values = prefixes.filter_map(|ast| self.interpreter.evaluate(ast, &root).ok());
        let fields =
            describe_value(values.find(|value| value.as_object().is_some()).as_ref().unwrap_or(&root));
        Err(self.create_error(&format!(
            "the condition gives a value of type {type_name}, not true or false; {fields}"
        )))
    }

    /// The document that `ast` reads: the value of each path, under the path's index.
    fn collect_values(
        &self,
        find_value: impl Fn(&[Step]) -> Result<Option<ExactJson>, TaskError>,
    ) -> Result<ExactJson, TaskError> {
        let mut values = BTreeMap::new();
        for (index, path) in self.paths.iter().enumerate() {
            values.extend(find_value(path)?.map(|value| (index.to_string(), value)));
        }
        Ok(ExactJson::Object(values.into()))
    }

    pub fn evaluate(&self, inputs: &Inputs<'_>) -> Result<ExactJson, TaskError> {
        let values = self.collect_values(|path| self.find_value(inputs, path))?;
        self.interpreter.evaluate(&self.ast, &values).or_else(|_| {
            let (ast, root) = self.load_original(inputs)?;
            self.interpreter.evaluate(&ast, &root).map_err(|error| {
                let variables = root.as_object().and_then(|fields| fields.get("env")?.as_object());
                let is_unset = |name: &&str| {
                    variables.is_some_and(|variables| !variables.contains_key(*name))
                        && error.starts_with(&format!("there is no field {}", quote_name(name)))
                };
                match self.iter_variable_names().filter(|_| !inputs.has_dependency("env")).find(is_unset) {
                    Some(name) => self.create_error(&format!(
                        "the environment variable {} is not set: export it, or add a default such as `|| ''`",
                        quote_name(name)
                    )),
                    None => self.create_error(&error),
                }
            })
        })
    }

    fn find_value(&self, inputs: &Inputs<'_>, path: &[Step]) -> Result<Option<ExactJson>, TaskError> {
        let Some(name) = get_variable_name(path).filter(|_| !inputs.has_dependency("env")) else {
            return inputs.find_value(path);
        };
        let value = inputs.get_variable(name, self.is_in_file_env)?;
        Ok(value.and_then(|value| follow_path(&value.as_str().into(), &path[2..])))
    }

    /// The syntax tree and the document with their original field names, for an error message.
    fn load_original(&self, inputs: &Inputs<'_>) -> Result<(Ast, ExactJson), TaskError> {
        let mut root = BTreeMap::new();
        let mut variables = BTreeMap::new();
        for name in self.iter_names() {
            root.extend(inputs.find_value(&[Step::Field(name.into())])?.map(|value| (name.into(), value)));
        }
        for name in self.iter_variable_names().filter(|_| !inputs.has_dependency("env")) {
            let value = inputs.get_variable(name, self.is_in_file_env)?;
            variables.extend(value.map(|value| (name.to_owned(), value.as_str().into())));
            root.insert("env".to_owned(), ExactJson::Object(variables.clone().into()));
        }
        let others = inputs.select_fields(|name| !root.contains_key(name) && self.reads_name(name))?;
        root.extend(others.as_object().into_iter().flat_map(Clone::clone));
        Ok((parse_expression(&self.source).map_err(TaskError::fatal)?, ExactJson::Object(root.into())))
    }

    pub(super) fn create_error(&self, reason: &str) -> TaskError {
        TaskError::fatal(format!("in {}: {reason}", quote_name(&self.source)))
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

fn get_variable_name(path: &[Step]) -> Option<&str> {
    match path {
        [Step::Field(root), Step::Field(name), ..] if root == "env" => Some(name),
        _ => None,
    }
}

pub(super) fn parse_expression(source: &str) -> Result<Ast, String> {
    jmespath::parse(source).map_err(|error| {
        let reason = error.reason.to_string().replace('\n', " ");
        format!(
            "{} is not valid JMESPath: {}",
            quote_name(source),
            find_syntax_hint(source).unwrap_or(reason)
        )
    })
}

/// Recognises the common syntax errors.
fn find_syntax_hint(source: &str) -> Option<String> {
    let unquoted: Vec<&str> = source.split(['\'', '`', '"']).step_by(2).collect();
    let words = || unquoted.iter().flat_map(|part| part.split(|c: char| " <>=!(),&|".contains(c)));
    let is_number = |word: &&str| word.contains(|c: char| c.is_ascii_digit()) && word.parse::<f64>().is_ok();
    let needs_quotes = |name: &&str| {
        !name.contains(['[', '{'])
            && (name.contains(|c: char| "-/".contains(c) || !c.is_ascii())
                || name.starts_with(|c: char| c.is_ascii_digit()))
    };
    if let Some(number) = words().find(is_number) {
        Some(format!("a number goes in backticks, as in count > `{number}`"))
    } else if words().any(|word| ["and", "or", "not"].contains(&word)) {
        Some("write `&&`, `||` and `!` for and, or and not".to_owned())
    } else {
        let name = words().flat_map(|word| word.split('.')).find(needs_quotes)?;
        Some(format!("a name such as \"{name}\" goes in double quotes"))
    }
}
