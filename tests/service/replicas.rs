//! Several processes on one database: starting, stopping and freezing.

use std::sync::Arc;

use rustix::process::Signal;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::harness::{Database, Endpoint, Service, chain, until};

/// An engine that answers with the call's index, and holds its first answer until it is let go.
async fn holding_first() -> (Endpoint, Arc<Semaphore>) {
    let gate = Arc::new(Semaphore::new(0));
    let held = Arc::clone(&gate);
    let engine = Endpoint::start(move |call| {
        let held = Arc::clone(&held);
        async move {
            if call.index == 0 {
                drop(held.acquire().await);
            }
            call.index.to_string()
        }
    });
    (engine.await, gate)
}

/// The pool's owner, which has an open call for the returned ticket, and a second replica.
async fn owner_and_other(database: &Database, engine: &Endpoint) -> (Service, Service, String) {
    let owner = Service::replica(&database.url()).await;
    owner.publish(chain("flow", &["a"])).await;
    owner.register("engine", engine, 2).await;
    let id = owner.create("flow", json!({})).await;
    engine.call(0).await;
    (owner, Service::replica(&database.url()).await, id)
}

#[tokio::test]
async fn replicas_that_start_together_share_one_schema() {
    let database = Database::start().await;
    let mut replicas = [(); 4].map(|()| Service::spawn(&["--database-url", &database.url()]));
    for replica in &mut replicas {
        replica.ready().await;
    }
    replicas[0].publish(chain("flow", &["a", "b"])).await;
    replicas[1].register("engine", &Endpoint::succeeding().await, 1).await;
    let id = replicas[2].create("flow", json!({})).await;
    replicas[3].finished(&id, "completed").await;
}

#[tokio::test]
async fn the_health_command_says_whether_a_replica_is_ready() {
    let mut service = Service::start().await;
    let mut health = tokio::process::Command::new(env!("CARGO_BIN_EXE_hooke"));
    health.args(["health", "--listen", service.url.trim_start_matches("http://")]);
    assert!(health.output().await.unwrap().status.success());
    service.signal(Signal::TERM);
    service.exited().await;
    assert_eq!(health.output().await.unwrap().status.code(), Some(1));
}

#[tokio::test]
async fn a_newer_schema_is_refused() {
    let service = Service::start().await;
    let from_the_future = "
        INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
        VALUES (9999, 'from a later release', true, '', 0)";
    service.database().execute(from_the_future).await;
    Service::refuses(&service.database().url(), "newer").await;
}

#[tokio::test]
async fn a_stopping_replica_gives_up_its_pools_first_and_finishes_its_calls() {
    let (database, (engine, gate)) = (Database::start().await, holding_first().await);
    let (mut owner, other, open) = owner_and_other(&database, &engine).await;
    owner.signal(Signal::TERM);
    until("the pool has moved", async || {
        other.run("flow", json!({}), "completed").await;
        engine.calls().last().unwrap().callback().url.starts_with(&other.url)
    })
    .await;

    gate.add_permits(1);
    assert_eq!(other.finished(&open, "completed").await["tasks"]["a"]["output"], 0);
    assert!(owner.exited().await.success());
}

#[tokio::test]
async fn a_frozen_replica_is_replaced_and_its_late_result_does_not_count() {
    let (database, (engine, gate)) = (Database::start().await, holding_first().await);
    let (mut owner, other, id) = owner_and_other(&database, &engine).await;
    owner.signal(Signal::STOP);
    let (first, second) = (engine.call(0).await, engine.call(1).await);
    gate.add_permits(1);
    let task = other.finished(&id, "completed").await["tasks"]["a"].clone();
    assert_eq!((&task["output"], &second.body["attempt"]), (&json!(1), &json!(1)));
    assert_eq!(first.header("idempotency-key"), second.header("idempotency-key"));

    owner.signal(Signal::CONT);
    owner.ready().await;
    drop(other);
    let create = async || owner.post("/v1/tickets?wait=1m", json!({"workflow": "flow"})).await;
    until("the thawed replica works again", async || create().await.body["status"] == "completed").await;
    assert_eq!(owner.ticket(&id).await["tasks"]["a"], task);
}
