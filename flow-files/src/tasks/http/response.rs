//! Converts a response into a task's output or error.

use std::io::Read;
use std::time::{Duration, SystemTime};

use encoding_rs::{Encoding, UTF_8};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use flow_runtime::{Context, TaskError};
use mime::Mime;
use reqwest::Response;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, RETRY_AFTER};
use serde_json::Value;

use super::transport::convert_error;
use crate::error::quote_name;
use crate::process::Sink;
use crate::tasks::capture::{MAX_OUTPUT_BYTES, Output, check_output_size};

/// Writes the body to `sink`, with its content codings removed.
pub(super) async fn read_body(response: &mut Response, sink: &mut impl Sink) -> Result<(), TaskError> {
    let codings = list_content_codings(response.headers());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(convert_error)? {
        if codings.is_empty() {
            sink.write(&chunk)?;
        } else {
            check_output_size(body.len() + chunk.len())?;
            body.extend_from_slice(&chunk);
        }
    }
    // A response to HEAD names the codings of a body that it does not contain.
    if body.is_empty() {
        return Ok(());
    }
    sink.write(&codings.iter().try_rfold(body, |body, coding| decompress_body(&body, coding))?)
}

/// In the order in which the server applied them.
pub(super) fn list_content_codings(headers: &HeaderMap) -> Vec<String> {
    let values = headers.get_all(CONTENT_ENCODING).iter();
    let codings = values.flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    let codings = codings.map(|coding| String::from_utf8_lossy(coding).trim().to_lowercase());
    codings.filter(|coding| !matches!(coding.as_str(), "" | "identity")).collect()
}

pub(super) fn create_decoder<'a>(
    source: impl Read + 'a,
    coding: &str,
) -> Result<Box<dyn Read + 'a>, TaskError> {
    Ok(match coding {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(source)),
        "deflate" => Box::new(ZlibDecoder::new(source)),
        _ => {
            return Err(TaskError::fatal(format!(
                "the response has the `Content-Encoding` {}; only `gzip` and `deflate` are supported",
                quote_name(coding)
            )));
        }
    })
}

fn decompress_body(body: &[u8], coding: &str) -> Result<Vec<u8>, TaskError> {
    let decoder = create_decoder(body, coding)?;
    let mut decoded = Vec::new();
    let result = decoder.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut decoded);
    check_output_size(result.map_err(|error| format!("the response is not valid {coding} data: {error}"))?)?;
    Ok(decoded)
}

/// `format` overrides the media type.
pub(super) fn parse_body(
    body: &[u8],
    headers: &HeaderMap,
    format: Option<Output>,
    ctx: &Context,
) -> Result<Value, TaskError> {
    if body.is_empty() {
        return format.map_or(Ok(Value::Null), |format| format.parse_output(body, ctx));
    }
    let media_type = parse_media_type(headers).unwrap_or(mime::STAR_STAR);
    let is_json = is_json_type(&media_type);
    // JSON has no `charset` parameter (RFC 8259, section 11).
    let encoding = match media_type.get_param(mime::CHARSET).filter(|_| !is_json) {
        Some(charset) => Encoding::for_label(charset.as_str().as_bytes()).ok_or_else(|| {
            TaskError::fatal(format!("the response has the unknown charset {}", quote_name(charset.as_str())))
        })?,
        None => UTF_8,
    };
    let (text, encoding, has_errors) = encoding.decode(body);
    if has_errors {
        return Err(TaskError::fatal(format!("the response body is not valid {} text", encoding.name())));
    }
    match format.or(is_json.then_some(Output::Json)) {
        Some(format) => format.parse_output(text.as_bytes(), ctx),
        None => Ok(text.into()),
    }
}

pub(super) fn is_json_type(media_type: &Mime) -> bool {
    media_type.subtype() == mime::JSON || media_type.suffix() == Some(mime::JSON)
}

/// RFC 9110 allows whitespace around `;`, and empty parameters, both of which `Mime` rejects.
pub(super) fn parse_media_type(headers: &HeaderMap) -> Option<Mime> {
    let header = String::from_utf8_lossy(headers.get(CONTENT_TYPE)?.as_bytes());
    let mut segments = header.split(';').map(str::trim);
    let essence = segments.next()?;
    let parameters = segments.filter(|segment| segment.contains('='));
    [essence].into_iter().chain(parameters).collect::<Vec<_>>().join(";").parse().or(essence.parse()).ok()
}

/// `Retry-After` is a number of seconds or a date.
pub(super) fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let parse_date = || httpdate::parse_http_date(header).ok()?.duration_since(SystemTime::now()).ok();
    header.parse().map(Duration::from_secs).ok().or_else(parse_date)
}
