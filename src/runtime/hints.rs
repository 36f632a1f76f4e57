//! Sends this replica's hints, and takes in those of the others.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::mail::Mail;
use crate::store::{Hint, StoreError};

const WAITING_HINTS: usize = 256;
const RELISTEN_PAUSE: Duration = Duration::from_millis(500);

/// Starts both loops. A hint that does not fit in the channel is dropped.
pub(super) fn spawn(shared: &Arc<Shared>, stop: &CancellationToken) -> mpsc::Sender<Hint> {
    let (sender, hints) = mpsc::channel(WAITING_HINTS);
    tokio::spawn(stop.clone().run_until_cancelled_owned(send(shared.clone(), hints)));
    tokio::spawn(stop.clone().run_until_cancelled_owned(keep_listening(shared.clone())));
    sender
}

async fn send(shared: Arc<Shared>, mut hints: mpsc::Receiver<Hint>) {
    while let Some(mut hint) = hints.recv().await {
        while let Ok(next) = hints.try_recv() {
            hint.leases |= next.leases;
            hint.finished.extend(next.finished);
        }
        if let Err(error) = shared.store.send_hint(hint).await {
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
    let mut listener = shared.store.listen_for_hints().await?;
    loop {
        let hint = listener.next().await?;
        shared.mailbox.send(Mail::Heard(hint)).ok();
    }
}
