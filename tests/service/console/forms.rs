//! A form acts once, and only on what its page showed.

use futures_util::future::join_all;

use super::*;

async fn slow_browser(service: &Service, path: &str, has_script: bool) -> Browser {
    let browser = signed_in(service, ADMIN_KEY, path).await;
    browser.add_latency().await;
    if !has_script {
        browser.block_scripts().await;
        browser.reload().await;
    }
    browser
}

/// What a form would send, less its button.
async fn fields(browser: &Browser, form: &str) -> String {
    text(&browser.evaluate(&format!("`${{new URLSearchParams(new FormData(document.forms.{form}))}}`")).await)
}

async fn times_in_history(service: &Service, id: &str, what: &str) -> usize {
    let history = service.get(&format!("/v1/tickets/{id}/history")).await.expect(200);
    history["items"].as_array().unwrap().iter().filter(|entry| entry["type"] == what).count()
}

#[tokio::test]
async fn a_double_click_on_send_approves_one_step() {
    let service = Service::start().await;
    service.publish(approval(&["first", "second", "third"])).await;
    for has_script in [true, false] {
        let id = service.create("approval", json!({})).await;
        let browser = slow_browser(&service, &format!("/console/tickets/{id}"), has_script).await;
        browser.click("#offer-signal > button").await;
        assert_eq!(browser.evaluate("document.querySelector('#signal textarea').placeholder").await, "null");
        browser.click_at("#signal [value=signal]", 2).await;
        browser.sees("#why", "second has waited").await;
        browser.click("#offer-signal > button").await;
        browser.submit_twice("#signal [value=signal]").await;
        browser.sees("#why", "third has waited").await;
        assert_eq!(browser.count("#notice").await, 0);
        browser.reload().await;
        browser.go_back().await;
        assert_eq!(times_in_history(&service, &id, "signalled").await, 2);
    }
}

#[tokio::test]
async fn one_form_sent_to_two_replicas_approves_one_step() {
    let service = Service::start().await;
    let other = Service::replica(&service.database().url()).await;
    service.publish(approval(&["first", "second"])).await;
    let (id, session) = (service.create("approval", json!({})).await, session(&service, ADMIN_KEY).await);
    let path = format!("/console/tickets/{id}");
    let sent = fields(&signed_in(&service, ADMIN_KEY, &path).await, "signal").await + "&action=signal";
    let send = |replica| form(replica, &path, &sent).header(header::COOKIE, &session).send();
    for answer in join_all([&service, &other, &service, &other].map(send)).await {
        assert!(matches!(answer.unwrap().status().as_u16(), 303 | 409));
    }
    assert_eq!(times_in_history(&service, &id, "signalled").await, 1);
}

#[tokio::test]
async fn a_signal_for_a_step_that_someone_else_has_approved_is_refused() {
    let service = Service::start().await;
    service.publish(approval(&["first", "second"])).await;
    let id = service.create("approval", json!({})).await;
    let browser = slow_browser(&service, &format!("/console/tickets/{id}"), true).await;
    browser.click("#offer-signal > button").await;
    service.post(&format!("/v1/tickets/{id}/signals/verdict"), json!({})).await.expect(200);
    browser.sees("#why", "second has waited").await;
    browser.click("#signal [value=signal]").await;
    browser.sees("#notice", "has changed since").await;
    assert_eq!(service.ticket(&id).await["status"], "running");
}

#[tokio::test]
async fn retry_acts_once_and_not_through_a_backdrop_or_from_a_stale_page() {
    let service = Service::start().await;
    let engine = Endpoint::start(async |_| StatusCode::BAD_REQUEST).await;
    service.register("engine", &engine, 1).await;
    service.publish(chain("refund", &["pay"])).await;
    let id = text(&service.run("refund", json!({}), "failed").await["id"]);
    let browser = slow_browser(&service, &format!("/console/tickets/{id}"), false).await;
    browser.click("#offer-undo > button").await;
    browser.click_at("#retry button", 1).await;
    assert_eq!(browser.count(":popover-open").await, 0);

    service.post(&format!("/v1/tickets/{id}/retry"), Value::Null).await.expect(200);
    service.finished(&id, "failed").await;
    browser.click("#retry button").await;
    browser.sees("#notice", "has changed since").await;
    assert_eq!(times_in_history(&service, &id, "retried").await, 1);

    browser.submit_twice("#retry button").await;
    until("the answer has come", async || browser.count("#notice").await == 0).await;
    assert_eq!(times_in_history(&service, &id, "retried").await, 2);
}

