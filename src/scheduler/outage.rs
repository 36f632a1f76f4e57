//! When a pool is down, and which stored forecasts that makes stale.
//!
//! A pool is *down* while none of its engines works. Each change between up and down starts a *sweep*, which goes
//! through the queue a few entries at a time and marks their tickets to be forecast again. Tickets that come to the
//! pool while it is down, or that leave it ahead of the sweep, are marked as they do.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use serde::{Deserialize, Serialize};

use super::Scheduler;
use super::engines::Engines;
use super::lane::{Place, Tier};
use super::pool::{Booking, Pool};
use super::queue::LaneAddress;
use crate::ticket::{Ending, WorkState};
use crate::value::{Span, TicketId, Time};

/// How long a pool may be without an engine, and a new ticket in a pool that is down, before that is cause for alarm.
/// An engine may be about to register, or to take the ticket as its probe.
pub const GRACE: Span = Span::from_secs(2);
/// How many tickets that are backing off or paused are remembered. Others are marked when they are queued again.
const MOST_ABSENT: usize = 8_192;
const REPORTED_ABSENT: usize = 1_024;

/// What a pool's next owner has to know of its outages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OutageReport {
    /// Since when it has had no engine, or only draining ones.
    unserved_since: Option<Time>,
    swept_at: Time,
    /// Whether it is up, and no stored forecast says otherwise.
    is_settled: bool,
    /// The newest of the absent tickets, while it is down.
    pub absent: Vec<TicketId>,
}

#[derive(Default)]
pub struct Outages {
    unserved_since: Option<Time>,
    /// When the last sweep began.
    swept_at: Time,
    /// Whether the pool was down then. None if stored forecasts may say either.
    was_down: Option<bool>,
    /// The lanes that the sweep has yet to finish, and how far it has come in each.
    unswept: BTreeMap<LaneAddress, Option<Place>>,
    marked: BTreeSet<TicketId>,
    /// Tickets that have left the books, and are likely to come back.
    absent: BTreeSet<TicketId>,
}

