//! Sample traffic that swings into overload and back, and a running account of what the scheduler makes of it.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::Service;

const LINE_EVERY: Duration = Duration::from_secs(3);

struct Act {
    claims_per_second: f64,
    lines: u32,
    caption: &'static str,
}

const CALM: Act = Act {
    claims_per_second: 8.0,
    lines: 4,
    caption: "Calm. Each claim is due in 4 s. Its scoring can take 40 to 400 ms, on one of 8 slots, and gets the full time.",
};
const RUSH: Act = Act {
    claims_per_second: 40.0,
    lines: 7,
    caption: "Overload: at 400 ms each, this takes twice the slots there are. The spring compresses, and deadlines hold.",
};
const RELIEF: Act = Act { claims_per_second: 8.0, lines: 7, caption: "The rush is over, and the spring relaxes." };

pub async fn tell(service: &Service) -> Result<()> {
    tokio::join!(
        claims(service),
        other_business(service),
        answer(service, "verdict", json!({"accept": true}), Duration::from_millis(100)),
        answer(service, "approval", json!({"approved": true}), Duration::from_secs(10)),
        answer(service, "reply", json!({"solved": true}), Duration::from_secs(15)),
    );
    Ok(())
}

async fn claims(service: &Service) {
    let mut open = JoinSet::new();
    for act in [CALM].iter().chain([RUSH, RELIEF].iter().cycle()) {
        println!("\n{}\n\n  claims/s   demand in slots   budget   finished   on time", act.caption);
        for _ in 0..act.lines {
            let (mut next, end) = (Instant::now(), Instant::now() + LINE_EVERY);
            while next < end {
                let service = service.clone();
                open.spawn(async move { service.call(Method::POST, "/v1/tickets?wait=1m", claim()).await });
                next += Duration::from_secs_f64((0.5 + fastrand::f64()) / act.claims_per_second);
                sleep_until(next).await;
            }
            let finished: Vec<_> = std::iter::from_fn(|| open.try_join_next()).flatten().flatten().collect();
            warn_of(report(service, act, &finished).await);
        }
    }
}

async fn report(service: &Service, act: &Act, finished: &[Value]) -> Result<()> {
    let pool = service.get("/v1/pools/scoring").await?;
    let figure = |name: &str| pool["springs"][0][name].as_f64().unwrap_or_default();
    let (rate, demand, budget, count) = (act.claims_per_second, figure("demand"), figure("budget_ms"), finished.len());
    let on_time = 100 * finished.iter().filter(|ticket| ticket["late"] == false).count() / count.max(1);
    let spring = "/\\".repeat((budget / 40.0).round() as usize);
    println!("  {rate:8}   {demand:15.1}   {budget:3.0} ms   {count:8}   {on_time:6}%   |{spring}|");
    Ok(())
}

async fn other_business(service: &Service) {
    loop {
        warn_of(service.call(Method::POST, "/v1/tickets/batch", json!({"tickets": [order(), incident()]})).await);
        sleep(Duration::from_millis(1500)).await;
    }
}

/// Plays a person who looks into an inbox now and then, and gives every sample ticket in it the same answer.
async fn answer(service: &Service, signal: &str, body: Value, pause: Duration) {
    let inbox = format!("/v1/tickets?awaiting={signal}&status=running&label=from=demo");
    let send = async |ticket: &Value| {
        let path = format!("/v1/tickets/{}/signals/{signal}", ticket["id"].as_str().unwrap_or_default());
        warn_of(service.call(Method::POST, &path, body.clone()).await);
    };
    loop {
        sleep(pause).await;
        join_all(warn_of(service.items(&inbox).await).iter().flatten().map(&send)).await;
    }
}

/// The show goes on, whatever a visitor does to its tickets and engines.
fn warn_of<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::warn!("a sample request failed: {error:#}")).ok()
}

fn ticket(workflow: &str, deadline: &str, data: Value) -> Value {
    json!({"workflow": workflow, "deadline": deadline, "data": data, "labels": {"from": "demo"}})
}

fn claim() -> Value {
    ticket(
        "claim",
        "4s",
        json!({"policy": format!("P-{}", fastrand::u32(1000..10_000)), "amount": fastrand::u32(50..5000)}),
    )
}

fn order() -> Value {
    let item = |_| json!({"sku": format!("SKU-{}", fastrand::u32(100..1000)), "quantity": fastrand::u32(1..4)});
    let items: Vec<_> = (0..fastrand::u32(1..5)).map(item).collect();
    let customer = format!("C-{}", fastrand::u32(1000..10_000));
    ticket(
        "order",
        "30s",
        json!({"customer": customer, "address": "1 Spring Lane", "total": fastrand::u32(20..400), "items": items}),
    )
}

fn incident() -> Value {
    let (summary, priority, deadline) = match fastrand::u8(..4) {
        0 => ("Checkout is down", 1, "30s"),
        1 => ("Search is slow", 2, "2m"),
        _ => ("The printer is jammed", 3, "10m"),
    };
    ticket("incident", deadline, json!({"summary": summary, "priority": priority}))
}
