//! All SQL.
//!
//! Statements name the columns that they return: a prepared `SELECT *` fails once a later release adds a column.

mod catalog;
mod change;
mod clock;
mod commit;
pub mod deliveries;
mod engines;
mod error;
mod keys;
mod leases;
mod notifications;
mod poll;
pub mod private;
pub mod retention;
mod rows;
mod schema;
mod search;
mod session;
mod stats;
mod status_key;
mod subscriptions;
mod tickets;
mod upkeep;
pub mod url;
mod versions;
mod workflows;

pub use change::CatalogChange;
pub use clock::Clock;
pub use engines::{EngineRow, EngineSettings};
pub use error::{DB_TIMEOUT, StoreError, with_db_timeout};
pub use keys::{KeyRow, Role};
pub use notifications::{Notification, NotificationListener};
pub use schema::SchemaError;
pub use search::{ResultPage, TicketSearch};
pub use session::{Lease, Session};
pub use stats::{Count, Recent, Stats};
pub use status_key::StatusKey;
pub use subscriptions::SubscriptionRow;
pub use tickets::Fetched;
pub use workflows::{NewVersion, VersionRow, WorkflowRow};

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, PgPool};

use crate::value::Name;
use error::rejection_cause;

/// Short enough that a write is refused within five seconds while the database is away.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Whatever the server's defaults, a commit waits for the disk. And no connection is kept to a
/// standby, where the database's address may lead for a moment during a failover. Payloads are
/// compressed with lz4 where the server has it, since its own method takes longer than all else together.
const SETTINGS: &str = "
    DO $$ BEGIN IF pg_is_in_recovery() THEN RAISE 'the server is a standby'; END IF; END $$;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SELECT set_config(name, 'lz4', false) FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals);
    SET search_path = hooke; SET default_transaction_isolation = 'read committed'; SET jit = off;";

#[derive(Clone, Debug)]
pub struct Store {
    pool: PgPool,
    /// For statements that only look up keys.
    keyed: PgPool,
    /// The same for the driver alone: to renew its lease and to load versions, however busy the others are.
    driver: PgPool,
    versions: Arc<versions::Versions>,
    pub clock: Arc<Clock>,
}

impl Store {
    /// Connects, and brings the schema up to date.
    pub async fn open(options: PgConnectOptions) -> Result<Self, StoreError> {
        // Not through a pool, which would report only that it timed out.
        let connecting = tokio::time::timeout(FIRST_CONNECT_TIMEOUT, options.connect());
        schema::prepare(connecting.await.map_err(|_| StoreError::timed_out())??).await?;
        Ok(Self {
            pool: pool(options.clone(), 7, ""),
            keyed: pool(options.clone(), 5, session::KEYED_SETTINGS),
            driver: pool(options, 2, session::KEYED_SETTINGS),
            versions: versions::Versions::new().into(),
            clock: Arc::default(),
        })
    }
}

fn texts(names: &[Name]) -> Vec<&str> {
    names.iter().map(|name| &**name).collect()
}

fn pool(options: PgConnectOptions, connections: u32, settings: &'static str) -> PgPool {
    PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .after_connect(move |connection, _| {
            Box::pin(async move { connection.execute(AssertSqlSafe([SETTINGS, settings].concat())).await.map(drop) })
        })
        .connect_lazy_with(options)
}
