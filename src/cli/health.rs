//! `hooke health`: a probe for images that hold no HTTP client.

use std::time::Duration;

use anyhow::{Context, Result};

const TIMEOUT: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub struct HealthArgs {
    /// The address and port that the service was told to serve on
    #[arg(long, env = "HOOKE_LISTEN", default_value = super::serve::DEFAULT_LISTEN, value_name = "ADDRESS")]
    listen: String,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: &HealthArgs) -> Result<()> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(TIMEOUT).build()?;
    let answer = client.get(format!("http://{}/readyz", args.listen)).send().await;
    answer.and_then(reqwest::Response::error_for_status).map(drop).context("the service is not ready")
}
