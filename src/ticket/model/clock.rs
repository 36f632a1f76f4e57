//! What a ticket's header tells of its clock, and the deadline that follows from that.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Header;
use crate::calendar::{Calendar, Calendars, TicketClock};
use crate::value::{Span, Time};
use crate::workflow::{Sla, Workflow};

/// What a clock shows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(i64, Option<i64>)", into = "(i64, Option<i64>)")]
pub struct Reading {
    pub used: Span,
    /// Until the deadline, and negative after it.
    pub left: Option<Span>,
}

impl From<(i64, Option<i64>)> for Reading {
    fn from((used, left): (i64, Option<i64>)) -> Self {
        Self { used: Span::from_micros(used), left: left.map(Span::from_micros) }
    }
}

impl From<Reading> for (i64, Option<i64>) {
    fn from(Reading { used, left }: Reading) -> Self {
        (used.micros(), left.map(Span::micros))
    }
}

impl Header {
    pub fn opened_at(&self) -> Time {
        self.opened_at.unwrap_or(self.created_at)
    }

    pub fn clock(&self) -> Cow<'_, TicketClock> {
        self.clock.as_deref().map(Cow::Borrowed).unwrap_or_else(|| {
            let mut clock = TicketClock::new(self.opened_at());
            // Hooke 0.1 kept no clock.
            self.timers_stopped_at.inspect(|&at| clock.stop(at));
            Cow::Owned(clock)
        })
    }

    pub(in crate::ticket) fn edit_clock(&mut self) -> &mut TicketClock {
        let clock = self.clock().into_owned();
        self.clock.insert(clock.into())
    }

    pub fn clock_stopped_at(&self) -> Option<Time> {
        self.clock.as_ref().map_or(self.timers_stopped_at, |clock| clock.stopped_at())
    }

    pub(in crate::ticket) fn counts_in<'a>(&self, calendars: &'a Calendars) -> &'a Calendar {
        calendars.named(self.calendar.as_ref())
    }

    /// The deadline, if a clock that stands starts again at `restart`.
    pub(in crate::ticket) fn deadline_if_restarted(&self, calendars: &Calendars, restart: Time) -> Option<Time> {
        match (self.clock_stopped_at(), self.within) {
            (None, _) => self.deadline,
            (Some(_), Some(within)) => Some(self.clock().reaches(self.counts_in(calendars), within, restart)),
            (Some(stopped_at), None) => Some(self.deadline? + (restart - stopped_at).max(Span::ZERO)),
        }
    }

    pub fn reading(&self, calendars: &Calendars, now: Time) -> Reading {
        self.final_reading.unwrap_or_else(|| {
            let time = self.finished_at.or(self.clock_stopped_at()).unwrap_or(now);
            let used = self.clock().used(self.counts_in(calendars), time);
            let left = self.within.map(|within| within - used);
            Reading { used, left: left.or(self.deadline.map(|deadline| deadline - time.max(self.opened_at()))) }
        })
    }

    /// Takes an SLA's terms, or without one the workflow's, wherever the ticket has none of its own.
    pub(in crate::ticket) fn take_terms(&mut self, workflow: &Workflow, sla: Option<&Sla>, calendars: &Calendars) {
        self.sla = sla.map(|sla| sla.name.clone());
        if !self.own_value {
            self.value = sla.and_then(|sla| sla.value).unwrap_or(workflow.value);
        }
        if !self.own_deadline {
            (self.within, self.calendar) = (sla.map(|sla| sla.within), sla.and_then(|sla| sla.calendar.clone()));
            let reaches = |allowed| self.clock().reaches(self.counts_in(calendars), allowed, Time::MIN);
            self.deadline = self.within.or(workflow.deadline).map(reaches);
        }
    }
}
