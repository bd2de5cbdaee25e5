//! Parses a call entry. Its options are those of `#[task]`, written `key: value`.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Expr, Ident, LitStr, Result, Token};

use super::ast::{Header, parse_key};
use crate::errors::Errors;
use crate::names::TaskPath;
use crate::suggest::suggest_name;
use crate::task::{Options, Task};
use crate::value::{parse_group, reject_value};

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "calls", "params", "params_from", "for_each", "min_success", "depends_on", "when", "rule", "grace", "retries",
    "retry_delay", "backoff", "max_retry_delay", "jitter", "timeout", "deadline", "allow_failure", "name", "tag",
    "description", "priority", "version", "marker",
];

pub struct Call {
    /// `None` after an error.
    pub callee: Option<TaskPath>,
    /// The entries of a `json!` object.
    pub params: Option<TokenStream>,
    /// Whether the first dependency is `params_from`.
    pub has_params_from: bool,
    pub task: Task,
}

/// Whether `body` is a call's. A misspelt `calls` counts, so that it is the only error.
pub fn is_call(body: &TokenStream) -> bool {
    let tokens: Vec<_> = body.clone().into_iter().collect();
    let entries = tokens.split(|token| matches!(token, TokenTree::Punct(comma) if comma.as_char() == ','));
    let keys: Vec<_> = entries.filter_map(|entry| entry.first().map(TokenTree::to_string)).collect();
    let is_call_key = |key: &String| suggest_name(key, KEYS[..4].iter().copied()).is_some();
    keys.iter().any(|key| key == "calls")
        || (keys.iter().all(|key| key != "tasks") && keys.iter().any(is_call_key))
}

impl Call {
    pub fn parse(header: &Header, body: TokenStream, errors: &mut Errors) -> Self {
        let mut options = Options::default();
        let mut callee = None;
        let mut params = None;
        let mut params_from = None;
        // A closure contains commas, so recovery resumes only at a comma that precedes another key.
        let can_resume = |input: ParseStream| {
            input.is_empty()
                || Ident::parse_any(&input.fork()).is_ok_and(|key| KEYS.iter().any(|known| key == known))
        };
        errors.parse_entries(body, can_resume, |input, errors| {
            let error_count = errors.count();
            let start = input.fork();
            let parsed = parse_key(input, KEYS, &mut options.given).and_then(|key| match &*key.to_string() {
                "calls" => TaskPath::parse(input, errors).map(|path| callee = Some(path)),
                "params_from" => TaskPath::parse(input, errors).map(|path| params_from = Some(path)),
                "params" => parse_params(input, &key, errors).map(|entries| params = Some(entries)),
                _ => options.parse_value(&key, true, input, errors),
            });
            if parsed.is_err() || errors.count() > error_count {
                options.record_intended_option(&start, KEYS);
            }
            parsed
        });
        if options.find_given("calls").is_none() {
            errors.add(&header.function, "this call names no flow: add `calls: the_flow`");
        }
        if let (Some(key), Some(_)) = (options.find_given("params_from"), options.find_given("for_each")) {
            errors.add(key, "with `for_each`, each item is the params: remove `params_from` or `for_each`");
            options.has_dropped_dependency = true;
            params_from = None;
        }
        let task = Task::from_call(options, params_from.as_ref(), header.function.clone(), errors);
        Self { callee, params, has_params_from: params_from.is_some(), task }
    }
}

fn parse_params(input: ParseStream, key: &Ident, errors: &mut Errors) -> Result<TokenStream> {
    let fields = parse_group(input, Delimiter::Brace);
    let fields = fields.ok_or_else(|| reject_value(input, key, r#"fields in braces: `{ region: "eu" }`"#))?;
    Ok(parse_fields(fields, errors))
}

/// Converts `name: value, "other-name": value` to the entries of a `json!` object.
fn parse_fields(tokens: TokenStream, errors: &mut Errors) -> TokenStream {
    let mut names = Vec::new();
    let mut fields = TokenStream::new();
    let parse_field = |input: ParseStream, errors: &mut Errors| {
        let name = match input.parse::<Option<LitStr>>()? {
            Some(quoted) => quoted,
            None => {
                Ident::parse_any(input).map(|name| LitStr::new(&name.unraw().to_string(), name.span()))?
            }
        };
        let text = name.value();
        if names.contains(&text) {
            return Err(Error::new(name.span(), format!("the param `{text}` is given twice: remove one")));
        }
        let hint = |error: Error| Error::new(error.span(), format!("expected `:` after `{text}`"));
        input.parse::<Token![:]>().map_err(hint)?;
        let value = parse_json(input, errors)?;
        fields.extend(quote!(#name: #value,));
        names.push(text);
        Ok(())
    };
    errors.parse_entries(tokens, |_| true, parse_field);
    fields
}

/// Parses a map, a list, `null` or an expression, to a value of `json!`.
fn parse_json(input: ParseStream, errors: &mut Errors) -> Result<TokenStream> {
    let is_whole_value = |input: ParseStream| {
        let after = input.fork();
        after.parse::<TokenTree>().is_ok() && (after.is_empty() || after.peek(Token![,]))
    };
    if is_whole_value(input) {
        if let Some(fields) = parse_group(input, Delimiter::Brace) {
            let fields = parse_fields(fields, errors);
            return Ok(quote!({ #fields }));
        }
        if let Some(tokens) = parse_group(input, Delimiter::Bracket) {
            let mut items = Vec::new();
            errors.parse_entries(
                tokens,
                |_| true,
                |input, errors| parse_json(input, errors).map(|item| items.push(item)),
            );
            return Ok(quote!([#(#items),*]));
        }
    }
    input.parse::<Expr>().map(Expr::into_token_stream)
}
