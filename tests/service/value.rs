//! Where a ticket's value comes from, and where it goes.

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::harness::{Endpoint, Service, chain, text, until, until_some};

fn worth(name: &str, value: Value) -> Value {
    json!({"name": name, "value": value, "tasks": [{"id": "a"}]})
}

/// A ticket with the value 7, and its child, whose workflow has another.
async fn parent_and_child(service: &Service) -> (String, String) {
    service.publish(worth("child", json!(3))).await;
    service.publish(json!({"name": "parent", "tasks": [{"id": "sub", "call": {"workflow": "child"}}]})).await;
    let parent = service.post("/v1/tickets", json!({"workflow": "parent", "value": 7})).await.expect(201);
    let first = async || service.get("/v1/tickets?workflow=child").await.body["items"].get(0).cloned();
    let child = until_some("the child exists", first).await;
    assert_eq!(child["value"], 7.0);
    (text(&parent["id"]), text(&child["id"]))
}

#[tokio::test]
async fn a_value_comes_from_the_request_the_workflow_or_a_patch() {
    let mut service = Service::start().await;
    service.publish(chain("plain", &["a"])).await;
    service.publish(worth("dear", json!(20))).await;
    for (workflow, value) in [("plain", 1.0), ("dear", 20.0)] {
        assert_eq!(service.post("/v1/tickets", json!({"workflow": workflow})).await.expect(201)["value"], value);
    }
    let ticket = service.post("/v1/tickets", json!({"workflow": "dear", "value": 0.5})).await.expect(201);
    assert_eq!(ticket["value"], 0.5);

    let path = format!("/v1/tickets/{}", text(&ticket["id"]));
    assert_eq!(service.patch(&path, json!({"value": 300})).await.expect(200)["value"], 300.0);
    service.crash().await;
    assert_eq!(service.get("/v1/tickets").await.expect(200)["items"][0]["value"], 300.0);
    assert_eq!(service.patch(&path, json!({"labels": {"a": "b"}})).await.expect(200)["value"], 300.0);
    assert_eq!(service.patch(&path, json!({"value": null})).await.expect(200)["value"], 20.0);
}

#[tokio::test]
async fn a_value_must_be_a_number_above_zero() {
    let service = Service::start().await;
    service.publish(chain("w", &["a"])).await;
    let path = format!("/v1/tickets/{}", service.create("w", json!({})).await);
    for value in [json!(0), json!(-1), json!(1e30), json!("high")] {
        let created = service.post("/v1/tickets", json!({"workflow": "w", "value": value})).await.expect(422);
        let patched = service.patch(&path, json!({"value": value})).await.expect(422);
        for problem in [created, patched] {
            assert!(problem["field"] == "value" && text(&problem["detail"]).contains("above 0"), "{problem}");
        }
        let detail = text(&service.post("/v1/workflows", worth("w", value)).await.expect(422)["detail"]);
        assert!(detail.contains("value") && detail.contains("number"), "{detail}");
    }
}

#[tokio::test]
async fn the_same_key_with_another_value_clashes() {
    let service = Service::start().await;
    service.publish(chain("w", &["a"])).await;
    for (value, status) in [(json!(5), 201), (json!(5.0), 200), (json!(6), 409), (Value::Null, 409)] {
        service.post("/v1/tickets", json!({"workflow": "w", "key": "k", "value": value})).await.expect(status);
    }
}

#[tokio::test]
async fn a_diff_shows_a_new_value() {
    let service = Service::start().await;
    service.publish(worth("w", json!(2))).await;
    service.publish(worth("w", json!(2.5))).await;
    let diff = service.get("/v1/workflows/w/diff?from=1&to=2").await.expect(200);
    assert_eq!(diff["settings"], json!([{"field": "value", "old": 2.0, "new": 2.5}]));
}

#[tokio::test]
async fn a_child_follows_its_parents_value() {
    let service = Service::start().await;
    let (parent, child) = parent_and_child(&service).await;
    service.patch(&format!("/v1/tickets/{parent}"), json!({"value": 9})).await.expect(200);
    until("the child has the new value", async || service.ticket(&child).await["value"] == 9.0).await;
}

#[tokio::test]
async fn a_failed_child_is_retried_with_its_parents_new_value() {
    let service = Service::start().await;
    let (parent, child) = parent_and_child(&service).await;
    let engine =
        Endpoint::start(async |call| (if call.index == 0 { StatusCode::BAD_REQUEST } else { StatusCode::OK }, "1"));
    service.register("engine", &engine.await, 1).await;
    service.finished(&parent, "failed").await;
    service.patch(&format!("/v1/tickets/{parent}"), json!({"value": 9})).await.expect(200);
    service.post(&format!("/v1/tickets/{parent}/retry"), Value::Null).await.expect(200);
    service.finished(&parent, "completed").await;
    assert_eq!(service.ticket(&child).await["value"], 9.0);
}
