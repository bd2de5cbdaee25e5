//! Parsers for option values. Each error states the expected form.

use std::ops::RangeInclusive;

use proc_macro2::{Delimiter, Literal, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Expr, ExprLit, Ident, Lit, LitStr, Result, Token};

use crate::duration::parse_duration_with_units;
use crate::errors::{Errors, parse_known_name};

/// A parsed integer, number or duration.
pub struct Value {
    pub expression: TokenStream,
    /// The source literal, if the value is an integer or a duration equal to zero.
    pub zero_literal: Option<TokenStream>,
}

/// An error at the next value in `input`, stating the expected form of the option `name`.
pub fn reject_value(input: ParseStream, name: &Ident, form: &str) -> Error {
    let message = format!("`{name}` takes {form}");
    match input.fork().parse::<Expr>() {
        Ok(value) => Error::new_spanned(value, message),
        Err(_) if input.is_empty() || input.peek(Token![,]) => Error::new(name.span(), message),
        Err(_) => Error::new(input.span(), message),
    }
}

pub fn parse_string(input: ParseStream, name: &Ident) -> Result<LitStr> {
    if input.peek(LitStr) { input.parse() } else { Err(reject_value(input, name, "a string in quotes")) }
}

/// Parses a literal from 0 to `MAX`, or a const expression for the compiler to check.
pub fn parse_integer<const MAX: u64>(input: ParseStream, name: &Ident) -> Result<Value> {
    let range = if MAX < u32::MAX.into() { format!(" from 0 to {MAX}") } else { String::new() };
    let error = || reject_value(input, name, &format!("a whole number{range}"));
    let value = match input.fork().parse() {
        Ok(Expr::Lit(ExprLit { lit: Lit::Int(literal), .. })) => {
            Some(literal.base10_parse().ok().filter(|&value| value <= MAX).ok_or_else(error)?)
        }
        Ok(Expr::Lit(_) | Expr::Unary(_) | Expr::Array(_)) | Err(_) => return Err(error()),
        Ok(_) => None,
    };
    let source = input.parse::<Expr>()?.into_token_stream();
    let zero_literal = (value == Some(0)).then(|| source.clone());
    let expression = value.map_or(source, |value| Literal::u64_unsuffixed(value).into_token_stream());
    Ok(Value { expression, zero_literal })
}

pub fn parse_u32(input: ParseStream, name: &Ident) -> Result<Value> {
    parse_integer::<{ u32::MAX as u64 }>(input, name)
}

pub fn parse_u64(input: ParseStream, name: &Ident) -> Result<Value> {
    parse_integer::<{ u64::MAX }>(input, name)
}

/// Parses a number in `range`, which `form` describes.
fn parse_number(input: ParseStream, name: &Ident, range: RangeInclusive<f64>, form: &str) -> Result<f64> {
    let value = match input.fork().parse() {
        Ok(Lit::Int(literal)) => literal.base10_parse().ok(),
        Ok(Lit::Float(literal)) => literal.base10_parse().ok(),
        _ => None,
    };
    let value = value.filter(|value| range.contains(value)).ok_or_else(|| reject_value(input, name, form))?;
    input.parse::<Lit>().map(|_| value)
}

