//! `hooke demo`: the service, with sample workflows, engines and traffic. All of them use the HTTP API, as yours would.

mod client;
mod desk;
mod engines;
mod incidents;
mod traffic;

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use self::client::ApiClient;
use self::desk::Desk;
use super::serve::{self, ServeArgs};
use crate::api::random_key;

const WORKFLOWS: [&str; 6] = [
    include_str!("../../../examples/workflows/hello.yaml"),
    include_str!("../../../examples/workflows/claim.yaml"),
    include_str!("../../../examples/workflows/incident.yaml"),
    include_str!("../../../examples/workflows/shipment.yaml"),
    include_str!("../../../examples/workflows/order.yaml"),
    include_str!("../../../examples/workflows/support.yaml"),
];

pub fn run(mut args: ServeArgs) -> Result<()> {
    args.data_dir.get_or_insert_with(|| "hooke-demo-data".into());
    args.telemetry.log.get_or_insert_with(|| "warn".into());
    args.admin_key = Some(args.admin_key().unwrap_or_else(random_key));
    serve::run(&args, Some(|args, url| Box::pin(run_samples(args, url))))
}

async fn run_samples(args: &ServeArgs, url: String) -> Result<()> {
    let key = args.admin_key().expect("the demo always sets an admin key");
    let client = ApiClient { http: reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?, url, key };
    // A `DATABASE_URL` that happens to be set must not get real tasks answered by sample engines.
    if args.database_url().is_some() {
        let is_sample = |engine: &Value| engine["name"].as_str().is_some_and(|name| name.starts_with(engines::PREFIX));
        let only_samples = client.items("/v1/engines?limit=1000").await?.iter().all(is_sample);
        ensure!(only_samples, "this database has engines of its own; run the demo without a database URL");
    }
    incidents::put_calendar(&client).await?;
    for workflow in WORKFLOWS {
        client.send(Method::POST, "/v1/workflows", "application/yaml", workflow.into()).await?;
    }
    for (name, registration) in engines::start().await? {
        client.call(Method::PUT, &format!("/v1/engines/{name}"), registration).await?;
    }
    let desk = Desk::open(&client).await?;
    print_welcome(&client, &desk.visitor_key);
    tokio::join!(traffic::run(&client), desk.run(&client), incidents::run(&client)).0
}

fn print_welcome(ApiClient { url, key, .. }: &ApiClient, desk_key: &str) {
    let ticket = json!({"workflow": "hello"});
    println!(
        "Hooke is running with sample workflows, engines and traffic. Ctrl-C stops it.\n\n  \
         Console    {url}/console\n  API docs   {url}/docs\n  Admin key  {key}\n\n\
         To join the sample service desk, sign in to the console with this key:\n\n  \
         Desk key   {desk_key}\n\n\
         Run a ticket of your own:\n\n  \
         curl '{url}/v1/tickets?wait=5s' -H 'Authorization: Bearer {key}' -d '{ticket}'"
    );
}
