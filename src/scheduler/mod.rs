//! Which ready task gets the next free slot, on which engine, and with what budget.
//!
//! The source of truth is the stored [`Work`] of each ticket. A pool's owner mirrors it in memory,
//! and only [`Scheduler::apply`] and [`Scheduler::restore`] change that mirror: [`Scheduler::assign`]
//! merely proposes, so a failed commit is undone by applying its changes backwards. What was learned
//! on top of the mirror travels in a [`PoolReport`], to other replicas and over restarts. Losing
//! that costs some accuracy for a while, and nothing else.
//!
//! A pool holds one *flow* per workflow, and a flow one *lane* per step of each version. Dispatch
//! merges the lanes' heads. Everything that looks at a whole pool (loads, budgets, shares, which
//! tickets to give up) happens in a *review*, at a rate that keeps its cost per task constant.
//! `docs/scheduling.md` explains the method.

mod arrivals;
mod demand;
mod dispatch;
mod engines;
mod flow;
mod forecast;
mod health;
mod lane;
mod outage;
mod outlook;
mod placement;
mod pool;
mod probe;
mod queue;
mod record;
mod report;
mod review;
mod sorted;
mod springs;
#[cfg(test)]
mod tests;
mod triage;
mod waits;

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub use engines::EngineSpec;
pub use health::Trouble;
pub use report::{EngineView, PoolReport, PoolView, QueuedView, SpringView};

use self::engines::Engines;
use self::outage::Outages;
use self::outlook::{Outlook, Outlooks};
use self::pool::Pool;
use self::record::{Record, TaskKey};
use self::report::Heard;
use crate::ticket::{Assignment, Ending, Open, Step, WaitingFor, Work, WorkChange};
use crate::value::{Name, Span, TicketId, Time};
use crate::workflow::{TaskIndex, Version};

/// What should go out now.
#[derive(Debug, Default)]
pub struct Assigned {
    pub assignments: Vec<Assignment>,
    /// Tickets that are next in line, but cannot go out until they are loaded.
    pub wanted: Vec<TicketId>,
}

#[derive(Default)]
pub struct Scheduler {
    engines: Engines,
    pools: Pools,
    outlooks: Outlooks,
    /// The pools in which something has happened since they last had their turn.
    stirred: SmallVec<[Name; 4]>,
    /// When each of the others can go on by itself.
    alarms: BTreeSet<(Time, Name)>,
    /// The pools that have tickets to forecast again.
    unsettled: BTreeSet<Name>,
    /// The latest time that was given.
    now: Time,
}

#[derive(Default)]
struct Pools {
    owned: FxHashMap<Name, Pool>,
    heard: FxHashMap<Name, Heard>,
}

impl Pools {
    fn record(&self, pool: &str, task: &TaskKey) -> Option<&Record> {
        match self.owned.get(pool) {
            Some(owned) => owned.records.get(task),
            None => self.heard.get(pool)?.records.get(task),
        }
    }

    /// The part of a workflow's demand that a pool has no room for.
    fn shortfall(&self, pool: &str, workflow: &str) -> f64 {
        let waits =
            self.owned.get(pool).map(|owned| &owned.review.waits).or(self.heard.get(pool).map(|heard| &heard.waits));
        waits.and_then(|waits| waits.flows.get(workflow)).map_or(0.0, |flow| flow.shortfall)
    }
}

impl Scheduler {
    /// Sets the engines of all pools. The books of those that stay are kept.
    pub fn set_engines(&mut self, engines: Vec<EngineSpec>, now: Time) {
        self.engines.replace(engines);
        self.recount();
        for name in self.pools.owned.keys().cloned().collect::<Vec<_>>() {
            if let Some(pool) = self.pools.owned.get_mut(&name) {
                pool.engines_changed(&self.engines, now);
            }
            self.stir(&name, now);
        }
    }

    /// Takes a pool over, with empty books and what its last report had learned.
    pub fn adopt(&mut self, pool: Name, report: Option<PoolReport>, now: Time) {
        self.release(&pool);
        self.pools.heard.remove(&pool);
        let outages = Outages::inherited(report.as_ref().map(|report| report.outages.clone()));
        let records = report.map(|report| report.hand_over(&mut self.engines)).unwrap_or_default();
        let mut adopted = Pool::new(pool.clone(), records, outages, now);
        adopted.engines_changed(&self.engines, now);
        self.pools.owned.insert(pool.clone(), adopted);
        self.stir(&pool, now);
    }

