//! A pool's queue: its step queues, with their heads indexed so that the next entry is one look-up away.
//!
//! A step queue can be closed, or owed a slot, at a cost that does not depend on how many entries it holds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Bound::{Excluded, Unbounded};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::audience::{Audience, AudienceId, Audiences};
use super::step_queue::{Indexed, QueueKey, Rank, StepQueue, Tier};
use crate::value::{Name, TicketId, Time};

/// Step queues change only through [`Queue::edit`] or before [`Queue::reindex`], which keep the index true.
#[derive(Default)]
pub struct Queue {
    pub steps: FxHashMap<QueueKey, StepQueue>,
    assignees: BTreeMap<Name, AudienceId>,
    assignees_so_far: u64,
    index: Index,
}

#[derive(Default)]
struct Index {
    audiences: FxHashMap<AudienceId, AudienceIndex>,
    closed: BTreeSet<(Time, QueueKey)>,
    /// Holds at least the assignees who have both an entry that may go out and a worker that waits.
    assignees_to_serve: BTreeSet<Name>,
    late_heads: usize,
    entries: usize,
    runs: u64,
}

#[derive(Default)]
struct AudienceIndex {
    heads: [BTreeSet<Rank>; 3],
    owed: BTreeSet<(Time, QueueKey)>,
    runs: u64,
}

impl Index {
    fn update(&mut self, queue: &mut StepQueue, now: Time) {
        let new = queue.to_index(now);
        let old = std::mem::replace(&mut queue.indexed, new);
        let audience = self.audiences.entry(queue.key.audience).or_default();
        for tier in Tier::ALL.map(|tier| tier as usize) {
            replace(&mut audience.heads[tier], old.heads[tier], new.heads[tier]);
        }
        let timer = |at: Option<Time>| at.map(|at| (at, queue.key));
        replace(&mut self.closed, timer(old.opens_at), timer(new.opens_at));
        replace(&mut audience.owed, timer(old.owed_at), timer(new.owed_at));
        if let Some(assignee) = queue.audience.assignee().filter(|_| old.heads != new.heads) {
            self.assignees_to_serve.insert(assignee.clone());
        }
        let late_heads = |indexed: Indexed| usize::from(indexed.heads[Tier::Late as usize].is_some());
        self.late_heads = self.late_heads - late_heads(old) + late_heads(new);
        self.entries = self.entries - old.entries + new.entries;
        self.runs = self.runs - old.runs + new.runs;
        audience.runs = audience.runs - old.runs + new.runs;
    }
}

fn replace<T: Ord>(set: &mut BTreeSet<T>, old: Option<T>, new: Option<T>) {
    if old != new {
        old.map(|old| set.remove(&old));
        set.extend(new);
    }
}

/// The items of a few sets, in order.
fn merged<'a, T: Copy + Ord + 'a>(sets: impl Iterator<Item = &'a BTreeSet<T>>) -> impl Iterator<Item = T> {
    let mut sets: SmallVec<[_; 3]> = sets.map(|set| set.iter().copied().peekable()).collect();
    std::iter::from_fn(move || {
        let firsts = sets.iter_mut().filter_map(|set| Some((*set.peek()?, set)));
        firsts.min_by_key(|(first, _)| *first)?.1.next()
    })
}

impl Queue {
    pub fn entries(&self) -> usize {
        self.index.entries
    }

    pub fn runs(&self) -> u64 {
        self.index.runs
    }

    pub fn runs_for(&self, audiences: Audiences) -> u64 {
        self.indexes(audiences).map(|index| index.runs).sum()
    }

    /// None for an assignee who has no step queue.
    pub fn id_of(&self, audience: &Audience) -> Option<AudienceId> {
        match audience {
            Audience::Anyone => Some(AudienceId::ANYONE),
            Audience::Workers => Some(AudienceId::WORKERS),
            Audience::Assignee(name) => self.assignees.get(name).copied(),
        }
    }

    /// Its id, which is new if it had none.
    pub fn admit(&mut self, audience: &Audience) -> AudienceId {
        self.id_of(audience).unwrap_or_else(|| {
            self.assignees_so_far += 1;
            let id = AudienceId(AudienceId::WORKERS.0 + self.assignees_so_far);
            self.assignees.extend(audience.assignee().map(|name| (name.clone(), id)));
            id
        })
    }

