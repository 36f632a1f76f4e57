//! What a transition may know of the world, and how much it may do, so that a costly ticket takes turns with the others.
//!
//! What follows from a command is done in small steps: enter a task, evaluate its emits, start a child, fire a timer.
//! The ticket is consistent between any two, so a transition can be *interrupted* there and committed. That happens
//! when its [`Quota`] is spent, and when the next step needs a blob that is not in memory. A wake takes it up again.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::calendar::{Calendar, Calendars};
use crate::ticket::model::*;
use crate::ticket::state::{PayloadKey, Ticket};
use crate::value::{Name, ReplicaId, TicketIds, Time, limits};
use crate::workflow::{Evaluator, TaskIndex, Version};

pub struct Context<'a> {
    pub now: Time,
    pub replica: ReplicaId,
    /// When this replica last gained the database. Attempts that were open before then get a grace period.
    pub connected_at: Time,
    pub quota: Quota,
    /// The pools whose backlog has reached its limit.
    pub full_pools: &'a BTreeSet<Name>,
    pub calendars: &'a Calendars,
    pub planner: &'a mut dyn Planner,
    pub evaluator: &'a mut Evaluator,
    pub ids: &'a mut TicketIds,
    pub rng: &'a mut fastrand::Rng,
}

/// What tickets ask of the scheduler.
pub trait Planner {
    /// When a task has to end for the rest of the workflow to be done by `due`, in a ticket that counts in `calendar`.
    fn latest_end(
        &mut self,
        version: &Arc<Version>,
        task: TaskIndex,
        due: Time,
        calendar: &Calendar,
        now: Time,
    ) -> Time;
    fn forecast(&mut self, progress: &Progress, now: Time) -> Forecast;
    /// Tells it of a task that has just settled, so that it can learn how long waits take and which way branches go.
    fn observe(&mut self, version: &Arc<Version>, task: TaskIndex, state: &TaskState);
}

/// How much a transition may still do.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    /// Steps of evaluating expressions.
    steps: usize,
    /// How much may have gathered for the ticket's next commit.
    bytes: usize,
    /// Whether a task's expressions are evaluated to their end once they have begun.
    may_overrun: bool,
}

/// The next step cannot be taken now. Nothing of it has been done.
#[derive(Debug)]
pub(super) struct Interrupted;

impl Quota {
    /// Always gets at least one step done. It takes some tens of milliseconds at worst.
    pub const FULL: Self = Self { steps: 500_000, bytes: 2 << 20, may_overrun: true };
    /// Enough for what follows from an ordinary result, and well under a millisecond.
    pub const SMALL: Self = Self { steps: 4_000, bytes: 16 << 10, may_overrun: false };
    /// Interrupts a transition after every step.
    #[cfg(test)]
    pub const ONE_STEP: Self = Self { bytes: 0, ..Self::FULL };

    /// The same on top of `bytes` that have gathered already, or that the command itself brings.
    pub fn beyond(self, bytes: usize) -> Self {
        Self { bytes: self.bytes + bytes, ..self }
    }

    /// Whether a step that is known to cost this many bytes may begin.
    pub(super) fn allows(&self, bytes: usize) -> bool {
        self.may_overrun || bytes <= self.bytes
    }

    pub(super) fn interrupt(&mut self) -> Interrupted {
        self.steps = 0;
        Interrupted
    }
}

impl Ticket {
    pub(super) fn has_spent(&self, quota: &Quota) -> bool {
        quota.steps == 0 || self.unsealed_bytes() > quota.bytes
    }

    /// Evaluates some of a task's expressions as one step, which reads no other `payloads` than these.
    pub(super) fn evaluate<T>(
        &mut self,
        payloads: Vec<PayloadKey>,
        cx: &mut Context,
        evaluate: impl FnOnce(&mut Self, &mut Evaluator) -> Result<T, Failure>,
    ) -> Result<Result<T, Failure>, Interrupted> {
        if !self.require(payloads) {
            return Err(cx.quota.interrupt());
        }
        let may_overrun = cx.quota.may_overrun && cx.quota.steps > 0;
        let allowed = if may_overrun { limits::TASK_STEPS } else { cx.quota.steps };
        cx.evaluator.allow(allowed);
        let result = evaluate(self, cx.evaluator);
        if cx.evaluator.spent() > allowed && !may_overrun {
            return Err(cx.quota.interrupt());
        }
        cx.quota.steps = cx.quota.steps.saturating_sub(cx.evaluator.spent());
        Ok(result)
    }
}
