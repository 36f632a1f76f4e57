//! The scheduler's state, and what a round asks of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::audience::{Audience, Takers};
use super::engines::{EngineSpec, Engines};
use super::outage::Outages;
use super::paths::{Knowledge, PathEstimates};
use super::permits::Permits;
use super::pool::{MAX_TASK_STATS, Pool, Update};
use super::route::Hours;
use super::stats::{FlowStats, TaskKey, TaskStats};
use super::takers::Assigned;
use super::tuning::GRACE;
use super::view::{PoolReport, RemotePool};
use crate::calendar::{Calendar, Calendars};
use crate::ticket::{Assignment, Ending, Open, PERMITS_POOL, Step, TaskState, WaitingFor, Work, WorkChange};
use crate::value::{Name, Span, TicketId, Time, VersionId};
use crate::workflow::{Sleep, Task, TaskIndex, Version};

/// The path estimates of a version that has not been used for this long are dropped.
const FORGET_PATHS_AFTER: Span = Span::from_secs(60);

#[derive(Default)]
pub struct Scheduler {
    /// Set while this replica owns [`PERMITS_POOL`].
    pub permits: Option<Permits>,
    pub(super) engines: Engines,
    pub(super) owned: FxHashMap<Name, Pool>,
    pub(super) remote: FxHashMap<Name, RemotePool>,
    pub(super) calendars: Calendars,
    /// The calendar of each pool that has one, by the name of the pool.
    pub(super) pool_calendars: Calendars,
    /// The slots of each pool that is staffed.
    pub(super) staffed: BTreeMap<Name, u32>,
    flows: FxHashMap<TaskKey, FlowStats>,
    paths: FxHashMap<VersionId, PathEstimates>,
    paths_swept_at: Time,
    /// The pools in which something has happened since they last had their turn.
    dirty: SmallVec<[Name; 4]>,
    /// When each of the others can go on by itself.
    alarms: BTreeSet<(Time, Name)>,
    /// The pools that have tickets to forecast again.
    with_stale_forecasts: BTreeSet<Name>,
    /// The latest time that was given.
    now: Time,
}

impl Scheduler {
    /// Sets the engines of all pools. What is known of those that stay is kept.
    pub fn set_engines(&mut self, engines: Vec<EngineSpec>, now: Time) {
        self.engines.replace(engines);
        self.recount();
        for name in self.owned.keys().cloned().collect::<Vec<_>>() {
            if let Some(pool) = self.owned.get_mut(&name) {
                pool.engines_changed(&self.engines, now);
            }
            self.mark_dirty(&name, now);
        }
    }

    /// Sets the size of each pool's team.
    pub fn set_staffing(&mut self, staffed: BTreeMap<Name, u32>, now: Time) {
        self.staffed = staffed;
        for pool in self.owned.values_mut() {
            pool.workers.staffed = self.staffed.get(&pool.name).copied().unwrap_or_default();
            pool.engines_changed(&self.engines, now);
        }
    }

    /// Sets all calendars, and those of the pools by the pools' names.
    pub fn set_calendars(&mut self, calendars: Calendars, of_pools: Calendars) {
        self.owned.values_mut().for_each(|pool| pool.set_calendar(of_pools.named(Some(&pool.name))));
        if !(calendars.is_empty() && self.calendars.is_empty()) {
            self.paths.values_mut().for_each(PathEstimates::expire);
        }
        (self.calendars, self.pool_calendars) = (calendars, of_pools);
    }

    /// Takes a pool over, with an empty queue and what its last report had learned.
    pub fn adopt(&mut self, pool: Name, report: Option<PoolReport>, now: Time) {
        if pool == PERMITS_POOL {
            self.permits = Some(Permits::default());
            return;
        }
        self.release(&pool);
        self.remote.remove(&pool);
        let outages = Outages::inherited(report.as_ref().map(|report| report.outages.clone()));
        let stats = report.map(|report| report.hand_over(&mut self.engines)).unwrap_or_default();
        let mut adopted = Pool { name: pool.clone(), stats, outages, ..Pool::default() };
        adopted.set_calendar(self.pool_calendars.named(Some(&pool)));
        adopted.workers.staffed = self.staffed.get(&pool).copied().unwrap_or_default();
        adopted.engines_changed(&self.engines, now);
        self.owned.insert(pool.clone(), adopted);
        self.mark_dirty(&pool, now);
    }

    /// Enters a stored row into an adopted pool. It does not count as an arrival.
    pub fn restore(&mut self, version: &Arc<Version>, ticket: TicketId, work: &Work, now: Time) {
        self.update(version, &WorkChange { ticket, old: None, new: Some(work.clone()), ending: None }, false, now);
    }

