//! The redactor of a program without `flow-files`. It masks values as they are and as JSON escapes them, and
//! cannot store references.

use std::cmp::Reverse;
use std::collections::BTreeSet;

/// The forms of the secrets that are set, longest first.
fn list_forms(names: &BTreeSet<String>) -> Vec<String> {
    let values = names.iter().filter_map(|name| Some(std::env::var(name).ok()?.trim().to_owned()));
    let escape_value = |value: String| {
        let unquote = |literal: String| literal[1..literal.len() - 1].to_owned();
        [unquote(serde_json::json!(value).to_string()), unquote(format!("{value:?}")), value]
    };
    let mut forms: Vec<_> = values.filter(|value| !value.is_empty()).flat_map(escape_value).collect();
    forms.sort_by_key(|form| Reverse(form.len()));
    forms
}

pub(super) fn mask_plain_text(names: &BTreeSet<String>, text: &str) -> String {
    list_forms(names).iter().fold(text.to_owned(), |text, form| text.replace(form, "***"))
}
