//! A lane: the queued runs of one step of one version, in deadline order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::arrivals::Arrivals;
use super::outlook::Position;
use super::record::{Estimate, Record, TaskKey};
use crate::ticket::{Queued, Step};
use crate::value::{Span, TicketId, Time, VersionId};
use crate::workflow::{Bounds, Interval, Version, WhenLate};

/// How many entries are read afresh for each summary. Those behind them are read less often.
const FRONT: usize = 128;

pub type LaneKey = (VersionId, Step);

/// An entry's place in its lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub due: Time,
    pub ticket: TicketId,
}

impl Place {
    /// The time from the ticket's arrival until the task is due.
    pub fn allowed(self) -> Span {
        self.due - self.ticket.issued_at()
    }
}

/// An entry's place in its pool. The order of the fields is the order of dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub due: Time,
    version: Reverse<VersionId>,
    pub ticket: TicketId,
    /// Of one ticket's tasks that are due together, the longest has to start first.
    length: Reverse<Span>,
    /// The step's number. With a flag inside, an optional rank takes several times as long to copy.
    step: u32,
}

impl Rank {
    pub fn lane(self) -> LaneKey {
        (self.version.0, Step::numbered(self.step))
    }

    pub fn latest_start(self) -> Time {
        self.due - self.length.0
    }

    pub fn place(self) -> Place {
        Place { due: self.due, ticket: self.ticket }
    }
}

/// What is kept of a [`Queued`]. With its place it takes 32 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// [`Time::MAX`] for none.
    pub deadline: Time,
    avoid: u32,
    pub runs: u16,
    /// Whether the ticket may be made to step back.
    pub yields: bool,
}

impl Entry {
    pub fn new(queued: &Queued) -> Self {
        Self {
            deadline: queued.deadline.unwrap_or(Time::MAX),
            avoid: queued.avoid.as_deref().map_or(0, fingerprint),
            runs: queued.runs.clamp(1, u16::MAX.into()) as u16,
            yields: queued.deadline.is_some() && queued.when_late != WhenLate::KeepPlace,
        }
    }

    pub fn is_retry(self) -> bool {
        self.avoid != 0
    }

    pub fn avoids(self, engine: &str) -> bool {
        self.is_retry() && self.avoid == fingerprint(engine)
    }
}

fn fingerprint(engine: &str) -> u32 {
    FxBuildHasher.hash_one(engine) as u32 | 1
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// In its rightful place.
    Timely,
    /// Stepped back, because it cannot make its deadline or there is no room for it to.
    Yielded,
}

impl Tier {
    pub const BOTH: [Self; 2] = [Self::Timely, Self::Yielded];
}

/// Neighbouring entries, summed up under the place of the last.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub last: Place,
    pub entries: f64,
    pub runs: f64,
}

/// A lane's figures as a spring, in slots.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tension {
    /// With full budgets, for the work that can still be on time.
    pub timely: f64,
    /// The same, and for catching up with the rest.
    pub demand: f64,
    pub load: f64,
    /// The time that a slot is held under the current budget.
    pub hold: Span,
    pub budget: Option<Span>,
}

/// Where a lane stands in the indexes of its flow and pool.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Filing {
    pub heads: [Option<Rank>; 2],
    /// When `interval.min` lets it go on.
    pub gate: Option<Time>,
    /// When `interval.max` entitles it to a slot.
    pub owed: Option<Time>,
    pub entries: usize,
    pub runs: u64,
    pub running: u32,
}

pub struct Lane {
    pub key: LaneKey,
    pub task: TaskKey,
    pub duration: Option<Bounds>,
    pub interval: Interval,
    pub elasticity: f64,
    /// Whether the task has a deadline of its own.
    pub has_deadline: bool,
    pub position: Position,
    pub hold: Estimate,
    /// No ticket is given up on a doubtful time: a task that never ran again could never disprove it.
    pub is_doubtful: bool,
    pub tension: Tension,
    pub arrivals: Arrivals,
    pub running: u32,
    pub last_dispatch: Option<Time>,
    pub filed: Filing,
    opened_at: Time,
    length: Span,
    tiers: [BTreeMap<Place, Entry>; 2],
    runs: [u64; 2],
    /// The timely entries behind the front, as they were this many changes ago.
    depths: (Vec<Group>, usize),
}

impl Lane {
    pub fn new(version: &Version, step: Step, task: TaskKey, position: Position, now: Time) -> Self {
        let declared = Some(&version.workflow[step.task]).filter(|_| !step.undo);
        Self {
            key: (version.id, step),
            task,
            duration: declared.and_then(|task| task.duration),
            interval: declared.map(|task| task.interval).unwrap_or_default(),
            elasticity: version.workflow[step.task].elasticity,
            has_deadline: declared.is_some_and(|task| task.deadline.is_some()),
            position,
            hold: position.own,
            is_doubtful: true,
            tension: Tension::default(),
            arrivals: Arrivals::default(),
            running: 0,
            last_dispatch: None,
            filed: Filing::default(),
            opened_at: now,
            length: position.own.full,
            tiers: Default::default(),
            runs: [0; 2],
            depths: Default::default(),
        }
    }

