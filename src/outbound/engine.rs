//! Calls an engine, and says what its answer means.

use bytes::Bytes;
use reqwest::header::HeaderName;
use reqwest::{Method, RequestBuilder, Response};
use serde::Serialize;
use tokio::time::Instant;
use utoipa::ToSchema;

use super::client::{HttpClient, Recipient, SignedBody, TransportError, describe, read, read_excerpt, retry_after};
use super::route::Route;
use crate::bodies::{FREE_BYTES, Reservation, without_bom};
use crate::catalog::Engine;
use crate::ticket::{Input, Job, JobTicket, Reply};
use crate::value::{AttemptId, Json, JsonError, Name, Rfc3339, Span, Time, limits};

/// How long calls are also signed with the secret that a rotation replaced.
const ROTATION_OVERLAP: Span = Span::from_secs(24 * 3600);

#[derive(Debug)]
pub struct EngineCall {
    pub attempt: AttemptId,
    pub idempotency_key: String,
    pub traceparent: String,
    pub trace_state: Option<Name>,
    /// For a task with a `request`.
    pub route: Option<Route>,
    pub body: Bytes,
    /// For the whole exchange, from connecting to the answer's last byte.
    pub timeout: Span,
    pub now: Time,
}

/// What an engine is sent.
#[derive(Serialize, ToSchema)]
#[schema(as = EngineCall, examples(json!({
    "attempt_id": "331e2b7a4c1d8001-1", "attempt": 1, "task": "assess", "pass": 1,
    "ticket": {"id": "331e2b7a4c1d8001", "key": null, "workflow": "refund", "version": 1},
    "input": {"data": {"amount": 120}, "outputs": {}}, "budget_ms": 400, "deadline": "2027-01-02T10:00:00.000000Z",
    "callback": {"url": "http://127.0.0.1:8080/v1/attempts/331e2b7a4c1d8001-1", "token": "…"}})))]
pub struct CallBody {
    #[schema(value_type = String)]
    attempt_id: AttemptId,
    /// Counts from 1.
    attempt: u32,
    /// What to do: the task's id, or for a compensation the name in its `undo`.
    #[schema(value_type = String)]
    task: Name,
    /// Counts from 1. A `back_to` or a `rewind` starts the next.
    pass: u32,
    #[schema(inline)]
    ticket: JobTicket,
    /// What the task's `input` makes. By default `{data, outputs}`: the ticket's data, and the outputs of the tasks
    /// directly before it, with `errors` if one of those failed. A compensation gets the original's `{input, output}`.
    #[schema(value_type = Json)]
    input: Input,
    /// How long to take. It shrinks under load, and is null if the task has no `duration`.
    #[schema(required)]
    budget_ms: Option<i64>,
    /// When the task must be done for its ticket to be on time.
    #[schema(required)]
    deadline: Option<Rfc3339>,
    #[schema(inline)]
    callback: CallbackAddress,
}

/// For answering later.
#[derive(Serialize, ToSchema)]
pub struct CallbackAddress {
    /// Add `/complete`, `/fail`, `/heartbeat` or `/release` to it.
    pub url: String,
    /// The bearer for those.
    pub token: String,
}

impl CallBody {
    pub fn new(job: Job, callback: CallbackAddress) -> Self {
        let Job { attempt_id, attempt, task, pass, ticket, input, budget_ms, deadline } = job;
        Self { attempt_id, attempt, task, pass, ticket, input, budget_ms, deadline, callback }
    }
}

impl HttpClient {
    /// The caller keeps the reservation until the reply has been committed.
    pub async fn call_engine(&self, engine: &Engine, call: EngineCall) -> (Reply, Reservation) {
        let reply = match self.exchange(engine, call).await {
            Ok(answered) => return answered,
            Err(TransportError::TimedOut) => Reply::TimedOut,
            Err(broken @ TransportError::Broken(_)) => Reply::Failed { status: None, message: broken.to_string() },
            Err(TransportError::NotSent(cause)) => {
                tracing::warn!(engine = &*engine.name, cause, "an engine cannot be reached");
                Reply::Unreachable { message: cause }
            }
        };
        (reply, Reservation::default())
    }

