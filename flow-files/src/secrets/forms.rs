//! The strings that reveal a secret: its value and its parts, in each encoding that is recognised.
//!
//! A stored reference is resolved by searching these, so a form may be added but never removed.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

/// The characters that are percent-encoded in a value inside a URL.
pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A part with fewer letters and digits, such as the line `{`, is not masked by itself.
const MIN_PART_ALPHANUMERICS: usize = 4;

/// The forms of `value` in logs, errors and strings. None is empty.
pub(super) fn list_forms(value: &str) -> BTreeSet<String> {
    // A shell drops the whitespace around a value, and so does HTTP.
    let value = value.trim();
    // This is what an unquoted `echo $NAME` prints.
    let collapsed = value.split_whitespace().collect::<Vec<_>>().join(" ");
    let document = serde_json::from_str(value).unwrap_or_default();
    let mut parts = list_strings(&document);
    let url = reqwest::Url::parse(value).ok();
    let password = url.as_ref().and_then(|url| url.password()).unwrap_or_default();
    let decoded_password = percent_decode_str(password).decode_utf8_lossy();
    parts.extend([value, password, &decoded_password]);
    let lines = parts.into_iter().flat_map(str::lines).map(str::trim);
    let long_lines =
        lines.filter(|line| line.chars().filter(|c| c.is_alphanumeric()).count() >= MIN_PART_ALPHANUMERICS);

    let forms = long_lines.chain([value, &collapsed]).flat_map(list_escaped_forms);
    // A JSON response may quote a text that is already escaped.
    let forms = forms.flat_map(|form| [escape_json(&form), form]);
    let base64_forms = [value, &decoded_password].into_iter().flat_map(list_base64_forms);
    forms.chain(base64_forms).filter(|form| !form.is_empty()).collect()
}

fn list_escaped_forms(text: &str) -> [String; 10] {
    let add_backslashes = |special: &str| {
        text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
    };
    let url = utf8_percent_encode(text, RESERVED).to_string();
    [
        text.to_owned(),
        strip_quotes(&format!("{text:?}")),
        // Encoders differ over the slash, which many keys contain.
        escape_json(text).replace('/', "\\/"),
        escape_json(text),
        url.replace("%2F", "/"),
        url,
        // As bash's `set -x`, `export -p` and `printf %q` print it, and Python's `repr`.
        text.replace('\'', r"'\''"),
        add_backslashes("\"$\\`"),
        add_backslashes(" !\"$&'()*,;<>?[\\]^`{|}"),
        add_backslashes("'\\"),
    ]
}

/// For each of the three alignments, the Base64 digits that depend only on `text`.
fn list_base64_forms(text: &str) -> impl Iterator<Item = String> {
    let forms = (0..3_usize).filter_map(move |padding| {
        let encoded = BASE64_STANDARD.encode(" ".repeat(padding) + text);
        encoded.get((padding * 4).div_ceil(3)..(padding + text.len()) * 4 / 3).map(str::to_owned)
    });
    // A shorter form would match unrelated text.
    forms.filter(|form| form.len() >= 8)
}

/// The forms of `value` in an encoded output, which is JSON or RON.
pub(super) fn list_stored_forms(value: &str) -> BTreeSet<String> {
    let escape_ron = |form: &str| form.chars().flat_map(char::escape_debug).collect();
    list_forms(value).into_iter().flat_map(|form| [escape_json(&form), escape_ron(&form), form]).collect()
}

/// The string values of a secret that is a JSON document, whose lines do not survive parsing.
fn list_strings(document: &Value) -> Vec<&str> {
    match document {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(list_strings).collect(),
        Value::Object(fields) => fields.values().flat_map(list_strings).collect(),
        _ => Vec::new(),
    }
}

pub(crate) fn escape_json(text: &str) -> String {
    strip_quotes(&Value::from(text).to_string())
}

fn strip_quotes(literal: &str) -> String {
    literal[1..literal.len() - 1].to_owned()
}
