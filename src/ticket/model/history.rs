//! What people are told about a ticket's past.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::{Choice, Failure};
use crate::value::{Name, Rfc3339, TicketId};

/// One thing that happened to a ticket.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HistoryEntry {
    pub at: Rfc3339,
    #[serde(rename = "type")]
    pub kind: HistoryKind,
    /// Who caused it: a key's name, an engine's or a worker's name, another ticket's id, or `hooke`.
    #[schema(value_type = String)]
    pub by: Name,
    #[schema(value_type = Option<String>)]
    pub task: Option<Name>,
    /// The task's pass, from the second on.
    pub pass: Option<u32>,
    /// The index of a `for_each` item.
    pub item: Option<u32>,
    /// Set when this is about the task's compensation.
    pub undo: Option<bool>,
    pub attempt: Option<u32>,
    #[schema(value_type = Option<String>)]
    pub engine: Option<Name>,
    /// The `reason` that came with a command. For `dispatched`, why that engine was chosen: `only_free`, `fastest`,
    /// `slack`, `trial`, `least_loaded`, `elsewhere`, `longest_waiting` or `picked`.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
    pub budget_ms: Option<i64>,
    pub child: Option<TicketId>,
    pub error: Option<Box<Failure>>,
    pub detail: Option<String>,
}

/// Why the engine was chosen, or the `reason` that came with a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Reason {
    Engine(Choice),
    Given(Box<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = Happening)]
pub enum HistoryKind {
    Created,
    Paused,
    Resumed,
    Retried,
    Rewound,
    Assigned,
    Settled,
    Patched,
    Migrated,
    LeftQuarantine,
    ClockStopped,
    ClockRestarted,
    CalendarChanged,
    Signalled,
    CancelRequested,
    UndoStarted,
    AtRisk,
    Late,
    Completed,
    Failed,
    Cancelled,
    Dispatched,
    Accepted,
    NotTaken,
    Released,
    CallbackRefused,
    AttemptLost,
    AttemptFailed,
    Waiting,
    ChildStarted,
    Succeeded,
    AnsweredLate,
    ItemFailed,
    WentBack,
    TaskLate,
    TaskSkipped,
    TaskBypassed,
    TaskWithdrawn,
    TaskFailed,
    TaskUndone,
}
