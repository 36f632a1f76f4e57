//! A ticket as a whole: its creation, its end, and what callers can do to it in between.

use std::sync::Arc;

use super::family::Order;
use super::history::HistoryKind;
use super::state::{EarlySignal, Parent, Phase, RunId};
use super::{Action, Caller, Context, Failure, Header, NewTicket, Refusal, Status, Step, Ticket};
use crate::value::{Json, Name, TicketId, Time};
use crate::workflow::{Kind, OnFailure, Version, Workflow};

/// A request that its version has admitted.
pub struct Admitted<'a> {
    request: &'a NewTicket,
    version: Arc<Version>,
    data: Json,
}

impl Admitted<'_> {
    pub fn task_count(&self) -> usize {
        self.workflow().tasks.len()
    }

    pub fn workflow(&self) -> &Workflow {
        &self.version.workflow
    }

    pub fn data_bytes(&self) -> usize {
        self.data.bytes()
    }
}

impl NewTicket {
    /// The outcome is remembered, so a large request can be checked before it reaches a round.
    pub fn admit(&self, version: Arc<Version>) -> Result<Admitted<'_>, Refusal> {
        let data = self.data.clone().unwrap_or_else(Json::empty_object);
        let check = || check_schema(&version.workflow, &data);
        match self.admission.get_or_init(|| (version.id, check())) {
            (checked, verdict) if *checked == version.id => verdict.clone()?,
            _ => check()?,
        }
        Ok(Admitted { request: self, version, data })
    }
}

pub(super) fn check_schema(workflow: &Workflow, data: &Json) -> Result<(), Refusal> {
    workflow.data_schema.as_ref().map_or(Ok(()), |schema| schema.check(data).map_err(Refusal::DataSchema))
}

impl Ticket {
    pub fn create(id: TicketId, new: Admitted, caller: &Caller, parent: Option<Parent>, cx: &mut Context) -> Self {
        let Admitted { request, version, data } = new;
        let workflow = &version.workflow;
        let asked = request.deadline.map(|when| when.counted_from(cx.now));
        let header = Header {
            workflow: workflow.name.clone(),
            version: version.number,
            key: request.key.clone(),
            fingerprint: request.fingerprint().cloned(),
            labels: request.labels.clone().unwrap_or_default(),
            created_at: cx.now,
            deadline: asked.or(workflow.deadline.map(|allowed| cx.now + allowed)),
            when_late: request.when_late.unwrap_or(workflow.when_late),
            review_at: Some(cx.now),
            parent,
            trace: caller.trace,
            trace_state: caller.trace_state.clone(),
            ..Header::default()
        };
        let mut ticket = Self::blank(id, version.clone(), header, data);
        (ticket.draft.row_changed, ticket.draft.data_changed) = (true, true);
        ticket.draft.bytes += ticket.data.bytes();
        ticket.record_by(HistoryKind::Created, &caller.actor, cx.now);
        for &root in &workflow.roots {
            ticket.edit_task(root, |state| state.phase = Phase::Enabled);
        }
        if parent.is_some() {
            ticket.wait_for_room(cx);
        }
        ticket.conclude(cx);
        ticket
    }

    /// Whether the blobs that the action needs are in memory. If not, they are noted as required.
    pub fn prepare_to_act(&mut self, action: &Action) -> bool {
        !matches!(action, Action::Migrate(_)) || self.require_outputs()
    }

    /// A refusal leaves the ticket as it was.
    pub fn act(&mut self, action: &Action, actor: &Name, cx: &mut Context) -> Result<(), Refusal> {
        match action {
            Action::Pause { stop_clock } => self.pause(*stop_clock, actor, cx.now),
            Action::Resume => self.resume(actor, cx),
            Action::Cancel => self.cancel(actor, cx.now),
            Action::Retry => self.retry(actor, cx),
            Action::Undo => self.undo(actor, cx.now),
            Action::Patch(patch) => self.patch(patch, actor, cx),
            Action::Signal { name, body, idempotency_key } => {
                let signal = EarlySignal { name: name.clone(), body: body.clone() };
                self.signal(signal, idempotency_key.as_deref(), actor, cx)
            }
            Action::Migrate(migration) => self.migrate(migration, actor, cx),
        }?;
        self.conclude(cx);
        Ok(())
    }

