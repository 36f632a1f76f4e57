//! Each engine's books: the slots in use, the load that it reports, and when it can be called.
//!
//! `Retry-After` is obeyed whatever its [`Health`] says.

use rustc_hash::FxHashMap;

use super::health::{Failure, Health};
use super::record::TaskKey;
use crate::ticket::{Ending, Open};
use crate::value::{Name, Span, TicketId, Time};

/// How long a probe has the engine to itself, and how long a refusal counts against it.
const DOUBT: Span = Span::from_secs(1);
/// A heartbeat may still count attempts that ended this recently.
const HEARTBEAT_LAG: Span = Span::from_millis(100);
/// A reported load holds for three heartbeats, within these bounds.
const CLAIM_HOLDS: (Span, Span) = (Span::from_secs(10), Span::from_secs(300));

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EngineSpec {
    pub name: Name,
    pub pool: Name,
    pub url: Name,
    pub slots: u32,
    pub draining: bool,
}

pub struct Engine {
    pub spec: EngineSpec,
    pub books: Books,
}

#[derive(Default)]
pub struct Books {
    pub running: u32,
    /// The most that ran lately, and when that ended.
    peak: (u32, Time),
    /// The last heartbeat.
    pub reported: Option<(u32, Time)>,
    /// Slots that are busy with work that the books do not show, and until when that is believed.
    claimed: (u32, Time),
    refused_until: Time,
    pub health: Health,
    /// The error of the attempt that is about to be closed.
    pub error: Option<Name>,
    probe_until: Time,
    pub retry_after: Time,
    pub is_congested: bool,
}

impl Engine {
    pub fn is_resting(&self, now: Time) -> bool {
        now < self.rests_until()
    }

    pub fn rests_until(&self) -> Time {
        self.books.health.rest_until().max(self.books.retry_after)
    }

    /// The slots that Hooke can count on.
    pub fn capacity(&self, now: Time) -> u32 {
        if self.spec.draining || self.is_resting(now) { 0 } else { self.spec.slots.saturating_sub(self.claimed(now)) }
    }

    pub fn free(&self, now: Time) -> u32 {
        let free = if self.books.is_congested { 0 } else { self.capacity(now).saturating_sub(self.books.running) };
        if self.is_recovering() { free.min(u32::from(now >= self.books.probe_until)) } else { free }
    }

    /// The first time at which it has a free slot, unless that takes an attempt to end.
    pub fn free_at(&self, now: Time) -> Option<Time> {
        self.free_but_for_rest_at(now.max(self.books.health.rest_until()))
    }

    /// The same, if its rest were ended.
    pub fn free_but_for_rest_at(&self, now: Time) -> Option<Time> {
        let awake = now.max(self.books.retry_after).max(self.books.probe_until);
        let has_room = |&at: &Time| self.spec.slots.saturating_sub(self.claimed(at)) > self.books.running;
        [awake, awake.max(self.books.claimed.1)]
            .into_iter()
            .find(has_room)
            .filter(|_| !self.spec.draining && !self.books.is_congested)
    }

    pub fn is_recovering(&self) -> bool {
        self.books.health.is_recovering()
    }

    /// Whether it has lately said that it is busier than the books show.
    pub fn disagrees(&self, now: Time) -> bool {
        self.claimed(now) > 0 || now < self.books.refused_until
    }

    /// The part of its slots that is busy, by its own account.
    pub fn load(&self, now: Time) -> f64 {
        let busy = f64::from(self.books.running) + f64::from(self.claimed(now));
        if now < self.books.refused_until { 1.0 } else { busy / f64::from(self.spec.slots.max(1)) }
    }

    pub fn hear(&mut self, running: u32, at: Time) {
        let books = &mut self.books;
        let lately = if at - books.peak.1 <= HEARTBEAT_LAG { books.peak.0 } else { 0 };
        let gap = books.reported.map_or(Span::ZERO, |(_, last)| at - last);
        let holds = gap.times(3.0).clamp(CLAIM_HOLDS.0, CLAIM_HOLDS.1);
        books.claimed = (running.saturating_sub(books.running.max(lately)), at + holds);
        books.reported = Some((running, at));
    }

    pub fn open(&mut self, at: Time) {
        self.books.running += 1;
        self.books.health.tried(at);
        if self.is_recovering() {
            self.books.probe_until = self.books.probe_until.max(at + DOUBT);
        }
    }

