//! Settling tasks by hand, bulk actions, erasure, and deleting workflows.

use axum::http::StatusCode;
use futures_util::future::join;
use serde_json::{Value, json};

use crate::harness::{Endpoint, Service, chain, text, until, until_some};

fn waiting(name: &str) -> Value {
    json!({"name": name, "tasks": [{"id": "wait", "signal": {"name": "go"}}]})
}

fn calling(name: &str, callee: &str) -> Value {
    json!({"name": name, "tasks": [{"id": "call", "call": {"workflow": callee}}]})
}

async fn child_of(service: &Service, parent: &str) -> String {
    let child = async || service.ticket(parent).await["tasks"]["call"]["children"][0].as_str().map(String::from);
    let child = until_some("it has a child", child).await;
    until("the child exists", async || service.get(&format!("/v1/tickets/{child}")).await.status == 200).await;
    child
}

/// How many rows of all tables hold the text.
async fn traces(service: &Service, text: &str) -> i64 {
    let count = format!(
        "SELECT sum((xpath('//count/text()', query_to_xml(
             format('SELECT count(*) FROM hooke.%I t WHERE t::text LIKE ''%%{text}%%''', tablename), false, false, ''
         )))[1]::text::bigint)::bigint FROM pg_tables WHERE schemaname = 'hooke'"
    );
    service.database().number(count).await
}

#[tokio::test]
async fn an_operator_settles_tasks_and_their_attempts_are_called_off() {
    let (service, engine) = (Service::start().await, Endpoint::accepting().await);
    service.register("engine", &engine, 1).await;
    let mut definition = chain("flow", &["a", "b"]);
    definition["tasks"][0]["output_schema"] = json!({"type": "object"});
    service.publish(definition).await;
    let id = service.create("flow", json!({})).await;
    let settle = async |path: &str, body| service.post(&format!("/v1/tickets/{id}/tasks/{path}"), body).await;
    let first = engine.call(0).await;
    settle("b/skip", Value::Null).await.expect(409);
    settle("c/skip", Value::Null).await.expect(404);
    settle("a/complete", json!({"output": 1})).await.expect(422);

    let failed = settle("a/fail", json!({"reason": "it hangs"})).await.expect(200);
    assert_eq!([&failed["error"]["code"], &failed["error"]["message"]], ["failed_by_operator", "it hangs"]);
    assert_eq!(settle("a/complete", json!({"output": {"n": 1}})).await.expect(200)["status"], "running");
    // The engine's one slot is free only once it has heard of that.
    assert_eq!(engine.count(), 1);
    first.callback().post("/heartbeat", Value::Null).await.expect(409);
    assert_eq!(engine.call(1).await.body["input"]["outputs"], json!({"a": {"n": 1}}));
    assert_eq!(settle("b/skip", Value::Null).await.expect(200)["status"], "completed");
}

#[tokio::test]
async fn a_bulk_action_touches_what_its_dry_run_counts_and_nothing_else() {
    let service = Service::start().await;
    service.publish(waiting("flow")).await;
    let ticket =
        |n: u32| json!({"workflow": "flow", "labels": {"batch": if n.is_multiple_of(10) { "b" } else { "a" }}});
    let made = service.post("/v1/tickets/batch", json!({"tickets": (0..600).map(ticket).collect::<Value>()})).await;
    let one = text(&made.expect(201)["items"][1]["id"]);
    service.post(&format!("/v1/tickets/{one}/signals/go"), Value::Null).await.expect(200);
    let bulk = async |query: &str, action: &str| {
        service.post(&format!("/v1/tickets/bulk?{query}"), json!({"action": action, "reason": "a bad import"})).await
    };
    for query in ["", "dry_run=true", "label=", "label=batch=a&limit=5", "sort=deadline", "label=batch=a&dry_run="] {
        bulk(query, "cancel").await.expect(422);
    }
    for (action, changed, refused) in
        [("pause", 539, 1), ("pause", 0, 540), ("resume", 539, 1), ("delete", 1, 539), ("cancel", 539, 0)]
    {
        for query in ["dry_run=true&label=batch=a", "label=batch=a"] {
            assert_eq!(
                bulk(query, action).await.expect(200),
                json!({"changed": changed, "refused": refused}),
                "{action}"
            );
        }
    }
    assert_eq!(traces(&service, "a bad import").await, 3 * 539);
    assert_eq!(bulk("workflow=flow", "delete").await.expect(200), json!({"changed": 539, "refused": 60}));
    assert_eq!(service.database().number("SELECT count(*) FROM tickets WHERE standing = 'running'").await, 60);
    assert_eq!(service.database().number("SELECT count(DISTINCT ticket) FROM journal").await, 60);
}

