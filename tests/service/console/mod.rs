//! The console and the API's documentation page, in a real browser.

mod business_time;
mod finding;
mod forms;
mod operators;
mod outages;
mod shapes;
mod work;

use axum::http::StatusCode;
use reqwest::{RequestBuilder, Response, header, redirect};
use serde_json::{Value, json};

use crate::harness::{ADMIN_KEY, Browser, Endpoint, Service, chain, text, until};

const MARKUP: &str = "</pre><img src=x id=injected><script>document.title='injected'</script>";

async fn signed_in(service: &Service, key: &str, path: &str) -> Browser {
    let browser = Browser::start().await;
    browser.open(&format!("{}{path}", service.url)).await;
    browser.type_into("[name=key]", key).await;
    browser.click("form:has([name=key]) button").await;
    browser.sees("#who", "Sign out").await;
    browser
}

async fn make_key(service: &Service, role: &str) -> Value {
    service.post("/v1/keys", json!({"name": format!("a-{role}"), "role": role})).await.expect(201)
}

/// Without a browser, to choose the headers and to see redirects.
fn plain() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(redirect::Policy::none()).build().unwrap()
}

fn form(service: &Service, path: &str, fields: &str) -> RequestBuilder {
    plain().post(format!("{}{path}", service.url)).body(fields.to_owned())
}

fn cookie(signed_in: &Response) -> &str {
    signed_in.headers()[header::SET_COOKIE].to_str().unwrap()
}

async fn session(service: &Service, key: &str) -> String {
    let signed_in = form(service, "/console/sign-in", &format!("key={key}")).send().await.unwrap();
    cookie(&signed_in).split(';').next().unwrap().to_owned()
}

async fn get(service: &Service, session: &str, path: &str) -> (u16, String) {
    let answer = plain().get(format!("{}{path}", service.url)).header(header::COOKIE, session).send().await.unwrap();
    (answer.status().as_u16(), answer.text().await.unwrap())
}

/// A ticket whose first call the engine rejects with `MARKUP`. It accepts the later ones.
async fn failed_ticket(service: &Service, request: Value) -> (String, Endpoint) {
    let engine = Endpoint::start(async |call| match call.index {
        0 => (StatusCode::CONFLICT, MARKUP),
        _ => (StatusCode::ACCEPTED, ""),
    });
    let engine = engine.await;
    service.register("engine", &engine, 1).await;
    service.publish(chain("refund", &["pay"])).await;
    let id = text(&service.post("/v1/tickets", request).await.expect(201)["id"]);
    service.finished(&id, "failed").await;
    (id, engine)
}

fn approval(tasks: &[&str]) -> Value {
    let mut definition = chain("approval", tasks);
    for task in definition["tasks"].as_array_mut().unwrap() {
        *task = json!({"id": task["id"], "after": task["after"], "signal": {"name": "verdict"}});
    }
    definition
}

#[tokio::test]
async fn an_operator_finds_a_failed_ticket_retries_it_and_sees_it_finish() {
    let service = Service::start().await;
    let (id, engine) = failed_ticket(&service, json!({"workflow": "refund"})).await;
    let browser = signed_in(&service, &text(&make_key(&service, "client").await["key"]), "/console").await;
    browser.click("#figures a[href$='status=failed']").await;
    browser.click(&format!("tbody a[href$='{id}']")).await;
    browser.sees("#why", "It failed at pay").await;
    assert_eq!(browser.count("#graph .task.failed").await, 1);
    browser.click("#retry button").await;
    browser.sees("#why", "pay has been running").await;
    engine.call(1).await.callback().post("/complete", json!({})).await.expect(200);
    browser.sees("#status", "completed").await;
    browser.sees("#history", "a-client").await;
    assert_eq!(browser.count("#graph .task.succeeded").await, 1);
    assert_eq!(browser.errors().await, json!([]));
}

#[tokio::test]
async fn a_ticket_with_no_engine_shows_its_value_and_chance_and_leads_to_the_slots_needed() {
    let service = Service::start().await;
    service.publish(chain("refund", &["pay"])).await;
    let ticket = service.post("/v1/tickets", json!({"workflow": "refund", "deadline": "1h", "value": 20})).await;
    let path = format!("/console/tickets/{}", text(&ticket.expect(201)["id"]));
    let browser = signed_in(&service, ADMIN_KEY, &path).await;
    browser.sees("#heading", "value 20").await;
    for figure in ["until its pool has an engine", "0%", "waits longest in default"] {
        browser.sees("#figures", figure).await;
    }
    browser.click("#figures a").await;
    browser.sees("#figures", "for its deadlines to hold").await;
}

