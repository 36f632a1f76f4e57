//! `hooke demo`: the service, with sample workflows, engines and traffic. All of them use the HTTP API, as yours would.

mod engines;
mod story;

use anyhow::{Result, ensure};
use reqwest::{Method, header};
use serde_json::{Value, json};

use super::serve;

const WORKFLOWS: [&str; 5] = [
    include_str!("../../../examples/workflows/hello.yaml"),
    include_str!("../../../examples/workflows/claim.yaml"),
    include_str!("../../../examples/workflows/incident.yaml"),
    include_str!("../../../examples/workflows/shipment.yaml"),
    include_str!("../../../examples/workflows/order.yaml"),
];

pub fn run(mut args: serve::Args) -> Result<()> {
    args.data_dir.get_or_insert_with(|| "hooke-demo-data".into());
    args.telemetry.log.get_or_insert_with(|| "warn".into());
    let key = args.ensure_admin_key();
    serve::run_beside(&args, async |url| {
        let service = Service { http: reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?, url, key };
        if args.database_url().is_some() {
            refuse_if_in_use(&service).await?;
        }
        for workflow in WORKFLOWS {
            service.send(Method::POST, "/v1/workflows", "application/yaml", workflow.into()).await?;
        }
        for (name, registration) in engines::start().await? {
            service.call(Method::PUT, &format!("/v1/engines/{name}"), registration).await?;
        }
        greet(&service);
        story::tell(&service).await
    })
}

/// A `DATABASE_URL` that happens to be set must not get real tasks answered by sample engines.
async fn refuse_if_in_use(service: &Service) -> Result<()> {
    let engines = service.items("/v1/engines?limit=1000").await?;
    let is_sample = |engine: &Value| engine["name"].as_str().is_some_and(|name| name.starts_with(engines::PREFIX));
    ensure!(engines.iter().all(is_sample), "this database has engines of its own; run the demo without a database URL");
    Ok(())
}

fn greet(Service { url, key, .. }: &Service) {
    let ticket = json!({"workflow": "hello"});
    println!(
        "Hooke is running with sample workflows, engines and traffic. Ctrl-C stops it.\n\n  \
         Console    {url}/console\n  API docs   {url}/docs\n  Admin key  {key}\n\n\
         Run a ticket of your own:\n\n  \
         curl '{url}/v1/tickets?wait=5s' -H 'Authorization: Bearer {key}' -d '{ticket}'"
    );
}

#[derive(Clone)]
struct Service {
    http: reqwest::Client,
    url: String,
    key: String,
}

impl Service {
    async fn send(&self, method: Method, path: &str, media_type: &str, body: String) -> Result<Value> {
        let request = self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.key);
        let response = request.header(header::CONTENT_TYPE, media_type).body(body).send().await?;
        let (status, body) = (response.status(), response.text().await?);
        ensure!(status.is_success(), "{path} answered {body}");
        Ok(serde_json::from_str(&body)?)
    }

    async fn call(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        self.send(method, path, "application/json", body.to_string()).await
    }

    async fn get(&self, path: &str) -> Result<Value> {
        self.send(Method::GET, path, "application/json", String::new()).await
    }

    async fn items(&self, path: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.get(path).await?["items"].take())?)
    }
}
