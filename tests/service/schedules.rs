//! Schedules fire once for each of their times.

use hooke::value::{Span, Time};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Api, Database, Service, text, until, until_some};

const PATH: &str = "/v1/schedules/tick";

fn waiting() -> Value {
    json!({"name": "flow", "tasks": [{"id": "a", "signal": {"name": "go"}}]})
}

fn every_second(more: Value) -> Value {
    let mut schedule = json!({"every": "1s", "ticket": {"workflow": "flow"}});
    schedule.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    schedule
}

/// The times for which a schedule has made tickets, oldest first.
async fn firings(api: &Api, name: &str) -> Vec<Time> {
    let page = api.get(&format!("/v1/tickets?label=schedule={name}&limit=1000")).await.expect(200);
    let time = |ticket: &Value| text(&ticket["key"]).splitn(3, ':').last().unwrap().parse().unwrap();
    page["items"].as_array().unwrap().iter().rev().map(time).collect()
}

fn gaps(times: &[Time]) -> Vec<Span> {
    times.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap != Span::from_secs(1)).collect()
}

async fn shown_once(api: &Api, count: &str) -> Value {
    let what = format!("the schedule counts a firing as {count}");
    until_some(&what, async || Some(api.get(PATH).await.expect(200)).filter(|shown| shown[count] != 0)).await
}

#[tokio::test]
async fn each_firing_makes_one_ticket_over_replicas_crashes_and_an_outage() {
    let database = Database::start().await;
    let (mut one, mut two) = (Service::replica(&database.url()).await, Service::replica(&database.url()).await);
    one.publish(waiting()).await;
    for catch_up in ["all", "latest", "none"] {
        one.put(&format!("/v1/schedules/{catch_up}"), every_second(json!({"catch_up": catch_up}))).await.expect(201);
    }
    until("two have fired", async || firings(&two, "none").await.len() >= 2).await;
    one.crash().await;
    for replica in [&mut one, &mut two] {
        replica.signal(Signal::KILL);
        replica.exited().await;
    }
    // As if they stayed away for ten seconds, and had not recorded the firings that they made.
    let away = "UPDATE hooke.schedules SET next_at = next_at - 10000000, wake_at = 0;
                UPDATE hooke.schedule_watch SET seen_at = 0";
    database.execute(away).await;
    let (one, two) = (Service::replica(&database.url()).await, Service::replica(&database.url()).await);
    let resumed: Time = text(&one.ticket(&one.create("flow", json!({})).await).await["created_at"]).parse().unwrap();
    for name in ["all", "latest", "none"] {
        until("it has caught up", async || firings(&two, name).await.last() > Some(&resumed)).await;
    }
    let mut all = firings(&one, "all").await;
    all.sort();
    assert_eq!(gaps(&all), []);
    for name in ["latest", "none"] {
        let made = firings(&one, name).await;
        assert!(made.is_sorted_by(|a, b| a < b) && made[0] > all[0], "{name}: {made:?}");
    }
}

#[tokio::test]
async fn a_firing_is_passed_over_while_the_last_ticket_is_unfinished() {
    let service = Service::start().await;
    service.publish(waiting()).await;
    service.put(PATH, every_second(json!({"overlap": "skip"}))).await.expect(201);
    let shown = shown_once(&service, "skipped").await;
    assert_eq!(shown["fired"], 1);
    service.post(&format!("/v1/tickets/{}/signals/go", text(&shown["last_ticket"])), json!({})).await.expect(200);
    until("it fires again", async || firings(&service, "tick").await.len() == 2).await;
    service.delete(PATH).await.expect(204);
    service.get(PATH).await.expect(404);
}

#[tokio::test]
async fn a_ticket_that_is_refused_is_counted_and_explained() {
    let service = Service::start().await;
    service.publish(waiting()).await;
    service.put(PATH, every_second(json!({}))).await.expect(201);
    let mut strict = waiting();
    strict["data_schema"] = json!({"required": ["customer"]});
    service.publish(strict).await;
    assert!(text(&shown_once(&service, "refused").await["last_error"]).contains("customer"));
    assert_eq!(service.put(PATH, every_second(json!({"paused": true}))).await.expect(200)["next_at"], Value::Null);
    assert_eq!(service.put(PATH, every_second(json!({}))).await.expect(422)["field"], "ticket.data");
}

#[tokio::test]
async fn a_bad_schedule_is_refused_at_its_field() {
    let service = Service::start().await;
    service.publish(waiting()).await;
    let cases = [
        (json!({"every": "10ms"}), "every"),
        (json!({"zone": "Europe/Paris"}), "zone"),
        (json!({"cron": "* * * * *"}), "cron"),
        (json!({"every": null, "cron": "0 0 31 4 *"}), "cron"),
        (json!({"catch_up": "some"}), "catch_up"),
        (json!({"ticket": {"workflow": "flow", "key": "one"}}), "ticket.key"),
        (json!({"ticket": {"workflow": "flow", "deadline": "2030-01-01T00:00:00Z"}}), "ticket.deadline"),
    ];
    for (change, field) in cases {
        assert_eq!(service.put(PATH, every_second(change)).await.expect(422)["field"], field);
    }
    service.put(PATH, every_second(json!({"ticket": {"workflow": "other"}}))).await.expect(404);
    service.put(PATH, every_second(json!({"every": "6h", "paused": true}))).await.expect(201);
    let times = service.get(&format!("{PATH}/times?from=2030-01-01T06:00:00Z&count=2")).await.expect(200);
    assert_eq!(times["items"], json!(["2030-01-01T12:00:00.000000Z", "2030-01-01T18:00:00.000000Z"]));
    service.get(&format!("{PATH}/times?count=1001")).await.expect(422);
}
