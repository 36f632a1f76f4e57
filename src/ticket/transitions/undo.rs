//! Cancelling, and compensating whatever succeeded or may have.

use super::context::Context;
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::Time;
use crate::workflow::TaskIndex;

impl Ticket {
    pub fn may_cancel(&self) -> Result<(), Refusal> {
        self.check_can_move_forward("and cannot be cancelled")
    }

    pub(super) fn cancel(&mut self, actor: &Actor, cx: &Context) -> Result<(), Refusal> {
        self.may_cancel()?;
        self.record_by(HistoryKind::CancelRequested, actor, cx.now);
        self.edit_header().error = None;
        self.begin_undo(Status::Cancelled, cx);
        Ok(())
    }

    pub fn may_undo(&self) -> Result<(), Refusal> {
        match self.status() {
            Status::Undoing | Status::Cancelled => Err(self.wrong_status("already")),
            Status::Failed if self.header().undo_ends_in.is_some() && !self.owes_compensation() => {
                Err(self.wrong_status("and has been undone already"))
            }
            Status::Running | Status::Paused | Status::Completed | Status::Failed => Ok(()),
        }
    }

    pub(super) fn undo(&mut self, actor: &Actor, cx: &Context) -> Result<(), Refusal> {
        self.may_undo()?;
        let resumed = self.header().undo_ends_in;
        self.record_by(HistoryKind::UndoStarted, actor, cx.now);
        let undone = Failure::new(FailureCode::Undone, format!("undone by {}", actor.name));
        let error = self.edit_header().error.take().filter(|_| resumed.is_none()).unwrap_or(undone);
        self.edit_header().error = Some(error).filter(|_| resumed != Some(Status::Cancelled));
        match resumed {
            None => self.begin_undo(Status::Failed, cx),
            Some(_) => self.resume_compensation(cx.now),
        }
        Ok(())
    }

    /// Stops everything that moves the ticket forward. What engines and children have in hand settles by itself.
    pub(super) fn begin_undo(&mut self, ends_in: Status, cx: &Context) {
        let now = cx.now;
        self.end_stops(cx);
        self.keep_reading(now, cx.calendars);
        if self.header().is_late(now) {
            self.mark_late(now);
        }
        self.edit_header().undo_ends_in = Some(ends_in);
        self.reopen(Status::Undoing, now);
        self.command_children(ChildCommand::Cancel);
        self.renew_failed_undos();
        for task in self.tasks().keys().copied().collect::<Vec<_>>() {
            self.count_abandoned(task, now);
            self.abandon_runs(Step::forward(task));
            match self.phase(task) {
                Phase::Enabled => self.edit_task(task, |state| state.phase = Phase::Cancelled),
                _ => self.wind_down(task, now),
            }
        }
    }

    /// Ends the runs of a step that wait for a slot, a signal or a timer, and those that a person holds.
    pub(super) fn abandon_runs(&mut self, step: Step) {
        let busy = self.index().busy.range(RunId::all_of(step)).copied();
        for id in busy.filter(|&id| self.is_with_a_person(id)).collect::<Vec<_>>() {
            // No heartbeat will come to hear of it, and nobody will learn how far they got.
            self.end_attempt(id, Ending::Lost);
            self.edit_run(id, |run| (run.state, run.unknown, run.effect) = (RunState::Abandoned, true, true));
        }
        let waits = |run: &Run| {
            use RunState::{Backoff, Listening, Queued, Sleeping};
            matches!(run.state, Queued | Backoff(_) | Listening { .. } | Sleeping(_))
        };
        for id in self.runs_of(step).filter(|(_, run)| waits(run)).map(|(id, _)| id).collect::<Vec<_>>() {
            self.edit_run(id, |run| run.state = RunState::Abandoned);
        }
    }

    /// Moves on a task whose result is not wanted, once no engine and no child works for it.
    pub(super) fn wind_down(&mut self, task: TaskIndex, now: Time) {
        if self.index().is_busy(Step::forward(task)) {
            return;
        }
        match self.phase(task) {
            Phase::Active if self.header().undo_ends_in.is_some() => self.end_task(task, Phase::Cancelled, now),
            _ if self.task(task).is_earlier_pass && !self.owes_undo(task) => self.drop_pass(task),
            Phase::Withdrawing => {
                let phase = if self.needs_compensation(task) { Phase::UndoDue } else { Phase::Withdrawn };
                self.edit_task(task, |state| state.phase = phase);
            }
            _ => {}
        }
    }

