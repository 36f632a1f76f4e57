//! Whether a loop slows down with its passes, and whether runs that wait for one key slow down other keys.

use anyhow::{Context, Result};
use serde_json::json;

use crate::load::rate;
use crate::rates::per_second;
use crate::report;
use crate::service::Service;

/// The passes over which each of the two figures is a mean.
const WINDOW: usize = 100;

pub async fn loops() -> Result<()> {
    let hooke = Service::start(&[]).await?;
    for (name, undo) in [("plain", None), ("with-undo", Some(json!({"task": "u"})))] {
        let back = json!({"back_to": "work", "when": "passes.check <= 10050", "at_most": 20_000});
        let tasks = json!([{"id": "work", "undo": undo}, {"id": "check", "after": ["work"], "emits": [back]}]);
        hooke.publish(&json!({"name": name, "tasks": tasks})).await?;
        hooke.run(json!({"workflow": name})).await?;
        let returns = times_of_returns(&hooke, name).await?;
        let around = |pass: usize| {
            returns[pass + WINDOW / 2 - 1].duration_since(returns[pass - WINDOW / 2 - 1]).unsigned_abs() / WINDOW as u32
        };
        report(
            &format!("{name}: the 100th pass, and the 10,000th"),
            format!("{:.2?}, {:.2?}", around(100), around(10_000)),
        );
    }
    Ok(())
}

async fn times_of_returns(hooke: &Service, workflow: &str) -> Result<Vec<jiff::Timestamp>> {
    let tickets = hooke.get(&format!("/v1/tickets?workflow={workflow}")).await?;
    let history =
        format!("/v1/tickets/{}/history?limit=1000", tickets["items"][0]["id"].as_str().context("no ticket")?);
    let (mut times, mut page) = (Vec::new(), hooke.get(&history).await?);
    loop {
        for entry in page["items"].as_array().into_iter().flatten().filter(|entry| entry["type"] == "went_back") {
            times.push(serde_json::from_value(entry["at"].clone())?);
        }
        let Some(cursor) = page["next_cursor"].as_str() else { return Ok(times) };
        page = hooke.get(&format!("{history}&cursor={cursor}")).await?;
    }
}

/// Two services take turns, so that the machine's changing speed bears on both alike.
pub async fn limits() -> Result<()> {
    const ROUNDS: usize = 4;
    let task = json!({"id": "charge", "limit": {"key": "data.customer", "at_most": 1},
                      "pool": {"choose": "data.pool", "from": ["default", "unstaffed"]}});
    let request =
        |customer: usize, pool: &str| json!({"workflow": "charge", "data": {"customer": customer, "pool": pool}});
    let services = [Service::start(&[]).await?, Service::start(&[]).await?];
    for hooke in &services {
        hooke.publish(&json!({"name": "charge", "tasks": [task]})).await?;
    }
    // The first gets the key and no engine. All the others are for the pool that is measured.
    services[1].post("/v1/tickets", &request(0, "unstaffed")).await?;
    services[1].create_many(100_000, |_| request(0, "default")).await?;
    let mut rates = [0.0; 2];
    for _ in 0..ROUNDS {
        for (hooke, mean) in services.iter().zip(&mut rates) {
            *mean += rate(256, async |serial| hooke.run(request(serial + 1, "default")).await).await? / ROUNDS as f64;
        }
    }
    report("one limited step, a key each", per_second(rates[0]));
    report("the same, with 100,000 parked behind another key", per_second(rates[1]));
    report("memory with those", services[1].process.memory()?);
    Ok(())
}
