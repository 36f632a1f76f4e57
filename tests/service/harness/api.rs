//! A JSON client of the HTTP API.

use std::sync::LazyLock;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Endpoint, PATIENCE, text, until_some};

pub const ADMIN_KEY: &str = "the-admin-key-of-these-tests-0123456789";

#[derive(Clone)]
pub struct Api {
    pub url: String,
    key: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// A body that is not JSON comes as a string.
    pub body: Value,
}

impl Answer {
    /// The body, of an answer that must have this status.
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }
}

impl Api {
    pub fn new(url: &str, key: &str) -> Self {
        Self { url: url.to_owned(), key: key.to_owned() }
    }

    /// The same key at another address.
    pub fn at(&self, url: &str) -> Self {
        Self::new(url, &self.key)
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        // No pooling: a connection belongs to the runtime of the test that opened it.
        static HTTP: LazyLock<reqwest::Client> = LazyLock::new(|| {
            let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
            builder.pool_max_idle_per_host(0).timeout(PATIENCE).build().unwrap()
        });
        HTTP.request(method, format!("{}{path}", self.url)).bearer_auth(&self.key)
    }

    /// Fails if the service is away. A null `body` is left out.
    pub async fn try_send(&self, method: Method, path: &str, body: Value) -> reqwest::Result<Answer> {
        let mut request = self.request(method, path);
        if !body.is_null() {
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        let response = request.send().await?;
        let (status, body) = (response.status().as_u16(), response.text().await?);
        Ok(Answer { status, body: serde_json::from_str(&body).unwrap_or(Value::String(body)) })
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.try_send(Method::GET, path, Value::Null).await.unwrap()
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.try_send(Method::POST, path, body).await.unwrap()
    }

    pub async fn put(&self, path: &str, body: Value) -> Answer {
        self.try_send(Method::PUT, path, body).await.unwrap()
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        self.try_send(Method::PATCH, path, body).await.unwrap()
    }

    pub async fn delete(&self, path: &str) -> Answer {
        self.try_send(Method::DELETE, path, Value::Null).await.unwrap()
    }

    pub async fn publish(&self, definition: Value) -> Value {
        self.post("/v1/workflows", definition).await.expect(201)
    }

    /// Registers an engine in the default pool, and returns its secret.
    pub async fn register(&self, name: &str, engine: &Endpoint, slots: u32) -> String {
        let engine = json!({"url": engine.url, "slots": slots});
        text(&self.put(&format!("/v1/engines/{name}"), engine).await.expect(201)["secret"])
    }

    /// Creates a ticket, and returns its id.
    pub async fn create(&self, workflow: &str, data: Value) -> String {
        text(&self.post("/v1/tickets", json!({"workflow": workflow, "data": data})).await.expect(201)["id"])
    }

    pub async fn ticket(&self, id: &str) -> Value {
        self.get(&format!("/v1/tickets/{id}")).await.expect(200)
    }

    /// Waits for the ticket to finish, which it must do with this status.
    pub async fn finished(&self, id: &str, status: &str) -> Value {
        let what = format!("ticket {id} has finished");
        let ticket = until_some(&what, async || {
            let answer = self.get(&format!("/v1/tickets/{id}?wait=1s")).await;
            (answer.status != 503).then(|| answer.expect(200)).filter(|ticket| !ticket["finished_at"].is_null())
        });
        let ticket = ticket.await;
        assert_eq!(ticket["status"], status, "{ticket}");
        ticket
    }

    /// Creates a ticket, and waits for it to finish with this status.
    pub async fn run(&self, workflow: &str, data: Value, status: &str) -> Value {
        self.finished(&self.create(workflow, data).await, status).await
    }
}
