//! What one costly, large or bad ticket may do to another.

use super::cluster::{Cluster, ROOMY};
use super::store::Damage;
use crate::replica::ReplicaSettings;
use crate::round::Command;
use crate::ticket::{Action, Callback, HistoryKind, Refusal, Reply, Status};
use crate::value::{Json, Span, TicketId};
use crate::workflow::{Definition, Format};

fn cluster(settings: ReplicaSettings, workflows: &[&str]) -> Cluster {
    let quick = "{name: quick, tasks: [{id: a, bypass_if: 'true'}]}";
    let parse = |yaml: &&str| Definition::parse(yaml.as_bytes(), Format::Yaml).unwrap();
    let mut cluster = Cluster::new(&workflows.iter().chain([&quick]).map(parse).collect::<Vec<_>>(), 1, settings);
    cluster.quiesce();
    cluster
}

impl Cluster {
    fn run(&mut self, workflow: &str, data: Json) -> TicketId {
        self.create(0, workflow, data, None);
        self.quiesce();
        *self.tickets_of(workflow).last().unwrap()
    }

    fn status(&self, ticket: TicketId) -> Status {
        self.world().store.tickets[&ticket].header.status
    }

    fn answer_all(&mut self, reply: &Reply) {
        let open = std::mem::take(&mut self.world().open);
        open.into_iter().for_each(|(_, call)| self.submit(0, Command::Reply(call.job.attempt_id, reply.clone())));
        self.quiesce();
    }

    fn last_refusal(&self) -> Option<Refusal> {
        self.world().answers.last().unwrap().clone().err()
    }
}

#[test]
fn a_costly_ticket_is_decided_in_pieces_between_which_others_run() {
    let task = |n| format!("{{id: t{n}, bypass_if: 'data.all(a, data.exists(b, a == b))'}}");
    let costly = format!("{{name: costly, tasks: [{}]}}", (0..30).map(task).collect::<Vec<_>>().join(","));
    let mut cluster = cluster(ROOMY, &[&costly]);
    cluster.create(0, "costly", Json::of(&(0..200).collect::<Vec<_>>()), None);
    while cluster.tickets_of("costly").is_empty() {
        cluster.step(0);
    }
    cluster.create(0, "quick", Json::null(), None);
    while cluster.tickets_of("quick").is_empty() {
        cluster.step(0);
    }
    let (costly, quick) = (cluster.tickets_of("costly")[0], cluster.tickets_of("quick")[0]);
    assert_eq!((cluster.status(costly), cluster.status(quick)), (Status::Running, Status::Completed));
    cluster.quiesce();
    assert_eq!(cluster.status(costly), Status::Completed);
}

#[test]
fn a_ticket_that_the_store_refuses_is_found_among_the_others_and_logged_once() {
    let mut cluster = cluster(ROOMY, &["{name: wait, tasks: [{id: a, signal: {name: go}}]}"]);
    let tickets: Vec<_> = (0..9).map(|_| cluster.run("wait", Json::null())).collect();
    let signal = || Action::Signal { name: "go".into(), body: Json::null(), task: None, idempotency_key: None };
    cluster.world().store.damage.insert(tickets[4], Damage::Unstorable);
    for _ in 0..2 {
        tickets.iter().for_each(|&ticket| cluster.act(0, ticket, signal()));
        cluster.quiesce();
    }
    let running: Vec<_> = tickets.iter().copied().filter(|&id| cluster.status(id) == Status::Running).collect();
    assert_eq!((running, cluster.world().quarantined.clone()), (vec![tickets[4]], vec![tickets[4]]));

    cluster.act(0, tickets[4], Action::Retry);
    cluster.quiesce();
    assert_eq!(cluster.last_refusal(), Some(Refusal::Quarantined("the store refuses it".into())));
    cluster.world().store.damage.clear();
    for action in [Action::Retry, signal()] {
        cluster.act(0, tickets[4], action);
        cluster.quiesce();
    }
    assert_eq!(cluster.status(tickets[4]), Status::Completed);
}

#[test]
fn a_ticket_that_panics_gives_its_slot_back() {
    let mut cluster = cluster(ROOMY, &["{name: work, tasks: [{id: a}]}"]);
    let tickets: Vec<_> = (0..4).map(|_| cluster.run("work", Json::null())).collect();
    cluster.world().processes[0].fail_point = Some(tickets[0]);
    cluster.answer_all(&Reply::Succeeded(Json::null()));
    assert!(cluster.world().store.quarantine[&tickets[0]].contains("a fail point"));
    assert_eq!(cluster.world().open.len(), 2);
}

