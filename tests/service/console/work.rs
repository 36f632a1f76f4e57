//! My work, and the page on which a team's lead sees who holds what.

use super::*;

const FINISH: &str = "#answer [value=finish]";
const REPLY: &str = "[name='output/reply']";

async fn desk() -> Service {
    let service = Service::start().await;
    let schema = json!({"type": "object", "required": ["reply", "minutes"], "properties": {
        "reply": {"type": "string"},
        "minutes": {"type": "integer", "minimum": 1},
        "solved": {"type": "boolean"},
    }});
    let task =
        json!({"id": "answer", "description": "Be kind.", "pool": "desk", "manual": true, "output_schema": schema});
    service.publish(json!({"name": "support", "tasks": [task]})).await;
    service
}

async fn worker_key(service: &Service, name: &str, pools: &[&str]) -> String {
    text(&service.post("/v1/keys", json!({"name": name, "role": "worker", "pools": pools})).await.expect(201)["key"])
}

async fn person(service: &Service, name: &str) -> Browser {
    signed_in(service, &worker_key(service, name, &["desk"]).await, "/console").await
}

async fn request(service: &Service, key: &str, deadline: &str) -> String {
    let ticket = json!({"workflow": "support", "key": key, "deadline": deadline, "data": {"subject": key}});
    text(&service.post("/v1/tickets", ticket).await.expect(201)["id"])
}

async fn take_next(browser: &Browser) {
    browser.click("#next button").await;
    browser.sees("#answer", "Your answer").await;
}

async fn value(browser: &Browser, selector: &str) -> Value {
    browser.evaluate(&format!("document.querySelector({}).value", json!(selector))).await
}

/// Takes the next task without a browser, and returns the path of its page.
async fn take(service: &Service, session: &str) -> String {
    let taken = form(service, "/console/work", "").header(header::COOKIE, session).send().await.unwrap();
    assert_eq!(taken.status(), 303);
    taken.headers()[header::LOCATION].to_str().unwrap().to_owned()
}

async fn post(service: &Service, session: &str, path: &str, fields: &str) -> (u16, String) {
    let answer = form(service, path, fields).header(header::COOKIE, session).send().await.unwrap();
    (answer.status().as_u16(), answer.text().await.unwrap())
}

#[tokio::test]
async fn a_person_does_the_most_urgent_task_by_keyboard_alone_on_a_phone() {
    let service = desk().await;
    let browser = person(&service, "ada").await;
    browser.use_phone().await;
    browser.sees("h1", "Nothing is waiting").await;
    request(&service, "later", "9h").await;
    let urgent = request(&service, &"urgent".repeat(30), "2h").await;
    browser.sees("h1", "2 tasks are waiting").await;
    browser.reload().await;
    assert!(browser.fits_its_window().await);
    browser.press("#next button", "\n").await;
    browser.sees("#due", "1 h 59 min left").await;
    browser.sees("#instructions", "Be kind.").await;
    browser.sees("#facts", "Subject").await;
    assert!(browser.fits_its_window().await);
    browser.type_into(REPLY, "Restart it.").await;
    browser.press(REPLY, "\t5\n").await;
    browser.sees("#done", "Finished").await;
    browser.sees("h1", "1 task is waiting").await;
    let task = &service.finished(&urgent, "completed").await["tasks"]["answer"];
    assert_eq!((&task["output"], &task["engine"]), (&json!({"reply": "Restart it.", "minutes": 5}), &json!("ada")));
    assert_eq!(browser.evaluate("localStorage.length").await, 0);
    assert_eq!(browser.errors().await, json!([]));
}