#[tokio::test]
async fn erasing_leaves_nothing_of_a_family_and_waits_until_all_of_it_has_finished() {
    let service = Service::start().await;
    for definition in [waiting("leaf"), calling("middle", "leaf"), calling("top", "middle")] {
        service.publish(definition).await;
    }
    let subscriber =
        Endpoint::start(async |call| (StatusCode::BAD_GATEWAY, call.body["data"]["ticket"]["data"].to_string()));
    let subscription = json!({"url": subscriber.await.url, "events": ["ticket.completed"]});
    service.put("/v1/subscriptions/audit", subscription).await.expect(201);
    let mut families = Vec::new();
    for name in ["Erasable", "Bystander"] {
        let top = service.create("top", json!({"name": name})).await;
        let middle = child_of(&service, &top).await;
        families.push([child_of(&service, &middle).await, middle, top]);
    }
    let [leaf, middle, top] = &families[0];
    let erase = async |id: &str| service.delete(&format!("/v1/tickets/{id}")).await;
    assert_eq!(erase(top).await.expect(409)["state"], "running");
    service.post(&format!("/v1/tickets/{leaf}/signals/go"), json!("Erasable".repeat(20_000))).await.expect(200);
    service.finished(top, "completed").await;
    let refusals = "SELECT count(*) FROM deliveries WHERE attempts > 0 AND due_at < now_micros() + 9e6";
    until("all are refused", async || service.database().number(refusals).await == 3).await;

    erase(middle).await.expect(204);
    service.get(&format!("/v1/tickets/{leaf}")).await.expect(404);
    erase(top).await.expect(204);
    erase(top).await.expect(404);
    assert_eq!(traces(&service, "Erasable").await, 0);

    // The children of a quarantined ticket run on.
    let [leaf, _, top] = &families[1];
    service
        .database()
        .execute(format!("INSERT INTO quarantine (ticket, cause) VALUES (x'{top}'::bigint, 'damaged')"))
        .await;
    assert!(text(&erase(top).await.expect(409)["detail"]).contains("cancel that first"));
    service.post(&format!("/v1/tickets/{leaf}/signals/go"), Value::Null).await.expect(200);
    service.finished(&families[1][1], "completed").await;
    erase(top).await.expect(204);
    let left =
        "SELECT count(*) FROM (SELECT FROM tickets UNION ALL SELECT FROM quarantine UNION ALL SELECT FROM messages) t";
    assert_eq!(service.database().number(left).await, 0);
}

#[tokio::test]
async fn a_child_is_kept_while_its_root_may_need_it() {
    let service = Service::start().await;
    service.publish(waiting("leaf")).await;
    let mut top = calling("top", "leaf");
    top["tasks"].as_array_mut().unwrap().push(json!({"id": "wait", "signal": {"name": "go"}}));
    service.publish(top).await;
    let child = child_of(&service, &service.create("top", json!({})).await).await;
    service.post(&format!("/v1/tickets/{child}/signals/go"), Value::Null).await.expect(200);
    assert_eq!(service.delete(&format!("/v1/tickets/{child}")).await.expect(409)["code"], "in_use");
}

#[tokio::test]
async fn erasing_frees_the_slot_of_an_attempt_that_is_still_open() {
    let (service, engine) = (Service::start().await, Endpoint::accepting().await);
    service.register("engine", &engine, 1).await;
    service.publish(json!({"name": "flow", "tasks": [{"id": "a", "timeout": "1h"}]})).await;
    let id = service.create("flow", json!({})).await;
    let call = engine.call(0).await;
    call.callback().post("/heartbeat", Value::Null).await.expect(200);
    let next = service.create("flow", json!({})).await;
    service.post(&format!("/v1/tickets/{id}/cancel"), Value::Null).await.expect(200);
    service.delete(&format!("/v1/tickets/{id}")).await.expect(204);
    assert_eq!(engine.call(1).await.body["ticket"]["id"], next);
    assert!(call.callback().post("/complete", json!("Erasable")).await.status >= 400);
    assert_eq!(traces(&service, "Erasable").await, 0);
}

