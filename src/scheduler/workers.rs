//! The workers of one pool: what each holds, which of them wait for a task, and how many slots they add up to.
//!
//! Nobody registers a worker. Its slots count while it has a claim open, and for a while after its last claim or
//! attempt has ended. After that it counts only for the attempts that it holds, which is all that is stored of it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::audience::{Audience, Takers};
use super::tuning::WORKER_LINGERS;
use crate::ticket::{ClaimId, ClaimTerms, WorkerName};
use crate::value::{Span, TicketId, Time, VersionId, Workflows};

/// Past this many, a worker counts no longer than its claims and attempts do.
const MAX_LINGERING: usize = 65_536;

/// A migration enters an attempt under its new version before or after it leaves the old one.
pub type AttemptKey = (TicketId, u32, VersionId);

#[derive(Default)]
pub struct Workers {
    /// The size of the team, as an admin has given it.
    pub staffed: u32,
    all: BTreeMap<WorkerName, Worker>,
    /// Those with an open claim and a free slot, and a key that is not limited. They are by their newest claim, so the
    /// one that has waited longest is first.
    waiting: BTreeMap<ClaimId, WorkerName>,
    /// All with an open claim and a free slot, by [`own_group`]. Those with a limited key are also in their tenant's group.
    groups: BTreeMap<(Audience, Option<Workflows>, ClaimId), WorkerName>,
    /// When to see whether each lingering worker has gone.
    lingering: BTreeSet<(Time, WorkerName)>,
    slots: u64,
    free: u64,
}

#[derive(Default)]
pub struct Worker {
    /// As its last claim gave them.
    slots: u32,
    pub attempts: BTreeSet<AttemptKey>,
    /// Each with its lease and the workflows of its key. Tasks go to the newest, whose connection is the likeliest to be alive.
    claims: BTreeMap<ClaimId, (Option<Span>, Option<Workflows>)>,
    lingers_until: Option<Time>,
}

impl Worker {
    pub fn slots(&self) -> u32 {
        self.slots.max(self.held())
    }

    pub fn held(&self) -> u32 {
        self.attempts.len() as u32
    }

    /// The slots that can be filled now.
    pub fn free(&self) -> u32 {
        if self.claims.is_empty() { 0 } else { self.slots() - self.held() }
    }

    /// The claim that its next task goes to, if it has a free slot.
    pub fn claim(&self) -> Option<ClaimTerms> {
        self.claims.last_key_value().filter(|_| self.free() > 0).map(|(&id, &(lease, _))| ClaimTerms { id, lease })
    }

    fn waits_with(&self) -> Option<(ClaimId, Option<Workflows>)> {
        self.claim().map(|claim| (claim.id, self.claims[&claim.id].1.clone()))
    }
}

/// The workers of its key, who also take what is reserved for them.
pub fn own_group(worker: &WorkerName) -> Audience {
    Takers::Assignee(worker.key().into()).for_tenant(worker.tenant())
}

impl Workers {
    /// The slots of those that are around.
    pub fn slots(&self) -> u64 {
        self.slots
    }

    /// The slots to plan with.
    pub fn capacity(&self) -> u64 {
        self.slots.max(self.staffed.into())
    }

    pub fn free(&self) -> u64 {
        self.free
    }

    pub fn get(&self, name: &WorkerName) -> Option<&Worker> {
        self.all.get(name)
    }

