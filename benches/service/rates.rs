//! Tickets per second, through each interface and on each shape of work.

use std::time::Duration;

use anyhow::Result;
use hooke::store::private::PrivatePostgres;
use serde_json::{Value, json};

use crate::load::{latency, rate, rates, timed, until};
use crate::report;
use crate::service::{self, Service, small_data};

const CLIENTS: usize = 256;
const MANY_CLIENTS: usize = 1024;

pub fn per_second(rate: f64) -> String {
    format!("{rate:.0}/s")
}

/// The comparison with peers: both sides go through this.
pub async fn headline(run: impl AsyncFn(usize) -> Result<()>) -> Result<()> {
    for (clients, first) in [(CLIENTS, 0), (MANY_CLIENTS, 1 << 30)] {
        let rate = rate(clients, async |serial| run(first + serial).await).await?;
        report(&format!("five steps, {clients} clients"), per_second(rate));
    }
    report("five steps, one at a time", latency(async |serial| run((2 << 30) + serial).await).await?);
    Ok(())
}

pub async fn chain() -> Result<()> {
    let hooke = Service::start(&[]).await?;
    headline(async |serial| hooke.run_on("chain", serial).await).await?;
    report("memory", hooke.process.memory()?);
    report("idle", hooke.process.processor().await?);
    Ok(())
}

pub async fn interfaces() -> Result<()> {
    const BATCHED: usize = 30_000;
    let hooke = Service::start(&[]).await?;
    let described = async |serial: usize| {
        let (key, labels) = (format!("order-{serial}"), json!({"team": "eu", "customer": serial.to_string()}));
        hooke.run(json!({"workflow": "chain", "data": small_data(serial), "key": key, "labels": labels, "deadline": "1h"})).await
    };
    report("with a key, labels and a deadline", per_second(rate(CLIENTS, described).await?));

    let batches = async {
        hooke.create_many(BATCHED, |serial| json!({"workflow": "chain", "data": small_data(serial)})).await?;
        hooke.all_finished("chain").await
    };
    report("in batches of 1,000, to their end", per_second(BATCHED as f64 / timed(batches).await?.1.as_secs_f64()));

    let run = async |serial| hooke.run_on("chain", serial).await;
    hooke.register("default", "slow", 1024).await?;
    report("every step of 50 ms, 1024 clients", per_second(rate(MANY_CLIENTS, run).await?));

    hooke.register("default", "later", 1024).await?;
    report("every step by 202 and callback", per_second(rate(CLIENTS, run).await?));
    report("the same, one at a time", latency(run).await?);

    hooke.register("default", "slow", 1024).await?;
    hooke.subscribe("ticket.completed").await?;
    hooke.publish(&service::chain("told", 1, "default")).await?;
    let all_told = hooke.engine.calls() + BATCHED as u64;
    let webhooks = async {
        hooke.create_many(BATCHED, |serial| json!({"workflow": "told", "data": small_data(serial)})).await?;
        until(async || hooke.engine.calls() >= all_told).await
    };
    report("one step and a webhook, in batches", per_second(BATCHED as f64 / timed(webhooks).await?.1.as_secs_f64()));
    Ok(())
}

pub async fn shapes() -> Result<()> {
    let hooke = Service::start(&[]).await?;
    let ids: Vec<_> = (0..10_000).map(|n| format!("t{n}")).collect();
    let mut wide: Vec<_> = ids.iter().map(|id| json!({"id": id})).collect();
    wide.push(json!({"id": "join", "after": ids}));
    hooke.publish(&json!({"name": "wide", "tasks": wide})).await?;
    hooke.publish(&service::chain("deep", 10_000, "default")).await?;
    for workflow in ["wide", "deep"] {
        let took = timed(hooke.run_on(workflow, 0)).await?.1;
        report(&format!("one ticket, 10,000 tasks {workflow}"), format!("{took:.2?}"));
    }
    hooke.publish(&branching(5)).await?;
    let rate = rate(CLIENTS, async |serial| hooke.run_on("branching", serial).await).await?;
    report("five decisions, ten steps, mapped inputs", per_second(rate));
    Ok(())
}

/// Each decision picks one of two tasks, which join at the next decision.
fn branching(decisions: usize) -> Value {
    let (mut events, mut tasks) = (Vec::new(), Vec::new());
    for n in 0..decisions {
        let (id, yes, no) = (format!("ask{n}"), format!("yes{n}"), format!("no{n}"));
        let when = format!("outputs.{id}.ok && size(data.id) % 2 == {}", n % 2);
        let mut ask = json!({"id": id, "emits": [{"event": yes, "when": when}, {"event": no, "otherwise": true}]});
        if let Some(last) = n.checked_sub(1) {
            (ask["after"], ask["join"]) = (json!([format!("on-yes{last}"), format!("on-no{last}")]), json!("any"));
        }
        tasks.push(ask);
        for event in [yes, no] {
            tasks.push(json!({"id": format!("on-{event}"), "awaits": [event], "input": {"next": "data.step + 1"}}));
            events.push(json!({"id": event}));
        }
    }
    json!({"name": "branching", "events": events, "tasks": tasks})
}

pub async fn payloads() -> Result<()> {
    let hooke = Service::start(&[]).await?;
    hooke.register("default", "echo", 1024).await?;
    for (bytes, clients) in [(100, CLIENTS), (10_000, 64), (500_000, 8)] {
        // Random, so that no compression flatters the figure.
        let text: String = std::iter::repeat_with(fastrand::alphanumeric).take(bytes).collect();
        let rate = rate(clients, async |_| hooke.run(json!({"workflow": "chain", "data": text})).await).await?;
        report(&format!("data and every output of {bytes} bytes"), per_second(rate));
    }
    report("memory", hooke.process.memory()?);
    Ok(())
}

pub async fn spread() -> Result<()> {
    for (workflows, pools) in [(200, 200), (1000, 1)] {
        let hooke = Service::start(&[]).await?;
        for pool in 0..pools {
            hooke.register(&format!("p{pool}"), "ok", 1024 / pools as u32).await?;
        }
        for n in 0..workflows {
            hooke.publish(&service::chain(&format!("w{n}"), 5, &format!("p{}", n % pools))).await?;
        }
        let rate =
            rate(CLIENTS, async |serial| hooke.run_on(&format!("w{}", serial % workflows), serial).await).await?;
        report(&format!("{workflows} workflows on {pools} pools"), per_second(rate));
    }
    Ok(())
}

pub async fn replicas() -> Result<()> {
    let folder = service::folder()?;
    let database = PrivatePostgres::start(folder.path()).await?;
    let url = format!("postgres:///postgres?user=hooke&host={}", folder.path().join("postgres").display());
    let flags = ["--database-url", &url];
    let replicas = [Service::start(&flags).await?, Service::start(&flags).await?];
    let run = async |serial: usize| replicas[serial % 2].run_on("chain", serial).await;
    report("two replicas, requests to both", per_second(rate(CLIENTS, run).await?));
    report("the same, one at a time", latency(run).await?);
    drop(replicas);
    database.stop().await;
    Ok(())
}

pub async fn soak() -> Result<()> {
    let hooke = Service::start(&["--retention", "30s"]).await?;
    let minutes =
        rates(MANY_CLIENTS, Duration::from_secs(60), 10, async |serial| hooke.run_on("chain", serial).await).await?;
    report("each of ten minutes, with retention of 30 s", format!("{minutes:.0?}"));
    report("memory", hooke.process.memory()?);
    Ok(())
}
