//! Delivers webhooks, at least once.
//!
//! The `deliveries` table is the source of truth. A row is *due*, then *claimed* (its due time is
//! pushed past the call's timeout), and then removed or made due later. No lock or transaction
//! lasts through a call, so after a crash the row simply falls due again, for any replica.
//! Each subscriber has a window of its own, so a slow one holds up only itself.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::Shared;
use crate::catalog::Subscription;
use crate::outbound::{Declined, HttpClient};
use crate::store::StoreError;
use crate::store::deliveries::{Capacity, Delivery, DeliveryOutcome};
use crate::value::{Name, Span, Time};

const WINDOW_DELIVERIES: usize = 128;
const WINDOW_BYTES: usize = 4 << 20;
const LEASE: Duration = HttpClient::WEBHOOK_TIMEOUT.saturating_add(Duration::from_secs(4));
const FIRST_BACKOFF: Span = Span::from_secs(2);
const MAX_BACKOFF: Span = Span::from_secs(3600);
const GIVE_UP_AFTER: Span = Span::from_secs(5 * 86_400);
/// Finds retries, and what a dead replica left.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Lets events and answers gather, so that a statement handles many.
const BATCH_DELAY: Duration = Duration::from_millis(10);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

pub(super) async fn deliver(shared: Arc<Shared>) {
    let mut catalog = shared.catalog.subscribe();
    let mut sender = WebhookSender {
        shared: &shared,
        windows: HashMap::new(),
        calls: JoinSet::new(),
        outcomes: vec![],
        last_errors: BTreeMap::new(),
    };
    let work = async {
        loop {
            let current = Arc::clone(&catalog.borrow_and_update());
            let turn = timeout(LEASE, sender.turn(&current.subscriptions)).await;
            if let Err(error) = turn.unwrap_or_else(|_| Err(StoreError::timed_out())) {
                tracing::debug!(%error, "webhooks wait for the database");
                sleep(POLL_INTERVAL).await;
                continue;
            }
            sleep(BATCH_DELAY).await;
            tokio::select! {
                Some(Ok(call)) = sender.calls.join_next() => sender.ended(call),
                Ok(()) = catalog.changed() => {}
                () = shared.webhooks_due.notified() => {}
                () = sleep(POLL_INTERVAL), if !current.subscriptions.is_empty() => {}
            }
        }
    };
    shared.abort.run_until_cancelled(work).await;
    let _ = timeout(SHUTDOWN_GRACE, sender.finish()).await;
}

struct WebhookSender<'a> {
    shared: &'a Shared,
    windows: HashMap<Name, Window>,
    calls: JoinSet<EndedCall>,
    /// Not yet stored. Nothing more is claimed until they are.
    outcomes: Vec<DeliveryOutcome>,
    /// How the latest of those ended, by subscription.
    last_errors: BTreeMap<Name, Option<String>>,
}

/// What is on its way to one subscriber.
#[derive(Default)]
struct Window {
    deliveries: usize,
    bytes: usize,
    failures_in_a_row: usize,
    /// Nothing is sent to this URL until then. A subscription that has moved starts afresh.
    pause: Option<(Url, Instant)>,
}

struct EndedCall {
    to: Subscription,
    bytes: usize,
    failure: Option<Declined>,
    outcome: DeliveryOutcome,
}