    pub fn release(&mut self, pool: &str) {
        self.permits.take_if(|_| pool == PERMITS_POOL);
        let Some(released) = self.owned.remove(pool) else { return };
        self.dirty.retain(|name| **name != *pool);
        if let Some(alarm) = released.alarm {
            self.alarms.remove(&(alarm, released.name));
        }
        self.recount();
    }

    pub fn owns(&self, pool: &str) -> bool {
        self.owned.contains_key(pool)
    }

    /// Mirrors a change, and returns whether its pool is an owned one.
    /// Removing what is absent or adding what is present is harmless.
    pub fn apply(&mut self, version: &Arc<Version>, change: &WorkChange, now: Time) -> bool {
        self.update(version, change, true, now)
    }

    /// Notes how many tasks an engine says it is running.
    pub fn heartbeat(&mut self, engine: &str, running: u32, at: Time) {
        if let Some(engine) = self.engines.named_mut(engine) {
            engine.heartbeat(running, at);
            let pool = engine.spec.pool.clone();
            self.mark_dirty(&pool, at);
        }
    }

    /// Says in a few words why an attempt on an engine has failed. The change that ends it must be applied next.
    pub fn note_error(&mut self, engine: &str, error: &str) {
        if let Some(engine) = self.engines.named_mut(engine).filter(|engine| self.owned.contains_key(&engine.spec.pool))
        {
            engine.state.error = Some(error.into());
        }
    }

    /// Fills free slots with at most `most` runs, shared fairly between the pools.
    ///
    /// A pool whose rightful next ticket is not `loaded` stops there, and names the tickets that it wants.
    pub fn assign(&mut self, now: Time, most: usize, loaded: &dyn Fn(TicketId) -> bool) -> Assigned {
        while let Some((_, name)) = self.alarms.first().filter(|(at, _)| *at <= now).cloned() {
            self.alarms.pop_first();
            self.mark_dirty(&name, now);
        }
        self.now = now;
        if self.dirty.is_empty() {
            return Assigned::default();
        }
        let mut turns = std::mem::take(&mut self.dirty);
        // Modest pools go first, so that what they leave of their part is shared by the rest.
        let part = (most / turns.len()).saturating_add(1);
        turns.sort_by_cached_key(|name| self.owned.get(name).map(|pool| pool.want(&self.engines, now).min(part)));

        let mut assigned = Assigned::default();
        let mut cut_short = Vec::new();
        for (turn, name) in turns.iter().enumerate() {
            let Some(pool) = self.owned.get_mut(name) else { continue };
            pool.watch_for_outage(&self.engines, now);
            if pool.outages.next_stale().is_some() {
                self.with_stale_forecasts.insert(name.clone());
            }
            let quota = (most - assigned.assignments.len()).div_ceil(turns.len() - turn);
            if quota == 0 {
                self.dirty.push(name.clone());
            } else if pool.dispatch(&mut self.engines, now, quota, loaded, &mut assigned) {
                pool.is_dirty = false;
                let alarms = [pool.next_dispatch(&self.engines, now), pool.next_outage_change(&self.engines, now)];
                let alarm = alarms.into_iter().flatten().filter(|&at| at > now).min();
                if let Some(old) = std::mem::replace(&mut pool.alarm, alarm) {
                    self.alarms.remove(&(old, name.clone()));
                }
                self.alarms.extend(alarm.map(|at| (at, name.clone())));
            } else {
                cut_short.push(name.clone());
            }
        }
        self.dirty.extend(cut_short);
        assigned
    }

    /// When [`Self::assign`] could next have something to do, or a forecast become stale, without any other input.
    pub fn next_wake(&self) -> Option<Time> {
        let stirred = self.dirty.iter().filter_map(|name| self.owned.get(name));
        let alarm = self.alarms.first().map(|(at, _)| *at);
        let stale = self.stale_times().filter(|&at| at > self.now);
        let wakes = stirred.flat_map(|pool| {
            [pool.next_dispatch(&self.engines, self.now), pool.next_outage_change(&self.engines, self.now)]
        });
        wakes.flatten().chain(alarm).chain(stale).min()
    }

    pub fn open_attempts(&self) -> impl Iterator<Item = (TicketId, &Open)> {
        self.owned.values().flat_map(Pool::open_attempts)
    }

    /// The number of queue entries in an owned pool.
    pub fn backlog(&self, pool: &str) -> usize {
        self.owned.get(pool).map_or(0, |pool| pool.queue.entries())
    }

