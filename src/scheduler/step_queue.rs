//! The queued runs of one step of one version, for one audience, in deadline order.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::arrivals::Arrivals;
use super::audience::{Audience, AudienceId};
use super::estimate::Estimate;
use super::paths::TaskPath;
use super::stats::{TaskKey, TaskStats};
use super::tuning::*;
use crate::calendar::Calendar;
use crate::ticket::{Queued, Step};
use crate::value::{Name, Scope, Span, TicketId, Time, VersionId};
use crate::workflow::{Bounds, Interval, Version, WhenLate};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueKey {
    pub version: VersionId,
    pub step: Step,
    pub audience: AudienceId,
}

/// An entry's place in its step queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub due: Time,
    pub ticket: TicketId,
}

/// An entry's place in its pool. While all work fits, the order of the fields is the order of dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank {
    pub due: Time,
    version: Reverse<VersionId>,
    pub ticket: TicketId,
    /// Of one ticket's tasks that are due together, the longest has to start first.
    length: Reverse<Span>,
    step: Step,
    audience: AudienceId,
}

impl Rank {
    pub fn queue(self) -> QueueKey {
        QueueKey { version: self.version.0, step: self.step, audience: self.audience }
    }

    pub fn latest_start(self) -> Time {
        self.due - self.length.0
    }

    pub fn position(self) -> Position {
        Position { due: self.due, ticket: self.ticket }
    }
}

/// What is kept of a [`Queued`]. With its position it takes 32 bytes, so times are seconds from when it is due,
/// in its pool's open hours.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// Until the ticket's deadline. Infinite if it has none.
    pub to_deadline: f32,
    /// Since it was queued.
    pub allowed: f32,
    pub value: f32,
    pub runs: u16,
    /// A hash of the engine on which the run last failed, or 0.
    pub avoid: u8,
    /// Whether the ticket may lose its place in deadline order.
    pub yields: bool,
}

impl Entry {
    pub fn new(queued: &Queued, queue: &StepQueue, now: Time) -> Self {
        // What follows it may go on after closing time, and `due` has left room for all of that.
        let after = if queue.calendar.definition().is_some() { queue.path.longest_after.secs_f64() } else { f64::MIN };
        let to_deadline = |deadline| queue.seconds(queued.due, deadline).max(after) as f32;
        Self {
            to_deadline: queued.deadline.map_or(f32::INFINITY, to_deadline),
            allowed: queue.seconds(now, queued.due) as f32,
            value: queued.value.get() as f32,
            runs: queued.runs.clamp(1, u16::MAX.into()) as u16,
            avoid: queued.avoid.as_deref().map_or(0, fingerprint),
            yields: queued.deadline.is_some() && queued.when_late != WhenLate::KeepPlace,
        }
    }

    pub fn is_retry(self) -> bool {
        self.avoid != 0
    }

    pub fn avoids(self, engine: &str) -> bool {
        self.avoid == fingerprint(engine)
    }
}

fn fingerprint(engine: &str) -> u8 {
    (FxBuildHasher.hash_one(engine) % 255) as u8 + 1
}

/// In the order in which they are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Tier {
    /// There is room for it to be on time.
    Kept,
    /// It could be on time, but only at the cost of a ticket that is worth more.
    Shed,
    /// It would be late even if it never waited again.
    Late,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Kept, Self::Shed, Self::Late];
}

/// A step queue's figures as a spring, in slots.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tension {
    /// With full budgets, for the work that can still be on time.
    pub timely: f64,
    /// The same, and for catching up with the rest.
    pub demand: f64,
    pub load: f64,
    /// The seconds for which a slot is held under the current budget.
    pub service_time: f64,
    pub budget: Option<Span>,
}

/// What the pool's index holds of a step queue.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Indexed {
    /// The first entry of each tier, unless the queue is closed.
    pub heads: [Option<Rank>; 3],
    /// It is closed until then, by `interval.min`.
    pub opens_at: Option<Time>,
    /// From then it is owed a slot, by `interval.max` or by its reservation.
    pub owed_at: Option<Time>,
    pub entries: usize,
    pub runs: u64,
}

