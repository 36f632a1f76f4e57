//! What many tenants cost, and whether one's flood makes another late.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::{try_join, try_join_all};
use serde_json::{Value, json};

use crate::load::rate;
use crate::rates::per_second;
use crate::report;
use crate::service::{Service, chain, small_data};

pub async fn tenants() -> Result<()> {
    cost().await?;
    flood().await
}

/// The two counts take turns, so that the machine's changing speed bears on both alike.
async fn cost() -> Result<()> {
    const COUNTS: [usize; 2] = [10, 10_000];
    const ROUNDS: usize = 3;
    let (hooke, mut keys, mut means) = (Service::start(&[]).await?, Vec::new(), [0.0; 2]);
    for tenant in 0..COUNTS[1] {
        let made =
            hooke.post("/v1/keys", &json!({"name": "app", "role": "client", "tenant": format!("t{tenant}")})).await?;
        keys.push(serde_json::from_str::<Value>(&made)?["key"].as_str().context("no key")?.to_owned());
    }
    // The first round is not counted, since it looks each key up.
    for round in 0..=ROUNDS {
        for (count, mean) in COUNTS.into_iter().zip(&mut means) {
            let request = |serial| json!({"workflow": "chain", "data": small_data(serial), "deadline": "1h"});
            let rate = rate(256, async |serial| hooke.run_with(&keys[serial % count], request(serial)).await).await?;
            *mean += if round == 0 { 0.0 } else { rate / ROUNDS as f64 };
        }
    }
    for (count, mean) in COUNTS.into_iter().zip(means) {
        report(&format!("five steps, {count} tenants with a key each"), per_second(mean));
    }
    Ok(())
}

/// Three steps of 50 ms on 8 slots, for 15 s, which is room for 800 tickets.
async fn flood() -> Result<()> {
    let hooke = &Service::start(&[]).await?;
    hooke.register("shared", "slow", 8).await?;
    hooke.publish(&chain("shared", 3, "shared")).await?;
    let offer = |tenant: &'static str, tickets: usize, deadline: &'static str| {
        try_join_all((0..tickets).map(move |_| async move {
            tokio::time::sleep(Duration::from_secs(15).mul_f64(fastrand::f64())).await;
            hooke.post("/v1/tickets", &json!({"workflow": "shared", "tenant": tenant, "deadline": deadline})).await
        }))
    };
    try_join(offer("at-30-percent", 240, "1s"), offer("at-200-percent", 1_600, "600ms")).await?;
    hooke.all_finished("shared").await?;
    for row in hooke.get("/v1/reports/sla?group_by=tenant").await?["items"].as_array().into_iter().flatten() {
        report(&format!("on time, {}", row["group"]["tenant"]), format!("{} of {}", row["on_time"], row["tickets"]));
    }
    Ok(())
}
