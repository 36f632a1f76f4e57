//! A claim from its request to its answer, and what becomes of its tasks when something fails in between.

use super::cluster::{Cluster, ROOMY};
use super::workers::open_attempts;
use crate::round::{Claim, ClaimAnswer, Pick};
use crate::ticket::{Callback, ClaimId, Dispatch, Refusal, Status};
use crate::value::{AttemptId, Json, Span, TicketId};
use crate::workflow::{Definition, Format};

const DESK: &str = "{name: desk, tasks: [{id: a, manual: true}, {id: b, after: [a], manual: true}]}";
const MINUTE: Span = Span::from_secs(60);

fn desk(replicas: usize, tickets: usize) -> (Cluster, Vec<TicketId>) {
    let mut cluster = Cluster::new(&[Definition::parse(DESK.as_bytes(), Format::Yaml).unwrap()], replicas, ROOMY);
    cluster.quiesce();
    (0..tickets).for_each(|_| cluster.create(0, "desk", Json::null(), None));
    cluster.quiesce();
    let tickets = cluster.tickets_of("desk");
    (cluster, tickets)
}

impl Cluster {
    fn answer_to(&mut self, id: ClaimId) -> Option<ClaimAnswer> {
        self.quiesce();
        self.world().workers.answers.remove(&id)
    }

    fn ask(&mut self, claim: Claim, results: Vec<(AttemptId, Callback)>) -> ClaimAnswer {
        let id = self.claim(self.owner(), claim, results);
        self.answer_to(id).unwrap()
    }

    fn take(&mut self, worker: &str) -> Vec<Dispatch> {
        self.ask(self.terms("default", worker, Span::ZERO), Vec::new()).calls.unwrap().unwrap()
    }

    fn wait_for_task(&self, worker: &str) -> ClaimId {
        self.claim(self.owner(), self.terms("default", worker, MINUTE), Vec::new())
    }

    fn owner(&self) -> usize {
        let world = self.world();
        world.processes.iter().position(|process| process.id == world.store.owners["default"]).unwrap()
    }

    fn attempts_on_record(&self) -> usize {
        open_attempts(&self.world().store).count()
    }
}

fn tasks(calls: &[Dispatch]) -> Vec<(TicketId, &str)> {
    calls.iter().map(|call| (call.job.ticket.id, &*call.job.task)).collect()
}

fn done(call: &Dispatch) -> (AttemptId, Callback) {
    (call.job.attempt_id, Callback::Complete(Json::null()))
}

#[test]
fn a_claim_waits_for_a_task_or_for_its_time() {
    let (mut cluster, _) = desk(1, 0);
    let [first, second] = ["ada", "bob"].map(|worker| cluster.wait_for_task(worker));
    assert!(cluster.answer_to(first).is_none());
    cluster.create(0, "desk", Json::null(), None);
    assert_eq!(cluster.answer_to(first).unwrap().calls.unwrap().unwrap().len(), 1);
    assert!(cluster.answer_to(second).is_none());
    cluster.wait(MINUTE);
    assert!(cluster.answer_to(second).unwrap().calls.unwrap().unwrap().is_empty());
}

#[test]
fn a_result_frees_its_slot_for_its_own_successor_in_one_commit() {
    let (mut cluster, tickets) = desk(1, 3);
    let held = cluster.take("ada");
    assert_eq!(tasks(&held), [(tickets[0], "a"), (tickets[1], "a")]);
    assert!(cluster.take("ada").is_empty());

    let revision = |cluster: &Cluster| cluster.world().store.tickets[&tickets[0]].revision;
    let (before, stale) = (revision(&cluster), (AttemptId { serial: 99, ..held[1].job.attempt_id }, Callback::Release));
    let answer = cluster.ask(cluster.terms("default", "ada", MINUTE), vec![stale, done(&held[0])]);
    assert_eq!(answer.results, [Err(Refusal::AttemptReplaced), Ok(())]);
    assert_eq!(tasks(&answer.calls.unwrap().unwrap()), [(tickets[0], "b")]);
    assert_eq!(revision(&cluster), before + 1);
}