#[tokio::test]
async fn a_viewer_cannot_retry_and_is_signed_out_once_its_key_is_deleted() {
    let service = Service::start().await;
    let (id, _engine) = failed_ticket(&service, json!({"workflow": "refund"})).await;
    let (viewer, path) = (make_key(&service, "viewer").await, format!("/console/tickets/{id}"));
    let browser = signed_in(&service, &text(&viewer["key"]), &path).await;
    browser.sees("#status", "failed").await;
    assert_eq!(browser.count("main button").await, 0);
    let retry = "fetch(location, {method: 'POST', body: 'action=retry'}).then(answer => answer.status)";
    assert_eq!(browser.evaluate(retry).await, 403);
    assert_eq!(service.ticket(&id).await["status"], "failed");

    browser.click(".brand").await;
    browser.sees("h1", "Deadlines are holding").await;
    service.delete(&format!("/v1/keys/{}", text(&viewer["id"]))).await.expect(204);
    browser.sees("h1", "Sign in").await;
}

#[tokio::test]
async fn markup_shows_as_text_and_integers_keep_their_digits() {
    let service = Service::start().await;
    let data = json!({"note": MARKUP, "account": u64::MAX});
    let request = json!({"workflow": "refund", "key": MARKUP, "labels": {"note": MARKUP}, "data": data});
    let (id, _engine) = failed_ticket(&service, request).await;
    let browser = signed_in(&service, ADMIN_KEY, "/console/tickets").await;
    browser.type_into("[name=q]", MARKUP).await;
    browser.click("form[role=search] button").await;
    until("the search is done", async || browser.evaluate("location.search").await != "").await;
    browser.sees("tbody", MARKUP).await;
    assert_eq!(browser.count("#injected, main script").await, 0);
    browser.click(&format!("tbody a[href$='{id}']")).await;
    for place in ["#heading", "#why", "#timeline", "#history", "#data"] {
        browser.sees(place, MARKUP).await;
    }
    browser.sees("#data", "18446744073709551615").await;
    assert_eq!(browser.count("#injected, main script").await, 0);
}

#[tokio::test]
async fn the_overview_says_which_tickets_will_miss_and_why() {
    let service = Service::start().await;
    service.publish(json!({"name": "slow", "tasks": [{"id": "score", "pool": "scoring", "duration": "2h"}]})).await;
    let browser = signed_in(&service, ADMIN_KEY, "/console").await;
    browser.sees("h1", "No tickets yet").await;
    let ticket = service.post("/v1/tickets", json!({"workflow": "slow", "deadline": "1h"})).await.expect(201);
    browser.sees("h1", "1 ticket is at risk").await;
    browser.sees("#endangered", &text(&ticket["id"])).await;
    browser.sees("#endangered", "score waits because no engine in scoring can take it").await;
    browser.click("#endangered a[href$='/scoring']").await;
    browser.sees("#queue", &text(&ticket["id"])).await;
    assert_eq!(browser.errors().await, json!([]));
}

