//! The state of a pool that this replica owns, and how changes of work are entered into it.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::audience::{Audience, OF_ENGINES, Takers};
use super::engines::Engines;
use super::outage::{Outages, latest};
use super::paths::TaskPath;
use super::queue::Queue;
use super::rebalance::Balance;
use super::shares::CROWD;
use super::stats::{StatsByTask, TaskKey, TaskStats};
use super::step_queue::{Entry, Position, QueueKey, StepQueue, Tier};
use super::tuning::*;
use super::workers::{AttemptKey, Workers};
use crate::calendar::Calendar;
use crate::ticket::{Open, Queued, Step, WorkChange, WorkState, WorkerName};
use crate::value::{Name, Span, TicketId, Time, VersionId};
use crate::workflow::Version;

/// Past this many tasks, what was learned of the half that was dispatched longest ago is forgotten.
pub const MAX_TASK_STATS: usize = 65_536;
/// Once a task has been timed on twice this many engines and workers, only these last ones are kept.
const REMEMBERED_TAKERS: usize = 64;

#[derive(Default)]
pub struct Pool {
    pub name: Name,
    /// When its team works.
    pub calendar: Calendar,
    pub queue: Queue,
    pub stats: StatsByTask,
    pub balance: Balance,
    pub outages: Outages,
    /// The slot-seconds that late work has earned and not yet had.
    pub owed_to_late: f64,
    /// Whether something has happened since it was last asked to dispatch.
    pub is_dirty: bool,
    /// When it has to be asked again even if nothing does.
    pub alarm: Option<Time>,
    pub attempts: FxHashMap<AttemptKey, (Open, QueueKey)>,
    pub workers: Workers,
    /// In its last turn. If a run that went to another is declined, it may be theirs.
    pub groups_served: BTreeSet<Audience>,
}

/// A change of work, with what it takes to find or open its step queue.
pub struct Update<'a> {
    pub version: &'a Version,
    pub step: Step,
    /// An open attempt counts in the step queue that has no assignee.
    pub audience: Audience,
    pub path: TaskPath,
    pub change: &'a WorkChange,
    /// False for what is only being restored.
    pub is_new: bool,
}

impl Pool {
    pub fn open_attempts(&self) -> impl ExactSizeIterator<Item = (TicketId, &Open)> {
        self.attempts.iter().map(|(&(ticket, ..), (open, _))| (ticket, open))
    }

    pub fn is_idle(&self) -> bool {
        self.attempts.is_empty() && self.queue.entries() == 0
    }

    pub fn step_queue(&self, version: VersionId, step: Step, audience: &Audience) -> Option<&StepQueue> {
        self.queue.steps.get(&QueueKey { version, step, audience: self.queue.id_of(audience)? })
    }

    pub fn engines_changed(&mut self, engines: &Engines, now: Time) {
        self.note_if_served(engines, now);
        let exists = |name: &Name| engines.exists(name) || self.workers.get(&WorkerName(name.clone())).is_some();
        self.stats.values_mut().for_each(|stats| stats.engines.retain(|name, _| exists(name)));
        self.balance.expire();
    }

    pub fn set_calendar(&mut self, calendar: &Calendar) {
        self.calendar = calendar.clone();
        self.queue.steps.values_mut().for_each(|queue| queue.calendar = calendar.clone());
        self.balance.expire();
    }

    pub fn rebalance_if_due(&mut self, engines: &Engines, now: Time) {
        let (slots, is_idle) = (engines.capacity(&self.name, now) + self.workers.capacity() as f64, self.is_idle());
        if self.balance.is_due(slots, now) {
            self.balance.renew(&mut self.queue, &self.stats, slots, is_idle, &self.calendar, now);
        }
    }

    /// Enters a change. If it frees a slot in another pool, returns that pool.
    pub fn apply(&mut self, update: &Update, engines: &mut Engines, now: Time) -> Option<Name> {
        self.balance.count_change(self.is_idle(), &self.calendar, now);
        let key =
            QueueKey { version: update.version.id, step: update.step, audience: self.queue.admit(&update.audience) };
        self.outages.has_people |= key.audience.needs_worker();
        if update.is_new {
            self.outages.note(key, update.change);
        }
        let WorkChange { old, new, .. } = update.change;
        match (old.as_ref().map(|work| &work.state), new.as_ref().map(|work| &work.state)) {
            (_, Some(WorkState::Open(open))) => self.open(key, update, open.clone(), engines, now),
            (Some(WorkState::Open(open)), _) => return self.close(key, update, open, engines, now),
            (old, new) => {
                self.requeue(key, update, old.and_then(WorkState::queued), new.and_then(WorkState::queued), now)
            }
        }
        None
    }

    /// Leaves the engines' counts to the caller.
    pub fn forget(&mut self, tickets: &FxHashSet<TicketId>, now: Time) {
        let attempts: Vec<_> = self.attempts.extract_if(|(ticket, ..), _| tickets.contains(ticket)).collect();
        for (attempt, (open, key)) in attempts {
            self.queue.edit(key, now, |queue| queue.running -= 1);
            self.free_worker(&open, attempt, now);
        }
        for queue in self.queue.steps.values_mut() {
            let positions = Tier::ALL.into_iter().flat_map(|tier| queue.tier(tier).keys().copied());
            let positions: Vec<_> = positions.filter(|position| tickets.contains(&position.ticket)).collect();
            positions.into_iter().for_each(|position| _ = queue.take(position));
        }
        self.queue.reindex(now);
    }