#[tokio::test]
async fn a_ticket_is_erased_or_reopened_but_never_both() {
    let service = Service::start().await;
    service.publish(waiting("flow")).await;
    for _ in 0..40 {
        let path = format!("/v1/tickets/{}", service.create("flow", json!({})).await);
        service.post(&format!("{path}/signals/go"), Value::Null).await.expect(200);
        let rewind = format!("{path}/rewind");
        let (erased, reopened) = join(service.delete(&path), service.post(&rewind, json!({"task": "wait"}))).await;
        let statuses = (erased.status, reopened.status, service.get(&path).await.status);
        assert!(matches!(statuses, (204, 404, 404) | (409, 200, 200)), "{statuses:?}");
    }
    let strays = "SELECT count(*) FROM journal WHERE changes IS NULL OR ticket NOT IN (SELECT id FROM tickets)";
    assert_eq!(service.database().number(strays).await, 0);
}

#[tokio::test]
async fn a_workflow_is_deleted_once_nothing_needs_it_and_its_name_starts_anew() {
    let service = Service::start().await;
    service.publish(waiting("flow")).await;
    service.publish(calling("caller", "flow")).await;
    let schedule = json!({"every": "1d", "paused": true, "ticket": {"workflow": "flow"}});
    service.put("/v1/schedules/daily", schedule).await.expect(201);
    let ticket = format!("/v1/tickets/{}", service.create("flow", json!({})).await);
    service.post(&format!("{ticket}/cancel"), Value::Null).await.expect(200);
    for (user, path) in [("tickets", &*ticket), ("daily", "/v1/schedules/daily"), ("caller", "/v1/workflows/caller")] {
        assert!(text(&service.delete("/v1/workflows/flow").await.expect(409)["detail"]).contains(user));
        service.delete(path).await.expect(204);
    }
    service.delete("/v1/workflows/flow").await.expect(204);
    service.delete("/v1/workflows/flow").await.expect(404);
    service.post("/v1/tickets", json!({"workflow": "flow"})).await.expect(404);

    for n in 0..30 {
        let task = format!("t{n}");
        assert_eq!(
            service.publish(json!({"name": "flow", "tasks": [{"id": task, "sleep": "0s"}]})).await["version"],
            1
        );
        let create = service.post("/v1/tickets", json!({"workflow": "flow"}));
        let (deleted, made) = join(service.delete("/v1/workflows/flow"), create).await;
        assert!(matches!((deleted.status, made.status), (204, 404) | (409, 201)), "{deleted:?} {made:?}");
        if made.status == 201 {
            let id = text(&made.body["id"]);
            assert_eq!(service.finished(&id, "completed").await["tasks"][&task]["status"], "succeeded");
            service.delete(&format!("/v1/tickets/{id}")).await.expect(204);
            service.delete("/v1/workflows/flow").await.expect(204);
        }
    }
}

#[tokio::test]
async fn a_bulk_cancel_reaches_parents_before_their_children() {
    let service = Service::start().await;
    service.publish(json!({"name": "child", "tasks": [{"id": "ask", "signal": {"name": "go"}}]})).await;
    service.publish(json!({"name": "parent", "tasks": [{"id": "call", "call": {"workflow": "child"}}]})).await;
    // More children than are changed at a time.
    service.post("/v1/tickets/batch", json!({"tickets": vec![json!({"workflow": "parent"}); 600]})).await.expect(201);
    let count = async |query: &str| {
        service.get(&format!("/v1/tickets?limit=1000&{query}")).await.expect(200)["items"].as_array().unwrap().len()
    };
    until("all children wait", async || count("awaiting=go").await == 600).await;
    service.post("/v1/tickets/bulk?status=running", json!({"action": "cancel"})).await.expect(200);
    until("none is under way", async || count("status=running&status=undoing").await == 0).await;
    assert_eq!(count("workflow=parent&status=cancelled").await, 600);
}
