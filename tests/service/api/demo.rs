use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::harness::{Api, Database, Endpoint, Service, until};

fn demo(database: &Database) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hooke"));
    command.env_clear().args(["demo", "--listen", "127.0.0.1:0", "--database-url", &database.url()]).kill_on_drop(true);
    command
}

#[tokio::test]
async fn the_demo_says_where_to_look_and_finishes_its_sample_tickets() {
    let database = Database::start().await;
    let mut process = demo(&database).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
    let mut after = async |caption: &str| loop {
        if let Some((_, value)) = lines.next_line().await.unwrap().unwrap().split_once(caption) {
            return value.trim().to_owned();
        }
    };
    let api = Api::new(after("API docs").await.trim_end_matches("/docs"), &after("Admin key").await);
    let visitor = Api::new(&api.url, &after("Desk key").await);
    let at_risk = "/v1/tickets?workflow=support&at_risk=true&late=false";
    until("the rush puts requests at risk", async || api.get(at_risk).await.expect(200)["items"][0].is_object()).await;
    let call = visitor.post("/v1/pools/desk/claim?wait=60s", json!({})).await.expect(200);
    assert_eq!(call["items"][0]["task"], "answer");
    for workflow in ["claim", "order", "shipment", "incident", "support"] {
        let path = format!("/v1/tickets?workflow={workflow}&status=completed");
        until(&path, async || api.get(&path).await.expect(200)["items"][0].is_object()).await;
    }
}

#[tokio::test]
async fn the_demo_leaves_a_database_in_use_alone() {
    let service = Service::start().await;
    service.register("real", &Endpoint::succeeding().await, 1).await;
    let output = demo(service.database()).output().await.unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("engines of its own"));
    assert!(service.get("/v1/workflows").await.expect(200)["items"][0].is_null());
}
