//! One bad or large thing costs its own ticket, and no other.

use serde_json::{Value, json};

use crate::harness::{Database, Endpoint, Service, chain, text, until, until_some};

fn number(id: &str) -> i64 {
    i64::from_str_radix(id, 16).unwrap()
}

async fn quarantined(service: &Service) -> Value {
    until_some("a ticket is quarantined", async || {
        let list = service.get("/v1/tickets?quarantined=true").await.expect(200);
        list["items"].get(0).cloned()
    })
    .await
}

#[tokio::test]
async fn a_damaged_row_quarantines_its_ticket_until_it_is_mended_and_retried() {
    // The table, its column for the ticket, and the column to damage.
    let places = [
        ("journal", "ticket", "changes"),
        ("tickets", "id", "head"),
        ("tickets", "id", "data"),
        ("work", "ticket", "body"),
        ("blobs", "ticket", "body"),
    ];
    let (mut service, engine) = (Service::start().await, Endpoint::succeeding().await);
    service.publish(chain("other", &["a"])).await;
    service.register("engine", &engine, 1).await;
    for (table, key, column) in places {
        let pool = format!("{table}-{column}");
        let tasks = json!([{"id": "go", "signal": {"name": "go"}}, {"id": "a", "after": ["go"], "pool": pool}]);
        service.publish(json!({"name": pool, "tasks": tasks})).await;
        let (id, healthy) = (service.create(&pool, json!({})).await, service.create(&pool, json!({})).await);
        for id in [&id, &healthy] {
            service.post(&format!("/v1/tickets/{id}/signals/go"), json!("x".repeat(20_000))).await.expect(200);
        }
        let update = |value| format!("UPDATE {table} SET {column} = {value} WHERE {key} = {}", number(&id));
        service.database().execute(update(format!("'[' || {column}"))).await;
        service.crash().await;
        service
            .put(&format!("/v1/engines/{pool}"), json!({"url": engine.url, "slots": 1, "pool": pool}))
            .await
            .expect(201);

        service.finished(&healthy, "completed").await;
        service.run("other", json!({}), "completed").await;
        let listed = quarantined(&service).await;
        assert_eq!((&listed["id"], &listed["workflow"]), (&json!(id), &json!(pool)));
        assert!(text(&listed["quarantined"]).contains("damaged"), "{listed}");
        assert_eq!(
            service.post(&format!("/v1/tickets/{id}/cancel"), json!({})).await.expect(409)["code"],
            "quarantined"
        );
        assert!(text(&service.get("/metrics").await.expect(200)).contains("hooke_quarantined_tickets 1"));
        assert_eq!(service.log().lines().filter(|line| line.contains(&id) && line.contains("ERROR")).count(), 1);

        service.database().execute(update(format!("substr({column}, 2)"))).await;
        service.post(&format!("/v1/tickets/{id}/retry"), json!({})).await.expect(200);
        service.finished(&id, "completed").await;
    }
    assert!(!service.log().contains("reconnecting"), "{}", service.log());
}

#[tokio::test]
async fn a_damaged_version_costs_only_its_own_tickets() {
    let (mut service, engine) = (Service::start().await, Endpoint::succeeding().await);
    service.publish(chain("damaged", &["a"])).await;
    service.publish(chain("other", &["a"])).await;
    let id = service.create("damaged", json!({})).await;
    service.database().execute("UPDATE versions SET definition = '{' WHERE workflow = 'damaged'").await;
    service.crash().await;
    service.register("engine", &engine, 1).await;
    service.run("other", json!({}), "completed").await;
    assert_eq!(quarantined(&service).await["id"], id);
    let refusal = service.post("/v1/tickets", json!({"workflow": "damaged"})).await.expect(500);
    assert!(text(&refusal["detail"]).contains("damaged"), "{refusal}");
}

#[tokio::test]
async fn a_value_that_the_database_refuses_fails_only_its_own_part_of_a_commit() {
    let service = Service::start().await;
    service.publish(json!({"name": "wait", "tasks": [{"id": "go", "signal": {"name": "go"}}]})).await;
    let child = json!([{"id": "a", "call": {"workflow": "wait"}, "input": {"text": "'poi' + 'son'"}}]);
    service.publish(json!({"name": "parent", "tasks": child})).await;
    let refuse = "ALTER TABLE tickets ADD CHECK (data NOT LIKE '%poison%'); ALTER TABLE journal ADD CHECK (changes NOT LIKE '%venom%')";
    service.database().execute(refuse).await;

    let batch = json!({"tickets": [{"workflow": "wait"}, {"workflow": "wait", "data": "poison"}]});
    service.post("/v1/tickets/batch", batch).await.expect(422);
    assert_eq!(service.database().number("SELECT count(*) FROM tickets").await, 0);
    assert_eq!(service.run("parent", json!({}), "failed").await["error"]["code"], "child_lost");

    let batch =
        service.post("/v1/tickets/batch", json!({"tickets": vec![json!({"workflow": "wait"}); 20]})).await.expect(201);
    let signals = (0..).zip(batch["items"].as_array().unwrap()).map(async |(n, ticket)| {
        let path = format!("/v1/tickets/{}/signals/go", text(&ticket["id"]));
        service.post(&path, json!(if n == 7 { "venom" } else { "fine" })).await.status
    });
    let statuses = futures_util::future::join_all(signals).await;
    assert_eq!(statuses, (0..20).map(|n| if n == 7 { 409 } else { 200 }).collect::<Vec<_>>());
    assert_eq!(quarantined(&service).await["id"], batch["items"][7]["id"]);
}

