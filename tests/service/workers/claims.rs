use super::*;
use crate::harness::Endpoint;

#[tokio::test]
async fn a_worker_gets_the_most_urgent_within_its_slots_and_can_list_them_again() {
    let service = service_with(json!([{"id": "a"}])).await;
    let (worker, other) = (as_worker(&service, "gpu").await, as_worker(&service, "cpu").await);
    let mut ids = Vec::new();
    for hours in ["4h", "3h", "2h", "1h"] {
        ids.insert(0, create_due_in(&service, hours).await);
    }
    assert_eq!(list(&worker, "queue").await.iter().map(|entry| text(&entry["ticket"])).collect::<Vec<_>>(), ids);
    let mut calls = claim(&worker, json!({"worker": "one", "slots": 2})).await;
    assert_eq!(tickets(&calls), ids[..2]);
    assert!(claim(&worker, json!({"worker": "one", "slots": 2})).await.is_empty());
    assert_eq!(tickets(&claim(&worker, json!({"worker": "two"})).await), ids[2..3]);

    calls.reverse();
    assert_eq!(list(&worker, "claims?worker=one").await, calls);
    let first = worker.get("/v1/pools/default/claims?limit=2").await.expect(200);
    let rest = list(&worker, &format!("claims?cursor={}", text(&first["next_cursor"]))).await;
    assert_eq!((items(&first).len(), rest.len(), list(&other, "claims").await.len()), (2, 1, 0));
    let pool = service.get("/v1/pools/default").await.expect(200);
    assert_eq!(json!([pool["slots"], pool["running"], pool["ready"], pool["down"]]), json!([3, 3, 1, false]));
}

#[tokio::test]
async fn each_result_of_a_batch_gets_the_status_of_its_callback() {
    let service = service_with(json!([{"id": "a", "output_schema": {"type": "integer"}}])).await;
    let mut ids = Vec::new();
    for _ in 0..6 {
        ids.push(service.create("flow", json!({})).await);
    }
    let calls = claim(&service, json!({"slots": 6})).await;
    assert_eq!(call_back(&service, &calls[5], "release", Value::Null).await, 200);
    let mut wrong_token = result(&calls[3], json!({"output": 1}));
    wrong_token["token"] = calls[0]["callback"]["token"].clone();
    let results = json!([
        result(&calls[0], json!({"output": 7})),
        result(&calls[1], json!({"error": "out of stock"})),
        result(&calls[2], json!({"output": "seven"})),
        wrong_token,
        result(&calls[4], json!({})),
        result(&calls[5], json!({"output": 1})),
    ]);
    // The second time is the repeat after a lost answer. Neither waits, since a result was refused.
    for slots in [0, 1] {
        let answer =
            service.post(&format!("{CLAIM}?wait=5m"), json!({"slots": slots, "results": results})).await.expect(200);
        let statuses: Value = answer["results"].as_array().unwrap().iter().map(|it| it["status"].clone()).collect();
        assert_eq!((statuses, &answer["items"]), (json!([200, 200, 422, 401, 422, 409]), &json!([])));
    }
    assert_eq!(service.finished(&ids[0], "completed").await["tasks"]["a"]["output"], 7);
    assert!(text(&service.finished(&ids[1], "failed").await["error"]["message"]).contains("out of stock"));
    assert_eq!(tickets(&list(&service, "claims").await), ids[2..5]);
}

#[tokio::test]
async fn a_silent_workers_task_goes_to_another_and_its_late_result_does_not_count() {
    let service = service_with(json!([{"id": "a", "retry": {"backoff": "1ms"}}])).await;
    let id = service.create("flow", json!({})).await;
    let silent = claim_one(&service, json!({"worker": "silent", "lease": "50ms"})).await;
    let next = claim_one(&service, json!({"worker": "next"})).await;
    assert_eq!((&next["attempt"], &next["idempotency_key"]), (&json!(2), &silent["idempotency_key"]));
    assert_eq!(call_back(&service, &silent, "complete", json!("late")).await, 409);
    assert_eq!(call_back(&service, &next, "complete", json!("fresh")).await, 200);
    assert_eq!(service.finished(&id, "completed").await["tasks"]["a"]["output"], "fresh");
}

