//! What claims cost while they wait, and how fast workers get through tickets.

use anyhow::{Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::load::{fetch, latency, rate, until};
use crate::rates::per_second;
use crate::report;
use crate::service::{self, Service};

const IDLE_CLAIMS: u64 = 5_000;

pub async fn claims() -> Result<()> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let hooke = Service::start(&[]).await?;
    hooke.publish(&service::chain("pulled", 5, "pulled")).await?;
    let run = async |serial| hooke.run_on("pulled", serial).await;

    report("no claims", hooke.process.processor().await?);
    let before = hooke.process.resident_bytes()?;
    let mut workers = start(&hooke, IDLE_CLAIMS, 1, "5m").await?;
    report("5,000 idle claims", hooke.process.processor().await?);
    let each = hooke.process.resident_bytes()?.saturating_sub(before) / IDLE_CLAIMS;
    report("memory for each", format!("{:.1} kB", each as f64 / 1e3));
    report("a five-step ticket alone, among them", latency(&run).await?);
    ensure!(workers.try_join_next().is_none(), "a worker has failed");
    workers.shutdown().await;

    let mut workers = start(&hooke, 4, 256, "30s").await?;
    report("five-step tickets, 4 workers of 256 slots", per_second(rate(1024, &run).await?));
    ensure!(workers.try_join_next().is_none(), "a worker has failed");
    Ok(())
}

/// Workers that do nothing, and report that with their next claim. Returns once the pool has just these.
async fn start(hooke: &Service, count: u64, slots: u64, wait: &str) -> Result<JoinSet<Result<()>>> {
    let mut workers = JoinSet::new();
    for name in 0..count {
        let request = hooke.request(reqwest::Method::POST, &format!("/v1/pools/pulled/claim?wait={wait}"));
        workers.spawn(async move {
            let mut results = Value::Null;
            loop {
                let body = json!({"worker": name.to_string(), "slots": slots, "results": results}).to_string();
                let answer = fetch(request.try_clone().expect("it has no body").body(body)).await?;
                let result = |call: &Value| json!({"attempt_id": call["attempt_id"], "token": call["callback"]["token"], "output": {}});
                results = serde_json::from_str::<Value>(&answer)?["items"].as_array().into_iter().flatten().map(result).collect();
            }
        });
        // So that the connections do not overflow the listener's queue.
        if name % 100 == 99 {
            hooke.get("/v1/pools/pulled").await?;
        }
    }
    until(async || hooke.get("/v1/pools/pulled").await.is_ok_and(|pool| pool["worker_slots"] == count * slots)).await?;
    Ok(workers)
}
