//! Whether costs grow with size: long lists, many timers, bulk changes and a large database.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::load::{RUN, latency, latency_while, rate, timed, until};
use crate::rates::per_second;
use crate::report;
use crate::service::{self, Service, small_data};

pub async fn for_each() -> Result<()> {
    let hooke = Service::start(&[]).await?;
    let each = json!({"id": "each", "for_each": "data.items", "input": {"item": "item"}});
    hooke.publish(&json!({"name": "each", "tasks": [each]})).await?;
    for items in [1_000, 10_000] {
        let request = json!({"workflow": "each", "data": {"items": Vec::from_iter(0..items)}});
        let median = latency(async |_| hooke.run(request.clone()).await).await?.percentile(50);
        report(&format!("{items} items"), format!("{:.1?} an item", median / items));
    }
    Ok(())
}

pub async fn timers() -> Result<()> {
    let hooke = Service::start(&[]).await?;
    hooke.publish(&json!({"name": "sleeper", "tasks": [{"id": "nap", "sleep": "30d"}]})).await?;
    for thousands in [50, 100] {
        hooke.create_many(50_000, |_| json!({"workflow": "sleeper"})).await?;
        report(&format!("{thousands},000 sleeping tickets"), hooke.process.processor().await?);
        report("memory", hooke.process.memory()?);
    }

    // A deadline is the one timer that can be set for the same instant in every ticket.
    let due = jiff::Timestamp::now() + Duration::from_secs(5);
    hooke.publish(&json!({"name": "alarm", "when_late": "fail", "tasks": [{"id": "nap", "sleep": "30d"}]})).await?;
    hooke.create_many(10_000, |_| json!({"workflow": "alarm", "deadline": due})).await?;
    hooke.all_finished("alarm").await?;
    report(
        "10,000 timers due together have all fired after",
        format!("{:.2?}", jiff::Timestamp::now().duration_since(due).unsigned_abs()),
    );
    Ok(())
}

pub async fn migrate() -> Result<()> {
    const TICKETS: usize = 100_000;
    let hooke = Service::start(&[]).await?;
    hooke.publish(&service::chain("live", 5, "unstaffed")).await?;
    hooke.create_many(TICKETS, |serial| json!({"workflow": "live", "data": small_data(serial)})).await?;
    hooke.publish(&service::chain("live", 6, "unstaffed")).await?;
    let done = Cell::new(false);
    let migration = async {
        let timed = timed(hooke.post("/v1/workflows/live/migrate", &json!({"version": 2}))).await;
        done.set(true);
        timed
    };
    let traffic = latency_while(|_| !done.get(), async |serial| hooke.run_on("chain", serial).await);
    let ((answer, took), traffic) = tokio::try_join!(migration, traffic)?;
    ensure!(serde_json::from_str::<Value>(&answer)?["migrated"] == TICKETS, "{answer}");
    report("100,000 live tickets", format!("{took:.2?}"));
    report("five-step tickets meanwhile", traffic);
    report("memory", hooke.process.memory()?);
    Ok(())
}

pub async fn publish() -> Result<()> {
    let (hooke, folder) = (Service::start(&[]).await?, service::folder()?);
    for tasks in [5, 20_000] {
        let (definition, file) = (service::chain("long", tasks, "default"), folder.path().join("long.json"));
        report(&format!("publish {tasks} tasks"), format!("{:.2?}", timed(hooke.publish(&definition)).await?.1));
        std::fs::write(&file, definition.to_string())?;
        let (output, took) = timed(async { Ok(service::hooke().arg("check").arg(&file).output()?) }).await?;
        ensure!(output.status.success(), "{output:?}");
        report(&format!("check {tasks} tasks"), format!("{took:.2?}"));
    }
    Ok(())
}

const MILLION: usize = 1_000_000;

pub async fn large() -> Result<()> {
    let mut hooke = Service::start(&[]).await?;
    report("five steps, empty database", per_second(rate(256, async |n| hooke.run_on("chain", n).await).await?));
    let request = |workflow: &str, serial: usize| {
        let labels = json!({"team": format!("t{}", serial % 10)});
        json!({"workflow": workflow, "data": small_data(serial), "labels": labels, "deadline": "30d"})
    };
    hooke.publish(&service::chain("done", 1, "default")).await?;
    hooke.publish(&service::chain("waiting", 5, "backlog")).await?;
    hooke.create_many(MILLION, |serial| request("done", serial)).await?;
    hooke.all_finished("done").await?;
    hooke.create_many(MILLION, |serial| request("waiting", serial)).await?;
    report("memory with 1,000,000 waiting and as many finished", hooke.process.memory()?);

    hooke.process.stop();
    let restart = async {
        hooke.start_again().await?;
        until(async || hooke.get("/v1/pools/backlog").await.is_ok_and(|pool| pool["ready"] == MILLION)).await
    };
    report("ready after a restart", format!("{:.2?}", timed(restart).await?.1));
    reads(&hooke).await?;
    report("five steps, beside the backlog", per_second(rate(256, async |n| hooke.run_on("chain", n).await).await?));

    hooke.register("backlog", "ok", 1024).await?;
    tokio::time::sleep(RUN).await;
    let before = hooke.engine.calls();
    tokio::time::sleep(2 * RUN).await;
    let steps = (hooke.engine.calls() - before) as f64 / (2 * RUN).as_secs_f64();
    report("out of the backlog, in fives of steps", per_second(steps / 5.0));
    report("memory", hooke.process.memory()?);
    Ok(())
}

async fn reads(hooke: &Service) -> Result<()> {
    let mut ids = Vec::new();
    for workflow in ["done", "waiting"] {
        let page = hooke.get(&format!("/v1/tickets?workflow={workflow}&limit=1000")).await?;
        ids.extend(
            page["items"].as_array().into_iter().flatten().filter_map(|item| item["id"].as_str()).map(String::from),
        );
    }
    fastrand::shuffle(&mut ids);
    for suffix in ["", "/history"] {
        let read = async |n: usize| hooke.get(&format!("/v1/tickets/{}{suffix}", ids[n % ids.len()])).await.map(drop);
        report(&format!("/v1/tickets/ID{suffix}"), latency(read).await?);
    }
    let lists = [
        "workflow=done",
        "status=failed",
        "label=team%3Dt3&status=completed",
        "late=true",
        "at_risk=true",
        "key=none",
        "status=running&at_risk=false",
        "workflow=done&at_risk=true",
        "workflow=waiting&late=false",
    ];
    for path in lists.map(|filter| format!("/v1/tickets?{filter}")).into_iter().chain(["/v1/pools".into()]) {
        report(&path, latency(async |_| hooke.get(&path).await.map(drop)).await?);
    }
    Ok(())
}
