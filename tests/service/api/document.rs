//! The OpenAPI document, held against the service.

use std::process::Stdio;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use crate::harness::{Endpoint, Service, chain, free_address, text, until};

/// Each operation's method, path and entry.
fn operations(document: &Value) -> Vec<(Method, &str, &Value)> {
    let paths = document["paths"].as_object().unwrap().iter();
    let operations = paths.flat_map(|(path, item)| {
        let methods = item.as_object().unwrap().iter();
        methods.map(move |(method, operation)| (method.to_uppercase().parse().unwrap(), path.as_str(), operation))
    });
    operations.collect()
}

/// The path and query that `/docs` fills in, but with the id of a real ticket.
fn example_target(path: &str, operation: &Value, ticket: &str) -> String {
    let mut target = format!("{}?", path.replace("{id}", ticket));
    for parameter in operation["parameters"].as_array().into_iter().flatten() {
        let example = [&parameter["example"], &parameter["schema"]["default"]].into_iter().find(|one| !one.is_null());
        let Some(example) = example.map(|value| value.to_string().replace('"', "")) else { continue };
        let name = text(&parameter["name"]);
        match text(&parameter["in"]).as_str() {
            "path" => target = target.replace(&format!("{{{name}}}"), &example),
            _ => target += &format!("{name}={example}&"),
        }
    }
    target
}

/// The media type and text of each example body. Without an example, `/docs` would make up one that is refused.
fn example_bodies(operation: &Value) -> Vec<(&str, String)> {
    let Some(content) = operation["requestBody"]["content"].as_object() else { return vec![("", String::new())] };
    let bodies = content.iter().map(|(media_type, content)| match &content["example"] {
        Value::Null => panic!("{} has no example in {media_type}", operation["operationId"]),
        Value::String(text) => (media_type.as_str(), text.clone()),
        json => (media_type.as_str(), json.to_string()),
    });
    bodies.collect()
}

async fn send(service: &Service, method: &Method, target: &str, (media_type, body): (&str, String)) -> (u16, Value) {
    let request = service.request(method.clone(), target).header("content-type", media_type).body(body);
    let response = request.send().await.unwrap();
    (response.status().as_u16(), serde_json::from_str(&response.text().await.unwrap()).unwrap_or_default())
}

#[tokio::test]
async fn the_introduction_leads_to_a_completed_ticket_and_no_example_is_refused() {
    let service = Service::start().await;
    // Only the ports are changed, to free ones.
    let (engine_address, subscriber) = (free_address(), Endpoint::succeeding().await);
    let document = service.get("/openapi.json").await.expect(200).to_string();
    let document = (document.replace("http://127.0.0.1:9001/", &subscriber.url))
        .replace("127.0.0.1:9000", &engine_address)
        .replace(", 9000)", &format!(", {})", engine_address.rsplit(':').next().unwrap()));
    let document: Value = serde_json::from_str(&document).unwrap();
    let (introduction, mut operations) = (text(&document["info"]["description"]), operations(&document));
    let script = introduction.split("```").nth(1).unwrap().strip_prefix("python").unwrap();
    let mut python = tokio::process::Command::new("python3");
    let _engine = python.args(["-c", script]).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    until("the engine listens", async || TcpStream::connect(&engine_address).await.is_ok()).await;

    let mut ticket = Value::Null;
    for step in introduction.lines().filter_map(|line| line.split_once(". `")?.1.split('`').next()) {
        let is_step = |(method, path, _): &&(Method, &str, _)| format!("{method} {path}") == step;
        let (method, path, operation) = operations.iter().find(is_step).unwrap();
        let body = example_bodies(operation).remove(0);
        let (status, answer) = send(&service, method, &example_target(path, operation, ""), body).await;
        assert_eq!(status, 201, "{step}: {answer}");
        ticket = answer;
    }
    assert_eq!((&ticket["status"], &ticket["tasks"]["pay"]["output"]), (&json!("completed"), &json!({"done": "pay"})));

    service
        .post("/v1/tickets", json!({"workflow": "refund", "key": "order-1042", "data": {"amount": 500}}))
        .await
        .expect(201);
    // Callbacks need an attempt's token, and deleting a key needs its id.
    operations.retain(|(_, path, _)| !path.contains("{attempt}") && *path != "/v1/keys/{id}");
    operations.sort_by_key(|(method, ..)| (method == Method::DELETE, method != Method::PUT));
    for (method, path, operation) in operations {
        for body in example_bodies(operation) {
            let waiting = service.create("refund", json!({"amount": 500})).await;
            let target = example_target(path, operation, &waiting).replace("wait=10s", "wait=1ms");
            let (status, answer) = send(&service, &method, &target, body).await;
            assert!(
                status < 300 || ["wrong_state", "in_use"].map(Value::from).contains(&answer["code"]),
                "{method} {target}: {answer}"
            );
        }
    }
    assert_eq!(service.get("/v1/workflows/refund").await.expect(200)["newest_version"], 1, "JSON and YAML differ");
}

