//! What tickets need of the real store: timers, letters, odd text and bulk changes.

use serde_json::{Value, json};

use crate::business_time::office;
use crate::harness::{Endpoint, Service, chain, text, until};

#[tokio::test]
async fn the_example_workflows_publish() {
    let service = Service::start().await;
    service.put("/v1/calendars/office", office(&[])).await.expect(201);
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/workflows")).unwrap() {
        let request =
            service.request(reqwest::Method::POST, "/v1/workflows").header("content-type", "application/yaml");
        let path = file.unwrap().path();
        assert_eq!(request.body(std::fs::read(&path).unwrap()).send().await.unwrap().status(), 201, "{path:?}");
    }
}

#[tokio::test]
async fn a_kept_signal_a_timer_and_a_child_survive_a_crash() {
    let mut service = Service::start().await;
    service.publish(chain("child", &["inner"])).await;
    let tasks = json!([
        {"id": "sub", "call": {"workflow": "child"}},
        {"id": "nap", "after": ["sub"], "sleep": "50ms"},
        {"id": "ask", "after": ["nap"], "signal": {"name": "go"}},
    ]);
    service.publish(json!({"name": "parent", "tasks": tasks})).await;
    let id = service.create("parent", json!({})).await;
    service.post(&format!("/v1/tickets/{id}/signals/go"), json!("a\0b")).await.expect(200);
    service.crash().await;
    service.register("engine", &Endpoint::succeeding().await, 1).await;

    let tasks = &service.finished(&id, "completed").await["tasks"];
    assert_eq!(tasks["ask"]["output"], "a\0b");
    assert_eq!(tasks["sub"]["output"], json!({"outcome": ["inner"], "outputs": {"inner": {"call": 0}}}));
    assert_eq!(service.ticket(&text(&tasks["sub"]["children"][0])).await["parent"], id);
}

#[tokio::test]
async fn a_nul_in_an_engines_error_is_stored() {
    let service = Service::start().await;
    service.register("engine", &Endpoint::start(async |_| (reqwest::StatusCode::BAD_REQUEST, "a\0b")).await, 1).await;
    service.publish(chain("w", &["a"])).await;
    let id = text(&service.run("w", json!({}), "failed").await["id"]);
    assert!(text(&service.ticket(&id).await["tasks"]["a"]["error"]["message"]).contains("a\0b"));
}

#[tokio::test]
async fn a_bulk_migration_pages_through_all_tickets_and_can_be_repeated() {
    let service = Service::start().await;
    service.publish(chain("w", &["a"])).await;
    let batch = json!({"tickets": vec![json!({"workflow": "w"}); 600]});
    let paused = text(&service.post("/v1/tickets/batch", batch).await.expect(201)["items"][0]["id"]);
    service.post(&format!("/v1/tickets/{paused}/pause"), Value::Null).await.expect(200);
    service.publish(chain("w", &["a", "b"])).await;
    for migrated in [600, 0] {
        let report = service.post("/v1/workflows/w/migrate", json!({"version": 2})).await.expect(200);
        assert_eq!(report, json!({"migrated": migrated, "refused": 0, "refusals": []}));
    }
    let engine = Endpoint::succeeding().await;
    service.register("engine", &engine, 64).await;
    until("the running tickets have run both tasks", async || engine.calls().len() == 2 * 599).await;
    let history = service.get(&format!("/v1/tickets/{paused}/history")).await.expect(200);
    assert_eq!((&history["items"][2]["type"], &history["items"][2]["by"]), (&json!("migrated"), &json!("admin")));
}

#[tokio::test]
async fn a_keyed_batch_can_be_repeated_when_its_tickets_outweigh_the_cache() {
    let service = Service::start().await;
    service.register("engine", &Endpoint::start(async |_| axum::Json("x".repeat(1_000_000))).await, 4).await;
    service.publish(chain("w", &["a"])).await;
    let batch = json!({"tickets": (0..48).map(|n| json!({"workflow": "w", "key": n.to_string()})).collect::<Value>()});
    let made = service.post("/v1/tickets/batch", batch.clone()).await.expect(201);
    until("all have finished", async || service.get("/v1/tickets?status=running").await.body["items"] == json!([]))
        .await;
    assert_eq!(service.post("/v1/tickets/batch", batch).await.body["items"][47]["id"], made["items"][47]["id"]);
}
