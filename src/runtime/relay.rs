//! Passes requests to other replicas, and their answers back, through the database: replicas share nothing else.
//!
//! A row is written, NOTIFY wakes its recipient, and taking the row deletes it. So each is read at most once. One that
//! is lost costs its request a timeout or an early failure, and is never sent again from here. A request that its
//! recipient has not lived to read is answered in its place, so that it can go to the pool's next owner.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::mailbox::{Delivery, Mailbox};
use super::pool_requests::{PoolAnswer, PoolRequest};
use super::{Result, RuntimeError};
use crate::replica::Owners;
use crate::store::{Notification, Store, with_db_timeout};
use crate::value::{Json, ReplicaId};

/// Finds what a lost notification told of, and what was left for a replica that has died.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The rows of one statement. The one that crosses the line is still taken.
const BATCH_BYTES: usize = 4 << 20;
/// How long a stopping replica waits for its last answers to be written, and how often it looks.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
const FLUSH_INTERVAL: Duration = Duration::from_millis(2);

/// Random, so that an answer for a replica that has died matches no request of another.
type RequestId = u64;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Body {
    Request(ReplicaId, PoolRequest),
    /// Whoever asked has gone.
    Cancel,
    /// None if the request has failed.
    Answer(Option<PoolAnswer>),
}

pub(super) struct Outgoing(ReplicaId, RequestId, Body);

/// Each map has an entry for an open HTTP request, here or on another replica, and is bounded as those are.
pub(super) struct Relay {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    unwritten: AtomicUsize,
    /// Replicas that have gone. What was asked of them fails once their last answers have been read.
    gone: Mutex<Vec<ReplicaId>>,
    /// Each with the replica that was asked.
    asked: Mutex<FxHashMap<RequestId, (ReplicaId, oneshot::Sender<Delivery>)>>,
    /// Each with the replica that asks.
    serving: Mutex<FxHashMap<RequestId, (ReplicaId, AbortOnDropHandle<()>)>>,
    pub has_rows: Notify,
}

