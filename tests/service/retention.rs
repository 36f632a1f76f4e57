//! `--retention`.

use serde_json::json;

use crate::harness::{Endpoint, Service, chain, text, until};

const ROWS: &str = "
    SELECT (SELECT count(*) FROM tickets) + (SELECT count(*) FROM journal) + (SELECT count(*) FROM work)
        + (SELECT count(*) FROM inbox) + (SELECT count(*) FROM messages)";

async fn gone(service: &Service, id: &str) {
    until("the ticket has expired", async || service.get(&format!("/v1/tickets/{id}")).await.status == 404).await;
}

/// Returns once retention has dealt with everything that finished before now.
async fn swept(service: &Service) {
    gone(service, &service.create("nap", json!({})).await).await;
}

async fn service() -> Service {
    let service = Service::start_with(&["--retention", "300ms"]).await;
    service.publish(json!({"name": "nap", "tasks": [{"id": "a", "sleep": "1ms"}]})).await;
    service
}

#[tokio::test]
async fn finished_tickets_go_and_leave_no_rows() {
    let service = service().await;
    service.publish(chain("flow", &["a", "b"])).await;
    service.register("engine", &Endpoint::succeeding().await, 64).await;
    service.post("/v1/tickets/batch", json!({"tickets": vec![json!({"workflow": "flow"}); 1000]})).await.expect(201);
    until("no row is left", async || service.database().number(ROWS).await == 0).await;
}

#[tokio::test]
async fn an_unfinished_ticket_stays_with_its_finished_child() {
    let service = service().await;
    let tasks =
        json!([{"id": "a", "call": {"workflow": "nap"}}, {"id": "b", "after": ["a"], "signal": {"name": "go"}}]);
    service.publish(json!({"name": "parent", "tasks": tasks})).await;
    let parent = service.create("parent", json!({})).await;
    until("the child has finished", async || service.ticket(&parent).await["tasks"]["b"]["status"] == "running").await;
    let child = text(&service.get("/v1/tickets?workflow=nap").await.expect(200)["items"][0]["id"]);

    swept(&service).await;
    assert_eq!(service.ticket(&child).await["status"], "completed");
    service.post(&format!("/v1/tickets/{parent}/signals/go"), json!({})).await.expect(200);
    until("no row is left", async || service.database().number(ROWS).await == 0).await;
}

#[tokio::test]
async fn a_cancelled_ticket_stays_while_its_attempt_is_open() {
    let (service, engine) = (service().await, Endpoint::accepting().await);
    service.publish(chain("flow", &["a"])).await;
    service.register("engine", &engine, 1).await;
    let id = service.create("flow", json!({})).await;
    let callback = engine.call(0).await.callback();
    service.post(&format!("/v1/tickets/{id}/cancel"), json!({})).await.expect(200);

    swept(&service).await;
    swept(&service).await;
    service.ticket(&id).await;
    callback.post("/complete", json!(1)).await.expect(200);
    gone(&service, &id).await;
}

#[tokio::test]
async fn a_failed_ticket_stays_until_it_is_compensated() {
    let status = |call: crate::harness::Call| if call.body["task"] == "pay" { 400 } else { 200 };
    let engine = Endpoint::start(move |call| async move { axum::http::StatusCode::from_u16(status(call)).unwrap() });
    let (service, engine) = (service().await, engine.await);
    let tasks = json!([{"id": "book", "undo": {"task": "unbook"}}, {"id": "pay", "after": ["book"]}]);
    service.publish(json!({"name": "order", "tasks": tasks})).await;
    service.publish(chain("plain", &["pay"])).await;
    service.register("engine", &engine, 2).await;
    let owed = text(&service.run("order", json!({}), "failed").await["id"]);
    gone(&service, &service.create("plain", json!({})).await).await;

    swept(&service).await;
    service.post(&format!("/v1/tickets/{owed}/undo"), json!({})).await.expect(200);
    gone(&service, &owed).await;
}
