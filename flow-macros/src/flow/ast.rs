//! Parses one flow.

use proc_macro2::{Delimiter, TokenStream};
use syn::parse::ParseStream;
use syn::{Attribute, Ident, Result, Token, Visibility};

use crate::errors::{Errors, parse_known_name};
use crate::names::{Marker, TaskPath};
use crate::value;

const KEYS: &[&str] = &["tasks", "edges", "pools", "finally", "output", "marker"];

/// What precedes the braces of a flow or a call.
pub struct Header {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub function: Ident,
}

impl Header {
    /// Also returns the contents of the braces.
    pub fn parse(input: ParseStream) -> Result<(Self, TokenStream)> {
        const FORM: &str = "expected a flow, such as `pub nightly { tasks: [extract, load] }`";
        let attributes = Attribute::parse_outer(input)?;
        let visibility = input.parse()?;
        let function = input.parse().map_err(|error| syn::Error::new(error.span(), FORM))?;
        let body = value::parse_group(input, Delimiter::Brace).ok_or_else(|| input.error(FORM))?;
        Ok((Self { attributes, visibility, function }, body))
    }

    pub fn list_cfgs(&self) -> Vec<&Attribute> {
        self.attributes.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect()
    }
}

/// Parses a key that is in `known` and not yet in `seen`, and the colon after it.
pub fn parse_key(input: ParseStream, known: &[&str], seen: &mut Vec<Ident>) -> Result<Ident> {
    let key = parse_known_name(input, "key", known, seen)?;
    let hint = |error: syn::Error| syn::Error::new(error.span(), format!("expected `:` after `{key}`"));
    input.parse::<Token![:]>().map_err(hint)?;
    Ok(key)
}

pub struct Flow {
    pub marker: Marker,
    /// Each member, with whether it is in `finally`.
    pub members: Vec<(TaskPath, bool)>,
    pub edges: Vec<Edge>,
    pub pools: Option<TokenStream>,
    pub output: Option<TaskPath>,
    /// Whether a syntax error may have dropped an entry, so that validation would report false errors.
    pub is_incomplete: bool,
}

pub struct Edge {
    pub ends: [TaskPath; 2],
    pub weight: Option<TokenStream>,
}

impl Flow {
    pub fn parse(header: &Header, body: TokenStream, errors: &mut Errors) -> Self {
        let mut flow = Self {
            marker: Marker { function: header.function.clone(), renamed: None },
            members: Vec::new(),
            edges: Vec::new(),
            pools: None,
            output: None,
            is_incomplete: false,
        };

        let error_count = errors.count();
        let mut seen = Vec::new();
        errors.parse_entries(
            body,
            |_| true,
            |input, errors| {
                let key = parse_key(input, KEYS, &mut seen)?;
                flow.parse_value(&key, input, errors)
            },
        );
        flow.is_incomplete = errors.count() > error_count;
        if !flow.is_incomplete && !seen.iter().any(|key| key == "tasks") {
            errors.add(&flow.marker.function, "this flow lists no tasks: add `tasks: [..]`");
        }
        flow
    }

    fn parse_value(&mut self, key: &Ident, input: ParseStream, errors: &mut Errors) -> Result<()> {
        match &*key.to_string() {
            "tasks" | "finally" => {
                let listed = value::parse_list(input, key, "[extract, load]", errors, TaskPath::parse)?;
                self.members.extend(listed.into_iter().map(|task| (task, key == "finally")));
            }
            "edges" => {
                self.edges = value::parse_list(input, key, "[a -> b]", errors, parse_edge_chain)?
                    .into_iter()
                    .flatten()
                    .collect()
            }
            "pools" => self.pools = Some(value::parse_pools(input, key, None, errors)?),
            "output" => self.output = Some(TaskPath { cfgs: Vec::new(), ..TaskPath::parse(input, errors)? }),
            _ => self.marker.renamed = Some(input.parse()?),
        }
        Ok(())
    }
}

/// Parses `a -> b -> c`. A weight applies to the task's outgoing edge or, for the last task, its incoming edge.
fn parse_edge_chain(input: ParseStream, errors: &mut Errors) -> Result<Vec<Edge>> {
    let mut from = TaskPath::parse(input, errors)?;
    let mut weight = value::parse_weight(input, errors);
    let mut edges = Vec::<Edge>::new();
    while edges.is_empty() || input.peek(Token![->]) {
        let hint = |_| syn::Error::new_spanned(&from.path, "an edge has two ends: write `first -> second`");
        input.parse::<Token![->]>().map_err(hint)?;
        let to = TaskPath { cfgs: from.cfgs.clone(), ..TaskPath::parse(input, errors)? };
        edges.push(Edge { ends: [std::mem::replace(&mut from, to.clone()), to], weight });
        weight = value::parse_weight(input, errors);
    }
    let last = edges.last_mut().expect("a chain has an edge");
    if weight.is_some() && last.weight.is_some() {
        errors.add(&from.path, "this edge has two weights: remove one");
    }
    last.weight = last.weight.take().or(weight);
    Ok(edges)
}
