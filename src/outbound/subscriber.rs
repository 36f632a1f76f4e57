//! Sends one webhook.

use std::time::Duration;

use reqwest::Method;
use tokio::time::Instant;

use super::client::{HttpClient, Recipient, SignedBody, describe, read_excerpt, retry_after};
use crate::catalog::Subscription;
use crate::value::{Span, Time};

/// What happened to a webhook that was not accepted.
#[derive(Debug)]
pub struct Declined {
    pub cause: String,
    pub retry_after: Option<Span>,
}

impl HttpClient {
    /// How long a subscriber has to answer.
    pub const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(8);

    /// Any 2xx accepts the webhook.
    pub async fn call_subscriber(
        &self,
        to: &Subscription,
        id: String,
        body: Vec<u8>,
        now: Time,
    ) -> Result<(), Declined> {
        let deadline = Instant::now() + Self::WEBHOOK_TIMEOUT;
        let message = SignedBody { id, at: now, body: body.into() };
        let (recipient, secrets) = (Recipient { url: &to.url, headers: &[] }, std::iter::once(&to.secret));
        let sent = self.send(Method::POST, recipient, secrets, message, std::convert::identity, deadline).await;
        let mut response = sent.map_err(|error| Declined { cause: error.to_string(), retry_after: None })?;
        let excerpt = read_excerpt(&mut response, deadline).await;
        if response.status().is_success() {
            return Ok(());
        }
        Err(Declined { cause: describe(recipient, &response, &excerpt), retry_after: retry_after(&response, now) })
    }
}