pub struct StepQueue {
    pub key: QueueKey,
    pub audience: Audience,
    /// If it has a tenant, the id of [`Audience::widened`].
    pub widened: Option<AudienceId>,
    /// Its tenant, or [`CROWD`](super::shares::CROWD), as of the last rebalance.
    pub party: Option<Name>,
    pub task: TaskKey,
    /// Its pool's.
    pub calendar: Calendar,
    pub duration: Option<Bounds>,
    pub interval: Interval,
    pub elasticity: f64,
    /// Whether the task has a deadline of its own, or a target in some SLA.
    pub has_deadline: bool,
    pub path: TaskPath,
    pub service: Estimate,
    /// See [`TaskStats::is_trusted`].
    pub is_trusted: bool,
    pub tension: Tension,
    pub arrivals: Arrivals,
    /// While the pool is overloaded, the time between the slots that its workflow's share reserves for it.
    pub reserved_every: Option<Span>,
    /// Whether all of its demand is reserved, so that its tickets are shed only after all others.
    pub is_protected: bool,
    pub running: u32,
    pub last_dispatch: Option<Time>,
    pub indexed: Indexed,
    next_reserved_at: Time,
    opened_at: Time,
    /// The service time when it was opened. Ranks hold it, so it must not change.
    length: Span,
    tiers: [BTreeMap<Position, Entry>; 3],
    runs: [u64; 3],
}

impl StepQueue {
    pub fn new(
        version: &Version,
        key: QueueKey,
        (audience, widened): (Audience, Option<AudienceId>),
        path: TaskPath,
        calendar: Calendar,
        now: Time,
    ) -> Self {
        let step = key.step;
        let declared = Some(&version.workflow[step.task]).filter(|_| !step.undo);
        let has_target = version.workflow.slas.iter().any(|sla| sla.targets.contains_key(&step.task));
        Self {
            key,
            audience,
            widened,
            party: None,
            task: TaskKey::of(&version.workflow, step),
            calendar,
            duration: declared.and_then(|task| task.duration),
            interval: declared.map(|task| task.interval).unwrap_or_default(),
            elasticity: version.workflow[step.task].elasticity,
            has_deadline: declared.is_some_and(|task| task.deadline.is_some() || has_target),
            path,
            service: path.own,
            is_trusted: false,
            tension: Tension::default(),
            arrivals: Arrivals::default(),
            reserved_every: None,
            is_protected: false,
            running: 0,
            last_dispatch: None,
            indexed: Indexed::default(),
            next_reserved_at: now,
            opened_at: now,
            length: Span::from_secs_f64(path.own.full),
            tiers: Default::default(),
            runs: [0; 3],
        }
    }

    /// The time in which its pool works, which is all that counts for waits, rates and slack.
    pub fn seconds(&self, from: Time, to: Time) -> f64 {
        self.calendar.between(from, to).secs_f64()
    }

    /// The seconds until `due` for work that starts now. Whoever takes work outside open hours does it there and then.
    pub fn seconds_to_work(&self, now: Time, due: Time) -> f64 {
        if self.calendar.is_open(now) { self.seconds(now, due) } else { (due - now).secs_f64() }
    }

    pub fn is_in(&self, scope: &Scope) -> bool {
        scope.covers(self.audience.tenant.as_deref(), &self.task.workflow)
    }

    pub fn tier(&self, tier: Tier) -> &BTreeMap<Position, Entry> {
        &self.tiers[tier as usize]
    }

    pub fn runs(&self, tier: Tier) -> u64 {
        self.runs[tier as usize]
    }

    pub fn is_empty(&self) -> bool {
        self.tiers.iter().all(BTreeMap::is_empty)
    }

    /// Whether it holds nothing, and too little arrives to be worth remembering.
    pub fn is_disused(&self, now: Time) -> bool {
        let quiet_for = self.seconds(self.last_dispatch.unwrap_or(self.opened_at), now);
        let is_quiet = quiet_for > (4.0 * FEW_TASKS * self.service.full).max(1.0);
        self.is_empty() && self.running == 0 && (is_quiet || self.arrivals.have_ended())
    }

    pub fn rank(&self, Position { due, ticket }: Position) -> Rank {
        let QueueKey { version, step, audience } = self.key;
        Rank { due, version: Reverse(version), ticket, length: Reverse(self.length), step, audience }
    }

