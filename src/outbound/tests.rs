//! Against engines that write raw bytes, so that they can break every rule of HTTP.

use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::{JoinHandle, unconstrained};

use super::client::{CONNECT_TIMEOUT, parse_retry_after};
use super::memory::ResponseMemory;
use super::resolver::Resolver;
use super::*;
use crate::bodies::Reservation;
use crate::catalog::Engine;
use crate::ticket::Reply;
use crate::value::{AttemptId, Span, TicketId, Time, limits};

const NOW: Time = Time::from_micros(1_800_000_000_000_000);
const LONG_TIMEOUT: Span = Span::from_secs(3600);

#[derive(Clone, Copy)]
enum Then {
    HangUp,
    Stall,
    Flood,
}

fn engine_at(address: std::net::SocketAddr) -> Engine {
    let url = check_url(&format!("http://user:hunter2@localhost:{}/?key=hunter2", address.port())).unwrap();
    let (name, pool) = ("engine".into(), "default".into());
    Engine {
        name,
        url,
        pool,
        slots: 1,
        secret: new_secret(),
        previous_secret: None,
        headers: Vec::new(),
        draining: false,
    }
}

/// An engine for one call, and the request that it got.
async fn engine(answer: impl AsRef<[u8]>, then: Then) -> (Engine, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (engine, answer) = (engine_at(listener.local_addr().unwrap()), answer.as_ref().to_vec());
    let request = tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        let mut request = Vec::new();
        while !request.ends_with(if request.starts_with(b"GET") { b"\r\n\r\n" } else { b"{}" }) {
            request.push(stream.read_u8().await.unwrap());
        }
        stream.write_all(&answer).await.unwrap();
        match then {
            Then::HangUp => {}
            Then::Stall => drop(stream.read_u8().await),
            Then::Flood => while stream.write_all(&[b' '; 4096]).await.is_ok() {},
        }
        String::from_utf8(request).unwrap()
    });
    (engine, request)
}

async fn call(engine: &Engine, timeout: Span) -> Reply {
    call_through(&HttpClient::new().unwrap(), engine, timeout).await
}

async fn call_through(client: &HttpClient, engine: &Engine, timeout: Span) -> Reply {
    client.call_engine(engine, engine_call(timeout)).await.0
}

/// A task's `request`, with no body.
async fn get(engine: &Engine) -> Reply {
    let route = Some(Route { method: reqwest::Method::GET, path: "/a%2Fb?q=1".into() });
    let call = EngineCall { route, body: "".into(), ..engine_call(LONG_TIMEOUT) };
    HttpClient::new().unwrap().call_engine(engine, call).await.0
}

fn engine_call(timeout: Span) -> EngineCall {
    let attempt = AttemptId { ticket: TicketId(1), serial: 2 };
    let (idempotency_key, traceparent) = ("key".into(), "trace".into());
    EngineCall {
        attempt,
        idempotency_key,
        traceparent,
        trace_state: None,
        route: None,
        body: "{}".into(),
        timeout,
        now: NOW,
    }
}

async fn reply_to(answer: &str, then: Then) -> Reply {
    call(&engine(format!("HTTP/1.1 {answer}"), then).await.0, LONG_TIMEOUT).await
}

#[tokio::test]
async fn every_status_has_its_meaning() {
    let said = |status| format!("the engine answered {status}: no");
    let cases = [
        ("200 \r\n\r\n[1.10]", Reply::Succeeded("[1.10]".parse().unwrap())),
        ("201 \r\n\r\n", Reply::Succeeded("null".parse().unwrap())),
        ("204 \r\n\r\n", Reply::Succeeded("null".parse().unwrap())),
        ("202 \r\n\r\n", Reply::Accepted),
        ("429 \r\nretry-after: 2\r\n\r\n", Reply::Busy { retry_after: Some(Span::from_secs(2)) }),
        ("503 \r\n\r\n", Reply::Busy { retry_after: None }),
        ("408 \r\n\r\nno", Reply::Failed { status: Some(408), message: said(408) }),
        ("502 \r\n\r\nno", Reply::Failed { status: Some(502), message: said(502) }),
        ("307 \r\nlocation: /elsewhere\r\n\r\nno", Reply::Rejected { status: Some(307), message: said(307) }),
        ("404 \r\n\r\nno\n", Reply::Rejected { status: Some(404), message: said(404) }),
    ];
    for (answer, reply) in cases {
        assert_eq!(reply_to(answer, Then::HangUp).await, reply, "{answer}");
    }
}

