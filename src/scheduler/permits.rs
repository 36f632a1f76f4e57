//! Grants the permits of every `limit`: for each key, as many as it allows, in deadline order.
//!
//! A permit is granted before its run joins its pool's queue, so runs that wait for a key cost that pool nothing, and
//! the limit holds over all pools. Until the run has gone out, a more urgent one can take the permit from it.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::stats::TaskKey;
use crate::ticket::{PermitOrder, PermitStage, PermitWork, Step, WorkChange, WorkState};
use crate::value::{Name, TicketId, Time};
use crate::workflow::Version;

/// A place this far back in a key's queue is estimated and not counted.
const MAX_COUNTED: usize = 64;

/// The task, and the hash of its limit's key.
type Key = (TaskKey, Name);

#[derive(Default)]
pub struct Permits {
    keys: FxHashMap<Key, KeyQueue>,
    /// The keys for which an order is due, longest first.
    pending: IndexSet<Key, FxBuildHasher>,
}

/// By [`PermitStage`], each with the `at_most` of its run's version.
#[derive(Default)]
struct KeyQueue([BTreeMap<Turn, u32>; 3]);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    due: Time,
    ticket: TicketId,
    serial: u32,
}

impl Turn {
    fn of(ticket: TicketId, permit: &PermitWork) -> Self {
        Self { due: permit.due, ticket, serial: permit.serial }
    }

    fn order(self, is_grant: bool) -> PermitOrder {
        PermitOrder { ticket: self.ticket, serial: self.serial, is_grant }
    }
}

impl KeyQueue {
    fn stage(&self, stage: PermitStage) -> &BTreeMap<Turn, u32> {
        &self.0[stage as usize]
    }

    /// The grants that there is room for, or else one permit to take back.
    fn orders(&self) -> impl Iterator<Item = PermitOrder> {
        let (waiting, granted) = (self.stage(PermitStage::Waiting), self.stage(PermitStage::Granted));
        let taken = granted.len() + self.stage(PermitStage::Held).len();
        let fitting = waiting.iter().zip(taken..).take_while(|&((_, &at_most), taken)| taken < at_most as usize);
        let overtaken = waiting.first_key_value().zip(granted.last_key_value());
        let overtaken =
            overtaken.filter(|&((first, &at_most), (last, _))| taken >= at_most as usize && first.due < last.due);
        fitting.map(|((turn, _), _)| turn.order(true)).chain(overtaken.map(|(_, (last, _))| last.order(false)))
    }
}

impl Permits {
    /// Removing what is absent or adding what is present is harmless.
    pub fn apply(&mut self, version: &Version, change: &WorkChange) {
        for (work, is_new) in change.old.iter().map(|old| (old, false)).chain(change.new.iter().map(|new| (new, true)))
        {
            let WorkState::Permit(permit) = &work.state else { panic!("its work among the permits is none") };
            let key = (TaskKey::of(&version.workflow, work.step), permit.key.clone());
            let turns = &mut self.keys.entry(key.clone()).or_default().0[permit.stage as usize];
            if is_new {
                let limit = version.workflow[work.step.task].limit.as_ref();
                turns.insert(Turn::of(change.ticket, permit), limit.map_or(1, |limit| limit.at_most));
            } else {
                turns.remove(&Turn::of(change.ticket, permit));
            }
            self.review(key);
        }
    }

    fn review(&mut self, key: Key) {
        let Some(queue) = self.keys.get(&key) else { return };
        if queue.orders().next().is_some() {
            self.pending.insert(key);
        } else {
            self.pending.swap_remove(&key);
            if queue.0.iter().all(BTreeMap::is_empty) {
                self.keys.remove(&key);
            }
        }
    }

    pub fn forget(&mut self, tickets: &FxHashSet<TicketId>) {
        let mut changed = Vec::new();
        for (key, KeyQueue(stages)) in &mut self.keys {
            let removed =
                stages.iter_mut().flat_map(|turns| turns.extract_if(.., |turn, _| tickets.contains(&turn.ticket)));
            changed.extend((removed.count() > 0).then(|| key.clone()));
        }
        changed.into_iter().for_each(|key| self.review(key));
    }

    pub fn has_orders(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Up to `most` orders, a share from each key. They count on nothing but the permits as they stand now.
    pub fn orders(&mut self, most: usize) -> Vec<Vec<PermitOrder>> {
        let (count, share) = (self.pending.len().min(most), most.div_ceil(self.pending.len().max(1)));
        // These keys go to the back, so that all get their turns.
        let keys: Vec<_> = self.pending.drain(..count).collect();
        let orders = keys.iter().map(|key| self.keys[key].orders().take(share).collect()).collect();
        self.pending.extend(keys);
        orders
    }

    /// How many times the runs ahead of a permit that waits have to be replaced before it is granted.
    pub fn turns_ahead(&self, version: &Version, step: Step, ticket: TicketId, permit: &PermitWork) -> Option<f64> {
        let queue = self.keys.get(&(TaskKey::of(&version.workflow, step), permit.key.clone()))?;
        let (waiting, turn) = (queue.stage(PermitStage::Waiting), Turn::of(ticket, permit));
        let mut ahead = waiting.range(..turn).take(MAX_COUNTED).count() as f64;
        if let Some((first, last)) =
            waiting.keys().next().zip(waiting.keys().next_back()).filter(|_| ahead >= MAX_COUNTED as f64)
        {
            let part = if last.due > turn.due {
                (turn.due - first.due).secs_f64() / (last.due - first.due).secs_f64()
            } else {
                1.0
            };
            ahead = ahead.max(part * waiting.len() as f64);
        }
        let taken = queue.stage(PermitStage::Granted).len() + queue.stage(PermitStage::Held).len();
        let at_most = version.workflow[step.task].limit.as_ref()?.at_most;
        Some(((ahead + taken as f64) / f64::from(at_most)).floor())
    }
}
