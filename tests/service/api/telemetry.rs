use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Database, Endpoint, Service, chain, text, until};

#[tokio::test]
async fn metrics_count_what_happened_and_cover_the_alerts() {
    let (service, engine) = (Service::start().await, Endpoint::succeeding().await);
    service.register("engine", &engine, 3).await;
    service.publish(chain("flow", &["a", "b"])).await;
    service.publish(json!({"name": "stuck", "tasks": [{"id": "a", "pool": "empty"}]})).await;
    for deadline in ["1h", "1h", "2020-01-01T00:00:00Z"] {
        service.post("/v1/tickets?wait=1m", json!({"workflow": "flow", "deadline": deadline})).await.expect(201);
    }
    service.create("stuck", json!({})).await;
    service.get("/v1/nothing").await.expect(404);

    let metrics = text(&service.get("/metrics").await.expect(200));
    for line in [
        r#"hooke_tickets_created_total{workflow="flow"} 3"#,
        r#"hooke_tickets_finished_total{workflow="flow",status="completed",late="false"} 2"#,
        r#"hooke_tickets_finished_total{workflow="flow",status="completed",late="true"} 1"#,
        r#"hooke_tickets_late_total{workflow="flow"} 1"#,
        r#"hooke_attempts_total{pool="default",result="succeeded"} 6"#,
        r#"hooke_queue_wait_seconds_count{pool="default"} 6"#,
        r#"hooke_pool_slots{pool="default"} 3"#,
        r#"hooke_pool_ready{pool="empty"} 1"#,
        r#"hooke_problems_total{code="not_found"} 1"#,
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in\n{metrics}");
    }
    let examples = concat!(include_str!("../../../deploy/alerts.yaml"), include_str!("../../../deploy/keda.yaml"));
    let words = examples.split(|c: char| !c.is_alphanumeric() && c != '_');
    for name in words.filter(|word| word.starts_with("hooke_")) {
        assert!(metrics.lines().any(|line| line.split(['{', ' ']).next() == Some(name)), "no metric is named {name}");
    }
}

#[tokio::test]
async fn every_replica_shows_the_slots_that_a_pool_with_no_engine_needs() {
    let database = Database::start().await;
    let replicas = [Service::replica(&database.url()).await, Service::replica(&database.url()).await];
    let all_show = async |what: &str, holds: fn(u64) -> bool| {
        for replica in &replicas {
            let needed = async || {
                let metrics = text(&replica.get("/metrics").await.expect(200));
                metrics
                    .lines()
                    .find_map(|line| line.strip_prefix(r#"hooke_pool_slots_needed{pool="default"} "#)?.parse().ok())
            };
            until(what, async || needed().await.is_some_and(holds)).await;
        }
    };
    replicas[0].publish(json!({"name": "w", "deadline": "1h", "tasks": [{"id": "a", "duration": "10m"}]})).await;
    all_show("no slot is needed", |slots| slots == 0).await;

    // Ten hours of work are due in one.
    replicas[1].post("/v1/tickets/batch", json!({"tickets": vec![json!({"workflow": "w"}); 60]})).await.expect(201);
    all_show("ten slots or more are needed", |slots| slots >= 10).await;

    replicas[0].register("engine", &Endpoint::succeeding().await, 10).await;
    all_show("no slot is needed any more", |slots| slots == 0).await;
}

/// Returns an OTLP collector's URL, and the spans that it has been sent.
async fn collector() -> (String, Arc<Mutex<Vec<Span>>>) {
    let spans = Arc::<Mutex<Vec<Span>>>::default();
    let kept = spans.clone();
    let collect = async move |body: Bytes| {
        let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
        kept.lock().unwrap().extend(resources.into_iter().flat_map(|one| one.scope_spans).flat_map(|one| one.spans));
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/v1/traces", post(collect))).into_future());
    (url, spans)
}

#[tokio::test]
async fn a_trace_follows_a_ticket_from_its_caller_through_a_child_to_the_engine() {
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
    const CALLER: &str = "00f067aa0ba902b7";
    let ((url, spans), engine) = (collector().await, Endpoint::succeeding().await);
    let mut service = Service::start_with(&["--otlp-endpoint", &url]).await;
    service.register("engine", &engine, 1).await;
    service.publish(chain("child", &["work"])).await;
    service.publish(json!({"name": "parent", "tasks": [{"id": "sub", "call": {"workflow": "child"}}]})).await;
    for sampled in ["01", "00"] {
        let request = service.request(Method::POST, "/v1/tickets?wait=1m").body(r#"{"workflow": "parent"}"#);
        let request = request.header("tracestate", "first=1").header("tracestate", "second=2");
        request.header("traceparent", format!("00-{TRACE}-{CALLER}-{sampled}")).send().await.unwrap();
    }
    service.signal(Signal::TERM);
    service.exited().await;

    let spans = spans.lock().unwrap();
    let hex = |id: &[u8]| id.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let mut parent = CALLER.to_owned();
    for name in ["ticket parent", "ticket child", "task work"] {
        let span = spans.iter().find(|span| span.name == name).unwrap();
        assert_eq!((hex(&span.trace_id), hex(&span.parent_span_id)), (TRACE.into(), parent));
        assert!(span.start_time_unix_nano < span.end_time_unix_nano);
        parent = hex(&span.span_id);
    }
    assert_eq!(engine.calls()[0].header("traceparent"), format!("00-{TRACE}-{parent}-01"));
    assert_eq!(engine.calls()[0].header("tracestate"), "first=1,second=2");
    assert_eq!(spans.len(), 3);
}

#[tokio::test]
async fn the_standard_variables_decide_what_is_exported_and_what_engines_are_told() {
    let database = Database::start().await;
    let engine = Endpoint::succeeding().await;
    for (index, (variable, value, exported, flags)) in [
        ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio", 2, "-01"),
        ("OTEL_TRACES_SAMPLER", "ALWAYS_OFF", 0, "-00"),
        ("OTEL_SDK_DISABLED", "True", 0, "-01"),
        ("OTEL_TRACES_EXPORTER", "none", 0, "-01"),
    ]
    .into_iter()
    .enumerate()
    {
        let (url, spans) = collector().await;
        let mut service =
            Service::spawn_in(&[(variable, value)], &["--database-url", &database.url(), "--otlp-endpoint", &url]);
        service.ready().await;
        if index == 0 {
            service.register("engine", &engine, 1).await;
            service.publish(chain("flow", &["a"])).await;
        }
        service.run("flow", json!({}), "completed").await;
        service.signal(Signal::TERM);
        service.exited().await;
        assert!(engine.call(index).await.header("traceparent").ends_with(flags), "{variable}={value}");
        assert_eq!(spans.lock().unwrap().len(), exported, "{variable}={value}");
    }
}
