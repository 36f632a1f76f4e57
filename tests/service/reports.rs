//! Reports over finished tickets.

use axum::http::StatusCode;
use hooke::value::{Span, Time};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Endpoint, Service, text};

const HOUR_MS: i64 = 3_600_000;

async fn items(service: &Service, query: &str) -> Vec<Value> {
    serde_json::from_value(service.get(&format!("/v1/reports/{query}")).await.expect(200)["items"].take()).unwrap()
}

/// Of the team `=A1`, two tickets are on time and one is late. One of the team `b` fails, and one of none is cancelled.
pub async fn five_finished_tickets(service: &Service) -> Endpoint {
    let engine = Endpoint::start(async |call| match call.body["input"]["data"]["fails"] == true {
        true => (StatusCode::CONFLICT, "no"),
        false => (StatusCode::OK, "{}"),
    });
    let engine = engine.await;
    service.register("engine", &engine, 4).await;
    let tasks = json!([
        {"id": "nap", "sleep": "20ms"},
        {"id": "ask", "after": ["nap"], "signal": {"name": "go"}, "bypass_if": "!has(data.asks)"},
        {"id": "work", "after": ["ask"]},
    ]);
    service.publish(json!({"name": "desk", "sla": [{"name": "any", "within": "4h"}], "tasks": tasks})).await;
    let create = async |more: Value| {
        let mut request = json!({"workflow": "desk"});
        request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        service.post("/v1/tickets", request).await.expect(201)
    };
    let cancelled = create(json!({"data": {"asks": true}})).await;
    service.post(&format!("/v1/tickets/{}/cancel", text(&cancelled["id"])), Value::Null).await.expect(200);
    let now: Time = text(&cancelled["created_at"]).parse().unwrap();
    for hours in [1, 2, 5] {
        let opened_at = (now - Span::from_millis(hours * HOUR_MS)).to_string();
        let ticket = create(json!({"labels": {"team": "=A1", "team-lead": "x"}, "opened_at": opened_at})).await;
        service.finished(&text(&ticket["id"]), "completed").await;
    }
    let failed = create(json!({"labels": {"team": "b"}, "data": {"fails": true}})).await;
    service.finished(&text(&failed["id"]), "failed").await;
    create(json!({"data": {"asks": true}})).await;
    engine
}

#[tokio::test]
async fn finished_tickets_are_counted_by_group_as_json_and_as_a_table() {
    let service = Service::start().await;
    let _engine = five_finished_tickets(&service).await;
    let rows = items(&service, "sla?group_by=sla&group_by=label.team").await;
    let counts =
        |row: &Value| json!(["group", "tickets", "on_time", "late", "failed", "cancelled"].map(|name| &row[name]));
    let group = |team: Value| json!({"sla": "any", "label.team": team});
    let expected = [
        json!([group(Value::Null), 1, 0, 0, 0, 1]),
        json!([group("=A1".into()), 3, 2, 1, 0, 0]),
        json!([group("b".into()), 1, 0, 0, 1, 0]),
    ];
    assert_eq!(rows.iter().map(counts).collect::<Vec<_>>(), expected);
    assert_eq!(["p50_ms", "p95_ms"].map(|name| rows[1][name].as_i64().unwrap() / HOUR_MS), [2, 5]);
    assert_eq!(rows[0]["p50_ms"], Value::Null);

    let table = service.request(Method::GET, "/v1/reports/sla?group_by=label.team").header("accept", "text/csv");
    let table = table.send().await.unwrap().text().await.unwrap();
    let rows: Vec<_> = csv::Reader::from_reader(table.as_bytes()).records().map(|row| row.unwrap()).collect();
    assert!(table.starts_with(r#""label.team","tickets","on_time""#), "{table}");
    assert_eq!(rows[1].iter().take(4).collect::<Vec<_>>(), ["'=A1", "3", "2", "1"]);

    for query in [
        "sla?group_by=colour",
        "sla?group_by=day&group_by=day",
        "time?from=2030-01-01T00:00:00Z&to=2029-01-01T00:00:00Z",
    ] {
        service.get(&format!("/v1/reports/{query}")).await.expect(422);
    }
    service.get("/v1/reports/sla?workflow=desks").await.expect(404);
}

#[tokio::test]
async fn days_start_in_the_zone_and_the_span_takes_its_start_and_not_its_end() {
    let service = Service::start().await;
    let _engine = five_finished_tickets(&service).await;
    // 22:30 UTC is the next day in Paris in summer, and not in winter.
    let micros = |time: &str| time.parse::<Time>().unwrap().micros();
    let (winter, summer) = ("2025-01-15T22:30:00Z", "2025-07-15T22:30:00Z");
    let backdate = format!(
        "UPDATE hooke.tickets SET finished_at = CASE standing WHEN 'failed' THEN {} ELSE {} END WHERE finished_at > 0",
        micros(winter),
        micros(summer)
    );
    service.database().execute(backdate).await;
    let days = async |query: &str| {
        let rows = items(&service, &format!("sla?group_by=day&{query}")).await;
        rows.iter().map(|row| json!([row["group"]["day"], row["tickets"]])).collect::<Value>()
    };
    assert_eq!(days("zone=Europe/Paris").await, json!([["2025-01-15", 1], ["2025-07-16", 4]]));
    assert_eq!(days(&format!("from={summer}")).await, json!([["2025-07-15", 4]]));
    assert_eq!(days("from=2025-07-15T22:30:00.000001Z").await, json!([]));
}

#[tokio::test]
async fn the_time_of_each_task_is_summed_over_all_tickets_or_the_late_ones() {
    let service = Service::start().await;
    let _engine = five_finished_tickets(&service).await;
    let rows = items(&service, "time?workflow=desk").await;
    let of = |task: &str| rows.iter().find(|row| row["task"] == task).unwrap();
    assert_eq!(
        (&of("work")["runs"], &of("work")["waiting_ms"], &of("nap")["working_ms"]),
        (&json!(4), &json!(0), &json!(0))
    );
    assert!(of("nap")["waiting_ms"].as_i64() >= Some(80) && of("work")["working_ms"].as_i64() > Some(0), "{rows:?}");
    let late = items(&service, "time?late=true").await;
    assert!(late.len() == 2 && late.iter().all(|row| row["runs"] == 1 && row["workflow"] == "desk"), "{late:?}");
}
