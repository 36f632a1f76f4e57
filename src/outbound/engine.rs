//! Calls an engine, and says what its answer means.

use reqwest::header::HeaderName;
use reqwest::{RequestBuilder, Response};
use tokio::time::Instant;

use super::exchange::{Client, Message, Silence, describe, read, remark, rest_asked};
use crate::bodies::without_bom;
use crate::round::Engine;
use crate::ticket::Reply;
use crate::value::{AttemptId, Json, Span, Time, limits};

/// How long calls are also signed with the secret that a rotation replaced.
const ROTATION_OVERLAP: Span = Span::from_secs(24 * 3600);

#[derive(Debug)]
pub struct EngineCall {
    pub attempt: AttemptId,
    pub idempotency_key: String,
    pub traceparent: String,
    pub body: Vec<u8>,
    /// For the whole exchange, from connecting to the answer's last byte.
    pub timeout: Span,
    pub now: Time,
}

impl Client {
    pub async fn call_engine(&self, engine: &Engine, call: EngineCall) -> Reply {
        match self.exchange(engine, call).await {
            Ok(reply) => reply,
            Err(Silence::TimedOut) => Reply::TimedOut,
            Err(broken @ Silence::Broken(_)) => Reply::Failed { status: None, message: broken.to_string() },
            Err(Silence::NotSent(cause)) => {
                tracing::warn!(engine = &*engine.name, cause, "an engine cannot be reached");
                Reply::Unreachable { message: cause }
            }
        }
    }

    async fn exchange(&self, engine: &Engine, call: EngineCall) -> Result<Reply, Silence> {
        let EngineCall { attempt, idempotency_key, traceparent, body, timeout, now } = call;
        let deadline = Instant::now() + timeout.to_std();
        let previous = engine.previous_secret.as_ref().filter(|(_, replaced)| now < *replaced + ROTATION_OVERLAP);
        let secrets = std::iter::once(&engine.secret).chain(previous.map(|(secret, _)| secret));
        let headers = |request: RequestBuilder| {
            request
                .header(const { HeaderName::from_static("idempotency-key") }, idempotency_key)
                .header(const { HeaderName::from_static("traceparent") }, traceparent)
        };
        let message = Message { id: attempt.to_string(), at: now, body };
        let mut response = self.post(&engine.url, secrets, message, headers, deadline).await?;

        let status = response.status().as_u16();
        if matches!(status, 200 | 201 | 204) {
            return output(&mut response, deadline).await;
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
}

async fn output(response: &mut Response, deadline: Instant) -> Result<Reply, Silence> {
    let mut body = Vec::new();
    read(response, &mut body, limits::PAYLOAD_BYTES, deadline).await?;
    Ok(match Json::from_body(without_bom(&body)) {
        Ok(output) => Reply::Succeeded(output),
        Err(fault) => {
            Reply::Unusable { message: format!("the output {fault}; the engine {}", describe(response, &body)) }
        }
    })
}
