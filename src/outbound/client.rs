//! One signed request, and the bounded reading of its answer.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Body, Method, RequestBuilder, Response};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::address::names_link_local;
use super::headers::HEADER_BYTES;
use super::memory::ResponseMemory;
use super::redaction::redact;
use super::resolver::Resolver;
use super::signature::sign;
use crate::catalog::Secret;
use crate::value::{Name, Span, Time, excerpt, limits};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Common servers close an idle connection after two seconds or more. Giving it up before they do
/// avoids sending a call into a connection that is being closed, which would cost an attempt.
const IDLE_TIMEOUT: Duration = Duration::from_millis(1500);
/// The limit is per host. Each connection keeps a buffer as large as its last answer needed, up to 400 kB.
const MAX_IDLE_CONNECTIONS: usize = 256;
/// How long a body is waited for once the status has said all that matters.
const EXCERPT_TIMEOUT: Duration = Duration::from_millis(250);
/// More is read than an error keeps, so that a token which straddles the cut is still recognised and redacted.
const EXCERPT_BYTES: usize = limits::ERROR_BYTES + HEADER_BYTES;
/// So that one mistaken `Retry-After` does not stop all calls for days.
const MAX_RETRY_AFTER: Span = Span::from_secs(3600);

#[derive(Clone)]
pub struct HttpClient {
    http: reqwest::Client,
    resolver: Resolver,
    pub(super) memory: Arc<ResponseMemory>,
}

/// Whom a request is for, as it was registered.
#[derive(Clone, Copy)]
pub(super) struct Recipient<'a> {
    pub url: &'a Url,
    pub headers: &'a [(Name, Secret)],
}

/// A body, which may be empty, with the id and the time that its signature also covers.
pub(super) struct SignedBody {
    pub id: String,
    pub at: Time,
    pub body: Bytes,
}

/// Why there is no answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum TransportError {
    #[error("no connection: {0}")]
    NotSent(String),
    #[error("no answer in time")]
    TimedOut,
    #[error("the connection broke: {0}")]
    Broken(String),
}

impl HttpClient {
    pub fn new() -> reqwest::Result<Self> {
        Self::with_resolver(Resolver::system())
    }

