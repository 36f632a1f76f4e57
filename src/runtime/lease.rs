//! Renews this replica's lease, apart from the driver, so that no round can make it run out.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::store::{Lease, Store};

const INTERVAL: Duration = Duration::from_secs(1);
/// A renewal that takes longer starts over, in case its connection has silently died.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Goes on until the handle is dropped. The driver notices by itself when the lease is lost.
pub(super) fn keep_renewing(store: Store, lease: Lease) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            sleep(INTERVAL).await;
            if let Ok(Err(error)) = timeout(TIMEOUT, store.renew(lease)).await {
                tracing::debug!(%error, "the lease was not renewed");
            }
        }
    }))
}
