use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Endpoint, Service, chain};

#[tokio::test]
async fn publishing_is_atomic_across_replicas() {
    let service = Service::start().await;
    let replicas = [&service, &Service::replica(&service.database().url()).await];
    let race = async |query: &str, task: fn(usize) -> String| {
        let path = format!("/v1/workflows{query}");
        let answers = join_all((0..12).map(|n| replicas[n % 2].post(&path, chain("flow", &[&task(n)])))).await;
        let mut outcomes: Vec<_> =
            answers.iter().map(|answer| (answer.status, answer.body["version"].as_u64())).collect();
        outcomes.sort();
        outcomes
    };
    let same = race("", |_| "same".into()).await;
    assert_eq!(same, [vec![(200, Some(1)); 11], vec![(201, Some(1))]].concat());
    let based = race("?base_version=1", |n| format!("based{n}")).await;
    assert_eq!(based, [vec![(201, Some(2))], vec![(409, None); 11]].concat());
    let free = race("", |n| format!("free{n}")).await;
    assert_eq!(free, (3..15).map(|number| (201, Some(number))).collect::<Vec<_>>());
}

#[tokio::test]
async fn the_default_version_moves_only_when_asked() {
    let service = Service::start().await;
    let default = async || service.get("/v1/workflows/flow").await.expect(200)["version"].clone();
    service.post("/v1/workflows?activate=false", chain("flow", &["a"])).await.expect(201);
    service.post("/v1/workflows?activate=false", chain("flow", &["a", "b"])).await.expect(201);
    assert_eq!(service.post("/v1/workflows?dry_run=true", chain("flow", &["c"])).await.expect(200)["version"], 3);
    assert_eq!(default().await, 1);
    service.post("/v1/workflows", chain("flow", &["a", "b"])).await.expect(200);
    assert_eq!(default().await, 2);
    service.put("/v1/workflows/flow/default", json!({"version": 3})).await.expect(404);
    service.put("/v1/workflows/flow/default", json!({"version": 1})).await.expect(200);
    assert_eq!(service.ticket(&service.create("flow", json!({})).await).await["version"], 1);
    let diff = service.get("/v1/workflows/flow/diff?from=1&to=2").await.expect(200);
    assert_eq!(diff["tasks"]["added"], json!(["b"]));
}

#[tokio::test]
async fn workflows_cannot_come_to_call_each_other() {
    let service = Service::start().await;
    let calling =
        |name: &str, callee: &str| json!({"name": name, "tasks": [{"id": "sub", "call": {"workflow": callee}}]});
    let code = |problem: Value| problem["violations"][0]["code"].clone();
    service.publish(calling("a", "b")).await;
    assert_eq!(code(service.post("/v1/workflows", calling("b", "a")).await.expect(422)), "task_order_conflict");
    service.publish(chain("a", &["alone"])).await;
    service.publish(calling("b", "a")).await;
    let rollback = service.put("/v1/workflows/a/default", json!({"version": 1})).await;
    assert_eq!(code(rollback.expect(422)), "task_order_conflict");
}

#[tokio::test]
async fn an_engine_that_is_put_back_while_it_drains_works_again() {
    let (service, endpoint) = (Service::start().await, Endpoint::accepting().await);
    service.register("one", &endpoint, 2).await;
    service.publish(chain("flow", &["a"])).await;
    service.create("flow", json!({})).await;
    endpoint.call(0).await;
    assert_eq!(service.delete("/v1/engines/one").await.expect(202)["draining"], true);
    let secret = service.register("one", &endpoint, 2).await;
    service.create("flow", json!({})).await;
    assert!(endpoint.call(1).await.is_signed_with(&secret));
}