#[tokio::test]
async fn two_people_who_take_work_at_once_never_get_the_same_task() {
    let service = desk().await;
    let (ada, bob) = tokio::join!(person(&service, "ada"), person(&service, "bob"));
    let mut ids = Vec::new();
    for number in 0..6 {
        ids.push(request(&service, &format!("request-{number}"), "1h").await);
    }
    let do_one = async |browser: &Browser, name: &str| {
        browser.sees("#next", "Take the next task").await;
        browser.submit_twice("#next button").await;
        browser.type_into(REPLY, name).await;
        browser.type_into("[name='output/minutes']", "1\n").await;
        browser.sees("#done", "Finished").await;
    };
    for _ in 0..3 {
        tokio::join!(do_one(&ada, "ada"), do_one(&bob, "bob"));
    }
    for id in ids {
        let task = &service.finished(&id, "completed").await["tasks"]["answer"];
        assert_eq!((&task["attempts"], &task["engine"]), (&json!(1), &task["output"]["reply"]));
    }

    request(&service, "the last", "1h").await;
    bob.sees("#waiting", "the last").await;
    bob.click("#live").await;
    ada.click("#waiting button").await;
    ada.sees("#facts", "the last").await;
    bob.click("#waiting button").await;
    bob.sees("#notice", "Someone else may have been quicker").await;
}

#[tokio::test]
async fn a_wrong_form_is_refused_and_keeps_its_text() {
    let service = desk().await;
    for has_script in [true, false] {
        let id = request(&service, &format!("with script: {has_script}"), "1h").await;
        let browser = person(&service, "ada").await;
        if !has_script {
            browser.block_scripts().await;
        }
        take_next(&browser).await;
        browser.type_into(REPLY, "Two\nlines").await;
        browser.type_into("[name='output/minutes']", "ten").await;
        browser.click("[name='output/solved'][value=true]").await;
        browser.click(FINISH).await;
        browser.sees(".question:has([name='output/minutes']:focus) .error", "Enter a whole number").await;
        assert_eq!(
            (value(&browser, REPLY).await, value(&browser, ":focus").await),
            (json!("Two\nlines"), json!("ten"))
        );
        assert_eq!(service.ticket(&id).await["tasks"]["answer"]["status"], "running");
        browser.type_into("[name='output/minutes']", "\u{e010}\u{e003}\u{e003}\u{e003}10").await;
        browser.submit_twice(FINISH).await;
        browser.sees("#done", "Finished").await;
        let output = json!({"reply": "Two\nlines", "minutes": 10, "solved": true});
        assert_eq!(service.finished(&id, "completed").await["tasks"]["answer"]["output"], output);
    }
}

#[tokio::test]
async fn a_draft_outlasts_a_reload_and_giving_back_but_not_signing_out() {
    let service = desk().await;
    let id = request(&service, "printer", "1h").await;
    let browser = person(&service, "ada").await;
    take_next(&browser).await;
    browser.type_into(REPLY, "Half a thought").await;
    browser.click(".brand").await;
    browser.sees("#next", "You are working on").await;
    browser.click("#next a").await;
    until("the draft is back", async || {
        browser.count(REPLY).await == 1 && value(&browser, REPLY).await == "Half a thought"
    })
    .await;
    browser.click("[value=give_back]").await;
    browser.sees("#done", "You gave the task back").await;
    let task = &service.ticket(&id).await["tasks"]["answer"];
    assert_eq!((&task["status"], &task["attempts"]), (&json!("ready"), &json!(0)));
    take_next(&browser).await;
    until("the draft is back", async || value(&browser, REPLY).await == "Half a thought").await;
    browser.click("#who button").await;
    browser.sees("h1", "Sign in").await;
    assert_eq!(browser.evaluate("localStorage.length").await, 0);
}

#[tokio::test]
async fn a_task_that_is_cancelled_while_open_says_so() {
    let service = desk().await;
    let id = request(&service, "printer", "1h").await;
    let browser = person(&service, "ada").await;
    take_next(&browser).await;
    browser.type_into(REPLY, "Half a thought").await;
    service.post(&format!("/v1/tickets/{id}/cancel"), Value::Null).await.expect(200);
    browser.sees("#standing", "This task was cancelled").await;
    assert_eq!(value(&browser, ":focus").await, "Half a thought");
    assert_eq!(browser.evaluate(&format!("document.querySelector({FINISH:?}).checkVisibility()")).await, false);
    browser.reload().await;
    browser.sees("#typed", "Half a thought").await;
    // As a browser without script would, which has not heard.
    let late = "fetch(location, {method: 'POST', body: 'action=finish&output/reply=Sent late'}).then(it => it.text())";
    let page = text(&browser.evaluate(late).await);
    assert!(page.contains("This task was cancelled") && page.contains("Sent late"), "{page}");
    browser.click("#ended a").await;
    browser.sees("h1", "Nothing is waiting").await;
}

