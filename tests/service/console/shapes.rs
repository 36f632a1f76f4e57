//! Passes, withdrawn tasks, failed items and forms for signals, on a ticket's page.

use super::*;

#[tokio::test]
async fn a_signals_form_refuses_a_fault_sends_work_back_and_a_rewind_reopens_the_ticket() {
    let service = Service::start().await;
    let schema = json!({"required": ["ok", "note"],
                        "properties": {"ok": {"type": "boolean"}, "note": {"type": "string", "minLength": 5}}});
    let tasks = json!([{"id": "review", "signal": {"name": "verdict"}, "output_schema": schema,
                        "emits": [{"back_to": "review", "when": "!outputs.review.ok", "at_most": 3}]},
                       {"id": "nag", "sleep": "1h", "until": ["review"]}]);
    service.publish(json!({"name": "draft", "tasks": tasks})).await;
    let id = service.create("draft", json!({})).await;
    let browser = signed_in(&service, ADMIN_KEY, &format!("/console/tickets/{id}")).await;
    browser.click("#offer-answer-0 > button").await;
    browser.click("#answer-0 [value=false]").await;
    browser.type_into("#answer-0 textarea", "too").await;
    browser.click("#answer-0 [value=signal]").await;
    browser.sees("#answer .error", "Use at least 5 characters").await;
    browser.type_into("#answer textarea", " long").await;
    browser.click("#answer [value=signal]").await;
    browser.sees("#task-review", "pass 2").await;
    assert_eq!(browser.count("#graph .edge.back").await, 1);

    service.post(&format!("/v1/tickets/{id}/signals/verdict"), json!({"ok": true, "note": "better"})).await.expect(200);
    browser.sees("#task-nag", "withdrawn because review came first").await;
    assert_eq!(browser.count("#graph .task.withdrawn").await, 1);
    browser.click("#offer-rewind > button").await;
    browser.type_into("#rewind [name=reason]", MARKUP).await;
    browser.click("#rewind [value=rewind]").await;
    browser.sees("#why", "review, in pass 3, has waited").await;
    browser.sees("#history", MARKUP).await;
}

#[tokio::test]
async fn a_failure_leads_to_its_item_and_to_the_child() {
    let service = Service::start().await;
    let engine = Endpoint::start(async |call| {
        if call.body["input"]["data"]["n"] == 2 { StatusCode::BAD_REQUEST } else { StatusCode::NO_CONTENT }
    });
    service.register("engine", &engine.await, 1).await;
    service.publish(chain("parcel", &["pack"])).await;
    let ship = json!({"id": "ship", "for_each": "[1, 2]", "call": {"workflow": "parcel"}, "input": {"n": "item"}});
    service.publish(json!({"name": "order", "tasks": [ship]})).await;
    let id = text(&service.run("order", json!({}), "failed").await["id"]);
    let browser = signed_in(&service, ADMIN_KEY, &format!("/console/tickets/{id}")).await;
    browser.click("#why a[href*='#item']").await;
    browser.sees(":target", "Item 1").await;
    browser.click("#why a.id").await;
    browser.sees("#why", "It failed at pack").await;
}
