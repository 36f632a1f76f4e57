//! What the commands that call a running Hooke have in common.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::RequestBuilder;
use reqwest::header::HeaderValue;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::value::excerpt;

pub const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The same request would be refused again.
    #[error("{detail}")]
    Refused { status: u16, detail: String, field: Option<String> },
    #[error("{0:#}")]
    Passing(#[from] anyhow::Error),
}

pub fn client() -> Result<reqwest::Client> {
    let builder = || reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
    // An image without certificates can still reach an http:// URL.
    Ok(builder().build().or_else(|_| builder().tls_certs_only([]).build())?)
}

pub fn bearer(key: &str) -> Result<HeaderValue> {
    let mut bearer = HeaderValue::try_from(format!("Bearer {key}")).context("HOOKE_KEY is not a key")?;
    bearer.set_sensitive(true);
    Ok(bearer)
}

pub async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Failure> {
    #[derive(Deserialize)]
    struct Problem {
        detail: String,
        field: Option<String>,
    }
    // The URL may hold a password.
    let unreachable =
        |error: reqwest::Error| anyhow::Error::new(error.without_url()).context("Hooke cannot be reached");
    let response = request.send().await.map_err(unreachable)?;
    let (status, body) = (response.status(), response.text().await.map_err(unreachable)?);
    if status.is_success() {
        return Ok(serde_json::from_str(&body).context("the answer is not Hooke's")?);
    }
    let Problem { detail, field } = serde_json::from_str(&body)
        .unwrap_or_else(|_| Problem { detail: format!("HTTP {status}: {:?}", excerpt(&body, 200)), field: None });
    match status.as_u16() {
        408 | 429 | 500.. => Err(anyhow::anyhow!(detail).into()),
        status => Err(Failure::Refused { status, detail, field }),
    }
}
