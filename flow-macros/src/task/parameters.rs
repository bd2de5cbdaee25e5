//! Determines the source of each parameter of a task or of its condition.

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Attribute, Pat, PatType, Path, Type};

use super::attr::{Options, Rule};
use super::types::{is_named, split_first_argument, strip_parentheses};
use crate::errors::Errors;
use crate::names::format_path;
use crate::suggest::suggest_name;

pub struct Parameter {
    /// The parameter's `#[cfg]` attributes.
    pub cfgs: Vec<Attribute>,
    pub source: Source,
}

pub enum Source {
    /// The output of this dependency as `&T`, or as `Option<&T>`.
    Output { dependency: usize, target: Type, optional: bool },
    /// One item of the `for_each` list as `&T`.
    Item(Type),
    /// The context, state or params, if the type resolves to one of those. Otherwise `error` is raised.
    Provided { ty: Type, pattern: Pat, error: String },
}

pub struct SourceResolver<'a> {
    pub options: &'a Options,
    pub in_condition: bool,
}

impl SourceResolver<'_> {
    pub fn resolve_all<'p>(
        &self,
        inputs: impl Iterator<Item = &'p mut PatType>,
        errors: &mut Errors,
    ) -> Option<Vec<Parameter>> {
        let parameter = |input: &mut PatType| {
            let from = input.attrs.extract_if(.., |attribute| attribute.path().is_ident("from")).last();
            let cfgs =
                input.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).cloned().collect();
            errors.record(self.resolve_source(input, from)).flatten().map(|source| Parameter { cfgs, source })
        };
        // Collected eagerly, so that every parameter loses its `#[from]` and reports its error.
        inputs.map(parameter).collect::<Vec<_>>().into_iter().collect()
    }

    /// `Ok(None)` if the parameter is invalid only because of an error in the options.
    fn resolve_source(&self, input: &PatType, from: Option<Attribute>) -> syn::Result<Option<Source>> {
        let name = match &*input.pat {
            Pat::Ident(pattern) => pattern.ident.unraw().to_string(),
            other => other.to_token_stream().to_string(),
        };
        let is_provided = ["Context", "State", "Params"].iter().any(|known| is_named(&input.ty, known));
        let found = match &from {
            Some(from) => self.find_by_path(&from.parse_args_with(Path::parse_mod_style)?)?,
            None if is_provided => None,
            None => self.find_by_name(&name, &input.pat)?,
        };
        match found {
            Some(dependency) => self.resolve_output(dependency, input).map(Some),
            None if self.options.has_dropped_dependency && !is_provided => Ok(None),
            None => {
                let ty = (*input.ty).clone();
                let pattern = (*input.pat).clone();
                Ok(Some(Source::Provided { ty, pattern, error: self.describe_unresolved(&name, &input.ty) }))
            }
        }
    }

    fn list_dependency_names(&self) -> Vec<String> {
        self.options
            .depends_on
            .iter()
            .map(|dependency| to_snake_case(&dependency.task.get_last_segment().unraw().to_string()))
            .collect()
    }

    fn find_by_name(&self, name: &str, pattern: &Pat) -> syn::Result<Option<usize>> {
        let names = self.list_dependency_names();
        let name = if names.iter().any(|known| known == name) { name } else { name.trim_start_matches('_') };
        let found: Vec<usize> = (0..names.len()).filter(|&index| names[index] == name).collect();
        let [first, second, ..] = found[..] else { return Ok(found.first().copied()) };
        let [first, second] = [first, second].map(|index| self.options.depends_on[index].task.to_text());
        let message = format!("`{name}` could be `{first}` or `{second}`: put `#[from({first})]` before it");
        Err(syn::Error::new_spanned(pattern, message))
    }

    fn find_by_path(&self, path: &Path) -> syn::Result<Option<usize>> {
        let text = format_path(path);
        let all = &self.options.depends_on;
        let exact = all.iter().position(|dependency| dependency.task.to_text() == text);
        let mut by_end =
            (0..all.len()).filter(|&index| all[index].task.to_text().ends_with(&format!("::{text}")));
        match exact.or_else(|| by_end.next().filter(|_| by_end.next().is_none())) {
            None if !self.options.has_dropped_dependency => {
                let message =
                    format!("`{text}` is not in `depends_on`: add it there, or use the same path as there");
                Err(syn::Error::new_spanned(path, message))
            }
            found => Ok(found),
        }
    }

    /// The error for a parameter that names no dependency, raised if the runtime cannot provide its type.
    fn describe_unresolved(&self, name: &str, ty: &Type) -> String {
        let subject = if self.in_condition { "the condition's parameter" } else { "the parameter" };
        let referent =
            if let Type::Reference(reference) = strip_parentheses(ty) { &reference.elem } else { ty };
        let names = self.list_dependency_names();
        let has_item = self.options.for_each.is_some() && !self.in_condition;
        let hint = if is_named(ty, "Params") {
            return format!(
                "the type in `{name}: Params<..>` must be `Deserialize + Send + Sync`: derive `serde::Deserialize`"
            );
        } else if is_named(ty, "State") {
            return format!(
                "the type in `{name}: State<..>` must be `Send + Sync`, and `State` that of flow_runtime"
            );
        } else if is_named(referent, "Params") || is_named(referent, "State") {
            "remove the `&`".to_owned()
        } else if is_named(ty, "Context") {
            "take `&flow_runtime::Context`".to_owned()
        } else if let Some(suggestion) = suggest_name(name, names.iter().map(String::as_str)) {
            format!("did you mean `{suggestion}`?")
        } else if let Some(hint) = suggest_provided(name, ty, has_item, !names.is_empty()) {
            hint
        } else if let Some(list) = self.options.for_each.as_ref().filter(|_| has_item) {
            format!("for the item, name it `{}` or put `#[from({})]` before it", names[0], list.to_text())
        } else if names.is_empty() {
            format!("add `{name}` to `depends_on`")
        } else {
            let names = names[..names.len().min(8)].join("`, `");
            format!(
                "name it after one (`{names}`), put `#[from(task)]` before it, or add `{name}` to `depends_on`"
            )
        };
        format!(
            "{subject} `{name}` names no dependency, and is not `&Context`, `State<T>` or `Params<T>`: {hint}"
        )
    }

    fn resolve_output(&self, dependency: usize, input: &PatType) -> syn::Result<Source> {
        let fail = |message: String| Err(syn::Error::new_spanned(&input.ty, message));
        let task = self.options.depends_on[dependency].task.to_text();
        let inner =
            split_first_argument(&input.ty).filter(|(outer, _)| *outer == "Option").map(|(_, inner)| inner);
        let Type::Reference(syn::TypeReference { mutability: None, elem, .. }) =
            strip_parentheses(inner.unwrap_or(&input.ty))
        else {
            return fail(format!(
                "the output of `{task}` is shared, so it is passed by reference: take `&T`"
            ));
        };
        let target = (**elem).clone();
        let is_list = dependency == 0 && self.options.for_each.is_some();
        if is_list && !self.in_condition {
            return if inner.is_none() {
                Ok(Source::Item(target))
            } else {
                fail("an item is never absent: take `&T`".into())
            };
        }
        let rule = self.options.rule.as_ref().map(|(Rule::AtLeast(name, _) | Rule::Plain(name, _))| name);
        if let Some(rule) = rule.filter(|rule| *rule != "all_success" && inner.is_none()) {
            let ty = elem.to_token_stream().to_string().replace(' ', "");
            return fail(format!(
                "under `{rule}` this task can run when `{task}` has no output: take `Option<&{ty}>`"
            ));
        }
        Ok(Source::Output { dependency, target, optional: inner.is_some() })
    }
}

