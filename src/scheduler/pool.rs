//! An owned pool's books, and how changes are entered into them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::engines::Engines;
use super::lane::{Entry, Lane, Place, Tier};
use super::outage::Outages;
use super::outlook::Position;
use super::queue::Queue;
use super::record::{Record, Records, TaskKey};
use super::review::Review;
use crate::ticket::{Open, Queued, Step, WorkChange, WorkState};
use crate::value::{Name, Span, TicketId, Time, VersionId};
use crate::workflow::Version;

/// Past this many records, the half that was dispatched longest ago is forgotten.
const RECORDS: usize = 65_536;

pub struct Pool {
    pub name: Name,
    pub queue: Queue,
    pub records: Records,
    pub review: Review,
    pub outages: Outages,
    /// The slot time that yielded work has been promised and not yet had.
    pub owed_to_yielded: Span,
    pub stirred: bool,
    pub alarm: Option<Time>,
    /// A migration files an attempt under its new version before or after it leaves the old one.
    attempts: FxHashMap<(TicketId, u32, VersionId), (Open, Step)>,
}

/// A change, with what it takes to find or open its lane.
pub struct Booking<'a> {
    pub version: &'a Version,
    pub step: Step,
    pub position: Position,
    pub change: &'a WorkChange,
    /// False for what is only being restored.
    pub is_news: bool,
}

impl Booking<'_> {
    fn task(&self) -> TaskKey {
        let workflow = &self.version.workflow;
        // After a migration, an open attempt may belong to a task that no engine runs any more.
        let name = self.step.route(workflow).map_or(&workflow[self.step.task].id, |(name, _)| name);
        TaskKey { workflow: workflow.name.clone(), task: name.clone() }
    }
}

impl Pool {
    pub fn new(name: Name, records: Records, outages: Outages, now: Time) -> Self {
        Self {
            name,
            queue: Queue::default(),
            records,
            review: Review::pending(now),
            outages,
            owed_to_yielded: Span::ZERO,
            stirred: false,
            alarm: None,
            attempts: FxHashMap::default(),
        }
    }

    pub fn open_attempts(&self) -> impl ExactSizeIterator<Item = (TicketId, &Open)> {
        self.attempts.iter().map(|(&(ticket, ..), (open, _))| (ticket, open))
    }

    /// Gives its name, unless it has been stirred since its last turn.
    pub fn stir(&mut self) -> Option<Name> {
        (!std::mem::replace(&mut self.stirred, true)).then(|| self.name.clone())
    }

    pub fn is_idle(&self) -> bool {
        self.attempts.is_empty() && self.queue.entries() == 0
    }

    pub fn engines_changed(&mut self, engines: &Engines, now: Time) {
        self.outages.set_served(engines.usable(&self.name).next().is_some(), now);
        self.records.values_mut().for_each(|record| record.engines.retain(|name, _| engines.exists(name)));
        self.review.expire();
    }

    /// Enters a change. If it frees a slot in another pool, returns that pool.
    pub fn book(&mut self, booking: &Booking, engines: &mut Engines, now: Time) -> Option<Name> {
        self.review.count_change(self.is_idle(), now);
        if booking.is_news {
            self.outages.note(booking);
        }
        let WorkChange { old, new, .. } = booking.change;
        match (old.as_ref().map(|work| &work.state), new.as_ref().map(|work| &work.state)) {
            (_, Some(WorkState::Open(open))) => self.open(booking, open.clone(), engines, now),
            (Some(WorkState::Open(open)), _) => return self.close(booking, open, engines, now),
            (Some(WorkState::Queued(old)), Some(WorkState::Queued(new))) => {
                self.requeue(booking, Some(old), Some(new), now);
            }
            (Some(WorkState::Queued(old)), None) => self.requeue(booking, Some(old), None, now),
            (None, Some(WorkState::Queued(new))) => self.requeue(booking, None, Some(new), now),
            (None, None) => {}
        }
        None
    }

    /// Leaves the engines' counts to the caller.
    pub fn forget(&mut self, tickets: &FxHashSet<TicketId>, now: Time) {
        let attempts = self.attempts.extract_if(|(ticket, ..), _| tickets.contains(ticket));
        let running: Vec<_> = attempts.map(|((.., version), (_, step))| (version, step)).collect();
        let mut affected = Vec::new();
        for lane in self.queue.lanes() {
            let places = Tier::BOTH.into_iter().flat_map(|tier| lane.tier(tier).keys().copied());
            let places: Vec<_> = places.filter(|place| tickets.contains(&place.ticket)).collect();
            let attempts = running.iter().filter(|key| **key == lane.key).count() as u32;
            if attempts > 0 || !places.is_empty() {
                affected.push((lane.task.workflow.clone(), lane.key, places, attempts));
            }
        }
        for (workflow, key, places, attempts) in affected {
            self.queue.edit(&workflow, key, now, |lane| {
                places.into_iter().for_each(|place| _ = lane.take(place));
                lane.running -= attempts;
            });
        }
    }