    /// Its stored work has been removed and its open calls forgotten, so it posts all of its work anew.
    pub fn leave_quarantine(&mut self, actor: &Name, cx: &mut Context) {
        self.record_by(HistoryKind::LeftQuarantine, actor, cx.now);
        self.edit_head();
        self.posted.clear();
        self.repost_all();
        for (serial, sender) in self.open_calls() {
            self.lose(serial, sender, cx);
        }
        self.retry(actor, cx).ok();
        self.wake(cx);
    }

    pub(super) fn wrong_status(&self, why: &'static str) -> Refusal {
        Refusal::WrongStatus { status: self.header.status, why }
    }

    /// Whether it is running, or can be again.
    pub(super) fn can_go_on(&self) -> bool {
        self.header.undo_ends_in.is_none() && self.header.status != Status::Completed
    }

    pub(super) fn fail(&mut self, failure: Failure, cx: &mut Context) {
        if !matches!(self.header.status, Status::Running | Status::Paused) {
            return;
        }
        self.edit_head().error = Some(failure);
        match self.version.workflow.on_failure {
            OnFailure::Hold => self.finish(Status::Failed, cx.now),
            OnFailure::Undo => {
                self.record(HistoryKind::UndoStarted, cx.now);
                self.turn_back(Status::Failed, cx.now);
            }
        }
    }

    pub(super) fn finish(&mut self, status: Status, now: Time) {
        self.restart_clock(now);
        self.edit_head().forecast = None;
        if self.header.is_late(now) {
            self.mark_late(now);
        }
        self.set_status(status);
        let outcome = self.outcome();
        let header = self.edit_head();
        (header.finished_at, header.review_at, header.outcome) = (Some(now), None, outcome);
        let error = header.error.clone().map(Box::new);
        let kind = match status {
            Status::Completed => HistoryKind::Completed,
            Status::Cancelled => HistoryKind::Cancelled,
            _ => HistoryKind::Failed,
        };
        self.record(kind, now).error = error;
        self.report_to_parent();
    }

    /// Makes a finished ticket unfinished again.
    pub(super) fn reopen(&mut self, status: Status, now: Time) {
        self.set_status(status);
        let header = self.edit_head();
        (header.finished_at, header.review_at) = (None, Some(now));
    }

    pub fn may_pause(&self) -> Result<(), Refusal> {
        if self.header.status != Status::Running {
            return Err(self.wrong_status("and only a running one can be paused"));
        }
        Ok(())
    }

    fn pause(&mut self, stop_clock: bool, actor: &Name, now: Time) -> Result<(), Refusal> {
        self.may_pause()?;
        self.set_status(Status::Paused);
        self.edit_head().clock_stopped_at = stop_clock.then_some(now);
        self.record_by(HistoryKind::Paused, actor, now).detail = stop_clock.then(|| "with its clock stopped".into());
        self.order_children(Order::Pause { stop_clock });
        Ok(())
    }

    pub fn may_resume(&self) -> Result<(), Refusal> {
        if self.header.status != Status::Paused {
            return Err(self.wrong_status("and only a paused one can be resumed"));
        }
        Ok(())
    }

    fn resume(&mut self, actor: &Name, cx: &mut Context) -> Result<(), Refusal> {
        self.may_resume()?;
        self.record_by(HistoryKind::Resumed, actor, cx.now);
        self.restart_clock(cx.now);
        self.set_status(Status::Running);
        self.go_on(cx);
        Ok(())
    }

    /// Takes up every branch where it was left.
    pub(super) fn go_on(&mut self, cx: &mut Context) {
        self.edit_head().parent.iter_mut().for_each(|parent| parent.paused_it = false);
        self.order_children(Order::Resume);
        self.replan(cx);
        for task in self.index.active.clone() {
            if !matches!(self.version.workflow[task].kind, Kind::Engine { .. }) {
                self.release(task, cx);
            }
        }
    }

    /// Plans the deadlines of all tasks under way anew, and hands them down to children.
    pub(super) fn replan(&mut self, cx: &mut Context) {
        for task in self.index.active.clone() {
            let busy: Vec<_> = self.index.busy.range(RunId::all_of(Step::forward(task))).copied().collect();
            self.hand_down_deadline(task, &busy, cx);
        }
        self.repost_all();
        if !self.header.status.is_finished() {
            self.edit_head().review_at = Some(cx.now);
        }
    }
}
