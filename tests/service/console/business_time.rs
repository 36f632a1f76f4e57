//! The ticket's clock, and the pages for calendars, schedules and reports.

use serde_json::json;

use super::{MARKUP, make_key, signed_in};
use crate::business_time::office;
use crate::harness::{ADMIN_KEY, Service, chain, text};
use crate::reports::five_finished_tickets;

#[tokio::test]
async fn a_ticket_shows_its_clock_in_the_readers_zone_and_whether_it_stands() {
    let service = Service::start().await;
    service.put("/v1/calendars/office", office(&[])).await.expect(201);
    let tasks = json!([
        {"id": "answer", "signal": {"name": "answered"}},
        {"id": "confirm", "after": ["answer"], "signal": {"name": "reply", "stop_clock": true}},
    ]);
    let sla = json!([{"name": "normal", "within": "30h", "calendar": "office"}]);
    service.publish(json!({"name": "desk", "sla": sla, "tasks": tasks})).await;
    let ticket = service.post("/v1/tickets", json!({"workflow": "desk", "opened_at": "2100-01-08T15:00:00Z"})).await;
    let id = text(&ticket.expect(201)["id"]);
    let browser = signed_in(&service, ADMIN_KEY, "/console").await;
    browser.set_zone("Asia/Tokyo").await;
    browser.open(&format!("{}/console/tickets/{id}", service.url)).await;
    browser.sees("#figures", "Thu 14 Jan 2100, 22:00:00 JST").await;
    browser.sees("#clock", "30 h left").await;
    service.post(&format!("/v1/tickets/{id}/signals/answered"), json!({})).await.expect(200);
    browser.sees("#clock", "stopped").await;
    browser.sees("#figures", "after its clock starts again").await;
    browser.click("#clock a").await;
    browser.sees("#week", "09:00-17:00").await;
    assert_eq!(browser.errors().await, json!([]));
}

#[tokio::test]
async fn an_admin_adds_edits_and_deletes_a_calendar() {
    let service = Service::start().await;
    let browser = signed_in(&service, ADMIN_KEY, "/console/calendars").await;
    browser.click("#offer-add > button").await;
    browser.type_into("#add [name=name]", "büro").await;
    browser.type_into("#add [name=holidays]", "2099-12-24 soon").await;
    browser.click("#add [value=save]").await;
    browser.sees("#notice", "\"soon\" is not a date").await;
    browser.click("#offer-add > button").await;
    browser.type_into("#add [name=holidays]", &"\u{e003}".repeat(5)).await;
    browser.click("#add [value=save]").await;
    browser.sees("#holidays", "Thu 24 Dec 2099").await;

    browser.click("#offer-edit > button").await;
    browser.type_into("#edit .pairs > :last-child input", "22:00-06:00").await;
    browser.click("#edit [value=save]").await;
    browser.sees("#week", "48 h a week").await;
    assert_eq!(service.get("/v1/calendars/büro").await.expect(200)["hours"]["sun"], json!(["22:00-06:00"]));
    browser.click("#offer-delete > button").await;
    browser.click("#delete .danger").await;
    browser.sees("main", "There is no calendar").await;
}

#[tokio::test]
async fn an_admin_pauses_a_schedule_and_a_viewer_cannot() {
    let service = Service::start().await;
    service.publish(chain("export", &["a"])).await;
    let schedule = json!({"every": "1s", "ticket": {"workflow": "export", "data": {"note": MARKUP}}});
    service.put("/v1/schedules/often", schedule).await.expect(201);
    let browser = signed_in(&service, ADMIN_KEY, "/console/schedules").await;
    browser.click("tbody a[href$='/often']").await;
    browser.sees("#tickets", "schedule=often").await;
    browser.sees("#data", MARKUP).await;
    browser.click("#pause button").await;
    browser.sees("h1", "paused").await;

    let browser =
        signed_in(&service, &text(&make_key(&service, "viewer").await["key"]), "/console/schedules/often").await;
    browser.sees("#times", "Would fire").await;
    let resume = "fetch(location, {method: 'POST', body: 'action=resume'}).then(answer => answer.status)";
    assert_eq!((browser.count("main button").await, browser.evaluate(resume).await), (0, json!(403)));
    assert_eq!(service.get("/v1/schedules/often").await.expect(200)["paused"], true);
}

#[tokio::test]
async fn the_reports_page_charts_days_groups_and_the_time_of_late_tickets() {
    let service = Service::start().await;
    let _engine = five_finished_tickets(&service).await;
    let browser = signed_in(&service, ADMIN_KEY, "/console/reports").await;
    browser.sees("#figures", "66.6%").await;
    assert_eq!(browser.count("#days li").await, 14);
    assert!(browser.count("#days rect").await >= 4);
    browser.sees("#time", "desk / nap").await;
    browser.type_into("[name=group_by]", "label.team").await;
    browser.click("form[role=search] button").await;
    browser.sees("#by-group", "=A1").await;
    assert_eq!(browser.errors().await, json!([]));
}