    /// By name.
    pub fn starting_at(&self, first: &str) -> impl Iterator<Item = (&WorkerName, &Worker)> + use<'_> {
        self.all.range((Included(WorkerName(first.into())), Unbounded))
    }

    pub fn of_person<'a>(&'a self, person: &'a str) -> impl Iterator<Item = (&'a WorkerName, &'a Worker)> {
        let named = self.starting_at(&format!("{person}/")).take_while(move |(name, _)| name.person() == person);
        self.all.get_key_value(&WorkerName(person.into())).into_iter().chain(named)
    }

    /// Those whose key is not limited and who can take a task now, the one that has waited longest first.
    pub fn waiting(&self) -> impl Iterator<Item = (&WorkerName, &Worker)> {
        self.waiting.values().map(|name| (name, &self.all[name]))
    }

    /// The next set of workflows to which some waiting workers of a group are limited. `Some(None)` stands for all.
    pub fn next_limit(&self, group: &Audience, after: Option<Option<Workflows>>) -> Option<Option<Workflows>> {
        let start = match after {
            Some(after) => Excluded((group.clone(), after, ClaimId(u64::MAX))),
            None => Included((group.clone(), None, ClaimId(0))),
        };
        let ((next, workflows, _), _) = self.groups.range((start, Unbounded)).next()?;
        (next == group).then(|| workflows.clone())
    }

    pub fn waiting_in(
        &self,
        group: &Audience,
        workflows: &Option<Workflows>,
    ) -> impl Iterator<Item = (&WorkerName, &Worker)> + use<'_> {
        let [first, last] = [0, u64::MAX].map(|id| (group.clone(), workflows.clone(), ClaimId(id)));
        self.groups.range(first..=last).map(|(_, name)| (name, &self.all[name]))
    }

    pub fn open_claim(&mut self, name: &WorkerName, slots: u32, terms: ClaimTerms, workflows: Option<Workflows>) {
        self.edit(name, None, |worker| {
            worker.slots = slots;
            worker.claims.insert(terms.id, (terms.lease, workflows));
        });
    }

    pub fn close_claim(&mut self, name: &WorkerName, claim: ClaimId, now: Time) {
        self.edit(name, Some(now), |worker| _ = worker.claims.remove(&claim));
    }

    pub fn open_attempt(&mut self, name: &WorkerName, attempt: AttemptKey) {
        self.edit(name, None, |worker| _ = worker.attempts.insert(attempt));
    }

    pub fn close_attempt(&mut self, name: &WorkerName, attempt: AttemptKey, now: Time) {
        self.edit(name, Some(now), |worker| {
            // It is likely to ask for the next one, even if what it last asked for has been forgotten.
            if worker.claims.is_empty() {
                worker.slots = worker.slots();
            }
            worker.attempts.remove(&attempt);
        });
    }

    /// When [`Self::forget_gone`] next has something to do.
    pub fn next_gone(&self) -> Option<Time> {
        self.lingering.first().map(|(at, _)| *at)
    }

    pub fn forget_gone(&mut self, now: Time) {
        while let Some((_, name)) = self.next_gone().filter(|&at| at <= now).and_then(|_| self.lingering.pop_first()) {
            match self.all[&name].lingers_until.filter(|&until| until > now) {
                Some(until) => _ = self.lingering.insert((until, name)),
                None => self.edit(&name, None, |worker| worker.lingers_until = None),
            }
        }
    }

    /// Keeps the indexes and the sums true. A worker that was `active_at` some time lingers from then.
    fn edit(&mut self, name: &WorkerName, active_at: Option<Time>, edit: impl FnOnce(&mut Worker)) {
        let worker = self.all.entry(name.clone()).or_default();
        let (slots, free, claim) = (worker.slots(), worker.free(), worker.waits_with());
        edit(worker);
        if let Some(at) = active_at.filter(|_| self.lingering.len() < MAX_LINGERING) {
            // At round times, so that many workers cost few wakes.
            let until = (at + WORKER_LINGERS).rounded_down(WORKER_LINGERS.times(0.1));
            if worker.lingers_until.replace(until).is_none() {
                self.lingering.insert((until, name.clone()));
            }
        }
        let is_around = !worker.claims.is_empty() || worker.lingers_until.is_some();
        if !is_around {
            worker.slots = 0;
        }
        self.slots = self.slots - u64::from(slots) + u64::from(worker.slots());
        self.free = self.free - u64::from(free) + u64::from(worker.free());
        let new_claim = worker.waits_with();
        if !is_around && worker.attempts.is_empty() {
            self.all.remove(name);
        }
        if new_claim == claim {
            return;
        }
        let groups = |(id, workflows): (ClaimId, Option<Workflows>)| {
            let is_limited = name.tenant().is_some() || workflows.is_some();
            let shared = is_limited.then(|| Takers::Workers.for_tenant(name.tenant()));
            (is_limited, shared.into_iter().chain([own_group(name)]).map(move |group| (group, workflows.clone(), id)))
        };
        if let Some(old @ (id, _)) = claim {
            self.waiting.remove(&id);
            groups(old).1.for_each(|key| _ = self.groups.remove(&key));
        }
        if let Some(new @ (id, _)) = new_claim {
            let (is_limited, keys) = groups(new);
            self.waiting.extend((!is_limited).then(|| (id, name.clone())));
            self.groups.extend(keys.map(|key| (key, name.clone())));
        }
    }
}
