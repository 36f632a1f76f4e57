//! Calendars and SLAs, over the API and the database.

use hooke::value::{Span, Time};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Api, Database, Endpoint, Service, text, until};

const CALENDAR: &str = "/v1/calendars/office";

pub fn office(holidays: &[&str]) -> Value {
    let day = ["09:00-17:00"];
    let hours = json!({"mon": day, "tue": day, "wed": day, "thu": day, "fri": day});
    json!({"zone": "Europe/Lisbon", "hours": hours, "holidays": holidays})
}

fn desk() -> Value {
    json!({
        "name": "desk",
        "sla": [
            {"name": "urgent", "when": "data.urgent", "within": "4h", "value": 20},
            {"name": "normal", "within": "10h", "calendar": "office", "tasks": {"answer": "3h"}},
        ],
        "tasks": [{"id": "answer", "signal": {"name": "answered"}}],
    })
}

/// Opened on a Friday at 15:00, far enough ahead for none of its time to be used.
async fn open_on_friday(api: &Api) -> Value {
    let request = json!({"workflow": "desk", "data": {"urgent": false}, "opened_at": "2100-01-08T15:00:00Z"});
    api.post("/v1/tickets", request).await.expect(201)
}

fn time(value: &Value) -> Time {
    text(value).parse().unwrap()
}

#[tokio::test]
async fn a_calendar_is_checked_answers_for_due_times_and_stays_while_it_is_used() {
    let service = Service::start().await;
    assert_eq!(service.put(CALENDAR, office(&["2100-02-29"])).await.expect(422)["field"], "holidays[0]");
    assert_eq!(service.post("/v1/workflows", desk()).await.expect(422)["violations"][0]["pointer"], "/sla/1/calendar");
    let staffing = json!({"slots": 2, "calendar": "office"});
    assert_eq!(service.put("/v1/pools/team", staffing.clone()).await.expect(422)["field"], "calendar");
    service.put(CALENDAR, office(&[])).await.expect(201);
    assert_eq!(service.put(CALENDAR, office(&[])).await.expect(200)["applying"], false);

    let due =
        async |within: &str| service.get(&format!("{CALENDAR}/due?from=2100-01-08T15:00:00Z&within={within}")).await;
    assert_eq!(due("2h").await.expect(200)["at"], "2100-01-08T17:00:00.000000Z");
    assert_eq!(due("121m").await.expect(200)["at"], "2100-01-11T09:01:00.000000Z");
    assert!(text(&due("2d").await.expect(422)["detail"]).contains("in hours"));

    assert_eq!(service.put("/v1/pools/team", staffing).await.expect(200)["calendar"], "office");
    assert!(text(&service.delete(CALENDAR).await.expect(409)["detail"]).contains("the pool team"));
    service.put("/v1/pools/team", json!({"slots": 2})).await.expect(200);
    service.delete(CALENDAR).await.expect(204);
    service.put(CALENDAR, office(&[])).await.expect(201);
    service.publish(desk()).await;
    assert_eq!(service.delete(CALENDAR).await.expect(409)["code"], "in_use");
}

#[tokio::test]
async fn an_edit_reaches_every_unfinished_ticket_even_if_its_replica_dies() {
    let database = Database::start().await;
    let mut service = Service::replica(&database.url()).await;
    service.put(CALENDAR, office(&[])).await.expect(201);
    service.publish(desk()).await;
    let ticket = open_on_friday(&service).await;
    assert_eq!(ticket["deadline"], "2100-01-11T17:00:00.000000Z");
    assert_eq!(ticket["clock"], json!({"stopped": false, "used_ms": 0, "left_ms": 36_000_000, "calendar": "office"}));
    let (paused, done) = (text(&open_on_friday(&service).await["id"]), text(&open_on_friday(&service).await["id"]));
    service.post(&format!("/v1/tickets/{paused}/pause"), json!({"stop_clock": true})).await.expect(200);
    service.post(&format!("/v1/tickets/{done}/signals/answered"), json!({})).await.expect(200);
    let many = json!({"workflow": "desk", "data": {"urgent": false}, "opened_at": "2100-01-08T15:00:00Z"});
    service.post("/v1/tickets/batch", json!({"tickets": vec![many; 900]})).await.expect(201);

    service.put(CALENDAR, office(&["2100-01-11"])).await.expect(200);
    service.crash().await;
    until("the edit is applied", async || service.get(CALENDAR).await.expect(200)["applying"] == false).await;
    let tickets = service.get("/v1/tickets?sla=normal&limit=1000").await.expect(200)["items"].take();
    assert_eq!(tickets.as_array().unwrap().len(), 903);
    for ticket in tickets.as_array().unwrap() {
        let day = if ticket["id"] == done { 11 } else { 12 };
        assert_eq!(ticket["deadline"], format!("2100-01-{day}T17:00:00.000000Z"), "{ticket}");
    }
    assert_eq!(
        service.ticket(&text(&ticket["id"])).await["tasks"]["answer"]["deadline"],
        "2100-01-12T10:00:00.000000Z"
    );
}

