//! An engine that does nothing, in four manners.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::serve::ListenerExt;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::load::fetch;

pub struct Engine {
    /// `/ok` answers at once, `/slow` after 50 ms, `/later` by callback, and `/echo` with the ticket's data.
    pub url: String,
    calls: Arc<AtomicU64>,
}

#[derive(Deserialize)]
struct Job<'a> {
    #[serde(borrow)]
    input: Input<'a>,
    callback: Callback,
}

#[derive(Deserialize)]
struct Input<'a> {
    #[serde(borrow)]
    data: &'a RawValue,
}

#[derive(Deserialize)]
struct Callback {
    url: String,
    token: String,
}

impl Engine {
    pub async fn start() -> Result<Self> {
        let socket = tokio::net::TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let (url, calls) = (format!("http://{}", socket.local_addr()?), Arc::new(AtomicU64::new(0)));
        let counter = calls.clone();
        let ok = async move |_: Bytes| {
            counter.fetch_add(1, Relaxed);
            r#"{"ok":true}"#
        };
        let routes = axum::Router::new().route("/ok", post(ok)).route("/later", post(later)).route("/echo", post(echo));
        let routes = routes.route("/slow", post(async |_: Bytes| tokio::time::sleep(Duration::from_millis(50)).await));
        let routes =
            routes.layer(DefaultBodyLimit::disable()).with_state(reqwest::Client::builder().no_proxy().build()?);
        let listener = socket.listen(4096)?.tap_io(|stream| stream.set_nodelay(true).unwrap_or_default());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, calls })
    }

    /// How often `/ok` has been called.
    pub fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }
}

async fn later(State(client): State<reqwest::Client>, body: Bytes) -> StatusCode {
    let Ok(Job { callback, .. }) = serde_json::from_slice(&body) else { return StatusCode::BAD_REQUEST };
    tokio::spawn(fetch(client.post(format!("{}/complete", callback.url)).bearer_auth(callback.token).body("{}")));
    StatusCode::ACCEPTED
}

async fn echo(body: Bytes) -> Result<Bytes, StatusCode> {
    let job: Job = serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    Ok(body.slice_ref(job.input.data.get().as_bytes()))
}
