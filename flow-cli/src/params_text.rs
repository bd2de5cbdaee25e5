//! A run's params on one line.

use console::truncate_str;
use flow_core::model::ExactJson;
use flow_service::MASK;

use crate::text::sanitize_line;

/// A param whose name contains one of these is masked in text, which often ends up in a log.
const SENSITIVE_WORDS: [&str; 7] =
    ["password", "passwd", "secret", "token", "credential", "apikey", "privatekey"];

/// The widths in columns at which text is cut.
#[derive(Clone, Copy)]
pub struct Widths {
    pub value: usize,
    pub line: usize,
}

impl Widths {
    pub const TABLE: Self = Self { value: 24, line: 60 };
    pub const SUMMARY: Self = Self { value: 80, line: 400 };
    pub const UNLIMITED: Self = Self { value: usize::MAX, line: usize::MAX };
}

/// `day=2027-01-01 regions=["eu","us"]`. Empty if there are no params.
pub fn format_params(params: &ExactJson, widths: Widths) -> String {
    let line = match mask_credentials(params) {
        ExactJson::Null => String::new(),
        ExactJson::Object(fields) => {
            let pairs =
                fields.iter().map(|(name, value)| format!("{name}={}", format_value(value, widths.value)));
            pairs.collect::<Vec<_>>().join(" ")
        }
        value => format_value(&value, widths.line),
    };
    truncate_text(sanitize_line(&line), widths.line)
}

/// A string is quoted unless it is one word that is not JSON.
fn format_value(value: &ExactJson, width: usize) -> String {
    let is_word = |text: &str| {
        !text.is_empty()
            && !text.contains(|c: char| c.is_whitespace() || c.is_control())
            && serde_json::from_str::<serde::de::IgnoredAny>(text).is_err()
    };
    match value {
        ExactJson::String(text) if is_word(text) => truncate_text(text.to_string(), width),
        value => truncate_text(value.to_string(), width),
    }
}

fn truncate_text(text: String, width: usize) -> String {
    if text.len() <= width { text } else { truncate_str(&text, width, "…").into_owned() }
}

/// Masks each text under a sensitive name, and the password of each URL.
fn mask_credentials(value: &ExactJson) -> ExactJson {
    let mask_field = |(name, value): (&String, &ExactJson)| {
        let letters = name.to_lowercase().replace(['_', '-'], "");
        let is_masked = SENSITIVE_WORDS.iter().any(|word| letters.contains(word))
            && !matches!(value, ExactJson::Null | ExactJson::Bool(_) | ExactJson::Number(_));
        (name.clone(), if is_masked { MASK.into() } else { mask_credentials(value) })
    };
    match value {
        ExactJson::Object(fields) => fields.iter().map(mask_field).collect(),
        ExactJson::Array(elements) => elements.iter().map(mask_credentials).collect(),
        ExactJson::String(text) => {
            mask_url_password(text).map_or_else(|| value.clone(), |url| url.as_str().into())
        }
        _ => value.clone(),
    }
}

/// `None` unless `text` is a URL with a password.
fn mask_url_password(text: &str) -> Option<String> {
    let (scheme, rest) = text.split_once("://")?;
    let (user_info, _) = rest.split('/').next()?.rsplit_once('@')?;
    let (user, _) = user_info.split_once(':')?;
    Some(format!("{scheme}://{user}:{MASK}{}", &rest[user_info.len()..]))
}
