//! The OpenAPI entries for the calls that Hooke makes, which users' own endpoints must answer.
#![expect(dead_code, reason = "these items only describe what other modules send")]

use utoipa::{IntoParams, OpenApi};

use crate::outbound::CallBody;
use crate::round::Webhook;

#[derive(OpenApi)]
#[openapi(paths(run_task, receive_webhook))]
pub(super) struct OutboundCalls;

#[derive(IntoParams)]
#[into_params(parameter_in = Header, rename_all = "kebab-case")]
struct Signature {
    /// Names the attempt or the webhook.
    webhook_id: String,
    /// In Unix seconds. Refuse one that is minutes away from now.
    webhook_timestamp: String,
    /// A list separated by spaces. One entry is `v1,` and the HMAC-SHA256 of `id.timestamp.body` in base64, as Standard
    /// Webhooks defines it. The key is the part of the secret after `whsec_`, decoded from base64.
    webhook_signature: String,
}

/// Run a task
///
/// Hooke sends this to an engine's `url`. A task is delivered at least once, and exactly one result counts.
#[utoipa::path(post, path = "task", tag = "engines", request_body = CallBody,
    params(("Idempotency-Key" = String, Header, description = "The same on every attempt: do the work once for each."),
           ("traceparent" = String, Header, description = "W3C trace context."), Signature),
    responses(
        (status = 200, description = "It is done, as also with 201 and 204. The body is the output: JSON of up to 1 MiB, or nothing for null.",
         body = Value, example = json!({"done": "assess"})),
        (status = 202, description = "The work goes on, and the engine will report to `callback.url`. Its slot stays taken."),
        (status = 408, description = "The attempt failed, as with a 5xx."),
        (status = 409, description = "After an attempt whose result is unknown: the work is still under way, and Hooke asks again. Otherwise the task fails for good."),
        (status = 429, description = "Not now. The task is offered again and uses no attempt. `Retry-After` gets the engine a rest."),
        (status = 503, description = "Not now, as with 429."),
        (status = "4XX", description = "The task fails for good. Its `error` holds the start of the body."),
        (status = "5XX", description = "The attempt failed, and another follows as the task's `retry` says.")))]
fn run_task() {}

/// Receive a webhook
///
/// Hooke sends this to a subscription's `url`, at least once and in no promised order.
#[utoipa::path(post, path = "event", tag = "subscriptions", request_body = Webhook, params(Signature),
    responses((status = "2XX", description = "It is accepted, if this comes within 8 s."),
              (status = "default", description = "It is sent again for five days, never sooner than `Retry-After` asks.")))]
fn receive_webhook() {}
