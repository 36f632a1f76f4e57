//! Keys that are limited to a tenant or to some workflows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use reqwest::{Method, header, redirect};
use serde_json::{Value, json};

use crate::harness::{Api, Endpoint, Service, chain, text, until};

const NO_TICKET: &str = "0000000000000001";

async fn make_key(service: &Service, mut key: Value) -> String {
    key["name"] = key.get("name").cloned().unwrap_or(json!("kim"));
    key["role"] = key.get("role").cloned().unwrap_or(json!("client"));
    text(&service.post("/v1/keys", key).await.expect(201)["key"])
}

async fn caller(service: &Service, key: Value) -> Api {
    Api::new(&service.url, &make_key(service, key).await)
}

async fn create(by: &Api, ticket: Value) -> String {
    text(&by.post("/v1/tickets", ticket).await.expect(201)["id"])
}

fn desk(name: &str) -> Value {
    json!({"name": name, "tasks": [{"id": "work", "manual": true}, {"id": "ask", "signal": {"name": "go"}}]})
}

async fn claim(by: &Api, query: &str, request: Value) -> Vec<String> {
    let answer = by.post(&format!("/v1/pools/default/claim{query}"), request).await.expect(200);
    answer["items"].as_array().unwrap().iter().map(|call| text(&call["ticket"]["id"])).collect()
}

async fn listed(by: &Api, path: &str, field: &str) -> BTreeSet<String> {
    by.get(path).await.expect(200)["items"].as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

/// Every path in the console's source, so that a new page is tried too.
fn console_paths(folder: &Path, paths: &mut BTreeSet<String>) {
    for entry in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if entry.is_dir() {
            console_paths(&entry, paths);
        } else if entry.extension().is_some_and(|it| it == "rs") {
            let source = std::fs::read_to_string(entry).unwrap();
            let rests = source.split("\"/console").skip(1).filter_map(|rest| rest.split(['"', '?']).next());
            paths.extend(rests.filter(|rest| !rest.contains("sign-")).map(|rest| format!("/console{rest}")));
        }
    }
}

/// A page tells how long ago things were.
fn without_times(page: &str) -> String {
    page.split("<time").map(|piece| piece.split_once("</time>").map_or(piece, |(_, rest)| rest)).collect()
}

/// What every operation and page answers to a key that asks about this ticket.
async fn survey(service: &Service, key: &str, workflow: &str, id: &str) -> BTreeMap<String, String> {
    let (api, document) = (Api::new(&service.url, key), service.get("/openapi.json").await.expect(200));
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(redirect::Policy::none());
    let (http, mut requests, mut pages) = (http.build().unwrap(), Vec::new(), BTreeSet::new());
    for (path, item) in document["paths"].as_object().unwrap().iter().filter(|(path, _)| !path.ends_with('z')) {
        for (method, operation) in item.as_object().unwrap() {
            let example = operation["requestBody"]["content"]["application/json"].get("example");
            requests.push((method.to_uppercase(), path.clone(), example.map(Value::to_string).unwrap_or_default()));
        }
    }
    requests.push(("POST".into(), "/v1/pools/{name}/claim".into(), json!({"ticket": "{id}"}).to_string()));
    console_paths(Path::new("src/console"), &mut pages);
    assert!(pages.len() > 10, "{pages:?}");
    for page in pages {
        requests.push(("GET".into(), page.clone(), String::new()));
        requests.push(("POST".into(), page, "action=cancel&ticket={id}&task=work".into()));
    }
    let sign_in = http.post(format!("{}/console/sign-in", service.url)).body(format!("key={key}"));
    let signed_in = sign_in.send().await.unwrap();
    let cookie = signed_in.headers()[header::SET_COOKIE].to_str().unwrap().split(';').next().unwrap();

    let fill_in = |template: &str| {
        let template = template.replace("pools/{name}", "pools/default").replace("work/{pool}", "work/default");
        let names = [("{name}", workflow), ("{id}", id), ("{task}", "work"), ("{signal}", "go"), ("{version}", "1")];
        names.iter().fold(template, |text, (name, value)| text.replace(name, value))
    };
    let queries = ["", "?tenant=b", "?key=42", "?key=42&tenant=b", "?q={id}", "?q=42", "?workflow={name}"];
    let more = ["?label=team=x", "?awaiting=go", "?sort=deadline", "?group_by=tenant", "?wait=1ms", "?pool=default"];
    let mut answers = BTreeMap::new();
    for (method, path, body) in requests {
        for query in queries.iter().chain(&more).take(if method == "GET" { usize::MAX } else { 4 }) {
            let (verb, target): (Method, _) = (method.parse().unwrap(), fill_in(&format!("{path}{query}")));
            let request = match path.starts_with("/console") {
                true => http.request(verb, format!("{}{target}", service.url)).header(header::COOKIE, cookie),
                false => api.request(verb, &target).header(header::CONTENT_TYPE, "application/json"),
            };
            let response = request.body(fill_in(&body)).send().await.unwrap();
            let (status, answer) = (response.status(), response.text().await.unwrap().replace(id, "{id}"));
            answers.insert(format!("{method} {path}{query} {body}"), format!("{status} {}", without_times(&answer)));
            if query.is_empty() && [401, 403, 405].contains(&status.as_u16()) {
                break;
            }
        }
    }
    answers
}

