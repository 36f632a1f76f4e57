//! Sends one webhook.

use std::time::Duration;

use tokio::time::Instant;

use super::exchange::{Client, Message, describe, remark};
use crate::round::Subscription;
use crate::value::Time;

impl Client {
    /// How long a subscriber has to answer.
    pub const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(8);

    /// Any 2xx accepts the webhook. The error says what happened instead.
    pub async fn call_subscriber(&self, to: &Subscription, id: String, body: Vec<u8>, now: Time) -> Result<(), String> {
        let deadline = Instant::now() + Self::WEBHOOK_TIMEOUT;
        let message = Message { id, at: now, body };
        let sent = self.post(&to.url, std::iter::once(&to.secret), message, std::convert::identity, deadline).await;
        let mut response = sent.map_err(|silence| silence.to_string())?;
        let remark = remark(&mut response, deadline).await;
        if response.status().is_success() { Ok(()) } else { Err(describe(&response, &remark)) }
    }
}
