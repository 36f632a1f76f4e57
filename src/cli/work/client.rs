//! The requests that `hooke work` makes.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::WorkArgs;
use crate::cli::http::{self, Failure, TIMEOUT, send};
use crate::value::Json;

pub const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Under the minute after which proxies commonly drop a silent request.
const WAIT: Duration = Duration::from_secs(30);

pub struct Client {
    http: reqwest::Client,
    url: String,
    pool: String,
    key: HeaderValue,
    worker: String,
    claim: String,
}

/// The fields that matter here, and all of it for the program.
#[derive(Deserialize)]
pub struct Call {
    pub attempt_id: String,
    pub lease_ms: Option<u64>,
    callback: Callback,
    #[serde(skip, default = "Json::null")]
    pub whole: Json,
}

#[derive(Deserialize)]
struct Callback {
    token: String,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Json>,
    next_cursor: Option<String>,
}

impl Client {
    pub fn new(args: &WorkArgs, worker: String, key: &str) -> Result<Self> {
        Ok(Self {
            http: http::client()?,
            url: args.url.as_str().trim_end_matches('/').into(),
            pool: args.pool.clone(),
            key: http::bearer(key)?,
            claim: json!({"worker": worker, "slots": args.slots, "lease": args.lease}).to_string(),
            worker,
        })
    }

    pub async fn claim(&self) -> Result<Vec<Call>, Failure> {
        let url = format!("{}/v1/pools/{}/claim?wait={}s", self.url, self.pool, WAIT.as_secs());
        let request = self.http.post(url).header(AUTHORIZATION, &self.key).timeout(WAIT + TIMEOUT);
        calls(send::<Page>(request.body(self.claim.clone())).await?.items)
    }

    pub async fn held(&self) -> Result<Vec<Call>, Failure> {
        let (mut items, mut next_cursor) = (Vec::new(), Some(String::new()));
        while let Some(cursor) = next_cursor {
            let query = [("worker", &self.worker), ("cursor", &cursor)];
            let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
            let url = format!("{}/v1/pools/{}/claims?{query}", self.url, self.pool);
            let page: Page = send(self.http.get(url).header(AUTHORIZATION, &self.key)).await?;
            items.extend(page.items);
            next_cursor = page.next_cursor;
        }
        calls(items)
    }

    /// Not to the call's own `callback.url`, which need not be how this machine reaches Hooke.
    pub async fn call_back(&self, call: &Call, verb: &str, body: String) -> Result<(), Failure> {
        let url = format!("{}/v1/attempts/{}/{verb}", self.url, call.attempt_id);
        send::<IgnoredAny>(self.http.post(url).bearer_auth(&call.callback.token).body(body)).await.map(drop)
    }
}

fn calls(items: Vec<Json>) -> Result<Vec<Call>, Failure> {
    let call = |whole: Json| serde_json::from_str(whole.text()).map(|call| Call { whole, ..call });
    Ok(items.into_iter().map(call).collect::<Result<_, _>>().context("a call cannot be read")?)
}