#[tokio::test]
async fn markup_in_a_task_stays_text() {
    let service = Service::start().await;
    let schema = json!({"properties": {"reply": {"type": "string", "title": MARKUP}, "kind": {"enum": [MARKUP]}}});
    let task = json!({"id": "answer", "description": MARKUP, "pool": "desk", "manual": true, "output_schema": schema});
    service.publish(json!({"name": "support", "tasks": [task]})).await;
    let ticket = json!({"workflow": "support", "key": MARKUP, "data": {MARKUP: [MARKUP], "account": u64::MAX}});
    let id = text(&service.post("/v1/tickets", ticket).await.expect(201)["id"]);
    let browser = person(&service, "ada").await;
    let shows_as_text = async |places: &[&str]| {
        for place in places {
            browser.sees(place, MARKUP).await;
        }
        assert_eq!(browser.count("#injected, main script").await, 0);
    };
    shows_as_text(&["#waiting"]).await;
    take_next(&browser).await;
    shows_as_text(&["#heading", "#instructions", "#facts dt", "#facts li", "#answer label", "#answer .options"]).await;
    browser.sees("#facts", "18446744073709551615").await;
    browser.type_into(REPLY, MARKUP).await;
    service.post(&format!("/v1/tickets/{id}/cancel"), Value::Null).await.expect(200);
    browser.reload().await;
    shows_as_text(&["#typed dt", "#typed dd"]).await;
}

#[tokio::test]
async fn a_lead_sees_who_holds_what_and_reassigns_and_releases_it() {
    let service = desk().await;
    let id = request(&service, "printer", "1h").await;
    let (ada, bob) =
        (person(&service, "ada").await, session(&service, &worker_key(&service, "bob", &["desk"]).await).await);
    take_next(&ada).await;
    let lead = signed_in(&service, &text(&make_key(&service, "client").await["key"]), "/console/pools/desk").await;
    lead.click("#heading a.button").await;
    lead.sees("#holders", &id).await;
    for (name, place, shown) in [("bbo", "#notice", "Nobody called \"bbo\""), ("bob", "#queue", "bob")] {
        lead.click("#holders [id^=offer-assign] > button").await;
        lead.type_into(":popover-open [name=assignee]", name).await;
        lead.type_into(":popover-open [name=reason]", "knows printers\n").await;
        lead.sees(place, shown).await;
    }
    ada.sees("#standing", "given to someone else").await;
    ada.click("#ended a").await;
    ada.sees("h1", "Nothing is waiting").await;

    let page = take(&service, &bob).await;
    let admin = session(&service, ADMIN_KEY).await;
    let stale = format!("action=release&ticket={id}&task=answer&holder=ada");
    assert_eq!(post(&service, &admin, "/console/pools/desk/team", &stale).await.0, 409);
    let viewer = session(&service, &text(&make_key(&service, "viewer").await["key"])).await;
    assert_eq!(post(&service, &viewer, "/console/pools/desk/team", &stale.replace("ada", "bob")).await.0, 403);
    lead.reload().await;
    lead.click("#holders [id^=offer-release] > button").await;
    lead.click(":popover-open [value=release]").await;
    lead.sees("#queue", &id).await;
    assert!(get(&service, &bob, &page).await.1.contains("went back to the list"));
    assert!(service.get(&format!("/v1/tickets/{id}/history")).await.expect(200).to_string().contains("knows printers"));
}