    /// The first entry of a tier that comes after a rank, which may be of any step queue.
    pub fn first_after(&self, tier: Tier, after: Option<Rank>) -> Option<Rank> {
        let first = after.map_or(Position { due: Time::MIN, ticket: TicketId(i64::MIN) }, |after| {
            let ticket = match Reverse(self.key.version).cmp(&after.version) {
                Ordering::Less => TicketId(i64::MAX),
                Ordering::Equal => after.ticket,
                Ordering::Greater => TicketId(i64::MIN),
            };
            Position { due: after.due, ticket }
        });
        self.tier(tier).range(first..).map(|(&position, _)| self.rank(position)).find(|&rank| Some(rank) > after)
    }

    pub fn find(&self, position: Position) -> Option<(Tier, Entry)> {
        Tier::ALL.into_iter().find_map(|tier| Some((tier, *self.tier(tier).get(&position)?)))
    }

    /// Replaces any entry at that position.
    pub fn put(&mut self, tier: Tier, position: Position, entry: Entry) {
        self.take(position);
        self.tiers[tier as usize].insert(position, entry);
        self.runs[tier as usize] += u64::from(entry.runs);
    }

    pub fn take(&mut self, position: Position) -> Option<(Tier, Entry)> {
        let take = |tier| Some((tier, self.tiers[tier as usize].remove(&position)?));
        let (tier, entry) = Tier::ALL.into_iter().find_map(take)?;
        self.runs[tier as usize] -= u64::from(entry.runs);
        Some((tier, entry))
    }

    pub fn refresh(&mut self, stats: Option<&TaskStats>, now: Time) {
        self.service = TaskStats::service_time(stats, self.duration);
        // What was true at closing time is as true in the morning.
        let last = stats.and_then(|stats| stats.last_dispatch).unwrap_or(now);
        self.is_trusted = stats.is_some_and(|stats| stats.is_trusted(last + self.calendar.between(last, now)));
    }

    /// The slots that its arrivals keep busy with full budgets.
    pub fn arriving(&self) -> f64 {
        self.arrivals.rates(0.0).map(|(_, rate)| rate * self.service.full).sum()
    }

    /// The part of its load that it keeps with the shortest budget.
    pub fn least_part(&self) -> f64 {
        let can_shorten = self.elasticity > 0.0 && self.service.least < self.service.full;
        if can_shorten { self.service.least / self.service.full } else { 1.0 }
    }

    /// The chance that the ticket is on time if it is served now.
    pub fn chance(&self, position: Position, entry: Entry, now: Time) -> f64 {
        let needed = if self.is_trusted { self.service + self.path.after } else { Estimate::default() };
        let left = self.seconds_to_work(now, position.due) + f64::from(entry.to_deadline);
        if entry.yields { needed.chance_within(left) } else { 1.0 }
    }

    /// The logarithm of what a second of slot time can be expected to earn if it goes to this ticket.
    pub fn worth(&self, entry: Entry, chance: f64) -> f64 {
        let work = self.path.work_left.max(self.service.full) + f64::from(entry.runs - 1) * self.service.full;
        (f64::from(entry.value) / work.max(1e-6)).ln() + CHANCE_EXPONENT * chance.ln()
    }

    /// Counts a dispatch against its reservation. Neither credit nor debt builds up beyond one slot.
    pub fn use_reservation(&mut self, now: Time) {
        if let Some(every) = self.reserved_every {
            self.next_reserved_at = self.next_reserved_at.clamp(now - every, now) + every;
        }
    }

    /// When `interval.min` lets the next run go out, if that is later than `now`.
    pub fn opens_at(&self, now: Time) -> Option<Time> {
        self.last_dispatch.zip(self.interval.min).map(|(last, interval)| last + interval).filter(|&at| at > now)
    }

    pub fn to_index(&self, now: Time) -> Indexed {
        let opens_at = self.opens_at(now).filter(|_| !self.is_empty());
        let may_run = opens_at.is_none() && !self.is_empty();
        let head = |tier| self.tier(tier).keys().next().filter(|_| may_run).map(|&position| self.rank(position));
        let heads @ [kept, shed, _] = Tier::ALL.map(head);
        let since = self.last_dispatch.unwrap_or(self.opened_at);
        let by_interval = self.interval.max.filter(|_| may_run).map(|interval| since + interval);
        let by_reservation = self.reserved_every.and(kept.or(shed)).map(|_| self.next_reserved_at);
        Indexed {
            heads,
            opens_at,
            owed_at: by_interval.into_iter().chain(by_reservation).min(),
            entries: self.tiers.iter().map(BTreeMap::len).sum(),
            runs: self.runs.iter().sum(),
        }
    }
}