#[tokio::test]
async fn a_double_click_on_migrate_reports_all_that_moved_and_a_reload_moves_no_more() {
    let service = Service::start().await;
    service.publish(approval(&["approve"])).await;
    service.publish(approval(&["approve", "countersign"])).await;
    let old = json!({"workflow": "approval", "version": 1});
    service.post("/v1/tickets/batch", json!({"tickets": vec![&old; 450]})).await.expect(201);
    let browser = slow_browser(&service, "/console/workflows/approval", false).await;
    browser.click("#offer-migrate > button").await;
    browser.submit_twice("#migrate [value=migrate]").await;
    browser.sees("#notice", "Moved 450 tickets").await;

    let id = text(&service.post("/v1/tickets", old).await.expect(201)["id"]);
    browser.reload().await;
    browser.sees("#notice", "Moved 450 tickets").await;
    assert_eq!(service.ticket(&id).await["version"], 1);
    browser.click("#offer-migrate > button").await;
    browser.click_at("#migrate [value=migrate]", 2).await;
    browser.sees("#notice", "Moved 1 ticket ").await;
}

async fn page(service: &Service, session: &str, path: &str) -> String {
    let answer = plain().get(format!("{}{path}", service.url)).header(header::COOKIE, session).send().await.unwrap();
    assert_eq!(answer.status(), 200);
    answer.text().await.unwrap()
}

#[tokio::test]
async fn a_step_that_listens_again_after_a_retry_takes_another_signal() {
    let service = Service::start().await;
    let events = json!([{"id": "approved", "kind": "end"}, {"id": "declined", "kind": "end"}]);
    let tasks = json!([{"id": "approve", "signal": {"name": "verdict"},
                        "emits": [{"event": "approved", "when": "outputs.approve.ok"}, {"event": "declined", "otherwise": true}]}]);
    service.publish(json!({"name": "approval", "events": events, "tasks": tasks})).await;
    let (id, session) = (service.create("approval", json!({})).await, session(&service, ADMIN_KEY).await);
    let send = async |fields: &str| {
        let sent = form(&service, &format!("/console/tickets/{id}"), fields).header(header::COOKIE, &session);
        assert_eq!(sent.send().await.unwrap().status(), 303, "{fields}");
    };
    send("action=signal&signal=verdict").await;
    service.finished(&id, "failed").await;
    send("action=retry").await;
    send(r#"action=signal&signal=verdict&body={"ok":true}"#).await;
    assert_eq!(times_in_history(&service, &id, "signalled").await, 2);
    service.finished(&id, "completed").await;
}

#[tokio::test]
async fn a_ticket_that_cannot_be_read_is_marked_explained_and_retried() {
    let mut service = Service::start().await;
    service.publish(approval(&["approve"])).await;
    let id = service.create("approval", json!({})).await;
    service.database().execute("UPDATE tickets SET data = '[' || data".to_owned()).await;
    service.crash().await;
    service.post(&format!("/v1/tickets/{id}/pause"), Value::Null).await.expect(409);
    let (path, session) = (format!("/console/tickets/{id}"), session(&service, ADMIN_KEY).await);
    until("it is marked", async || page(&service, &session, "/console/tickets").await.contains(">quarantined<")).await;
    let shown = page(&service, &session, &path).await;
    assert!(shown.contains("damaged") && shown.contains(r#"value="retry""#), "{shown}");

    let retry = || form(&service, &path, "action=retry&revision=1&shown=unreadable").header(header::COOKIE, &session);
    let refused = retry().send().await.unwrap();
    assert_eq!(refused.status(), 409);
    assert!(refused.text().await.unwrap().contains("still cannot be read"));
    service.database().execute("UPDATE tickets SET data = substr(data, 2)".to_owned()).await;
    assert_eq!(retry().send().await.unwrap().status(), 303);
    assert!(!page(&service, &session, &path).await.contains("quarantined"));
}
