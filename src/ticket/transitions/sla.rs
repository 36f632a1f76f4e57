//! Chooses a ticket's SLA, and follows a change of it or of its calendars.

use super::context::Context;
use super::scope::ticket_variable;
use crate::calendar::Calendars;
use crate::ticket::model::*;
use crate::ticket::state::Ticket;
use crate::value::{Json, TicketId, Time, limits};
use crate::workflow::{Evaluator, Fact, Scope, Sla, Workflow};

/// What the `when` of an SLA sees: the ticket as the request would leave it.
pub struct SlaScope<'a> {
    pub id: TicketId,
    pub header: &'a Header,
    pub data: &'a Json,
    pub now: Time,
}

impl Scope for SlaScope<'_> {
    fn now(&self) -> Time {
        self.now
    }

    fn data(&self) -> Json {
        self.data.clone()
    }

    fn ticket(&self) -> Json {
        ticket_variable(self.id, self.header)
    }

    fn fact(&self, _: Fact, _: &str) -> Option<Json> {
        None
    }

    fn item(&self) -> Option<(u32, Json)> {
        None
    }

    fn output(&self) -> Option<Json> {
        None
    }
}

impl SlaScope<'_> {
    /// The position of the first SLA that holds. None if the workflow has none.
    pub fn choose(&self, workflow: &Workflow, evaluator: &mut Evaluator) -> Result<Option<usize>, Refusal> {
        for (position, sla) in workflow.slas.iter().enumerate() {
            let holds = sla.when.as_ref().map_or(Ok(true), |when| evaluator.test(when, self));
            let refuse =
                |cause| Refusal::Invalid { field: "data", cause: format!("for the SLA {}, {cause}", sla.name) };
            if holds.map_err(refuse)? {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }
}

impl Admitted<'_> {
    /// Has to come before [`Ticket::create`], which cannot refuse.
    pub fn choose_sla(mut self, id: TicketId, evaluator: &mut Evaluator, now: Time) -> Result<Self, Refusal> {
        if !self.version.workflow.slas.is_empty() {
            let scope = SlaScope { id, header: &self.header(now), data: &self.data, now };
            self.sla = scope.choose(&self.version.workflow, evaluator)?;
        }
        Ok(self)
    }

    /// As far as the request settles it.
    pub(super) fn header(&self, now: Time) -> Header {
        let Self { request, version, .. } = self;
        Header {
            workflow: version.workflow.name.clone(),
            version: version.number,
            tenant: request.tenant.clone(),
            key: request.key.clone(),
            fingerprint: request.fingerprint().cloned(),
            labels: request.labels.clone().unwrap_or_default(),
            created_at: now,
            opened_at: request.opened_at.map(|at| at.0),
            deadline: request.deadline.map(|when| when.counted_from(now)),
            own_deadline: request.deadline.is_some(),
            value: request.value.unwrap_or_default(),
            own_value: request.value.is_some(),
            when_late: request.when_late.unwrap_or(version.workflow.when_late),
            ..Header::default()
        }
    }
}

pub(super) fn calendar_revisions(workflow: &Workflow, calendars: &Calendars) -> u32 {
    workflow.calendars.iter().map(|name| calendars.named(Some(name)).revision()).fold(0, u32::wrapping_add)
}

impl Ticket {
    pub(super) fn sla(&self) -> Option<&Sla> {
        self.version().workflow.sla_named(self.header().sla.as_ref()?)
    }

    /// The SLA that the ticket would get with this header and data.
    pub(super) fn choose_sla<'a>(
        &self,
        workflow: &'a Workflow,
        header: &Header,
        data: &Json,
        cx: &mut Context,
    ) -> Result<Option<&'a Sla>, Refusal> {
        cx.evaluator.allow(limits::TASK_STEPS);
        let chosen = SlaScope { id: self.id(), header, data, now: cx.now }.choose(workflow, cx.evaluator)?;
        Ok(chosen.map(|position| &workflow.slas[position]))
    }

    /// Works out the deadline and the value under an SLA of the ticket's version. Its tasks have yet to be replanned.
    pub(super) fn take_terms(&mut self, sla: Option<&Sla>, cx: &Context) {
        let (version, value) = (self.version().clone(), self.header().value);
        self.edit_header().take_terms(&version.workflow, sla, cx.calendars);
        self.judge_lateness_anew(cx);
        if self.header().value != value {
            self.pass_value_down();
        }
    }

    /// Works out the ticket's times again, if one of its calendars has been edited since it last did.
    pub(super) fn follow_calendars(&mut self, cx: &mut Context) {
        let revisions = calendar_revisions(&self.version().workflow, cx.calendars);
        if revisions == self.header().calendar_revisions || !matches!(self.status(), Status::Running | Status::Paused) {
            return;
        }
        self.edit_header().calendar_revisions = revisions;
        let (version, before) = (self.version().clone(), self.header().deadline);
        if let Some(name) = self.header().sla.clone() {
            self.take_terms(version.workflow.sla_named(&name), cx);
        }
        if self.header().deadline != before {
            self.record(HistoryKind::CalendarChanged, cx.now).detail = self.describe_deadline(cx);
        }
        self.replan(cx);
    }

    /// For its history.
    pub(super) fn describe_deadline(&self, cx: &Context) -> Option<String> {
        self.header().deadline_if_restarted(cx.calendars, cx.now).map(|deadline| format!("deadline {deadline}"))
    }
}
