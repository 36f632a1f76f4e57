//! A ticket's clock: the open time since the ticket was opened, less the time for which the clock was stopped.

use serde::{Deserialize, Serialize};

use super::Calendar;
use crate::value::{Span, Time};

/// So many stops are kept as they were. A ticket in a long loop must not grow with every pass.
pub(super) const KEPT_STOPS: usize = 64;

/// It holds moments and no sums, so it can be read in any calendar: after a new holiday or a new priority, a stop over
/// a weekend is worth what the weekend is worth then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TicketClock {
    /// When the ticket was opened, or the end of the last stop that is no longer kept.
    since: Time,
    /// The time used before `since`, as the calendar of that time counted it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    carried: Option<Span>,
    /// From when to when, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stops: Vec<(Time, Time)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stopped_at: Option<Time>,
}

impl TicketClock {
    pub fn new(opened_at: Time) -> Self {
        Self { since: opened_at, carried: None, stops: Vec::new(), stopped_at: None }
    }

    pub fn stopped_at(&self) -> Option<Time> {
        self.stopped_at
    }

    /// Does nothing to a clock that stands.
    pub fn stop(&mut self, now: Time) {
        self.stopped_at.get_or_insert(now);
    }

    /// Does nothing to a clock that runs.
    pub fn restart(&mut self, calendar: &Calendar, now: Time) {
        self.stops.extend(self.stopped_at.take().filter(|&stopped_at| stopped_at < now).map(|at| (at, now)));
        if self.stops.len() > KEPT_STOPS {
            let (_, restarted_at) = self.stops[0];
            (self.carried, self.since) = (Some(self.used(calendar, restarted_at)), self.since.max(restarted_at));
            self.stops.remove(0);
        }
    }

    /// What the clock shows at `time`.
    pub fn used(&self, calendar: &Calendar, time: Time) -> Span {
        let runs = self.runs(Time::MAX).map(|(from, to)| calendar.between(from, to.min(time)).max(Span::ZERO));
        runs.fold(self.carried.unwrap_or_default(), |sum, run| sum + run)
    }

    /// When the clock shows `amount`, or first showed it. One that stands is taken to start again `now`.
    pub fn reaches(&self, calendar: &Calendar, amount: Span, now: Time) -> Time {
        let mut left = amount - self.carried.unwrap_or_default();
        for (from, to) in self.runs(now) {
            let due = calendar.after(from, left);
            if due <= to {
                return due;
            }
            left = left - calendar.between(from, to);
        }
        Time::MAX
    }

    /// The stretches in which the clock runs, if a present stop ends at `restart`. The last has no end.
    fn runs(&self, restart: Time) -> impl Iterator<Item = (Time, Time)> {
        let present = self.stopped_at.map(|stopped_at| (stopped_at, restart.max(stopped_at)));
        let stops = self.stops.iter().copied().chain(present).chain([(Time::MAX, Time::MAX)]);
        // A ticket can be opened in the future, and stopped before that.
        let runs = stops.scan(self.since, |from, (stop, end)| Some((std::mem::replace(from, end.max(*from)), stop)));
        runs.filter(|(from, to)| from < to)
    }
}
