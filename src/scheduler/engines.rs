//! Each engine's books: the slots in use, the load that it reports, and when it rests.
//!
//! An engine is *healthy* until it cannot be reached, or lets several different tickets down in a row.
//! It then *rests*, for twice as long each time, and is *probed* with one attempt at a time until one
//! is accepted. `Retry-After` is obeyed whatever else happens.

use rustc_hash::FxHashMap;

use crate::ticket::Ending;
use crate::value::{Name, Span, TicketId, Time};

/// How many different tickets must be let down in a row before the engine is blamed.
const STREAK: usize = 3;
const FIRST_REST: Span = Span::from_millis(250);
const LONGEST_REST: Span = Span::from_secs(5);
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
    /// The different tickets that it has let down since it last took one.
    streak: Vec<TicketId>,
    /// Rests since it last took a ticket.
    rests: u32,
    rest_until: Time,
    probe_until: Time,
    pub retry_after: Time,
}

impl Engine {
    pub fn is_resting(&self, now: Time) -> bool {
        now < self.rests_until()
    }

    pub fn rests_until(&self) -> Time {
        self.books.rest_until.max(self.books.retry_after)
    }

    /// The slots that Hooke can count on.
    pub fn capacity(&self, now: Time) -> u32 {
        if self.spec.draining || self.is_resting(now) { 0 } else { self.spec.slots.saturating_sub(self.claimed(now)) }
    }

    pub fn free(&self, now: Time) -> u32 {
        let free = self.capacity(now).saturating_sub(self.books.running);
        if self.is_recovering() { free.min(u32::from(now >= self.books.probe_until)) } else { free }
    }

    /// The first time at which it has a free slot, unless that takes an attempt to end.
    pub fn free_at(&self, now: Time) -> Option<Time> {
        let awake = now.max(self.rests_until()).max(self.books.probe_until);
        [awake, awake.max(self.books.claimed.1)].into_iter().find(|&at| self.free(at) > 0)
    }

    pub fn is_recovering(&self) -> bool {
        self.books.rests > 0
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
        if self.is_recovering() {
            self.books.probe_until = self.books.probe_until.max(at + DOUBT);
        }
    }

    pub fn close(&mut self, ticket: TicketId, ending: Option<Ending>, now: Time) {
        let books = &mut self.books;
        if books.running >= books.peak.0 || now - books.peak.1 > HEARTBEAT_LAG {
            books.peak = (books.running, now);
        }
        books.running = books.running.saturating_sub(1);
        books.probe_until = Time::default();
        match ending {
            Some(Ending::Succeeded | Ending::Rejected) => self.took_a_ticket(),
            Some(Ending::Failed) => self.let_down(ticket, now),
            Some(Ending::Busy { retry_after }) => self.refused(ticket, retry_after, now),
            Some(Ending::Unreachable) => self.rest(now),
            Some(Ending::Lost) | None => {}
        }
    }

    pub fn took_a_ticket(&mut self) {
        let books = &mut self.books;
        books.streak.clear();
        books.rests = 0;
        (books.rest_until, books.probe_until, books.refused_until) = Default::default();
    }

    fn claimed(&self, now: Time) -> u32 {
        if now < self.books.claimed.1 { self.books.claimed.0 } else { 0 }
    }

    fn refused(&mut self, ticket: TicketId, retry_after: Option<Span>, now: Time) {
        if let Some(wait) = retry_after.filter(|&wait| wait > Span::ZERO) {
            self.books.retry_after = self.books.retry_after.max(now + wait);
            return;
        }
        self.books.refused_until = now + DOUBT;
        self.let_down(ticket, now);
        // One refusal may be the ticket's fault. Two say that the engine is full with what it has.
        if self.books.streak.len() > 1 {
            self.books.claimed = (self.spec.slots.saturating_sub(self.books.running.max(1)), now + DOUBT);
        }
    }

    fn let_down(&mut self, ticket: TicketId, now: Time) {
        let streak = &mut self.books.streak;
        if streak.contains(&ticket) {
            return;
        }
        streak.push(ticket);
        if streak.len() >= STREAK {
            // One more ticket, other than the last, is enough for the next rest.
            streak.remove(0);
            self.rest(now);
        }
    }

    fn rest(&mut self, now: Time) {
        let books = &mut self.books;
        // The attempts that were open when a rest began do not prolong it.
        if now >= books.rest_until {
            books.rest_until = now + FIRST_REST.times(f64::from(1 << books.rests.min(8))).min(LONGEST_REST);
            books.rests = books.rests.saturating_add(1);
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
        let mut books: FxHashMap<_, _> = old.all.into_iter().map(|engine| (engine.spec.name, engine.books)).collect();
        specs.sort_by(|a, b| (&a.pool, &a.name).cmp(&(&b.pool, &b.name)));
        for (index, spec) in specs.into_iter().enumerate() {
            self.by_name.insert(spec.name.clone(), index);
            self.by_pool.entry(spec.pool.clone()).or_insert(index..index).end = index + 1;
            self.all.push(Engine { books: books.remove(&spec.name).unwrap_or_default(), spec });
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

    /// The healthy slots of a pool.
    pub fn capacity(&self, pool: &str, now: Time) -> f64 {
        self.of(pool).map(|engine| f64::from(engine.capacity(now))).sum()
    }
}
