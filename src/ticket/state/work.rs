//! Derives a ticket's [`Work`] from its state, and tells the scheduler how that has changed.
//!
//! A ticket has one entry of work for each step with runs that wait for a slot, one for each open attempt, and
//! one for each permit.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use smallvec::SmallVec;

use super::ticket::{ReportedWork, Ticket};
use crate::ticket::model::*;
use crate::value::Name;
use crate::workflow::{Version, WhenLate};

impl Ticket {
    /// Reports each entry that has appeared, changed or gone since the last call.
    pub fn report_work_changes(&mut self, mut report: impl FnMut(&Arc<Version>, WorkChange)) {
        let mut keys = take(&mut self.dirty_work);
        keys.sort_unstable();
        keys.dedup();
        self.endings.sort_by_key(|(serial, _)| *serial);
        let mut new_keys = SmallVec::<[_; 4]>::new();
        for key in keys.drain(..) {
            if self.report_change(key, &mut report) {
                new_keys.push(key);
            }
        }
        // New entries go last. A migration can move an entry to another key and leave it the same to the scheduler,
        // which must hear that the old one has gone before it hears of the new.
        for new in new_keys.iter().map(|key| &self.reported_work[key]) {
            report(&new.version, WorkChange { ticket: self.id, old: None, new: Some(new.work.clone()), ending: None });
        }
        self.endings.clear();
        // Empty now, and kept for its capacity.
        self.dirty_work = keys;
    }

    /// Reports an entry that has gone, or has changed within its queue. One that has moved to another queue is reported
    /// as gone. Returns whether the key has a new entry, which is still to be reported.
    fn report_change(&mut self, key: WorkKey, report: &mut impl FnMut(&Arc<Version>, WorkChange)) -> bool {
        let new = self.work_at(key);
        if new.as_ref().map(|new| &new.work) == self.reported_work.get(&key).map(|old| &old.work) {
            return false;
        }
        let old = match new {
            Some(new) => self.reported_work.insert(key, new.into()),
            None => self.reported_work.remove(&key),
        };
        let has_stored_row = old.is_some();
        self.delta.work.push((key, has_stored_row));
        let Some(old) = old else { return true };

        let new = self.reported_work.get(&key).map(|new| &new.work);
        let update = new.filter(|new| is_same_queue(&old.work, new)).cloned();
        let is_replaced = new.is_some() && update.is_none();
        let ended = self.endings.binary_search_by_key(&key, |(serial, _)| WorkKey::of_serial(*serial));
        let ending = ended.ok().map(|position| self.endings[position]).map(|(_, ending)| ending);
        let ending = ending.filter(|_| update.is_none());
        report(&old.version, WorkChange { ticket: self.id, old: Some(old.work), new: update, ending });
        is_replaced
    }

    pub(super) fn mark_work_dirty(&mut self, key: WorkKey) {
        if self.dirty_work.last() != Some(&key) {
            self.dirty_work.push(key);
        }
    }

    /// For changes that bear on every step, such as a new status or deadline.
    pub(in crate::ticket) fn mark_all_work_dirty(&mut self) {
        let keys: Vec<_> = self.reported_work.keys().copied().chain(self.keys_in_use()).collect();
        self.dirty_work.extend(keys);
    }

    /// For when the store and the scheduler have dropped the ticket's work. All of it is reported as new.
    pub(in crate::ticket) fn forget_reported_work(&mut self) {
        // Its row has to be written too, so that its timer is found again.
        self.delta.row_changed = true;
        self.reported_work.clear();
        self.mark_all_work_dirty();
    }

    pub(super) fn all_work(&self) -> BTreeMap<WorkKey, Box<ReportedWork>> {
        self.keys_in_use().filter_map(|key| Some((key, self.work_at(key)?.into()))).collect()
    }

    fn keys_in_use(&self) -> impl Iterator<Item = WorkKey> {
        let serials = self.index.attempts.keys().chain(self.index.released.keys()).chain(self.index.permits.keys());
        self.index.steps().map(WorkKey::of_queue).chain(serials.copied().map(WorkKey::of_serial))
    }