    /// Enters a stored row into the books of an adopted pool. It does not count as an arrival.
    pub fn restore(&mut self, version: &Arc<Version>, ticket: TicketId, work: &Work, now: Time) {
        self.book(version, &WorkChange { ticket, old: None, new: Some(work.clone()), ending: None }, false, now);
    }

    pub fn release(&mut self, pool: &str) {
        let Some(released) = self.pools.owned.remove(pool) else { return };
        self.stirred.retain(|name| **name != *pool);
        if let Some(alarm) = released.alarm {
            self.alarms.remove(&(alarm, released.name));
        }
        self.recount();
    }

    pub fn owns(&self, pool: &str) -> bool {
        self.pools.owned.contains_key(pool)
    }

    /// Mirrors a change, and returns whether its pool is an owned one.
    /// Removing what is absent or adding what is present is harmless.
    pub fn apply(&mut self, version: &Arc<Version>, change: &WorkChange, now: Time) -> bool {
        self.book(version, change, true, now)
    }

    /// Notes how many tasks an engine says it is running.
    pub fn heartbeat(&mut self, engine: &str, running: u32, at: Time) {
        if let Some(engine) = self.engines.named_mut(engine) {
            engine.hear(running, at);
            let pool = engine.spec.pool.clone();
            self.stir(&pool, at);
        }
    }

    /// Says in a few words why an attempt on an engine has failed. The change that ends it must be applied next.
    pub fn note_error(&mut self, engine: &str, error: &str) {
        if let Some(engine) =
            self.engines.named_mut(engine).filter(|engine| self.pools.owned.contains_key(&engine.spec.pool))
        {
            engine.books.error = Some(error.into());
        }
    }

    /// Fills free slots with at most `most` runs, shared fairly between the pools.
    ///
    /// A pool whose rightful next ticket is not `loaded` stops there, and names the tickets that it wants.
    pub fn assign(&mut self, now: Time, most: usize, loaded: &dyn Fn(TicketId) -> bool) -> Assigned {
        while let Some((_, name)) = self.alarms.first().filter(|(at, _)| *at <= now).cloned() {
            self.alarms.pop_first();
            self.stir(&name, now);
        }
        self.now = now;
        if self.stirred.is_empty() {
            return Assigned::default();
        }
        let mut turns = std::mem::take(&mut self.stirred);
        // Modest pools go first, so that what they leave of their part is shared by the rest.
        let part = (most / turns.len()).saturating_add(1);
        turns.sort_by_cached_key(|name| self.pools.owned.get(name).map(|pool| pool.want(&self.engines, now).min(part)));

        let mut assigned = Assigned::default();
        let mut cut_short = Vec::new();
        for (turn, name) in turns.iter().enumerate() {
            let Some(pool) = self.pools.owned.get_mut(name) else { continue };
            pool.watch_for_outage(&self.engines, now);
            if pool.outages.next_stale().is_some() {
                self.unsettled.insert(name.clone());
            }
            let quota = (most - assigned.assignments.len()).div_ceil(turns.len() - turn);
            if quota == 0 {
                self.stirred.push(name.clone());
            } else if pool.dispatch(&mut self.engines, now, quota, loaded, &mut assigned) {
                pool.stirred = false;
                let alarms = [pool.next_dispatch(&self.engines, now), pool.next_watch(&self.engines, now)];
                let alarm = alarms.into_iter().flatten().filter(|&at| at > now).min();
                if let Some(old) = std::mem::replace(&mut pool.alarm, alarm) {
                    self.alarms.remove(&(old, name.clone()));
                }
                self.alarms.extend(alarm.map(|at| (at, name.clone())));
            } else {
                cut_short.push(name.clone());
            }
        }
        self.stirred.extend(cut_short);
        assigned
    }

    /// When [`Self::assign`] could next have something to do, or a forecast become stale, without any other input.
    pub fn next_wake(&self) -> Option<Time> {
        let stirred = self.stirred.iter().filter_map(|name| self.pools.owned.get(name));
        let alarm = self.alarms.first().map(|(at, _)| *at);
        let stale = self.stale_times().filter(|&at| at > self.now);
        let wakes = stirred
            .flat_map(|pool| [pool.next_dispatch(&self.engines, self.now), pool.next_watch(&self.engines, self.now)]);
        wakes.flatten().chain(alarm).chain(stale).min()
    }

