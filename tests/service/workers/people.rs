use super::*;
use crate::harness::Endpoint;

#[tokio::test]
async fn a_person_picks_a_task_meets_its_schema_and_gets_the_follow_up() {
    let answer = json!({"id": "answer", "manual": true, "output_schema": {"type": "object", "required": ["reply"]}});
    let follow_up = json!({"id": "follow_up", "after": ["answer"], "manual": true, "assignee": "workers.answer"});
    let (service, engine) = (service_with(json!([answer, follow_up])).await, Endpoint::succeeding().await);
    service.register("engine", &engine, 4).await;
    let (ada, bob) = (as_worker(&service, "ada").await, as_worker(&service, "bob").await);
    let [urgent, id] = [create_due_in(&service, "1h").await, create_due_in(&service, "2h").await];
    assert_eq!(service.ticket(&id).await["tasks"]["answer"]["waiting_for"], "claim");

    let call = claim_one(&ada, json!({"ticket": id, "task": "answer"})).await;
    assert_eq!(call["lease_ms"], Value::Null);
    bob.post(CLAIM, json!({"ticket": id})).await.expect(409);
    ada.post(CLAIM, json!({"ticket": urgent})).await.expect(409);
    assert_eq!(call_back(&ada, &call, "complete", json!({})).await, 422);
    assert_eq!(call_back(&ada, &call, "complete", json!({"reply": "done"})).await, 200);

    assert_eq!(tickets(&claim(&bob, json!({"slots": 2})).await), [urgent]);
    assert!(list(&bob, "queue").await.is_empty());
    assert_eq!(list(&service, "queue").await[0]["assignee"], "ada");
    let her_other_key = as_worker(&service, "ada").await;
    assert_eq!(claim_one(&her_other_key, json!({})).await["task"], "follow_up");
    assert_eq!((list(&ada, "claims").await.len(), engine.count()), (1, 0));
}

#[tokio::test]
async fn a_lead_releases_and_reassigns_and_history_says_why() {
    let service = service_with(json!([{"id": "a", "manual": true, "retry": {"attempts": 1}}])).await;
    let (ada, bob) = (as_worker(&service, "ada").await, as_worker(&service, "bob").await);
    let id = service.create("flow", json!({})).await;
    let command = async |verb: &str, body| service.post(&format!("/v1/tickets/{id}/tasks/{verb}"), body).await;

    let first = claim_one(&ada, json!({})).await;
    assert_eq!(list(&service, "workers").await[0]["attempts"][0]["ticket"], id);
    assert_eq!(command("a/release", json!({"reason": "off sick"})).await.expect(200)["tasks"]["a"]["status"], "ready");
    assert_eq!(call_back(&ada, &first, "complete", json!(1)).await, 409);

    let second = claim_one(&ada, json!({})).await;
    let waiting = open_claim(&bob, &service, "desk").await;
    assert_eq!(command("a/assign", json!({"assignee": "bob"})).await.expect(200)["tasks"]["a"]["assignee"], "bob");
    let third = waiting.await.unwrap().remove(0);
    assert_eq!(call_back(&ada, &second, "complete", json!(2)).await, 409);
    command("a/assign", json!({})).await.expect(422);
    command("b/assign", json!({"assignee": null})).await.expect(404);
    assert_eq!(call_back(&bob, &third, "complete", json!(3)).await, 200);
    assert_eq!(service.finished(&id, "completed").await["tasks"]["a"]["output"], 3);
    command("a/release", Value::Null).await.expect(409);

    let history = items(&service.get(&format!("/v1/tickets/{id}/history")).await.expect(200));
    let released = history.iter().find(|entry| entry["type"] == "released").unwrap();
    assert_eq!(json!([released["engine"], released["reason"]]), json!(["ada", "off sick"]));
    assert_eq!(history.iter().filter(|entry| entry["type"] == "assigned").count(), 1);
}

#[tokio::test]
async fn cancelling_frees_a_person_at_once_and_an_engine_compensates() {
    let service = service_with(json!([{"id": "a", "manual": true, "undo": {"task": "tidy"}}])).await;
    let engine = Endpoint::succeeding().await;
    service.register("engine", &engine, 1).await;
    let [id, next] = [create_due_in(&service, "1h").await, create_due_in(&service, "2h").await];
    let call = claim_one(&service, json!({})).await;
    service.post(&format!("/v1/tickets/{id}/cancel"), Value::Null).await.expect(200);
    service.finished(&id, "cancelled").await;
    assert_eq!(engine.call(0).await.body["task"], "tidy");
    assert_eq!(tickets(&claim(&service, json!({})).await), [next]);
    assert_eq!(call_back(&service, &call, "complete", json!(1)).await, 409);
}

#[tokio::test]
async fn a_held_task_and_a_reserved_one_outlast_a_migration() {
    let task = json!({"id": "a", "manual": true, "assignee": "'ada'"});
    let service = service_with(json!([task])).await;
    let (ada, bob) = (as_worker(&service, "ada").await, as_worker(&service, "bob").await);
    let ids = [create_due_in(&service, "1h").await, create_due_in(&service, "2h").await];
    let held = claim_one(&ada, json!({})).await;
    service.publish(json!({"name": "flow", "tasks": [{"id": "new", "after": ["a"], "sleep": "1ms"}, task]})).await;
    assert_eq!(service.post("/v1/workflows/flow/migrate", json!({"version": 2})).await.expect(200)["migrated"], 2);
    assert!(claim(&ada, json!({})).await.is_empty() && claim(&bob, json!({})).await.is_empty());
    assert_eq!(list(&ada, "claims").await[0]["attempt_id"], held["attempt_id"]);
    let next = claim(&ada, json!({"results": [result(&held, json!({"output": null}))]})).await;
    assert_eq!(tickets(&next), ids[1..]);
    service.finished(&ids[0], "completed").await;
}