    /// The audience of an assignee who has an entry that may go out.
    pub fn reserved_for(&self, assignee: &str) -> Option<AudienceId> {
        self.assignees.get(assignee).copied().filter(|&id| self.has_head(&[id]))
    }

    /// Notes that a worker of this key may have come to wait.
    pub fn serve_if_reserved(&mut self, key: &str) {
        self.index.assignees_to_serve.extend(self.assignees.get_key_value(key).map(|(name, _)| name.clone()));
    }

    pub fn has_assignees_to_serve(&self) -> bool {
        !self.index.assignees_to_serve.is_empty()
    }

    pub fn take_assignees_to_serve(&mut self) -> BTreeSet<Name> {
        std::mem::take(&mut self.index.assignees_to_serve)
    }

    /// Replaces those that have been noted since they were taken.
    pub fn set_assignees_to_serve(&mut self, assignees: BTreeSet<Name>) {
        self.index.assignees_to_serve = assignees;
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
        if !self.assignees.is_empty() {
            let in_use: FxHashSet<_> = self.steps.keys().map(|key| key.audience).collect();
            self.assignees.retain(|_, id| in_use.contains(id));
            self.index.audiences.retain(|id, _| in_use.contains(id));
        }
    }

    fn indexes<'a>(&'a self, audiences: Audiences<'a>) -> impl Iterator<Item = &'a AudienceIndex> {
        audiences.iter().filter_map(|id| self.index.audiences.get(id))
    }

    fn heads<'a>(&'a self, audiences: Audiences<'a>, tier: Tier) -> impl Iterator<Item = Rank> {
        merged(self.indexes(audiences).map(move |index| &index.heads[tier as usize]))
    }

    pub fn head(&self, audiences: Audiences, tier: Tier) -> Option<Rank> {
        self.indexes(audiences).filter_map(|index| index.heads[tier as usize].first().copied()).min()
    }

    /// Whether an entry may go out now.
    pub fn has_head(&self, audiences: Audiences) -> bool {
        self.indexes(audiences).flat_map(|index| &index.heads).any(|heads| !heads.is_empty())
    }

    /// For any audience.
    pub fn has_late_head(&self) -> bool {
        self.index.late_heads > 0
    }

    /// Whether the second step queue in order also has this ticket at its head.
    pub fn next_head_is_of(&self, audiences: Audiences, tier: Tier, ticket: TicketId) -> bool {
        self.heads(audiences, tier).nth(1).is_some_and(|rank| rank.ticket == ticket)
    }

    /// The entries of a tier that may go out, in order. It merges the step queues only as far as it is read.
    pub fn in_order<'a>(&'a self, audiences: Audiences<'a>, tier: Tier) -> impl Iterator<Item = Rank> {
        self.starting_at(self.heads(audiences, tier), tier)
    }

    /// The same from `heads`, which are in order and name one entry each of different step queues.
    pub fn starting_at(&self, heads: impl Iterator<Item = Rank>, tier: Tier) -> impl Iterator<Item = Rank> {
        let mut heads = heads.peekable();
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

    /// When an entry may go out, if any ever may. The one that opens then may be for another audience.
    pub fn ready_at(&self, audiences: Audiences, now: Time) -> Option<Time> {
        if self.has_head(audiences) { Some(now) } else { self.index.closed.first().map(|&(at, _)| at) }
    }

    /// Lets the step queues whose `interval.min` has passed compete again.
    pub fn open_due(&mut self, now: Time) {
        while let Some(&(_, key)) = self.index.closed.first().filter(|(at, _)| *at <= now) {
            self.edit(key, now, |_| ());
        }
    }

    /// The step queues that will be owed a slot, each with the time, soonest first.
    pub fn owed<'a>(&'a self, audiences: Audiences<'a>) -> impl Iterator<Item = (Time, &'a StepQueue)> {
        merged(self.indexes(audiences).map(|index| &index.owed)).map(|(at, key)| (at, &self.steps[&key]))
    }
}