    pub fn open_attempts(&self) -> impl Iterator<Item = (TicketId, &Open)> {
        self.pools.owned.values().flat_map(Pool::open_attempts)
    }

    /// The number of queue entries in an owned pool.
    pub fn backlog(&self, pool: &str) -> usize {
        self.pools.owned.get(pool).map_or(0, |pool| pool.queue.entries())
    }

    /// The owned pools with at least this many queue entries.
    pub fn pools_with_backlog(&self, entries: usize) -> impl Iterator<Item = &Name> {
        self.pools.owned.values().filter(move |pool| pool.queue.entries() >= entries).map(|pool| &pool.name)
    }

    /// An assignment has not been used, so its slot is still to be filled.
    pub fn decline(&mut self, assignment: &Assignment, now: Time) {
        if let Some(pool) = self.engines.named_mut(&assignment.engine).map(|engine| engine.spec.pool.clone()) {
            self.stir(&pool, now);
        }
    }

    /// A congested engine gets nothing more: it has yet to read what it was sent.
    pub fn set_congested(&mut self, engine: &str, is_congested: bool, now: Time) {
        if let Some(engine) = self.engines.named_mut(engine) {
            engine.books.is_congested = is_congested;
            let pool = engine.spec.pool.clone();
            self.stir(&pool, now);
        }
    }

    /// Removes all work of some tickets, without being told what it is. That takes a search of every queue.
    pub fn forget(&mut self, tickets: &FxHashSet<TicketId>, now: Time) {
        for name in self.pools.owned.keys().cloned().collect::<Vec<_>>() {
            self.pools.owned.get_mut(&name).into_iter().for_each(|pool| pool.forget(tickets, now));
            self.stir(&name, now);
        }
        self.recount();
    }

    /// The longest path after a task, by declared durations until measurements replace them.
    pub fn time_after(&mut self, version: &Arc<Version>, task: TaskIndex, now: Time) -> Span {
        self.outlook(version, now).of(Step::forward(task)).after.full
    }

    /// Why a queued step has not gone out.
    pub fn waiting_for(&self, version: &Arc<Version>, step: Step, now: Time) -> WaitingFor {
        let Some((task, pool)) = TaskKey::routed(&version.workflow, step) else { return WaitingFor::NoEngine };
        let interval = version.workflow[step.task].interval.min.filter(|_| !step.undo);
        let last_dispatch = self.pools.record(pool, &task).and_then(|record| record.last_dispatch);
        if self.engines.usable(pool).all(|engine| engine.is_resting(now)) || self.outage(pool, now).is_some() {
            WaitingFor::NoEngine
        } else if last_dispatch.zip(interval).is_some_and(|(last, interval)| now < last + interval) {
            WaitingFor::Interval
        } else {
            WaitingFor::NoFreeSlot
        }
    }

    fn outlook(&mut self, version: &Version, now: Time) -> &Outlook {
        self.outlooks.of(version, &self.pools, now)
    }

    fn book(&mut self, version: &Version, change: &WorkChange, is_news: bool, now: Time) -> bool {
        let Some(work) = change.work() else { return false };
        let position = self.outlook(version, now).of(work.step);
        if change.ending == Some(Ending::Succeeded) && !position.is_measured && !work.step.undo {
            self.outlooks.hurry(version.id);
        }
        let Some(pool) = self.pools.owned.get_mut(&work.pool) else { return false };
        self.now = self.now.max(now);
        self.stirred.extend(pool.stir());
        let booking = pool::Booking { version, step: work.step, position, change, is_news };
        // An engine that has moved to another pool frees its slot there.
        if let Some(elsewhere) = pool.book(&booking, &mut self.engines, now) {
            self.stir(&elsewhere, now);
        }
        true
    }

    fn stir(&mut self, pool: &str, now: Time) {
        self.now = self.now.max(now);
        self.stirred.extend(self.pools.owned.get_mut(pool).and_then(Pool::stir));
    }

    fn recount(&mut self) {
        self.engines.recount(self.pools.owned.values().flat_map(Pool::open_attempts).map(|(_, open)| &open.engine));
    }
}
