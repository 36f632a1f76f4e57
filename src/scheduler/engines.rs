//! Each engine's state: the slots in use, the load that it reports, and when it can be called.
//!
//! `Retry-After` is obeyed whatever its [`Health`] says.

use rustc_hash::FxHashMap;

use super::health::{FailedAttempt, Health};
use super::stats::TaskKey;
use super::tuning::*;
use crate::ticket::{Ending, Open};
use crate::value::{Name, Span, TicketId, Time};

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
    pub state: EngineState,
}

#[derive(Default)]
pub struct EngineState {
    pub running: u32,
    /// The most that ran lately, and when that ended.
    peak: u32,
    peak_at: Time,
    /// The last heartbeat.
    pub reported: Option<(u32, Time)>,
    /// Slots that are busy with work that Hooke has not sent it, and until when that is believed.
    unseen: u32,
    unseen_until: Time,
    refused_until: Time,
    pub health: Health,
    /// The error of the attempt that is about to be closed.
    pub error: Option<Name>,
    probe_until: Time,
    pub retry_after: Time,
    pub is_congested: bool,
}

impl Engine {
    pub fn is_cooling_down(&self, now: Time) -> bool {
        now < self.available_at()
    }

    pub fn available_at(&self) -> Time {
        self.state.health.cooldown_until().max(self.state.retry_after)
    }

    /// The slots that Hooke can count on.
    pub fn capacity(&self, now: Time) -> u32 {
        if self.spec.draining || self.is_cooling_down(now) {
            0
        } else {
            self.spec.slots.saturating_sub(self.unseen(now))
        }
    }

    pub fn free(&self, now: Time) -> u32 {
        let free = if self.state.is_congested { 0 } else { self.capacity(now).saturating_sub(self.state.running) };
        if self.is_recovering() { free.min(u32::from(now >= self.state.probe_until)) } else { free }
    }

    /// The first time at which it has a free slot, unless that takes an attempt to end.
    pub fn free_at(&self, now: Time) -> Option<Time> {
        self.free_but_for_cooldown_at(now.max(self.state.health.cooldown_until()))
    }

    /// The same, if its cooldown were ended.
    pub fn free_but_for_cooldown_at(&self, now: Time) -> Option<Time> {
        let awake = now.max(self.state.retry_after).max(self.state.probe_until);
        let has_room = |&at: &Time| self.spec.slots.saturating_sub(self.unseen(at)) > self.state.running;
        [awake, awake.max(self.state.unseen_until)]
            .into_iter()
            .find(has_room)
            .filter(|_| !self.spec.draining && !self.state.is_congested)
    }

    pub fn is_recovering(&self) -> bool {
        self.state.health.is_recovering()
    }

    /// Whether it has lately said that it is busier than Hooke has sent it.
    pub fn disagrees(&self, now: Time) -> bool {
        self.unseen(now) > 0 || now < self.state.refused_until
    }

    /// The part of its slots that is busy, by its own account.
    pub fn load(&self, now: Time) -> f64 {
        let busy = f64::from(self.state.running) + f64::from(self.unseen(now));
        if now < self.state.refused_until { 1.0 } else { busy / f64::from(self.spec.slots.max(1)) }
    }

    pub fn heartbeat(&mut self, running: u32, at: Time) {
        let state = &mut self.state;
        let lately = if at - state.peak_at <= HEARTBEAT_LAG { state.peak } else { 0 };
        let gap = state.reported.map_or(Span::ZERO, |(_, last)| at - last);
        let holds = gap.times(3.0).clamp(MIN_REPORT_AGE, MAX_REPORT_AGE);
        state.unseen = running.saturating_sub(state.running.max(lately));
        state.unseen_until = at + holds;
        state.reported = Some((running, at));
    }

    pub fn open(&mut self, at: Time) {
        self.state.running += 1;
        self.state.health.tried(at);
        if self.is_recovering() {
            self.state.probe_until = self.state.probe_until.max(at + DOUBT);
        }
    }

    pub fn close(&mut self, task: &TaskKey, ticket: TicketId, attempt: &Open, ending: Option<Ending>, now: Time) {
        let state = &mut self.state;
        if state.running >= state.peak || now - state.peak_at > HEARTBEAT_LAG {
            (state.peak, state.peak_at) = (state.running, now);
        }
        state.running = state.running.saturating_sub(1);
        state.probe_until = Time::default();
        let noted = state.error.take();
        let error = |in_general: &str| noted.unwrap_or_else(|| in_general.into());
        let failure = |ending, error| FailedAttempt { task, ticket, started_at: attempt.started_at, ending, error };
        match ending {
            Some(Ending::Succeeded | Ending::Rejected) => self.took(task, ticket, now),
            Some(ending @ Ending::Failed) => self.failed(&failure(ending, error("the attempt failed")), now),
            Some(ending @ Ending::Busy { .. }) => self.failed(&failure(ending, error("busy")), now),
            Some(ending @ Ending::Unreachable) => self.failed(&failure(ending, error("no connection")), now),
            Some(Ending::Lost) | None => {}
        }
        if self.state.running == 0 {
            self.state.health.left_idle(now);
        }
    }

    pub fn took(&mut self, task: &TaskKey, ticket: TicketId, now: Time) {
        let state = &mut self.state;
        state.health.worked(task, ticket, now);
        (state.probe_until, state.refused_until) = Default::default();
    }

    fn unseen(&self, now: Time) -> u32 {
        if now < self.state.unseen_until { self.state.unseen } else { 0 }
    }

    fn failed(&mut self, failure: &FailedAttempt, now: Time) {
        self.state.health.failed(failure, self.state.running > 0, now);
        let Ending::Busy { retry_after } = failure.ending else { return };
        if let Some(wait) = retry_after.filter(|&wait| wait > Span::ZERO) {
            self.state.retry_after = self.state.retry_after.max(now + wait);
            return;
        }
        self.state.refused_until = now + DOUBT;
        // One refusal may be the ticket's fault. Two say that the engine is full with what it has.
        if self.state.health.tickets_let_down() > 1 {
            self.state.unseen = self.spec.slots.saturating_sub(self.state.running.max(1));
            self.state.unseen_until = now + DOUBT;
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
            self.all.push(Engine { state: same.map(|old| old.state).unwrap_or_default(), spec });
        }
    }

    /// Counts the slots in use afresh, from the engine of each open attempt.
    pub fn recount<'a>(&mut self, attempts: impl Iterator<Item = &'a Name>) {
        self.all.iter_mut().for_each(|engine| engine.state.running = 0);
        for name in attempts {
            if let Some(engine) = self.named_mut(name) {
                engine.state.running += 1;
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
