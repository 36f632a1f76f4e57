//! A pool's queue: its step queues, with their heads indexed so that the next entry is one look-up away.
//!
//! A step queue can be closed, or owed a slot, at a cost that does not depend on how many entries it holds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Bound::{Excluded, Unbounded};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::audience::{Audience, AudienceId, Audiences, Takers};
use super::step_queue::{Indexed, QueueKey, Rank, StepQueue, Tier};
use super::workers::own_group;
use crate::ticket::WorkerName;
use crate::value::{Name, TicketId, Time};

/// Step queues change only through [`Queue::edit`] or before [`Queue::reindex`], which keep the index true.
#[derive(Default)]
pub struct Queue {
    pub steps: FxHashMap<QueueKey, StepQueue>,
    /// Of those with an assignee or a tenant.
    ids: BTreeMap<Audience, AudienceId>,
    ids_so_far: u64,
    index: Index,
}

#[derive(Default)]
struct Index {
    audiences: FxHashMap<AudienceId, AudienceIndex>,
    closed: BTreeSet<(Time, QueueKey)>,
    /// Holds at least the groups that have both an entry that may go out and a worker that waits.
    groups_to_serve: BTreeSet<Audience>,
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
        let timer = |at: Option<Time>| at.map(|at| (at, queue.key));
        for id in [queue.key.audience].into_iter().chain(queue.widened) {
            let audience = self.audiences.entry(id).or_default();
            for tier in Tier::ALL.map(|tier| tier as usize) {
                replace(&mut audience.heads[tier], old.heads[tier], new.heads[tier]);
            }
            replace(&mut audience.owed, timer(old.owed_at), timer(new.owed_at));
            audience.runs = audience.runs - old.runs + new.runs;
        }
        replace(&mut self.closed, timer(old.opens_at), timer(new.opens_at));
        if old.heads != new.heads {
            self.groups_to_serve.extend(queue.audience.groups());
        }
        let late_heads = |indexed: Indexed| usize::from(indexed.heads[Tier::Late as usize].is_some());
        self.late_heads = self.late_heads - late_heads(old) + late_heads(new);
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

    /// At most, if they are limited to some workflows.
    pub fn runs_for(&self, audiences: Audiences) -> u64 {
        self.indexes(audiences).map(|index| index.runs).sum()
    }

    /// None for one with an assignee or a tenant, and with no step queue.
    pub fn id_of(&self, audience: &Audience) -> Option<AudienceId> {
        match audience {
            Audience { takers: Takers::Anyone, tenant: None } => Some(AudienceId::ANYONE),
            Audience { takers: Takers::Workers, tenant: None } => Some(AudienceId::WORKERS),
            _ => self.ids.get(audience).copied(),
        }
    }

    /// Its id, which is new if it had none.
    pub fn admit(&mut self, audience: &Audience) -> AudienceId {
        self.id_of(audience).unwrap_or_else(|| {
            self.ids_so_far += 1;
            let id = AudienceId::new(self.ids_so_far, &audience.takers);
            self.ids.insert(audience.clone(), id);
            id
        })
    }

    /// What the workers of a group draw on.
    pub fn audiences<'a>(&self, group: &Audience, workflows: Option<&'a [Name]>) -> Audiences<'a> {
        let id = |takers: Takers| self.id_of(&takers.for_tenant(group.tenant.as_deref()));
        let own = group.takers.assignee().and_then(|_| self.id_of(group));
        Audiences { ids: [id(Takers::Anyone), id(Takers::Workers), own], workflows }
    }

    /// Whether an entry that is reserved for this worker may go out.
    pub fn has_reserved(&self, worker: &WorkerName, workflows: Option<&[Name]>) -> bool {
        !self.ids.is_empty()
            && self.has_head(Audiences { ids: [None, None, self.id_of(&own_group(worker))], workflows })
    }

    /// Notes that a worker may have come to wait.
    pub fn serve(&mut self, worker: &WorkerName) {
        let own = Some(own_group(worker)).filter(|own| self.ids.contains_key(own));
        self.index.groups_to_serve.extend(own.into_iter().chain([Takers::Workers.for_tenant(worker.tenant())]));
    }

    pub fn has_groups_to_serve(&self) -> bool {
        !self.index.groups_to_serve.is_empty()
    }

    pub fn take_groups_to_serve(&mut self) -> BTreeSet<Audience> {
        std::mem::take(&mut self.index.groups_to_serve)
    }

    pub fn serve_again(&mut self, groups: BTreeSet<Audience>) {
        self.index.groups_to_serve.extend(groups);
    }

    /// Replaces those that have been noted since they were taken.
    pub fn set_groups_to_serve(&mut self, groups: BTreeSet<Audience>) {
        self.index.groups_to_serve = groups;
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
        if !self.ids.is_empty() {
            let in_use = self.steps.values().flat_map(|queue| queue.widened.into_iter().chain([queue.key.audience]));
            let in_use: FxHashSet<_> = in_use.collect();
            self.ids.retain(|_, id| in_use.contains(id));
            self.index.audiences.retain(|id, _| in_use.contains(id));
        }
    }

    fn indexes(&self, audiences: Audiences) -> impl Iterator<Item = &AudienceIndex> + use<'_> {
        audiences.ids.into_iter().filter_map(|id| self.index.audiences.get(&id?))
    }

    fn is_for(&self, audiences: Audiences, key: QueueKey) -> bool {
        audiences.workflows.is_none_or(|names| names.binary_search(&self.steps[&key].task.workflow).is_ok())
    }

    fn heads<'a>(&'a self, audiences: Audiences<'a>, tier: Tier) -> impl Iterator<Item = Rank> {
        let heads = merged(self.indexes(audiences).map(move |index| &index.heads[tier as usize]));
        heads.filter(move |rank| self.is_for(audiences, rank.queue()))
    }

    pub fn head(&self, audiences: Audiences, tier: Tier) -> Option<Rank> {
        let is_for_them = |rank: &Rank| self.is_for(audiences, rank.queue());
        self.indexes(audiences).filter_map(|index| index.heads[tier as usize].iter().copied().find(is_for_them)).min()
    }

    /// Whether an entry may go out now.
    pub fn has_head(&self, audiences: Audiences) -> bool {
        self.indexes(audiences)
            .flat_map(|index| &index.heads)
            .flatten()
            .any(|rank| self.is_for(audiences, rank.queue()))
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
        if self.has_head(audiences) { Some(now) } else { self.next_opening() }
    }

    pub fn next_opening(&self) -> Option<Time> {
        self.index.closed.first().map(|&(at, _)| at)
    }

    /// Lets the step queues whose `interval.min` has passed compete again.
    pub fn open_due(&mut self, now: Time) {
        while let Some(&(_, key)) = self.index.closed.first().filter(|(at, _)| *at <= now) {
            self.edit(key, now, |_| ());
        }
    }

    /// The step queues that will be owed a slot, each with the time, soonest first.
    pub fn owed<'a>(&'a self, audiences: Audiences<'a>) -> impl Iterator<Item = (Time, &'a StepQueue)> {
        let owed = merged(self.indexes(audiences).map(|index| &index.owed));
        owed.filter(move |&(_, key)| self.is_for(audiences, key)).map(|(at, key)| (at, &self.steps[&key]))
    }
}
