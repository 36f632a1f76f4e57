//! The body of a claim, and the parts of its answer.

use serde::{Deserialize, Serialize};
use serde_with::rust::double_option;
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::attempts::failure;
use super::{Code, Problem, Result};
use crate::outbound::{CallBody, CallbackAddress};
use crate::round::Pick;
use crate::runtime::Call;
use crate::ticket::Callback;
use crate::value::{AttemptId, Json, Name, Rfc3339, Span, TicketId, limits};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Claim)]
pub struct ClaimRequest {
    /// Names one of the key's processes, such as by its host. Each has slots of its own. The key's name if absent.
    pub worker: Option<String>,
    /// The most attempts that the worker holds in this pool, with those that it has already. With 0 it only reports.
    #[schema(default = 1, maximum = 1000)]
    pub slots: Option<u32>,
    /// An attempt with no heartbeat for this long has timed out. The task's `timeout` if absent.
    #[schema(value_type = Option<String>, example = "30s")]
    pub lease: Option<Span>,
    /// Earlier attempts that have ended.
    #[schema(max_items = 1000)]
    pub results: Option<Vec<Reported>>,
    /// Asks for a task of this ticket and no other, without waiting.
    pub ticket: Option<TicketId>,
    /// With `ticket`: which of its tasks. The most urgent if absent.
    #[schema(value_type = Option<String>)]
    pub task: Option<Name>,
}

/// What `/complete` would be sent, or with `error` what `/fail` would.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ClaimResult)]
pub struct Reported {
    #[schema(value_type = String)]
    pub attempt_id: AttemptId,
    /// The call's `callback.token`.
    pub token: String,
    /// Any JSON, up to 1 MiB.
    #[schema(value_type = Option<Value>)]
    #[serde(default, with = "double_option")]
    output: Option<Option<Json>>,
    /// What went wrong: text, or any JSON but null.
    #[schema(value_type = Option<Value>)]
    error: Option<Json>,
    /// With `error`: whether another attempt may follow. By default the task fails for good.
    retry: Option<bool>,
}

impl ClaimRequest {
    pub(super) fn worker(&self) -> Result<Option<&str>> {
        let is_fit =
            |name: &&str| (1..=limits::NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control);
        let unfit = || Problem::invalid("worker", format!("give 1 to {} printable characters", limits::NAME_CHARS));
        self.worker.as_deref().map(|name| Some(name).filter(is_fit).ok_or_else(unfit)).transpose()
    }

    pub(super) fn slots(&self) -> Result<u32> {
        match self.slots.unwrap_or(1) {
            0 if self.ticket.is_some() => Err(Problem::invalid("slots", "it takes a slot to ask for a `ticket`")),
            slots @ 0..=limits::WORKER_SLOTS => Ok(slots),
            _ => Err(Problem::invalid("slots", format!("the limit is {}", limits::WORKER_SLOTS))),
        }
    }

    pub(super) fn lease(&self) -> Result<Option<Span>> {
        match self.lease {
            Some(lease) if lease.millis() == 0 => Err(Problem::invalid("lease", "it must be at least 1ms")),
            lease => Ok(lease),
        }
    }

    pub(super) fn pick(&self) -> Result<Option<Pick>> {
        match (self.ticket, &self.task) {
            (None, Some(_)) => Err(Problem::invalid("task", "it needs a `ticket`")),
            (_, Some(task)) if let Err(why) = crate::value::check_name(task) => Err(Problem::invalid("task", why)),
            (ticket, task) => Ok(ticket.map(|ticket| Pick { ticket, task: task.clone() })),
        }
    }

    pub(super) fn into_results(self) -> Result<Vec<Reported>> {
        match self.results.unwrap_or_default() {
            results if results.len() <= limits::WORKER_SLOTS as usize => Ok(results),
            _ => Err(Problem::new(Code::PastLimit, format!("results: the limit is {}", limits::WORKER_SLOTS))),
        }
    }
}

impl Reported {
    /// Clients with fixed types send null for what they leave out.
    pub(super) fn into_callback(self) -> Result<Callback> {
        match (self.output, self.error) {
            (Some(Some(_)), Some(_)) => {
                Err(Problem::invalid("error", "a result has an `output` or an `error`, not both"))
            }
            (_, Some(error)) => Ok(failure(&error, self.retry)),
            // Taking it for a success would lose the failure of a worker that forgot to say why.
            (None, None) => {
                Err(Problem::invalid("output", "a result needs an `output`, which may be null, or an `error`"))
            }
            (Some(output), None) => {
                let output = output.unwrap_or_else(Json::null);
                let past_limit = |error| Problem::new(Code::PastLimit, format!("the output {error}"));
                output.check(limits::PAYLOAD_BYTES).map_err(past_limit).map(|()| Callback::Complete(output))
            }
        }
    }
}

#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
pub struct ResultStatus {
    #[schema(value_type = String)]
    attempt_id: AttemptId,
    /// What its callback would have answered.
    #[schema(example = 200)]
    status: u16,
    /// Why it was refused.
    detail: Option<String>,
}

impl ResultStatus {
    pub(super) fn new(attempt_id: AttemptId, problem: Option<Problem>) -> Self {
        let status = problem.as_ref().map_or(200, |problem| problem.code().status().as_u16());
        Self { attempt_id, status, detail: problem.map(|problem| problem.detail().into()) }
    }
}

/// What an engine would be sent, with what it would get in headers.
#[derive(Serialize, ToSchema)]
pub struct ClaimedCall {
    #[serde(flatten)]
    call: CallBody,
    /// The same on every attempt: do the work once for each.
    idempotency_key: String,
    /// W3C trace context.
    traceparent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    tracestate: Option<Name>,
    /// The process that holds it.
    #[schema(value_type = String)]
    worker: Name,
    claimed_at: Rfc3339,
    /// For how long it can go without a heartbeat. Null if for ever.
    #[schema(required)]
    lease_ms: Option<i64>,
}

impl ClaimedCall {
    pub(super) fn new(callback: CallbackAddress, call: Call) -> Self {
        Self {
            call: CallBody::new(call.job, callback),
            idempotency_key: call.idempotency_key,
            traceparent: call.trace.to_string(),
            tracestate: call.trace_state,
            worker: call.worker.process().into(),
            claimed_at: Rfc3339(call.claimed_at),
            lease_ms: call.lease.map(Span::millis),
        }
    }
}
