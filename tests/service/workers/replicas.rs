//! A claim is the same on the pool's owner and on any other replica.

use std::collections::BTreeSet;

use rustix::process::Signal;
use tokio::task::JoinSet;

use super::*;
use crate::harness::{Database, chain};

/// The pool's owner comes first.
async fn two_replicas() -> (Database, [Service; 2]) {
    let database = Database::start().await;
    let owner = Service::replica(&database.url()).await;
    owner.publish(chain("flow", &["a", "b"])).await;
    claim(&owner, json!({})).await;
    let other = Service::replica(&database.url()).await;
    (database, [owner, other])
}

#[tokio::test]
async fn a_waiting_claim_gets_a_ticket_and_its_successor_wherever_each_request_goes() {
    let (_database, replicas) = two_replicas().await;
    for (n, [waits_on, other]) in
        [[0, 0], [0, 1], [1, 0], [1, 1]].map(|pair| pair.map(|n| &replicas[n])).iter().enumerate()
    {
        let worker = format!("w{n}");
        let waiting = open_claim(waits_on, other, &worker).await;
        let id = other.create("flow", json!({})).await;
        let first = waiting.await.unwrap().remove(0);
        assert_eq!(list(other, &format!("claims?worker={worker}")).await[0]["attempt_id"], first["attempt_id"]);
        // With no wait, so the owner has to know of the result by the time that it is asked.
        let second = claim(other, json!({"worker": worker, "results": [result(&first, json!({"output": 1}))]})).await;
        assert_eq!(second[0]["input"]["outputs"], json!({"a": 1}));
        assert_eq!(call_back(waits_on, &second[0], "complete", json!(2)).await, 200);
        other.finished(&id, "completed").await;
    }
}

#[tokio::test]
async fn of_many_who_ask_at_once_each_task_goes_to_one() {
    let (_database, replicas) = two_replicas().await;
    let mut ids = BTreeSet::new();
    for _ in 0..12 {
        ids.insert(replicas[1].create("flow", json!({})).await);
    }
    let mut claims = JoinSet::new();
    for n in 0..40 {
        let api = Api::clone(&replicas[n % 2]);
        let body = json!({"worker": n.to_string(), "ticket": ids.first().filter(|_| n < 10)});
        claims.spawn(async move { api.post(CLAIM, body).await });
    }
    let served = claims.join_all().await.into_iter().filter(|answer| answer.status != 409);
    let mut taken: Vec<_> = served.flat_map(|answer| tickets(&items(&answer.expect(200)))).collect();
    taken.sort();
    assert_eq!(taken, Vec::from_iter(ids));
}

#[tokio::test]
async fn a_claim_whose_client_has_gone_takes_nothing() {
    let (_database, replicas) = two_replicas().await;
    for (n, replica) in replicas.iter().enumerate() {
        let gone = format!("gone{n}");
        open_claim(replica, replica, &gone).await.abort();
        let is_it = |worker: &Value| text(&worker["name"]).ends_with(&gone);
        until("it has gone", async || !list(replica, "workers").await.iter().any(is_it)).await;
        replica.create("flow", json!({})).await;
        assert_eq!(claim_one(replica, json!({"worker": format!("here{n}")})).await["attempt"], 1);
    }
}

#[tokio::test]
async fn a_stopping_owner_ends_its_own_claims_and_those_of_others_follow_the_pool() {
    let (_database, [mut owner, other]) = two_replicas().await;
    let (own, relayed) = (open_claim(&owner, &owner, "own").await, open_claim(&other, &owner, "relayed").await);
    owner.signal(Signal::TERM);
    assert!(own.await.unwrap().is_empty());
    assert!(owner.exited().await.success());
    let id = other.create("flow", json!({})).await;
    assert_eq!(tickets(&relayed.await.unwrap()), [id]);
}

#[tokio::test]
async fn a_sole_replica_stops_without_waiting_for_its_claims() {
    let mut service = service_with(json!([{"id": "a"}])).await;
    let waiting = open_claim(&service, &service, "idle").await;
    service.signal(Signal::TERM);
    assert!(waiting.await.unwrap().is_empty());
    assert!(service.exited().await.success());
}

#[tokio::test]
async fn what_a_worker_holds_outlasts_the_owner() {
    let (_database, [owner, other]) = two_replicas().await;
    let id = owner.create("flow", json!({})).await;
    let call = claim_one(&owner, json!({})).await;
    drop(owner);
    assert_eq!(list(&other, "claims").await[0]["callback"]["token"], call["callback"]["token"]);
    let next = claim_one(&other, json!({"results": [result(&call, json!({"output": 1}))]})).await;
    assert_eq!(json!([next["ticket"]["id"], next["task"]]), json!([id, "b"]));
}

#[tokio::test]
async fn a_refused_result_ends_the_wait_and_a_report_leaves_a_waiting_claim_be_on_either_replica() {
    let service = service_with(json!([{"id": "a", "manual": true, "output_schema": {"type": "object"}}])).await;
    let replica = Service::replica(&service.database().url()).await;
    for (api, worker) in [(&*service, "first"), (&*replica, "second")] {
        let waiting = open_claim(api, &service, worker).await;
        claim(api, json!({"worker": worker, "slots": 0})).await;
        service.create("flow", json!({})).await;
        let call = &waiting.await.unwrap()[0];
        let result = json!({"attempt_id": call["attempt_id"], "token": call["callback"]["token"], "output": 1});
        let answer = api.post(&format!("{CLAIM}?wait=5m"), json!({"worker": worker, "results": [result]})).await;
        assert_eq!(answer.expect(200)["results"][0]["status"], 422);
    }
}
