//! Finding one's way among many tickets, pools, versions and entries of history.

use super::*;
use crate::harness::Api;

/// The text of each element that matches, in the order of the page.
async fn texts(browser: &Browser, selector: &str) -> Vec<String> {
    let all = format!("[...document.querySelectorAll({})].map(it => it.textContent)", json!(selector));
    serde_json::from_value(browser.evaluate(&all).await).unwrap()
}

async fn keyed(service: &Service, workflow: &str, key: &str, deadline: &str) -> String {
    let ticket = json!({"workflow": workflow, "key": key, "deadline": deadline});
    text(&service.post("/v1/tickets", ticket).await.expect(201)["id"])
}

async fn found(service: &Service, browser: &Browser, query: &str) -> Vec<String> {
    browser.open(&format!("{}/console/tickets?{query}", service.url)).await;
    texts(browser, "tbody td:first-child .faint").await
}

fn in_pool(workflow: &str, pool: &str) -> Value {
    json!({"name": workflow, "tasks": [{"id": "work", "pool": pool, "duration": "9h"}]})
}

#[tokio::test]
async fn a_search_finds_parts_of_keys_with_the_whole_key_first_and_filters_by_pool() {
    let service = Service::start().await;
    service.publish(in_pool("order", "warehouse")).await;
    service.publish(in_pool("refund", "payments")).await;
    let cancelled = keyed(&service, "order", "gone", "4h").await;
    service.post(&format!("/v1/tickets/{cancelled}/cancel"), Value::Null).await.expect(200);
    for (workflow, key, deadline) in [("order", "INV-1", "2h"), ("refund", "inv-12", "1h"), ("order", "x/INV-1%", "3h")]
    {
        keyed(&service, workflow, key, deadline).await;
    }
    let browser = signed_in(&service, ADMIN_KEY, "/console/tickets").await;
    let cases: [(&str, &[&str]); 7] = [
        ("q=INV-1", &["INV-1", "x/INV-1%", "inv-12"]),
        ("q=nv&sort=deadline", &["inv-12", "INV-1", "x/INV-1%"]),
        ("q=%25", &["x/INV-1%"]),
        ("q=_", &[]),
        ("pool=warehouse", &["x/INV-1%", "INV-1"]),
        ("pool=warehouse&sort=deadline", &["INV-1", "x/INV-1%"]),
        ("pool=payments&workflow=order", &[]),
    ];
    for (query, keys) in cases {
        assert_eq!(found(&service, &browser, query).await, keys, "{query}");
        assert_eq!(browser.count("#notice").await, 0, "{query}");
    }
    let first = service.get("/v1/tickets?pool=warehouse&key_contains=inv&limit=1").await.expect(200);
    let rest = format!("/v1/tickets?pool=warehouse&key_contains=inv&cursor={}", text(&first["next_cursor"]));
    assert_eq!(service.get(&rest).await.expect(200)["items"][0]["key"], "INV-1");
    assert_eq!(service.get("/v1/tickets?key_contains=%00").await.status / 100, 4);
}

#[tokio::test]
async fn long_names_and_keys_are_shown_whole_and_push_nothing_out_of_view() {
    let service = Service::start().await;
    let (name, key) = ("w".repeat(120), "k".repeat(200));
    service.publish(json!({"name": name, "tasks": [{"id": name, "pool": name, "duration": "9h"}]})).await;
    let id = keyed(&service, &name, &key, "1h").await;
    let browser = signed_in(&service, ADMIN_KEY, "/console").await;
    browser.sees("#endangered", &key).await;
    let pool = format!("/pools/{name}");
    let (team, workflow, ticket) = (format!("{pool}/team"), format!("/workflows/{name}"), format!("/tickets/{id}"));
    for page in ["", "/pools", &pool, &team, "/workflows", &workflow, &ticket, "/tickets"] {
        browser.open(&format!("{}/console{page}", service.url)).await;
        assert!(browser.fits_its_window().await, "{page}");
    }
    let is_whole = "(key => key.scrollHeight <= key.clientHeight)(document.querySelector('tbody td .faint'))";
    assert_eq!(browser.evaluate(is_whole).await, true);
    browser.use_phone().await;
    assert!(browser.fits_its_window().await);
}

