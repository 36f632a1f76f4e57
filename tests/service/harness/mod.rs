//! What every test builds its scene from. Each test has its own database, processes and ports.

mod api;
mod browser;
mod database;
mod endpoint;
mod service;
mod worker;

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

pub use api::{ADMIN_KEY, Api};
pub use browser::Browser;
pub use database::{Database, signal_postmaster};
pub use endpoint::{Call, Endpoint};
pub use service::{Service, free_address};
pub use worker::Worker;

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

/// Asks until there is an answer.
pub async fn until_some<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(answer) = ask().await {
            return answer;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep(Duration::from_millis(20)).await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    until_some(what, async || holds().await.then_some(())).await;
}

/// A workflow whose tasks follow one another in the default pool, and are retried at once.
pub fn chain(name: &str, tasks: &[&str]) -> Value {
    let retry = json!({"attempts": 3, "backoff": "10ms"});
    let task = |(n, id): (usize, _)| json!({"id": id, "after": tasks[n.saturating_sub(1)..n], "retry": retry});
    json!({"name": name, "tasks": tasks.iter().enumerate().map(task).collect::<Value>()})
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}
