//! The loops that join the pure core to the store and the network.
//!
//! One thread, the driver, owns this process's replica and runs its rounds. Requests reach it through a [`Handle`] and
//! engines' replies through the same mailbox; both gather while the previous round commits. Nothing else can hold it
//! up: reads, calls and the lease are the business of other tasks, which share no lock with it that they hold for long.

mod bulk;
mod calls;
mod driver;
mod handle;
mod janitor;
mod lease;
mod mail;
mod meters;
mod notifications;
mod permits;
mod reads;
mod spans;
mod watchers;
mod webhooks;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use tokio::sync::{Notify, Semaphore, mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub use self::bulk::{BulkRefusal, MigrationReport, RetryReport};
pub use self::handle::{Handle, RuntimeError};
pub use self::mail::Committed;
pub use self::meters::MAX_LABELS;
pub use self::permits::holding;
pub use self::reads::LiveTicket;
pub use self::spans::{Sampler, Spans};

use self::calls::Dispatcher;
use self::driver::Driver;
use self::mail::{DriverInput, Inbox, SchedulerQuery};
use self::meters::Meters;
use self::reads::Reads;
use self::watchers::Watchers;
use crate::catalog::Catalog;
use crate::outbound::HttpClient;
use crate::replica::ReplicaSettings;
use crate::store::Store;
use crate::value::{Span, Time};

/// New tickets may wait for a round up to this weight, which is about 16,000 small ones or two full batches.
const WAITING_CREATION_BYTES: usize = 40 << 20;

#[derive(Clone, Debug)]
pub struct Config {
    /// Where engines reach this service, for callbacks.
    pub public_url: String,
    pub retention: Option<Span>,
    pub replica: ReplicaSettings,
    /// Without it, no span is made.
    pub spans: Option<Spans>,
}

/// What the driver and the handles share.
struct Shared {
    config: Config,
    store: Store,
    reads: Reads,
    calls: Dispatcher,
    watchers: Watchers,
    meters: Meters,
    mailbox: mpsc::UnboundedSender<DriverInput>,
    queries: mpsc::UnboundedSender<SchedulerQuery>,
    catalog: watch::Sender<Arc<Catalog>>,
    creations: Arc<Semaphore>,
    webhooks_due: Arc<Notify>,
    has_open_calls: AtomicBool,
    connected: AtomicBool,
    /// When the driver last heard from the database, in microseconds.
    progressed_at: AtomicI64,
    stopping: CancellationToken,
}

impl Shared {
    fn now(&self) -> Time {
        self.store.clock.now()
    }
}

pub struct Runtime {
    handle: Handle,
    driver: JoinHandle<()>,
    /// Ends the driver without waiting for open calls, and the other loops.
    abort: CancellationToken,
}

impl Runtime {
    /// Returns once this replica has joined and has taken its share of the pools.
    pub async fn start(store: Store, config: Config) -> anyhow::Result<Self> {
        let ((mailbox, mail), (ask, queries)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (client, abort) = (HttpClient::new()?, CancellationToken::new());
        let shared = Arc::new(Shared {
            reads: Reads::new(),
            calls: Dispatcher::new(client.clone(), &store.installation_secret().await?, &config.public_url),
            watchers: Watchers::default(),
            meters: Meters::new(),
            mailbox,
            queries: ask,
            catalog: watch::Sender::default(),
            creations: Arc::new(Semaphore::new(WAITING_CREATION_BYTES)),
            webhooks_due: Arc::default(),
            has_open_calls: AtomicBool::new(false),
            connected: AtomicBool::new(false),
            progressed_at: AtomicI64::new(0),
            stopping: CancellationToken::new(),
            store: store.clone(),
            config,
        });
        let (joined, has_joined) = oneshot::channel();
        let driver = Driver::new(shared.clone(), Inbox { mail, queries }, notifications::spawn(&shared, &abort));
        let (threads, until) = (tokio::runtime::Handle::current(), abort.clone());
        let driver = tokio::task::spawn_blocking(move || threads.block_on(driver.run(joined, until)));
        has_joined.await?;
        let (catalog, due) = (shared.catalog.subscribe(), shared.webhooks_due.clone());
        tokio::spawn(webhooks::deliver(store.clone(), client, catalog, due, abort.clone()));
        tokio::spawn(abort.clone().run_until_cancelled_owned(watchers::keep_checking(shared.clone())));
        tokio::spawn(janitor::run(store, shared.config.retention, abort.clone()));
        Ok(Self { handle: Handle(shared), driver, abort })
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
            self.abort.cancel();
            tokio::time::timeout(ABORT_GRACE, self.driver).await.ok();
        }
        self.abort.cancel();
    }
}
