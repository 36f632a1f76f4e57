//! Each workflow of `docs/recipes.md`, as it is written but for the length of its timers.

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Call, Endpoint, Service, text, until};

const PAGE: &str = include_str!("../../docs/recipes.md");

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    PAGE.split("```").filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Publishes a recipe, in which a sleep of the length `shortened` ends almost at once.
async fn publish(service: &Service, name: &str, shortened: Option<&str>) {
    let mut recipe = blocks("yaml").find(|block| block.starts_with(&format!("name: {name}\n"))).unwrap().to_owned();
    if let Some(sleep) = shortened.map(|length| format!("sleep: {length}")) {
        assert!(recipe.contains(&sleep));
        recipe = recipe.replace(&sleep, "sleep: 20ms");
    }
    let request = service.request(Method::POST, "/v1/workflows").header("content-type", "application/yaml");
    let answer = request.body(recipe).send().await.unwrap();
    assert_eq!(answer.status(), 201, "{}", answer.text().await.unwrap());
}

async fn start(name: &str, shortened: Option<&str>, engine: &Endpoint) -> Service {
    let service = Service::start().await;
    publish(&service, name, shortened).await;
    service.register("engine", engine, 4).await;
    service
}

async fn join_pool(service: &Service, pool: &str, engine: &Endpoint) {
    service.put(&format!("/v1/engines/{pool}"), json!({"url": engine.url, "pool": pool, "slots": 1})).await.expect(201);
}

async fn reaches(service: &Service, id: &str, task: &str, field: &str, value: impl Into<Value>) {
    let value = value.into();
    until(&format!("{task} has {field} {value}"), async || service.ticket(id).await["tasks"][task][field] == value)
        .await;
}

async fn signal(service: &Service, id: &str, name: &str, body: Value) -> u16 {
    service.post(&format!("/v1/tickets/{id}/signals/{name}"), body).await.status
}

/// The tasks that the engine was sent for a ticket.
fn tasks(engine: &Endpoint, id: &str) -> Vec<String> {
    engine.calls().iter().filter(|call| call.body["ticket"]["id"] == id).map(|call| text(&call.body["task"])).collect()
}

#[tokio::test]
async fn rework_repeats_the_repair_with_the_last_reply_three_times_at_the_most() {
    let engine = Endpoint::succeeding().await;
    let service = start("repair", None, &engine).await;
    let run = async |replies: &[bool], status| {
        let id = service.create("repair", json!({})).await;
        for (before, solved) in replies.iter().enumerate() {
            reaches(&service, &id, "confirm", "pass", before + 1).await;
            reaches(&service, &id, "confirm", "status", "running").await;
            assert_eq!(signal(&service, &id, "reply", json!({"solved": solved})).await, 200);
        }
        (service.finished(&id, status).await, tasks(&engine, &id))
    };
    assert_eq!(run(&[false, true], "completed").await.1, ["diagnose", "repair", "repair", "close"]);
    let replies = [1, 2].map(|call| engine.calls()[call].body["input"]["last_reply"].clone());
    assert_eq!(replies, [Value::Null, json!({"solved": false})]);
    assert_eq!(run(&[false; 4], "failed").await.0["error"]["code"], "limit_exceeded");
}

#[tokio::test]
async fn a_poll_asks_until_the_job_is_done() {
    let state = |call: Call| if call.index < 3 { "working" } else { "done" };
    let engine = Endpoint::start(move |call| std::future::ready(Json(json!({"job": 9, "state": state(call)})))).await;
    let service = start("export", Some("30s"), &engine).await;
    let id = text(&service.run("export", json!({}), "completed").await["id"]);
    assert_eq!(tasks(&engine, &id), ["start", "check", "check", "check", "download"]);
    let calls = engine.calls();
    assert_ne!(calls[1].header("idempotency-key"), calls[2].header("idempotency-key"));
}

#[tokio::test]
async fn a_race_is_won_by_the_first_signal() {
    let engine = Endpoint::succeeding().await;
    let service = start("leave", None, &engine).await;
    for (first, loser, then) in [("approve", "withdrawal", "book"), ("withdraw", "approval", "tell_manager")] {
        let id = service.create("leave", json!({})).await;
        assert_eq!(signal(&service, &id, first, json!({})).await, 200);
        assert_eq!(service.finished(&id, "completed").await["tasks"][loser]["status"], "withdrawn");
        assert_eq!(tasks(&engine, &id), [then]);
    }
}

