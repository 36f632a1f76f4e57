//! What the console and the pools' API say when things go wrong.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::*;

#[tokio::test]
async fn an_outage_is_named_with_the_tickets_that_it_holds_up_until_it_is_over() {
    let service = Service::start().await;
    let works = Arc::new(AtomicBool::new(false));
    let switch = Arc::clone(&works);
    let engine = Endpoint::start(move |_| {
        std::future::ready(if switch.load(Relaxed) { StatusCode::NO_CONTENT } else { StatusCode::BAD_GATEWAY })
    });
    service.register("billing", &engine.await, 4).await;
    let tasks = json!([{"id": "pay", "retry": {"attempts": 100, "backoff": "1s", "max_backoff": "1s"}},
                       {"id": "approve", "after": ["pay"], "signal": {"name": "verdict"}}]);
    service.publish(json!({"name": "refund", "tasks": tasks})).await;
    let browser = signed_in(&service, ADMIN_KEY, "/console").await;
    browser.add_latency().await;
    let undated = service.create("refund", json!({})).await;
    browser.sees("h1", "The pool default is down").await;
    for _ in 0..4 {
        service.post("/v1/tickets", json!({"workflow": "refund", "deadline": "48h"})).await.expect(201);
    }
    browser.sees("h1", "4 tickets are at risk").await;
    browser.sees("#outage-default", "The engine billing has been failing since").await;
    browser.sees("#outage-default", "502").await;

    let pool = service.get("/v1/pools").await.expect(200)["items"][0].take();
    assert_eq!((&pool["down"], &pool["down_since"]), (&json!(true), &pool["engines"][0]["trouble"]["since"]));
    let first = service.get(&format!("{}?limit=3", text(&pool["held_up"]))).await.expect(200);
    let rest = format!("{}?cursor={}", text(&pool["held_up"]), text(&first["next_cursor"]));
    let sizes = [first, service.get(&rest).await.expect(200)].map(|page| page["items"].as_array().unwrap().len());
    assert_eq!(sizes, [3, 2]);

    browser.click("#outage-default a[href$='/tickets']").await;
    browser.sees("h1", "Tickets held up in default").await;
    assert_eq!(browser.count("tbody tr").await, 5);
    browser.click(&format!("tbody a[href$='{undated}']")).await;
    browser.sees("#why", "pay").await;
    browser.sees("#outage-default", "billing").await;
    browser.click("#outage-default a[href$='/default']").await;
    browser.sees("#engines", "502").await;

    browser.click(".brand").await;
    works.store(true, Relaxed);
    browser.sees("h1", "Deadlines are holding").await;
    assert_eq!(browser.count(".outage").await, 0);
    assert_eq!(service.get("/v1/pools/default").await.expect(200)["down"], false);
}

#[tokio::test]
async fn missed_deadlines_are_not_said_to_hold_and_each_tile_opens_what_it_counts() {
    let service = Service::start().await;
    let tasks = json!([{"id": "approve", "signal": {"name": "verdict"}, "duration": "2h"}]);
    service.publish(json!({"name": "strict", "when_late": "fail", "deadline": "50ms", "tasks": tasks})).await;
    service.publish(json!({"name": "lenient", "tasks": tasks})).await;
    service.run("strict", json!({}), "failed").await;
    let browser = signed_in(&service, ADMIN_KEY, "/console").await;
    browser.sees("h1", "1 ticket has missed its deadline").await;

    for deadline in ["50ms", "50ms", "1h"] {
        service.post("/v1/tickets", json!({"workflow": "lenient", "deadline": deadline})).await.expect(201);
    }
    for (query, count) in [("deadline=at_risk", 1), ("deadline=late&status=unfinished", 2)] {
        browser.sees("h1", "2 tickets are late, and 1 more at risk").await;
        browser.click(&format!("#figures a[href$='{query}']")).await;
        browser.sees("h1", "Tickets").await;
        assert_eq!(browser.count("tbody tr").await, count);
        browser.go_back().await;
    }
}

#[tokio::test]
async fn the_banner_names_the_task_that_is_blocked() {
    let service = Service::start().await;
    let engine = Endpoint::succeeding().await;
    service.register("engine", &engine, 1).await;
    let tasks = json!([{"id": "book", "undo": {"task": "unbook", "pool": "refunds"}},
                       {"id": "nap", "after": ["book"], "sleep": "1h"},
                       {"id": "later", "after": ["nap"], "duration": "1h"},
                       {"id": "score", "after": ["book"], "pool": "scoring"}]);
    service.publish(json!({"name": "trip", "deadline": "48h", "tasks": tasks})).await;
    let id = service.create("trip", json!({})).await;
    let browser = signed_in(&service, ADMIN_KEY, &format!("/console/tickets/{id}")).await;
    browser.sees("#why", "score waits because no engine in scoring can take it").await;
    service.post(&format!("/v1/tickets/{id}/cancel"), Value::Null).await.expect(200);
    browser.sees("#outage-refunds", "It has had no engine").await;
    browser.sees("#why", "book is to be undone by unbook, which waits because no engine in refunds can take it").await;
}
