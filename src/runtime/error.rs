//! How a request to the runtime fails.

use crate::store::StoreError;
use crate::ticket::Refusal;
use crate::value::TicketId;

pub type Result<T, E = RuntimeError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum RuntimeError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A write that fails with this may or may not have been committed.
    #[error("the database is unavailable")]
    Unavailable,
    #[error("too many tickets are waiting")]
    Overloaded,
    /// A write that fails with this has been committed.
    #[error("large tickets are being read by too many at once, or this one is changing fast")]
    Busy,
    #[error("a stored output of ticket {0} is missing or damaged")]
    DamagedOutput(TicketId),
    /// Work on a blocking thread has panicked.
    #[error(transparent)]
    Failed(#[from] tokio::task::JoinError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl RuntimeError {
    /// For a single request that was handled as a batch of one.
    pub(super) fn without_batch_index(self) -> Self {
        match self {
            Self::Refused(Refusal::InBatch { refusal, .. }) => Self::Refused(*refusal),
            other => other,
        }
    }
}
