//! A pool's queue: its step queues, with their heads indexed so that the next entry is one look-up away.
//!
//! A step queue can be closed, or owed a slot, at a cost that does not depend on how many entries it holds.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Bound::{Excluded, Unbounded};

use rustc_hash::FxHashMap;

use super::step_queue::{Indexed, QueueKey, Rank, StepQueue, Tier};
use crate::value::{TicketId, Time};

/// Step queues change only through [`Queue::edit`] or before [`Queue::reindex`], which keep the index true.
#[derive(Default)]
pub struct Queue {
    pub steps: FxHashMap<QueueKey, StepQueue>,
    index: Index,
}

#[derive(Default)]
struct Index {
    heads: [BTreeSet<Rank>; 3],
    closed: BTreeSet<(Time, QueueKey)>,
    owed: BTreeSet<(Time, QueueKey)>,
    entries: usize,
    runs: u64,
}

impl Index {
    fn update(&mut self, queue: &mut StepQueue, now: Time) {
        let new = queue.to_index(now);
        let old = std::mem::replace(&mut queue.indexed, new);
        for tier in Tier::ALL.map(|tier| tier as usize) {
            replace(&mut self.heads[tier], old.heads[tier], new.heads[tier]);
        }
        let timer = |at: Option<Time>| at.map(|at| (at, queue.key));
        replace(&mut self.closed, timer(old.opens_at), timer(new.opens_at));
        replace(&mut self.owed, timer(old.owed_at), timer(new.owed_at));
        self.entries = self.entries - old.entries + new.entries;
        self.runs = self.runs - old.runs + new.runs;
    }
}

fn replace<T: Ord>(set: &mut BTreeSet<T>, old: Option<T>, new: Option<T>) {
    if old != new {
        old.map(|old| set.remove(&old));
        set.extend(new);
    }
}

impl Queue {
    pub fn entries(&self) -> usize {
        self.index.entries
    }

    pub fn runs(&self) -> u64 {
        self.index.runs
    }

    pub fn edit<R>(&mut self, key: QueueKey, now: Time, edit: impl FnOnce(&mut StepQueue) -> R) -> Option<R> {
        let queue = self.steps.get_mut(&key)?;
        let result = edit(queue);
        self.index.update(queue, now);
        Some(result)
    }

    /// Indexes whatever a rebalance has changed, and drops the step queues that have fallen out of use.
    pub fn reindex(&mut self, now: Time) {
        self.steps.values_mut().for_each(|queue| self.index.update(queue, now));
        self.steps.retain(|_, queue| queue.indexed != Indexed::default() || !queue.is_disused(now));
        self.steps.shrink_to(4 * self.steps.len());
    }

    pub fn head(&self, tier: Tier) -> Option<Rank> {
        self.index.heads[tier as usize].first().copied()
    }

    /// Whether the second step queue in order also has this ticket at its head.
    pub fn next_head_is_of(&self, tier: Tier, ticket: TicketId) -> bool {
        self.index.heads[tier as usize].iter().nth(1).is_some_and(|rank| rank.ticket == ticket)
    }

    /// The entries of a tier that may go out, in order. It merges the step queues only as far as it is read.
    pub fn in_order(&self, tier: Tier) -> impl Iterator<Item = Rank> {
        let mut heads = self.index.heads[tier as usize].iter().copied().peekable();
        let (mut followers, mut last) = (BinaryHeap::new(), None::<Rank>);
        std::iter::from_fn(move || {
            if let Some((rank, queue)) = last.map(|rank| (rank, &self.steps[&rank.queue()])) {
                let next = queue.tier(tier).range((Excluded(rank.position()), Unbounded)).next();
                followers.extend(next.map(|(&position, _)| Reverse(queue.rank(position))));
            }
            let head = heads.next_if(|head| followers.peek().is_none_or(|Reverse(follower)| head < follower));
            last = head.or_else(|| followers.pop().map(|Reverse(follower)| follower));
            last
        })
    }

    /// When an entry may go out, if any ever may.
    pub fn ready_at(&self, now: Time) -> Option<Time> {
        let has_head = self.index.heads.iter().any(|heads| !heads.is_empty());
        if has_head { Some(now) } else { self.index.closed.first().map(|&(at, _)| at) }
    }

    /// Lets the step queues whose `interval.min` has passed compete again.
    pub fn open_due(&mut self, now: Time) {
        while let Some(&(_, key)) = self.index.closed.first().filter(|(at, _)| *at <= now) {
            self.edit(key, now, |_| ());
        }
    }

    /// The step queues that will be owed a slot, each with the time, soonest first.
    pub fn owed(&self) -> impl Iterator<Item = (Time, &StepQueue)> {
        self.index.owed.iter().map(|(at, key)| (*at, &self.steps[key]))
    }
}
