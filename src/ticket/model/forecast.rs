//! What a ticket tells the scheduler for a forecast, and what it is told.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::{PermitWork, Step, is_default};
use crate::value::{Name, TicketId, TicketValue, Time};
use crate::workflow::{Version, WhenLate};

/// Where an unfinished ticket stands: all that a forecast needs.
#[derive(Clone, Debug)]
pub struct Progress<'a> {
    pub ticket: TicketId,
    pub version: &'a Arc<Version>,
    pub tenant: Option<&'a Name>,
    pub deadline: Option<Time>,
    pub value: TicketValue,
    pub when_late: WhenLate,
    /// By its stored forecast.
    pub was_at_risk: bool,
    /// Whether the forecast will be stored. Such a one can raise an alarm, so it waits until a blip is ruled out.
    pub is_stored: bool,
    /// The tasks that are ready or running, or that will be as soon as the ticket is resumed.
    pub frontier: Vec<FrontierTask>,
}

#[derive(Clone, Debug, Default)]
pub struct FrontierTask {
    pub step: Step,
    /// None unless an engine runs it.
    pub pool: Option<Name>,
    pub assignee: Option<Name>,
    /// The permit that its last run waits for.
    pub parked: Option<PermitWork>,
    pub due: Time,
    /// Runs that have yet to go out.
    pub queued: u32,
    /// When the latest open attempt, or the wait for a signal or a child, began.
    pub running_since: Option<Time>,
    /// When a sleep or a backoff ends.
    pub not_before: Option<Time>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Forecast {
    pub finish_at: Time,
    pub at_risk: bool,
    /// Hooke 0.1 stored none.
    pub chance: Option<f64>,
    pub why: Option<Delay>,
    /// It waits in a pool that has no engine, so `finish_at` means nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lacks_engine: bool,
}

/// What costs a ticket the most time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", content = "name", rename_all = "snake_case")]
pub enum Delay {
    /// The queue of this pool, or its lack of a working engine.
    #[schema(value_type = String)]
    Pool(Name),
    /// This task, which is a signal, a sleep or a call, or waits for its `limit`.
    #[schema(value_type = String)]
    Wait(Name),
}