pub fn parse_factor(input: ParseStream, name: &Ident) -> Result<Value> {
    let factor = parse_number(input, name, 1.0..=f64::MAX, "a factor of 1.0 or more")?;
    Ok(Value { expression: quote!(#factor), zero_literal: None })
}

pub fn parse_fraction(input: ParseStream, name: &Ident) -> Result<Value> {
    let fraction = parse_number(input, name, 0.0..=1.0, "a fraction from 0.0 to 1.0")?;
    Ok(Value { expression: quote!(#fraction), zero_literal: None })
}

pub fn parse_duration(input: ParseStream, name: &Ident) -> Result<Value> {
    const FORM: &str = r#"a duration in quotes, such as "250ms", "30s" or "1h 30m""#;
    let literal = input.parse::<Option<LitStr>>()?.ok_or_else(|| reject_value(input, name, FORM))?;
    let duration = parse_duration_with_units(&literal.value()).map_err(|cause| {
        Error::new(
            literal.span(),
            format!("{} is not a duration ({cause}): `{name}` takes {FORM}", literal.token()),
        )
    })?;
    let seconds = duration.as_secs();
    let nanos = duration.subsec_nanos();
    let zero_literal = duration.is_zero().then(|| literal.into_token_stream());
    Ok(Value { expression: quote!(__flow::Duration::new(#seconds, #nanos)), zero_literal })
}

pub fn parse_time_limit(input: ParseStream, name: &Ident) -> Result<Value> {
    let limit = parse_duration(input, name)?;
    let Some(literal) = limit.zero_literal else { return Ok(limit) };
    let message = format!("no attempt can meet a `{name}` of zero: remove the option to have no limit");
    Err(Error::new_spanned(literal, message))
}

pub fn parse_interval(input: ParseStream, name: &Ident) -> Result<Value> {
    let interval = parse_duration(input, name)?;
    let Some(literal) = interval.zero_literal else { return Ok(interval) };
    let message = format!(r#"a zero `{name}` would poll without a pause: give an interval such as "30s""#);
    Err(Error::new_spanned(literal, message))
}

/// `3` or `80%`.
pub struct Quorum {
    pub source_tokens: TokenStream,
    pub amount: f64,
    pub percent: bool,
}

impl ToTokens for Quorum {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let percent = self.amount;
        let count = self.amount as u32;
        tokens.extend(match self.percent {
            true => quote!(__flow::Quorum::Percent(#percent)),
            false => quote!(__flow::Quorum::Count(#count)),
        });
    }
}

pub fn parse_quorum(input: ParseStream, name: &Ident) -> Result<Quorum> {
    const FORM: &str = "a count such as `3`, or a percentage up to 100 such as `80%`";
    let start = input.fork();
    let percent = input.peek2(Token![%]);
    let amount = parse_number(input, name, 0.0..=if percent { 100.0 } else { u32::MAX.into() }, FORM)?;
    if !percent && amount.fract() != 0.0 {
        return Err(reject_value(&start, name, FORM));
    }
    let literal = start.parse::<Lit>()?;
    let sign = input.parse::<Option<Token![%]>>()?;
    Ok(Quorum { source_tokens: quote!(#literal #sign), amount, percent })
}

/// Consumes the next token if it is a group with `delimiter`, and returns its contents.
pub fn parse_group(input: ParseStream, delimiter: Delimiter) -> Option<TokenStream> {
    match input.fork().parse() {
        Ok(TokenTree::Group(group)) if group.delimiter() == delimiter => {
            input.parse::<TokenTree>().ok().map(|_| group.stream())
        }
        _ => None,
    }
}

/// Parses `[entry, entry]`, continuing after an invalid entry.
pub fn parse_list<T>(
    input: ParseStream,
    name: &Ident,
    example: &str,
    errors: &mut Errors,
    mut entry: impl FnMut(ParseStream, &mut Errors) -> Result<T>,
) -> Result<Vec<T>> {
    let contents = parse_group(input, Delimiter::Bracket);
    let contents = contents
        .ok_or_else(|| reject_value(input, name, &format!("a list in brackets, such as `{example}`")))?;
    let mut entries = Vec::new();
    errors.parse_entries(
        contents,
        |_| true,
        |input, errors| entry(input, errors).map(|parsed| entries.push(parsed)),
    );
    Ok(entries)
}

/// Parses `[db, gpu = 2]` to a slice of names and amounts. Without `default`, each amount is required.
pub fn parse_pools(
    input: ParseStream,
    name: &Ident,
    default: Option<u32>,
    errors: &mut Errors,
) -> Result<TokenStream> {
    let mut seen = Vec::new();
    let pools = parse_list(input, name, "[db = 4]", errors, |input, errors| {
        let pool = match input.parse::<Option<LitStr>>()? {
            Some(quoted) => {
                errors.add(&quoted, "a pool is named without quotes: remove them");
                quoted.parse()?
            }
            None => Ident::parse_any(input)?,
        };
        let text = pool.unraw().to_string();
        if seen.contains(&text) {
            return Err(Error::new(pool.span(), format!("the pool `{text}` is given twice: remove one")));
        }
        let amount = match (input.parse::<Option<Token![=]>>()?, default) {
            (Some(_), _) => parse_u32(input, &pool)?.expression,
            (None, Some(default)) => quote!(#default),
            (None, None) => {
                errors.add(&pool, format!("the pool `{text}` needs a size: write `{text} = 4`"));
                quote!(u32::MAX)
            }
        };
        seen.push(text.clone());
        Ok(quote!((#text, #amount)))
    })?;
    Ok(quote!(&[#(#pools),*]))
}

/// Parses `(data_size_mb = 500, priority = 0.8, latency_tolerance = "30s")`, if a parenthesis is next.
pub fn parse_weight(input: ParseStream, errors: &mut Errors) -> Option<TokenStream> {
    let mut seen = Vec::new();
    let mut fields = Vec::new();
    let parse_field = |input: ParseStream, _: &mut Errors| {
        let name =
            parse_known_name(input, "weight", &["data_size_mb", "priority", "latency_tolerance"], &mut seen)?;
        input.parse::<Token![=]>()?;
        let value = match name == "latency_tolerance" {
            true => parse_duration(input, &name)?.expression,
            false => parse_number(input, &name, 0.0..=f64::MAX, "a number, 0 or more")?.into_token_stream(),
        };
        fields.push(quote!(#name: #value));
        Ok(())
    };
    errors.parse_entries(parse_group(input, Delimiter::Parenthesis)?, |_| true, parse_field);
    let defaults = (fields.len() < 3).then(|| quote!(..__flow::ZERO_WEIGHT));
    Some(quote!(__flow::Weight { #(#fields,)* #defaults }))
}

/// Expands to `Some(value)` or `None` by absolute path, since the author may shadow those names.
pub fn expand_option(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
