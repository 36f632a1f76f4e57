//! How a call to the database fails.

use std::time::Duration;

use super::schema::SchemaError;

/// How long a request waits for a database that does not answer.
pub const DB_TIMEOUT: Duration = Duration::from_secs(4);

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

/// Tells an error that is about the rows of one statement, and gives its cause, from one that is about the database.
pub(super) fn rejection_cause(error: sqlx::Error) -> Result<String, StoreError> {
    // A bad value, a constraint, a limit of PostgreSQL's, a trigger's exception, and corrupt data.
    const CLASSES: [&str; 5] = ["22", "23", "54", "P0", "XX"];
    match error.as_database_error() {
        Some(refused) if refused.code().is_some_and(|code| CLASSES.iter().any(|class| code.starts_with(class))) => {
            Ok(format!("PostgreSQL says: {}", refused.message()))
        }
        _ => Err(error.into()),
    }
}
