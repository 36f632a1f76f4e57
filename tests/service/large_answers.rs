//! Engines' large answers, which take turns at a bounded memory.

use serde_json::json;

use crate::harness::{Endpoint, Service, chain, text};

#[tokio::test]
async fn more_answers_than_there_is_room_for_all_count_at_the_first_attempt() {
    const TICKETS: usize = 40;
    let service = Service::start().await;
    let engine = Endpoint::start(async |_| format!("\"{}\"", "x".repeat(900_000))).await;
    service.register("engine", &engine, TICKETS as u32).await;
    service.publish(chain("flow", &["a"])).await;
    let batch = json!({"tickets": vec![json!({"workflow": "flow"}); TICKETS]});
    for ticket in service.post("/v1/tickets/batch", batch).await.expect(201)["items"].as_array().unwrap() {
        assert_eq!(
            text(&service.finished(&text(&ticket["id"]), "completed").await["tasks"]["a"]["output"]).len(),
            900_000
        );
    }
    assert_eq!(engine.count(), TICKETS);
}