/// The types that are more likely params, or a task's output, than a shared resource.
#[rustfmt::skip]
const DATA_TYPES: &[&str] = &[
    "String", "str", "bool", "char", "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128",
    "isize", "f32", "f64", "Path", "PathBuf", "Vec", "Option", "Duration", "Date", "NaiveDate", "DateTime", "Timestamp",
];

/// How the names of shared resources end.
const RESOURCE_SUFFIXES: &[&str] =
    &["Db", "DB", "Database", "Pool", "Client", "Connection", "Conn", "Store", "Service"];

/// The hint for a parameter whose type looks like a param of the run or a shared resource. An output is
/// always taken by reference, so a parameter that is not a reference is never one.
fn suggest_provided(name: &str, ty: &Type, has_item: bool, has_dependencies: bool) -> Option<String> {
    let optional = split_first_argument(ty).filter(|(outer, _)| *outer == "Option").map(|(_, inner)| inner);
    let referent = match strip_parentheses(optional.unwrap_or(ty)) {
        Type::Reference(reference) => Some(strip_parentheses(&reference.elem)),
        _ => None,
    };
    let shared = split_first_argument(ty).filter(|(outer, _)| *outer == "Arc").map(|(_, inner)| inner);
    let target = referent.or(shared).unwrap_or(ty);
    let Type::Path(path) = strip_parentheses(target) else { return None };
    let type_name = path.path.segments.last()?.ident.to_string();
    let text = target.to_token_stream().to_string().replace(' ', "");
    let as_state = format!("for a shared value, take `{name}: State<{text}>`");
    let is_resource = RESOURCE_SUFFIXES.iter().any(|suffix| type_name.ends_with(suffix));
    match (referent, DATA_TYPES.contains(&&*type_name)) {
        _ if is_resource || shared.is_some() => {
            Some(format!("{as_state}, and give it to the run with `.state(..)`"))
        }
        _ if has_item => None,
        (None, true) => Some(format!(
            "for a param of the run, take `Params<T>`, where `T` is a struct with the field `{name}: {text}`"
        )),
        (None, false) => Some(format!("{as_state}; for the run's params, `{name}: Params<{text}>`")),
        (Some(_), false) if !has_dependencies => Some(format!("add `{name}` to `depends_on`; or {as_state}")),
        (Some(_), _) => None,
    }
}

/// A parameter `load_users` is named after the marker `LoadUsers`.
fn to_snake_case(name: &str) -> String {
    let mut snake = String::new();
    let mut after_lowercase = false;
    for letter in name.chars() {
        snake.extend((letter.is_uppercase() && after_lowercase).then_some('_'));
        snake.extend(letter.to_lowercase());
        after_lowercase = letter.is_lowercase() || letter.is_numeric();
    }
    snake
}
