//! Stepping in: settling tasks, new deadlines, bulk actions, erasing and deleting.

use super::*;

#[tokio::test]
async fn an_operator_completes_a_failed_task_moves_the_deadline_and_skips_the_next() {
    let service = Service::start().await;
    let schema = json!({"type": "object", "required": ["receipt"], "properties": {"receipt": {"type": "string", "minLength": 3}}});
    let tasks = json!([{"id": "pay", "input": {"to": "data.missing"}, "output_schema": schema},
        {"id": "mail", "after": ["pay"], "pool": "unstaffed"}]);
    service.register("engine", &Endpoint::succeeding().await, 1).await;
    service.publish(json!({"name": "refund", "tasks": tasks})).await;
    let id = text(&service.run("refund", json!({}), "failed").await["id"]);
    let browser = signed_in(&service, ADMIN_KEY, &format!("/console/tickets/{id}")).await;
    browser.click("#step-in a").await;
    browser.sees("#why", "data.missing").await;
    browser.type_into("#complete [name='output/receipt']", "R-17").await;
    browser.type_into("#complete [name=reason]", MARKUP).await;
    browser.click("#complete button").await;
    browser.sees("#history", MARKUP).await;
    assert_eq!(service.ticket(&id).await["tasks"]["pay"]["output"], json!({"receipt": "R-17"}));

    browser.click("#offer-deadline > button").await;
    browser.type_into("#deadline [name=within]", "2h").await;
    browser.type_into("#deadline [name=reason]", "promised for noon").await;
    browser.click("#deadline [name=action]").await;
    browser.sees("#history", "promised for noon").await;
    assert!(service.ticket(&id).await["deadline"].is_string());

    browser.click("#step-in a").await;
    browser.click("#skip button").await;
    browser.sees("#status", "completed").await;
    browser.click("#offer-erase > button").await;
    browser.click("#erase [name=action]").await;
    browser.sees("main", "No ticket matches").await;
    browser.open(&format!("{}/console/workflows/refund", service.url)).await;
    browser.click("#offer-delete > button").await;
    browser.click("#delete [name=action]").await;
    browser.sees("main", "No workflow has been published").await;
    assert_eq!(browser.errors().await, json!([]));
}

#[tokio::test]
async fn a_bulk_action_says_how_many_it_will_touch_and_spares_those_made_since() {
    let service = Service::start().await;
    service.publish(approval(&["ask"])).await;
    let make = async |batch: &str, count| {
        let ticket = json!({"workflow": "approval", "labels": {"batch": batch}});
        service.post("/v1/tickets/batch", json!({"tickets": vec![ticket; count]})).await.expect(201);
    };
    make("a", 60).await;
    make("b", 5).await;
    let browser = signed_in(&service, ADMIN_KEY, "/console/tickets").await;
    assert_eq!(browser.count("#bulk").await, 0);
    browser.open(&format!("{}/console/tickets?label=batch%3Da", service.url)).await;
    browser.click("#bulk a[href*=cancel]").await;
    browser.sees("#notice", "60 tickets would be cancelled").await;
    make("a", 1).await;
    browser.click("#actions button").await;
    browser.sees("#notice", "60 tickets were cancelled").await;
    assert_eq!(service.database().number("SELECT count(*) FROM tickets WHERE finished_at IS NULL").await, 6);
}

#[tokio::test]
async fn a_stale_form_and_a_lesser_role_change_nothing() {
    let service = Service::start().await;
    service.publish(approval(&["ask"])).await;
    let id = service.create("approval", json!({})).await;
    service.post(&format!("/v1/tickets/{id}/rewind"), json!({"task": "ask"})).await.expect(200);
    let (ticket, now) = (format!("/console/tickets/{id}"), "counted_at=2100-01-01T00:00:00Z");
    let task = format!("{ticket}/tasks/ask");
    for (role, path, fields, status) in [
        ("client", &*task, "action=skip&pass=1", 409),
        ("client", &task, "action=complete&pass=2&json={", 422),
        ("viewer", &task, "action=skip&pass=2", 403),
        ("client", &ticket, "action=erase", 403),
        ("client", &ticket, "action=deadline", 422),
        ("client", "/console/bulk/cancel?workflow=approval", now, 403),
        ("admin", "/console/bulk/cancel", now, 422),
    ] {
        let session = session(&service, &text(&make_key(&service, role).await["key"])).await;
        let answer = form(&service, path, fields).header(header::COOKIE, session).send().await.unwrap();
        assert_eq!(answer.status(), status, "{role} {path} {fields}");
    }
    assert_eq!(service.ticket(&id).await["status"], "running");
}
