//! A *run* is one item of a task or of its compensation, over all of its attempts.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Choice, Failure, Open, PermitStage, Step, is_default};
use crate::calendar::TicketClock;
use crate::value::{Name, ReplicaId, Span, TicketId, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "(Step, u32)", into = "(Step, u32)")]
pub struct RunId {
    pub step: Step,
    /// A task without `for_each` has item 0 alone.
    pub item: u32,
}

impl RunId {
    pub fn new(step: Step, item: u32) -> Self {
        Self { step, item }
    }

    pub fn all_of(step: Step) -> std::ops::RangeInclusive<Self> {
        Self::new(step, 0)..=Self::new(step, u32::MAX)
    }
}

impl From<(Step, u32)> for RunId {
    fn from((step, item): (Step, u32)) -> Self {
        Self { step, item }
    }
}

impl From<RunId> for (Step, u32) {
    fn from(id: RunId) -> Self {
        (id.step, id.item)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Run {
    pub state: RunState,
    /// Used up or open.
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: u32,
    /// Those from before the last `retry`, which no longer count against the limit.
    #[serde(rename = "forgiven", skip_serializing_if = "is_default")]
    pub earlier_attempts: u32,
    /// Calls in a row that no engine took.
    #[serde(skip_serializing_if = "is_default")]
    pub refusals: u32,
    /// The serial of its last attempt, or of the last command that its child has to answer.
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
    /// Whether `engine` names a worker.
    #[serde(skip_serializing_if = "is_default")]
    pub claimed: bool,
    pub budget_ms: Option<i64>,
    pub error: Option<Box<Failure>>,
    pub child: Option<TicketId>,
    /// The last few attempts that ended by `/fail`, whose repeats are no conflict.
    #[serde(skip_serializing_if = "is_default")]
    pub reported_failed: Vec<u32>,
    /// Since when its engine has been answering that an earlier attempt is still at work.
    pub in_progress_since: Option<Time>,
    /// Set if its task has a `limit`.
    pub permit: Option<Box<Permit>>,
    #[serde(skip_serializing_if = "is_default")]
    pub released: Vec<Released>,
    /// When its last attempt or backoff ended, if another attempt may follow.
    pub idle_since: Option<Time>,
    /// That of a sleep for open hours.
    pub clock: Option<Box<TicketClock>>,
}

/// An attempt that an operator has taken from its holder. It keeps its slot until it reports or its time is up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Released {
    pub pool: Name,
    pub work: Open,
    pub until: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Permit {
    pub serial: u32,
    /// A hash of the limit's key.
    pub key: Name,
    pub stage: PermitStage,
    /// The version, and the edition of the data, that the key was worked out with.
    pub basis: (u32, u32),
}

impl Run {
    /// Queues it again with a full set of attempts, and returns why it had failed.
    pub fn renew(&mut self) -> Option<Box<Failure>> {
        self.effect |= self.state == RunState::Succeeded;
        (self.state, self.earlier_attempts, self.refusals) = (RunState::Queued, self.attempts, 0);
        self.in_progress_since = None;
        self.permit.iter_mut().for_each(|permit| permit.stage = PermitStage::Waiting);
        if !self.unknown {
            self.key = None;
        }
        self.error.take()
    }

    /// Only for a run that is known to be open, as the index of attempts tells.
    pub fn attempt(&self) -> &Attempt {
        let RunState::Open(attempt) = &self.state else { panic!("the run has no open attempt") };
        attempt
    }

    pub fn attempt_mut(&mut self) -> &mut Attempt {
        let RunState::Open(attempt) = &mut self.state else { panic!("the run has no open attempt") };
        attempt
    }

    /// Its open attempt, as the scheduler is told of it.
    pub fn as_work(&self) -> Open {
        Open {
            serial: self.serial,
            engine: self.engine.clone().expect("an open attempt has an engine"),
            started_at: self.attempt().started_at,
            budget_ms: self.budget_ms,
            sender: match self.attempt().stage {
                AttemptStage::Sent(replica) => Some(replica),
                AttemptStage::Accepted(_) | AttemptStage::Untimed => None,
            },
            claimed: self.claimed,
        }
    }

    /// Whether it would be in its pool's queue but for its limit.
    pub fn is_parked(&self) -> bool {
        self.state == RunState::Queued && self.permit.as_ref().is_some_and(|it| it.stage == PermitStage::Waiting)
    }

    pub fn may_have_effect(&self) -> bool {
        self.effect || matches!(self.state, RunState::Succeeded | RunState::Open(_))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    #[default]
    Queued,
    Backoff(Time),
    Open(Attempt),
    Listening {
        signal: Name,
        until: Option<Time>,
    },
    /// Until [`Time::MAX`] while it waits for a reading of the ticket's clock, and that stands.
    Sleeping(Time),
    Child,
    Succeeded,
    Failed,
    /// The ticket was cancelled or undone, or the task settled, before the run ended.
    Abandoned,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attempt {
    pub pool: Name,
    pub started_at: Time,
    #[serde(rename = "custody")]
    pub stage: AttemptStage,
    /// Why the engine's last callback was refused.
    pub refused_callback: Option<Box<str>>,
    /// Set while the history does not tell of it, because so many calls before it were refused.
    pub unrecorded: Option<Choice>,
    /// What its claim gave in place of the task's timeout.
    pub lease: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AttemptStage {
    /// This replica holds the call open, and times it out.
    #[serde(rename = "sender")]
    Sent(ReplicaId),
    /// An engine has answered 202, or a worker has claimed it, and has until this time to call back.
    #[serde(rename = "timer")]
    Accepted(Time),
    /// A person has claimed it, and has all the time that it takes.
    #[serde(rename = "untimed")]
    Untimed,
}