impl Outages {
    pub fn inherited(report: Option<OutageReport>) -> Self {
        let OutageReport { unserved_since, swept_at, is_settled, absent } =
            report.unwrap_or(OutageReport { is_settled: true, ..OutageReport::default() });
        Self {
            unserved_since,
            swept_at,
            was_down: is_settled.then_some(false),
            absent: absent.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn report(&self) -> OutageReport {
        let is_settled = self.was_down == Some(false) && self.next_stale().is_none();
        let absent = self.absent.iter().rev().take(if self.was_down == Some(false) { 0 } else { REPORTED_ABSENT });
        OutageReport {
            unserved_since: self.unserved_since,
            swept_at: self.swept_at,
            is_settled,
            absent: absent.copied().collect(),
        }
    }

    pub fn set_served(&mut self, is_served: bool, now: Time) {
        self.unserved_since = (!is_served).then(|| self.unserved_since.unwrap_or(now));
    }

    /// From when there is a ticket to forecast again.
    pub fn next_stale(&self) -> Option<Time> {
        if self.unswept.is_empty() { self.marked.first().map(|id| id.issued_at() + GRACE) } else { Some(Time::MIN) }
    }

    /// Marks the ticket of a change, if its stored forecast may not fit the state of the pool.
    pub fn note(&mut self, booking: &Booking) {
        let (change, is_down) = (booking.change, self.was_down == Some(true));
        let (ticket, leaves) = (change.ticket, change.new.is_none());
        let is_stale = match change.work().map(|work| &work.state) {
            Some(WorkState::Queued(queued)) if queued.deadline.is_some() => {
                let lane = || (booking.version.workflow.name.clone(), (booking.version.id, booking.step));
                let is_unswept = !self.unswept.is_empty()
                    && self.unswept.get(&lane()).is_some_and(|&done| done < Some(Place { due: queued.due, ticket }));
                let may_have_missed_sweep = !leaves && queued.avoid.is_some() && ticket.issued_at() < self.swept_at;
                is_down || is_unswept || may_have_missed_sweep
            }
            Some(WorkState::Open(_)) => is_down,
            _ => return,
        };
        if is_stale {
            self.marked.insert(ticket);
        }
        match change.ending {
            Some(Ending::Failed | Ending::Busy { .. }) => _ = self.absent.insert(ticket),
            None if leaves && is_down => _ = self.absent.insert(ticket),
            None if !leaves => _ = self.absent.remove(&ticket),
            _ => {}
        }
        if self.absent.len() > MOST_ABSENT {
            self.absent.pop_first();
        }
    }
}

impl Pool {
    /// From when it counts as down, unless an engine works before then.
    pub fn down_at(&self, engines: &Engines, now: Time) -> Option<Time> {
        match self.outages.unserved_since {
            Some(since) => Some(since + GRACE),
            None => latest(engines.usable(&self.name).map(|engine| engine.books.health.troubled_at(now))),
        }
    }

    /// Since when no engine has worked.
    pub fn down_since(&self, engines: &Engines, now: Time) -> Option<Time> {
        let troubles = engines.usable(&self.name).map(|engine| Some(engine.books.health.trouble(now)?.since.0));
        self.outages.unserved_since.or_else(|| latest(troubles))
    }

    /// When it will next have gone down or come back, as things stand.
    pub fn next_watch(&self, engines: &Engines, now: Time) -> Option<Time> {
        let down_at = self.down_at(engines, now);
        let is_down = down_at.is_some_and(|at| at <= now);
        if self.outages.was_down != Some(is_down) {
            return Some(now);
        }
        let lapses = engines.usable(&self.name).filter_map(|engine| engine.books.health.lapses_at());
        if is_down { lapses.min() } else { down_at }
    }

    /// Starts a sweep if it has gone down or come back.
    pub fn watch_for_outage(&mut self, engines: &Engines, now: Time) {
        let is_down = self.down_at(engines, now).is_some_and(|at| at <= now);
        if self.outages.was_down.replace(is_down) == Some(is_down) {
            return;
        }
        let running: Vec<_> = self.open_attempts().map(|(ticket, _)| ticket).collect();
        let lanes = self.queue.lanes().filter(|lane| !lane.is_empty());
        let outages = &mut self.outages;
        outages.swept_at = now;
        outages.unswept = lanes.map(|lane| ((lane.task.workflow.clone(), lane.key), None)).collect();
        outages.marked.extend(running.iter().chain(&outages.absent));
        if !is_down {
            outages.absent.clear();
        }
    }

    /// Goes on through the queue by at most this many entries.
    fn sweep(&mut self, mut most: usize) {
        let Outages { unswept, marked, .. } = &mut self.outages;
        while let Some(mut cursor) = unswept.first_entry().filter(|_| most > 0) {
            let ((workflow, key), rest) = (cursor.key(), (cursor.get().map_or(Unbounded, Excluded), Unbounded));
            // Entries move between the tiers, so one cursor serves both.
            let tiers = self.queue.lane(workflow, *key).into_iter().flat_map(|lane| Tier::BOTH.map(|t| lane.tier(t)));
            let mut entries: Vec<_> = tiers.flat_map(|tier| tier.range(rest).take(most)).collect();
            entries.sort_unstable_by_key(|(place, _)| **place);
            entries.truncate(most);
            let with_deadline = entries.iter().filter(|(_, entry)| entry.deadline != Time::MAX);
            marked.extend(with_deadline.map(|(place, _)| place.ticket));
            match entries.get(most - 1) {
                Some((last, _)) => _ = cursor.insert(Some(**last)),
                None => _ = cursor.remove(),
            }
            most -= entries.len().max(1);
        }
    }
}

/// The latest of some times, if there are any and none is missing.
pub fn latest(mut times: impl Iterator<Item = Option<Time>>) -> Option<Time> {
    times.try_fold(None, |latest, time| Some(latest.max(Some(time?))))?
}

impl Scheduler {
    /// Whether [`Self::take_stale_forecasts`] has anything to do, as of the last [`Self::assign`].
    pub fn has_stale_forecasts(&self) -> bool {
        self.stale_times().any(|at| at <= self.now)
    }

    /// Up to `most` tickets that have to be forecast again, because an owned pool is down or has come back.
    /// Some may have finished since, and there may be more even if none is given.
    pub fn take_stale_forecasts(&mut self, most: usize) -> Vec<TicketId> {
        let mut tickets = Vec::new();
        self.unsettled.retain(|name| {
            let Some(pool) = self.pools.owned.get_mut(name) else { return false };
            pool.sweep(most - tickets.len());
            let marked = &mut pool.outages.marked;
            while tickets.len() < most && marked.first().is_some_and(|id| id.issued_at() + GRACE <= self.now) {
                tickets.extend(marked.pop_first());
            }
            pool.outages.next_stale().is_some()
        });
        tickets
    }

    pub(super) fn stale_times(&self) -> impl Iterator<Item = Time> {
        self.unsettled.iter().filter_map(|name| self.pools.owned.get(name)?.outages.next_stale())
    }

    /// Since when a pool has been down, if that is more than a blip.
    pub(super) fn outage(&self, pool: &str, now: Time) -> Option<Time> {
        match self.pools.owned.get(pool) {
            Some(owned) => {
                owned.down_at(&self.engines, now).filter(|&at| at <= now).and(owned.down_since(&self.engines, now))
            }
            None => {
                let since = self.pools.heard.get(pool)?.down_since(&self.engines)?;
                (self.engines.usable(pool).next().is_some() || since + GRACE <= now).then_some(since)
            }
        }
    }
}
