//! Sends this replica's notifications, and takes in those of the others.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use super::Shared;
use super::mailbox::DriverInput;
use crate::store::{Notification, Store, with_db_timeout};

const RELISTEN_PAUSE: Duration = Duration::from_millis(500);

/// Merges the notifications that have gathered into one.
pub(super) async fn send(store: Store, mut notifications: mpsc::Receiver<Notification>) {
    while let Some(mut notification) = notifications.recv().await {
        while let Ok(next) = notifications.try_recv() {
            notification.leases |= next.leases;
            notification.finished.extend(next.finished);
        }
        if let Err(error) = store.send_notification(notification).await {
            tracing::debug!(%error, "a notification was not sent");
        }
    }
}

pub(super) async fn keep_listening(shared: Arc<Shared>) {
    let forward = |notification: Notification| {
        if notification.relayed_to.is_empty() {
            shared.mailbox.send(DriverInput::Notification(notification)).ok();
        } else if shared.owners.borrow().own.is_some_and(|own| notification.relayed_to.contains(&own)) {
            shared.relay.has_rows.notify_one();
        }
    };
    loop {
        let Err(error) = shared.store.listen(forward).await;
        tracing::debug!(%error, "notifications cannot be received");
        tokio::time::sleep(RELISTEN_PAUSE).await;
    }
}

/// Notifications can be lost, and so can the answer to a commit that finished a ticket.
pub(super) async fn poll_watched_tickets(shared: Arc<Shared>) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let watched = shared.watchers.prune();
        if !watched.is_empty()
            && let Ok(finished) = with_db_timeout(shared.store.finished_among(&watched)).await
        {
            shared.watchers.finished_elsewhere(&finished);
        }
    }
}
