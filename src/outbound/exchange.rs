//! One signed POST, and the bounded reading of its answer.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Body, RequestBuilder, Response};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::address::{URL_BYTES, names_link_local};
use super::redaction::redact;
use super::resolver::Resolver;
use super::rooms::AnswerMemory;
use super::signature::sign;
use crate::catalog::Secret;
use crate::value::{Span, Time, excerpt, limits};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Common servers close an idle connection after two seconds or more. Giving it up before they do
/// avoids sending a call into a connection that is being closed, which would cost an attempt.
const IDLE_TIMEOUT: Duration = Duration::from_millis(1500);
/// To one host. Each keeps a buffer as large as its last answer needed, up to 400 kB.
const MAX_IDLE_CONNECTIONS: usize = 256;
/// How long a body is waited for once the status has said all that matters.
const REMARK_TIMEOUT: Duration = Duration::from_millis(250);
/// More than is kept, so that a token that the cut would split is still seen whole and hidden.
const REMARK_BYTES: usize = limits::ERROR_BYTES + URL_BYTES;
/// So that one mistaken `Retry-After` does not stop all calls for days.
const MAX_REST: Span = Span::from_secs(3600);

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    resolver: Resolver,
    pub(super) rooms: Arc<AnswerMemory>,
}

/// What is signed.
pub(super) struct Message {
    pub id: String,
    pub at: Time,
    pub body: Bytes,
}

/// Why there is no answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum Silence {
    #[error("no connection: {0}")]
    NotSent(String),
    #[error("no answer in time")]
    TimedOut,
    #[error("the connection broke: {0}")]
    Broken(String),
}

impl Client {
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
        Ok(Self { http, resolver, rooms: AnswerMemory::new().into() })
    }

    /// Sends `message`, with the headers that `more` adds, and waits for the head of the answer.
    pub(super) async fn post<'a>(
        &self,
        url: &Url,
        secrets: impl Iterator<Item = &'a Secret>,
        message: Message,
        more: impl FnOnce(RequestBuilder) -> RequestBuilder,
        deadline: Instant,
    ) -> Result<Response, Silence> {
        if names_link_local(url) {
            return Err(Silence::NotSent("the address is link-local".into()));
        }
        // Beforehand, or it would count towards the time to connect.
        if let Some(name) = url.domain() {
            self.resolver.addresses(name, deadline).await.map_err(|cause| Silence::NotSent(cause.into()))?;
        }
        let timestamp = (message.at.micros() / 1_000_000).to_string();
        let signature = sign(secrets, &message.id, &timestamp, &message.body);
        let request = (self.http.post(url.clone()))
            .header(CONTENT_TYPE, const { HeaderValue::from_static("application/json") })
            .header(CONTENT_LENGTH, message.body.len())
            .header(const { HeaderName::from_static("webhook-id") }, message.id)
            .header(const { HeaderName::from_static("webhook-timestamp") }, timestamp)
            .header(const { HeaderName::from_static("webhook-signature") }, signature);
        let (body, taken) = watched(message.body);
        let outcome = timeout_at(deadline, more(request).body(body).send()).await;
        match (outcome, taken.load(Ordering::Acquire)) {
            (Ok(Ok(response)), _) => Ok(response),
            (Ok(Err(error)), true) => Err(Silence::Broken(root_cause(error))),
            (Ok(Err(error)), false) => Err(Silence::NotSent(root_cause(error))),
            (Err(_), true) => Err(Silence::TimedOut),
            (Err(_), false) => Err(Silence::NotSent("timed out".into())),
        }
    }
}

/// A body that says whether a connection has taken it. Until one has, no work can have begun.
fn watched(body: Bytes) -> (Body, Arc<AtomicBool>) {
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
) -> Result<(), Silence> {
    while body.len() <= limit {
        match timeout_at(deadline, response.chunk()).await {
            Ok(Ok(Some(chunk))) => body.extend_from_slice(&chunk),
            Ok(Ok(None)) => break,
            Ok(Err(error)) => return Err(Silence::Broken(root_cause(error))),
            Err(_) => return Err(Silence::TimedOut),
        }
    }
    Ok(())
}

/// As much of the body's start as comes promptly. Reading it also keeps the connection for reuse.
pub(super) async fn remark(response: &mut Response, deadline: Instant) -> Vec<u8> {
    let mut body = Vec::new();
    // The status stands, however the body ends.
    let _ = read(response, &mut body, REMARK_BYTES, deadline.min(Instant::now() + REMARK_TIMEOUT)).await;
    body
}

/// The status and the start of the body, for people.
pub(super) fn describe(response: &Response, body: &[u8]) -> String {
    let start = redact(&String::from_utf8_lossy(&body[..body.len().min(REMARK_BYTES)]), response.url());
    let status = response.status().as_u16();
    match excerpt(start.trim(), limits::ERROR_BYTES) {
        "" => format!("answered {status}"),
        start => format!("answered {status}: {start}"),
    }
}

pub(super) fn rest_asked(response: &Response, now: Time) -> Option<Span> {
    retry_after(response.headers().get(RETRY_AFTER)?.to_str().ok()?, now)
}

/// Reads `Retry-After`, which is seconds or a date.
pub(super) fn retry_after(text: &str, now: Time) -> Option<Span> {
    let rest = match text.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Span::from_secs_f64(seconds),
        Ok(_) => return None,
        Err(_) => {
            let since_epoch: Duration = httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?;
            Time::default() + Span::from(since_epoch) - now
        }
    };
    Some(rest.clamp(Span::ZERO, MAX_REST))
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
