//! A sample service desk: two scripted colleagues, a key for the visitor, and now and then more requests than fit.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::client::{ApiClient, log_error, ticket};

const POOL: &str = "desk";
const VISITOR: &str = "demo-visitor";
const COLLEAGUES: [&str; 2] = ["demo-colleague-1", "demo-colleague-2"];
/// As `support.yaml` declares it.
const ANSWER_TIME: Duration = Duration::from_secs(8);
const DEADLINE: &str = "90s";
const REQUEST_INTERVAL: Duration = Duration::from_secs(8);
/// The colleagues need 104 s for these, so the last few are on time only if the visitor helps.
const RUSH_REQUESTS: usize = 26;
/// In requests: enough for the desk to catch up between one rush and the next.
const RUSH_PERIOD: u64 = 36;
const FIRST_RUSH: u64 = 2;

const USUAL: [(&str, &str); 3] = [
    ("The printer is jammed", "It shows error E4.\nThere is no paper in it that I can see."),
    ("No access to the shared drive", "I moved teams on Monday, and the new team's folder will not open."),
    ("The laptop does not charge", "The light is on, but the battery stays at 12%."),
];
const OUTAGE: (&str, &str) = ("No mail since this morning", "Nothing arrives, and what I send stays in the outbox.");

pub struct Desk {
    pub visitor_key: String,
    colleagues: [ApiClient; 2],
}

impl Desk {
    pub async fn open(admin: &ApiClient) -> Result<Self> {
        // A key is shown only once, so those of an earlier run are of no use.
        for key in admin.items("/v1/keys?limit=1000").await? {
            if key["name"].as_str().is_some_and(|name| name == VISITOR || COLLEAGUES.contains(&name)) {
                let path = format!("/v1/keys/{}", key["id"].as_str().unwrap_or_default());
                admin.call(Method::DELETE, &path, Value::Null).await?;
            }
        }
        // What an earlier run left waiting is late by now, and would make every new request late too.
        for ticket in admin.items("/v1/tickets?workflow=support&status=running&label=from%3Ddemo&limit=1000").await? {
            let path = format!("/v1/tickets/{}/cancel", ticket["id"].as_str().unwrap_or_default());
            log_error(admin.call(Method::POST, &path, json!({"reason": "the demo was restarted"})).await);
        }
        let member = async |name: &str| -> Result<ApiClient> {
            let made =
                admin.call(Method::POST, "/v1/keys", json!({"name": name, "role": "worker", "pools": [POOL]})).await?;
            Ok(ApiClient { key: made["key"].as_str().context("the answer has no key")?.into(), ..admin.clone() })
        };
        let colleagues = [member(COLLEAGUES[0]).await?, member(COLLEAGUES[1]).await?];
        admin.call(Method::PUT, &format!("/v1/pools/{POOL}"), json!({"slots": colleagues.len()})).await?;
        Ok(Self { visitor_key: member(VISITOR).await?.key, colleagues })
    }

    pub async fn run(&self, admin: &ApiClient) {
        tokio::join!(requests(admin), work(&self.colleagues[0]), work(&self.colleagues[1]));
    }
}

async fn requests(admin: &ApiClient) {
    for count in 0.. {
        let tickets: Vec<_> = if count % RUSH_PERIOD == FIRST_RUSH {
            println!(
                "  ! The mail is down, and {RUSH_REQUESTS} requests reach the desk at once. Some are at risk: help in My work."
            );
            (0..RUSH_REQUESTS).map(|_| request(OUTAGE)).collect()
        } else {
            vec![request(USUAL[fastrand::usize(..USUAL.len())])]
        };
        log_error(admin.call(Method::POST, "/v1/tickets/batch", json!({"tickets": tickets})).await);
        sleep(REQUEST_INTERVAL).await;
    }
}

fn request((subject, message): (&str, &str)) -> Value {
    let number = fastrand::u32(1000..10_000);
    let customer = json!({"number": format!("C-{number}"), "email": format!("c{number}@example.com")});
    let mut request =
        ticket("support", DEADLINE, json!({"customer": customer, "subject": subject, "message": message}));
    // The list of waiting tasks shows a ticket's key. The number keeps it unique, also among those of earlier runs.
    request["key"] = format!("{subject} (#{})", fastrand::u32(100_000_000..1_000_000_000)).into();
    request
}

async fn work(colleague: &ApiClient) {
    loop {
        if log_error(answer_one(colleague).await).is_none() {
            sleep(ANSWER_TIME).await;
        }
    }
}

async fn answer_one(colleague: &ApiClient) -> Result<()> {
    // A request that failed may have left a task in hand.
    let mut call = colleague.get(&format!("/v1/pools/{POOL}/claims")).await?["items"][0].clone();
    let claim = format!("/v1/pools/{POOL}/claim?wait=30s");
    while call.is_null() {
        call = colleague.call(Method::POST, &claim, json!({})).await?["items"][0].clone();
    }
    sleep(ANSWER_TIME.mul_f64(0.9 + 0.2 * fastrand::f64())).await;
    let output = match call["task"].as_str() {
        Some("answer") => {
            json!({"reply": "We have found the fault. Please try again.", "cause": "other", "call_back": false})
        }
        _ => json!({"reached": true}),
    };
    let token = call["callback"]["token"].as_str().context("the call has no token")?.into();
    let path = format!("/v1/attempts/{}/complete", call["attempt_id"].as_str().unwrap_or_default());
    ApiClient { key: token, ..colleague.clone() }.call(Method::POST, &path, output).await.map(drop)
}
