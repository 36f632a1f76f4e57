//! Sends this replica's hints, and takes in those of the others.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::mail::DriverInput;
use crate::store::{Notification, StoreError};

const WAITING_NOTIFICATIONS: usize = 256;
const RELISTEN_PAUSE: Duration = Duration::from_millis(500);

/// Starts both loops. A hint that does not fit in the channel is dropped.
pub(super) fn spawn(shared: &Arc<Shared>, stop: &CancellationToken) -> mpsc::Sender<Notification> {
    let (sender, notifications) = mpsc::channel(WAITING_NOTIFICATIONS);
    tokio::spawn(stop.clone().run_until_cancelled_owned(send(shared.clone(), notifications)));
    tokio::spawn(stop.clone().run_until_cancelled_owned(keep_listening(shared.clone())));
    sender
}

async fn send(shared: Arc<Shared>, mut notifications: mpsc::Receiver<Notification>) {
    while let Some(mut notification) = notifications.recv().await {
        while let Ok(next) = notifications.try_recv() {
            notification.leases |= next.leases;
            notification.finished.extend(next.finished);
        }
        if let Err(error) = shared.store.send_notification(notification).await {
            tracing::debug!(%error, "a hint was not sent");
        }
    }
}

async fn keep_listening(shared: Arc<Shared>) {
    loop {
        let Err(error) = listen(&shared).await;
        tracing::debug!(%error, "hints cannot be heard");
        tokio::time::sleep(RELISTEN_PAUSE).await;
    }
}

async fn listen(shared: &Shared) -> Result<std::convert::Infallible, StoreError> {
    let mut listener = shared.store.listen_for_notifications().await?;
    loop {
        let notification = listener.next().await?;
        shared.mailbox.send(DriverInput::Notification(notification)).ok();
    }
}
