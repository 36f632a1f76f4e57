//! Calls an engine, and says what its answer means.

use bytes::Bytes;
use reqwest::header::HeaderName;
use reqwest::{RequestBuilder, Response};
use tokio::time::Instant;

use super::exchange::{Client, Message, Silence, describe, read, remark, rest_asked};
use crate::bodies::{FREE_BYTES, Reservation, without_bom};
use crate::catalog::Engine;
use crate::ticket::Reply;
use crate::value::{AttemptId, Json, Name, Span, Time, limits};

/// How long calls are also signed with the secret that a rotation replaced.
const ROTATION_OVERLAP: Span = Span::from_secs(24 * 3600);

#[derive(Debug)]
pub struct EngineCall {
    pub attempt: AttemptId,
    pub idempotency_key: String,
    pub traceparent: String,
    pub trace_state: Option<Name>,
    pub body: Bytes,
    /// For the whole exchange, from connecting to the answer's last byte.
    pub timeout: Span,
    pub now: Time,
}

impl Client {
    /// Hold the place for as long as the reply is only in memory.
    pub async fn call_engine(&self, engine: &Engine, call: EngineCall) -> (Reply, Reservation) {
        let mut place = Reservation::default();
        let reply = match self.exchange(engine, call, &mut place).await {
            Ok(reply @ Reply::Succeeded(_)) => return (reply, place),
            Ok(reply) => reply,
            Err(Silence::TimedOut) => Reply::TimedOut,
            Err(broken @ Silence::Broken(_)) => Reply::Failed { status: None, message: broken.to_string() },
            Err(Silence::NotSent(cause)) => {
                tracing::warn!(engine = &*engine.name, cause, "an engine cannot be reached");
                Reply::Unreachable { message: cause }
            }
        };
        (reply, Reservation::default())
    }

    async fn exchange(&self, engine: &Engine, call: EngineCall, place: &mut Reservation) -> Result<Reply, Silence> {
        let EngineCall { attempt, idempotency_key, traceparent, trace_state, body, timeout, now } = call;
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
        let message = Message { id: attempt.to_string(), at: now, body };
        let mut response = self.post(&engine.url, secrets, message, headers, deadline).await?;

        let status = response.status().as_u16();
        if matches!(status, 200 | 201 | 204) {
            return Ok(output(&self.read_output(engine, &mut response, deadline, place).await?, &response));
        }
        let remark = remark(&mut response, deadline).await;
        let message = || format!("the engine {}", describe(&response, &remark));
        Ok(match status {
            202 => Reply::Accepted,
            429 | 503 => Reply::Busy { retry_after: rest_asked(&response, now) },
            408 | 500..=599 => Reply::Failed { status: Some(status), message: message() },
            _ => Reply::Rejected { status: Some(status), message: message() },
        })
    }

    async fn read_output(
        &self,
        engine: &Engine,
        response: &mut Response,
        deadline: Instant,
        place: &mut Reservation,
    ) -> Result<Vec<u8>, Silence> {
        let declared = response.content_length().map(|bytes| bytes.min(limits::PAYLOAD_BYTES as u64) as usize);
        let mut body = Vec::new();
        if declared.is_none_or(|bytes| bytes <= FREE_BYTES) {
            read(response, &mut body, FREE_BYTES, deadline).await?;
            if body.len() <= FREE_BYTES {
                return Ok(body);
            }
        }
        let began = Instant::now();
        *place = self.rooms.reserve(&engine.name, declared.unwrap_or(limits::PAYLOAD_BYTES)).await;
        body.reserve_exact(declared.unwrap_or(0));
        read(response, &mut body, limits::PAYLOAD_BYTES, deadline + began.elapsed()).await?;
        place.shrink_to(body.len());
        Ok(body)
    }
}

fn output(body: &[u8], response: &Response) -> Reply {
    // What was read of a body past the limit is cut short, and must not pass by losing its byte order mark.
    match Json::from_body(if body.len() > limits::PAYLOAD_BYTES { body } else { without_bom(body) }) {
        Ok(output) => Reply::Succeeded(output),
        Err(fault) => {
            Reply::Unusable { message: format!("the output {fault}; the engine {}", describe(response, body)) }
        }
    }
}
