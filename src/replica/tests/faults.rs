//! One seed drives the workload and the faults. Safety is checked at every step, and then convergence.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::cluster::{Cluster, POOLS, SLOTS, World};
use super::store::Damage;
use super::workers::{self, WORKERS};
use crate::replica::ReplicaSettings;
use crate::round::{Command, Pick};
use crate::ticket::{
    Action, Callback, Dispatch, HistoryEntry, HistoryKind, LiveStatus, Migration, Reply, Status, TaskStatus, WorkState,
};
use crate::value::{AttemptId, Json, Span, TicketId, VersionId};
use crate::workflow::definition::TaskDefinition;
use crate::workflow::{Definition, Format, arbitrary};

const PARENT: &str = "{name: parent, tasks: [{id: first, undo: {task: undo-first}},
    {id: children, after: [first], for_each: '[1, 2]', call: {workflow: arbitrary}, input: {items: '[item]'}}]}";

struct Simulation {
    cluster: Cluster,
    replicas: usize,
    has_workers: bool,
    rng: Rng,
    called_back: BTreeSet<AttemptId>,
    /// The tickets that have been damaged, or made to panic.
    victims: BTreeSet<TicketId>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut first = if rng.bool() { arbitrary::process(&mut rng) } else { arbitrary::definition(&mut rng) };
        let has_workers = seed % 2 == 1;
        if has_workers {
            workers::make_some_manual(&mut first, &mut rng);
        }
        let mut second = first.clone();
        second.tasks.push(TaskDefinition { id: "new".into(), ..TaskDefinition::default() });
        rng.shuffle(&mut second.tasks);
        let definitions = [first, second, Definition::parse(PARENT.as_bytes(), Format::Yaml).unwrap()];
        let (cache_bytes, max_backlog) = (rng.choice([5_000, 1 << 30]).unwrap(), rng.choice([2, 99, 99]).unwrap());
        let replicas = rng.usize(1..=3);
        let cluster =
            Cluster::new(&definitions, replicas, ReplicaSettings { is_sole: false, max_backlog, cache_bytes });
        cluster.world().slowness = Span::from_millis(rng.choice([0, 0, 6]).unwrap());
        Self { cluster, replicas, has_workers, rng, called_back: BTreeSet::new(), victims: BTreeSet::new() }
    }

    fn step(&mut self) {
        let replica = self.rng.usize(..self.replicas);
        match self.rng.u16(..1000) {
            0..40 if self.has_workers => self.claim(replica),
            40..55 if self.has_workers => self.act_as_worker(replica),
            55..63 if self.has_workers => self.act_as_lead(replica),
            0..820 => self.cluster.step(replica),
            820..900 => self.answer(true),
            900..912 => self.call_back_out_of_turn(replica),
            912..928 => self.create(replica),
            928..955 => self.interfere(replica),
            955..987 => self.cluster.wait(Span::from_millis(1 << self.rng.u8(..19))),
            987..991 => self.damage(replica),
            991..994 => self.cluster.world().processes[replica].is_cut_off = true,
            994..996 => self.cluster.world().processes[replica].is_stopping = true,
            996..998 => {
                // Taken for dead. It runs on, but none of its commits will hold.
                let mut world = self.cluster.world();
                let id = world.processes[replica].id;
                world.store.remove_replica(id);
            }
            _ => self.cluster.crash_and_restart(replica),
        }
    }

    fn create(&mut self, replica: usize) {
        let workflow = if self.rng.u8(..4) == 0 { "parent" } else { "arbitrary" };
        let number = self.rng.u64(..6);
        let (data, key) = (arbitrary::data(&mut Rng::with_seed(number)), (number < 3).then(|| number.to_string()));
        self.cluster.create(replica, workflow, data, key);
    }

    fn any_ticket(&mut self) -> Option<TicketId> {
        self.rng.choice(self.cluster.world().store.tickets.keys().copied())
    }

    fn interfere(&mut self, replica: usize) {
        let Some(ticket) = self.any_ticket() else { return };
        let target = self.cluster.world().store.versions[&VersionId(self.rng.i32(1..=2))].clone();
        let action = match self.rng.u8(..10) {
            0..3 if self.cluster.world().store.tickets[&ticket].header.workflow == target.workflow.name => {
                Action::Migrate(Migration::new(target, BTreeMap::new()).unwrap())
            }
            3 => Action::Pause { stop_clock: self.rng.bool() },
            4 => Action::Cancel,
            5 | 6 => Action::Retry,
            7 => Action::Rewind { task: self.rng.choice(&target.workflow.tasks).unwrap().id.clone() },
            _ => Action::Resume,
        };
        self.cluster.act(replica, ticket, action);
    }

    /// It may bring results, wait, have a lease, or ask for one ticket.
    fn claim(&mut self, replica: usize) {
        let (pool, worker) = (self.rng.choice(POOLS).unwrap(), self.rng.choice(WORKERS).unwrap());
        let mut claim = self.cluster.terms(pool, worker, Span::from_secs(self.rng.choice([0, 1, 600]).unwrap()));
        claim.lease = self.rng.bool().then_some(Span::from_secs(30));
        claim.pick = self.any_ticket().filter(|_| self.rng.u8(..5) == 0).map(|ticket| Pick { ticket, task: None });
        let results = (0..self.rng.u8(..3)).filter_map(|_| self.result_of_worker(true)).collect();
        self.cluster.claim(replica, claim, results);
    }

    fn result_of_worker(&mut self, may_fail: bool) -> Option<(AttemptId, Callback)> {
        let position = self.rng.choice(0..self.cluster.world().workers.held.len())?;
        let attempt = self.cluster.world().workers.held.swap_remove(position);
        let failures = [Callback::Release, Callback::Fail { error: "broke".into(), retry: true }];
        let failure = failures.get(self.rng.usize(..8)).filter(|_| may_fail).cloned();
        Some((attempt, failure.unwrap_or_else(|| Callback::Complete(self.output(attempt)))))
    }

    /// It calls back, hangs up on its latest claim, or dies with what it holds.
    fn act_as_worker(&mut self, replica: usize) {
        match self.rng.u8(..5) {
            0 => self.cluster.world().workers.held.clear(),
            1 | 2 => self.cluster.hang_up(),
            _ => self.finish_as_worker(replica, true),
        }
    }

    fn finish_as_worker(&mut self, replica: usize, may_fail: bool) {
        if let Some((attempt, callback)) = self.result_of_worker(may_fail) {
            self.cluster.submit(replica, Command::Callback(attempt, callback));
        }
    }

    /// Releases or reassigns a task that waits or runs.
    fn act_as_lead(&mut self, replica: usize) {
        let world = self.cluster.world();
        let Some((&(ticket, _), work)) = self.rng.choice(&world.store.work) else { return };
        let task = world.store.versions[&work.version].workflow[work.step.task].id.clone();
        drop(world);
        let action = match self.rng.usize(..4) {
            3 => Action::Release { task },
            index => Action::Assign { task, assignee: WORKERS.get(index).map(|&name| name.into()) },
        };
        self.cluster.act(replica, ticket, action);
    }

    fn damage(&mut self, replica: usize) {
        let Some(ticket) = self.any_ticket() else { return };
        self.victims.insert(ticket);
        let kinds = [Damage::Journal, Damage::Blobs, Damage::Work, Damage::Messages, Damage::Unstorable];
        match kinds.get(self.rng.usize(..7)) {
            Some(&damage) => drop(self.cluster.world().store.damage.insert(ticket, damage)),
            None => self.cluster.world().processes[replica].fail_point = Some(ticket),
        }
    }

    /// Every output names the attempt that gave it. Some are large enough to be blobs.
    fn output(&mut self, attempt: AttemptId) -> Json {
        Json::of(&(attempt, "x".repeat(if self.rng.u8(..6) == 0 { 17_000 } else { 0 })))
    }

    fn answer(&mut self, may_fail: bool) {
        let Some(position) = self.rng.choice(0..self.cluster.world().open.len()) else { return };
        let (sender, call) = self.cluster.world().open.swap_remove(position);
        let attempt = call.job.attempt_id;
        let unreachable = Reply::Unreachable { message: "refused".into() };
        let failures = [Reply::Accepted, Reply::TimedOut, unreachable, Reply::Busy { retry_after: None }];
        let failure = failures.get(self.rng.usize(..12)).filter(|_| may_fail).cloned();
        let reply = failure.unwrap_or_else(|| Reply::Succeeded(self.output(attempt)));
        self.cluster.submit(sender, Command::Reply(attempt, reply));
    }

    /// An engine reports on a recent attempt, which may be open, replaced or long over.
    fn call_back_out_of_turn(&mut self, replica: usize) {
        let recent = self.rng.choice(self.cluster.world().sent.iter().rev().take(8).map(|call| call.job.attempt_id));
        let Some(attempt) = recent else { return };
        self.called_back.insert(attempt);
        let callback = if self.rng.bool() { Callback::Heartbeat } else { Callback::Complete(self.output(attempt)) };
        self.cluster.submit(replica, Command::Callback(attempt, callback));
    }

    fn assert_safe(&mut self, known_calls: usize) {
        let World { store, sent, answers, open, processes, workers, .. } = &mut *self.cluster.world();
        for touched in answers.drain(..).flatten().flatten() {
            assert!(
                store.tickets[&touched.id].revision >= touched.ticket.map_or(0, |ticket| ticket.revision()),
                "acknowledged, not stored"
            );
        }
        for (position, call) in sent.iter().enumerate().skip(known_calls) {
            for earlier in sent[..position].iter().filter(|earlier| earlier.idempotency_key() == call.idempotency_key())
            {
                assert_ne!(earlier.job.attempt_id, call.job.attempt_id, "sent twice");
                assert_eq!(Json::of(&earlier.job.input), Json::of(&call.job.input), "one key, two inputs");
            }
        }
        assert!(store.quarantine.keys().all(|ticket| self.victims.contains(ticket)), "{:?}", store.quarantine);
        // A call holds its slot for as long as its attempt is on record.
        let holds_slot = |call: &Dispatch| {
            let AttemptId { ticket, serial } = call.job.attempt_id;
            let is_on_record = store.work.keys().any(|(id, place)| (*id, place.0) == (ticket, serial as i32));
            is_on_record && !self.victims.contains(&ticket)
        };
        for pool in POOLS {
            let calls = open.iter().filter(|(sender, _)| store.replicas.contains_key(&processes[*sender].id));
            let busy = calls.filter(|(_, call)| *call.engine == *pool && holds_slot(call));
            assert!(busy.count() <= SLOTS as usize, "more calls than slots on {pool}");
        }
        workers::assert_within_their_rights(store, workers, &self.victims);
        let mut limited = BTreeMap::new();
        // An attempt that was taken from its holder stays on record for its slot, beside the run's next one.
        let was_taken = |entry: &HistoryEntry| entry.kind == HistoryKind::Released && entry.by == "tester";
        let counts = |ticket| !self.victims.contains(ticket) && !store.tickets[ticket].history.iter().any(was_taken);
        for (_, work) in store.work.iter().filter(|((ticket, _), _)| counts(ticket)) {
            let task = &store.versions[&work.version].workflow[work.step.task];
            if let (Some(limit), WorkState::Open(_), false) = (&task.limit, &work.state, work.step.undo) {
                let open = limited.entry(&task.id).and_modify(|open| *open += 1).or_insert(1);
                assert!(*open <= limit.at_most, "more runs of {} than its limit", task.id);
            }
        }
    }

    /// With the faults over, every ticket comes to rest, except those in the family of one that is quarantined.
    fn converge(&mut self) {
        self.cluster.world().slowness = Span::ZERO;
        for _ in 0..2_000 {
            self.cluster.quiesce();
            self.assert_safe(usize::MAX);
            let (mut actions, mut is_done) = (Vec::new(), true);
            let world = self.cluster.world();
            let root =
                |id: TicketId| world.store.tickets.get(&id).and_then(|row| row.header.parent).map_or(id, |it| it.root);
            let is_excused = |id| world.store.quarantine.keys().any(|&other| root(other) == root(id));
            is_done &= world.store.work.keys().all(|(id, _)| is_excused(*id));
            is_done &= world.store.messages.values().all(|(_, message)| is_excused(message.recipient));
            for (&id, _) in world.store.tickets.iter().filter(|(_, row)| !row.header.status.is_finished()) {
                let ticket = world.store.ticket(id);
                is_done &= is_excused(id);
                actions.extend((ticket.status() == Status::Paused).then_some((id, Action::Resume)));
                let signal =
                    |name| (id, Action::Signal { name, body: Json::null(), task: None, idempotency_key: None });
                actions.extend(ticket.awaiting().cloned().map(signal));
            }
            let is_idle = world.open.is_empty() && world.workers.held.is_empty();
            drop(world);
            if is_done {
                return;
            }
            actions.into_iter().for_each(|(ticket, action)| self.cluster.act(0, ticket, action));
            self.cluster.wait(Span::from_secs(if is_idle { 60 } else { 0 }));
            while !self.cluster.world().open.is_empty() {
                self.answer(false);
            }
            if self.has_workers {
                self.cluster.give_back_what_nobody_knows_of();
                while !self.cluster.world().workers.held.is_empty() {
                    self.finish_as_worker(0, false);
                }
                self.cluster.claim_everywhere();
            }
        }
        panic!("some ticket never finishes, with this work left: {:?}", self.cluster.world().store.work);
    }

    /// Once the damage is mended, `retry` brings every quarantined ticket back.
    fn mend(&mut self) {
        self.cluster.world().store.damage.clear();
        for _ in 0..10 {
            let quarantined: Vec<_> = self.cluster.world().store.quarantine.keys().copied().collect();
            if quarantined.is_empty() {
                return;
            }
            quarantined.into_iter().for_each(|ticket| self.cluster.act(0, ticket, Action::Retry));
            self.converge();
        }
        panic!("still in quarantine: {:?}", self.cluster.world().store.quarantine);
    }

    fn assert_one_result_each(&self) {
        let (World { store, sent, .. }, mut keys) = (&*self.cluster.world(), BTreeSet::new());
        for (&id, row) in &store.tickets {
            assert!(row.header.key.as_ref().is_none_or(|key| keys.insert((&row.header.workflow, key))));
            let mut results = BTreeSet::new();
            for entry in row.history.iter().filter(|entry| entry.kind == HistoryKind::Succeeded) {
                assert!(results.insert((&entry.task, entry.pass, entry.item, entry.undo)), "two results: {entry:?}");
            }
            for (task, view) in store.ticket(id).view(&LiveStatus::default()).tasks {
                let output = view.output.filter(|_| view.status == TaskStatus::Succeeded);
                let counted = output.and_then(|output| serde_json::from_str::<(AttemptId, String)>(output.text()).ok());
                if let Some((counted, _)) = counted {
                    let of_task = |call: &&Dispatch| call.job.ticket.id == id && call.job.task == task;
                    let last = sent.iter().filter(of_task).map(|call| call.job.attempt_id).max();
                    assert_eq!(Some(counted), last, "the result of a replaced attempt counted for {task}");
                }
            }
        }
    }
}

#[test]
fn nothing_is_lost_one_result_counts_and_damage_stays_with_its_ticket() {
    let (mut quarantines, mut claimed, mut failing_seeds) = (0, 0, Vec::new());
    for seed in arbitrary::seeds(100) {
        let run = std::panic::catch_unwind(|| {
            let mut simulation = Simulation::new(seed);
            for _ in 0..1_500 {
                let known_calls = simulation.cluster.world().sent.len();
                simulation.step();
                simulation.assert_safe(known_calls);
            }
            simulation.converge();
            simulation.mend();
            simulation.assert_one_result_each();
            let world = simulation.cluster.world();
            (world.quarantined.len(), world.sent.iter().filter(|call| call.claim.is_some()).count())
        });
        let met = run.inspect_err(|_| failing_seeds.push(seed)).unwrap_or_default();
        (quarantines, claimed) = (quarantines + met.0, claimed + met.1);
    }
    assert_eq!(failing_seeds, [0; 0]);
    assert!(quarantines > 0, "no damage was ever met");
    assert!(claimed > 0, "no task was ever claimed");
}
