//! `hooke serve` with its default settings, and the calls that scenarios share.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use anyhow::{Result, ensure};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use crate::engine::Engine;
use crate::load::{fetch, until};
use crate::process::{Process, free_port};

const KEY: &str = "a-key-for-benchmarks-only";

pub struct Service {
    pub process: Process,
    pub engine: Engine,
    command: Command,
    client: Client,
    url: String,
    folder: TempDir,
}

/// The binary that was just built, unless `HOOKE_BIN` names another.
pub fn hooke() -> Command {
    Command::new(std::env::var_os("HOOKE_BIN").unwrap_or(env!("CARGO_BIN_EXE_hooke").into()))
}

/// On a real disk if `TMPDIR` is, and open to the user that PostgreSQL runs as.
pub fn folder() -> Result<TempDir> {
    Ok(tempfile::Builder::new().prefix("hooke-bench-").permissions(Permissions::from_mode(0o755)).tempdir()?)
}

/// `count` tasks, one after another.
pub fn chain(name: &str, count: usize, pool: &str) -> Value {
    let task = |n: usize| json!({"id": format!("t{n}"), "pool": pool, "after": Vec::from_iter(n.checked_sub(1).map(|n| format!("t{n}")))});
    json!({"name": name, "tasks": (0..count).map(task).collect::<Value>()})
}

/// About 100 bytes.
pub fn small_data(serial: usize) -> Value {
    json!({"id": format!("w{serial}"), "step": 0, "pad": "x".repeat(70)})
}

impl Service {
    /// With the workflow `chain` of five tasks, and an engine for its pool.
    pub async fn start(flags: &[&str]) -> Result<Self> {
        let (folder, address) = (folder()?, format!("127.0.0.1:{}", free_port()?));
        let mut command = hooke();
        command.args(["serve", "--listen", &address, "--data-dir"]).arg(folder.path()).args(flags);
        command.env("HOOKE_ADMIN_KEY", KEY).env("HOOKE_LOG", "warn").env_remove("DATABASE_URL");
        let service = Self {
            process: Process::spawn(&mut command)?,
            engine: Engine::start().await?,
            command,
            client: Client::builder().no_proxy().build()?,
            url: format!("http://{address}"),
            folder,
        };
        service.ready().await?;
        service.register("default", "ok", 1024).await?;
        service.publish(&chain("chain", 5, "default")).await?;
        Ok(service)
    }

    async fn ready(&self) -> Result<()> {
        until(async || fetch(self.request(Method::GET, "/readyz")).await.is_ok()).await
    }

    /// After its process has been stopped.
    pub async fn start_again(&mut self) -> Result<()> {
        self.process = Process::spawn(&mut self.command)?;
        self.ready().await
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth(KEY)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&fetch(self.request(Method::GET, path)).await?)?)
    }

    /// A connection to its private PostgreSQL.
    pub async fn database(&self) -> Result<PgConnection> {
        let url =
            format!("postgres:///postgres?user=hooke&port=5432&host={}", self.folder.path().join("postgres").display());
        Ok(PgConnection::connect(&url).await?)
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<String> {
        fetch(self.request(Method::POST, path).body(body.to_string())).await
    }

    pub async fn put(&self, path: &str, body: &Value) -> Result<()> {
        fetch(self.request(Method::PUT, path).body(body.to_string())).await.map(drop)
    }

    pub async fn publish(&self, definition: &Value) -> Result<()> {
        self.post("/v1/workflows", definition).await.map(drop)
    }

    /// Registers the engine for a pool, under the pool's name.
    pub async fn register(&self, pool: &str, manner: &str, slots: u32) -> Result<()> {
        let engine = json!({"url": format!("{}/{manner}", self.engine.url), "pool": pool, "slots": slots});
        self.put(&format!("/v1/engines/{pool}"), &engine).await
    }

    /// Has webhooks sent to the engine's `/ok`.
    pub async fn subscribe(&self, event: &str) -> Result<()> {
        let subscription = json!({"url": format!("{}/ok", self.engine.url), "events": [event]});
        self.put("/v1/subscriptions/bench", &subscription).await
    }

    /// Creates a ticket and waits for it to complete.
    pub async fn run(&self, request: Value) -> Result<()> {
        self.run_with(KEY, request).await
    }

    pub async fn run_with(&self, key: &str, request: Value) -> Result<()> {
        let create = self.client.post(format!("{}/v1/tickets?wait=5m", self.url)).bearer_auth(key);
        let ticket = fetch(create.body(request.to_string())).await?;
        ensure!(ticket.contains(r#""status":"completed""#), "not completed: {ticket:.500}");
        Ok(())
    }

    pub async fn run_on(&self, workflow: &str, serial: usize) -> Result<()> {
        self.run(json!({"workflow": workflow, "data": small_data(serial)})).await
    }

    /// Creates `count` tickets, a thousand at a time.
    pub async fn create_many(&self, count: usize, request: impl Fn(usize) -> Value) -> Result<()> {
        for first in (0..count).step_by(1000) {
            let tickets: Value = (first..count.min(first + 1000)).map(&request).collect();
            self.post("/v1/tickets/batch", &json!({"tickets": tickets})).await?;
        }
        Ok(())
    }

    pub async fn all_finished(&self, workflow: &str) -> Result<()> {
        let running = format!("/v1/tickets?workflow={workflow}&status=running&limit=1");
        until(async || self.get(&running).await.is_ok_and(|page| page["items"] == json!([]))).await
    }
}
