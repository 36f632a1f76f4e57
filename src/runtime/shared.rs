//! What the driver, the handles and the background tasks share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use tokio::sync::{Notify, Semaphore, mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::mailbox::{Mailbox, SchedulerQuery};
use super::meters::Meters;
use super::reads::TicketReader;
use super::relay::Relay;
use super::spans::Spans;
use super::watchers::Watchers;
use crate::catalog::Catalog;
use crate::outbound::{CallbackAddress, HttpClient};
use crate::replica::{Owners, ReplicaSettings};
use crate::store::{Notification, Store};
use crate::value::{AttemptId, Span, Time};

#[derive(Clone, Debug)]
pub struct Config {
    /// Where engines reach this service, for callbacks.
    pub public_url: String,
    pub retention: Option<Span>,
    pub replica: ReplicaSettings,
    /// Without it, no span is made.
    pub spans: Option<Spans>,
}

pub(super) struct Shared {
    pub config: Config,
    pub store: Store,
    pub client: HttpClient,
    pub token_key: hmac::Key,
    pub reader: TicketReader,
    pub watchers: Watchers,
    pub meters: Meters,
    pub mailbox: Mailbox,
    pub queries: mpsc::UnboundedSender<SchedulerQuery>,
    pub notifications: mpsc::Sender<Notification>,
    pub catalog: watch::Sender<Arc<Catalog>>,
    pub owners: watch::Sender<Arc<Owners>>,
    pub relay: Arc<Relay>,
    pub claims_so_far: AtomicU64,
    /// Bounds the bytes of the creations that wait for a round.
    pub creations: Arc<Semaphore>,
    pub webhooks_due: Notify,
    pub schedules_changed: Notify,
    pub has_open_calls: AtomicBool,
    pub connected: AtomicBool,
    /// When the database last answered the driver, in microseconds.
    pub progressed_at: AtomicI64,
    pub stopping: CancellationToken,
    /// Ends the driver without waiting for open calls, and the other tasks.
    pub abort: CancellationToken,
}

impl Shared {
    pub fn now(&self) -> Time {
        self.store.clock.now()
    }

    pub fn callback_address(&self, attempt: AttemptId) -> CallbackAddress {
        let url = format!("{}/v1/attempts/{attempt}", self.config.public_url.trim_end_matches('/'));
        CallbackAddress { url, token: self.token(attempt) }
    }

    /// An attempt's callback token. It is derived, so that it is stored nowhere and any replica can check it.
    pub fn token(&self, attempt: AttemptId) -> String {
        let message = [&attempt.ticket.0.to_be_bytes()[..], &attempt.serial.to_be_bytes()].concat();
        BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.token_key, &message))
    }
}