impl Relay {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Outgoing>) {
        let (outgoing, to_send) = mpsc::unbounded_channel();
        let (unwritten, gone, asked, serving, has_rows) = Default::default();
        (Self { outgoing, unwritten, gone, asked, serving, has_rows }, to_send)
    }

    /// Dropping the future cancels the request.
    pub async fn ask(&self, from: ReplicaId, to: ReplicaId, request: PoolRequest) -> Result<Delivery> {
        struct Asking<'a>(&'a Relay, RequestId);
        impl Drop for Asking<'_> {
            fn drop(&mut self) {
                let asked = self.0.asked.lock().remove(&self.1);
                asked.into_iter().for_each(|(to, _)| self.0.send(to, self.1, Body::Cancel));
            }
        }
        let (id, (answer, answered)) = (fastrand::u64(..), oneshot::channel());
        self.asked.lock().insert(id, (to, answer));
        let _asking = Asking(self, id);
        self.send(to, id, Body::Request(from, request));
        answered.await.map_err(|_| RuntimeError::Unavailable)
    }

    /// Ends what was asked of a replica that has gone, or by one. Without the database, no answer can come at all.
    pub fn owners_changed(&self, old: &Owners, new: &Owners) {
        let is_gone = |replica: &ReplicaId| old.members.contains(replica) && !new.members.contains(replica);
        self.serving.lock().retain(|_, (from, _)| !is_gone(from));
        if new.own.is_none() {
            self.asked.lock().drain().for_each(|(id, (to, _))| self.send(to, id, Body::Cancel));
        } else if old.members.iter().any(is_gone) {
            self.gone.lock().extend(old.members.iter().copied().filter(is_gone));
            self.has_rows.notify_one();
        }
    }

    /// Waits until what this replica was asked has been answered, so that nobody takes its leaving for a crash.
    pub async fn flush(&self) {
        let flushed = async {
            while !self.serving.lock().is_empty() || self.unwritten.load(SeqCst) > 0 {
                sleep(FLUSH_INTERVAL).await;
            }
        };
        timeout(FLUSH_TIMEOUT, flushed).await.ok();
    }

    fn send(&self, to: ReplicaId, id: RequestId, body: Body) {
        self.unwritten.fetch_add(1, SeqCst);
        self.outgoing.send(Outgoing(to, id, body)).ok();
    }

    /// Writes the rows that have gathered, in order.
    pub async fn keep_sending(self: Arc<Self>, store: Store, mut outgoing: mpsc::UnboundedReceiver<Outgoing>) {
        while let Some(first) = outgoing.recv().await {
            let (mut rows, mut ids, mut bytes, mut next) = (Vec::new(), Vec::new(), 0, Some(first));
            while let Some(Outgoing(to, id, body)) = next {
                let text = Json::of(&(id, body)).text().to_owned();
                bytes += text.len();
                rows.push((to, text));
                ids.push(id);
                next = if bytes < BATCH_BYTES { outgoing.try_recv().ok() } else { None };
            }
            let relayed_to = rows.iter().map(|(to, _)| *to).collect::<FxHashSet<_>>().into_iter().collect();
            if let Err(error) = with_db_timeout(store.relay(rows)).await {
                tracing::debug!(%error, "requests or answers were not relayed");
                ids.iter().for_each(|id| drop(self.asked.lock().remove(id)));
            } else {
                with_db_timeout(store.send_notification(Notification { relayed_to, ..Default::default() })).await.ok();
            }
            self.unwritten.fetch_sub(ids.len(), SeqCst);
        }
    }

    /// Has `serve` answer the requests that come.
    pub async fn keep_receiving<F: Future<Output = Result<Delivery>> + Send + 'static>(
        self: Arc<Self>,
        store: Store,
        owners: watch::Receiver<Arc<Owners>>,
        mailbox: Mailbox,
        serve: impl Fn(PoolRequest) -> F,
    ) {
        let mut polls = interval(POLL_INTERVAL);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let orphans = tokio::select! {
                _ = polls.tick() => true,
                () = self.has_rows.notified() => false,
            };
            let Some(own) = owners.borrow().own else { continue };
            let gone = self.gone.lock().len();
            let taken = with_db_timeout(store.take_relayed(own, orphans || gone > 0)).await;
            let Ok((rows, has_more)) = taken else { continue };
            for (recipient, text) in rows {
                match serde_json::from_str(&text) {
                    Ok((id, Body::Request(from, request))) if recipient == own => self.answer(from, id, serve(request)),
                    Ok((id, Body::Request(from, _))) if from == own => {
                        self.deliver(id, Some(PoolAnswer::NotOwner), &mailbox);
                    }
                    Ok((id, Body::Request(from, _))) => self.send(from, id, Body::Answer(Some(PoolAnswer::NotOwner))),
                    Ok((id, Body::Cancel)) => drop(self.serving.lock().remove(&id)),
                    Ok((id, Body::Answer(answer))) => self.deliver(id, answer, &mailbox),
                    Err(error) => tracing::warn!(%error, "a relayed row cannot be read"),
                }
            }
            if has_more {
                self.has_rows.notify_one();
            } else if gone > 0 {
                let gone: Vec<_> = self.gone.lock().drain(..gone).collect();
                self.asked.lock().retain(|_, (to, _)| !gone.contains(to));
            }
        }
    }

    /// If nobody waits for the answer, it is dropped here, which gives its tasks back.
    fn deliver(&self, id: RequestId, answer: Option<PoolAnswer>, mailbox: &Mailbox) {
        let (answer, asked) = (answer.map(|it| Delivery::new(it, mailbox)), self.asked.lock().remove(&id));
        answer.zip(asked).map(|(answer, (_, waiter))| waiter.send(answer));
    }

    fn answer(
        self: &Arc<Self>,
        to: ReplicaId,
        id: RequestId,
        answer: impl Future<Output = Result<Delivery>> + Send + 'static,
    ) {
        // Locked first, so that the task cannot end before it is entered.
        let (mut serving, relay) = (self.serving.lock(), self.clone());
        let task = tokio::spawn(async move {
            relay.send(to, id, Body::Answer(answer.await.ok().map(Delivery::accept)));
            relay.serving.lock().remove(&id);
        });
        serving.insert(id, (to, AbortOnDropHandle::new(task)));
    }
}
