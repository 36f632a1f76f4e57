//! Subscriptions.

use std::collections::HashSet;

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::harness::{Endpoint, Service, chain, text, until};

const BACKLOG: &str = "SELECT count(*) FROM deliveries";

async fn service() -> Service {
    let service = Service::start().await;
    service.publish(chain("flow", &["a"])).await;
    service.register("engine", &Endpoint::succeeding().await, 32).await;
    service
}

/// Returns the secret.
async fn subscribe(service: &Service, name: &str, subscriber: &Endpoint) -> String {
    let subscription = json!({"url": subscriber.url, "events": ["ticket.completed"]});
    text(&service.put(&format!("/v1/subscriptions/{name}"), subscription).await.expect(201)["secret"])
}

#[tokio::test]
async fn a_refused_webhook_comes_again_unchanged_through_a_crash() {
    let mut service = service().await;
    let subscriber =
        Endpoint::start(async |call| if call.index == 0 { StatusCode::BAD_GATEWAY } else { StatusCode::NO_CONTENT });
    let subscriber = subscriber.await;
    let secret = subscribe(&service, "audit", &subscriber).await;
    let ticket = service.run("flow", json!({}), "completed").await;
    let first = subscriber.call(0).await;
    service.crash().await;
    let second = subscriber.call(1).await;

    assert_eq!((&first.body["type"], &first.body["data"]["ticket"]["id"]), (&json!("ticket.completed"), &ticket["id"]));
    assert_eq!((&first.body, first.header("webhook-id")), (&second.body, second.header("webhook-id")));
    assert!(first.is_signed_with(&secret) && second.is_signed_with(&secret));
    until("nothing is left to deliver", async || service.database().number(BACKLOG).await == 0).await;
}

#[tokio::test]
async fn a_subscription_shows_its_backlog_and_why_it_is_stuck() {
    let service = service().await;
    subscribe(&service, "audit", &Endpoint::start(async |_| (StatusCode::BAD_GATEWAY, "no upstream")).await).await;
    service.run("flow", json!({}), "completed").await;
    let shown = async || service.get("/v1/subscriptions").await.expect(200)["items"][0].clone();
    until("it has failed", async || shown().await["last_error"].to_string().contains("no upstream")).await;
    assert_eq!(service.get("/v1/subscriptions/audit").await.expect(200)["pending"], 1);

    let mended = json!({"url": Endpoint::succeeding().await.url, "events": ["ticket.completed"]});
    service.put("/v1/subscriptions/audit", mended).await.expect(200);
    until("it has caught up", async || shown().await["last_error"] == Value::Null).await;
    assert_eq!(shown().await["pending"], 0);
}

#[tokio::test]
async fn a_silent_subscriber_holds_up_no_other_and_its_backlog_goes_with_it() {
    const TICKETS: usize = 400;
    let service = service().await;
    let _replica = Service::replica(&service.database().url()).await;
    let silent = Endpoint::start(|_| std::future::pending::<()>()).await;
    let prompt = Endpoint::succeeding().await;
    subscribe(&service, "a-silent", &silent).await;
    subscribe(&service, "b-prompt", &prompt).await;
    service.post("/v1/tickets/batch", json!({"tickets": vec![json!({"workflow": "flow"}); TICKETS]})).await.expect(201);

    prompt.call(TICKETS - 1).await;
    until("only the silent one's are left", async || service.database().number(BACKLOG).await == TICKETS as i64).await;
    let ids: HashSet<_> = prompt.calls().iter().map(|call| call.header("webhook-id").to_owned()).collect();
    assert_eq!((ids.len(), prompt.calls().len()), (TICKETS, TICKETS));

    assert!(service.delete("/v1/subscriptions/a-silent").await.status < 300);
    until("its backlog has gone", async || service.database().number(BACKLOG).await == 0).await;
}

#[tokio::test]
async fn retry_after_holds_back_all_of_a_subscribers_webhooks_until_it_moves() {
    const POSTPONED: &str = "SELECT count(*) FROM deliveries WHERE due_at > now_micros() + 500e6";
    let service = service().await;
    let busy = Endpoint::start(async |_| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "600")])).await;
    let (prompt, moved) = (Endpoint::succeeding().await, Endpoint::succeeding().await);
    subscribe(&service, "busy", &busy).await;
    subscribe(&service, "prompt", &prompt).await;
    service.run("flow", json!({}), "completed").await;
    until("the webhook is postponed", async || service.database().number(POSTPONED).await == 1).await;

    let second = service.run("flow", json!({}), "completed").await;
    prompt.call(1).await;
    service.put("/v1/subscriptions/busy", json!({"url": moved.url, "events": ["ticket.completed"]})).await.expect(200);
    assert_eq!(moved.call(0).await.body["data"]["ticket"]["id"], second["id"]);
    assert_eq!(busy.count(), 1);
}