#[tokio::test]
async fn a_patch_chooses_again_and_lists_follow() {
    let service = Service::start().await;
    service.put(CALENDAR, office(&[])).await.expect(201);
    service.publish(desk()).await;
    let refused = service.post("/v1/tickets", json!({"workflow": "desk", "data": {}})).await.expect(422);
    assert!(text(&refused["detail"]).contains("urgent"), "{refused}");
    let path = format!("/v1/tickets/{}", text(&open_on_friday(&service).await["id"]));
    service.patch(&path, json!({"data": {"urgent": "very"}})).await.expect(422);
    let ticket = service.patch(&path, json!({"data": {"urgent": true}})).await.expect(200);
    assert_eq!((&ticket["sla"], &ticket["value"]), (&json!("urgent"), &json!(20.0)));
    assert_eq!(time(&ticket["deadline"]) - time(&ticket["opened_at"]), Span::from_secs(4 * 3600));
    for (sla, count) in [("urgent", 1), ("normal", 0)] {
        let page = service.get(&format!("/v1/tickets?sla={sla}")).await.expect(200);
        assert_eq!(page["items"].as_array().unwrap().len(), count);
    }
}

#[tokio::test]
async fn the_example_incident_runs_from_its_report_to_the_customers_word() {
    let (service, chat) = (Service::start().await, Endpoint::succeeding().await);
    service.put(CALENDAR, office(&[])).await.expect(201);
    service.put("/v1/engines/chat", json!({"url": chat.url, "pool": "chat", "slots": 1})).await.expect(201);
    let publish = service.request(Method::POST, "/v1/workflows").header("content-type", "application/yaml");
    assert_eq!(
        publish.body(include_str!("../../examples/workflows/incident.yaml")).send().await.unwrap().status(),
        201
    );
    let work = async |pool: &str| {
        let claimed = service.post(&format!("/v1/pools/{pool}/claim?wait=30s"), json!({})).await.expect(200);
        let call = &claimed["items"][0];
        let path = format!("/v1/attempts/{}/complete", text(&call["attempt_id"]));
        Api::new(&service.url, &text(&call["callback"]["token"]))
            .post(&path, json!({"reply": "Done."}))
            .await
            .expect(200);
    };

    let id = service.create("incident", json!({"priority": 3, "team": "desktop"})).await;
    work("desktop").await;
    for solved in [false, true] {
        assert_eq!(service.ticket(&id).await["clock"]["stopped"], false);
        work("second_line").await;
        assert_eq!(service.ticket(&id).await["clock"]["stopped"], true);
        service.post(&format!("/v1/tickets/{id}/signals/reply"), json!({"solved": solved})).await.expect(200);
    }
    let ticket = service.finished(&id, "completed").await;
    let shown = [&ticket["sla"], &ticket["tasks"]["fix"]["pass"], &ticket["tasks"]["nearly_due"]["status"]];
    assert_eq!((json!(shown), chat.count()), (json!(["P3", 2, "withdrawn"]), 0));

    let opened_at = (time(&ticket["finished_at"]) - Span::from_secs(210 * 60)).to_string();
    let request = json!({"workflow": "incident", "data": {"priority": 1, "team": "network"}, "opened_at": opened_at});
    let id = text(&service.post("/v1/tickets", request).await.expect(201)["id"]);
    assert_eq!(chat.call(0).await.body, json!({"text": format!("Nearly due: {id}")}));
}

#[tokio::test]
async fn task_deadlines_and_forecasts_allow_for_a_team_that_is_away() {
    let service = Service::start().await;
    service.put(CALENDAR, office(&[])).await.expect(201);
    service.put("/v1/pools/team", json!({"slots": 1, "calendar": "office"})).await.expect(200);
    let tasks = json!([
        {"id": "ask", "signal": {"name": "go"}},
        {"id": "fix", "after": ["ask"], "pool": "team", "manual": true, "duration": "2h"},
        {"id": "cool_off", "after": ["fix"], "sleep": "12h"},
    ]);
    service.publish(json!({"name": "desk", "tasks": tasks})).await;
    // Monday at 21:30, less the sleep, leaves the team half an hour of that morning.
    let ticket = service.post("/v1/tickets", json!({"workflow": "desk", "deadline": "2100-01-11T21:30:00Z"})).await;
    let ticket = ticket.expect(201);
    assert_eq!(ticket["tasks"]["ask"]["deadline"], "2100-01-08T15:30:00.000000Z");

    // With the next days off, what would take 14 hours is not done in 30.
    let now = time(&ticket["created_at"]);
    let days = [0, 1, 2].map(|day| (now + Span::from_secs(day * 86_400)).to_string()[..10].to_owned());
    service.put(CALENDAR, office(&days.each_ref().map(String::as_str))).await.expect(200);
    let ticket = service.post("/v1/tickets", json!({"workflow": "desk", "deadline": "30h"})).await.expect(201);
    assert_eq!(ticket["forecast"]["at_risk"], true);
    assert!(time(&ticket["forecast"]["finish_at"]) > now + Span::from_secs(60 * 3600), "{ticket}");
}