#[tokio::test]
async fn an_outside_api_succeeds_with_any_2xx_and_any_body() {
    for (answer, output) in
        [("202 \r\n\r\nqueued", "\"queued\""), ("207 \r\n\r\n[1.10]", "[1.10]"), ("205 \r\n\r\n", "null")]
    {
        let (engine, request) = engine(format!("HTTP/1.1 {answer}"), Then::HangUp).await;
        assert_eq!(get(&engine).await, Reply::Succeeded(output.parse().unwrap()));
        let request = request.await.unwrap();
        assert!(request.starts_with("GET /a%2Fb?key=hunter2&q=1 ") && request.contains("idempotency-key: key\r"));
        assert!(!request.contains("content-") && !request.contains("transfer-"), "{request}");
    }
    let reply = get(&engine("HTTP/1.1 200 \r\n\r\nx", Then::Flood).await.0).await;
    assert!(matches!(&reply, Reply::Unusable { message } if message.contains("1 MiB")), "{reply:?}");
}

#[tokio::test]
async fn a_request_with_no_body_is_an_attempt_once_it_has_left() {
    let reply = get(&engine("", Then::HangUp).await.0).await;
    assert!(matches!(reply, Reply::Failed { status: None, .. }), "{reply:?}");
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let reply = get(&engine_at(deaf.local_addr().unwrap())).await;
    assert_eq!(reply, Reply::Unreachable { message: "connection refused".into() });
}

#[tokio::test]
async fn an_unusable_output_names_its_fault() {
    for (answer, then, fault) in
        [("200 \r\n\r\n<html>", Then::HangUp, "not JSON"), ("200 \r\n\r\n1", Then::Flood, "1 MiB")]
    {
        let reply = reply_to(answer, then).await;
        assert!(matches!(&reply, Reply::Unusable { message } if message.contains(fault)), "{reply:?}");
    }
    let largest = format!("200 \r\n\r\n\"{}\"", "x".repeat(limits::PAYLOAD_BYTES - 2));
    assert!(matches!(reply_to(&largest, Then::HangUp).await, Reply::Succeeded(_)));
}

#[tokio::test]
async fn an_answer_is_decoded_and_limited_by_its_decoded_size() {
    let reply_to_gzip = async |status: u16, body: &[u8]| {
        let mut answer = format!("HTTP/1.1 {status} \r\ncontent-encoding: gzip\r\n\r\n").into_bytes();
        if !body.is_empty() {
            let mut encoder = GzEncoder::new(&mut answer, Compression::fast());
            std::io::Write::write_all(&mut encoder, body).unwrap();
            encoder.finish().unwrap();
        }
        call(&engine(answer, Then::HangUp).await.0, LONG_TIMEOUT).await
    };
    let output = |json: &str| Reply::Succeeded(json.parse().unwrap());
    assert_eq!(reply_to("200 \r\n\r\n\u{feff}[1]", Then::HangUp).await, output("[1]"));
    assert_eq!(reply_to_gzip(200, "\u{feff}[2]".as_bytes()).await, output("[2]"));
    assert_eq!(reply_to_gzip(200, b"").await, output("null"));
    assert_eq!(reply_to_gzip(204, b"").await, output("null"));
    let message = "the engine answered 400: no".into();
    assert_eq!(reply_to_gzip(400, b"no").await, Reply::Rejected { status: Some(400), message });
    let reply = reply_to_gzip(200, format!("\u{feff}{}", "1".repeat(limits::PAYLOAD_BYTES * 2)).as_bytes()).await;
    assert!(matches!(&reply, Reply::Unusable { message } if message.contains("1 MiB")), "{reply:?}");
}

#[tokio::test]
async fn an_answer_that_quotes_the_url_does_not_give_away_its_token() {
    let padding = "x".repeat(limits::ERROR_BYTES - "hunter".len());
    for answer in
        ["404 \r\n\r\nCannot POST /?key=hunter2", "200 \r\n\r\n<p>hunter2", &format!("500 \r\n\r\n{padding}hunter2")]
    {
        let reply = format!("{:?}", reply_to(answer, Then::HangUp).await);
        assert!(reply.contains(HIDDEN) && !reply.contains("hunter"), "{reply}");
    }
}

#[tokio::test]
async fn a_lookup_may_take_longer_than_connecting() {
    let client = HttpClient::with_resolver(Resolver::new(std::sync::Arc::new(|_| {
        Box::pin(async {
            tokio::time::sleep(CONNECT_TIMEOUT.mul_f64(1.1)).await;
            Ok(vec![([127, 0, 0, 1], 0).into()])
        })
    })));
    let (engine, _) = engine("HTTP/1.1 202 \r\n\r\n", Then::HangUp).await;
    assert_eq!(call_through(&client.unwrap(), &engine, LONG_TIMEOUT).await, Reply::Accepted);
}

