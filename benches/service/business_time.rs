//! What calendars, schedules and reports cost at scale.

use std::cell::Cell;
use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use hooke::calendar::Calendar;
use hooke::value::{Span, TicketId, Time};
use serde_json::{Value, json};

use crate::load::{latency, latency_while, rate, timed, until};
use crate::rates::per_second;
use crate::report;
use crate::service::{self, Service, small_data};

/// Of each ticket that is really run for the reports, there are so many in the end.
const COPIES: usize = 50;

fn office(closes: &str) -> Value {
    let day = [format!("09:00-{closes}")];
    let holidays = (2025..2040).flat_map(|year| ["01-01", "05-01", "12-25"].map(|day| format!("{year}-{day}")));
    let hours = json!({"mon": day, "tue": day, "wed": day, "thu": day, "fri": day});
    json!({"zone": "Europe/Berlin", "hours": hours, "holidays": Vec::from_iter(holidays)})
}

/// `count` tasks in a row, under two SLAs that count office hours.
fn with_slas(name: &str, count: usize, pool: &str) -> Value {
    let mut workflow = service::chain(name, count, pool);
    workflow["sla"] = json!([
        {"name": "P2", "when": "data.id.endsWith('0')", "within": "16h", "calendar": "office"},
        {"name": "P3", "within": "40h", "calendar": "office"},
    ]);
    workflow
}

pub async fn calendars() -> Result<()> {
    const SUMS: u32 = 1_000_000;
    let calendar = Calendar::new(serde_json::from_value(office("17:00"))?, 1);
    let start = Time::from_micros(1_800_000_000_000_000);
    for hours in [4, 400_000] {
        let (began, within) = (Instant::now(), Span::from_secs(3600 * hours));
        (0..SUMS).for_each(|n| _ = black_box(calendar.after(start + Span::from_secs(7 * i64::from(n)), within)));
        report(&format!("a deadline {hours} open hours away"), format!("{:.0?}", began.elapsed() / SUMS));
    }

    let hooke = Service::start(&[]).await?;
    hooke.put("/v1/calendars/office", &office("17:00")).await?;
    hooke.publish(&with_slas("live", 5, "unstaffed")).await?;
    hooke.create_many(100_000, |serial| json!({"workflow": "live", "data": small_data(serial)})).await?;
    let newest_deadline =
        async || anyhow::Ok(hooke.get("/v1/tickets?workflow=live&limit=1").await?["items"][0]["deadline"].take());
    let before = newest_deadline().await?;
    let edit = async {
        hooke.put("/v1/calendars/office", &office("13:00")).await?;
        until(async || hooke.get("/v1/calendars/office").await.is_ok_and(|office| office["applying"] == false)).await
    };
    beside_traffic(&hooke, "an edit reaches 100,000 tickets", edit).await?;
    ensure!(newest_deadline().await? != before, "the deadline has not moved");
    Ok(())
}

pub async fn schedules() -> Result<()> {
    let hooke = Service::start(&[]).await?;
    report("idle, without schedules", hooke.process.processor().await?);
    for serial in 0..10_000 {
        let cron = format!("{} {} 29 2 *", serial % 60, serial % 24);
        let schedule = json!({"cron": cron, "zone": "Europe/Berlin", "ticket": {"workflow": "chain"}});
        hooke.put(&format!("/v1/schedules/s{serial}"), &schedule).await?;
    }
    report("10,000 idle schedules", hooke.process.processor().await?);
    Ok(())
}

pub async fn reports() -> Result<()> {
    const TICKETS: usize = 1_000_000;
    let hooke = Service::start(&[]).await?;
    hooke.put("/v1/calendars/office", &office("17:00")).await?;
    hooke.publish(&with_slas("done", 3, "default")).await?;
    let request = |serial: usize| {
        let labels = json!({"customer": format!("c{}", serial % 5_000), "team": format!("t{}", serial % 10)});
        json!({"workflow": "done", "data": small_data(serial), "labels": labels})
    };
    hooke.create_many(TICKETS / COPIES, request).await?;
    hooke.all_finished("done").await?;
    multiply_tickets(&hooke).await?;
    report("five-step tickets alone", latency(async |serial| hooke.run_on("chain", serial).await).await?);
    let by_team = "sla?workflow=done&group_by=label.team";
    for (query, counted) in [
        ("sla?workflow=done&group_by=sla&group_by=day", "tickets"),
        (by_team, "tickets"),
        ("time?workflow=done", "runs"),
    ] {
        let ask = async {
            let rows = hooke.get(&format!("/v1/reports/{query}")).await?["items"].take();
            let sum: u64 = rows.as_array().into_iter().flatten().filter_map(|row| row[counted].as_u64()).sum();
            ensure!(sum > 0 && sum.is_multiple_of(TICKETS as u64), "it counts {sum} {counted}");
            Ok(())
        };
        beside_traffic(&hooke, query, ask).await?;
    }

    let full_load = async || rate(256, async |serial| hooke.run_on("chain", serial).await).await;
    report("five steps at full load", per_second(full_load().await?));
    let endless_reports = async {
        loop {
            hooke.get(&format!("/v1/reports/{by_team}")).await?;
        }
    };
    let beside = tokio::select! { rate = full_load() => rate, failed = endless_reports => failed }?;
    report("the same, beside one report after another", per_second(beside));
    Ok(())
}

/// Running them all would take minutes. Reports read only the tickets' rows, so those are copied to earlier times,
/// without the trigger that indexes their labels for lists.
async fn multiply_tickets(hooke: &Service) -> Result<()> {
    const COPY_APART: Span = Span::from_secs(3 * 3600);
    let mut database = hooke.database().await?;
    let (micros, ids) = (COPY_APART.micros(), COPY_APART.micros() << TicketId::REPLICA_BITS);
    let copy = format!(
        "SET session_replication_role = replica;
         INSERT INTO hooke.tickets (id, finished_at, version, workflow, standing, labels, head, data, sla, used, spent, deadline)
         SELECT id - copy * {ids}, finished_at - copy * {micros}, version, workflow, standing, labels, head, data, sla, used,
             spent, deadline - copy * {micros}
         FROM generate_series({COPIES}::bigint - 1, 1, -1) copy, hooke.tickets ORDER BY 1"
    );
    for sql in [copy, "VACUUM ANALYZE hooke.tickets".into(), "CHECKPOINT".into()] {
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut database).await?;
    }
    Ok(())
}

async fn beside_traffic(hooke: &Service, what: &str, work: impl Future<Output = Result<()>>) -> Result<()> {
    let done = Cell::new(false);
    let work = async {
        let timed = timed(work).await;
        done.set(true);
        timed
    };
    let traffic = latency_while(|_| !done.get(), async |serial| hooke.run_on("chain", serial).await);
    let (((), took), traffic) = tokio::try_join!(work, traffic)?;
    report(what, format!("{took:.2?}"));
    report("five-step tickets meanwhile", traffic);
    Ok(())
}
