//! What holds for a ticket as a whole: its status, its deadline and its parent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::{Failure, Forecast, Reading, Trace, is_default};
use crate::calendar::TicketClock;
use crate::value::{Name, Scope, Span, TicketId, TicketValue, Time, VersionId};
use crate::workflow::WhenLate;

/// A ticket with no deadline is ordered as if it had this long.
const NOMINAL_ALLOWANCE: Span = Span::from_secs(3600);
const MAX_FAILED_SPELLS: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TicketStatus)]
pub enum Status {
    #[default]
    Running,
    Paused,
    Undoing,
    Completed,
    Failed,
    Cancelled,
}

impl Status {
    pub const ALL: [Self; 6] =
        [Self::Running, Self::Paused, Self::Undoing, Self::Completed, Self::Failed, Self::Cancelled];

    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Undoing => "undoing",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

/// Stored in the ticket's row. An ordinary step leaves it as it is, and so need not write that row.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Header {
    pub workflow: Name,
    pub version: u32,
    pub tenant: Option<Name>,
    pub key: Option<String>,
    /// A hash of the request that made a ticket with a key, to tell a repeat from a different request.
    pub fingerprint: Option<String>,
    pub status: Status,
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    pub created_at: Time,
    /// When its clock started, if the request said so.
    pub opened_at: Option<Time>,
    /// While its clock stands, what this would be had the stop been over at once.
    pub deadline: Option<Time>,
    /// Whether a request, a patch or its parent has set `deadline`, which no SLA then overrides.
    #[serde(skip_serializing_if = "is_default")]
    pub own_deadline: bool,
    /// The same for `value`.
    #[serde(skip_serializing_if = "is_default")]
    pub own_value: bool,
    pub sla: Option<Name>,
    /// What its clock shows at the deadline, if that comes from the SLA.
    pub within: Option<Span>,
    /// The one in which its clock then counts.
    pub calendar: Option<Name>,
    /// The sum of the revisions of its version's calendars, when its times were last worked out. Each edit raises it.
    #[serde(skip_serializing_if = "is_default")]
    pub calendar_revisions: u32,
    /// Kept from its first stop on.
    pub clock: Option<Box<TicketClock>>,
    /// What its clock showed when it finished or its undo began, unless the other fields tell that.
    pub final_reading: Option<Reading>,
    pub finished_at: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub value: TicketValue,
    #[serde(skip_serializing_if = "is_default")]
    pub when_late: WhenLate,
    #[serde(skip_serializing_if = "is_default")]
    pub late: bool,
    /// The end events that had fired when it finished.
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Vec<Name>,
    pub error: Option<Failure>,
    /// The last one made, which lists and webhooks show. The next is due at `reforecast_at`.
    pub forecast: Option<Forecast>,
    #[serde(rename = "review_at")]
    pub reforecast_at: Option<Time>,
    /// Since when it has been paused with `stop_clock`, which stops its timers too.
    #[serde(rename = "clock_stopped_at")]
    pub timers_stopped_at: Option<Time>,
    /// Set for good once a cancel or an undo has begun: the status that the ticket will end in.
    pub undo_ends_in: Option<Status>,
    pub parent: Option<Parent>,
    pub trace: Option<Trace>,
    /// The caller's `tracestate`, which is passed on as it is.
    pub trace_state: Option<Name>,
    /// Counts the patches of the data, so that a run can name the data that its input was made from.
    #[serde(skip_serializing_if = "is_default")]
    pub edition: u32,
    /// Earlier versions whose `undo` some finished task keeps.
    #[serde(skip_serializing_if = "is_default")]
    pub former_versions: Vec<VersionId>,
    /// The full pool for which a new child waits before it starts any task.
    pub held_for: Option<Name>,
    /// From each of its failures until it went on again, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub failed_spells: Vec<(Time, Time)>,
}

impl Header {
    /// How much of this stretch of time it stood failed.
    pub fn time_failed(&self, from: Time, to: Time) -> Span {
        let overlaps = self.failed_spells.iter().map(|&(start, end)| (end.min(to) - start.max(from)).max(Span::ZERO));
        overlaps.fold(Span::ZERO, |sum, overlap| sum + overlap)
    }

    pub(in crate::ticket) fn add_failed_spell(&mut self, start: Time, end: Time) {
        self.failed_spells.push((start, end.max(start)));
        // The two oldest become one of their joint length, so that the total stays exact.
        if self.failed_spells.len() > MAX_FAILED_SPELLS {
            let (start, end) = self.failed_spells.remove(0);
            self.failed_spells[0].0 = self.failed_spells[0].0 - (end - start);
        }
    }

    /// The time by which queues order the ticket.
    pub(in crate::ticket) fn due(&self) -> Time {
        self.deadline.unwrap_or(self.created_at + NOMINAL_ALLOWANCE)
    }

    pub fn is_in(&self, scope: &Scope) -> bool {
        scope.covers(self.tenant.as_deref(), &self.workflow)
    }

    pub fn is_at_risk(&self) -> bool {
        let forecast_at_risk = self.forecast.as_ref().is_some_and(|forecast| forecast.at_risk);
        Self::counts_as_at_risk(self.finished_at.is_some(), self.late, forecast_at_risk)
    }

    /// An unfinished ticket that is marked late is at risk, whatever its last forecast said.
    pub fn counts_as_at_risk(is_finished: bool, late: bool, forecast_at_risk: bool) -> bool {
        !is_finished && (late || forecast_at_risk)
    }

    pub(in crate::ticket) fn is_late(&self, now: Time) -> bool {
        let clock = self.finished_at.or(self.clock_stopped_at()).unwrap_or(now);
        self.late || self.running_deadline().is_some_and(|deadline| clock > deadline)
    }

    /// The deadline, while it counts. Compensation has none, so a ticket stays as late as it was when its undo began.
    pub(in crate::ticket) fn running_deadline(&self) -> Option<Time> {
        self.deadline.filter(|_| self.undo_ends_in.is_none())
    }

    /// How far stopped timers would move if they started again now.
    pub(in crate::ticket) fn time_stopped(&self, now: Time) -> Span {
        self.timers_stopped_at.map_or(Span::ZERO, |stopped_at| (now - stopped_at).max(Span::ZERO))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    pub ticket: TicketId,
    pub root: TicketId,
    pub depth: u8,
    /// The serial of the parent's last command, so that none is followed twice.
    #[serde(rename = "heard")]
    pub last_command: u32,
    /// Whether the child is paused because the parent is.
    pub paused_it: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_failed_stays_exact_in_a_bounded_header() {
        let (mut header, at) = (Header::default(), |second: i64| Time::from_micros(second * 1_000_000));
        (0..100).for_each(|spell| header.add_failed_spell(at(10 * spell), at(10 * spell + 3)));
        assert_eq!(header.failed_spells.len(), MAX_FAILED_SPELLS);
        assert_eq!(header.time_failed(at(0), at(1000)), Span::from_secs(300));
        assert_eq!(header.time_failed(at(982), at(992)), Span::from_secs(3));
    }
}
