//! The protocol between Hooke and its engines.

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::harness::{ADMIN_KEY, Api, Endpoint, Service, chain, text, until};

/// A service whose workflow `flow` has one task, `a`, for this engine. Also returns the engine's secret.
async fn service_with(engine: &Endpoint, slots: u32) -> (Service, String) {
    let service = Service::start().await;
    service.publish(chain("flow", &["a"])).await;
    let secret = service.register("engine", engine, slots).await;
    (service, secret)
}

#[tokio::test]
async fn the_status_decides_between_success_another_try_and_failure() {
    // Gives the statuses that the ticket lists, one for each call about it.
    let turn = std::sync::Arc::new(std::sync::Mutex::new(std::collections::HashMap::<String, usize>::new()));
    let engine = Endpoint::start(move |call| {
        let mut turns = turn.lock().unwrap();
        let turn = turns.entry(text(&call.body["ticket"]["id"])).and_modify(|turn| *turn += 1).or_default();
        let status = call.body["input"]["data"]["statuses"][*turn].as_u64().unwrap() as u16;
        async move { (StatusCode::from_u16(status).unwrap(), "\"said\"") }
    });
    let engine = engine.await;
    let (service, _) = service_with(&engine, 1).await;
    let cases = [
        (json!([200]), json!([1]), "completed"),
        (json!([429, 503, 201]), json!([1, 1, 1]), "completed"),
        (json!([408, 500, 200]), json!([1, 2, 3]), "completed"),
        (json!([500, 502, 504]), json!([1, 2, 3]), "failed"),
        (json!([404]), json!([1]), "failed"),
    ];
    for (statuses, attempts, status) in cases {
        let before = engine.calls().len();
        let ticket = service.run("flow", json!({"statuses": statuses}), status).await;
        let calls = engine.calls().split_off(before);
        assert_eq!(calls.iter().map(|call| call.body["attempt"].clone()).collect::<Value>(), attempts, "{statuses}");
        assert!(calls.iter().all(|call| call.header("idempotency-key") == calls[0].header("idempotency-key")));
        let kept = &ticket["tasks"]["a"][if status == "failed" { "error" } else { "output" }];
        assert!(kept.to_string().contains("said"), "{ticket}");
    }
}

#[tokio::test]
async fn a_callback_ends_an_attempt_once() {
    let engine = Endpoint::accepting().await;
    let (service, _) = service_with(&engine, 1).await;
    let id = service.create("flow", json!({})).await;
    let first = engine.call(0).await.callback();
    first.post("/heartbeat", Value::Null).await.expect(200);
    first.post("/fail", json!({"error": "try again", "retry": true})).await.expect(200);

    let second = engine.call(1).await.callback();
    first.post("/complete", json!("too late")).await.expect(409);
    second.post("/complete", json!("in time")).await.expect(200);
    second.post("/complete", json!("in time")).await.expect(200);
    assert_eq!(service.finished(&id, "completed").await["tasks"]["a"]["output"], "in time");
}

#[tokio::test]
async fn a_token_works_for_its_own_attempt_only() {
    let engine = Endpoint::accepting().await;
    let (service, _) = service_with(&engine, 2).await;
    let id = service.create("flow", json!({})).await;
    let ours = engine.call(0).await.callback();
    service.create("flow", json!({})).await;
    let other_token = text(&engine.call(1).await.body["callback"]["token"]);

    for token in [other_token.as_str(), "guess"] {
        Api::new(&ours.url, token).post("/complete", json!(1)).await.expect(401);
        Api::new(&service.url, token).get("/v1/tickets").await.expect(401);
    }
    assert_eq!(service.ticket(&id).await["tasks"]["a"]["status"], "running");
}

#[tokio::test]
async fn after_a_rotation_either_secret_verifies() {
    let engine = Endpoint::succeeding().await;
    let (service, old) = service_with(&engine, 1).await;
    let new = hooke::outbound::new_secret().0;
    service.run("flow", json!({}), "completed").await;
    service.put("/v1/engines/engine", json!({"url": engine.url, "slots": 1, "secret": new})).await.expect(200);
    service.run("flow", json!({}), "completed").await;

    let verified = engine.calls().into_iter().map(|call| [&old, &new].map(|secret| call.is_signed_with(secret)));
    assert_eq!(verified.collect::<Vec<_>>(), [[true, false], [true, true]]);
}