    fn work_at(&self, key: WorkKey) -> Option<ReportedWork> {
        let (step, state, pool) = if let Some(step) = key.queue() {
            // A step that no engine runs has no pool, and is no work.
            (step, WorkState::Queued(self.queued(step)?), self.pool_of(step)?.clone())
        } else if let Some(&id) = self.index.attempts.get(&key.serial()) {
            // An open attempt keeps its pool through a migration.
            (id.step, WorkState::Open(self.run(id).as_work()), self.run(id).attempt().pool.clone())
        } else if let Some(&id) = self.index.released.get(&key.serial()) {
            let released = self.run(id).released.iter().find(|released| released.work.serial == key.serial())?;
            (id.step, WorkState::Open(released.work.clone()), released.pool.clone())
        } else {
            let id = *self.index.permits.get(&key.serial())?;
            (id.step, WorkState::Permit(self.permit_work(id)?), PERMITS_POOL)
        };
        let (version, step) = self.attempt_version(step)?;
        let work = Work { pool, version: version.id, step, tenant: self.header.tenant.clone(), state };
        Some(ReportedWork { work, version: version.clone() })
    }

    /// A run's permit, while it counts. Without an open attempt it does so only as long as the run could go on.
    pub(in crate::ticket) fn permit_work(&self, id: RunId) -> Option<PermitWork> {
        let (run, state) = (self.run(id), self.task(id.step.task));
        let Permit { serial, key, stage, .. } = run.permit.as_deref()?.clone();
        let counts = match run.state {
            RunState::Open(_) => true,
            RunState::Backoff(_) if stage == PermitStage::Waiting => false,
            _ => self.header.status == Status::Running && state.phase == Phase::Active,
        };
        counts.then(|| PermitWork { serial, key, due: state.due.unwrap_or(self.header.due()), stage })
    }

    /// The runs of a step that may go out now, if there are any.
    pub(in crate::ticket) fn queued(&self, step: Step) -> Option<Queued> {
        let state = self.tasks.get(&step.task)?;
        let (unstarted_items, deadline, when_late) = match (self.header.status, state.phase, step.undo) {
            (Status::Running, Phase::Active, false) if state.error.is_none() && state.runs_left > 0 => {
                // While its clock stands, waiting cannot make it late.
                let deadline = self.header.deadline.filter(|_| self.header.clock_stopped_at().is_none());
                (state.unstarted_items(), deadline, self.header.when_late)
            }
            (Status::Running | Status::Undoing, Phase::Undoing, true) => (0, None, WhenLate::KeepPlace),
            _ => return None,
        };
        let waiting_again = self.index.queued.get(&step);
        let runs = unstarted_items + waiting_again.map_or(0, |items| items.len() as u32);
        let next = waiting_again.and_then(|items| self.runs.get(&RunId::new(step, *items.first()?)));
        // The scheduler tries another engine than the one on which the next run last failed.
        let avoid = next.and_then(|run| run.engine.clone());
        (runs > 0).then(|| Queued {
            due: state.due.unwrap_or(self.header.due()),
            deadline,
            value: self.header.value,
            when_late,
            runs,
            avoid,
            assignee: self.assignee(step).cloned(),
        })
    }

    /// One that an expression gave no longer counts after a migration has made the task an ordinary one.
    pub(in crate::ticket) fn assignee(&self, step: Step) -> Option<&Name> {
        let state = self.tasks.get(&step.task).filter(|_| !step.undo)?;
        state.assignee.as_ref().filter(|_| state.is_reassigned || self.definition(step).is_some_and(|task| task.manual))
    }

    /// Its entries of work, each with the version that defines its step.
    pub fn work(&self) -> impl Iterator<Item = (&Version, &Work)> {
        self.reported_work.values().map(|reported| (&*reported.version, &reported.work))
    }
}

fn is_same_queue(old: &Work, new: &Work) -> bool {
    let [old, new] =
        [old, new].map(|it| (&it.pool, it.version, it.step, it.state.queued().map(|queued| &queued.assignee)));
    old == new
}
