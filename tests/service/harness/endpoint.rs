//! A scripted engine or subscriber.

use std::sync::{Arc, Mutex};

use aws_lc_rs::hmac;
use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{Api, text, until_some};

/// Serves on loopback until the test ends, and remembers every call.
pub struct Endpoint {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// How many calls came before this one.
    pub index: usize,
    pub body: Value,
    /// The method and the target, such as `GET /a?b=c`.
    pub line: String,
    pub headers: HeaderMap,
    raw: Bytes,
}

impl Endpoint {
    pub async fn start<F>(script: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: IntoResponse> + Send + 'static,
    {
        let calls = Arc::new(Mutex::new(Vec::new()));
        let (seen, script) = (Arc::clone(&calls), Arc::new(script));
        let handler = move |method: Method, target: Uri, headers, raw: Bytes| {
            let mut seen = seen.lock().unwrap();
            let body = if raw.is_empty() { Value::Null } else { serde_json::from_slice(&raw).unwrap() };
            let call = Call { index: seen.len(), body, line: format!("{method} {target}"), headers, raw };
            seen.push(call.clone());
            script(call)
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let router = Router::new().fallback(handler).layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, calls }
    }

    /// Answers every call with `{"call": its index}`.
    pub async fn succeeding() -> Self {
        Self::start(async |call| axum::Json(json!({"call": call.index}))).await
    }

    /// Answers every call with 202, and leaves the callback to the test.
    pub async fn accepting() -> Self {
        Self::start(async |_| axum::http::StatusCode::ACCEPTED).await
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.calls.lock().unwrap().len()
    }

    /// Waits for the call with this index.
    pub async fn call(&self, index: usize) -> Call {
        until_some(&format!("call {index} has come"), async || self.calls.lock().unwrap().get(index).cloned()).await
    }
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// A client for `/complete`, `/fail` and `/heartbeat`.
    pub fn callback(&self) -> Api {
        Api::new(&text(&self.body["callback"]["url"]), &text(&self.body["callback"]["token"]))
    }

    pub fn is_signed_with(&self, secret: &str) -> bool {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(&secret["whsec_".len()..]).unwrap());
        let head = format!("{}.{}.", self.header("webhook-id"), self.header("webhook-timestamp"));
        let signature = BASE64_STANDARD.encode(hmac::sign(&key, &[head.as_bytes(), &self.raw].concat()));
        self.header("webhook-signature").split(' ').any(|given| given == format!("v1,{signature}"))
    }
}
