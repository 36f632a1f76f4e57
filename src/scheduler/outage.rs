//! When a pool is down, and which stored forecasts that makes stale.
//!
//! A pool is *down* while none of its engines works, and it has no workers or people either. Each change between up and down starts a *sweep*, which goes
//! through the queue a few entries at a time and marks their tickets to be forecast again. Tickets that come to the
//! pool while it is down, or that leave it ahead of the sweep, are marked as they do.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use serde::{Deserialize, Serialize};

use super::queue::Queue;
use super::step_queue::{Position, QueueKey, Tier};
use super::tuning::GRACE;
use crate::ticket::{Ending, WorkChange, WorkState};
use crate::value::{Span, TicketId, Time};

/// How many tickets that are backing off or paused are remembered. Others are marked when they are queued again.
const MAX_ABSENT: usize = 8_192;
const REPORTED_ABSENT: usize = 1_024;

/// What a pool's next owner has to know of its outages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OutageReport {
    /// Since when it has had no engine, or only draining ones.
    unserved_since: Option<Time>,
    /// See [`Outages`] for both.
    #[serde(default)]
    has_people: bool,
    #[serde(default)]
    pub needs_no_engine: bool,
    swept_at: Time,
    /// Whether it is up, and no stored forecast says otherwise.
    is_settled: bool,
    /// The newest of the absent tickets, while it is down.
    pub absent: Vec<TicketId>,
}

#[derive(Default)]
pub struct Outages {
    pub unserved_since: Option<Time>,
    /// Whether it has ever had a manual or reserved task.
    pub has_people: bool,
    /// Whether it is up whatever its engines do.
    pub needs_no_engine: bool,
    /// When the last sweep began.
    swept_at: Time,
    /// Whether the pool was down then. None if stored forecasts may say either.
    pub was_down: Option<bool>,
    /// The step queues that the sweep has yet to finish, and how far it has come in each.
    unswept: BTreeMap<QueueKey, Option<Position>>,
    marked: BTreeSet<TicketId>,
    /// Tickets that have left the pool, and are likely to come back.
    absent: BTreeSet<TicketId>,
}

impl Outages {
    pub fn inherited(report: Option<OutageReport>) -> Self {
        let OutageReport { unserved_since, has_people, swept_at, is_settled, absent, .. } =
            report.unwrap_or(OutageReport { is_settled: true, ..OutageReport::default() });
        Self {
            unserved_since,
            has_people,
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
            has_people: self.has_people,
            needs_no_engine: self.needs_no_engine,
            swept_at: self.swept_at,
            is_settled,
            absent: absent.copied().collect(),
        }
    }

    pub fn set_served(&mut self, has_engine: bool, needs_none: bool, now: Time) {
        self.needs_no_engine = needs_none;
        self.unserved_since = (!has_engine && !needs_none).then(|| self.unserved_since.unwrap_or(now));
    }

    /// From when there is a ticket to forecast again.
    pub fn next_stale(&self) -> Option<Time> {
        if self.unswept.is_empty() { self.marked.first().map(|id| id.issued_at() + GRACE) } else { Some(Time::MIN) }
    }

    /// Marks the ticket of a change, if its stored forecast may not fit the state of the pool.
    pub fn note(&mut self, key: QueueKey, change: &WorkChange) {
        let is_down = self.was_down == Some(true);
        let (ticket, leaves) = (change.ticket, change.new.is_none());
        let is_stale = match change.work().map(|work| &work.state) {
            Some(WorkState::Queued(queued)) if queued.deadline.is_some() => {
                let is_unswept =
                    self.unswept.get(&key).is_some_and(|&done| done < Some(Position { due: queued.due, ticket }));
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
        if self.absent.len() > MAX_ABSENT {
            self.absent.pop_first();
        }
    }

    /// Starts a sweep if the pool has gone down or come back.
    pub fn set_down(&mut self, is_down: bool, queue: &Queue, running: impl Iterator<Item = TicketId>, now: Time) {
        if self.was_down.replace(is_down) == Some(is_down) {
            return;
        }
        self.swept_at = now;
        self.unswept = queue.steps.values().filter(|queue| !queue.is_empty()).map(|queue| (queue.key, None)).collect();
        self.marked.extend(running.chain(self.absent.iter().copied()));
        if !is_down {
            self.absent.clear();
        }
    }

    /// Goes on with the sweep, and takes up to `most` tickets whose grace is over.
    pub fn take_stale(&mut self, queue: &Queue, most: usize, now: Time) -> Vec<TicketId> {
        let mut left = most;
        while let Some(mut cursor) = self.unswept.first_entry().filter(|_| left > 0) {
            let rest = (cursor.get().map_or(Unbounded, Excluded), Unbounded);
            // Entries move between the tiers, so one cursor serves them all.
            let tiers =
                queue.steps.get(cursor.key()).into_iter().flat_map(|queue| Tier::ALL.map(|tier| queue.tier(tier)));
            let mut entries: Vec<_> = tiers.flat_map(|tier| tier.range(rest).take(left)).collect();
            entries.sort_unstable_by_key(|(position, _)| **position);
            entries.truncate(left);
            let with_deadline = entries.iter().filter(|(_, entry)| entry.to_deadline.is_finite());
            self.marked.extend(with_deadline.map(|(position, _)| position.ticket));
            match entries.get(left - 1) {
                Some((last, _)) => _ = cursor.insert(Some(**last)),
                None => _ = cursor.remove(),
            }
            left -= entries.len().max(1);
        }
        self.marked.extract_if(..TicketId::first_at(now - GRACE + Span::from_millis(1)), |_| true).take(most).collect()
    }
}

/// The latest of some times, if there are any and none is missing.
pub fn latest(mut times: impl Iterator<Item = Option<Time>>) -> Option<Time> {
    times.try_fold(None, |latest, time| Some(latest.max(Some(time?))))?
}
