//! Bounds on one transition, so that a costly ticket takes turns with the others.
//!
//! What follows from a command is done in small steps: enter a task, evaluate its emits, start a child, fire a timer.
//! The ticket is consistent between any two, so a transition can be *interrupted* there and committed. That happens
//! when its budget is spent, and when the next step needs a blob that is not in memory. A wake takes it up again.

use std::collections::BTreeSet;

use super::payloads::Blob;
use super::state::{Part, Payload};
use super::{Context, Failure, Ticket};
use crate::value::limits;
use crate::workflow::{Evaluator, Expression};

/// How much a transition may still do.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    /// Of expressions.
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
    pub(super) const ONE_STEP: Self = Self { bytes: 0, ..Self::FULL };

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
    pub(super) fn has_spent(&self, budget: &Quota) -> bool {
        budget.steps == 0 || self.draft.bytes > budget.bytes
    }

    /// Whether the last transition stopped early, so that the ticket should be woken as soon as there is time.
    pub fn is_interrupted(&self) -> bool {
        self.interrupted
    }

    /// The blobs that the last transition was interrupted for. All of them have to be in memory together.
    pub fn take_required_blobs(&mut self) -> BTreeSet<Blob> {
        std::mem::take(&mut self.required_blobs)
    }

    /// Whether all of the payloads are in memory. If not, they are noted as required.
    pub(super) fn require(&mut self, payloads: impl IntoIterator<Item = Payload>) -> bool {
        let blobs: BTreeSet<_> = payloads.into_iter().filter_map(|payload| self.payloads.blob(payload)).collect();
        let are_loaded = blobs.iter().all(|&blob| self.payloads.is_loaded(blob));
        if !are_loaded {
            self.required_blobs = blobs;
        }
        are_loaded
    }

    pub(super) fn require_outputs(&mut self) -> bool {
        self.require(self.tasks.keys().map(|&task| Payload::Of(task, Part::Output)).collect::<Vec<_>>())
    }

    /// The outputs that these expressions may read.
    pub(super) fn outputs_read<'a>(&self, expressions: impl IntoIterator<Item = &'a Expression>) -> Vec<Payload> {
        let tasks = expressions.into_iter().flat_map(Expression::tasks_read);
        tasks.filter_map(|id| Some(Payload::Of(self.version.workflow.task_named(id)?, Part::Output))).collect()
    }

    /// Evaluates some of a task's expressions as one step, which reads no other `payloads` than these.
    pub(super) fn evaluate<T>(
        &mut self,
        payloads: Vec<Payload>,
        cx: &mut Context,
        evaluate: impl FnOnce(&mut Self, &mut Evaluator) -> Result<T, Failure>,
    ) -> Result<Result<T, Failure>, Interrupted> {
        if !self.require(payloads) {
            return Err(cx.budget.interrupt());
        }
        let may_overrun = cx.budget.may_overrun && cx.budget.steps > 0;
        let allowed = if may_overrun { limits::TASK_STEPS } else { cx.budget.steps };
        cx.evaluator.allow(allowed);
        let result = evaluate(self, cx.evaluator);
        if cx.evaluator.spent() > allowed && !may_overrun {
            return Err(cx.budget.interrupt());
        }
        cx.budget.steps = cx.budget.steps.saturating_sub(cx.evaluator.spent());
        Ok(result)
    }
}
