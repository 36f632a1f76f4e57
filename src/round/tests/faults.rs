//! One seed drives the workload and the faults. Safety is checked at every step, and then convergence.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::cluster::{Cluster, POOLS, SLOTS};
use crate::round::Command;
use crate::ticket::{Action, Callback, Dispatch, Happening, Migration, Outlook, Reply, Status, TaskStatus};
use crate::value::{AttemptId, Json, Span, TicketId, VersionId};
use crate::workflow::definition::TaskDefinition;
use crate::workflow::{Definition, Format, arbitrary};

const PARENT: &str = "{name: parent, tasks: [{id: first, undo: {task: undo-first}},
    {id: children, after: [first], for_each: '[1, 2]', call: {workflow: arbitrary}, input: {items: '[item]'}}]}";

struct Simulation {
    cluster: Cluster,
    rng: Rng,
    called_back: BTreeSet<AttemptId>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let first = arbitrary::definition(&mut rng);
        let mut second = first.clone();
        second.tasks.push(TaskDefinition { id: "new".into(), ..TaskDefinition::default() });
        rng.shuffle(&mut second.tasks);
        let definitions = [first, second, Definition::parse(PARENT.as_bytes(), Format::Yaml).unwrap()];
        let cache_bytes = rng.choice([20_000, 1 << 30]).unwrap();
        Self { cluster: Cluster::new(&definitions, rng.usize(1..=3), cache_bytes), rng, called_back: BTreeSet::new() }
    }

    fn any_replica(&mut self) -> usize {
        self.rng.usize(..self.cluster.replicas.len())
    }

    fn step(&mut self) {
        let (replica, pool) = (self.any_replica(), self.rng.choice(POOLS).unwrap());
        match self.rng.u8(..100) {
            0..55 => self.cluster.turn(replica),
            55..72 => self.answer(true),
            72..75 => self.call_back_out_of_turn(replica),
            75..78 => self.create(replica),
            78..84 => self.interfere(replica),
            84..88 => self.cluster.now = self.cluster.now + Span::from_millis(1 << self.rng.u8(..19)),
            88..96 => self.cluster.claim(replica, pool),
            96 => self.cluster.give_up(replica, pool),
            97 => self.cluster.lose_connection(replica, self.rng.bool()),
            98 if self.rng.bool() => self.cluster.fence(replica),
            _ => self.cluster.crash_and_restart(replica),
        }
    }

    fn create(&mut self, replica: usize) {
        let workflow = if self.rng.u8(..4) == 0 { "parent" } else { "arbitrary" };
        let number = self.rng.u64(..6);
        let (data, key) = (arbitrary::data(&mut Rng::with_seed(number)), (number < 3).then(|| number.to_string()));
        self.cluster.create(replica, workflow, data, key);
    }

    fn act(&mut self, replica: usize, ticket: TicketId, action: Action) {
        self.cluster.submit(replica, Command::Act { ticket, action, actor: "tester".into(), dry_run: false });
    }

    fn interfere(&mut self, replica: usize) {
        let Some(ticket) = self.rng.choice(self.cluster.store.tickets.keys().copied()) else { return };
        let target = self.cluster.store.versions[&VersionId(self.rng.i32(1..=2))].clone();
        let action = match self.rng.u8(..10) {
            0..3 if self.cluster.store.tickets[&ticket].head.workflow == target.workflow.name => {
                Action::Migrate(Migration::new(target, BTreeMap::new()).unwrap())
            }
            3 => Action::Pause { stop_clock: self.rng.bool() },
            4 => Action::Cancel,
            5 | 6 => Action::Retry,
            _ => Action::Resume,
        };
        self.act(replica, ticket, action);
    }

    /// Every output names the attempt that gave it.
    fn answer(&mut self, may_fail: bool) {
        if self.cluster.open.is_empty() {
            return;
        }
        let (sender, call) = self.cluster.open.swap_remove(self.rng.usize(..self.cluster.open.len()));
        let attempt = call.job.attempt_id;
        let failures = [
            Reply::Accepted,
            Reply::TimedOut,
            Reply::Unreachable { message: "connection refused".into() },
            Reply::Busy { retry_after: None },
        ];
        let failure = failures.get(self.rng.usize(..12)).filter(|_| may_fail).cloned();
        let reply = failure.unwrap_or(Reply::Succeeded(Json::of(&attempt)));
        if let Some(replica) = self.cluster.replicas.iter().position(|replica| replica.id == sender) {
            self.cluster.submit(replica, Command::Reply(attempt, reply));
        }
    }

    /// An engine reports on a recent attempt, which may be open, replaced or long over.
    fn call_back_out_of_turn(&mut self, replica: usize) {
        let recent = &self.cluster.sent[self.cluster.sent.len().saturating_sub(8)..];
        if let Some(attempt) = self.rng.choice(recent).map(|call| call.job.attempt_id) {
            self.called_back.insert(attempt);
            self.cluster.submit(replica, Command::Callback(attempt, Callback::Complete(Json::of(&attempt))));
        }
    }

    fn assert_safe(&mut self, known_calls: usize) {
        let Cluster { store, sent, answers, .. } = &mut self.cluster;
        for touched in answers.drain(..).flatten().flatten() {
            assert!(store.tickets.contains_key(&touched.ticket.id()), "acknowledged, but not stored");
        }
        for (position, call) in sent.iter().enumerate().skip(known_calls) {
            let attempt = call.job.attempt_id;
            assert!(store.work.keys().any(|(id, place)| (*id, place.0) == (attempt.ticket, attempt.serial as i32)));
            for earlier in sent[..position].iter().filter(|earlier| earlier.idempotency_key() == call.idempotency_key())
            {
                assert_ne!(earlier.job.attempt_id, attempt, "sent twice");
                assert_eq!(Json::of(&earlier.job.input), Json::of(&call.job.input), "one key, two inputs");
            }
        }
        for pool in POOLS {
            let calls = self.cluster.open.iter().filter(|(sender, _)| self.cluster.store.replicas.contains(sender));
            let busy =
                calls.filter(|(_, call)| *call.engine == *pool && !self.called_back.contains(&call.job.attempt_id));
            assert!(busy.count() <= SLOTS as usize, "more calls than slots on {pool}");
        }
    }

    /// With the faults over, every ticket comes to rest.
    fn converge(&mut self) {
        for index in 0..self.cluster.replicas.len() {
            if !self.cluster.store.replicas.contains(&self.cluster.replicas[index].id) {
                self.cluster.crash_and_restart(index);
            }
        }
        for _ in 0..2_000 {
            self.cluster.quiesce();
            POOLS.iter().for_each(|pool| self.cluster.claim(0, pool));
            let store = &self.cluster.store;
            let unfinished = store.tickets.iter().filter(|(_, row)| !row.head.status.is_finished());
            let unfinished: Vec<_> = unfinished.map(|(id, _)| store.ticket(*id)).collect();
            if unfinished.is_empty() && store.work.is_empty() && store.letters.is_empty() {
                return;
            }
            for ticket in unfinished {
                if ticket.status() == Status::Paused {
                    self.act(0, ticket.id(), Action::Resume);
                }
                for name in ticket.awaiting().cloned() {
                    self.act(0, ticket.id(), Action::Signal { name, body: Json::null(), idempotency_key: None });
                }
            }
            let idle = self.cluster.open.is_empty();
            self.cluster.now = self.cluster.now + Span::from_secs(if idle { 60 } else { 0 });
            while !self.cluster.open.is_empty() {
                self.answer(false);
            }
        }
        panic!("some ticket never finishes, with this work left: {:?}", self.cluster.store.work);
    }

    fn assert_one_result_each(&self) {
        let mut keys = BTreeSet::new();
        for (&id, row) in &self.cluster.store.tickets {
            assert!(row.head.key.as_ref().is_none_or(|key| keys.insert((&row.head.workflow, key))));
            let mut results = BTreeSet::new();
            for entry in row.history.iter().filter(|entry| entry.what == Happening::Succeeded) {
                assert!(results.insert((&entry.task, entry.item, entry.undo)), "two results: {entry:?}");
            }
            for (task, view) in self.cluster.store.ticket(id).view(&Outlook::default()).tasks {
                let output = view.output.filter(|_| view.status == TaskStatus::Succeeded);
                if let Some(counted) = output.and_then(|output| serde_json::from_str::<AttemptId>(output.text()).ok()) {
                    let of_task = |call: &&Dispatch| call.job.ticket.id == id && call.job.task == task;
                    let last = self.cluster.sent.iter().filter(of_task).map(|call| call.job.attempt_id).max();
                    assert_eq!(Some(counted), last, "the result of a replaced attempt counted for {task}");
                }
            }
        }
    }
}

#[test]
fn nothing_is_lost_and_one_result_counts_whatever_fails() {
    for seed in arbitrary::seeds(150) {
        let run = std::panic::catch_unwind(|| {
            let mut simulation = Simulation::new(seed);
            for _ in 0..400 {
                let known_calls = simulation.cluster.sent.len();
                simulation.step();
                simulation.assert_safe(known_calls);
            }
            simulation.converge();
            simulation.assert_one_result_each();
        });
        assert!(run.is_ok(), "seed {seed}");
    }
}