    pub fn tier(&self, tier: Tier) -> &BTreeMap<Place, Entry> {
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
        let quiet_for = now - self.last_dispatch.unwrap_or(self.opened_at);
        let is_quiet = quiet_for > self.hold.full.times(64.0).max(Span::from_secs(1));
        self.is_empty() && self.running == 0 && (is_quiet || self.arrivals.have_ended())
    }

    pub fn rank(&self, place: Place) -> Rank {
        let (version, step) = (self.key.0, self.key.1.number());
        Rank { due: place.due, version: Reverse(version), ticket: place.ticket, length: Reverse(self.length), step }
    }

    pub fn put(&mut self, tier: Tier, place: Place, entry: Entry) {
        let replaced = self.tiers[tier as usize].insert(place, entry);
        self.runs[tier as usize] += u64::from(entry.runs);
        self.runs[tier as usize] -= replaced.map_or(0, |entry| entry.runs.into());
        self.depths.1 += 1;
    }

    pub fn take(&mut self, place: Place) -> Option<(Tier, Entry)> {
        let take = |tier| Some((tier, self.tiers[tier as usize].remove(&place)?));
        let (tier, entry) = Tier::BOTH.into_iter().find_map(take)?;
        self.runs[tier as usize] -= u64::from(entry.runs);
        self.depths.1 += 1;
        Some((tier, entry))
    }

    pub fn move_to(&mut self, tier: Tier, place: Place) {
        if let Some((_, entry)) = self.take(place) {
            self.put(tier, place, entry);
        }
    }

    pub fn believe(&mut self, record: Option<&Record>, now: Time) {
        self.hold = Record::hold(record, self.duration);
        self.is_doubtful = Record::is_doubtful(record, now);
    }

    /// Whether the ticket would be late even on its shortest path, and if it never waited again.
    pub fn is_hopeless(&self, entry: Entry, now: Time) -> bool {
        let needed = if self.is_doubtful { Span::ZERO } else { self.hold.least + self.position.after.least };
        entry.yields && now + needed > entry.deadline
    }

    /// When `interval.min` lets the next run go out, if that is later than `now`.
    pub fn gate(&self, now: Time) -> Option<Time> {
        self.last_dispatch.zip(self.interval.min).map(|(last, interval)| last + interval).filter(|&gate| gate > now)
    }

    pub fn filing(&self, now: Time) -> Filing {
        let gate = self.gate(now).filter(|_| !self.is_empty());
        let may_run = gate.is_none() && !self.is_empty();
        let head = |tier| self.tier(tier).first_key_value().filter(|_| may_run).map(|(&place, _)| self.rank(place));
        let since = self.last_dispatch.unwrap_or(self.opened_at);
        Filing {
            heads: Tier::BOTH.map(head),
            gate,
            owed: self.interval.max.filter(|_| may_run).map(|interval| since + interval),
            entries: self.tiers.iter().map(BTreeMap::len).sum(),
            runs: self.runs.iter().sum(),
            running: self.running,
        }
    }

    /// The timely entry after the head.
    pub fn runner_up(&self) -> Option<Rank> {
        self.tier(Tier::Timely).keys().nth(1).map(|&place| self.rank(place))
    }

    /// About how many timely runs are ahead of a place.
    pub fn runs_before(&self, place: Place) -> f64 {
        let front = self.tier(Tier::Timely).range(..place).take(FRONT).map(|(_, entry)| f64::from(entry.runs));
        let is_deep = front.clone().count() == FRONT;
        let behind = self.depths.0.iter().take_while(|group| is_deep && group.last < place).map(|group| group.runs);
        front.chain(behind).sum::<f64>().min(self.runs(Tier::Timely) as f64)
    }

    /// Sums up the timely entries in a number of groups that is logarithmic in theirs, finest at the head.
    pub fn summarize(&mut self, groups: &mut Vec<Group>) {
        let timely = &self.tiers[Tier::Timely as usize];
        groups.clear();
        group(timely.iter().take(FRONT), 0, groups);
        let (depths, changes) = &mut self.depths;
        let Some(last) = groups.last().map(|group| group.last).filter(|_| timely.len() > FRONT) else { return };
        if *changes > timely.len() / 8 || depths.last().is_none_or(|group| group.last <= last) {
            depths.clear();
            group(timely.iter().skip(FRONT), FRONT, depths);
            *changes = 0;
        }
        let behind = depths.iter().filter(|group| group.last > last);
        let scale = (timely.len() - FRONT) as f64 / behind.clone().map(|group| group.entries).sum::<f64>();
        groups.extend(behind.map(|&group| Group { entries: group.entries * scale, runs: group.runs * scale, ..group }));
    }
}

/// Each group is a quarter of the size of all before it.
fn group<'a>(entries: impl Iterator<Item = (&'a Place, &'a Entry)>, before: usize, groups: &mut Vec<Group>) {
    let mut next_group = before;
    for (index, (&last, entry)) in (before..).zip(entries) {
        let runs = f64::from(entry.runs);
        match groups.last_mut().filter(|_| index < next_group) {
            Some(group) => *group = Group { last, entries: group.entries + 1.0, runs: group.runs + runs },
            None => {
                groups.push(Group { last, entries: 1.0, runs });
                next_group = index + 1 + index / 4;
            }
        }
    }
}
