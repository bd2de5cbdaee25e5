//! Parses the options of `#[task]`. An invalid option is reported and keeps its default.

use proc_macro2::{Delimiter, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, ExprClosure, Ident, LitBool, LitStr, Result, Token};

use crate::errors::{Errors, parse_known_name};
use crate::names::TaskPath;
use crate::suggest::suggest_name;
use crate::value::{self, Quorum, Value, expand_option, reject_value};

macro_rules! declare_options {
    ($($(#[$doc:meta])* $name:ident $parameter:tt -> $type:ty = $default:expr, $parser:ident;)*) => {
        const OPTIONS: &[&str] = &[
            "id", "name", "description", "tag", "extra", "priority", $(stringify!($name),)* "depends_on", "teardown_for", "rule", "grace",
            "when", "for_each", "min_success", "allow_failure", "pools", "reads", "writes", "estimate",
            "version", "cache", "transient", "approval", "marker",
        ];

        /// Parses the value of an option from the table, as the type of its `Policy` field.
        fn parse_plain_option(input: ParseStream, name: &Ident) -> Result<Value> {
            $(if name == stringify!($name) {
                let mut value = value::$parser(input, name)?;
                if stringify!($default) == "None" {
                    value.expression = expand_option(Some(value.expression));
                }
                return Ok(value);
            })*
            unreachable!("`{name}` is in `OPTIONS`, but has no parser")
        }
    };
}
include!("option_table.rs");

const RULES: &[&str] = &["all_success", "at_least", "none_failed", "any_failed", "all_done"];

pub struct Dependency {
    pub task: TaskPath,
    pub weight: Option<TokenStream>,
    /// Whether the task is listed in `teardown_for`.
    pub is_setup: bool,
}

pub enum Rule {
    AtLeast(Ident, Quorum),
    /// Any other rule: its name in the attribute, and its variant in the runtime.
    Plain(Ident, TokenStream),
}

#[derive(Default)]
pub struct Options {
    /// The names of the given options, including those with invalid values.
    pub given: Vec<Ident>,
    /// Whether an error may have dropped an entry of `depends_on`.
    pub has_dropped_dependency: bool,
    /// Initialisers of `Descriptor` fields.
    pub fields: Vec<TokenStream>,
    /// The options from the table, which are `Policy` fields.
    pub policy: Vec<(Ident, Value)>,
    pub id: Option<LitStr>,
    pub marker: Option<Ident>,
    pub depends_on: Vec<Dependency>,
    /// Merged into `depends_on` by `check_options`.
    pub teardown_for: Vec<TaskPath>,
    pub for_each: Option<TaskPath>,
    pub min_success: Option<Quorum>,
    pub rule: Option<Rule>,
    pub grace: Option<TokenStream>,
    pub when: Option<ExprClosure>,
    pub allow_failure: bool,
    /// The maximum age of a cache entry.
    pub cache: Option<TokenStream>,
    pub transient: bool,
    pub approval: bool,
}

impl Options {
    pub fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut options = Self::default();
        // A closure contains commas, so recovery resumes only at a comma that precedes another option.
        let can_resume = |input: ParseStream| {
            let after = input.fork();
            Ident::parse_any(&after).is_ok()
                && (after.is_empty() || after.peek(Token![=]) || after.peek(Token![,]))
        };
        errors.parse_entries(tokens, can_resume, |input, errors| {
            let error_count = errors.count();
            let start = input.fork();
            let name = parse_known_name(input, "option", OPTIONS, &mut options.given);
            let parsed = name.and_then(|name| {
                let has_value = input.parse::<Option<Token![=]>>()?.is_some();
                options.parse_value(&name, has_value, input, errors)
            });
            if parsed.is_err() || errors.count() > error_count {
                options.record_intended_option(&start, OPTIONS);
            }
            parsed
        });
        // A flow file's `defaults` must not replace an option that is set to its default value.
        let given = options.given.iter().map(Ident::to_string).collect::<Vec<_>>().join(" ");
        options.fields.extend((!given.is_empty()).then(|| quote!(given_options: #given)));
        options
    }

    /// Records the intended name of an invalid option, so that its absence is not also reported.
    pub fn record_intended_option(&mut self, input: ParseStream, known: &[&str]) {
        let Ok(name) = Ident::parse_any(input) else { return };
        let Some(intended) = suggest_name(&name.to_string(), known.iter().copied()) else {
            return self.has_dropped_dependency = true;
        };
        self.given.push(Ident::new(intended, name.span()));
        self.has_dropped_dependency |=
            matches!(intended, "depends_on" | "teardown_for" | "for_each" | "params_from");
        self.transient |= intended == "transient";
    }

    pub fn find_given(&self, option: &str) -> Option<&Ident> {
        self.given.iter().find(|name| *name == option)
    }

    /// False after an error in `for_each` or `min_success`, which leaves the output type unknown.
    pub fn is_fan_known(&self) -> bool {
        self.find_given("for_each").is_some() == self.for_each.is_some()
            && (self.for_each.is_none()
                || self.find_given("min_success").is_some() == self.min_success.is_some())
    }

    /// Parses what follows the option `name`, and its separator if it `has_value`.
    pub fn parse_value(
        &mut self,
        name: &Ident,
        has_value: bool,
        input: ParseStream,
        errors: &mut Errors,
    ) -> Result<()> {
        const CLOSURE_FORM: &str = "a plain closure, such as `|check: &Verdict| check.clean`";
        let key = name.to_string();
        if let "allow_failure" | "transient" | "approval" = &*key {
            let on = !has_value
                || input.parse::<LitBool>().map_err(|_| reject_value(input, name, "no value"))?.value;
            match &*key {
                "transient" => self.transient = on,
                "approval" => self.approval = on,
                _ => self.allow_failure = on,
            }
            return Ok(());
        }
        if key == "cache" {
            self.cache = parse_cache(input, name, has_value)?;
            return Ok(());
        }
        if !has_value {
            return Err(Error::new(name.span(), format!("`{name}` needs a value: write `{name} = ...`")));
        }
        let field = |value: &dyn ToTokens| quote!(#name: #value);
        match &*key {
            "id" => self.id = Some(parse_id(input, name)?),
            "name" | "description" | "tag" => self.fields.push(field(&value::parse_string(input, name)?)),
            "version" => self.fields.push(field(&parse_version(input, name)?)),
            "extra" => {
                let json = value::parse_group(input, Delimiter::Brace);
                let json = json.ok_or_else(|| {
                    reject_value(input, name, r#"JSON in braces: `{ "source": "s3://a" }`"#)
                })?;
                self.fields.push(field(&quote!(|| __flow::json!({ #json }))));
            }
            "priority" => self.fields.push(field(&value::parse_integer::<255>(input, name)?.expression)),
            "estimate" => {
                self.fields.push(field(&expand_option(Some(value::parse_duration(input, name)?.expression))))
            }
            "pools" => self.fields.push(field(&value::parse_pools(input, name, Some(1), errors)?)),
            "reads" | "writes" => {
                let paths = value::parse_list(input, name, r#"["out/a.csv"]"#, errors, |input, _| {
                    value::parse_string(input, name)
                })?;
                self.fields.push(field(&quote!(&[#(#paths),*])));
            }
            "depends_on" => {
                self.depends_on = value::parse_list(input, name, "[extract]", errors, parse_dependency)?
            }
            "teardown_for" => {
                self.teardown_for = value::parse_list(input, name, "[setup]", errors, TaskPath::parse)?
            }
            "for_each" => self.for_each = Some(TaskPath::parse(input, errors)?),
            "min_success" => self.min_success = Some(value::parse_quorum(input, name)?),
            "rule" => self.rule = Some(parse_rule(input)?),
            "grace" => self.grace = Some(parse_grace(input, name)?),
            "when" => match input.fork().parse()? {
                Expr::Closure(closure) if closure.asyncness.is_none() => self.when = Some(input.parse()?),
                _ => return Err(reject_value(input, name, CLOSURE_FORM)),
            },
            "marker" => {
                self.marker =
                    Some(input.parse().map_err(|_| reject_value(input, name, "a name, such as `Extract`"))?)
            }
            _ => self.policy.push((name.clone(), parse_plain_option(input, name)?)),
        }
        Ok(())
    }
}

fn parse_dependency(input: ParseStream, errors: &mut Errors) -> Result<Dependency> {
    Ok(Dependency {
        task: TaskPath::parse(input, errors)?,
        weight: value::parse_weight(input, errors),
        is_setup: false,
    })
}

/// Returns the maximum age, or `None` for `cache = false`.
fn parse_cache(input: ParseStream, name: &Ident, has_value: bool) -> Result<Option<TokenStream>> {
    if !has_value || input.peek(LitBool) {
        let is_enabled = !has_value || input.parse::<LitBool>()?.value;
        return Ok(is_enabled.then(|| quote!(__flow::Duration::MAX)));
    }
    let max_age = value::parse_duration(input, name)?;
    match max_age.zero_literal {
        Some(literal) => Err(Error::new_spanned(
            literal,
            "no entry can meet a maximum age of zero: write `cache` for no limit",
        )),
        None => Ok(Some(max_age.expression)),
    }
}

fn parse_id(input: ParseStream, name: &Ident) -> Result<LitStr> {
    let id = value::parse_string(input, name)?;
    let message = match id.value() {
        text if text.is_empty() => "an id cannot be empty: remove the option",
        text if text.contains('/') => "`/` separates a nested flow from its tasks: use an id without it",
        _ => return Ok(id),
    };
    Err(Error::new(id.span(), message))
}

fn parse_version(input: ParseStream, name: &Ident) -> Result<String> {
    match input.parse::<Option<syn::LitInt>>()? {
        Some(number) => Ok(number.base10_digits().to_owned()),
        None => value::parse_string(input, name).map(|version| version.value()),
    }
}

fn parse_rule(input: ParseStream) -> Result<Rule> {
    if input.peek(LitStr) {
        return Err(input.error("a rule is named without quotes: remove them"));
    }
    let rule = parse_known_name(input, "rule", RULES, &mut Vec::new())?;
    let variant = match &*rule.to_string() {
        "all_success" => quote!(AllSuccess),
        "none_failed" => quote!(NoneFailed),
        "any_failed" => quote!(AnyFailed),
        "all_done" => quote!(AllDone),
        _ => {
            let contents = value::parse_group(input, Delimiter::Parenthesis).unwrap_or_default();
            let quorum = (|input: ParseStream| value::parse_quorum(input, &rule)).parse2(contents)?;
            return Ok(Rule::AtLeast(rule, quorum));
        }
    };
    Ok(Rule::Plain(rule, variant))
}

fn parse_grace(input: ParseStream, name: &Ident) -> Result<TokenStream> {
    if input.peek(LitStr) {
        let grace = value::parse_duration(input, name)?.expression;
        return Ok(quote!(__flow::Grace::For(#grace)));
    }
    match input.fork().parse::<Ident>() {
        Ok(word) if word == "until_done" => input.parse::<Ident>().map(|_| quote!(__flow::Grace::UntilDone)),
        _ => Err(reject_value(input, name, r#"a duration such as "30s", or `until_done`"#)),
    }
}
