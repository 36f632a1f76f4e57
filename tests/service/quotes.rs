//! Dry runs of a ticket's creation.

use serde_json::{Value, json};

use crate::harness::{Endpoint, Service, chain, text};

const QUOTE: &str = "/v1/tickets?dry_run=true";

#[tokio::test]
async fn a_quote_forecasts_and_leaves_nothing_behind() {
    let (service, engine) = (Service::start().await, Endpoint::succeeding().await);
    service.register("engine", &engine, 1).await;
    let tasks = json!([{"id": "a"}, {"id": "nap", "after": ["a"], "sleep": "1h"}]);
    service.publish(json!({"name": "w", "deadline": "1d", "tasks": tasks})).await;

    let quote = service.post(&format!("{QUOTE}&wait=5m"), json!({"workflow": "w"})).await.expect(200);
    let forecast = &quote["forecast"];
    assert_eq!(quote, json!({"deadline": quote["deadline"], "forecast": forecast}));
    assert!(text(&forecast["finish_at"]) < text(&quote["deadline"]), "{quote}");
    assert!(forecast["chance"].as_f64() > Some(0.9) && forecast["at_risk"] == false, "{quote}");
    assert_eq!(forecast["why"], json!({"type": "wait", "name": "nap"}));
    for deadline in ["1m", "2020-01-01T00:00:00Z"] {
        let quote = service.post(QUOTE, json!({"workflow": "w", "deadline": deadline})).await.expect(200);
        assert!(quote["forecast"]["chance"] == 0.0 && quote["forecast"]["at_risk"] == true, "{quote}");
    }

    assert_eq!(service.database().number("SELECT count(*) FROM tickets").await, 0);
    assert_eq!(service.get("/v1/pools/default").await.expect(200)["springs"], json!([]));
    let real = service.post("/v1/tickets?dry_run=false", json!({"workflow": "w"})).await.expect(201);
    assert_eq!(engine.call(0).await.body["ticket"]["id"], real["id"]);
}

#[tokio::test]
async fn a_pool_with_no_engine_is_quoted_no_chance() {
    let service = Service::start().await;
    service.publish(chain("w", &["a"])).await;
    let quote = service.post(QUOTE, json!({"workflow": "w", "deadline": "1h"})).await.expect(200);
    let why = json!({"type": "pool", "name": "default"});
    assert_eq!(quote["forecast"], json!({"finish_at": null, "chance": 0.0, "at_risk": true, "why": why}));
}

#[tokio::test]
async fn a_quote_starts_no_child() {
    let service = Service::start().await;
    service.publish(chain("child", &["a"])).await;
    service.publish(json!({"name": "parent", "tasks": [{"id": "sub", "call": {"workflow": "child"}}]})).await;
    assert_eq!(service.post(QUOTE, json!({"workflow": "parent"})).await.expect(200)["deadline"], Value::Null);
    let stored = "SELECT (SELECT count(*) FROM tickets) + (SELECT count(*) FROM messages)";
    assert_eq!(service.database().number(stored).await, 0);
}

#[tokio::test]
async fn a_quote_is_refused_as_the_creation_is() {
    let service = Service::start().await;
    service.publish(json!({"name": "w", "data_schema": {"type": "object"}, "tasks": [{"id": "a"}]})).await;
    service.post("/v1/tickets", json!({"workflow": "w", "key": "taken"})).await.expect(201);
    for (request, status) in [
        (json!({"workflow": "nothing"}), 404),
        (json!({"workflow": "w", "version": 2}), 404),
        (json!({"workflow": "w", "data": 1}), 422),
        (json!({"workflow": "w", "data": "x".repeat(100_000)}), 422),
        (json!({"workflow": "w", "key": "a\0b"}), 422),
        (json!({"workflow": "w", "key": "taken", "value": 2}), 409),
    ] {
        let refusal = service.post(QUOTE, request.clone()).await.expect(status);
        assert_eq!(refusal, service.post("/v1/tickets", request).await.expect(status));
    }
}

#[tokio::test]
async fn a_quote_takes_no_key_and_finds_the_ticket_that_has_it() {
    let service = Service::start().await;
    service.publish(chain("w", &["a"])).await;
    let request = json!({"workflow": "w", "key": "k", "deadline": "1h"});
    service.post(QUOTE, request.clone()).await.expect(200);
    let ticket = service.post("/v1/tickets", request.clone()).await.expect(201);
    assert_eq!(service.post(QUOTE, request).await.expect(200)["deadline"], ticket["deadline"]);
}
