//! A ticket as a whole: its creation, its end, and what callers can do to it in between.

use super::context::Context;
use super::sla::calendar_revisions;
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::{TicketId, Time};
use crate::workflow::OnFailure;

impl Ticket {
    pub fn create(id: TicketId, new: Admitted, caller: &Caller, parent: Option<Parent>, cx: &mut Context) -> Self {
        let mut header = new.header(cx.now);
        let Admitted { version, data, sla, .. } = new;
        let workflow = &version.workflow;
        header.take_terms(workflow, sla.map(|position| &workflow.slas[position]), cx.calendars);
        header.calendar_revisions = calendar_revisions(workflow, cx.calendars);
        (header.reforecast_at, header.parent) = (Some(cx.now), parent);
        (header.trace, header.trace_state) = (caller.trace, caller.trace_state.clone());
        let mut ticket = Self::new(id, version.clone(), header, data);
        ticket.record_by(HistoryKind::Created, &caller.actor.clone().into(), cx.now);
        for &root in &workflow.roots {
            ticket.edit_task(root, |state| state.phase = Phase::Enabled);
        }
        if parent.is_some() {
            ticket.hold_while_a_pool_is_full(cx);
        }
        ticket.finish_transition(cx);
        ticket
    }

    /// Whether the blobs that the action needs are in memory. If not, they are noted as required.
    pub fn prepare_to_act(&mut self, action: &Action) -> bool {
        match action {
            Action::Migrate(_) => self.require_outputs(),
            Action::Settle { task, settlement } => self.prepare_to_settle(task, settlement),
            Action::Rewind { task } => {
                self.may_rewind(task).ok().is_none_or(|task| self.require(self.plan_pass(task).to_copy))
            }
            _ => true,
        }
    }

    /// A refusal leaves the ticket as it was.
    pub fn act(&mut self, action: &Action, actor: &Actor, cx: &mut Context) -> Result<(), Refusal> {
        match action {
            Action::Pause { stop_clock } => self.pause(*stop_clock, actor, cx.now),
            Action::Resume => self.resume(actor, cx),
            Action::Cancel => self.cancel(actor, cx),
            Action::Retry => self.retry(actor, cx),
            Action::Undo => self.undo(actor, cx),
            Action::Patch(patch) => self.patch(patch, actor, cx),
            Action::Signal { name, body, task, idempotency_key } => {
                let signal = EarlySignal { name: name.clone(), body: body.clone() };
                self.signal(signal, task.as_ref(), idempotency_key.as_deref(), actor, cx)
            }
            Action::Rewind { task } => self.rewind(task, actor, cx),
            Action::Assign { task, assignee } => self.assign(task, assignee.as_ref(), actor, cx),
            Action::Release { task } => self.release(task, actor, cx),
            Action::Settle { task, settlement } => self.settle(task, settlement, actor, cx),
            Action::Migrate(migration) => self.migrate(migration, actor, cx),
        }?;
        self.finish_transition(cx);
        Ok(())
    }

    /// Its stored work has been removed and its open calls forgotten, so all of its work is queued anew.
    pub fn leave_quarantine(&mut self, actor: &Actor, cx: &mut Context) {
        self.record_by(HistoryKind::LeftQuarantine, actor, cx.now);
        self.forget_reported_work();
        for (serial, sender) in self.open_calls() {
            self.lose_attempt(serial, sender, cx);
        }
        self.ask_for_permits_again();
        self.retry(actor, cx).ok();
        self.wake(cx);
    }

    pub(super) fn wrong_status(&self, why: &'static str) -> Refusal {
        Refusal::WrongStatus { status: self.status(), why }
    }

    /// Refuses with `why` unless the ticket is running, or can be again.
    pub(super) fn check_can_move_forward(&self, why: &'static str) -> Result<(), Refusal> {
        if self.can_move_forward() { Ok(()) } else { Err(self.wrong_status(why)) }
    }

    pub(super) fn can_move_forward(&self) -> bool {
        match self.status() {
            Status::Running | Status::Paused => true,
            Status::Failed => self.header().undo_ends_in.is_none(),
            Status::Undoing | Status::Completed | Status::Cancelled => false,
        }
    }