#[tokio::test]
async fn workers_share_the_queue_with_engines() {
    let (service, engine) = (service_with(json!([{"id": "a"}])).await, Endpoint::accepting().await);
    service.register("engine", &engine, 1).await;
    service.create("flow", json!({})).await;
    let pushed = engine.call(0).await;
    let [later, sooner] = [create_due_in(&service, "2h").await, create_due_in(&service, "1h").await];
    let pulled = claim_one(&service, json!({})).await;
    pushed.callback().post("/complete", json!({})).await.expect(200);
    assert_eq!(tickets(&[pulled.clone(), engine.call(1).await.body]), [sooner, later]);
    let extra = ["idempotency_key", "traceparent"].map(String::from);
    assert!(pushed.body.as_object().unwrap().keys().chain(&extra).all(|field| pulled.get(field).is_some()), "{pulled}");
}

#[tokio::test]
async fn large_inputs_come_a_few_at_a_time_and_can_be_listed_after_a_crash() {
    let mut service = service_with(json!([{"id": "a"}])).await;
    let data = json!("x".repeat(900_000));
    for _ in 0..7 {
        service.create("flow", data.clone()).await;
    }
    let first = claim(&service, json!({"slots": 7})).await.len();
    assert!((1..7).contains(&first), "{first}");
    service.crash().await;
    let held = list(&service, "claims").await;
    assert!(held.len() == first && held.iter().all(|call| call["input"]["data"] == data));
}

#[tokio::test]
async fn a_claim_that_cannot_be_served_is_told_why() {
    let service = service_with(json!([{"id": "a"}, {"id": "b", "pool": "other"}])).await;
    let id = service.create("flow", json!({})).await;
    for (body, field) in [
        (json!({"slots": 1001}), "slots"),
        (json!({"slots": 0, "ticket": id}), "slots"),
        (json!({"worker": ""}), "worker"),
        (json!({"worker": "a\nb"}), "worker"),
        (json!({"lease": "0s"}), "lease"),
        (json!({"task": "a"}), "task"),
    ] {
        assert_eq!(service.post(CLAIM, body).await.expect(422)["field"], field);
    }
    service.post(CLAIM, json!({"slot": 2})).await.expect(422);
    assert_eq!(service.post(&format!("{CLAIM}?wait=6m"), json!({})).await.expect(422)["field"], "wait");
    service.post("/v1/pools/misspelt/claim", json!({})).await.expect(404);
    for pick in
        [json!({"ticket": id, "task": "b"}), json!({"ticket": id, "task": "c"}), json!({"ticket": "0000000000000001"})]
    {
        assert_eq!(service.post(CLAIM, pick).await.expect(409)["code"], "not_claimable");
    }
    let longest = claim_one(&service, json!({"lease": "36500d", "worker": "é".repeat(64)})).await;
    assert_eq!(call_back(&service, &longest, "heartbeat", Value::Null).await, 200);
}

#[tokio::test]
async fn a_workers_key_reaches_its_pools_and_nothing_else() {
    let service = service_with(json!([{"id": "a", "manual": true}, {"id": "b", "pool": "other"}])).await;
    let (worker, id) = (as_worker(&service, "gpu").await, service.create("flow", json!({})).await);
    for path in
        ["pools/other/queue", "pools/other/claims", "pools/default/workers", "pools/default", &format!("tickets/{id}")]
    {
        worker.get(&format!("/v1/{path}")).await.expect(403);
    }
    for path in ["pools/other/claim", &format!("tickets/{id}/tasks/a/release"), &format!("tickets/{id}/tasks/a/assign")]
    {
        worker.post(&format!("/v1/{path}"), json!({})).await.expect(403);
    }
    let viewer = service.post("/v1/keys", json!({"name": "v", "role": "viewer"})).await.expect(201);
    Api::new(&service.url, &text(&viewer["key"])).post(CLAIM, json!({})).await.expect(403);
    assert_eq!(tickets(&claim(&worker, Value::Null).await), [id]);
}

#[tokio::test]
async fn a_key_that_is_deleted_while_it_waits_gets_nothing() {
    let service = service_with(json!([{"id": "a"}])).await;
    let key =
        service.post("/v1/keys", json!({"name": "gone", "role": "worker", "pools": ["default"]})).await.expect(201);
    let worker = Api::new(&service.url, &text(&key["key"]));
    let waiting = tokio::spawn(async move { worker.post(&format!("{CLAIM}?wait=80s"), json!({})).await });
    until("it waits", async || !list(&service, "workers").await.is_empty()).await;
    service.delete(&format!("/v1/keys/{}", text(&key["id"]))).await.expect(204);
    // Any key is trusted for a second after it was checked.
    service.post(&format!("{CLAIM}?wait=1100ms"), json!({})).await.expect(200);
    service.create("flow", json!({})).await;
    waiting.await.unwrap().expect(401);
    assert_eq!(claim_one(&service, json!({})).await["attempt"], 1);
}