#[tokio::test]
async fn a_replica_cannot_write_a_revision_that_a_snapshot_has_removed() {
    let (stale, engine) = (Service::start().await, Endpoint::accepting().await);
    stale.publish(chain("flow", &["a"])).await;
    stale.register("engine", &engine, 1).await;
    let id = stale.create("flow", json!({})).await;
    let callback = engine.call(0).await.callback();
    callback.post("/heartbeat", Value::Null).await.expect(200);
    until("the 202 is on record", async || stale.ticket(&id).await["tasks"]["a"]["status"] == "running").await;

    // Heartbeats change no work, so the pool's owner is not told of them.
    let other = Service::replica(&stale.database().url()).await;
    let through_other = callback.at(&callback.url.replace(&stale.url, &other.url));
    for _ in 0..150 {
        through_other.post("/heartbeat", Value::Null).await.expect(200);
    }
    assert!(stale.database().number("SELECT count(*) FROM journal").await < 60);
    callback.post("/complete", json!(7)).await.expect(200);
    assert_eq!(other.finished(&id, "completed").await["tasks"]["a"]["output"], 7);
}

#[tokio::test]
async fn many_webhooks_of_a_large_ticket_store_it_once() {
    let (service, gate) = (Service::start().await, std::sync::Arc::new(tokio::sync::Semaphore::new(0)));
    let held = gate.clone();
    let subscriber = Endpoint::start(move |_| {
        let held = held.clone();
        async move { drop(held.acquire().await) }
    });
    let (subscriber, data) = (subscriber.await, json!({"text": "x".repeat(100_000)}));
    service.put("/v1/subscriptions/late", json!({"url": subscriber.url, "events": ["task.late"]})).await.expect(201);
    let tasks: Vec<_> = (0..20).map(|n| json!({"id": format!("t{n}")})).collect();
    service.publish(json!({"name": "wide", "deadline": "0s", "tasks": tasks})).await;
    service.create("wide", data.clone()).await;
    let stored = "SELECT (SELECT sum(length(body)) FROM deliveries) + (SELECT sum(length(body)) FROM webhook_tails)";
    assert!(service.database().number(stored).await < 110_000);

    gate.add_permits(1);
    let last = subscriber.call(19).await;
    assert_eq!((&last.body["type"], &last.body["data"]["ticket"]["data"]), (&json!("task.late"), &data));
    assert!(last.body["data"]["task"].is_string());
    until("nothing is left", async || service.database().number("SELECT count(*) FROM webhook_tails").await == 0).await;
}

#[tokio::test]
async fn large_outputs_are_shown_whole_after_a_restart_and_go_with_their_ticket() {
    let mut service = Service::start_with(&["--retention", "1s"]).await;
    let tasks = json!([{"id": "a", "signal": {"name": "a"}}, {"id": "b", "after": ["a"], "signal": {"name": "b"}}]);
    service.publish(json!({"name": "wait", "tasks": tasks})).await;
    let (id, output) = (service.create("wait", json!({})).await, json!("é".repeat(200_000)));
    service.post(&format!("/v1/tickets/{id}/signals/a"), output.clone()).await.expect(200);
    service.crash().await;
    assert_eq!(service.ticket(&id).await["tasks"]["a"]["output"], output);
    let answer = service.post(&format!("/v1/tickets/{id}/signals/b"), json!(1)).await.expect(200);
    assert_eq!(answer["tasks"]["a"]["output"], output);
    until("no blob is left", async || service.database().number("SELECT count(*) FROM blobs").await == 0).await;
}

#[tokio::test]
async fn children_wait_for_room_in_a_full_pool() {
    let (service, engine) = (Service::start_with(&["--max-backlog", "2"]).await, Endpoint::succeeding().await);
    service.publish(chain("child", &["a"])).await;
    let each = json!([{"id": "each", "for_each": "[1, 2, 3]", "call": {"workflow": "child"}}]);
    service.publish(json!({"name": "parent", "tasks": each})).await;
    service.post("/v1/tickets/batch", json!({"tickets": vec![json!({"workflow": "child"}); 2]})).await.expect(201);
    let refusal = service.post("/v1/tickets", json!({"workflow": "child"})).await.expect(429);
    assert!(text(&refusal["detail"]).contains("default"), "{refusal}");

    let parent = service.create("parent", json!({})).await;
    until("the children exist", async || service.database().number("SELECT count(*) FROM tickets").await == 6).await;
    assert_eq!(service.database().number("SELECT count(*) FROM work").await, 2);
    service.register("engine", &engine, 1).await;
    service.finished(&parent, "completed").await;
}

#[tokio::test]
async fn a_database_in_another_encoding_is_refused() {
    let database = Database::start().await;
    database.execute("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0").await;
    Service::refuses(&database.url().replace("///postgres", "///latin"), "UTF8").await;
}
