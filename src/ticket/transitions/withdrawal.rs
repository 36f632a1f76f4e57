//! Takes a task out of a ticket that goes on without it: for its `until`, or because a new pass has begun.
//!
//! The task settles at once. What it had begun ends in the background, and what may have had an effect is then undone.
//!
//! ```text
//! Withdrawing --its attempts and children have ended--> UndoDue --> Undoing --> Undone
//!      +------------------------------------------------------ with no effect --> Withdrawn
//! ```

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::context::Context;
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::Time;
use crate::workflow::TaskIndex;

impl Ticket {
    /// Why the task's `until` withdraws it, if it does. A task that `starts_anew` counts as not having settled.
    pub(super) fn cause_to_withdraw(
        &self,
        task: TaskIndex,
        starts_anew: impl Fn(TaskIndex) -> bool,
    ) -> Option<Withdrawal> {
        let workflow = &self.version().workflow;
        let until = Some(&workflow[task].until).filter(|until| !until.is_empty())?;
        let exit = |named: &TaskIndex| self.exit_of(*named).filter(|_| !starts_anew(*named));
        if let Some(&named) = until.iter().find(|named| exit(named).is_some_and(|exit| *exit != Exit::Skipped)) {
            return Some(Withdrawal { by: Some(workflow[named].id.clone()) });
        }
        // In a race, a rival that has dropped out leaves this task to win.
        (until.iter().all(|named| exit(named).is_some()) && !workflow.races(task)).then_some(Withdrawal { by: None })
    }

    /// Whether it has been reached and has not settled.
    pub(super) fn is_current(&self, task: TaskIndex) -> bool {
        matches!(self.phase(task), Phase::Enabled | Phase::Active | Phase::Failed) && !self.has_settled(task)
    }

    /// Withdraws a current task if its `until` says so, and returns whether it did. Its events are still to be skipped.
    pub(super) fn withdraw_if_due(&mut self, task: TaskIndex, now: Time) -> bool {
        let Some(withdrawal) = self.cause_to_withdraw(task, |_| false).filter(|_| self.is_current(task)) else {
            return false;
        };
        let why = match &withdrawal.by {
            Some(named) => format!("{named} has passed on"),
            None => "none of the tasks in its `until` will run".into(),
        };
        self.withdraw(task, withdrawal, why, now);
        true
    }

    pub(super) fn withdraw(&mut self, task: TaskIndex, withdrawal: Withdrawal, why: String, now: Time) {
        self.record_task(HistoryKind::TaskWithdrawn, task, now).detail = Some(why);
        self.call_off_runs(task, now);
        // The ticket has to wait only for an attempt that it may have to compensate.
        let phase = if self.needs_compensation(task) { Phase::Withdrawing } else { Phase::Withdrawn };
        self.end_task(task, phase, now);
        self.edit_task(task, |state| (state.exit, state.withdrawal) = (Some(Exit::Skipped), Some(withdrawal)));
        self.wind_down(task, now);
    }

    /// Ends a task's waits and cancels its children. Its open attempts end by themselves.
    pub(super) fn call_off_runs(&mut self, task: TaskIndex, now: Time) {
        let step = Step::forward(task);
        self.count_abandoned(task, now);
        self.abandon_runs(step);
        let busy = self.index().busy.range(RunId::all_of(step));
        for child in busy.filter_map(|&id| self.run(id).child).collect::<Vec<_>>() {
            self.send_command(child, ChildCommand::Cancel);
        }
    }

    /// Starts the compensations that are due, unless others are under way. Returns whether it did.
    pub(super) fn undo_withdrawn(&mut self) -> bool {
        if !self.can_undo_withdrawn() {
            return false;
        }
        let mut due: Vec<_> = self.index().undo_due.iter().copied().collect();
        due.sort_unstable_by_key(|&task| Reverse(self.task(task).start_order));
        // A ticket has one place in the queue of a step, so the passes of one task take turns.
        let mut ids = FxHashSet::default();
        for task in due {
            if ids.insert(self.task_id(task)) {
                self.compensate(task);
            }
        }
        true
    }

    pub(super) fn can_undo_withdrawn(&self) -> bool {
        !self.index().undo_due.is_empty() && self.index().undoing.is_empty() && self.status() == Status::Running
    }

    /// After a migration, whose target may have another `until`.
    pub(super) fn withdraw_all_due(&mut self, cx: &mut Context) {
        for task in self.index().active.clone() {
            if self.withdraw_if_due(task, cx.now) {
                self.pass_on(task, Exit::Skipped, cx);
            }
        }
    }
}