#[tokio::test]
async fn only_a_slow_customer_is_reminded_and_only_three_times() {
    let engine = Endpoint::succeeding().await;
    let service = start("contract", None, &engine).await;
    let prompt = service.create("contract", json!({})).await;
    publish(&service, "contract", Some("2d")).await;
    let slow = service.create("contract", json!({})).await;
    reaches(&service, &slow, "remind", "pass", 3).await;
    reaches(&service, &slow, "remind", "status", "succeeded").await;
    for (id, calls) in [(prompt, &["send", "file"][..]), (slow, &["send", "remind", "remind", "remind", "file"])] {
        assert_eq!(signal(&service, &id, "signed", json!({})).await, 200);
        service.finished(&id, "completed").await;
        assert_eq!(tasks(&engine, &id), calls);
    }
}

#[tokio::test]
async fn an_escalation_goes_only_as_far_as_the_work_is_slow() {
    let (engine, operations) = (Endpoint::succeeding().await, Endpoint::accepting().await);
    let service = start("outage", Some("1h"), &engine).await;
    join_pool(&service, "operations", &operations).await;
    let id = service.create("outage", json!({})).await;
    reaches(&service, &id, "tell_lead", "status", "succeeded").await;
    operations.call(0).await.callback().post("/complete", json!({})).await.expect(200);
    assert_eq!(service.finished(&id, "completed").await["tasks"]["four_hours"]["status"], "withdrawn");
    assert_eq!(tasks(&engine, &id), ["tell_lead"]);
}

#[tokio::test]
async fn a_limit_on_waiting_leads_to_the_fallback_only_if_it_runs_out() {
    let engine = Endpoint::succeeding().await;
    let service = start("delivery", Some("10m"), &engine).await;
    let without_carrier = text(&service.run("delivery", json!({}), "completed").await["id"]);
    assert_eq!(tasks(&engine, &without_carrier), ["book_courier", "print_label"]);
    publish(&service, "delivery", None).await;
    join_pool(&service, "carrier", &engine).await;
    let with_carrier = text(&service.run("delivery", json!({}), "completed").await["id"]);
    assert_eq!(tasks(&engine, &with_carrier), ["book_carrier", "print_label"]);
}

#[tokio::test]
async fn a_customers_second_charge_waits_for_the_first_and_holds_up_nobody() {
    let engine = Endpoint::accepting().await;
    let service = start("payment", None, &engine).await;
    let charge = async |customer| service.create("payment", json!({"customer": customer, "cents": 250})).await;
    charge("a").await;
    let first = engine.call(0).await;
    let (second, other) = (charge("a").await, charge("b").await);
    assert_eq!(engine.call(1).await.body["ticket"]["id"], other);
    reaches(&service, &second, "charge", "waiting_for", "limit").await;
    first.callback().post("/complete", json!({})).await.expect(200);
    assert_eq!(engine.call(2).await.body["ticket"]["id"], second);
}

#[tokio::test]
async fn an_outside_api_gets_its_own_requests_retries_and_compensation() {
    let billing = Endpoint::start(async |call| match call.index {
        0 => Json(json!({"id": 7})).into_response(),
        1 => StatusCode::BAD_GATEWAY.into_response(),
        2 => (StatusCode::ACCEPTED, Json(json!({"id": 31}))).into_response(),
        _ => "voided".into_response(),
    });
    let (billing, service) = (billing.await, Service::start().await);
    let registration = blocks("json").next().unwrap().replace("https://billing.example/", &billing.url);
    service.put("/v1/engines/billing", serde_json::from_str(&registration).unwrap()).await.expect(201);
    publish(&service, "invoice", None).await;
    let id = service.create("invoice", json!({"email": "ada@example.com", "cents": 250})).await;
    reaches(&service, &id, "payment", "status", "running").await;
    service.post(&format!("/v1/tickets/{id}/cancel"), Value::Null).await.expect(200);
    service.finished(&id, "cancelled").await;

    let calls = billing.calls();
    let sent: Vec<_> = calls.iter().map(|call| (&*call.line, call.body.clone())).collect();
    let bill = ("POST /v2/accounts/7/invoices", json!({"cents": 250}));
    let find = ("GET /v2/accounts?email=ada%40example.com", Value::Null);
    assert_eq!(sent, [find, bill.clone(), bill, ("DELETE /v2/invoices/31", Value::Null)]);
    assert!(calls.iter().all(|call| PAGE.contains(&call.line) && call.header("authorization") == "Bearer the-key"));
    assert_eq!(calls[1].header("idempotency-key"), calls[2].header("idempotency-key"));
}