#[tokio::test]
async fn secrets_show_in_no_log_history_or_later_read() {
    let engine = Endpoint::start(async |_| StatusCode::INTERNAL_SERVER_ERROR).await;
    let service = Service::start().await;
    service.publish(chain("flow", &["a"])).await;
    let url = engine.url.replace("://", "://user:hunter2@");
    let made = service.put("/v1/engines/engine", json!({"url": url, "slots": 1})).await.expect(201);
    let subscription = json!({"url": url, "events": ["ticket.failed"]});
    let subscribed = service.put("/v1/subscriptions/audit", subscription).await.expect(201);
    let key = service.post("/v1/keys", json!({"name": "reader", "role": "viewer"})).await.expect(201);
    let ticket = format!("/v1/tickets/{}", text(&service.run("flow", json!({}), "failed").await["id"]));
    until("the failed webhook is logged", async || service.log().contains("not accepted")).await;

    let mut shown = service.log();
    let paths = ["/v1/engines", "/v1/engines/engine", "/v1/subscriptions", "/v1/keys", "/v1/pools", "/metrics"];
    for path in paths.into_iter().chain([ticket.as_str(), &format!("{ticket}/history")]) {
        shown += &service.get(path).await.expect(200).to_string();
    }
    let token = &engine.call(0).await.body["callback"]["token"];
    for secret in [&made["secret"], &subscribed["secret"], &key["key"], token, &json!(ADMIN_KEY), &json!("hunter2")] {
        assert!(!shown.contains(&text(secret)), "{secret} is in {shown}");
    }
}

#[tokio::test]
async fn an_answer_that_never_ends_times_out_and_frees_its_slot() {
    let engine = Endpoint::start(async |call| match call.index {
        0 => Body::from_stream(stream::iter([Ok::<_, std::io::Error>(Bytes::from("["))]).chain(stream::pending())),
        _ => Body::from("1"),
    });
    let engine = engine.await;
    let (service, _) = service_with(&engine, 1).await;
    service.publish(json!({"name": "brief", "tasks": [{"id": "a", "timeout": "1s", "retry": {"attempts": 1}}]})).await;
    service.run("brief", json!({}), "failed").await;
    service.run("flow", json!({}), "completed").await;
}

#[tokio::test]
async fn a_deleted_engine_finishes_its_attempts_takes_no_more_and_goes() {
    let (leaving, staying) = (Endpoint::accepting().await, Endpoint::succeeding().await);
    let (service, _) = service_with(&leaving, 2).await;
    let open = service.create("flow", json!({})).await;
    let callback = leaving.call(0).await.callback();
    assert!(service.delete("/v1/engines/engine").await.status < 300);

    let queued = service.create("flow", json!({})).await;
    service.register("staying", &staying, 1).await;
    service.finished(&queued, "completed").await;
    service.get("/v1/engines/engine").await.expect(200);

    callback.post("/complete", json!(1)).await.expect(200);
    service.finished(&open, "completed").await;
    until("the engine has gone", async || service.get("/v1/engines/engine").await.status == 404).await;
    assert_eq!(leaving.calls().len(), 1);
}

#[tokio::test]
async fn headers_are_sent_kept_until_replaced_and_never_shown() {
    let engine =
        Endpoint::start(async |call| (StatusCode::FORBIDDEN, format!("{:?}", call.headers.get("x-key")))).await;
    let service = Service::start().await;
    service.publish(chain("flow", &["a"])).await;
    let put = async |mut fields: Value| {
        (fields["url"], fields["slots"]) = (json!(engine.url), json!(1));
        service.put("/v1/engines/engine", fields).await
    };
    let mut shown = put(json!({"headers": {"X-Key": "hunter2"}})).await.expect(201).to_string();
    shown += &put(json!({"headers": {"Idempotency-Key": "hunter2"}})).await.expect(422).to_string();
    for fields in [json!({}), json!({"headers": {}})] {
        shown += &put(fields).await.expect(200).to_string();
        shown += &service.run("flow", json!({}), "failed").await.to_string();
    }
    assert_eq!((&*engine.calls()[0].line, engine.calls()[0].header("x-key")), ("POST /", "hunter2"));
    assert_eq!(engine.calls()[1].headers.get("x-key"), None);
    shown += &(service.get("/v1/engines").await.expect(200).to_string() + &service.log());
    assert!(shown.contains("***") && !shown.contains("hunter2"), "{shown}");

    let url = engine.url.replace("://", "://user:password@");
    let both = json!({"url": url, "slots": 1, "headers": {"Authorization": "Bearer hunter2"}});
    service.put("/v1/engines/engine", both).await.expect(422);
}
