//! Renders a request body in the format that its `Content-Type` names.

use flow_core::model::{ExactJson, TaskError};
use percent_encoding::utf8_percent_encode;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};

use super::response::{is_json_type, parse_media_type};
use crate::expr::{Inputs, Text};
use crate::secrets::RESERVED;

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Text(Text),
    Json(JsonTemplate),
}

/// JSON with placeholders in its strings.
#[derive(Clone, Debug)]
pub(crate) enum JsonTemplate {
    Fixed(ExactJson),
    Text(Text),
    List(Vec<JsonTemplate>),
    Object(Vec<(String, JsonTemplate)>),
}

impl JsonTemplate {
    pub fn list_texts(&self) -> Vec<&Text> {
        match self {
            Self::Fixed(_) => Vec::new(),
            Self::Text(text) => vec![text],
            Self::List(items) => items.iter().flat_map(Self::list_texts).collect(),
            Self::Object(fields) => fields.iter().flat_map(|(_, value)| value.list_texts()).collect(),
        }
    }

    pub fn render(&self, inputs: &Inputs<'_>) -> Result<ExactJson, TaskError> {
        match self {
            Self::Fixed(value) => Ok(value.clone()),
            Self::Text(text) => text.render_json(inputs),
            Self::List(items) => items.iter().map(|item| item.render(inputs)).collect(),
            Self::Object(fields) => {
                fields.iter().map(|(key, value)| Ok((key.clone(), value.render(inputs)?))).collect()
            }
        }
    }
}

impl Body {
    pub fn render(&self, inputs: &Inputs<'_>, headers: &mut HeaderMap) -> Result<String, TaskError> {
        if let Self::Json(_) = self {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        let media_type = parse_media_type(headers).unwrap_or(mime::STAR_STAR);
        let is_form = media_type.subtype() == mime::WWW_FORM_URLENCODED;
        match self {
            Self::Text(text) if is_form => text.render_form_text(inputs),
            Self::Text(text) if is_json_type(&media_type) => text.render_json_text(inputs),
            Self::Text(text) => text.render(inputs),
            Self::Json(json) if is_form => encode_form(&json.render(inputs)?)
                .ok_or_else(|| TaskError::fatal("a form `body` must be a map of texts, numbers or booleans")),
            Self::Json(_) if media_type.type_() == mime::MULTIPART => {
                Err(TaskError::fatal("a multipart `body` must be text"))
            }
            Self::Json(json) => Ok(json.render(inputs)?.to_string()),
        }
    }
}

fn encode_form(body: &ExactJson) -> Option<String> {
    let encode_field = |(name, value): (&String, &ExactJson)| {
        let value = match value {
            ExactJson::String(text) => text.to_string(),
            ExactJson::Number(_) | ExactJson::Bool(_) => value.to_string(),
            _ => return None,
        };
        Some(format!("{}={}", utf8_percent_encode(name, RESERVED), utf8_percent_encode(&value, RESERVED)))
    };
    Some(body.as_object()?.iter().map(encode_field).collect::<Option<Vec<_>>>()?.join("&"))
}
