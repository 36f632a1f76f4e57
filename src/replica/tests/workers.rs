//! The workers of a [`Cluster`]. Each claim goes to one replica, and none is passed on to the pool's owner.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::cluster::{Cluster, POOLS, SLOTS, World};
use super::store::Store;
use crate::replica::Replica;
use crate::round::{Claim, ClaimAnswer, Command};
use crate::scheduler::Claimer;
use crate::ticket::{Callback, ClaimId, Open, Work, WorkState, WorkerName};
use crate::value::{AttemptId, Span, TicketId, Time};
use crate::workflow::{Definition, Workflow};

pub const WORKERS: [&str; 2] = ["ada", "bob"];

#[derive(Default)]
pub struct Workers {
    /// The attempts that they have been told of, and have not reported.
    pub held: Vec<AttemptId>,
    pub answers: BTreeMap<ClaimId, ClaimAnswer>,
    /// The replica that each claim went to, by its id.
    asked: Vec<usize>,
}

pub enum Request {
    Claim(ClaimId, Claim, Vec<(AttemptId, Callback)>),
    HangUp(ClaimId),
}

impl Request {
    pub fn hand_to(self, replica: &mut Replica<()>, now: Time) {
        match self {
            Self::Claim(id, claim, results) => replica.claim(id, claim, results, now),
            Self::HangUp(id) => replica.machine.abandon_claim(id, now),
        }
    }
}

impl World {
    pub fn answer_claim(&mut self, id: ClaimId, answer: ClaimAnswer) {
        for call in answer.calls.iter().flatten().flatten() {
            assert!(self.store.tickets.contains_key(&call.job.ticket.id), "claimed, but not stored");
            self.workers.held.push(call.job.attempt_id);
            self.sent.push(call.clone());
        }
        assert!(self.workers.answers.insert(id, answer).is_none(), "a claim was answered twice");
    }
}

impl Cluster {
    pub fn terms(&self, pool: &str, worker: &str, wait: Span) -> Claim {
        let by =
            Claimer { pool: pool.into(), worker: WorkerName(worker.into()), slots: SLOTS, scope: Default::default() };
        Claim { by, lease: None, until: self.world().now + wait, pick: None }
    }

    pub fn claim(&self, replica: usize, claim: Claim, results: Vec<(AttemptId, Callback)>) -> ClaimId {
        let mut world = self.world();
        let id = ClaimId(world.workers.asked.len() as u64);
        world.workers.asked.push(replica);
        world.processes[replica].requests.push(Request::Claim(id, claim, results));
        id
    }

    /// The worker of the latest claim goes away.
    pub fn hang_up(&self) {
        let World { workers, processes, .. } = &mut *self.world();
        if let Some((id, &replica)) = workers.asked.iter().enumerate().next_back() {
            processes[replica].requests.push(Request::HangUp(ClaimId(id as u64)));
        }
    }

    /// Every worker asks the owner of every pool in which something waits.
    pub fn claim_everywhere(&self) {
        for pool in POOLS {
            let world = self.world();
            let waits = world.store.work.values().any(|work| work.pool == pool && work.state.queued().is_some());
            let owner = world.processes.iter().position(|process| world.store.owners.get(pool) == Some(&process.id));
            drop(world);
            if let Some(owner) = owner.filter(|_| waits) {
                WORKERS
                    .iter()
                    .for_each(|worker| _ = self.claim(owner, self.terms(pool, worker, Span::ZERO), Vec::new()));
            }
        }
    }

    /// What workers do with the list of their claims, after a lost answer or a restart.
    pub fn give_back_what_nobody_knows_of(&self) {
        let world = self.world();
        let on_record = open_attempts(&world.store).filter(|(.., open)| open.claimed);
        let on_record = on_record.map(|(ticket, _, open)| AttemptId { ticket, serial: open.serial });
        let unknown: Vec<_> = on_record.filter(|attempt| !world.workers.held.contains(attempt)).collect();
        drop(world);
        unknown.into_iter().for_each(|attempt| self.submit(0, Command::Callback(attempt, Callback::Release)));
    }
}

pub fn open_attempts(store: &Store) -> impl Iterator<Item = (TicketId, &Work, &Open)> {
    store.work.iter().filter_map(|(&(ticket, _), work)| match &work.state {
        WorkState::Open(open) => Some((ticket, work, open)),
        _ => None,
    })
}

/// No engine has a manual task, and no worker more than its slots. An attempt that it has reported is not counted:
/// the slot may be filled again by a commit that leaves the report out, to be repeated.
pub fn assert_within_their_rights(store: &Store, workers: &Workers, excused: &BTreeSet<TicketId>) {
    let mut held = BTreeMap::new();
    for (ticket, work, open) in open_attempts(store).filter(|(ticket, ..)| !excused.contains(ticket)) {
        if !open.claimed {
            assert!(!work.step.is_manual(&store.versions[&work.version].workflow), "an engine has {work:?}");
        } else if workers.held.contains(&AttemptId { ticket, serial: open.serial }) {
            let count = held.entry((&work.pool, &open.engine)).and_modify(|count| *count += 1).or_insert(1);
            assert!(*count <= SLOTS, "{} holds more than its slots", open.engine);
        }
    }
}

pub fn make_some_manual(definition: &mut Definition, rng: &mut Rng) {
    for index in 0..definition.tasks.len() {
        let mut changed = definition.clone();
        changed.tasks[index].manual = Some(true);
        changed.tasks[index].assignee = rng.bool().then(|| format!("'{}'", WORKERS[index % WORKERS.len()]));
        if rng.bool() && Workflow::compile(&changed).is_ok() {
            *definition = changed;
        }
    }
}