#[tokio::test]
async fn the_watch_list_has_the_tickets_that_are_due_soonest() {
    let service = Service::start().await;
    service.publish(in_pool("slow", "scoring")).await;
    for hours in 1..=8 {
        keyed(&service, "slow", &format!("due-{hours}"), &format!("{hours}h")).await;
    }
    let browser = signed_in(&service, ADMIN_KEY, "/console").await;
    browser.sees("h1", "8 tickets are at risk").await;
    browser.reload().await;
    let soonest: Vec<_> = (1..=6).map(|hours| format!("due-{hours}")).collect();
    assert_eq!(texts(&browser, "#endangered td:first-child .faint").await, soonest);
}

#[tokio::test]
async fn history_can_start_from_the_end() {
    let service = Service::start().await;
    service.publish(approval(&["approve"])).await;
    let id = service.create("approval", json!({})).await;
    for (number, command) in ["pause", "resume"].into_iter().cycle().take(110).enumerate() {
        service
            .post(&format!("/v1/tickets/{id}/{command}"), json!({"reason": format!("number {number}")}))
            .await
            .expect(200);
    }
    service.post(&format!("/v1/tickets/{id}/cancel"), Value::Null).await.expect(200);
    let browser = signed_in(&service, ADMIN_KEY, &format!("/console/tickets/{id}")).await;
    browser.click("#from-end").await;
    browser.sees("#history tbody tr", "cancelled").await;
    browser.click("#history .more").await;
    browser.sees("#history tbody tr:last-child", "created").await;

    // Pages of one entry also end within a revision.
    let path = format!("/v1/tickets/{id}/history");
    let (mut backward, mut cursor) = (Vec::new(), json!(""));
    while let Some(from) = cursor.as_str() {
        let mut page = service.get(&format!("{path}?newest_first=true&limit=1&cursor={from}")).await.expect(200);
        backward.insert(0, page["items"][0].take());
        cursor = page["next_cursor"].take();
    }
    assert_eq!(json!(backward), service.get(&format!("{path}?limit=1000")).await.expect(200)["items"]);
}

#[tokio::test]
async fn a_page_goes_on_refreshing_after_a_refusal_and_keeps_what_was_typed() {
    let service = Service::start().await;
    let schema = json!({"required": ["amount"], "properties": {"amount": {"type": "number"}}});
    let tasks =
        json!([{"id": "a", "signal": {"name": "a"}, "output_schema": schema}, {"id": "b", "signal": {"name": "b"}}]);
    service.publish(json!({"name": "approval", "tasks": tasks})).await;
    let id = service.create("approval", json!({})).await;
    let browser = signed_in(&service, ADMIN_KEY, &format!("/console/tickets/{id}")).await;
    let cases = [
        ("signal", "#signal textarea", "#signal textarea", "is not JSON", "pause", "paused"),
        ("answer-0", "#answer-0 [name^=output]", "#answer [name^=output]", "was not sent", "resume", "running"),
    ];
    for (dialog, field, kept, refusal, command, status) in cases {
        browser.click(&format!("#offer-{dialog} > button")).await;
        browser.type_into(field, "{wrong").await;
        browser.click(&format!("#{dialog} [value=signal]")).await;
        browser.sees("#notice", refusal).await;
        service.post(&format!("/v1/tickets/{id}/{command}"), Value::Null).await.expect(200);
        browser.sees("#status", status).await;
        browser.sees("#notice", refusal).await;
        assert_eq!(browser.evaluate(&format!("document.querySelector({kept:?}).value")).await, "{wrong");
    }
}