#[tokio::test]
async fn a_workers_key_reaches_no_other_page_and_no_task_but_its_own() {
    let service = desk().await;
    let id = request(&service, "confidential", "1h").await;
    let ada = session(&service, &worker_key(&service, "ada", &["desk"]).await).await;
    let (ticket, task) = (format!("tickets/{id}"), take(&service, &ada).await);
    let forms = [&ticket, "pools/desk/team", "workflows/support", "calendars", "calendars/any", "schedules/any"];
    let pages = ["tickets", "pools", "pools/desk", "pools/desk/tickets", "workflows", "schedules", "reports"];
    for page in forms.into_iter().chain(pages) {
        assert_eq!(get(&service, &ada, &format!("/console/{page}")).await.0, 403, "{page}");
    }
    for page in forms {
        assert_eq!(post(&service, &ada, &format!("/console/{page}"), "action=cancel").await.0, 403, "{page}");
    }
    assert_eq!(get(&service, &ada, "/console").await.0, 303);

    for (name, pool) in [("bob", "desk"), ("ada", "elsewhere")] {
        let other = session(&service, &worker_key(&service, name, &[pool]).await).await;
        let page = get(&service, &other, &task).await.1;
        assert!(page.contains("not yours") && !page.contains("confidential"), "{page}");
        for fields in ["action=give_back", "action=finish&output/reply=a&output/minutes=1"] {
            assert_eq!(post(&service, &other, &task, fields).await.0, 409);
        }
    }
    let stranger = session(&service, &worker_key(&service, "eve", &["elsewhere"]).await).await;
    assert_eq!(post(&service, &stranger, "/console/work", "pool=desk").await.0, 403);
    assert_eq!(service.ticket(&id).await["tasks"]["answer"]["status"], "running");
}

#[tokio::test]
async fn a_person_in_two_pools_gets_one_task_at_a_time_from_any_replica() {
    let service = desk().await;
    let other = Service::replica(&service.database().url()).await;
    // Not manual, so it has a timeout, and keeps its slot when it is called off.
    service.publish(json!({"name": "repair", "tasks": [{"id": "mend", "pool": "workshop"}]})).await;
    let later = request(&service, "later", "9h").await;
    let urgent = service.post("/v1/tickets", json!({"workflow": "repair", "deadline": "1h"})).await.expect(201);
    let ada = session(&service, &worker_key(&service, "ada", &["desk", "workshop"]).await).await;
    until("both wait", async || get(&other, &ada, "/console/work").await.1.contains("2 tasks are waiting")).await;
    let page = take(&other, &ada).await;
    assert!(page.contains(&text(&urgent["id"])));
    assert_eq!(take(&service, &ada).await, page);
    let (status, kept) = post(&service, &ada, &page, "action=extend&output=So far").await;
    assert!(status == 200 && kept.contains("yours for another") && kept.contains("So far"), "{kept}");
    assert!(kept.find("value=\"finish\"") < kept.find("value=\"extend\""), "Enter presses a form's first button");

    service.post(&format!("/v1/tickets/{}/cancel", text(&urgent["id"])), Value::Null).await.expect(200);
    assert!(get(&other, &ada, &page).await.1.contains("Put it away"));
    assert_eq!(post(&other, &ada, &page, "action=put_away").await.0, 303);
    service.finished(&text(&urgent["id"]), "cancelled").await;
    until("the next is taken", async || take(&other, &ada).await.contains(&later)).await;
}

#[tokio::test]
async fn a_person_can_go_on_when_a_task_that_is_not_manual_is_taken_from_them() {
    let service = Service::start().await;
    service.publish(json!({"name": "check", "tasks": [{"id": "a", "pool": "desk", "timeout": "1h"}]})).await;
    let (first, second) = (service.create("check", json!({})).await, service.create("check", json!({})).await);
    let session = session(&service, &worker_key(&service, "ada", &["desk"]).await).await;
    assert!(take(&service, &session).await.contains(&first));
    service.post(&format!("/v1/tickets/{first}/tasks/a/assign"), json!({"assignee": "ben"})).await.expect(200);
    assert!(take(&service, &session).await.contains(&second));
}