#[tokio::test]
async fn no_operation_or_page_tells_a_limited_key_that_other_tickets_exist() {
    let service = Service::start().await;
    service.publish(desk("shared")).await;
    service.publish(desk("secret")).await;
    let keys = [
        (make_key(&service, json!({"tenant": "a"})).await, "secret"),
        (make_key(&service, json!({"workflows": ["shared"]})).await, "secret"),
        (make_key(&service, json!({"role": "worker", "pools": ["default"], "tenant": "a"})).await, "secret"),
    ];
    let unlimited = make_key(&service, json!({"role": "viewer"})).await;
    let mut before = Vec::new();
    for (key, workflow) in &keys {
        before.push(survey(&service, key, workflow, NO_TICKET).await);
    }
    let seen_by_all = survey(&service, &unlimited, "secret", NO_TICKET).await;

    let ticket = json!({"workflow": "secret", "tenant": "b", "labels": {"team": "x"}, "deadline": "1ms"});
    let (held, cancelled) = (create(&service, ticket.clone()).await, create(&service, ticket.clone()).await);
    claim(&caller(&service, json!({"tenant": "b"})).await, "", json!({"ticket": held})).await;
    service.post(&format!("/v1/tickets/{cancelled}/cancel"), Value::Null).await.expect(200);
    let id = create(&service, json!({"workflow": "secret", "tenant": "b", "key": "42"})).await;
    let history = service.get(&format!("/v1/tickets/{id}/history")).await.expect(200);
    for ((key, workflow), before) in keys.iter().zip(before) {
        for (request, answer) in survey(&service, key, workflow, &id).await {
            assert_eq!(answer, before[&request], "{request}");
        }
    }
    assert_eq!(service.get(&format!("/v1/tickets/{id}/history")).await.expect(200), history);
    // The survey can tell the difference.
    let seen = survey(&service, &unlimited, "secret", &id).await;
    for request in ["/v1/tickets/{id}", "/v1/reports/sla", "/v1/pools/{name}/queue", "/console", "/console/tickets"] {
        assert_ne!(seen[&format!("GET {request} ")], seen_by_all[&format!("GET {request} ")], "{request}");
    }
}

#[tokio::test]
async fn tenants_have_their_own_keys_children_signals_webhooks_and_reports() {
    let (service, engine, hook) = (Service::start().await, Endpoint::succeeding().await, Endpoint::succeeding().await);
    service.register("engine", &engine, 4).await;
    service.publish(json!({"name": "child", "tasks": [{"id": "a", "input": {"whose": "ticket.tenant"}}]})).await;
    let tasks = json!([{"id": "ask", "signal": {"name": "go"}}, {"id": "call", "after": ["ask"], "call": {"workflow": "child"}}]);
    service.publish(json!({"name": "parent", "tasks": tasks})).await;
    let subscription = json!({"url": hook.url, "events": ["ticket.completed"], "workflow": "parent", "tenant": "b"});
    service.put("/v1/subscriptions/of_b", subscription).await.expect(201);
    let (a, b) = (caller(&service, json!({"tenant": "a"})).await, caller(&service, json!({"tenant": "b"})).await);
    let request = json!({"workflow": "parent", "key": "42"});
    let mut ids = Vec::new();
    for by in [&a, &b, &service] {
        ids.push(create(by, request.clone()).await);
        assert_eq!(by.post("/v1/tickets", request.clone()).await.expect(200)["id"], ids[ids.len() - 1]);
    }
    a.post("/v1/tickets", json!({"workflow": "parent", "tenant": "b"})).await.expect(403);
    a.post("/v1/tickets/batch", json!({"tickets": [{"workflow": "parent", "tenant": "b"}]})).await.expect(403);

    let senders: [(&Api, _); 3] = [(&a, ""), (&service, "&tenant=b"), (&service, "")];
    for ((by, query), id) in senders.into_iter().zip(&ids) {
        let path = format!("/v1/workflows/parent/signals/go?key=42{query}");
        assert_eq!(by.post(&path, json!({})).await.expect(200)["id"], *id);
        service.finished(id, "completed").await;
    }
    let calls =
        engine.calls().into_iter().map(|call| json!([call.body["ticket"]["tenant"], call.body["input"]["whose"]]));
    assert_eq!(calls.collect::<Value>(), json!([["a", "a"], ["b", "b"], [null, null]]));
    assert_eq!(hook.call(0).await.body["data"]["ticket"]["id"], ids[1]);
    until("all is delivered", async || service.get("/v1/subscriptions/of_b").await.body["pending"] == 0).await;
    assert_eq!(hook.count(), 1);

    assert_eq!(listed(&a, "/v1/tickets", "workflow").await, ["child".into(), "parent".into()].into());
    assert_eq!(listed(&a, "/v1/tickets", "id").await, listed(&service, "/v1/tickets?tenant=a", "id").await);
    assert_eq!(listed(&a, "/v1/tickets?key=42", "id").await, [ids[0].clone()].into());
    let groups = |report: Value| -> Value {
        report["items"].as_array().unwrap().iter().map(|row| json!([row["group"]["tenant"], row["tickets"]])).collect()
    };
    let path = "/v1/reports/sla?group_by=tenant";
    assert_eq!(groups(service.get(path).await.expect(200)), json!([[null, 2], ["a", 2], ["b", 2]]));
    assert_eq!(groups(b.get(path).await.expect(200)), json!([["b", 2]]));
}