#[tokio::test]
async fn a_large_answer_waits_for_memory_beyond_its_timeout_and_a_small_one_does_not() {
    const TIMEOUT: Span = Span::from_secs(2);
    let client = HttpClient::new().unwrap();
    let held = fill(&client.memory, "engine");
    let large = format!("\"{}\"", "x".repeat(500_000));
    let answers = [
        format!("content-length: {}\r\n\r\n{large}", large.len()),
        format!("\r\n{large}"),
        "content-length: 1\r\n\r\n1".into(),
    ];
    let [declared, streamed, small] = answers.map(async |answer| {
        call_through(&client, &engine(format!("HTTP/1.1 200 \r\n{answer}"), Then::HangUp).await.0, TIMEOUT).await
    });
    assert_eq!(small.await, Reply::Succeeded("1".parse().unwrap()));
    let mut both = std::pin::pin!(futures_util::future::join(declared, streamed));
    assert!(tokio::time::timeout(TIMEOUT.times(1.2).to_std(), &mut both).await.is_err());
    drop(held);
    let output = Reply::Succeeded(large.parse().unwrap());
    assert!(both.await == (output.clone(), output));
}

#[tokio::test]
async fn a_body_that_never_ends_does_not_hold_up_its_status() {
    for then in [Then::Stall, Then::Flood] {
        assert_eq!(reply_to("202 \r\n\r\n", then).await, Reply::Accepted);
        let message = "the engine answered 400: half".into();
        assert_eq!(reply_to("400 \r\n\r\nhalf", then).await, Reply::Rejected { status: Some(400), message });
    }
}

#[tokio::test]
async fn the_timeout_covers_the_head_and_the_body() {
    for answer in ["", "HTTP/1.1 200 \r\n\r\n[1,"] {
        assert_eq!(call(&engine(answer, Then::Stall).await.0, Span::from_secs(1)).await, Reply::TimedOut);
    }
}

#[tokio::test]
async fn a_broken_connection_is_a_failed_attempt_that_keeps_credentials_out() {
    for answer in ["", "200 \r\ncontent-length: 9\r\n\r\n1"] {
        let reply = reply_to(answer, Then::HangUp).await;
        assert!(matches!(&reply, Reply::Failed { status: None, message } if !message.contains("hunter2")), "{reply:?}");
    }
}

#[tokio::test]
async fn a_call_that_never_left_is_not_an_attempt() {
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let mut engine = engine_at(deaf.local_addr().unwrap());
    assert_eq!(call(&engine, LONG_TIMEOUT).await, Reply::Unreachable { message: "connection refused".into() });

    // The handshake gets no answer, so the timeout strikes while connecting.
    let _mute = deaf.listen(1).unwrap();
    engine.url.set_scheme("https").unwrap();
    assert_eq!(call(&engine, Span::from_millis(50)).await, Reply::Unreachable { message: "timed out".into() });
}

#[tokio::test]
async fn a_replaced_secret_signs_for_a_day() {
    for (hours_ago, signatures) in [(23, 2), (25, 1)] {
        let (mut engine, request) = engine("HTTP/1.1 204 \r\n\r\n", Then::HangUp).await;
        engine.previous_secret = Some((new_secret(), NOW - Span::from_secs(hours_ago * 3600)));
        call(&engine, LONG_TIMEOUT).await;
        let request = request.await.unwrap();
        assert_eq!(request.matches(" v1,").count(), signatures);
        for header in ["content-length: 2\r", "webhook-timestamp: 1800000000\r", "authorization: Basic "] {
            assert!(request.contains(header), "{request}");
        }
    }
}

#[test]
fn retry_after_is_seconds_or_a_date_and_is_capped() {
    let cases = [
        ("120", Some(120)),
        ("99999999999999999999", Some(3600)),
        ("Fri, 15 Jan 2027 08:00:30 GMT", Some(30)),
        ("Thu, 01 Jan 2015 00:00:00 GMT", Some(0)),
        ("-1", None),
        ("soon", None),
    ];
    for (text, seconds) in cases {
        assert_eq!(parse_retry_after(text, NOW), seconds.map(Span::from_secs), "{text}");
    }
}

/// All the reservations for the largest answers that an engine gets without waiting.
fn fill(memory: &ResponseMemory, engine: &str) -> Vec<Reservation> {
    std::iter::from_fn(|| unconstrained(memory.reserve(&engine.into(), limits::PAYLOAD_BYTES)).now_or_never()).collect()
}

#[test]
fn the_total_is_bounded_and_no_engine_is_shut_out() {
    let memory = ResponseMemory::new();
    let mut held = ["a", "b", "c", "d", "e", "f", "a"].map(|engine| fill(&memory, engine));
    assert_eq!(held.each_ref().map(Vec::len), [17, 17, 17, 17, 1, 1, 0]);
    held[0].iter_mut().for_each(|reservation| reservation.shrink_to(limits::PAYLOAD_BYTES / 2));
    assert_eq!(fill(&memory, "e").len(), 8);
    drop(held);
    assert_eq!(fill(&memory, "f").len(), 17);
}