#[tokio::test]
async fn a_half_typed_signal_outlasts_a_refresh_and_a_refusal() {
    let service = Service::start().await;
    service.publish(approval(&["approve"])).await;
    let id = service.create("approval", json!({})).await;
    let browser = signed_in(&service, ADMIN_KEY, &format!("/console/tickets/{id}")).await;
    browser.click("#offer-signal > button").await;
    browser.type_into("#signal textarea", r#"{"ok": "#).await;
    service.post(&format!("/v1/tickets/{id}/pause"), Value::Null).await.expect(200);
    browser.sees("#status", "paused").await;
    let typed = "document.querySelector('#signal:popover-open textarea:focus').value";
    assert_eq!(browser.evaluate(typed).await, r#"{"ok": "#);

    browser.click("#signal [value=signal]").await;
    browser.sees("#notice", "is not JSON").await;
    browser.click("#offer-signal > button").await;
    browser.type_into("#signal textarea", "true}").await;
    browser.click("#signal [value=signal]").await;
    browser.sees("#history", "signalled").await;
    assert_eq!(service.finished(&id, "completed").await["tasks"]["approve"]["output"], json!({"ok": true}));
}

#[tokio::test]
async fn a_migration_is_tried_and_made_and_the_ticket_then_paused_resumed_and_cancelled() {
    let service = Service::start().await;
    service.publish(approval(&["approve"])).await;
    let id = service.create("approval", json!({})).await;
    service.publish(approval(&["approve", "countersign"])).await;
    let browser = signed_in(&service, ADMIN_KEY, "/console/workflows/approval").await;
    browser.sees("#diff", "countersign").await;
    let steps = [("dry_run", "1 ticket would move to version 2", 1), ("migrate", "Moved 1 ticket", 2)];
    for (button, report, version) in steps {
        browser.click("#offer-migrate > button").await;
        browser.click(&format!("#migrate [value={button}]")).await;
        browser.sees("#notice", report).await;
        assert_eq!(service.ticket(&id).await["version"], version);
    }
    browser.open(&format!("{}/console/tickets?q={id}", service.url)).await;
    for (action, asks, status) in
        [("pause", true, "paused"), ("resume", false, "running"), ("cancel", true, "cancelled")]
    {
        if asks {
            browser.click(&format!("#offer-{action} > button")).await;
        }
        browser.click(&format!("#{action} [value={action}]")).await;
        browser.sees("#status", status).await;
    }
    assert_eq!(browser.count("#actions > :not(#offer-erase)").await, 0);
}

#[tokio::test]
async fn a_session_works_on_any_replica_and_only_from_the_consoles_own_pages() {
    let service = Service::start().await;
    let other = Service::replica(&service.database().url()).await;
    service.publish(approval(&["approve"])).await;
    let id = service.create("approval", json!({})).await;
    let session = session(&service, ADMIN_KEY).await;
    assert!(!session.contains(ADMIN_KEY));
    let cases = [
        ("sec-fetch-site", "cross-site", 403, "running"),
        ("sec-fetch-site", "same-site", 403, "running"),
        ("origin", "http://elsewhere.example", 403, "running"),
        ("sec-fetch-site", "same-origin", 303, "paused"),
    ];
    for (name, value, answer, status) in cases {
        let pause = form(&other, &format!("/console/tickets/{id}"), "action=pause").header(header::COOKIE, &session);
        assert_eq!(pause.header(name, value).send().await.unwrap().status(), answer, "{value}");
        assert_eq!(service.ticket(&id).await["status"], status);
    }
}

#[tokio::test]
async fn signing_in_sets_a_guarded_cookie_and_leads_only_to_the_console() {
    let service = Service::start().await;
    let sign_in = |key: &str| form(&service, "/console/sign-in", &format!("key={key}&next=//elsewhere.example"));
    let refused = sign_in("hk_unknown").send().await.unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers().get(header::SET_COOKIE)), (401, None));
    for (origin, ending) in [("http://hooke.example", "Lax"), ("https://hooke.example", "Lax; Secure")] {
        let request = sign_in(ADMIN_KEY).header(header::ORIGIN, origin).header("sec-fetch-site", "same-origin");
        let answer = request.send().await.unwrap();
        assert!(cookie(&answer).ends_with(&format!("; HttpOnly; SameSite={ending}")), "{}", cookie(&answer));
        assert_eq!(answer.headers()[header::LOCATION], "/console");
    }
}

#[tokio::test]
async fn the_docs_page_loads_offline_and_makes_an_authorised_call() {
    let service = Service::start().await;
    service.publish(chain("published-for-the-docs", &["a"])).await;
    let browser = Browser::start().await;
    browser.open(&format!("{}/docs", service.url)).await;
    browser.click(".auth-wrapper .authorize").await;
    let scheme = ".auth-container:last-child";
    browser.sees(scheme, "An API key").await;
    browser.type_into(&format!("{scheme} input"), &format!("{ADMIN_KEY}\n")).await;
    browser.click(".close-modal").await;
    let operation = "#operations-workflows-list_workflows";
    for button in [".opblock-summary-control", ".try-out__btn", ".execute"] {
        browser.click(&format!("{operation} {button}")).await;
    }
    browser.sees(&format!("{operation} .live-responses-table"), "published-for-the-docs").await;
    let foreign = "performance.getEntriesByType('resource').map(it => it.name).filter(url => !url.startsWith(origin))";
    assert_eq!(browser.evaluate(foreign).await, json!([]));
}