    /// The owned pools with at least this many queue entries.
    pub fn pools_with_backlog(&self, entries: usize) -> impl Iterator<Item = &Name> {
        self.owned.values().filter(move |pool| pool.queue.entries() >= entries).map(|pool| &pool.name)
    }

    /// An assignment has not been used, so its slot is still to be filled.
    pub fn decline(&mut self, assignment: &Assignment, now: Time) {
        if let Some(pool) = self.owned.get_mut(&assignment.pool) {
            pool.queue.serve_again(std::mem::take(&mut pool.groups_served));
        }
        self.mark_dirty(&assignment.pool, now);
    }

    /// A congested engine gets nothing more: it has yet to read what it was sent.
    pub fn set_congested(&mut self, engine: &str, is_congested: bool, now: Time) {
        if let Some(engine) = self.engines.named_mut(engine) {
            engine.state.is_congested = is_congested;
            let pool = engine.spec.pool.clone();
            self.mark_dirty(&pool, now);
        }
    }

    /// Removes all work of some tickets, without being told what it is. That takes a search of every queue.
    pub fn forget(&mut self, tickets: &FxHashSet<TicketId>, now: Time) {
        self.permits.iter_mut().for_each(|permits| permits.forget(tickets));
        for name in self.owned.keys().cloned().collect::<Vec<_>>() {
            self.owned.get_mut(&name).into_iter().for_each(|pool| pool.forget(tickets, now));
            self.mark_dirty(&name, now);
        }
        self.recount();
    }

    /// When a task has to end for its ticket to be done by `due`, by declared durations until measurements replace them.
    pub fn latest_end_in(
        &mut self,
        version: &Version,
        task: TaskIndex,
        due: Time,
        calendar: &Calendar,
        now: Time,
    ) -> Time {
        self.paths(version, now).latest_end(task, due, calendar)
    }

    #[cfg(test)]
    pub(super) fn time_after(&mut self, version: &Version, task: TaskIndex, now: Time) -> Span {
        now - self.latest_end_in(version, task, now, Calendar::ALWAYS_OPEN, now)
    }

    fn hours(&self, task: &Task, pool: Option<&Name>) -> Hours {
        match task.sleep() {
            Some(Sleep::Open { calendar, .. }) => Hours::of(self.calendars.named(Some(calendar))),
            _ => Hours {
                calendar: self.pool_calendars.named(pool).clone(),
                follows_ticket: task.manual && pool.is_some_and(|pool| !self.staffed.contains_key(pool)),
            },
        }
    }

    /// Learns from a task that has settled how long it waited, how many items it had and which way it went.
    pub fn observe(&mut self, version: &Version, task: TaskIndex, state: &TaskState) {
        let workflow = &version.workflow;
        if FlowStats::applies_to(&workflow[task]) {
            if self.flows.len() >= MAX_TASK_STATS {
                self.flows.clear();
            }
            self.flows.entry(TaskKey::of(workflow, Step::forward(task))).or_default().learn(
                workflow,
                &workflow[task],
                state,
            );
        }
    }

    /// Whether [`Self::take_stale_forecasts`] has anything to do, as of the last [`Self::assign`].
    pub fn has_stale_forecasts(&self) -> bool {
        self.stale_times().any(|at| at <= self.now)
    }

    /// Up to `most` tickets that have to be forecast again, because an owned pool is down or has come back.
    /// Some may have finished since, and there may be more even if none is given.
    pub fn take_stale_forecasts(&mut self, most: usize) -> Vec<TicketId> {
        let mut tickets = Vec::new();
        self.with_stale_forecasts.retain(|name| {
            let Some(pool) = self.owned.get_mut(name) else { return false };
            tickets.extend(pool.outages.take_stale(&pool.queue, most - tickets.len(), self.now));
            pool.outages.next_stale().is_some()
        });
        tickets
    }

    fn stale_times(&self) -> impl Iterator<Item = Time> {
        self.with_stale_forecasts.iter().filter_map(|name| self.owned.get(name)?.outages.next_stale())
    }

    /// Since when a pool has been down, if that is more than a blip.
    pub(super) fn outage(&self, pool: &str, now: Time) -> Option<Time> {
        match self.owned.get(pool) {
            Some(owned) => {
                owned.down_at(&self.engines, now).filter(|&at| at <= now).and(owned.down_since(&self.engines, now))
            }
            None => {
                let since = self.remote.get(pool)?.down_since(&self.engines)?;
                (self.engines.usable(pool).next().is_some() || since + GRACE <= now).then_some(since)
            }
        }
    }