#[tokio::test]
async fn a_workflows_page_tells_of_a_newer_version_and_of_the_tickets_on_each() {
    let service = Service::start().await;
    let (failed, _engine) = failed_ticket(&service, json!({"workflow": "refund"})).await;
    for _ in 0..2 {
        service.create("refund", json!({})).await;
    }
    service.post("/v1/workflows?activate=false", chain("refund", &["pay", "tell"])).await.expect(201);
    let browser = signed_in(&service, ADMIN_KEY, "/console/workflows/refund").await;
    browser.sees("#newer", "There is a newer version 2. New tickets start on this one").await;
    assert_eq!(texts(&browser, "#versions td + td").await, ["0", "0", "0", "2", "1", "0"]);
    assert_eq!(browser.count("#left-behind").await, 0);
    browser.click("#newer a").await;
    browser.sees("#newer", "New tickets start on version 1").await;
    browser.click("#offer-migrate > button").await;
    browser.click("#migrate [value=migrate]").await;
    browser.sees("#notice", "Moved 2 tickets").await;
    assert_eq!(texts(&browser, "#versions td + td").await, ["2", "0", "0", "0", "1", "0"]);
    browser.sees("#left-behind", "1 on version 1").await;
    browser.click("#left-behind a").await;
    browser.sees("tbody", &failed).await;

    let tenant =
        service.post("/v1/keys", json!({"name": "shop", "role": "client", "tenant": "north"})).await.expect(201);
    Api::new(&service.url, &text(&tenant["key"])).create("refund", json!({})).await;
    let browser = signed_in(&service, &text(&tenant["key"]), "/console/workflows/refund").await;
    assert_eq!(texts(&browser, "#versions td + td").await, ["0", "0", "0", "1", "0", "0"]);
}

#[tokio::test]
async fn a_pool_in_trouble_is_shown_however_many_come_before_it() {
    let service = Service::start().await;
    for hundred in 0..11 {
        let pools: Vec<_> = (0..100).map(|number| format!("pool-{hundred}-{number}")).collect();
        service.post("/v1/keys", json!({"name": "idle", "role": "worker", "pools": pools})).await.expect(201);
    }
    service.publish(in_pool("order", "warehouse")).await;
    service.create("order", json!({})).await;
    let browser = signed_in(&service, ADMIN_KEY, "/console").await;
    browser.sees("#outage-warehouse", "is down").await;
    browser.sees("#pools tbody tr", "warehouse").await;
    browser.click("#pools header a").await;
    browser.sees("#trouble", "warehouse").await;
    browser.sees("#outage-warehouse", "is down").await;
}

#[tokio::test]
async fn durations_leave_out_the_time_spent_failed() {
    let service = Service::start().await;
    let (id, engine) = failed_ticket(&service, json!({"workflow": "refund"})).await;
    let browser = signed_in(&service, ADMIN_KEY, &format!("/console/tickets/{id}")).await;
    browser.click("#retry button").await;
    engine.call(1).await.callback().post("/complete", json!({})).await.expect(200);
    browser.sees("#status", "completed").await;

    let history = service.get(&format!("/v1/tickets/{id}/history")).await.expect(200);
    let at = |what: &str| {
        let entry = history["items"].as_array().unwrap().iter().find(|entry| entry["type"] == what).unwrap();
        text(&entry["at"]).parse::<jiff::Timestamp>().unwrap().as_microsecond() as f64 / 1000.0
    };
    let failed_ms = at("retried") - at("failed");
    let said = texts(&browser, "#why").await.remove(0);
    // As the page rounds it: down, to a tenth of a second.
    let is_about = |after: &str, millis: f64| {
        let mut words = said.split_once(after).unwrap().1.split(' ');
        let shown = words.next().unwrap().parse::<f64>().unwrap();
        let unit_ms = if words.next().unwrap() == "ms" { 1.0 } else { 1000.0 };
        (millis - shown * unit_ms).abs() <= 102.0
    };
    assert!(is_about("completed in ", at("completed") - at("created") - failed_ms), "{said}");
    assert!(is_about("not counting ", failed_ms), "{said}");
    browser.sees("#task-pay", "spent failed").await;
}
