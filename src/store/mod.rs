//! All SQL.

mod catalog;
mod change;
mod commit;
pub mod deliveries;
mod engines;
mod hints;
mod keys;
mod leases;
mod news;
pub mod private;
pub mod retention;
mod search;
mod session;
mod subscriptions;
mod tickets;
mod upkeep;
mod workflows;

pub use change::CatalogChange;
pub use engines::{EngineRow, EngineSettings};
pub use hints::{Hint, HintListener};
pub use keys::{KeyRow, Role};
pub use leases::{PoolLease, Roll};
pub use news::{News, Since};
pub use search::{Found, Search};
pub use session::Session;
pub use subscriptions::SubscriptionRow;
pub use tickets::Loaded;
pub use workflows::{NewVersion, VersionRow, WorkflowRow};

use std::sync::Arc;
use std::time::Duration;

use sqlx::PgPool;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};

/// Short enough that a write is refused within five seconds while the database is away.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct Store {
    pool: PgPool,
    /// For statements that only look up keys.
    keyed: PgPool,
    versions: Arc<catalog::VersionCache>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database is unavailable: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the schema cannot be migrated: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("a stored value cannot be read: {0}")]
    Unreadable(String),
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl Store {
    /// Connects, and brings the schema up to date.
    pub async fn open(options: PgConnectOptions) -> Result<Self, StoreError> {
        let pool = PgPoolOptions::new()
            .max_connections(8)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .connect_with(options.clone())
            .await?;
        sqlx::migrate!().run(&pool).await?;
        Ok(Self { pool, keyed: session::keyed_pool(options), versions: catalog::version_cache().into() })
    }
}