    fn open_lane(&mut self, booking: &Booking, now: Time) {
        let task = booking.task();
        let mut lane = Lane::new(booking.version, booking.step, task.clone(), booking.position, now);
        self.forget_old_records();
        let record = self.records.entry(task).or_default();
        record.duration_ms = lane.duration.map(|bounds| (bounds.min.millis(), bounds.max.millis()));
        record.elasticity = lane.elasticity;
        record.is_rate_limited = lane.interval.min.is_some();
        lane.last_dispatch = record.last_dispatch;
        lane.believe(Some(record), now);
        self.queue.add(lane);
    }

    fn forget_old_records(&mut self) {
        if self.records.len() >= RECORDS {
            let age = |key: &TaskKey, record: &Record| (record.is_rate_limited, record.last_dispatch, key.clone());
            let mut ages: Vec<_> = self.records.iter().map(|(key, record)| age(key, record)).collect();
            let (oldest, ..) = ages.select_nth_unstable(RECORDS / 2);
            oldest.iter().for_each(|(.., key)| _ = self.records.remove(key));
        }
    }

    fn edit(&mut self, booking: &Booking, now: Time, edit: impl Fn(&mut Lane, &mut Records)) {
        let (workflow, key) = (&booking.version.workflow.name, (booking.version.id, booking.step));
        let edit = |lane: &mut Lane, records: &mut Records| {
            lane.position = booking.position;
            edit(lane, records);
        };
        if self.queue.edit(workflow, key, now, |lane| edit(lane, &mut self.records)).is_none() {
            self.open_lane(booking, now);
            self.queue.edit(workflow, key, now, |lane| edit(lane, &mut self.records));
        }
    }

    fn requeue(&mut self, booking: &Booking, old: Option<&Queued>, new: Option<&Queued>, now: Time) {
        let place = |queued: &Queued| Place { due: queued.due, ticket: booking.change.ticket };
        self.edit(booking, now, |lane, _| {
            let before = old.into_iter().chain(new).filter_map(|queued| lane.take(place(queued))).last();
            let Some(new) = new else { return };
            let entry = Entry::new(new);
            let stays_back = before.is_some_and(|(tier, old)| tier == Tier::Yielded && old.deadline == entry.deadline);
            let is_hopeless = lane.is_hopeless(entry, now);
            lane.put(if is_hopeless || stays_back { Tier::Yielded } else { Tier::Timely }, place(new), entry);
            let arrived = entry.runs.saturating_sub(before.map_or(0, |(_, old)| old.runs));
            if booking.is_news && arrived > 0 && !is_hopeless {
                lane.arrivals.add(arrived.into(), place(new).allowed(), lane.hold.full, now);
            }
        });
    }

    fn open(&mut self, booking: &Booking, open: Open, engines: &mut Engines, now: Time) {
        let (started_at, is_accepted) = (open.started_at, open.sender.is_none());
        let engine = engines.named_mut(&open.engine);
        match self.attempts.insert((booking.change.ticket, open.serial, booking.version.id), (open, booking.step)) {
            Some((before, _)) if is_accepted && before.sender.is_some() => {
                engine.into_iter().for_each(|engine| engine.took(&booking.task(), booking.change.ticket, now))
            }
            Some(_) => {}
            None => {
                engine.into_iter().for_each(|engine| engine.open(started_at));
                self.edit(booking, now, |lane, records| {
                    lane.running += 1;
                    lane.last_dispatch = lane.last_dispatch.max(Some(started_at));
                    if let Some(record) = records.get_mut(&lane.task) {
                        record.last_dispatch = record.last_dispatch.max(lane.last_dispatch);
                    }
                });
            }
        }
    }

    fn close(&mut self, booking: &Booking, open: &Open, engines: &mut Engines, now: Time) -> Option<Name> {
        let WorkChange { ticket, ending, .. } = *booking.change;
        let (open, _) = self.attempts.remove(&(ticket, open.serial, booking.version.id))?;
        self.edit(booking, now, |lane, records| {
            lane.running = lane.running.saturating_sub(1);
            if let Some(ending) = ending {
                records.entry(lane.task.clone()).or_default().learn(&open, ending, now);
            }
        });
        let engine = engines.named_mut(&open.engine)?;
        engine.close(&booking.task(), ticket, &open, ending, now);
        (engine.spec.pool != self.name).then(|| engine.spec.pool.clone())
    }
}