    pub(super) fn fail(&mut self, failure: Failure, cx: &mut Context) {
        match self.status() {
            Status::Running | Status::Paused => self.edit_header().error = Some(failure),
            // The first failure is the one that counts.
            Status::Failed | Status::Undoing | Status::Completed | Status::Cancelled => return,
        }
        match self.version().workflow.on_failure {
            OnFailure::Hold => self.finish(Status::Failed, cx),
            OnFailure::Undo => {
                self.record(HistoryKind::UndoStarted, cx.now);
                self.begin_undo(Status::Failed, cx);
            }
        }
    }

    pub(super) fn finish(&mut self, status: Status, cx: &Context) {
        let (now, stood) = (cx.now, self.header().clock_stopped_at().is_some());
        self.end_stops(cx);
        // A failure does not start a clock that stands. It is looked at again when the ticket is resumed.
        if stood && status == Status::Failed && self.header().undo_ends_in.is_none() {
            self.edit_header().edit_clock().stop(now);
        }
        self.edit_header().forecast = None;
        if self.header().is_late(now) {
            self.mark_late(now);
        }
        self.set_status(status);
        let outcome = self.outcome();
        let header = self.edit_header();
        (header.finished_at, header.reforecast_at, header.outcome) = (Some(now), None, outcome);
        let error = header.error.clone().map(Box::new);
        let kind = match status {
            Status::Completed => HistoryKind::Completed,
            Status::Cancelled => HistoryKind::Cancelled,
            Status::Failed => HistoryKind::Failed,
            Status::Running | Status::Paused | Status::Undoing => unreachable!("no ticket finishes as {status:?}"),
        };
        self.record(kind, now).error = error;
        self.keep_final_reading(cx.calendars);
        self.report_to_parent();
    }

    /// Makes a finished ticket unfinished again.
    pub(super) fn reopen(&mut self, status: Status, now: Time) {
        if let (Status::Failed, Some(failed_at)) = (self.status(), self.header().finished_at) {
            self.edit_header().add_failed_spell(failed_at, now);
        }
        self.set_status(status);
        let header = self.edit_header();
        (header.finished_at, header.reforecast_at) = (None, Some(now));
    }

    pub fn may_pause(&self) -> Result<(), Refusal> {
        match self.status() {
            Status::Running => Ok(()),
            Status::Paused | Status::Undoing | Status::Completed | Status::Failed | Status::Cancelled => {
                Err(self.wrong_status("and only a running one can be paused"))
            }
        }
    }

    /// Whether it is paused, and has yet to be told to stop its clock.
    pub fn may_stop_clock_in_pause(&self) -> bool {
        self.status() == Status::Paused && self.header().timers_stopped_at.is_none()
    }

    fn pause(&mut self, stop_clock: bool, actor: &Actor, now: Time) -> Result<(), Refusal> {
        if !(stop_clock && self.may_stop_clock_in_pause()) {
            self.may_pause()?;
        }
        self.set_status(Status::Paused);
        if stop_clock {
            self.stop_timers(now);
        }
        self.record_by(HistoryKind::Paused, actor, now).detail = stop_clock.then(|| "with its clock stopped".into());
        self.command_children(ChildCommand::Pause { stop_clock });
        Ok(())
    }

    pub fn may_resume(&self) -> Result<(), Refusal> {
        match self.status() {
            Status::Paused => Ok(()),
            Status::Running | Status::Undoing | Status::Completed | Status::Failed | Status::Cancelled => {
                Err(self.wrong_status("and only a paused one can be resumed"))
            }
        }
    }

    fn resume(&mut self, actor: &Actor, cx: &mut Context) -> Result<(), Refusal> {
        self.may_resume()?;
        self.record_by(HistoryKind::Resumed, actor, cx.now);
        self.restart_timers(cx);
        if !self.waits_with_clock_stopped() {
            self.restart_clock(cx);
        }
        self.set_status(Status::Running);
        self.resume_branches(cx);
        Ok(())
    }

    /// Takes up every branch where it was left.
    pub(super) fn resume_branches(&mut self, cx: &mut Context) {
        self.edit_header().parent.iter_mut().for_each(|parent| parent.paused_it = false);
        self.command_children(ChildCommand::Resume);
        self.ask_for_permits_again();
        self.replan(cx);
        for task in self.index().active.clone() {
            self.start_waits(task, cx);
        }
    }
}
