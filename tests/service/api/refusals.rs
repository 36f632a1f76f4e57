use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::{ADMIN_KEY, Endpoint, Service, chain, until};

#[tokio::test]
async fn bad_input_gets_a_problem_that_names_the_cause() {
    let (service, endpoint) = (Service::start().await, Endpoint::succeeding().await);
    service.publish(chain("flow", &["a"])).await;
    let engine = |more: &str| format!(r#"{{"url": "{}", {more}}}"#, endpoint.url);
    let ticket = |more: &str| format!(r#"{{"workflow": "flow", {more}}}"#);
    let cases = [
        ("POST /v1/tickets", r#"{"workflow": 7, "#.into(), 400, "not JSON"),
        ("POST /v1/tickets", r#"["flow"]"#.into(), 422, "object"),
        ("POST /v1/tickets", String::new(), 400, "not JSON"),
        ("POST /v1/tickets", ticket(r#""deadline": 60"#), 422, "with its unit"),
        ("POST /v1/tickets", r#"{"workflow": "a\u0000"}"#.into(), 422, "workflow"),
        ("POST /v1/tickets", ticket(r#""dedline": "1h""#), 422, "dedline"),
        ("POST /v1/tickets", ticket(r#""key": "a\u0000""#), 422, "key"),
        ("POST /v1/tickets", ticket(r#""labels": {"a": "\u0000"}"#), 422, "label"),
        ("POST /v1/tickets", ticket(&format!(r#""data": "{}""#, "x".repeat(9 << 20))), 413, "1 MiB"),
        ("POST /v1/tickets?wait=6m", ticket(r#""data": {}"#), 422, "5m"),
        (
            "POST /v1/tickets/batch",
            format!(r#"{{"tickets": [{}]}}"#, ticket(r#""deadline": "soon""#)),
            422,
            "tickets[0].deadline",
        ),
        ("POST /v1/tickets/0000000000000001/cancel?dry_run=true", String::new(), 422, "dry_run"),
        (
            "POST /v1/tickets/batch",
            json!({"tickets": vec![json!({"workflow": "flow"}); 1001]}).to_string(),
            422,
            "1000",
        ),
        ("POST /v1/workflows?dry_run=", chain("other", &["a"]).to_string(), 422, "dry_run"),
        ("POST /v1/workflows", "name: flow".into(), 400, "application/yaml"),
        ("POST /v1/keys", r#"{"name": "a\u0000", "role": "admin"}"#.into(), 422, "name"),
        ("PUT /v1/engines/a%20b", engine(r#""slots": 1"#), 422, "name"),
        ("PUT /v1/engines/one", engine(r#""slots": 0"#), 422, "slots"),
        ("PUT /v1/engines/one", engine(r#""slots": 1, "secret": "short""#), 422, "whsec_"),
        ("GET /v1/engines/%00", String::new(), 404, "nothing"),
        ("GET /v1/workflows/%ff", String::new(), 404, "nothing"),
        ("GET /v1/workflows/flow/versions/4294967295", String::new(), 404, "version"),
        ("GET /v1/tickets?key=%00", String::new(), 422, "NUL"),
        ("GET /v1/tickets?limit=1001", String::new(), 422, "1000"),
        ("GET /v1/tickets?label=team", String::new(), 422, "name=value"),
        ("GET /v1/tickets?cursor=nonsense", String::new(), 422, "cursor"),
        ("DELETE /v1/tickets", String::new(), 405, "DELETE"),
    ];
    for (request, body, status, cause) in cases {
        let (method, path) = request.split_once(' ').unwrap();
        let response = service.request(method.parse().unwrap(), path).body(body).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "application/problem+json", "{request}");
        let problem: Value = serde_json::from_str(&response.text().await.unwrap()).unwrap();
        assert!(problem["status"] == status && problem["detail"].to_string().contains(cause), "{request}: {problem}");
    }
    for list in ["/v1/tickets", "/v1/engines", "/v1/keys"] {
        assert_eq!(service.get(list).await.expect(200)["items"], json!([]));
    }
}

async fn begin_request(service: &Service, line: &str, headers: &str) -> TcpStream {
    let mut stream = TcpStream::connect(service.url.trim_start_matches("http://")).await.unwrap();
    let head = format!("{line} HTTP/1.1\r\nhost: hooke\r\nauthorization: Bearer {ADMIN_KEY}\r\n{headers}\r\n\r\n");
    stream.write_all(head.as_bytes()).await.unwrap();
    stream
}

async fn answer(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    answer
}

#[tokio::test]
async fn bodies_that_stall_or_never_end_are_refused_and_hold_up_nobody() {
    let service = Service::start().await;
    service.publish(chain("flow", &["a"])).await;
    let mut stalled = Vec::new();
    for _ in 0..10 {
        stalled.push(begin_request(&service, "POST /v1/tickets/batch", "content-length: 16000000").await);
    }
    service.create("flow", json!({"text": "x".repeat(1_000_000)})).await;

    let mut endless = begin_request(&service, "POST /v1/tickets", "transfer-encoding: chunked").await;
    endless.write_all(format!("10000\r\n{}\r\n", " ".repeat(0x10000)).repeat(40).as_bytes()).await.unwrap();
    assert!(answer(endless).await.starts_with("HTTP/1.1 413"));
    for stream in stalled {
        assert!(answer(stream).await.starts_with("HTTP/1.1 408"));
    }
}

#[tokio::test]
async fn a_stopping_service_answers_waits_and_is_not_ready() {
    let mut service = Service::start().await;
    let (release, released) = tokio::sync::watch::channel(());
    let engine = Endpoint::start(move |_| {
        let mut released = released.clone();
        async move { released.changed().await.unwrap() }
    });
    let engine = engine.await;
    service.register("engine", &engine, 1).await;
    service.publish(chain("flow", &["a", "b"])).await;
    let mut waiting = begin_request(&service, "POST /v1/tickets?wait=5m", "content-length: 19").await;
    waiting.write_all(br#"{"workflow":"flow"}"#).await.unwrap();
    let call = engine.call(0).await;

    service.signal(Signal::TERM);
    until("it is not ready", async || service.get("/readyz").await.status == 503).await;
    call.callback().post("/heartbeat", Value::Null).await.expect(200);
    release.send(()).unwrap();
    assert!(answer(waiting).await.starts_with("HTTP/1.1 201"));
    assert!(service.exited().await.success());
}

#[tokio::test]
async fn a_refusal_is_logged_with_its_request_and_ticket() {
    let service = Service::start().await;
    let request = service.request(reqwest::Method::GET, "/v1/tickets/000000000000002a").header("x-request-id", "mine");
    assert_eq!(request.send().await.unwrap().headers()["x-request-id"], "mine");
    let lines: Vec<Value> = service.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = lines.iter().find(|line| line["request_id"] == "mine").unwrap();
    assert_eq!([&line["ticket"], &line["code"]], ["000000000000002a", "not_found"]);
}

#[tokio::test]
async fn every_refusal_of_a_callback_is_in_the_history() {
    let service = Service::start().await;
    let engine = Endpoint::start(async |_| axum::http::StatusCode::ACCEPTED).await;
    service.register("engine", &engine, 8).await;
    service.publish(chain("flow", &["a"])).await;
    let cases = [
        ("/heartbeat", Some(json!({"progress": 50})), 422, "progress"),
        ("/complete?final=1", Some(json!({})), 422, "final"),
        ("/fail?final=1", Some(json!({"error": "no"})), 422, "final"),
        ("/fail", Some(json!({"eror": "no"})), 422, "eror"),
        ("/complete", None, 405, "not PUT"),
    ];
    for (index, (path, body, status, cause)) in cases.into_iter().enumerate() {
        let id = service.create("flow", json!({})).await;
        let callback = engine.call(index).await.callback();
        match body {
            Some(body) => callback.post(path, body).await.expect(status),
            None => callback.put(path, json!({})).await.expect(status),
        };
        let history = service.get(&format!("/v1/tickets/{id}/history")).await.expect(200);
        let noted = history["items"].as_array().unwrap().iter().find(|entry| entry["type"] == "callback_refused");
        assert!(noted.is_some_and(|entry| entry["detail"].to_string().contains(cause)), "{path}: {history}");
    }
}
