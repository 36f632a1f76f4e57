//! Turns replicas through their rounds one half at a time, so that tests choose how they interleave.

use std::sync::Arc;

use super::store::Store;
use crate::round::{Answer, Catalog, Command, Core, Engine, Facts, Published, Round, Secret, Verdict};
use crate::ticket::{Caller, Dispatch, NewTicket, WorkState};
use crate::value::{Json, Name, ReplicaId, Span, TicketId, Time};
use crate::workflow::{Definition, arbitrary};

pub const POOLS: [&str; 2] = ["default", "other"];
pub const SLOTS: u32 = 2;

pub struct Cluster {
    pub now: Time,
    pub store: Store,
    pub replicas: Vec<Replica>,
    /// Every call that an engine got, in order.
    pub sent: Vec<Dispatch>,
    /// Calls that have yet to be answered, with their sender.
    pub open: Vec<(ReplicaId, Dispatch)>,
    pub answers: Vec<Answer>,
    catalog: Arc<Catalog>,
    cache_bytes: usize,
    last_replica: i32,
}

pub struct Replica {
    pub id: ReplicaId,
    pub core: Core<()>,
    pub round: Option<Round>,
}

impl Cluster {
    /// Definitions of one name become its versions, and the first is the default.
    pub fn new(definitions: &[Definition], replicas: usize, cache_bytes: usize) -> Self {
        let (mut store, mut catalog) = (Store::default(), Catalog::default());
        for (id, definition) in (1..).zip(definitions) {
            let blank = Published { default: 1, versions: Vec::new() };
            let versions = &mut catalog.workflows.entry(definition.name.as_str().into()).or_insert(blank).versions;
            let version = arbitrary::version(definition, id, versions.len() as u32 + 1).unwrap();
            versions.push(version.id);
            store.versions.insert(version.id, version);
        }
        for pool in POOLS.map(Name::from) {
            let (url, secret) = ("http://localhost".parse().unwrap(), Secret(String::new()));
            let (name, slots) = (pool.clone(), SLOTS);
            let engine =
                Engine { name, url, pool: pool.clone(), slots, secret, previous_secret: None, draining: false };
            catalog.engines.insert(pool, engine.into());
        }
        let mut cluster = Self {
            now: Time::from_micros(1_800_000_000_000_000),
            store,
            replicas: Vec::new(),
            sent: Vec::new(),
            open: Vec::new(),
            answers: Vec::new(),
            catalog: catalog.into(),
            cache_bytes,
            last_replica: 0,
        };
        cluster.replicas = (0..replicas).map(|_| cluster.join()).collect();
        POOLS.iter().zip((0..replicas).cycle()).for_each(|(pool, replica)| cluster.claim(replica, pool));
        cluster
    }

    fn join(&mut self) -> Replica {
        self.last_replica += 1;
        let id = ReplicaId(self.last_replica);
        let mut core = Core::new(id, self.cache_bytes, 1);
        core.set_catalog(self.catalog.clone(), self.now);
        self.store.replicas.insert(id);
        Replica { id, core, round: None }
    }

    /// Takes a replica for dead. It may run on, but none of its commits will hold.
    pub fn fence(&mut self, index: usize) {
        let id = self.replicas[index].id;
        self.store.replicas.remove(&id);
        self.store.owners.retain(|_, owner| *owner != id);
    }

    pub fn crash_and_restart(&mut self, index: usize) {
        self.fence(index);
        self.replicas[index] = self.join();
    }

    /// Does nothing in the middle of a round, or if the pool has an owner.
    pub fn claim(&mut self, index: usize, pool: &str) {
        let (Replica { id, core, round, .. }, store) = (&mut self.replicas[index], &mut self.store);
        if round.is_none() && store.replicas.contains(id) && !store.owners.contains_key(pool) {
            store.owners.insert(pool.into(), *id);
            store.inbox.retain(|notice| *notice.pool != *pool);
            core.adopt(pool.into(), None, self.now);
            for ((ticket, _), work) in store.work.iter().filter(|(_, work)| *work.pool == *pool) {
                core.scheduler.restore(&store.versions[&work.version], *ticket, work, self.now);
            }
        }
    }

    pub fn give_up(&mut self, index: usize, pool: &str) {
        let replica = &mut self.replicas[index];
        if replica.round.is_none() && self.store.owners.get(pool) == Some(&replica.id) {
            self.store.owners.remove(pool);
            replica.core.scheduler.release(pool);
        }
    }

    pub fn submit(&mut self, index: usize, command: Command) {
        let waiter = matches!(command, Command::Create { .. } | Command::Act { .. } | Command::Callback(..));
        self.replicas[index].core.submit(command, waiter.then_some(()));
    }

