//! The [`Store`] and its connection pools. The other files add its queries, by subject.

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, PgPool};

use super::versions::Versions;
use super::{Clock, Result, StoreError, schema};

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

/// A plan made while a table is tiny would go on scanning it after it has grown, so only key lookups are allowed.
const KEYED_SETTINGS: &str = "
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0; SET work_mem = '32MB'";

#[derive(Clone, Debug)]
pub struct Store {
    pub(super) pool: PgPool,
    /// For statements that only look up keys.
    pub(super) keyed: PgPool,
    /// The same for the driver alone: to renew its lease and to load versions, however busy the others are.
    pub(super) driver: PgPool,
    pub(super) versions: Arc<Versions>,
    /// Reports take turns, so that together they use one connection and one core of the database.
    pub(super) report_turn: Arc<tokio::sync::Mutex<()>>,
    pub clock: Arc<Clock>,
}

impl Store {
    /// Connects, and brings the schema up to date.
    pub async fn open(options: PgConnectOptions) -> Result<Self> {
        // Not through a pool, which would report only that it timed out.
        let connecting = tokio::time::timeout(FIRST_CONNECT_TIMEOUT, options.connect());
        schema::prepare(connecting.await.map_err(|_| StoreError::timed_out())??).await?;
        Ok(Self {
            pool: pool(options.clone(), 7, ""),
            keyed: pool(options.clone(), 5, KEYED_SETTINGS),
            driver: pool(options, 2, KEYED_SETTINGS),
            versions: Versions::new().into(),
            report_turn: Arc::default(),
            clock: Arc::default(),
        })
    }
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