#[test]
fn heartbeats_and_refusals_leave_nothing_behind() {
    let mut cluster = cluster(ROOMY, &["{name: work, tasks: [{id: a}]}"]);
    let ticket = cluster.run("work", Json::null());
    for _ in 0..200 {
        cluster.answer_all(&Reply::Busy { retry_after: None });
        cluster.wait(Span::from_secs(6));
        cluster.quiesce();
    }
    let attempt = cluster.world().open[0].1.job.attempt_id;
    for _ in 0..500 {
        cluster.submit(0, Command::Callback(attempt, Callback::Heartbeat));
        cluster.quiesce();
    }
    let row = &cluster.world().store.tickets[&ticket];
    assert!(row.revision > 900 && row.journal.len() < 50, "{} of {}", row.journal.len(), row.revision);
    let last: Vec<_> = row.history.iter().skip(10).map(|entry| entry.kind).collect();
    assert_eq!(last, [HistoryKind::NotTaken, HistoryKind::Dispatched, HistoryKind::Accepted]);
}

#[test]
fn large_outputs_are_read_again_only_by_the_steps_that_need_them() {
    let tasks = "[{id: big}, {id: small, after: [big], input: {n: '1'}}, {id: last, after: [big, small]}]";
    let mut cluster =
        cluster(ReplicaSettings { cache_bytes: 10_000, ..ROOMY }, &[&format!("{{name: w, tasks: {tasks}}}")]);
    let (ticket, output) = (cluster.run("w", Json::null()), Json::of(&"x".repeat(100_000)));
    cluster.answer_all(&Reply::Succeeded(output.clone()));
    cluster.world().store.damage.insert(ticket, Damage::Blobs);
    cluster.answer_all(&Reply::Accepted);
    assert_eq!(cluster.world().quarantined, []);

    cluster.world().store.damage.clear();
    let small = cluster.world().sent[1].job.attempt_id;
    cluster.submit(0, Command::Callback(small, Callback::Complete(Json::null())));
    cluster.quiesce();
    assert!(Json::of(&cluster.world().sent[2].job.input).text().contains(output.text()));
}

#[test]
fn a_full_pool_refuses_only_tickets_that_need_it_and_children_wait() {
    let parent = "{name: parent, tasks: [{id: a, for_each: '[1, 2, 3]', call: {workflow: work}}]}";
    let mut cluster = cluster(ReplicaSettings { max_backlog: 2, ..ROOMY }, &["{name: work, tasks: [{id: a}]}", parent]);
    (0..5).for_each(|_| _ = cluster.run("work", Json::null()));
    let full = Refusal::InBatch { index: 0, refusal: Refusal::PoolFull("default".into()).into() };
    assert_eq!((cluster.tickets_of("work").len(), cluster.last_refusal()), (4, Some(full)));

    let parent = cluster.run("parent", Json::null());
    assert_eq!((cluster.tickets_of("work").len(), cluster.world().store.work.len()), (7, 4));
    while !cluster.world().open.is_empty() {
        cluster.answer_all(&Reply::Succeeded(Json::null()));
    }
    assert_eq!(cluster.status(parent), Status::Completed);
}

#[test]
fn a_blob_is_read_once_however_many_expressions_and_items_need_it() {
    let tasks = "[{id: big}, {id: go, after: [big], signal: {name: go}},
        {id: each, after: [big, go], for_each: '[1, 2]', input: {a: size(outputs.big), b: size(outputs.big)}}]";
    let mut cluster =
        cluster(ReplicaSettings { cache_bytes: 10_000, ..ROOMY }, &[&format!("{{name: w, tasks: {tasks}}}")]);
    let ticket = cluster.run("w", Json::null());
    cluster.answer_all(&Reply::Succeeded(Json::of(&"x".repeat(30_000))));
    cluster.act(0, ticket, Action::Signal { name: "go".into(), body: Json::null(), task: None, idempotency_key: None });
    cluster.quiesce();
    let world = cluster.world();
    assert_eq!((world.open.len(), world.blobs_read), (2, 1));
}

#[test]
fn a_step_that_reads_blobs_in_turn_ends_although_the_cache_holds_none() {
    let rework = "{name: rework, tasks: [{id: a, undo: {task: u}},
        {id: b, after: [a], emits: [{back_to: a, when: 'size(outputs.b) > 0', at_most: 1}]}]}";
    let definition = Definition::parse(rework.as_bytes(), Format::Yaml).unwrap();
    let mut cluster = Cluster::new(&[definition], 1, ReplicaSettings { cache_bytes: 5_000, ..ROOMY });
    cluster.create(0, "rework", Json::null(), None);
    for _ in ["a", "b"] {
        cluster.quiesce();
        let (sender, call) = cluster.world().open.remove(0);
        cluster.submit(sender, Command::Reply(call.job.attempt_id, Reply::Succeeded(Json::of(&"x".repeat(20_000)))));
    }
    cluster.quiesce();
    assert_eq!(cluster.world().open[0].1.job.pass, 2);
}
