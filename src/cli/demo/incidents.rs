//! Sample incidents under their SLAs, and scripted teams that work on them.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::client::{ApiClient, log_error, ticket};
use crate::value::{Span, Time};

const POOLS: [&str; 3] = ["network", "desktop", "second_line"];
const WORK_TIME: Duration = Duration::from_secs(2);
const INTERVAL: Duration = Duration::from_secs(4);
/// So old that an incident of priority 1 is nearly due.
const LONG_UNSEEN: Span = Span::from_secs(210 * 60);

/// Has to come before `incident.yaml` is published.
pub async fn put_calendar(client: &ApiClient) -> Result<()> {
    let day = ["09:00-17:00"];
    let hours = json!({"mon": day, "tue": day, "wed": day, "thu": day, "fri": day});
    client.call(Method::PUT, "/v1/calendars/office", json!({"zone": "Europe/Berlin", "hours": hours})).await.map(drop)
}

pub async fn run(client: &ApiClient) {
    let report = async {
        loop {
            log_error(client.call(Method::POST, "/v1/tickets", incident()).await);
            sleep(INTERVAL).await;
        }
    };
    tokio::join!(report, join_all(POOLS.map(|pool| work(client, pool))));
}

fn incident() -> Value {
    let (summary, priority, team) = match fastrand::u8(..4) {
        0 => ("The branch office is offline", 1, "network"),
        1 => ("The wireless network is slow", 3, "network"),
        _ => ("The screen flickers", 3, "desktop"),
    };
    let mut request = ticket("incident", "", json!({"summary": summary, "priority": priority, "team": team}));
    request["deadline"] = Value::Null;
    if priority == 1 && fastrand::u8(..4) == 0 {
        let now = Time::default() + Span::from(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        request["opened_at"] = (now - LONG_UNSEEN).to_string().into();
    }
    request
}

/// Each claim brings the result of the one before. Its lease gives back what an earlier run of the demo left in hand.
async fn work(client: &ApiClient, pool: &str) {
    let (path, mut results) = (format!("/v1/pools/{pool}/claim?wait=30s"), Vec::new());
    loop {
        let claim = json!({"worker": pool, "lease": "20s", "results": results});
        let answer = log_error(client.call(Method::POST, &path, claim).await).unwrap_or_default();
        let result = |call: &Value| {
            let output = json!({"reply": "We are looking into it."});
            json!({"attempt_id": call["attempt_id"], "token": call["callback"]["token"], "output": output})
        };
        results = answer["items"].as_array().into_iter().flatten().map(result).collect();
        sleep(WORK_TIME).await;
    }
}