    pub fn close(&mut self, task: &TaskKey, ticket: TicketId, attempt: &Open, ending: Option<Ending>, now: Time) {
        let books = &mut self.books;
        if books.running >= books.peak.0 || now - books.peak.1 > HEARTBEAT_LAG {
            books.peak = (books.running, now);
        }
        books.running = books.running.saturating_sub(1);
        books.probe_until = Time::default();
        let noted = books.error.take();
        if let Some(ending) = ending {
            self.judge(task, ticket, attempt, ending, noted, now);
        }
        if self.books.running == 0 {
            self.books.health.left_idle(now);
        }
    }

    fn judge(
        &mut self,
        task: &TaskKey,
        ticket: TicketId,
        attempt: &Open,
        ending: Ending,
        noted: Option<Name>,
        now: Time,
    ) {
        let in_general = match ending {
            Ending::Succeeded | Ending::Rejected => return self.took(task, ticket, now),
            Ending::Lost => return,
            Ending::Failed => "the attempt failed",
            Ending::Busy { .. } => "busy",
            Ending::Unreachable => "no connection",
        };
        let error = noted.unwrap_or_else(|| in_general.into());
        let failure = Failure { task, ticket, started_at: attempt.started_at, ending, error };
        self.books.health.failed(&failure, self.books.running > 0, now);
        if let Ending::Busy { retry_after } = ending {
            self.refused(retry_after, now);
        }
    }

    pub fn took(&mut self, task: &TaskKey, ticket: TicketId, now: Time) {
        let books = &mut self.books;
        books.health.worked(task, ticket, now);
        (books.probe_until, books.refused_until) = Default::default();
    }

    fn claimed(&self, now: Time) -> u32 {
        if now < self.books.claimed.1 { self.books.claimed.0 } else { 0 }
    }

    fn refused(&mut self, retry_after: Option<Span>, now: Time) {
        if let Some(wait) = retry_after.filter(|&wait| wait > Span::ZERO) {
            self.books.retry_after = self.books.retry_after.max(now + wait);
            return;
        }
        self.books.refused_until = now + DOUBT;
        // One refusal may be the ticket's fault. Two say that the engine is full with what it has.
        if self.books.health.tickets_let_down() > 1 {
            self.books.claimed = (self.spec.slots.saturating_sub(self.books.running.max(1)), now + DOUBT);
        }
    }
}

/// The engines of all pools.
#[derive(Default)]
pub struct Engines {
    all: Vec<Engine>,
    by_name: FxHashMap<Name, usize>,
    by_pool: FxHashMap<Name, std::ops::Range<usize>>,
}

impl Engines {
    pub fn replace(&mut self, mut specs: Vec<EngineSpec>) {
        let old = std::mem::take(self);
        let mut old: FxHashMap<_, _> = old.all.into_iter().map(|engine| (engine.spec.name.clone(), engine)).collect();
        specs.sort_by(|a, b| (&a.pool, &a.name).cmp(&(&b.pool, &b.name)));
        for (index, spec) in specs.into_iter().enumerate() {
            self.by_name.insert(spec.name.clone(), index);
            self.by_pool.entry(spec.pool.clone()).or_insert(index..index).end = index + 1;
            // What was learned of one address says nothing of another.
            let same = old.remove(&spec.name).filter(|old| old.spec.url == spec.url);
            self.all.push(Engine { books: same.map(|old| old.books).unwrap_or_default(), spec });
        }
    }

    /// Counts the slots in use afresh, from the engine of each open attempt.
    pub fn recount<'a>(&mut self, attempts: impl Iterator<Item = &'a Name>) {
        self.all.iter_mut().for_each(|engine| engine.books.running = 0);
        for name in attempts {
            if let Some(engine) = self.named_mut(name) {
                engine.books.running += 1;
            }
        }
    }

    pub fn exists(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub fn named_mut(&mut self, name: &str) -> Option<&mut Engine> {
        self.all.get_mut(*self.by_name.get(name)?)
    }

    pub fn of(&self, pool: &str) -> std::slice::Iter<'_, Engine> {
        self.all[self.by_pool.get(pool).cloned().unwrap_or_default()].iter()
    }

    /// Those of a pool that are not draining.
    pub fn usable(&self, pool: &str) -> impl Iterator<Item = &Engine> {
        self.of(pool).filter(|engine| !engine.spec.draining)
    }

    /// The healthy slots of a pool.
    pub fn capacity(&self, pool: &str, now: Time) -> f64 {
        self.of(pool).map(|engine| f64::from(engine.capacity(now))).sum()
    }
}
