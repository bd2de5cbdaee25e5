//! Sends a request and follows its redirects (RFC 9110, section 15.4).

use std::sync::LazyLock;
use std::time::Duration;

use flow_runtime::TaskError;
use reqwest::header::{
    AUTHORIZATION, CONTENT_LENGTH, COOKIE, HOST, LOCATION, PROXY_AUTHORIZATION, TRANSFER_ENCODING,
};
use reqwest::{Client, ClientBuilder, Method, Request, Response, StatusCode, Url, redirect};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;

/// The state of one request across its redirects.
pub(super) struct Exchange {
    /// A request that contains a secret is not redirected to another origin.
    pub has_secrets: bool,
    /// The method and status, once the server has processed a non-idempotent request. After that, no
    /// failure may lead to a retry.
    pub accepted: Option<(Method, StatusCode)>,
}

impl Exchange {
    /// Returns the first response that is not a redirect.
    pub async fn send_request(&mut self, mut request: Request) -> Result<Response, TaskError> {
        for _ in 0..=MAX_REDIRECTS {
            set_content_length(&mut request);
            let copy = request.try_clone().expect("the request body is not a stream");
            let response = get_client(request.url())?.execute(copy).await.map_err(convert_error)?;
            let status = response.status();
            if !request.method().is_idempotent() && (status.is_success() || status == StatusCode::SEE_OTHER) {
                self.accepted = Some((request.method().clone(), status));
            }
            match (status.as_u16(), response.headers().get(LOCATION)) {
                (301..=303 | 307 | 308, Some(location)) => {
                    self.redirect_request(&mut request, status, location.as_bytes())
                        .map_err(TaskError::fatal)?;
                }
                _ => return Ok(response),
            }
        }
        Err(TaskError::fatal(format!("the request is over the limit of {MAX_REDIRECTS} redirects")))
    }

    /// Only status 303 changes the method and drops the body.
    fn redirect_request(
        &self,
        request: &mut Request,
        status: StatusCode,
        location: &[u8],
    ) -> Result<(), String> {
        let target = str::from_utf8(location).ok().and_then(|location| request.url().join(location).ok());
        let target = target.filter(is_http_url);
        let target = target.ok_or_else(|| format!("the `Location` of {status} is not an HTTP URL"))?;
        // Servers use 302 both for "send it there" and for "done, the result is there". A GET would
        // lose the request in the first case, and a POST would repeat it in the second.
        if status == StatusCode::FOUND && !request.method().is_idempotent() {
            return Err(format!(
                "{status} does not say whether the server processed the {}; its `Location` is {}{}",
                request.method(),
                target.origin().ascii_serialization(),
                target.path()
            ));
        }
        if target.origin() != request.url().origin() {
            if self.has_secrets {
                return Err("a request with a secret is not redirected to another origin".to_owned());
            }
            for name in [AUTHORIZATION, COOKIE, HOST, PROXY_AUTHORIZATION] {
                request.headers_mut().remove(name);
            }
        }
        if status == StatusCode::SEE_OTHER && request.method() != Method::HEAD {
            *request.method_mut() = Method::GET;
            *request.body_mut() = None;
            let headers = request.headers_mut();
            let names = headers.keys().filter(|name| name.as_str().starts_with("content-"));
            for name in names.cloned().chain([TRANSFER_ENCODING]).collect::<Vec<_>>() {
                headers.remove(name);
            }
        }
        *request.url_mut() = target;
        Ok(())
    }
}

pub(crate) fn is_http_url(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// The client omits the header for an empty body, which many servers answer with 411.
fn set_content_length(request: &mut Request) {
    let body_length = request.body().and_then(|body| body.as_bytes()).map(<[u8]>::len);
    let expects_body = matches!(*request.method(), Method::POST | Method::PUT | Method::PATCH);
    if let Some(length) = body_length.or(expects_body.then_some(0)) {
        request.headers_mut().insert(CONTENT_LENGTH, length.into());
    }
}

/// Omits the URL, which may contain a secret.
pub(super) fn convert_error(error: reqwest::Error) -> TaskError {
    let error = error.without_url();
    if error.is_builder() { TaskError::fatal(error) } else { TaskError::new(error) }
}

/// The default client cannot be built on a system without CA certificates, which `http` does not need.
pub(super) fn get_client(url: &Url) -> Result<Client, TaskError> {
    type LazyClient = LazyLock<Result<Client, TaskError>>;
    static DEFAULT: LazyClient = LazyLock::new(|| build_client(Client::builder()));
    static WITHOUT_CERTIFICATES: LazyClient =
        LazyLock::new(|| build_client(Client::builder().tls_certs_only([])));
    if DEFAULT.is_err() && url.scheme() == "http" { WITHOUT_CERTIFICATES.clone() } else { DEFAULT.clone() }
}

fn build_client(builder: ClientBuilder) -> Result<Client, TaskError> {
    builder
        .user_agent(concat!("flow/", env!("CARGO_PKG_VERSION")))
        // An idle connection belongs to one tokio runtime, and the client outlives that runtime.
        .pool_max_idle_per_host(0)
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirect::Policy::none())
        // Another crate may enable reqwest's gzip decoder, which drops all members but the first.
        .no_decompression()
        .build()
        .map_err(TaskError::fatal)
}
