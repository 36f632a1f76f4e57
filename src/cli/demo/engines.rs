//! Sample engines: each takes about the time that it is given, and makes up a result.

use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const PREFIX: &str = "demo-";

/// Each pool has two engines with this many slots. Only `scoring` is meant to run short.
const POOLS: [(&str, u32); 7] =
    [("default", 2), ("claims", 4), ("scoring", 4), ("payments", 8), ("chat", 2), ("messages", 2), ("warehouse", 3)];

/// Serves on loopback, and returns the name and registration of each engine.
pub async fn start() -> Result<Vec<(String, Value)>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    tokio::spawn(
        axum::serve(listener, Router::new().route("/", post(work)).route("/channels/{team}/messages", post("sent")))
            .into_future(),
    );
    let pair = |(pool, slots)| {
        [1, 2].map(|n| (format!("{PREFIX}{pool}-{n}"), json!({"url": url, "pool": pool, "slots": slots})))
    };
    Ok(POOLS.into_iter().flat_map(pair).collect())
}

#[derive(Deserialize)]
struct TaskRequest {
    task: String,
    budget_ms: Option<u64>,
}

async fn work(Json(call): Json<TaskRequest>) -> Result<Json<Value>, (StatusCode, &'static str)> {
    let budget = Duration::from_millis(call.budget_ms.unwrap_or(10));
    tokio::time::sleep(budget.mul_f64(0.9 + 0.1 * fastrand::f64())).await;
    let chance = |percent| fastrand::u8(..100) < percent;
    Ok(Json(match call.task.as_str() {
        "check_policy" => json!({"covered": chance(97)}),
        "score" => json!({"risk": f64::from(fastrand::u8(..75)) / 100.0}),
        "charge" if chance(2) => return Err((StatusCode::CONFLICT, "the account is locked for a review")),
        "charge" => json!({"paid": chance(95)}),
        "book_carrier" if chance(10) => return Err((StatusCode::BAD_GATEWAY, "the carrier's system is down")),
        "book_carrier" => json!({"tracking": format!("HK{}", fastrand::u32(100_000..1_000_000))}),
        _ => json!({"done": true}),
    }))
}
