//! Derives a ticket's work from its state, and tells the scheduler the difference.

use std::collections::BTreeMap;
use std::mem::{replace, take};
use std::sync::Arc;

use super::state::{Custody, Phase, RunId, RunState};
use super::{Ending, Open, Queued, Status, Step, Ticket, Work, WorkChange, WorkState};
use crate::workflow::{Version, WhenLate};

/// The key of a row of work within its ticket: an attempt's serial, or a negative number for a step's queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkKey(pub i32);

impl WorkKey {
    pub(super) fn of_attempt(serial: u32) -> Self {
        Self(serial.cast_signed())
    }

    pub(super) fn of_queue(step: Step) -> Self {
        Self(!step.number().cast_signed())
    }

    fn queue(self) -> Option<Step> {
        u32::try_from(!self.0).ok().map(Step::numbered)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Posted {
    pub version: Arc<Version>,
    pub work: Work,
}

impl Posted {
    fn new((version, work): (&Arc<Version>, Work)) -> Box<Self> {
        Box::new(Self { version: version.clone(), work })
    }
}

/// What the scheduler may have yet to hear about.
#[derive(Clone, Debug, Default)]
pub(super) struct Unposted {
    places: Vec<WorkKey>,
    /// How attempts have ended, by their serials.
    pub endings: Vec<(u32, Ending)>,
}

impl Unposted {
    pub fn note(&mut self, place: WorkKey) {
        if self.places.last() != Some(&place) {
            self.places.push(place);
        }
    }
}

impl Ticket {
    /// Reports how its work has changed since the last call.
    pub fn post(&mut self, mut report: impl FnMut(&Arc<Version>, WorkChange)) {
        let Unposted { mut places, mut endings } = take(&mut self.unposted);
        places.sort_unstable();
        places.dedup();
        endings.sort_by_key(|(serial, _)| *serial);
        let ticket = self.id;
        // Keeps the places that gain an entry.
        places.retain(|&place| {
            let new = self.work_at(place);
            if new.as_ref().map(|(_, new)| new) == self.posted.get(&place).map(|old| &old.work) {
                return false;
            }
            let old = match new.map(Posted::new) {
                Some(new) => self.posted.insert(place, new),
                None => self.posted.remove(&place),
            };
            self.draft.reposted.push((place, old.is_some()));
            let Some(old) = old else { return true };
            let new = self.posted.get(&place);
            let successor = new.filter(|new| same_lane(&old.work, &new.work)).map(|new| new.work.clone());
            let gains = new.is_some() && successor.is_none();
            let ended = endings.binary_search_by_key(&place.0.cast_unsigned(), |(serial, _)| *serial);
            let ending = ended.ok().filter(|_| successor.is_none()).map(|index| endings[index].1);
            report(&old.version, WorkChange { ticket, old: Some(old.work), new: successor, ending });
            gains
        });
        // Last, because a migration can move an entry to another place and leave it the same to the scheduler.
        for new in places.drain(..).filter_map(|place| self.posted.get(&place)) {
            report(&new.version, WorkChange { ticket, old: None, new: Some(new.work.clone()), ending: None });
        }
        endings.clear();
        self.unposted = Unposted { places, endings };
    }

    /// For changes that bear on every step, such as a new status or deadline.
    pub(super) fn repost_all(&mut self) {
        let places: Vec<_> = self.posted.keys().copied().chain(self.places_in_use()).collect();
        self.unposted.places.extend(places);
    }

    pub(super) fn set_status(&mut self, status: Status) {
        if replace(&mut self.edit_head().status, status) != status {
            self.repost_all();
        }
    }

    pub(super) fn all_work(&self) -> BTreeMap<WorkKey, Box<Posted>> {
        self.places_in_use().filter_map(|place| Some((place, Posted::new(self.work_at(place)?)))).collect()
    }

    fn places_in_use(&self) -> impl Iterator<Item = WorkKey> {
        let steps = self.index.active.iter().map(|&task| Step { task, undo: self.header.undo_ends_in.is_some() });
        steps.map(WorkKey::of_queue).chain(self.index.attempts.keys().map(|&serial| WorkKey::of_attempt(serial)))
    }

    fn work_at(&self, place: WorkKey) -> Option<(&Arc<Version>, Work)> {
        let (step, state, pool) = match place.queue() {
            Some(step) => (step, WorkState::Queued(self.queued(step)?), None),
            None => {
                let id = *self.index.attempts.get(&place.0.cast_unsigned())?;
                let run = self.runs.get(&id)?;
                let RunState::Open(attempt) = &run.state else { return None };
                let open = Open {
                    serial: run.serial,
                    engine: run.engine.clone()?,
                    started_at: attempt.started_at,
                    budget_ms: run.budget_ms,
                    sender: match attempt.custody {
                        Custody::Sender(replica) => Some(replica),
                        Custody::Timer(_) => None,
                    },
                };
                (id.0, WorkState::Open(open), Some(&attempt.pool))
            }
        };
        let (version, step) = self.origin(step)?;
        let pool = pool.or(step.route(&version.workflow).map(|(_, pool)| pool))?.clone();
        Some((version, Work { pool, version: version.id, step, state }))
    }

    /// The runs of a step that may go out now, if there are any.
    pub(super) fn queued(&self, step: Step) -> Option<Queued> {
        let state = self.tasks.get(&step.task)?;
        let (unreleased, deadline, when_late) = match (self.header.status, state.phase, step.undo) {
            (Status::Running, Phase::Active, false) => (state.unreleased(), self.header.deadline, self.header.when_late),
            (Status::Undoing, Phase::Undoing, true) => (0, None, WhenLate::KeepPlace),
            _ => return None,
        };
        let again = self.index.queued.get(&step);
        let runs = unreleased + again.map_or(0, |items| items.len() as u32);
        let next = again.and_then(|items| self.runs.get(&RunId(step, *items.first()?)));
        let avoid = next.and_then(|run| run.engine.clone());
        (runs > 0).then(|| Queued { due: state.due.unwrap_or(self.header.due()), deadline, when_late, runs, avoid })
    }
}

fn same_lane(old: &Work, new: &Work) -> bool {
    (&old.pool, old.version, old.step) == (&new.pool, new.version, new.step)
}
