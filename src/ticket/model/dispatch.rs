//! The call that a ticket asks to be made to an engine, or to be handed to a worker.

use serde::{Deserialize, Deserializer, Serialize};
use serde_with::{As, Map, Same, skip_serializing_none};
use utoipa::ToSchema;

use super::{ClaimId, Trace};
use crate::value::{AttemptId, Json, Name, Rfc3339, Span, TicketId, Time};
use crate::workflow::ApiRequest;

/// A call to make, once the attempt is committed.
#[derive(Clone, Debug)]
pub struct Dispatch {
    /// An engine, or a worker.
    pub engine: Name,
    /// The claim whose answer it belongs in.
    pub claim: Option<ClaimId>,
    pub pool: Name,
    pub started_at: Time,
    /// For a run's first attempt, the time since its task became ready.
    pub waited: Option<Span>,
    /// The idempotency key, less the ticket's id.
    pub(in crate::ticket) key: Name,
    pub trace: Trace,
    pub trace_state: Option<Name>,
    /// Only a manual task can be without one.
    pub timeout: Option<Span>,
    /// Set if the engine is an API that gets this in place of the job.
    pub request: Option<Box<ApiRequest>>,
    pub job: Job,
}

impl Dispatch {
    pub fn idempotency_key(&self) -> String {
        format!("{}.{}", self.job.ticket.id, self.key)
    }
}

/// The body of that call, less the callback.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub attempt_id: AttemptId,
    pub attempt: u32,
    pub task: Name,
    pub pass: u32,
    pub ticket: JobTicket,
    pub input: Input,
    pub budget_ms: Option<i64>,
    pub deadline: Option<Rfc3339>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct JobTicket {
    pub id: TicketId,
    #[schema(required)]
    pub key: Option<String>,
    #[schema(value_type = String)]
    pub workflow: Name,
    pub version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub tenant: Option<Name>,
}

/// An input, as shared pieces that are put together only when it is sent.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Input {
    Mapped(Json),
    Default { data: Json, outputs: Outputs, errors: Option<Json>, item: Option<Json>, index: Option<u32> },
    Undo { input: Box<Input>, output: Json },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Outputs {
    Current(#[serde(with = "As::<Map<Same, Same>>")] Vec<(Name, Option<Json>)>),
    Kept(Json),
}

/// Once it has been put together, its pieces no longer matter.
impl<'de> Deserialize<'de> for Input {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer).map(Self::Mapped)
    }
}

impl Input {
    /// Roughly its size when it is sent.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Mapped(input) => input.bytes(),
            Self::Undo { input, output } => input.bytes() + output.bytes(),
            Self::Default { data, outputs: Outputs::Kept(outputs), errors, item, .. } => {
                [data, outputs].into_iter().chain(errors).chain(item).map(Json::bytes).sum()
            }
            Self::Default { data, outputs: Outputs::Current(outputs), errors, item, .. } => outputs
                .iter()
                .flat_map(|(_, output)| output)
                .chain([data])
                .chain(errors)
                .chain(item)
                .map(Json::bytes)
                .sum(),
        }
    }
}
