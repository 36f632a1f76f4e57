//! The parts of a ticket. Their serde form is the stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::{Choice, Forecast, Step, Trace};
use crate::value::{Json, Name, ReplicaId, Span, TicketId, Time, VersionId, excerpt, limits};
use crate::workflow::{TaskIndex, WhenLate};

/// A ticket with no deadline is ordered as if it had this long.
const NOMINAL_ALLOWANCE: Span = Span::from_secs(3600);

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TicketStatus)]
pub enum Status {
    #[default]
    Running,
    Paused,
    Undoing,
    Completed,
    Failed,
    Cancelled,
}

impl Status {
    pub const ALL: [Self; 6] =
        [Self::Running, Self::Paused, Self::Undoing, Self::Completed, Self::Failed, Self::Cancelled];

    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Undoing => "undoing",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

/// What holds for the ticket as a whole. An ordinary step leaves it as it is.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Header {
    pub workflow: Name,
    pub version: u32,
    pub key: Option<String>,
    /// Of the request that made a ticket with a key, to tell a repeat from a clash.
    pub fingerprint: Option<String>,
    pub status: Status,
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    pub created_at: Time,
    pub deadline: Option<Time>,
    pub finished_at: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub when_late: WhenLate,
    #[serde(skip_serializing_if = "is_default")]
    pub late: bool,
    /// As of the moment it finished.
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Vec<Name>,
    pub error: Option<Failure>,
    /// As of the last review.
    pub forecast: Option<Forecast>,
    pub review_at: Option<Time>,
    pub clock_stopped_at: Option<Time>,
    /// Set once the ticket has turned back for good: the status that it ends in.
    pub undo_ends_in: Option<Status>,
    pub parent: Option<Parent>,
    pub trace: Option<Trace>,
    /// The caller's `tracestate`, which is passed on as it is.
    pub trace_state: Option<Name>,
    /// Counts the patches of the data.
    #[serde(skip_serializing_if = "is_default")]
    pub edition: u32,
    /// Earlier versions whose `undo` some finished task keeps.
    #[serde(skip_serializing_if = "is_default")]
    pub former_versions: Vec<VersionId>,
    /// The full pool for which a new child waits before it starts any task.
    pub held_for: Option<Name>,
}

impl Header {
    /// The time that orders it.
    pub(super) fn due(&self) -> Time {
        self.deadline.unwrap_or(self.created_at + NOMINAL_ALLOWANCE)
    }

    /// An unfinished ticket that is `late` is at risk, whatever its last forecast said.
    pub fn is_at_risk(&self, late: bool) -> bool {
        self.finished_at.is_none() && (late || self.forecast.is_some_and(|forecast| forecast.at_risk))
    }

    pub(super) fn is_late(&self, now: Time) -> bool {
        let clock = self.finished_at.or(self.clock_stopped_at).unwrap_or(now);
        self.late || self.running_deadline().is_some_and(|deadline| clock > deadline)
    }

    /// The deadline, while it counts. Compensation has none, so a ticket stays as late as it was when it turned back.
    pub(super) fn running_deadline(&self) -> Option<Time> {
        self.deadline.filter(|_| self.undo_ends_in.is_none())
    }

    /// How far deadlines and timers would move if a stopped clock started again now.
    pub(super) fn time_stopped(&self, now: Time) -> Span {
        self.clock_stopped_at.map_or(Span::ZERO, |stopped_at| (now - stopped_at).max(Span::ZERO))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    pub ticket: TicketId,
    pub root: TicketId,
    pub depth: u8,
    /// The serial of the parent's last order, so that none is followed twice.
    pub heard: u32,
    /// Whether the child is paused because the parent is.
    pub paused_it: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    #[default]
    Waiting,
    /// Its join is met; it starts as soon as the ticket is running.
    Enabled,
    Active,
    Succeeded,
    Failed,
    Skipped,
    Bypassed,
    Cancelled,
    Undoing,
    Undone,
}

/// A task that nothing has reached yet has no state.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TaskState {
    pub phase: Phase,
    /// Kept only while some awaited events are known and others are not.
    pub join: Option<JoinCount>,
    /// Whether each of its events has fired or been skipped.
    pub passed: Option<Passage>,
    pub ready_at: Option<Time>,
    pub due: Option<Time>,
    /// `due` without the nominal deadline of a ticket that has none.
    pub deadline: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub late: bool,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    /// Tasks that start together share a rank, and whatever depends on one has a greater rank.
    #[serde(skip_serializing_if = "is_default")]
    pub rank: u32,
    /// The length of its `for_each` list.
    pub items: Option<u32>,
    /// Items get their runs one by one, in order. This many have one.
    #[serde(skip_serializing_if = "is_default")]
    pub released: u32,
    /// When to release more items of a task that needs no engine.
    pub release_at: Option<Time>,
    /// Runs of the task, or of its compensation, that have yet to succeed.
    #[serde(skip_serializing_if = "is_default")]
    pub left: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub result_bytes: usize,
    /// Of all inputs that its expressions have made for items.
    #[serde(skip_serializing_if = "is_default")]
    pub input_bytes: usize,
    pub error: Option<Box<Failure>>,
    /// The id of a finished task that the ticket's version no longer has.
    pub retired: Option<Name>,
    /// Where the `undo` that it ran with is defined, if not in the ticket's version.
    pub undo_from: Option<(VersionId, TaskIndex)>,
}