    async fn exchange(&self, engine: &Engine, call: EngineCall) -> Result<(Reply, Reservation), TransportError> {
        let EngineCall { attempt, idempotency_key, traceparent, trace_state, route, body, timeout, now } = call;
        let below = match route.as_ref().map(|route| route.below(&engine.url)).transpose() {
            Ok(below) => below,
            Err(message) => return Ok((Reply::Rejected { status: None, message }, Reservation::default())),
        };
        let deadline = Instant::now() + timeout.to_std();
        let previous = engine.previous_secret.as_ref().filter(|(_, replaced)| now < *replaced + ROTATION_OVERLAP);
        let secrets = std::iter::once(&engine.secret).chain(previous.map(|(secret, _)| secret));
        let headers = |mut request: RequestBuilder| {
            if let Some(state) = trace_state {
                request = request.header(const { HeaderName::from_static("tracestate") }, &*state);
            }
            request
                .header(const { HeaderName::from_static("idempotency-key") }, idempotency_key)
                .header(const { HeaderName::from_static("traceparent") }, traceparent)
        };
        let message = SignedBody { id: attempt.to_string(), at: now, body };
        let to = Recipient { url: below.as_ref().unwrap_or(&engine.url), ..recipient(engine) };
        let method = route.as_ref().map_or(Method::POST, |route| route.method.clone());
        let mut response = self.send(method, to, secrets, message, headers, deadline).await?;

        let status = response.status().as_u16();
        if route.is_some() && response.status().is_success() {
            // An outside API has done its work whatever it answers.
            return self.read_output(engine, response, deadline, Json::from_body_or_text).await;
        }
        if matches!(status, 200 | 201 | 204) {
            return self.read_output(engine, response, deadline, Json::from_body).await;
        }
        let excerpt = read_excerpt(&mut response, deadline).await;
        let message = || format!("the engine {}", describe(recipient(engine), &response, &excerpt));
        let reply = match status {
            202 => Reply::Accepted,
            429 | 503 => Reply::Busy { retry_after: retry_after(&response, now) },
            408 | 500..=599 => Reply::Failed { status: Some(status), message: message() },
            _ => Reply::Rejected { status: Some(status), message: message() },
        };
        Ok((reply, Reservation::default()))
    }

    async fn read_output(
        &self,
        engine: &Engine,
        mut response: Response,
        deadline: Instant,
        parse: Parse,
    ) -> Result<(Reply, Reservation), TransportError> {
        let declared = response.content_length().map(|bytes| bytes.min(limits::PAYLOAD_BYTES as u64) as usize);
        let mut body = Vec::new();
        if declared.is_none_or(|bytes| bytes <= FREE_BYTES) {
            read(&mut response, &mut body, FREE_BYTES, deadline).await?;
            if body.len() <= FREE_BYTES {
                return Ok((output(engine, &response, &body, parse), Reservation::default()));
            }
        }
        let began = Instant::now();
        let mut reservation = self.memory.reserve(&engine.name, declared.unwrap_or(limits::PAYLOAD_BYTES)).await;
        body.reserve_exact(declared.unwrap_or(0));
        // The wait for memory is not the engine's fault, so it extends the deadline.
        read(&mut response, &mut body, limits::PAYLOAD_BYTES, deadline + began.elapsed()).await?;
        reservation.shrink_to(body.len());
        let reply = output(engine, &response, &body, parse);
        let is_kept = matches!(reply, Reply::Succeeded(_));
        Ok((reply, if is_kept { reservation } else { Reservation::default() }))
    }
}

fn recipient(engine: &Engine) -> Recipient<'_> {
    Recipient { url: &engine.url, headers: &engine.headers }
}

type Parse = fn(&[u8]) -> Result<Json, JsonError>;

fn output(engine: &Engine, response: &Response, body: &[u8], parse: Parse) -> Reply {
    // What was read of a body past the limit is cut short, and must not pass by losing its byte order mark.
    let json = if body.len() > limits::PAYLOAD_BYTES { body } else { without_bom(body) };
    let explain = |fault| format!("the output {fault}; the engine {}", describe(recipient(engine), response, body));
    parse(json).map_or_else(|fault| Reply::Unusable { message: explain(fault) }, Reply::Succeeded)
}
