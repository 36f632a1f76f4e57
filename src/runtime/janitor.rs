//! Background jobs. Every replica does them all: each is safe to repeat, and to do twice at once.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use crate::store::{Store, StoreError};
use crate::value::Span;

/// A job pauses this many times as long as it worked, so a costly one cannot crowd out tickets.
const PAUSE_FACTOR: u32 = 20;
const MAX_PAUSE: Duration = Duration::from_secs(300);
/// A job that takes longer starts over, in case its connection has silently died.
const JOB_TIMEOUT: Duration = Duration::from_secs(600);

pub async fn run(store: Store, retention: Option<Span>) {
    let engines =
        repeat("removing drained engines", Duration::from_millis(500), || timed(store.remove_drained_engines()));
    let tables = repeat("vacuuming", Duration::from_secs(2), || timed(store.maintain_tables()));
    let webhooks = repeat("dropping unsubscribed webhooks", Duration::from_secs(5), || async {
        while store.drop_unsubscribed_deliveries().await? {}
        Ok(Duration::ZERO)
    });
    let tails = repeat("dropping sent webhooks", Duration::from_secs(5), || timed(store.drop_unused_webhook_tails()));
    let messages = repeat("parking messages", Duration::from_secs(2), || timed(store.park_messages()));
    let tickets = async {
        let Some(retention) = retention else { return };
        // Only the time spent on tickets that had to stay earns a pause, so removal keeps up with any load.
        repeat("retention", Duration::from_secs(1), || store.remove_expired_tickets(retention)).await;
    };
    tokio::join!(engines, tables, webhooks, tails, messages, tickets);
}

/// `job` returns the time that it worked, which sets the pause before its next run.
async fn repeat<F: Future<Output = Result<Duration, StoreError>>>(name: &str, interval: Duration, job: impl Fn() -> F) {
    let mut failing = false;
    loop {
        let worked = timeout(JOB_TIMEOUT, job()).await.unwrap_or_else(|_| Err(StoreError::timed_out()));
        if let (Err(error), false) = (&worked, failing) {
            tracing::warn!(%error, "{name} failed, and will be tried again");
        }
        failing = worked.is_err();
        sleep((worked.unwrap_or_default() * PAUSE_FACTOR).clamp(interval, MAX_PAUSE)).await;
    }
}

async fn timed(job: impl Future<Output = Result<(), StoreError>>) -> Result<Duration, StoreError> {
    let began = Instant::now();
    job.await.map(|()| began.elapsed())
}