impl TaskState {
    pub fn unreleased(&self) -> u32 {
        self.items.unwrap_or(1).saturating_sub(self.released)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct JoinCount {
    pub unheard: u32,
    pub any_fired: bool,
    pub any_skipped: bool,
}

/// Which of a settled task's events fired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Passage {
    /// With the positions, in rising order, of the `when` emits that held.
    Onward(Vec<u32>),
    OnError,
    Skipped,
}

/// One item of one step. A task without `for_each` has item 0 alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct RunId(pub Step, pub u32);

impl RunId {
    pub fn task(self) -> TaskIndex {
        self.0.task
    }

    pub fn all_of(step: Step) -> std::ops::RangeInclusive<Self> {
        Self(step, 0)..=Self(step, u32::MAX)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Run {
    pub state: RunState,
    /// Used up or open.
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: u32,
    /// Those from before the last `retry`, which no longer count against the limit.
    #[serde(skip_serializing_if = "is_default")]
    pub forgiven: u32,
    /// Calls in a row that no engine took.
    #[serde(skip_serializing_if = "is_default")]
    pub refusals: u32,
    /// Of its last attempt, or of the last order that its child has to answer.
    #[serde(skip_serializing_if = "is_default")]
    pub serial: u32,
    /// The idempotency key, less the ticket's id. The input is fixed while it is set.
    pub key: Option<Name>,
    /// The edition of the data that the input was made from.
    #[serde(skip_serializing_if = "is_default")]
    pub edition: u32,
    /// Some attempt under this key has an unknown result.
    #[serde(skip_serializing_if = "is_default")]
    pub unknown: bool,
    /// Some attempt under any key did the work, or may have.
    #[serde(skip_serializing_if = "is_default")]
    pub effect: bool,
    pub engine: Option<Name>,
    pub budget_ms: Option<i64>,
    pub error: Option<Box<Failure>>,
    pub child: Option<TicketId>,
    /// The last few attempts that ended by `/fail`, whose repeats are no conflict.
    #[serde(skip_serializing_if = "is_default")]
    pub reported_failed: Vec<u32>,
    /// Since when its engine has been answering that an earlier attempt is still at work.
    pub in_progress_since: Option<Time>,
}

impl Run {
    /// Queues it again with a full set of attempts, and returns why it had failed.
    pub fn renew(&mut self) -> Option<Box<Failure>> {
        self.effect |= self.state == RunState::Succeeded;
        (self.state, self.forgiven, self.refusals) = (RunState::Queued, self.attempts, 0);
        self.in_progress_since = None;
        if !self.unknown {
            self.key = None;
        }
        self.error.take()
    }

    pub fn may_have_effect(&self) -> bool {
        self.effect || matches!(self.state, RunState::Succeeded | RunState::Open(_))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RunState {
    #[default]
    Queued,
    Backoff(Time),
    Open(Attempt),
    Listening {
        signal: Name,
        until: Option<Time>,
    },
    Sleeping(Time),
    Child,
    Succeeded,
    Failed,
    /// The ticket turned back before it ended.
    Abandoned,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Attempt {
    pub pool: Name,
    pub started_at: Time,
    pub custody: Custody,
    /// Why the engine's last callback was refused.
    pub refused_callback: Option<Box<str>>,
    /// Set while the history does not tell of it, because so many calls before it were refused.
    pub unrecorded: Option<Choice>,
}

/// Who notices if an attempt never ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Custody {
    /// The replica that holds the call open.
    Sender(ReplicaId),
    /// The engine has accepted it, and has until then.
    Timer(Time),
}

/// Names a piece of users' JSON. Each is stored once, apart from the state that changes around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Payload {
    /// An edition of the data that some run still needs.
    Data(u32),
    Of(TaskIndex, Part),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part {
    Output,
    /// The `outputs` of its default input, kept once a migration would change them.
    Upstream,
    /// Its `for_each` list.
    Items,
    /// What its `input` expressions gave for an item.
    Input(u32),
    /// The output of one `for_each` item.
    Result(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct EarlySignal {
    pub name: Name,
    pub body: Json,
}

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
    pub(super) fn new(code: FailureCode, message: impl AsRef<str>) -> Self {
        // Room for a whole expression beside its cause.
        let message = excerpt(message.as_ref(), limits::EXPRESSION_BYTES + limits::ERROR_BYTES).to_owned();
        Self { code, message, status: None, task: None }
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
