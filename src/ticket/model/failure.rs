//! The errors that tickets, tasks and attempts keep.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::value::{Name, excerpt, limits};

/// Why an attempt, a task or a ticket failed.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub code: FailureCode,
    pub message: String,
    /// The HTTP status that the engine answered with.
    pub status: Option<u16>,
    /// In a ticket's error, the task at fault.
    #[schema(value_type = Option<String>)]
    pub task: Option<Name>,
}

impl Failure {
    pub(in crate::ticket) fn new(code: FailureCode, message: impl AsRef<str>) -> Self {
        // Room for a whole expression beside its cause.
        let message = excerpt(message.as_ref(), limits::EXPRESSION_BYTES + limits::ERROR_BYTES).to_owned();
        Self { code, message, status: None, task: None }
    }

    pub(in crate::ticket) fn of_expression(message: String) -> Self {
        Self::new(FailureCode::ExpressionFailed, message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureCode {
    AttemptFailed,
    Timeout,
    EngineRejected,
    UnusableOutput,
    ExpressionFailed,
    LimitExceeded,
    SignalTimeout,
    FailedByOperator,
    /// The child failed, and `retry` resumes it.
    ChildFailed,
    /// The child was cancelled or undone, or could not start. `retry` starts a new one.
    ChildLost,
    FailingEndEvent,
    FlowDirectionConflict,
    DeadlineMissed,
    Undone,
    CompensationFailed,
}
