//! The demo's client of the HTTP API.

use anyhow::{Result, ensure};
use reqwest::{Method, header};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct ApiClient {
    pub http: reqwest::Client,
    pub url: String,
    pub key: String,
}

impl ApiClient {
    pub async fn send(&self, method: Method, path: &str, media_type: &str, body: String) -> Result<Value> {
        let request = self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.key);
        let response = request.header(header::CONTENT_TYPE, media_type).body(body).send().await?;
        let status = response.status();
        let body = response.text().await?;
        ensure!(status.is_success(), "{path} answered {body}");
        Ok(if body.is_empty() { Value::Null } else { serde_json::from_str(&body)? })
    }

    pub async fn call(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        self.send(method, path, "application/json", body.to_string()).await
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.send(Method::GET, path, "application/json", String::new()).await
    }

    pub async fn items(&self, path: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.get(path).await?["items"].take())?)
    }
}

/// The demo keeps running, whatever a visitor does to its tickets and engines.
pub fn log_error<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::warn!("a sample request failed: {error:#}")).ok()
}

pub fn ticket(workflow: &str, deadline: &str, data: Value) -> Value {
    json!({"workflow": workflow, "deadline": deadline, "data": data, "labels": {"from": "demo"}})
}
