//! The loops that join the pure state machine to the store and the network.
//!
//! One thread, the driver, owns this process's replica and runs its rounds. Requests reach it through a [`Handle`] and
//! engines' replies through the same mailbox; both gather while the previous round commits. Nothing else can hold it
//! up: reads, calls and the lease are the business of other tasks, which share no lock with it that they hold for long.

mod bulk;
mod calendars;
mod calls;
mod claims;
mod driver;
mod error;
mod handle;
mod janitor;
mod mailbox;
mod meters;
mod notifications;
mod permits;
mod pool_requests;
mod reads;
mod relay;
mod schedules;
mod shared;
mod spans;
mod watchers;
mod webhooks;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::time::Duration;

use aws_lc_rs::hmac;
use tokio::sync::{Notify, Semaphore, mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub use self::bulk::{BulkRefusal, MigrationReport, RetryReport};
pub use self::claims::{Claimed, Held};
pub use self::error::RuntimeError;
pub use self::handle::Handle;
pub use self::mailbox::Committed;
pub use self::meters::MAX_LABELS;
pub use self::permits::holding;
pub use self::pool_requests::Call;
pub use self::reads::LiveTicket;
pub use self::shared::Config;
pub use self::spans::{Sampler, Spans};

use self::error::Result;
use self::mailbox::DriverInput;
use self::shared::Shared;
use crate::outbound::HttpClient;
use crate::store::Store;

/// New tickets may wait for a round up to this size, which is about 16,000 small ones or two full batches.
const WAITING_CREATION_BYTES: usize = 40 << 20;
/// Further notifications are dropped, since the other replicas poll anyway.
const WAITING_NOTIFICATIONS: usize = 256;

pub struct Runtime {
    handle: Handle,
    driver: JoinHandle<()>,
}

impl Runtime {
    /// Returns once this replica has joined and has taken its share of the pools.
    pub async fn start(store: Store, config: Config) -> anyhow::Result<Self> {
        let (mailbox, input_receiver) = mpsc::unbounded_channel();
        let (queries, query_receiver) = mpsc::unbounded_channel();
        let (notifications, to_send) = mpsc::channel(WAITING_NOTIFICATIONS);
        let (relay, to_relay) = relay::Relay::new();
        let shared = Arc::new(Shared {
            client: HttpClient::new()?,
            token_key: hmac::Key::new(hmac::HMAC_SHA256, &store.installation_secret().await?),
            reader: reads::TicketReader::new(store.clone()),
            watchers: watchers::Watchers::default(),
            meters: meters::Meters::new(),
            mailbox,
            queries,
            notifications,
            catalog: watch::Sender::default(),
            owners: watch::Sender::default(),
            relay: relay.into(),
            claims_so_far: AtomicU64::new(0),
            creations: Arc::new(Semaphore::new(WAITING_CREATION_BYTES)),
            webhooks_due: Notify::new(),
            schedules_changed: Notify::new(),
            has_open_calls: AtomicBool::new(false),
            connected: AtomicBool::new(false),
            progressed_at: AtomicI64::new(0),
            stopping: CancellationToken::new(),
            abort: CancellationToken::new(),
            store: store.clone(),
            config,
        });
        let abort = || shared.abort.clone();
        tokio::spawn(abort().run_until_cancelled_owned(notifications::send(store.clone(), to_send)));
        tokio::spawn(abort().run_until_cancelled_owned(notifications::keep_listening(shared.clone())));
        let (joined, has_joined) = oneshot::channel();
        let driver = driver::Driver::new(shared.clone(), input_receiver, query_receiver);
        let driver =
            tokio::task::spawn_blocking(move || tokio::runtime::Handle::current().block_on(driver.run(joined)));
        has_joined.await?;
        let (relay, handle) = (|| shared.relay.clone(), Handle(shared.clone()));
        let serve = move |request| {
            let handle = handle.clone();
            async move { handle.serve(request).await }
        };
        let receive = relay().keep_receiving(store.clone(), shared.owners.subscribe(), shared.mailbox.clone(), serve);
        tokio::spawn(abort().run_until_cancelled_owned(receive));
        tokio::spawn(abort().run_until_cancelled_owned(relay().keep_sending(store.clone(), to_relay)));
        tokio::spawn(webhooks::deliver(shared.clone()));
        tokio::spawn(abort().run_until_cancelled_owned(notifications::poll_watched_tickets(shared.clone())));
        tokio::spawn(abort().run_until_cancelled_owned(janitor::run(store, shared.config.retention)));
        tokio::spawn(abort().run_until_cancelled_owned(Handle(shared.clone()).fire_schedules()));
        tokio::spawn(abort().run_until_cancelled_owned(Handle(shared.clone()).apply_calendar_edits()));
        Ok(Self { handle: Handle(shared), driver })
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Completes only if the driver has died, after which the process can do nothing but exit.
    pub async fn failed(&self) {
        self.handle.0.mailbox.closed().await;
    }

    /// Hands over the pools, answers held waits, and lets open calls finish for up to `grace`.
    pub async fn stop(mut self, grace: Duration) {
        const ABORT_GRACE: Duration = Duration::from_secs(2);
        let shared = &self.handle.0;
        shared.stopping.cancel();
        shared.mailbox.send(DriverInput::Stop).ok();
        let connected = shared.connected.load(Ordering::Relaxed);
        let limit = if connected || shared.has_open_calls.load(Ordering::Relaxed) { grace } else { Duration::ZERO };
        if tokio::time::timeout(limit, &mut self.driver).await.is_err() {
            shared.abort.cancel();
            tokio::time::timeout(ABORT_GRACE, self.driver).await.ok();
        }
        shared.abort.cancel();
    }
}
