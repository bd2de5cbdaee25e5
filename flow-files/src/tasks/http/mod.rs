//! A task that makes an HTTP request.

mod body;
mod download;
mod response;
mod transport;

use flow_core::model::TaskErrorExt;
use flow_runtime::internal::has_poll_interval;
use flow_runtime::{Cancelled, TaskError};
use reqwest::StatusCode;
use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request};
use serde_json::Value;

use super::attempt::{Attempt, TaskSettings, impl_task, task_setters};
use crate::error::quote_name;
use crate::expr::{Inputs, Text};
use crate::run_directory::Stream;
pub(crate) use body::{Body, JsonTemplate};
pub(crate) use download::Download;
use transport::Exchange;
pub(crate) use transport::is_http_url;

/// A task that makes one HTTP request for each attempt. The output is the response body: JSON if that is the
/// content type, and otherwise text.
///
/// 5xx, 408, 429 and connection errors use the task's retries, and honour `Retry-After`. Any other
/// status that is not 2xx is fatal. So is any failure after the server has accepted a request that is
/// not idempotent, such as a POST.
///
/// ```
/// use flow_files::{Http, Text};
/// use flow_runtime::Flow;
///
/// let page = Http::new("page", "https://alerts.example.com/pages")
///     .header("Authorization", Text::template("Bearer ${{ secrets.ALERTS_TOKEN }}")?)
///     .json(serde_json::json!({ "level": "high" }));
/// let mut flow = Flow::builder();
/// flow.task("page").retries(3).execute(page);
/// # Ok::<(), flow_files::TextError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Http {
    pub(crate) settings: TaskSettings,
    pub(crate) url: Text,
    pub(crate) method: Option<Text>,
    pub(crate) headers: Vec<(String, Text)>,
    pub(crate) body: Option<Body>,
    pub(crate) download: Option<Download>,
}

impl Http {
    /// A GET, or a POST if it is given a body.
    pub fn new(id: impl Into<String>, url: impl Into<Text>) -> Self {
        Self {
            settings: TaskSettings::new(id),
            url: url.into(),
            method: None,
            headers: Vec::new(),
            body: None,
            download: None,
        }
    }

    /// Sets the method.
    pub fn method(mut self, method: impl Into<Text>) -> Self {
        self.method = Some(method.into());
        self
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<Text>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets a text body.
    pub fn body(mut self, body: impl Into<Text>) -> Self {
        self.body = Some(Body::Text(body.into()));
        self
    }

    /// Sets a JSON body. Placeholders in `body` are not expanded.
    pub fn json(mut self, body: Value) -> Self {
        self.body = Some(Body::Json(JsonTemplate::Fixed((&body).into())));
        self
    }

    task_setters!();

    pub(crate) fn list_texts(&self) -> Vec<&Text> {
        let mut texts = match &self.body {
            None => Vec::new(),
            Some(Body::Text(text)) => vec![text],
            Some(Body::Json(json)) => json.list_texts(),
        };
        texts.extend(self.headers.iter().map(|(_, value)| value).chain(&self.method).chain([&self.url]));
        texts.extend(self.download.as_ref().map(|download| &download.path));
        texts
    }

    fn build_request(&self, inputs: &Inputs<'_>) -> Result<Request, TaskError> {
        let url = self.url.render_url(inputs)?.parse().ok().filter(is_http_url);
        let url = url.ok_or_else(|| reject_setting("URL", &self.url))?;
        let method = match &self.method {
            Some(text) => {
                text.render(inputs)?.to_uppercase().parse().map_err(|_| reject_setting("method", text))?
            }
            None if self.body.is_some() => Method::POST,
            None => Method::GET,
        };
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let value = HeaderValue::from_bytes(value.render_header(inputs)?.trim().as_bytes()).ok();
            let header = HeaderName::try_from(name).ok().zip(value);
            let (name, value) = header.ok_or_else(|| reject_setting("header", name))?;
            headers.try_append(name, value).map_err(TaskError::fatal)?;
        }
        // Without this header, a server may choose any content coding.
        headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
        let mut request = transport::get_client(&url)?.request(method, url);
        if let Some(body) = &self.body {
            request = request.body(body.render(inputs, &mut headers)?);
        }
        request.headers(headers).build().map_err(transport::convert_error)
    }

    async fn fetch_output(&self, attempt: &Attempt<'_>, exchange: &mut Exchange) -> Result<Value, TaskError> {
        // Errors show the URL as it was written, since the one that was sent may hold a secret.
        let add_context = |error: TaskError| error.add_context(format!("the request to {} failed", self.url));
        let request = self.build_request(&attempt.inputs)?;
        let path =
            self.download.as_ref().map(|download| download.resolve_path(&attempt.inputs)).transpose()?;
        let mut response = exchange.send_request(request).await.map_err(add_context)?;
        let status = response.status();
        if let Some(path) = path.filter(|_| status.is_success()) {
            let key = attempt.ctx.idempotency_key();
            download::save_body(&mut response, &path, &key).await.map_err(add_context)?;
            return Ok(path.to_string_lossy().into());
        }
        let mut capture = attempt.create_capture(Stream::Stdout, status.is_success());
        let read_result = response::read_body(&mut response, &mut capture).await;
        let (body, tail) = capture.finish()?;
        if !status.is_success() {
            let message = format!("{} answered {status}{tail}", self.url);
            if status == StatusCode::NOT_FOUND && has_poll_interval(attempt.ctx) {
                return Err(TaskError::not_ready().add_context(message));
            }
            let is_retryable = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
            let delay = response::parse_retry_after(response.headers()).unwrap_or_default();
            return Err(if is_retryable {
                TaskError::retry_after(delay, message)
            } else {
                TaskError::fatal(message)
            });
        }
        read_result.map_err(add_context)?;
        response::parse_body(&body, response.headers(), self.settings.output, attempt.ctx)
    }

    async fn run_attempt(&self, attempt: &Attempt<'_>) -> Result<Value, TaskError> {
        let has_secrets = self.list_texts().iter().any(|text| attempt.renders_secret(text));
        let mut exchange = Exchange { has_secrets, accepted: None };
        let result = tokio::select! {
            result = self.fetch_output(attempt, &mut exchange) => result,
            () = attempt.ctx.cancelled() => Err(Cancelled.into()),
        };
        match (result, exchange.accepted) {
            (Err(error), Some((method, status))) => Err(TaskError::fatal(format!(
                "the server accepted the {method} with {status}, so it is not retried: {error:#}"
            ))),
            (result, _) => result,
        }
    }
}

fn reject_setting(kind: &str, source: &impl ToString) -> TaskError {
    TaskError::fatal(format!("the {kind} {} is not valid", quote_name(&source.to_string())))
}

impl_task!(Http, cpu_cores: 0);