    pub(super) fn with_resolver(resolver: Resolver) -> reqwest::Result<Self> {
        let builder = || {
            reqwest::Client::builder()
                .user_agent(concat!("hooke/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .no_proxy()
                .dns_resolver(resolver.clone())
                .http1_only()
                .tcp_nodelay(true)
                .connect_timeout(CONNECT_TIMEOUT)
                .pool_idle_timeout(IDLE_TIMEOUT)
                .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
        };
        let http = builder().build().or_else(|error| {
            tracing::warn!(cause = root_cause(error), "without CA certificates only http:// URLs can be called");
            builder().tls_certs_only([]).build()
        })?;
        Ok(Self { http, resolver, memory: ResponseMemory::new().into() })
    }

    /// Sends `message`, and waits for the status and headers of the response.
    pub(super) async fn send<'a>(
        &self,
        method: Method,
        Recipient { url, headers }: Recipient<'_>,
        secrets: impl Iterator<Item = &'a Secret>,
        message: SignedBody,
        add_headers: impl FnOnce(RequestBuilder) -> RequestBuilder,
        deadline: Instant,
    ) -> Result<Response, TransportError> {
        if names_link_local(url) {
            return Err(TransportError::NotSent("the address is link-local".into()));
        }
        // The name is looked up first, so that a slow lookup does not count towards `CONNECT_TIMEOUT`.
        if let Some(name) = url.domain() {
            self.resolver.addresses(name, deadline).await.map_err(|cause| TransportError::NotSent(cause.into()))?;
        }
        let timestamp = (message.at.micros() / 1_000_000).to_string();
        let signature = sign(secrets, &message.id, &timestamp, &message.body);
        let has_body = !message.body.is_empty();
        let mut request = self.http.request(method.clone(), url.clone());
        for (name, value) in headers {
            request = request.header(&**name, &value.0);
        }
        if has_body && !headers.iter().any(|(name, _)| **name == *CONTENT_TYPE.as_str()) {
            request = request.header(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
        }
        if has_body || !matches!(method, Method::GET | Method::DELETE) {
            request = request.header(CONTENT_LENGTH, message.body.len());
        }
        let request = request
            .header(const { HeaderName::from_static("webhook-id") }, message.id)
            .header(const { HeaderName::from_static("webhook-timestamp") }, timestamp)
            .header(const { HeaderName::from_static("webhook-signature") }, signature);
        let (body, taken) = track_sending(message.body);
        let outcome = timeout_at(deadline, add_headers(request).body(body).send()).await;
        // Nothing takes an empty body, so such a request counts as sent unless it is known not to be.
        let never_left = matches!(&outcome, Ok(Err(error)) if error.is_connect() || error.is_builder());
        match (outcome, if has_body { taken.load(Ordering::Acquire) } else { !never_left }) {
            (Ok(Ok(response)), _) => Ok(response),
            (Ok(Err(error)), true) => Err(TransportError::Broken(root_cause(error))),
            (Ok(Err(error)), false) => Err(TransportError::NotSent(root_cause(error))),
            (Err(_), true) => Err(TransportError::TimedOut),
            (Err(_), false) => Err(TransportError::NotSent("timed out".into())),
        }
    }
}

/// Also returns a flag that is set once a connection has taken the body. Until then, no work can have begun.
fn track_sending(body: Bytes) -> (Body, Arc<AtomicBool>) {
    let taken = Arc::new(AtomicBool::new(false));
    let mark = Arc::clone(&taken);
    let body = Full::new(body).map_frame(move |frame| {
        mark.store(true, Ordering::Release);
        frame
    });
    (Body::wrap(body), taken)
}

/// Appends to `body` until the answer ends, or `body` is past `limit`.
pub(super) async fn read(
    response: &mut Response,
    body: &mut Vec<u8>,
    limit: usize,
    deadline: Instant,
) -> Result<(), TransportError> {
    while body.len() <= limit {
        match timeout_at(deadline, response.chunk()).await {
            Ok(Ok(Some(chunk))) => body.extend_from_slice(&chunk),
            Ok(Ok(None)) => break,
            Ok(Err(error)) => return Err(TransportError::Broken(root_cause(error))),
            Err(_) => return Err(TransportError::TimedOut),
        }
    }
    Ok(())
}

/// Reads the start of the body, for an error message. Reading it also lets the connection be reused.
pub(super) async fn read_excerpt(response: &mut Response, deadline: Instant) -> Vec<u8> {
    let mut body = Vec::new();
    // The status stands, however the body ends.
    let _ = read(response, &mut body, EXCERPT_BYTES, deadline.min(Instant::now() + EXCERPT_TIMEOUT)).await;
    body
}

/// The status and the start of the body, for people.
pub(super) fn describe(from: Recipient<'_>, response: &Response, body: &[u8]) -> String {
    let start = redact(&String::from_utf8_lossy(&body[..body.len().min(EXCERPT_BYTES)]), from.url, from.headers);
    let status = response.status().as_u16();
    match excerpt(start.trim(), limits::ERROR_BYTES) {
        "" => format!("answered {status}"),
        start => format!("answered {status}: {start}"),
    }
}

pub(super) fn retry_after(response: &Response, now: Time) -> Option<Span> {
    parse_retry_after(response.headers().get(RETRY_AFTER)?.to_str().ok()?, now)
}

/// Reads `Retry-After`, which is seconds or a date.
pub(super) fn parse_retry_after(text: &str, now: Time) -> Option<Span> {
    let delay = match text.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Span::from_secs_f64(seconds),
        Ok(_) => return None,
        Err(_) => {
            let since_epoch: Duration = httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?;
            Time::default() + Span::from(since_epoch) - now
        }
    };
    Some(delay.clamp(Span::ZERO, MAX_RETRY_AFTER))
}

/// The innermost cause says the most. The URL stays out, as it may hold a credential.
fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &(dyn Error + 'static) = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    match cause.downcast_ref::<io::Error>() {
        // "connection refused", without the number that the system gives it.
        Some(error) if error.kind() == io::ErrorKind::ConnectionRefused => error.kind().to_string(),
        _ => cause.to_string(),
    }
}