impl WebhookSender<'_> {
    async fn turn(&mut self, subscriptions: &[Subscription]) -> Result<(), StoreError> {
        self.settle().await?;
        let by_name: HashMap<&str, _> = subscriptions.iter().map(|to| (&*to.name, to)).collect();
        self.windows.retain(|name, window| window.deliveries > 0 || by_name.contains_key(&**name));
        let capacities = subscriptions.iter().map(|to| self.windows.entry(to.name.clone()).or_default().capacity(to));
        let capacities: Vec<_> = capacities.flatten().collect();
        if capacities.is_empty() {
            return Ok(());
        }
        for delivery in self.shared.store.claim_deliveries(&capacities, LEASE.into()).await? {
            let to = *by_name.get(delivery.subscription.as_str()).expect("only these subscriptions were claimed for");
            let window = self.windows.entry(to.name.clone()).or_default();
            window.deliveries += 1;
            window.bytes += delivery.body.len();
            self.calls.spawn(send(self.shared.client.clone(), to.clone(), delivery));
        }
        Ok(())
    }

    fn ended(&mut self, call: EndedCall) {
        self.outcomes.push(call.outcome);
        self.last_errors.insert(call.to.name.clone(), call.failure.as_ref().map(|failure| failure.cause.clone()));
        let window = self.windows.get_mut(&call.to.name).expect("a window is kept while it has deliveries");
        window.deliveries -= 1;
        window.bytes -= call.bytes;
        let Some(Declined { cause, retry_after }) = call.failure else { return window.failures_in_a_row = 0 };
        window.failures_in_a_row += 1;
        // A subscriber that is down is offered one window a second, however long its backlog.
        let is_down = window.failures_in_a_row >= WINDOW_DELIVERIES;
        if let Some(pause) = retry_after.map(Span::to_std).max(is_down.then_some(POLL_INTERVAL)) {
            let until = window.paused_until(&call.to.url).into_iter().fold(Instant::now() + pause, Instant::max);
            window.pause = Some((call.to.url, until));
        }
        if window.failures_in_a_row.is_power_of_two() {
            let (subscription, in_a_row) = (&*call.to.name, window.failures_in_a_row);
            tracing::warn!(subscription, in_a_row, cause, "a webhook was not accepted");
        }
    }

    async fn settle(&mut self) -> Result<(), StoreError> {
        while let Some(Ok(call)) = self.calls.try_join_next() {
            self.ended(call);
        }
        if !self.outcomes.is_empty() {
            self.shared.store.settle_deliveries(&self.outcomes).await?;
            self.outcomes.clear();
            self.shared.store.record_last_errors(&std::mem::take(&mut self.last_errors)).await?;
        }
        Ok(())
    }

    /// Whatever is cut short here is sent again when its claim runs out.
    async fn finish(&mut self) -> Result<(), StoreError> {
        self.settle().await?;
        while let Some(Ok(call)) = self.calls.join_next().await {
            self.ended(call);
            self.settle().await?;
        }
        Ok(())
    }
}

impl Window {
    fn paused_until(&self, url: &Url) -> Option<Instant> {
        self.pause.as_ref().filter(|(paused, _)| paused == url).map(|&(_, until)| until)
    }

    fn capacity<'a>(&self, to: &'a Subscription) -> Option<Capacity<'a>> {
        let is_paused = self.paused_until(&to.url).is_some_and(|until| Instant::now() < until);
        let (deliveries, bytes) = (WINDOW_DELIVERIES - self.deliveries, WINDOW_BYTES.saturating_sub(self.bytes));
        (!is_paused && deliveries > 0 && bytes > 0).then_some(Capacity { subscription: &to.name, deliveries, bytes })
    }
}

async fn send(client: HttpClient, to: Subscription, delivery: Delivery) -> EndedCall {
    let Delivery { id, webhook_id, attempts, created_at, claimed_at, body, .. } = delivery;
    let [created_at, claimed_at] = [created_at, claimed_at].map(Time::from_micros);
    let (bytes, began) = (body.len(), Instant::now());
    let failure = client.call_subscriber(&to, webhook_id, body.into_bytes(), claimed_at).await.err();
    let retry_in = failure.as_ref().and_then(|Declined { cause, retry_after }| {
        let backoff = backoff(attempts, claimed_at - created_at);
        if backoff.is_none() {
            tracing::error!(subscription = &*to.name, attempts, cause, "gave up on a webhook");
        }
        // Counted from the call's start, so that the first retry is prompt after a timeout too.
        let wait = backoff?.times(1.0 - fastrand::f64() / 4.0) - began.elapsed().into();
        Some(retry_after.map_or(wait, |asked| wait.max(asked)))
    });
    EndedCall { to, bytes, failure, outcome: DeliveryOutcome { id, retry_in } }
}

/// The wait after this many attempts, or none if it is time to give up.
fn backoff(attempts: i32, age: Span) -> Option<Span> {
    let backoff = FIRST_BACKOFF.times(2_f64.powi(attempts - 1));
    // A webhook that grew old while Hooke was down still gets its quick retries.
    (age < GIVE_UP_AFTER || backoff < MAX_BACKOFF).then(|| backoff.min(MAX_BACKOFF))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_slow_down_to_hourly_and_end_after_days() {
        let waits = [1, 2, 3, 12, 100_000].map(|attempts| backoff(attempts, Span::ZERO));
        assert_eq!(waits, [2, 4, 8, 3600, 3600].map(|seconds| Some(Span::from_secs(seconds))));
        assert_eq!(backoff(130, GIVE_UP_AFTER), None);
        assert_eq!(backoff(1, GIVE_UP_AFTER), Some(FIRST_BACKOFF));
    }
}
