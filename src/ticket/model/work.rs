//! What tickets tell the scheduler: the runs that wait for a slot or a permit, and those that hold one.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ClaimTerms, WorkerName, is_default};
use crate::value::{Name, ReplicaId, Span, TicketId, TicketValue, Time, VersionId};
use crate::workflow::{Kind, TaskIndex, WhenLate, Workflow};

/// Permits are work in this pool, so that one replica owns them all as it would a queue. No user can give this name.
pub const PERMITS_POOL: Name = Name::new_static(":permits");

/// A task, or its compensation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "(TaskIndex, bool)", into = "(TaskIndex, bool)")]
pub struct Step {
    pub task: TaskIndex,
    pub undo: bool,
}

impl Step {
    pub fn forward(task: TaskIndex) -> Self {
        Self { task, undo: false }
    }

    /// As one number, which sorts as steps do.
    pub fn number(self) -> u32 {
        self.task.0 * 2 + u32::from(self.undo)
    }

    pub fn numbered(number: u32) -> Self {
        Self { task: TaskIndex(number / 2), undo: number % 2 == 1 }
    }

    pub fn is_manual(self, workflow: &Workflow) -> bool {
        !self.undo && workflow[self.task].manual
    }

    /// The name that it is dispatched under and its pool, if an engine runs it. A ticket may choose another pool.
    pub fn route(self, workflow: &Workflow) -> Option<(&Name, &Name)> {
        let task = &workflow[self.task];
        match &task.kind {
            _ if self.undo => task.undo.as_ref().map(|undo| (&undo.task, &undo.pool)),
            Kind::Engine { pool } => Some((&task.id, pool)),
            Kind::Signal { .. } | Kind::Sleep(_) | Kind::Call { .. } => None,
        }
    }
}

impl From<(TaskIndex, bool)> for Step {
    fn from((task, undo): (TaskIndex, bool)) -> Self {
        Self { task, undo }
    }
}

impl From<Step> for (TaskIndex, bool) {
    fn from(step: Step) -> Self {
        (step.task, step.undo)
    }
}

/// The key of a row of work within its ticket: the serial of an attempt or a permit, or a negative number for a step's queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkKey(pub i32);

impl WorkKey {
    pub(in crate::ticket) fn of_serial(serial: u32) -> Self {
        Self(serial.cast_signed())
    }

    pub(in crate::ticket) fn of_queue(step: Step) -> Self {
        Self(!step.number().cast_signed())
    }

    pub(in crate::ticket) fn serial(self) -> u32 {
        self.0.cast_unsigned()
    }

    /// None for the key of an attempt or a permit.
    pub(in crate::ticket) fn queue(self) -> Option<Step> {
        u32::try_from(!self.0).ok().map(Step::numbered)
    }
}

/// A row of the table `work`. A pool's queue and slot counts can be rebuilt from these alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub pool: Name,
    pub version: VersionId,
    pub step: Step,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<Name>,
    pub state: WorkState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkState {
    /// At most one per ticket and step.
    Queued(Queued),
    /// One per open attempt.
    Open(Open),
    /// One per run that waits for the key of its `limit`, or has it.
    Permit(PermitWork),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PermitWork {
    pub serial: u32,
    pub key: Name,
    pub due: Time,
    pub stage: PermitStage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PermitStage {
    Waiting,
    /// Its run is in its pool's queue. A more urgent run can still take the permit.
    Granted,
    /// Its run has gone out.
    Held,
}

/// The scheduler's word that a run gets its permit, or has to give it back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PermitOrder {
    pub ticket: TicketId,
    pub serial: u32,
    pub is_grant: bool,
}

impl WorkState {
    pub fn queued(&self) -> Option<&Queued> {
        if let Self::Queued(queued) = self { Some(queued) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    /// The task's deadline, which orders the queue.
    pub due: Time,
    /// The ticket's deadline. Without one it is never late.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Time>,
    #[serde(default, skip_serializing_if = "TicketValue::is_default")]
    pub value: TicketValue,
    pub when_late: WhenLate,
    /// How many runs wait: more than one for `for_each`.
    pub runs: u32,
    /// The engine on which the next run last failed or was refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub avoid: Option<Name>,
    /// The name of the key that alone may claim it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignee: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Open {
    pub serial: u32,
    pub engine: Name,
    pub started_at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget_ms: Option<i64>,
    /// The replica whose call is open. None once the engine has accepted the task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<ReplicaId>,
    /// Whether `engine` names a worker.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claimed: bool,
}

impl Open {
    pub fn worker(&self) -> Option<WorkerName> {
        self.claimed.then(|| WorkerName(self.engine.clone()))
    }
}

/// An entry that appears, changes or goes. `old` and `new` share their pool, version, step and assignee,
/// and are both queued, or both the same open attempt or permit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkChange {
    pub ticket: TicketId,
    pub old: Option<Work>,
    pub new: Option<Work>,
    /// How the open attempt in `old` ended, if that is why it goes.
    pub ending: Option<Ending>,
}

impl WorkChange {
    /// The entry as it is afterwards, or as it was if it goes.
    pub fn work(&self) -> Option<&Work> {
        self.new.as_ref().or(self.old.as_ref())
    }
}

/// What the end of an attempt teaches about its engine.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Succeeded,
    /// A 408, a 5xx, a timeout, a broken connection or a `/fail` that asks for a retry.
    Failed,
    /// The engine answered that the task can never succeed.
    Rejected,
    /// A 429 or 503.
    Busy {
        retry_after: Option<Span>,
    },
    Unreachable,
    /// Its sender died, or it was called off or given back, which says nothing about the engine.
    Lost,
}

/// The scheduler's word that the next queued run of a step goes out.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub ticket: TicketId,
    pub version: VersionId,
    pub step: Step,
    pub pool: Name,
    /// An engine, or with `claim` a worker.
    pub engine: Name,
    pub claim: Option<ClaimTerms>,
    pub budget_ms: Option<i64>,
    pub choice: Choice,
}

/// Why an engine or a worker was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    /// No other engine had a free slot.
    OnlyFree,
    /// It has the least learned execution and transfer time for this task.
    Fastest,
    /// The task has slack, and leaves faster engines to critical tasks.
    Slack,
    /// It is new or has recovered, and has to be measured.
    Trial,
    /// The fastest engine reported more load than the books show, so the least loaded one stands in.
    LeastLoaded,
    /// The last attempt failed on another engine.
    Elsewhere,
    /// Of those who may take a manual or reserved task, this one had waited longest.
    LongestWaiting,
    /// The worker asked for this very task.
    Picked,
}

/// Why a ready task has not gone out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaitingFor {
    NoEngine,
    NoFreeSlot,
    /// It is manual or reserved, and nobody has claimed it.
    Claim,
    Interval,
    Backoff,
    /// Other runs have the key of its `limit`.
    Limit,
}