    /// Opens the step queue if there is none.
    fn edit<R>(
        &mut self,
        key: QueueKey,
        update: &Update,
        now: Time,
        edit: impl FnOnce(&mut StepQueue, &mut StatsByTask) -> R,
    ) -> Option<R> {
        if !self.queue.steps.contains_key(&key) {
            self.open_step_queue(key, update, now);
        }
        self.queue.edit(key, now, |queue| {
            queue.path = update.path;
            edit(queue, &mut self.stats)
        })
    }

    fn open_step_queue(&mut self, key: QueueKey, update: &Update, now: Time) {
        let audience = (update.audience.clone(), update.audience.widened().map(|wider| self.queue.admit(&wider)));
        let mut queue = StepQueue::new(update.version, key, audience, update.path, self.calendar.clone(), now);
        forget_old_stats(&mut self.stats);
        let stats = self.stats.entry(queue.task.clone()).or_default();
        stats.duration_ms = queue.duration.map(|bounds| (bounds.min.millis(), bounds.max.millis()));
        stats.elasticity = queue.elasticity;
        stats.is_rate_limited = queue.interval.min.is_some();
        queue.last_dispatch = stats.last_dispatch;
        queue.refresh(Some(stats), now);
        // It may well be empty again before the next rebalance.
        let crowd = self.crowd_of(update).and_then(|crowd| self.step_queue(key.version, key.step, &crowd));
        queue.tension.budget = crowd.and_then(|crowd| crowd.tension.budget);
        self.queue.steps.insert(key, queue);
    }

    /// The audience of the step queue that counts the crowd's arrivals, if the change is of a tenant in the crowd.
    fn crowd_of(&self, update: &Update) -> Option<Audience> {
        let is_in_crowd = !self.balance.parties.contains(update.audience.tenant.as_ref()?);
        is_in_crowd.then(|| Takers::Anyone.for_tenant(Some(&CROWD)))
    }

    fn requeue(&mut self, key: QueueKey, update: &Update, old: Option<&Queued>, new: Option<&Queued>, now: Time) {
        let position = |queued: &Queued| Position { due: queued.due, ticket: update.change.ticket };
        let arrival = self.edit(key, update, now, |queue, _| {
            let before = old.into_iter().chain(new).filter_map(|queued| queue.take(position(queued))).last();
            let new = new?;
            let mut entry = Entry::new(new, queue, now);
            let mut tier = if queue.chance(position(new), entry, now) < HOPELESS { Tier::Late } else { Tier::Kept };
            // When one of its items goes out, the others keep their standing.
            if let Some((was_in, was)) =
                before.filter(|_| old.is_some_and(|old| (old.due, old.value) == (new.due, new.value)))
            {
                (tier, entry.allowed) = (tier.max(was_in.min(Tier::Shed)), was.allowed);
            }
            queue.put(tier, position(new), entry);
            let arrived = entry.runs.saturating_sub(before.map_or(0, |(_, was)| was.runs));
            (update.is_new && arrived > 0 && tier != Tier::Late && !entry.is_retry()).then_some((arrived, entry))
        });
        let Some((runs, Entry { allowed, value, .. })) = arrival.flatten() else { return };
        let of_crowd = self.crowd_of(update).map(|audience| Update { audience, ..*update });
        let key =
            of_crowd.as_ref().map_or(key, |crowd| QueueKey { audience: self.queue.admit(&crowd.audience), ..key });
        // It has no dispatches of its own to keep it in use.
        of_crowd.and_then(|crowd| self.edit(key, &crowd, now, |queue, _| queue.last_dispatch = Some(now)));
        if let Some(queue) = self.queue.steps.get_mut(&key) {
            queue.arrivals.add(runs.into(), allowed.into(), value.into(), queue.service, &queue.calendar, now);
        }
    }

    fn open(&mut self, key: QueueKey, update: &Update, open: Open, engines: &mut Engines, now: Time) {
        let (ticket, started_at, is_accepted) = (update.change.ticket, open.started_at, open.sender.is_none());
        let (engine, attempt) =
            (engines.named_mut(&open.engine).filter(|_| !open.claimed), (ticket, open.serial, key.version));
        open.worker().inspect(|worker| self.workers.open_attempt(worker, attempt));
        match self.attempts.insert(attempt, (open, key)) {
            Some((before, _)) if is_accepted && before.sender.is_some() => {
                let task = TaskKey::of(&update.version.workflow, update.step);
                engine.into_iter().for_each(|engine| engine.took(&task, ticket, now));
            }
            Some(_) => {}
            None => {
                engine.into_iter().for_each(|engine| engine.open(started_at));
                self.edit(key, update, now, |queue, stats| {
                    queue.running += 1;
                    queue.last_dispatch = queue.last_dispatch.max(Some(started_at));
                    if let Some(stats) = stats.get_mut(&queue.task) {
                        stats.last_dispatch = stats.last_dispatch.max(queue.last_dispatch);
                    }
                });
            }
        }
    }

