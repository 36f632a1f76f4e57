//! Sample traffic that swings into overload and back, and a running account of what the scheduler makes of it.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::client::{ApiClient, log_error, ticket};

const REPORT_INTERVAL: Duration = Duration::from_secs(3);

struct Phase {
    claims_per_second: f64,
    lines: u32,
    caption: &'static str,
}

const CALM: Phase = Phase {
    claims_per_second: 8.0,
    lines: 4,
    caption: "Calm. Each claim is due in 4 s. Its scoring can take 40 to 400 ms, on one of 8 slots, and gets the full time.",
};
const OVERLOAD: Phase = Phase {
    claims_per_second: 40.0,
    lines: 7,
    caption: "Overload: at 400 ms each, this takes twice the slots there are. The spring compresses, and deadlines hold.",
};
const RECOVERY: Phase =
    Phase { claims_per_second: 8.0, lines: 7, caption: "The rush is over, and the spring relaxes." };

pub async fn run(client: &ApiClient) -> Result<()> {
    tokio::join!(
        claims(client),
        orders(client),
        send_signals(client, "verdict", json!({"accept": true}), Duration::from_millis(100)),
        send_signals(client, "reply", json!({"solved": true}), Duration::from_secs(15)),
        send_signals(client, "feedback", json!({"solved": true}), Duration::from_secs(2)),
    );
    Ok(())
}

async fn claims(client: &ApiClient) {
    let mut open = JoinSet::new();
    for phase in [CALM].iter().chain([OVERLOAD, RECOVERY].iter().cycle()) {
        println!("\n{}\n\n  claims/s   demand in slots   budget   finished   on time", phase.caption);
        for _ in 0..phase.lines {
            let mut next = Instant::now();
            let end = next + REPORT_INTERVAL;
            while next < end {
                let client = client.clone();
                open.spawn(async move { client.call(Method::POST, "/v1/tickets?wait=1m", claim()).await });
                next += Duration::from_secs_f64((0.5 + fastrand::f64()) / phase.claims_per_second);
                sleep_until(next).await;
            }
            let finished: Vec<_> = std::iter::from_fn(|| open.try_join_next()).flatten().flatten().collect();
            log_error(report(client, phase, &finished).await);
        }
    }
}

async fn report(client: &ApiClient, phase: &Phase, finished: &[Value]) -> Result<()> {
    let pool = client.get("/v1/pools/scoring").await?;
    let figure = |name: &str| pool["springs"][0][name].as_f64().unwrap_or_default();
    let [demand, budget] = ["demand", "budget_ms"].map(figure);
    let rate = phase.claims_per_second;
    let count = finished.len();
    let on_time = 100 * finished.iter().filter(|ticket| ticket["late"] == false).count() / count.max(1);
    let spring = "/\\".repeat((budget / 40.0).round() as usize);
    println!("  {rate:8}   {demand:15.1}   {budget:3.0} ms   {count:8}   {on_time:6}%   |{spring}|");
    Ok(())
}

async fn orders(client: &ApiClient) {
    loop {
        log_error(client.call(Method::POST, "/v1/tickets", order()).await);
        sleep(Duration::from_millis(1500)).await;
    }
}

/// Plays a person who looks into an inbox now and then, and gives every sample ticket in it the same answer.
async fn send_signals(client: &ApiClient, signal: &str, body: Value, pause: Duration) {
    let inbox = format!("/v1/tickets?awaiting={signal}&status=running&label=from=demo");
    let send = async |ticket: &Value| {
        let path = format!("/v1/tickets/{}/signals/{signal}", ticket["id"].as_str().unwrap_or_default());
        log_error(client.call(Method::POST, &path, body.clone()).await);
    };
    loop {
        sleep(pause).await;
        join_all(log_error(client.items(&inbox).await).iter().flatten().map(&send)).await;
    }
}

fn claim() -> Value {
    let data = json!({"policy": format!("P-{}", fastrand::u32(1000..10_000)), "amount": fastrand::u32(50..5000)});
    ticket("claim", "4s", data)
}

fn order() -> Value {
    let item = |_| json!({"sku": format!("SKU-{}", fastrand::u32(100..1000)), "quantity": fastrand::u32(1..4)});
    let items: Vec<_> = (0..fastrand::u32(1..5)).map(item).collect();
    let customer = format!("C-{}", fastrand::u32(1000..10_000));
    let total = fastrand::u32(20..400);
    ticket("order", "30s", json!({"customer": customer, "address": "1 Spring Lane", "total": total, "items": items}))
}
