//! Workers and people, who claim their tasks.

mod claims;
mod people;
mod programs;
mod replicas;

use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::harness::{Api, Service, text, until};

const CLAIM: &str = "/v1/pools/default/claim";

async fn service_with(tasks: Value) -> Service {
    let service = Service::start().await;
    service.publish(json!({"name": "flow", "tasks": tasks})).await;
    service
}

/// Makes a worker's key for the default pool.
async fn key_of(admin: &Api, name: &str) -> String {
    text(
        &admin.post("/v1/keys", json!({"name": name, "role": "worker", "pools": ["default"]})).await.expect(201)["key"],
    )
}

async fn as_worker(admin: &Api, name: &str) -> Api {
    Api::new(&admin.url, &key_of(admin, name).await)
}

fn items(page: &Value) -> Vec<Value> {
    page["items"].as_array().unwrap().clone()
}

async fn list(api: &Api, what: &str) -> Vec<Value> {
    items(&api.get(&format!("/v1/pools/default/{what}")).await.expect(200))
}

/// Does not wait.
async fn claim(api: &Api, body: Value) -> Vec<Value> {
    items(&api.post(CLAIM, body).await.expect(200))
}

/// Waits for exactly one call.
async fn claim_one(api: &Api, body: Value) -> Value {
    let calls = items(&api.post(&format!("{CLAIM}?wait=80s"), body).await.expect(200));
    assert_eq!(calls.len(), 1, "{calls:?}");
    calls[0].clone()
}

/// Opens a claim under a `worker` that is new, and returns once the pool's owner has it.
async fn open_claim(api: &Api, admin: &Api, worker: &str) -> JoinHandle<Vec<Value>> {
    let (api, body) = (api.clone(), json!({"worker": worker}));
    let claim = tokio::spawn(async move { items(&api.post(&format!("{CLAIM}?wait=80s"), body).await.expect(200)) });
    let is_it = |listed: &Value| text(&listed["name"]).ends_with(&format!("/{worker}"));
    until("the claim is open", async || list(admin, "workers").await.iter().any(is_it)).await;
    claim
}

fn tickets(calls: &[Value]) -> Vec<String> {
    calls.iter().map(|call| text(&call["ticket"]["id"])).collect()
}

/// Returns the status.
async fn call_back(api: &Api, call: &Value, verb: &str, body: Value) -> u16 {
    let holder = Api::new(&api.url, &text(&call["callback"]["token"]));
    holder.post(&format!("/v1/attempts/{}/{verb}", text(&call["attempt_id"])), body).await.status
}

/// An entry of `results`.
fn result(call: &Value, mut fields: Value) -> Value {
    (fields["attempt_id"], fields["token"]) = (call["attempt_id"].clone(), call["callback"]["token"].clone());
    fields
}

async fn create_due_in(api: &Api, deadline: &str) -> String {
    text(&api.post("/v1/tickets", json!({"workflow": "flow", "deadline": deadline})).await.expect(201)["id"])
}