#[test]
fn a_pick_goes_out_of_turn_once() {
    let (mut cluster, tickets) = desk(1, 3);
    let mut pick = |worker, task: &str| {
        let pick = Some(Pick { ticket: tickets[2], task: Some(task.into()) });
        cluster.ask(Claim { pick, ..cluster.terms("default", worker, MINUTE) }, Vec::new()).calls.unwrap()
    };
    assert!(matches!(pick("ada", "b"), Err(Refusal::NotClaimable(_))));
    assert_eq!(tasks(&pick("ada", "a").unwrap()), [(tickets[2], "a")]);
    assert!(matches!(pick("bob", "a"), Err(Refusal::NotClaimable(_))));
}

#[test]
fn another_replica_commits_the_results_and_leaves_the_rest_to_the_owner() {
    let (mut cluster, tickets) = desk(2, 1);
    let held = cluster.take("ada");
    let id = cluster.claim(1 - cluster.owner(), cluster.terms("default", "ada", MINUTE), vec![done(&held[0])]);
    let answer = cluster.answer_to(id).unwrap();
    assert!(answer.results == [Ok(())] && answer.calls.is_none());
    assert_eq!(tasks(&cluster.take("bob")), [(tickets[0], "b")]);
}

#[test]
fn a_new_owner_knows_who_holds_what_and_the_old_one_sends_its_claims_on() {
    let (mut cluster, tickets) = desk(2, 3);
    cluster.take("ada");
    let (waiting, owner) = (cluster.wait_for_task("ada"), cluster.owner());
    cluster.quiesce();
    cluster.world().processes[owner].is_stopping = true;
    assert!(cluster.answer_to(waiting).unwrap().calls.is_none());
    cluster.wait(MINUTE);
    cluster.quiesce();
    assert!(cluster.take("ada").is_empty());
    assert_eq!(tasks(&cluster.take("bob")), [(tickets[2], "a")]);
}

/// Breaks a claim off after each number of steps in turn, so also in the middle of its commit.
fn at_every_step(fault: impl Fn(&mut Cluster), check: impl Fn(&mut Cluster, Option<ClaimAnswer>)) {
    for steps in 0..12 {
        let (mut cluster, _) = desk(1, 1);
        let id = cluster.wait_for_task("ada");
        (0..steps).for_each(|_| cluster.step(0));
        fault(&mut cluster);
        cluster.quiesce();
        cluster.wait(MINUTE);
        let answer = cluster.answer_to(id);
        check(&mut cluster, answer);
    }
}

fn is_with_its_worker_or_queued_again(cluster: &mut Cluster, answer: Option<ClaimAnswer>) {
    let delivered = answer.map_or(0, |answer| answer.calls.unwrap().unwrap().len());
    assert_eq!(cluster.attempts_on_record(), delivered);
    assert_eq!(cluster.take("bob").iter().map(|call| call.job.attempt).collect::<Vec<_>>(), vec![1; 1 - delivered]);
}

#[test]
fn a_worker_that_hangs_up_takes_nothing() {
    at_every_step(|cluster| cluster.hang_up(), is_with_its_worker_or_queued_again);
}

#[test]
fn what_was_claimed_in_a_commit_of_unknown_outcome_is_given_back() {
    at_every_step(|cluster| cluster.world().processes[0].is_cut_off = true, is_with_its_worker_or_queued_again);
}

#[test]
fn what_was_claimed_as_its_replica_died_is_on_record_for_its_worker() {
    at_every_step(
        |cluster| cluster.crash_and_restart(0),
        |cluster, _| {
            cluster.give_back_what_nobody_knows_of();
            cluster.quiesce();
            cluster.take("bob");
            for _ in ["a", "b"] {
                let held = std::mem::take(&mut cluster.world().workers.held);
                assert_eq!(held.len(), 1);
                cluster.ask(
                    cluster.terms("default", "bob", Span::ZERO),
                    vec![(held[0], Callback::Complete(Json::null()))],
                );
            }
            assert!(cluster.world().store.tickets.values().all(|row| row.header.status == Status::Completed));
        },
    );
}