    pub(super) fn has_undo(&self, task: TaskIndex) -> bool {
        self.definition(Step { task, undo: true }).is_some_and(|task| task.undo.is_some())
    }

    pub(super) fn needs_own_undo(&self, id: RunId, run: &Run) -> bool {
        run.may_have_effect() && self.has_undo(id.step.task)
    }

    fn runs_to_undo(&self, task: TaskIndex) -> impl Iterator<Item = (RunId, &Run)> {
        self.runs_of(Step::forward(task)).filter(|(id, run)| run.child.is_some() || self.needs_own_undo(*id, run))
    }

    pub(super) fn needs_compensation(&self, task: TaskIndex) -> bool {
        self.runs_to_undo(task).next().is_some()
    }

    pub(super) fn owes_undo(&self, task: TaskIndex) -> bool {
        self.phase(task) != Phase::Undone && self.needs_compensation(task)
    }

    fn tasks_to_compensate(&self) -> impl Iterator<Item = (u32, TaskIndex)> {
        self.tasks().iter().filter(|(task, _)| self.owes_undo(**task)).map(|(task, state)| (state.start_order, *task))
    }

    /// Whether it has done something, or may have, that an `undo` would compensate.
    pub fn owes_compensation(&self) -> bool {
        self.tasks_to_compensate().next().is_some()
    }

    /// Starts the next compensations, or ends the ticket. Returns whether it could do either.
    pub(super) fn advance_undo(&mut self, cx: &mut Context) -> bool {
        let ends_in = self.header().undo_ends_in.expect("an undoing ticket knows how it will end");
        // Open attempts are waited for only if this ticket has something to compensate, or its parent may.
        let index = self.index();
        let under_way = !(index.busy.is_empty() && index.active.is_empty() && index.undoing.is_empty());
        if under_way && (self.undo_plan().is_some() || self.header().parent.is_some() || self.owes_compensation()) {
            return false;
        }
        let mut plan = self.undo_plan().take().unwrap_or_else(|| {
            let mut plan: Vec<_> = self.tasks_to_compensate().collect();
            plan.sort_unstable();
            plan
        });
        let Some(&(latest, _)) = plan.last() else {
            self.finish(ends_in, cx);
            return true;
        };
        while let Some((_, task)) = plan.pop_if(|(start_order, _)| *start_order == latest) {
            self.compensate(task);
        }
        *self.undo_plan() = Some(plan);
        true
    }

    pub(super) fn compensate(&mut self, task: TaskIndex) {
        let runs: Vec<_> = self.runs_to_undo(task).map(|(id, run)| (id.item, run.child)).collect();
        self.edit_task(task, |state| (state.phase, state.runs_left) = (Phase::Undoing, runs.len() as u32));
        for (item, child) in runs {
            let id = RunId::new(Step { task, undo: true }, item);
            self.edit_run(id, |run| run.child = child);
            self.ask_child(id, ChildCommand::Undo);
        }
    }

    fn resume_compensation(&mut self, now: Time) {
        self.reopen(Status::Undoing, now);
        self.report_resumption();
        self.renew_failed_undos();
    }

    pub(super) fn renew_failed_undos(&mut self) {
        for task in self.index().undoing.clone() {
            self.edit_task(task, |state| state.error = None);
            let step = Step { task, undo: true };
            for item in self.index().failed.get(&step).cloned().unwrap_or_default() {
                self.edit_run(RunId::new(step, item), Run::renew);
                self.ask_child(RunId::new(step, item), ChildCommand::Undo);
            }
        }
    }

    pub(super) fn task_undone(&mut self, task: TaskIndex, now: Time) {
        self.edit_task(task, |state| state.phase = Phase::Undone);
        self.record_task(HistoryKind::TaskUndone, task, now);
        self.wind_down(task, now);
    }

    pub(super) fn compensation_failed(&mut self, task: TaskIndex, failure: Failure, cx: &mut Context) {
        let message = format!("compensation failed: {}", failure.message);
        let failure = Failure { status: failure.status, ..Failure::new(FailureCode::CompensationFailed, message) };
        self.edit_task(task, |state| state.error = Some(failure.clone().into()));
        let failure = Failure { task: Some(self.task_id(task)), ..failure };
        if self.status() == Status::Undoing {
            self.edit_header().error = Some(failure);
            self.finish(Status::Failed, cx);
        } else {
            // It is that of a withdrawn task.
            self.fail(failure, cx);
        }
    }
}
