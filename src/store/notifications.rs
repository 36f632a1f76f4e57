//! Replicas wake each other by NOTIFY. That only saves time: polling finds whatever a lost notification said.

use serde::{Deserialize, Serialize};
use sqlx::postgres::PgListener;

use super::{Result, Store};
use crate::value::{Json, ReplicaId, TicketId};

const CHANNEL: &str = "hooke";
/// A payload has to stay under 8,000 bytes.
const TICKETS_PER_PAYLOAD: usize = 400;

/// A notification makes the other replicas poll, even an empty one, unless it only tells of relayed rows.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Notification {
    pub from: ReplicaId,
    /// A replica has come or is going, or a pool is free.
    pub leases: bool,
    pub finished: Vec<TicketId>,
    /// The replicas for which the table `relay` has new rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub relayed_to: Vec<ReplicaId>,
}

impl Store {
    /// Apart from any round, because NOTIFY makes the commits that hold it wait for each other.
    pub async fn send_notification(&self, mut notification: Notification) -> Result<()> {
        loop {
            let rest = notification.finished.split_off(notification.finished.len().min(TICKETS_PER_PAYLOAD));
            let notify =
                sqlx::query("SELECT pg_notify($1, $2)").bind(CHANNEL).bind(Json::of(&notification).text().to_owned());
            notify.execute(&self.keyed).await?;
            if rest.is_empty() {
                return Ok(());
            }
            notification.finished = rest;
        }
    }

    /// Hands each notification to `receive`, until the connection fails.
    pub async fn listen(&self, receive: impl Fn(Notification)) -> Result<std::convert::Infallible> {
        let mut listener = PgListener::connect_with(&self.keyed).await?;
        listener.listen(CHANNEL).await?;
        loop {
            // Another release, or another program on this channel, may send what cannot be read.
            receive(serde_json::from_str(listener.recv().await?.payload()).unwrap_or_default());
        }
    }
}
