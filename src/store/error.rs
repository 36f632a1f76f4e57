//! How a call to the database fails.

use std::time::Duration;

use sqlx::migrate::MigrateError;

/// How long a request waits for a database that does not answer.
pub const DB_TIMEOUT: Duration = Duration::from_secs(4);

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Each message holds its cause, so none has a `source` that would be printed again.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database is unavailable: {0}")]
    Database(sqlx::Error),
    /// See [`with_db_timeout`].
    #[error("the database is unavailable")]
    Timeout,
    #[error(transparent)]
    Schema(#[from] SchemaError),
}

/// Why Hooke will not start on a database.
#[derive(Debug, thiserror::Error)]
pub enum SchemaError {
    #[error(
        "the database's encoding is {0}, which cannot hold all text; \
         Hooke needs one made with CREATE DATABASE … ENCODING 'UTF8' TEMPLATE template0"
    )]
    Encoding(String),
    #[error(
        "the schema \"hooke\" cannot be created ({0}); have an administrator run CREATE SCHEMA hooke AUTHORIZATION …"
    )]
    NoSchema(sqlx::Error),
    #[error("the schema cannot be migrated: {0}")]
    Migration(MigrateError),
    #[error("the database's schema (version {0}) is newer than this Hooke; run the release that migrated it")]
    NewerSchema(i64),
    #[error("the database holds format {0}, which is newer than this Hooke's {1}; run the release that wrote it")]
    NewerFormat(i32, i32),
    #[error("replicas of Hooke 0.1 are running on this database; stop them all before this upgrade")]
    OldReplicas,
    #[error(
        "the schemas {0} and hooke each hold an installation of Hooke, and a database can have only one; \
         move one to another database, or drop it"
    )]
    TwoInstallations(String),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl StoreError {
    /// For a connection that has gone silent, as when its server vanished without closing it.
    pub fn timed_out() -> Self {
        Self::Database(sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()))
    }
}

/// Gives up on `work` after [`DB_TIMEOUT`]. A write that is given up on may still be committed.
pub async fn with_db_timeout<T, E: From<StoreError>>(work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    tokio::time::timeout(DB_TIMEOUT, work).await.map_err(|_| StoreError::Timeout)?
}

/// The cause of an error for which the statement's own rows are to blame. Any other error is passed on.
pub(super) fn rejection_cause(error: sqlx::Error) -> Result<String> {
    // A bad value, a constraint, a limit of PostgreSQL's, a trigger's exception, and corrupt data.
    const CLASSES: [&str; 5] = ["22", "23", "54", "P0", "XX"];
    match error.as_database_error() {
        Some(refused) if refused.code().is_some_and(|code| CLASSES.iter().any(|class| code.starts_with(class))) => {
            Ok(format!("PostgreSQL says: {}", refused.message()))
        }
        _ => Err(error.into()),
    }
}
