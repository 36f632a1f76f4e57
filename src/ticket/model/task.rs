//! Where one task of a ticket stands.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::{Failure, is_default};
use crate::report::TimeSpent;
use crate::value::{Json, Name, Time, VersionId};
use crate::workflow::{Condition, Emit, EventIndex, Join, Task, TaskIndex, Workflow};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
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
    /// Withdrawn, with attempts or children that may yet have an effect to undo.
    Withdrawing,
    /// Withdrawn, with an effect to undo.
    UndoDue,
    Withdrawn,
    Undoing,
    Undone,
}

impl Phase {
    /// Whether a withdrawn task in it has an `undo` ahead of it or under way, or may have.
    pub fn is_unwinding(self) -> bool {
        matches!(self, Self::Withdrawing | Self::UndoDue | Self::Undoing)
    }
}

/// A task that nothing has reached yet has no state.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaskState {
    pub phase: Phase,
    /// Kept only while some awaited events are known and others are not.
    pub join: Option<JoinCount>,
    /// Set once the task has *settled*: each of its events has fired or been skipped.
    #[serde(rename = "passed")]
    pub exit: Option<Exit>,
    pub ready_at: Option<Time>,
    /// The time by which queues order it.
    pub due: Option<Time>,
    /// `due` without the nominal deadline of a ticket that has none.
    pub deadline: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub late: bool,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    /// Compensation goes in the reverse of this. Tasks that start together share a number, and are undone together.
    #[serde(rename = "rank", skip_serializing_if = "is_default")]
    pub start_order: u32,
    /// The length of its `for_each` list.
    pub items: Option<u32>,
    /// Items get their runs one by one, in order. This many have one.
    #[serde(rename = "released", skip_serializing_if = "is_default")]
    pub started_items: u32,
    /// When to start more items of a signal, a sleep or a call, after the transition that began them was interrupted.
    #[serde(rename = "release_at")]
    pub continue_at: Option<Time>,
    /// Runs of the task, or of its compensation, that have yet to succeed.
    #[serde(rename = "left", skip_serializing_if = "is_default")]
    pub runs_left: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub result_bytes: usize,
    /// Of all inputs that its expressions have made for items.
    #[serde(skip_serializing_if = "is_default")]
    pub input_bytes: usize,
    /// Why it failed. A task that has one and is still active is about to take its `back_to`.
    pub error: Option<Box<Failure>>,
    /// The pool that it chose.
    pub pool: Option<Name>,
    /// The name of the key that alone may claim it.
    pub assignee: Option<Name>,
    /// Whether an operator has set `assignee`, which no expression then overrides.
    #[serde(rename = "reassigned", skip_serializing_if = "is_default")]
    pub is_reassigned: bool,
    pub withdrawal: Option<Withdrawal>,
    #[serde(skip_serializing_if = "is_default")]
    pub passes: Passes,
    /// Over all passes.
    #[serde(skip_serializing_if = "is_default")]
    pub spent: TimeSpent,
    /// The id of a task that is kept beyond the graph: one that the ticket's version no longer has, or an earlier pass.
    pub retired: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub is_earlier_pass: bool,
    /// Where the `undo` that it ran with is defined, if not at its own index in the ticket's version.
    pub undo_from: Option<(VersionId, TaskIndex)>,
}

/// Why a task was withdrawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Withdrawal {
    /// The task of its `until` that passed on. Null if all of them were skipped or withdrawn.
    #[schema(value_type = Option<String>, required)]
    pub by: Option<Name>,
}

/// What a task carries from one pass to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Passes {
    /// How many came before the current one.
    pub earlier: u32,
    /// How often it has taken each of its returns, by their positions.
    #[serde(skip_serializing_if = "is_default")]
    pub returns: BTreeMap<u32, u32>,
    /// The last few attempts that succeeded in those passes, whose repeats are no conflict.
    #[serde(skip_serializing_if = "is_default")]
    pub succeeded: Vec<u32>,
    /// Whether it has succeeded or been bypassed in one of them, and so has met any target that the SLA has for it.
    #[serde(skip_serializing_if = "is_default")]
    pub was_done: bool,
    /// Whether the last one was withdrawn and is still to be undone. Its `undo` could take back this one's effect.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_undo: bool,
}

impl TaskState {
    pub fn unstarted_items(&self) -> u32 {
        self.items.unwrap_or(1).checked_sub(self.started_items).expect("no more items start than there are")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JoinCount {
    /// The awaited events that have neither fired nor been skipped.
    #[serde(rename = "unheard")]
    pub unsettled: u32,
    pub any_fired: bool,
    pub any_skipped: bool,
}

/// Which of a settled task's events fired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// With the positions, in rising order, of the `when` emits that held.
    #[serde(rename = "onward")]
    Success(Vec<u32>),
    OnError,
    Skipped,
    /// By the return at this position. Only an earlier pass can have left so.
    Returned(u32),
}

impl Exit {
    pub fn fires(&self, position: u32, emit: &Emit) -> bool {
        match (self, &emit.condition) {
            (Self::Success(_), Condition::Always) | (Self::OnError, Condition::OnError) => true,
            (Self::Success(held), Condition::When(_)) => held.binary_search(&position).is_ok(),
            (Self::Success(held), Condition::Otherwise) => held.is_empty(),
            _ => false,
        }
    }

    /// Each of the task's events, and whether it fired.
    pub fn events<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = (EventIndex, bool)> + 'a {
        (0..).zip(&task.emits).map(|(position, emit)| (emit.event, self.fires(position, emit)))
    }
}

impl JoinCount {
    /// Before any task has settled: only the start events have fired.
    pub fn new(workflow: &Workflow, task: &Task) -> Self {
        let unsettled = task.awaits.iter().filter(|&&event| workflow[event].emitter.is_some()).count();
        Self { unsettled: unsettled as u32, any_fired: unsettled < task.awaits.len(), any_skipped: false }
    }

    pub fn count_event(&mut self, fired: bool) {
        self.unsettled = self.unsettled.checked_sub(1).expect("each awaited event settles once");
        self.any_fired |= fired;
        self.any_skipped |= !fired;
    }

    /// Whether the task runs, once every awaited event has fired or been skipped.
    pub fn verdict(self, join: Join) -> Option<bool> {
        (self.unsettled == 0).then_some(match join {
            Join::All => !self.any_skipped,
            Join::Any => self.any_fired,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlySignal {
    pub name: Name,
    pub body: Json,
}