    pub fn create(&mut self, index: usize, workflow: &str, data: Json, key: Option<String>) {
        let request = NewTicket { workflow: workflow.into(), data: Some(data), key, ..NewTicket::default() };
        self.submit(index, Command::Create { requests: vec![request], caller: Caller::default() });
    }

    /// Decides a round, or commits the one that was decided.
    pub fn turn(&mut self, index: usize) {
        self.now = self.now + Span::from_micros(100);
        match self.replicas[index].round.take() {
            None => self.decide(index),
            Some(round) => {
                let verdict = self.store.commit(self.replicas[index].id, &round);
                self.settle(index, round, &verdict);
            }
        }
    }

    fn decide(&mut self, index: usize) {
        let (Replica { id, core, round }, store) = (&mut self.replicas[index], &mut self.store);
        // Every replica takes timers and letters here, which is harsher than the service's single leader.
        if !core.pending().any(|command| matches!(command, Command::Wake(_) | Command::Letter(..))) {
            let due = store.tickets.iter().filter(|(_, row)| row.wake_at.is_some_and(|at| at <= self.now));
            due.for_each(|(id, _)| core.submit(Command::Wake(*id), None));
            store.letters.iter().for_each(|(row, letter)| core.submit(Command::Letter(*row, letter.clone()), None));
        }
        core.resend(|_, sender| !store.replicas.contains(&sender));

        let needs = core.needs();
        let mut facts = Facts { versions: store.versions.clone().into_iter().collect(), ..Facts::default() };
        facts.keys.extend(needs.keys.into_iter().map(|slot| (slot.clone(), store.key_holder(&slot.0, &slot.1))));
        let wanted = needs.tickets.iter().map(|(id, _)| *id).chain(facts.keys.values().flatten().copied());
        for (id, after) in core.to_read(wanted) {
            match store.read(id, after) {
                Some(stored) => core.remember(stored),
                None => drop(facts.absent.insert(id)),
            }
        }
        for notice in store.inbox.extract_if(.., |notice| store.owners.get(&notice.pool) == Some(id)) {
            let work = notice.change.work().unwrap();
            core.hear(&store.versions[&work.version], &notice, self.now);
        }
        if POOLS.iter().all(|pool| core.scheduler.owns(pool) == (store.owners.get(*pool) == Some(id))) {
            let ours = store.work.values().filter(|work| core.scheduler.owns(&work.pool));
            let (queued, open): (Vec<_>, Vec<_>) = ours.partition(|work| matches!(work.state, WorkState::Queued(_)));
            let books = (core.scheduler.backlog(), core.scheduler.open_attempts().count());
            assert_eq!(books, (queued.len(), open.len()), "the books differ from the store");
        }
        *round = Some(core.decide(self.now, &facts));
    }

    fn settle(&mut self, index: usize, round: Round, verdict: &Verdict) {
        let replica = &mut self.replicas[index];
        let effects = replica.core.settle(round, verdict, self.now);
        self.answers.extend(effects.answers.into_iter().map(|((), answer)| answer));
        for dispatch in effects.writes.into_iter().flat_map(|write| write.delta.dispatches) {
            self.sent.push(dispatch.clone());
            self.open.push((replica.id, dispatch));
        }
    }

    /// The connection breaks during a commit, which may have gone through. Memory is then rebuilt.
    pub fn lose_connection(&mut self, index: usize, committed: bool) {
        let id = self.replicas[index].id;
        let Some(round) = self.replicas[index].round.take() else { return };
        if committed {
            self.store.commit(id, &round);
        }
        let core = &mut self.replicas[index].core;
        core.abandon(Some(round), self.now);
        core.reconnect(id, self.now);
        POOLS.iter().for_each(|pool| core.scheduler.release(pool));
        self.store.owners.retain(|_, owner| *owner != id);
    }

    /// Runs rounds on every replica until none has anything to do.
    pub fn quiesce(&mut self) {
        for _ in 0..1_000 {
            let mut wrote = false;
            for index in 0..self.replicas.len() {
                if self.replicas[index].round.is_none() {
                    self.turn(index);
                }
                wrote |= self.replicas[index].round.as_ref().is_some_and(|round| !round.is_empty());
                self.turn(index);
            }
            if !wrote && !self.replicas.iter().any(|replica| replica.core.is_busy()) {
                return;
            }
        }
        panic!("the rounds never end");
    }

    pub fn tickets_of(&self, workflow: &str) -> Vec<TicketId> {
        self.store.tickets.iter().filter(|(_, row)| *row.head.workflow == *workflow).map(|(id, _)| *id).collect()
    }
}