    /// Why a queued step has not gone out.
    pub fn waiting_for(&self, version: &Version, work: &Work, now: Time) -> WaitingFor {
        let (pool, step) = (&work.pool, work.step);
        let is_for_anyone = Audience::of_work(version, work).takers == Takers::Anyone;
        let interval = version.workflow[step.task].interval.min.filter(|_| !step.undo);
        let last_dispatch =
            self.stats(pool, &TaskKey::of(&version.workflow, step)).and_then(|stats| stats.last_dispatch);
        let lacks_taker =
            self.worker_slots(pool) == 0 && self.engines.usable(pool).all(|engine| engine.is_cooling_down(now));
        if is_for_anyone && (lacks_taker || self.outage(pool, now).is_some()) {
            WaitingFor::NoEngine
        } else if last_dispatch.zip(interval).is_some_and(|(last, interval)| now < last + interval) {
            WaitingFor::Interval
        } else if is_for_anyone {
            WaitingFor::NoFreeSlot
        } else {
            WaitingFor::Claim
        }
    }

    /// The slots of a pool's workers, or of its team if that is more.
    pub(super) fn worker_slots(&self, pool: &str) -> u64 {
        let around = match self.owned.get(pool) {
            Some(owned) => owned.workers.slots(),
            None => self.remote.get(pool).map_or(0, |remote| remote.view.worker_slots),
        };
        around.max(self.staffed.get(pool).copied().unwrap_or_default().into())
    }

    fn stats(&self, pool: &str, task: &TaskKey) -> Option<&TaskStats> {
        self.owned.get(pool).map(|owned| &owned.stats).or_else(|| Some(&self.remote.get(pool)?.stats))?.get(task)
    }

    pub(super) fn paths(&mut self, version: &Version, now: Time) -> &mut PathEstimates {
        if now - self.paths_swept_at > FORGET_PATHS_AFTER {
            self.paths.retain(|_, paths| now - paths.made_at < FORGET_PATHS_AFTER);
            self.paths_swept_at = now;
        }
        if self.paths.get(&version.id).is_none_or(|paths| paths.are_stale(now)) {
            let workflow = &version.workflow;
            let knowledge = |step: Step| {
                let key = TaskKey::of(workflow, step);
                let flow = self.flows.get(&key);
                let pool = FlowStats::usual_pool(flow, &workflow[step.task]);
                let hours = self.hours(&workflow[step.task], pool);
                Knowledge { pool, stats: pool.and_then(|pool| self.stats(pool, &key)), flow, hours }
            };
            let known: Vec<_> = workflow.indexed_tasks().map(|(task, _)| knowledge(Step::forward(task))).collect();
            let mut paths = PathEstimates::new(workflow, &known, now);
            self.paths.get(&version.id).inspect(|old| paths.keep_deadlines_of(old));
            self.paths.insert(version.id, paths);
        }
        let paths = self.paths.get_mut(&version.id).expect("they have just been made");
        paths.uses += 1;
        paths
    }

    fn update(&mut self, version: &Version, change: &WorkChange, is_new: bool, now: Time) -> bool {
        if change.work().is_some_and(|work| work.pool == PERMITS_POOL) {
            return self.permits.as_mut().map(|permits| permits.apply(version, change)).is_some();
        }
        let Some(work) = change.work().filter(|work| self.owns(&work.pool)) else { return false };
        let paths = self.paths(version, now);
        let path = paths.of(work.step);
        if change.ending == Some(Ending::Succeeded) && !path.is_measured && !work.step.undo {
            // A first measurement may be far from what was declared, so a small graph takes it in at once.
            paths.uses += 512;
        }
        self.mark_dirty(&work.pool, now);
        let pool = self.owned.get_mut(&work.pool).expect("it is owned");
        // An engine that has moved to another pool frees its slot there.
        if let Some(elsewhere) = pool.apply(
            &Update { version, step: work.step, audience: Audience::of_work(version, work), path, change, is_new },
            &mut self.engines,
            now,
        ) {
            self.mark_dirty(&elsewhere, now);
        }
        true
    }

    pub(super) fn mark_dirty(&mut self, pool: &str, now: Time) {
        self.now = self.now.max(now);
        if let Some(pool) = self.owned.get_mut(pool).filter(|pool| !pool.is_dirty) {
            pool.is_dirty = true;
            self.dirty.push(pool.name.clone());
        }
    }

    fn recount(&mut self) {
        let attempts = self.owned.values().flat_map(Pool::open_attempts).map(|(_, open)| open);
        self.engines.recount(attempts.filter(|open| !open.claimed).map(|open| &open.engine));
    }
}