#[tokio::test]
async fn a_limited_worker_waits_for_its_own_tasks_on_any_replica() {
    let service = Service::start().await;
    let replica = Service::replica(&service.database().url()).await;
    service.publish(desk("one")).await;
    service.publish(desk("two")).await;
    let worker = |scope: Value| async {
        let mut key = scope;
        (key["role"], key["pools"]) = (json!("worker"), json!(["default"]));
        caller(&service, key).await
    };
    let other = create(&service, json!({"workflow": "one", "tenant": "c", "deadline": "1m"})).await;
    let limits = [json!({"tenant": "a"}), json!({"tenant": "b", "workflows": ["two"]}), json!({"workflows": ["two"]})];
    let tickets = [("one", json!("a")), ("two", json!("b")), ("two", Value::Null)];
    for (index, (scope, (workflow, tenant))) in limits.into_iter().zip(tickets).enumerate() {
        let by = worker(scope).await.at([&service.url, &replica.url][index % 2]);
        assert_eq!(claim(&by, "", json!({"slots": 5})).await, [""; 0]);
        let ticket = json!({"workflow": workflow, "tenant": tenant});
        let (claimed, id) = tokio::join!(claim(&by, "?wait=60s", json!({"slots": 5})), create(&service, ticket));
        assert_eq!(claimed, [id]);
        assert_eq!(by.get("/v1/pools/default/claims").await.expect(200)["items"].as_array().unwrap().len(), 1);
        assert_eq!(listed(&by, "/v1/pools/default/queue", "ticket").await.len(), 0);
    }

    // A task that is reserved for a name goes to that name in the ticket's tenant, or in none.
    service.post(&format!("/v1/tickets/{other}/tasks/work/assign"), json!({"assignee": "kim"})).await.expect(200);
    assert_eq!(claim(&worker(json!({"tenant": "d"})).await, "", Value::Null).await, [""; 0]);
    assert_eq!(claim(&worker(json!({"tenant": "c", "name": "lee"})).await, "", Value::Null).await, [""; 0]);
    assert_eq!(claim(&worker(json!({"tenant": "c"})).await, "?wait=60s", Value::Null).await, [other]);
}

#[tokio::test]
async fn each_tenant_has_the_whole_of_a_limit() {
    let (service, engine) = (Service::start().await, Endpoint::accepting().await);
    service.register("engine", &engine, 8).await;
    let mut definition = chain("charge", &["a"]);
    definition["tasks"][0]["limit"] = json!({"key": "'all'", "at_most": 1});
    service.publish(definition).await;
    for (call, tenant) in ["a", "b"].into_iter().enumerate() {
        create(&service, json!({"workflow": "charge", "tenant": tenant})).await;
        assert_eq!(engine.call(call).await.body["ticket"]["tenant"], tenant);
        let next = create(&service, json!({"workflow": "charge", "tenant": tenant})).await;
        assert_eq!(service.ticket(&next).await["tasks"]["a"]["waiting_for"], "limit");
    }
}

#[tokio::test]
async fn a_key_with_a_limit_that_cannot_work_is_refused() {
    let service = Service::start().await;
    let keys = [
        json!({"name": "k", "role": "admin", "tenant": "a"}),
        json!({"name": "k", "role": "admin", "workflows": ["a"]}),
        json!({"name": "k", "role": "client", "workflows": []}),
        json!({"name": "k", "role": "client", "tenant": ""}),
    ];
    for key in keys {
        service.post("/v1/keys", key).await.expect(422);
    }
}