    fn close(&mut self, key: QueueKey, update: &Update, open: &Open, engines: &mut Engines, now: Time) -> Option<Name> {
        let WorkChange { ticket, ending, .. } = *update.change;
        let attempt = (ticket, open.serial, key.version);
        let (open, _) = self.attempts.remove(&attempt)?;
        self.free_worker(&open, attempt, now);
        let engine = engines.named_mut(&open.engine).filter(|_| !open.claimed);
        let is_typical =
            open.claimed || engine.as_ref().is_some_and(|engine| engine.state.health.tickets_let_down() < STREAK);
        self.edit(key, update, now, |queue, stats| {
            queue.running -= 1;
            if let Some(ending) = ending {
                // A night on someone's desk is no work, unless the whole attempt was in that night.
                let worked = Some(queue.calendar.between(open.started_at, now)).filter(|&worked| worked > Span::ZERO);
                let attempt =
                    Open { started_at: worked.map_or(open.started_at, |worked| now - worked), ..open.clone() };
                stats.entry(queue.task.clone()).or_default().learn(&attempt, ending, is_typical, now);
            }
            if let Some(stats) = stats.get_mut(&queue.task).filter(|_| open.claimed) {
                forget_old_takers(stats);
            }
        });
        let engine = engine?;
        engine.close(&TaskKey::of(&update.version.workflow, update.step), ticket, &open, ending, now);
        (engine.spec.pool != self.name).then(|| engine.spec.pool.clone())
    }

    fn free_worker(&mut self, open: &Open, attempt: AttemptKey, now: Time) {
        if let Some(worker) = open.worker() {
            self.workers.close_attempt(&worker, attempt, now);
            self.queue.serve(&worker);
        }
    }

    /// People come and go, so a pool in which all that waits is for them is served without any engine or worker.
    fn note_if_served(&mut self, engines: &Engines, now: Time) {
        let has_engine = engines.usable(&self.name).next().is_some();
        let waits_for_people = !has_engine && self.outages.has_people && self.queue.runs_for(OF_ENGINES) == 0;
        self.outages.set_served(has_engine, self.workers.capacity() > 0 || waits_for_people, now);
    }

    /// From when it counts as down, unless an engine works before then.
    pub fn down_at(&self, engines: &Engines, now: Time) -> Option<Time> {
        match self.outages.unserved_since {
            Some(since) => Some(since + GRACE),
            None if self.outages.needs_no_engine => None,
            None => latest(engines.usable(&self.name).map(|engine| engine.state.health.troubled_at(now))),
        }
    }

    /// Since when no engine has worked.
    pub fn down_since(&self, engines: &Engines, now: Time) -> Option<Time> {
        let troubles = engines.usable(&self.name).map(|engine| Some(engine.state.health.trouble(now)?.since.0));
        self.outages.unserved_since.or_else(|| latest(troubles).filter(|_| !self.outages.needs_no_engine))
    }

    /// When it will next have gone down, come back or lost a worker, as things stand.
    pub fn next_outage_change(&self, engines: &Engines, now: Time) -> Option<Time> {
        let down_at = self.down_at(engines, now);
        let is_down = down_at.is_some_and(|at| at <= now);
        if self.outages.was_down != Some(is_down) {
            return Some(now);
        }
        let lapses = engines.usable(&self.name).filter_map(|engine| engine.state.health.lapses_at());
        (if is_down { lapses.min() } else { down_at }).into_iter().chain(self.workers.next_gone()).min()
    }

    pub fn watch_for_outage(&mut self, engines: &Engines, now: Time) {
        self.workers.forget_gone(now);
        self.note_if_served(engines, now);
        let is_down = self.down_at(engines, now).is_some_and(|at| at <= now);
        self.outages.set_down(is_down, &self.queue, self.attempts.keys().map(|&(ticket, ..)| ticket), now);
    }
}

fn forget_old_stats(stats: &mut StatsByTask) {
    if stats.len() >= MAX_TASK_STATS {
        let age = |(key, stats): (&TaskKey, &TaskStats)| (stats.is_rate_limited, stats.last_dispatch, key.clone());
        let mut ages: Vec<_> = stats.iter().map(age).collect();
        let (oldest, ..) = ages.select_nth_unstable(MAX_TASK_STATS / 2);
        oldest.iter().for_each(|(.., key)| _ = stats.remove(key));
    }
}

/// Workers come and go under ever new names.
fn forget_old_takers(stats: &mut TaskStats) {
    if stats.engines.len() >= 2 * REMEMBERED_TAKERS {
        let mut ages: Vec<_> = stats.engines.iter().map(|(name, it)| (it.last_tried, name.clone())).collect();
        let (oldest, ..) = ages.select_nth_unstable(stats.engines.len() - REMEMBERED_TAKERS);
        oldest.iter().for_each(|(_, name)| _ = stats.engines.remove(name));
    }
}