#[tokio::test]
async fn engines_and_subscribers_are_sent_what_the_document_says() {
    let (service, endpoint) = (Service::start().await, Endpoint::succeeding().await);
    service.register("engine", &endpoint, 1).await;
    service
        .put("/v1/subscriptions/all", json!({"url": endpoint.url, "events": ["ticket.completed"]}))
        .await
        .expect(201);
    service.publish(chain("flow", &["a"])).await;
    service.create("flow", json!({})).await;
    let document = service.get("/openapi.json").await.expect(200);
    for (index, name) in ["task", "event"].into_iter().enumerate() {
        let (call, operation) = (endpoint.call(index).await, &document["webhooks"][name]["post"]);
        let reference = &operation["requestBody"]["content"]["application/json"]["schema"]["$ref"];
        let schema = json!({"$ref": reference, "unevaluatedProperties": false, "components": document["components"]});
        jsonschema::validate(&schema, &call.body).unwrap();
        for header in operation["parameters"].as_array().unwrap().iter().filter(|header| header["required"] == true) {
            assert_ne!(call.header(&text(&header["name"])), "");
        }
    }
}

#[tokio::test]
async fn no_operation_ignores_a_field_or_a_parameter() {
    let (service, engine) = (Service::start().await, Endpoint::accepting().await);
    service.register("worker-1", &engine, 1).await;
    service.publish(chain("refund", &["a"])).await;
    let id =
        text(&service.post("/v1/tickets", json!({"workflow": "refund", "key": "order-1042"})).await.expect(201)["id"]);
    let call = engine.call(0).await;
    let document = service.get("/openapi.json").await.expect(200);
    for (method, path, operation) in operations(&document) {
        let (caller, target) = match path.strip_prefix("/v1/attempts/{attempt}") {
            Some(verb) => (call.callback(), format!("{verb}?")),
            None => (service.clone(), example_target(path, operation, &id)),
        };
        let mut tries = vec![(format!("{target}dryrun=true"), Value::Null), (target, json!({"dryrun": true}))];
        if ["signal_ticket", "signal_by_key", "complete_attempt"].map(Value::from).contains(&operation["operationId"]) {
            tries.pop();
        } else if operation["security"].is_null() {
            caller.get(&tries.remove(0).0).await.expect(200);
        }
        for (target, body) in tries {
            let problem = caller.try_send(method.clone(), &target, body).await.unwrap();
            assert!(
                problem.status == 422 && problem.body.to_string().contains("dryrun"),
                "{method} {target}: {problem:?}"
            );
        }
    }
    let cancel = format!("/v1/tickets/{id}/cancel");
    for body in ["true", "[]", "dry_run=true", &format!("\"{}\"", "x".repeat(100_000))] {
        assert!(matches!(send(&service, &Method::POST, &cancel, ("", body.into())).await.0, 400 | 422));
    }
    let ticket = service.ticket(&id).await;
    assert_eq!([&ticket["status"], &ticket["tasks"]["a"]["status"]], ["running"; 2]);
    assert_eq!(service.get("/v1/engines/worker-1").await.expect(200)["draining"], false);

    for body in ["", "null", "{}", " { }\n"] {
        let cancel = format!("/v1/tickets/{}/cancel", service.create("refund", json!({})).await);
        assert_eq!(send(&service, &Method::POST, &cancel, ("", body.into())).await.1["status"], "cancelled");
    }
}
