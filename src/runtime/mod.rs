//! The loops that join the pure core to the store and the network.
//!
//! One task, the driver, runs every round of this replica. Requests reach it through a [`Handle`] and
//! engines' replies through the same mailbox; both gather while the previous round commits.
//!
//! When the database fails, the driver refuses those who wait, keeps the replies in hand, reconnects,
//! and rebuilds its memory from the store. An attempt that is on record there but that no replica has
//! in flight is sent again.

mod bulk;
mod calls;
mod clock;
mod driver;
mod handle;
mod hints;
mod janitor;
mod leases;
mod meters;
mod news;
mod permits;
mod spans;
mod watchers;
mod webhooks;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub use self::bulk::{BulkRefusal, MigrationReport, RetryReport};
pub use self::handle::{Created, Error, Handle};
pub use self::meters::MOST_LABELS;
pub use self::permits::holding;
pub use self::spans::{Sampler, Spans};

use self::calls::Calls;
use self::clock::Clock;
use self::driver::{Driver, Mail, Waiter};
use self::meters::Meters;
use self::watchers::Watchers;
use crate::outbound::Client;
use crate::round::{Catalog, Core};
use crate::store::Store;
use crate::value::{ReplicaId, Span};

const TICKET_CACHE_BYTES: usize = 32 << 20;
/// New tickets may wait for a round up to this weight, which is about 16,000 small ones or two full batches.
const WAITING_CREATION_BYTES: usize = 40 << 20;

#[derive(Clone, Debug)]
pub struct Config {
    /// Where engines reach this service, for callbacks.
    pub public_url: String,
    pub retention: Option<Span>,
    /// Whether it is certain that no other replica runs, so that no lease of a dead one needs to run out.
    pub sole_replica: bool,
    /// New tickets are refused while this many tasks are queued in this replica's pools.
    pub max_backlog: usize,
    /// Without it, no span is made.
    pub spans: Option<Spans>,
}

/// What the driver and the handles share.
struct Shared {
    config: Config,
    store: Store,
    /// Locked only between awaits. Handles use it just to ask the scheduler.
    core: Mutex<Core<Waiter>>,
    clock: Clock,
    calls: Calls,
    watchers: Watchers,
    meters: Meters,
    mailbox: mpsc::UnboundedSender<Mail>,
    catalog: watch::Sender<Arc<Catalog>>,
    creations: Arc<Semaphore>,
    webhooks_due: Arc<Notify>,
    backlog: AtomicUsize,
    connected: AtomicBool,
    /// When the driver last heard from the database, in microseconds.
    progressed_at: AtomicI64,
    stopping: CancellationToken,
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
        let (mailbox, mail) = mpsc::unbounded_channel();
        let (client, abort) = (Client::new()?, CancellationToken::new());
        let shared = Arc::new(Shared {
            core: Mutex::new(Core::new(ReplicaId::default(), TICKET_CACHE_BYTES, fastrand::u64(..))),
            clock: Clock::default(),
            calls: Calls::new(client.clone(), &store.installation_secret().await?, &config.public_url),
            watchers: Watchers::default(),
            meters: Meters::new(),
            mailbox,
            catalog: watch::Sender::default(),
            creations: Arc::new(Semaphore::new(WAITING_CREATION_BYTES)),
            webhooks_due: Arc::default(),
            backlog: AtomicUsize::new(0),
            connected: AtomicBool::new(false),
            progressed_at: AtomicI64::new(0),
            stopping: CancellationToken::new(),
            store: store.clone(),
            config,
        });
        let (joined, has_joined) = oneshot::channel();
        let driver = Driver::new(shared.clone(), mail, hints::spawn(&shared, &abort));
        let driver = tokio::spawn(driver.run(joined, abort.clone()));
        has_joined.await?;
        let (catalog, due) = (shared.catalog.subscribe(), shared.webhooks_due.clone());
        tokio::spawn(webhooks::deliver(store.clone(), client, catalog, due, abort.clone()));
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
        const FAREWELL: Duration = Duration::from_secs(2);
        let shared = &self.handle.0;
        shared.stopping.cancel();
        shared.mailbox.send(Mail::Stop).ok();
        let connected = shared.connected.load(Ordering::Relaxed);
        let patience = if connected || shared.calls.any_in_flight() { grace } else { Duration::ZERO };
        if tokio::time::timeout(patience, &mut self.driver).await.is_err() {
            self.abort.cancel();
            tokio::time::timeout(FAREWELL, self.driver).await.ok();
        }
        self.abort.cancel();
    }
}
