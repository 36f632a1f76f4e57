//! Drives this process's [`Replica`], on a thread of its own: feeds it from the mailbox, and acts on what it commits.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::mpsc::UnboundedReceiver as Receiver;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::calls::Dispatcher;
use super::mailbox::{
    Acknowledgement, AnswerWith, ClaimWaiter, Committed, Delivery, DriverInput, SchedulerQuery, Waiter,
};
use super::pool_requests::{Call, PoolAnswer};
use super::{LiveTicket, Shared};
use crate::replica::{self, Changed, Interruption, Owners, Replica};
use crate::round::{ClaimAnswer, CommandResult, CommitOutcome, Effects, Round};
use crate::store::{Lease, Notification, Session, Store, StoreError};
use crate::ticket::{ClaimId, Dispatch, LiveStatus, Refusal};
use crate::value::Span;

const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
/// A database that takes longer over one turn, or over joining, is taken to be gone.
const TURN_TIMEOUT: Duration = Duration::from_secs(30);
/// Between two rounds, readers get at most this much of the driver's time. They also get all of each commit's.
const QUERY_TIME: Duration = Duration::from_millis(2);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
/// A renewal of the lease that takes longer starts over, in case its connection has silently died.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(3);

type SessionError = Interruption<StoreError>;

pub(super) struct Driver {
    shared: Arc<Shared>,
    replica: Replica<Waiter>,
    dispatcher: Arc<Dispatcher>,
    inputs: Receiver<DriverInput>,
    queries: Receiver<SchedulerQuery>,
    claims: FxHashMap<ClaimId, ClaimWaiter>,
    /// Those who wait for this replica to take in the latest catalog.
    refreshes: Vec<oneshot::Sender<()>>,
    /// Kept here while it commits, so that it can be taken back however the commit is interrupted.
    round: Option<Round>,
}

impl Driver {
    pub fn new(shared: Arc<Shared>, inputs: Receiver<DriverInput>, queries: Receiver<SchedulerQuery>) -> Self {
        let replica = Replica::new(shared.config.replica, fastrand::u64(..));
        let dispatcher = Arc::new(Dispatcher::new(shared.clone()));
        Self {
            shared,
            replica,
            dispatcher,
            inputs,
            queries,
            claims: FxHashMap::default(),
            refreshes: Vec::new(),
            round: None,
        }
    }

    pub async fn run(mut self, joined: oneshot::Sender<()>) {
        let mut joined = Some(joined);
        while !self.shared.abort.is_cancelled() {
            let Err(ended) = self.serve(&mut joined).await else { return };
            if let Interruption::Database(StoreError::Schema(cause)) = &ended {
                return tracing::error!(%cause, "this replica cannot go on");
            }
            if self.shared.connected.swap(false, Relaxed) {
                tracing::warn!(cause = %ended, "reconnecting to the database");
            } else {
                tracing::debug!(cause = %ended, "still not connected");
            }
            self.drain_mailbox();
            self.refreshes.clear();
            self.claims.clear();
            self.publish_owners(&Arc::new(Owners { own: None, ..Owners::clone(self.replica.owners()) }));
            while self.queries.try_recv().is_ok() {}
            self.replica.disconnect(self.round.take(), self.shared.now());
            sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Runs one session, until it is time to leave or something interrupts it.
    async fn serve(&mut self, joined: &mut Option<oneshot::Sender<()>>) -> Result<(), SessionError> {
        let mut session = with_turn_timeout(async { Ok(self.shared.store.join(self.replica.id()).await?) }).await?;
        let _renewal = keep_renewing(self.shared.store.clone(), session.lease);
        with_turn_timeout(self.replica.join(&mut session)).await?;
        self.publish();
        self.shared.connected.store(true, Relaxed);
        tracing::info!(replica = session.lease.replica.0, "connected to the database");
        joined.take().map(|joined| joined.send(()));

        let abort = self.shared.abort.clone();
        while !abort.is_cancelled() && !self.replica.has_left() {
            abort.run_until_cancelled(self.await_work()).await;
            with_turn_timeout(self.turn(&mut session)).await?;
        }
        let notification = Notification { from: session.lease.replica, leases: true, ..Notification::default() };
        self.shared.relay.flush().await;
        session.leave().await?;
        self.shared.store.send_notification(notification).await.ok();
        Ok(())
    }

    async fn await_work(&mut self) {
        let began = Instant::now();
        while began.elapsed() < QUERY_TIME
            && let Ok(query) = self.queries.try_recv()
        {
            query(&mut self.replica.machine, self.shared.now());
        }
        loop {
            self.drain_mailbox();
            let idle = self.replica.idle_time(self.shared.now(), self.shared.store.clock.uptime());
            if idle <= Span::ZERO {
                return;
            }
            tokio::select! {
                biased;
                Some(input) = self.inputs.recv() => self.handle(input),
                Some(query) = self.queries.recv() => query(&mut self.replica.machine, self.shared.now()),
                () = sleep(idle.to_std()) => return,
            }
        }
    }

    fn drain_mailbox(&mut self) {
        for _ in 0..self.inputs.len() {
            if let Ok(input) = self.inputs.try_recv() {
                self.handle(input);
            }
        }
    }

    fn handle(&mut self, input: DriverInput) {
        match input {
            DriverInput::Command(command, waiter) => self.replica.machine.submit(command, waiter),
            DriverInput::Claim { id, claim, results, answer } => {
                self.claims.insert(id, answer);
                self.replica.claim(id, *claim, results, self.shared.now());
            }
            DriverInput::AbandonClaim(id) => {
                self.claims.remove(&id);
                self.replica.machine.abandon_claim(id, self.shared.now());
            }
            DriverInput::Refresh(done) => {
                self.refreshes.push(done);
                self.replica.expect_changes(Changed::default());
            }
            DriverInput::Notification(notification) if Some(notification.from) == self.replica.id() => {}
            DriverInput::Notification(notification) => {
                self.shared.watchers.finished_elsewhere(&notification.finished);
                self.replica.expect_changes(Changed { work: true, leases: notification.leases });
            }
            DriverInput::Congestion(engine) => {
                let is_congested = self.dispatcher.is_congested(&engine);
                self.replica.machine.scheduler.set_congested(&engine, is_congested, self.shared.now());
            }
            DriverInput::Stop => self.replica.leave(),
        }
    }

    async fn turn(&mut self, session: &mut Session) -> Result<(), SessionError> {
        let round = &*self.round.insert(self.replica.prepare(session).await?);
        let began = Instant::now();
        let committed = {
            let mut commit = pin!(replica::commit(session, round));
            loop {
                tokio::select! {
                    biased;
                    committed = &mut commit => break committed?,
                    Some(query) = self.queries.recv() => query(&mut self.replica.machine, self.shared.now()),
                }
            }
        };
        if !round.is_empty() {
            self.shared.meters.commit.record(began.elapsed());
        }
        self.settle(&committed);
        Ok(())
    }

    fn settle(&mut self, committed: &CommitOutcome) {
        let round = self.round.take().expect("a round is being committed");
        let Effects { writes, answers, claims, replied, quarantined } =
            self.replica.settle(round, committed, self.shared.now());
        let shared = self.shared.clone();
        self.dispatcher.recorded(&replied);
        shared.meters.quarantined.increment(quarantined.len() as u64);

        // Watches are armed before any ticket is announced as finished.
        let acknowledge = |(waiter, result): (Waiter, _)| (self.acknowledge(waiter.answer_with, result), waiter);
        let answers: Vec<_> = answers.into_iter().map(acknowledge).collect();
        let (mut dispatches, mut finished) = (Vec::with_capacity(writes.len()), Vec::new());
        for mut write in writes {
            shared.meters.written(&write);
            shared.config.spans.iter().for_each(|spans| spans.written(&write));
            if write.webhooks.is_some() {
                shared.webhooks_due.notify_one();
            }
            dispatches.append(&mut write.delta.dispatches);
            finished.extend(Some(write.ticket).filter(|ticket| ticket.status().is_finished()));
        }
        self.publish();
        let claims: Vec<_> = claims.into_iter().map(|(id, answer)| (self.claims.remove(&id), answer)).collect();
        let finished_ids: Vec<_> = finished.iter().map(|ticket| ticket.id()).collect();
        if !(dispatches.is_empty() && finished.is_empty() && answers.is_empty() && claims.is_empty()) {
            // On one task, because each task that is woken from this thread costs a system call.
            let (dispatcher, catalog) = (self.dispatcher.clone(), self.replica.machine.catalog().clone());
            tokio::spawn(async move {
                for dispatch in dispatches {
                    dispatcher.send(catalog.engines.get(&dispatch.engine).cloned(), dispatch);
                }
                for (waiter, ClaimAnswer { results, calls }) in claims {
                    let delivery = deliver(&shared, calls);
                    waiter.map(|waiter| waiter.send((results, delivery)));
                }
                finished.iter().for_each(|ticket| shared.watchers.finished(ticket));
                answers.into_iter().for_each(|(acknowledgement, waiter)| _ = waiter.answer.send(acknowledgement));
            });
        }
        if let Some((Changed { work, leases }, from)) = self.replica.take_changed().zip(self.replica.id())
            && (work || leases || !finished_ids.is_empty() || !self.refreshes.is_empty())
        {
            self.shared
                .notifications
                .try_send(Notification { from, leases, finished: finished_ids, relayed_to: vec![] })
                .ok();
        }
        self.refreshes.drain(..).for_each(|done| done.send(()).unwrap_or_default());
    }

    /// Shows the other tasks what they need of the replica's state.
    fn publish(&self) {
        let catalog = self.replica.machine.catalog();
        if !Arc::ptr_eq(&self.shared.catalog.borrow(), catalog) {
            self.shared.catalog.send_replace(catalog.clone());
        }
        self.publish_owners(self.replica.owners());
        self.shared.has_open_calls.store(self.replica.has_open_calls(), Relaxed);
        self.shared.progressed_at.store(self.shared.now().micros(), Relaxed);
    }

    fn publish_owners(&self, owners: &Arc<Owners>) {
        if !Arc::ptr_eq(&self.shared.owners.borrow(), owners) {
            self.shared.relay.owners_changed(&self.shared.owners.send_replace(owners.clone()), owners);
        }
    }

    fn acknowledge(&mut self, answer_with: AnswerWith, answer: CommandResult) -> Result<Acknowledgement, Refusal> {
        let (mut acknowledgement, now) = (Acknowledgement::default(), self.shared.now());
        for touched in answer? {
            let ticket = touched.ticket.filter(|_| answer_with != AnswerWith::Nothing);
            let is_unfinished = ticket.as_ref().is_some_and(|ticket| !ticket.status().is_finished());
            if answer_with == AnswerWith::Finish && is_unfinished {
                acknowledgement.watch = Some(self.shared.watchers.watch(touched.id));
            }
            let snapshot = ticket.map(|ticket| match answer_with {
                // Its caller waits for a later state, and falls back on this one only if the database goes away.
                AnswerWith::Finish => LiveTicket { live_status: LiveStatus { now, ..LiveStatus::default() }, ticket },
                _ => LiveTicket { live_status: self.replica.machine.live_status(&ticket, now), ticket },
            });
            acknowledgement.tickets.push(Committed { id: touched.id, changed: touched.changed, snapshot });
        }
        Ok(acknowledgement)
    }
}

/// Counts and traces the calls that a claim has taken, and sends them on their way.
fn deliver(shared: &Shared, calls: Option<Result<Vec<Dispatch>, Refusal>>) -> Delivery {
    let hand_out = |mut call: Dispatch| {
        shared.meters.dispatched(&call).claimed.increment(1);
        let started_at = call.started_at;
        if let Some((spans, span)) =
            shared.config.spans.as_ref().and_then(|it| Some((it, it.begin_call(&mut call, started_at)?)))
        {
            spans.end_call(*span, None, shared.now());
        }
        Call::from(call)
    };
    let answer = match calls {
        Some(Ok(calls)) => PoolAnswer::Calls(calls.into_iter().map(hand_out).collect()),
        Some(Err(refusal)) => PoolAnswer::NotClaimable(refusal.to_string()),
        None => PoolAnswer::NotOwner,
    };
    Delivery::new(answer, &shared.mailbox)
}

async fn with_turn_timeout<T>(work: impl Future<Output = Result<T, SessionError>>) -> Result<T, SessionError> {
    timeout(TURN_TIMEOUT, work).await.unwrap_or_else(|_| Err(StoreError::timed_out().into()))
}

/// Renews the lease on another task, so that no round can make it run out, until the handle is dropped.
/// The driver notices by itself when the lease is lost.
fn keep_renewing(store: Store, lease: Lease) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            sleep(RENEWAL_INTERVAL).await;
            if let Ok(Err(error)) = timeout(RENEWAL_TIMEOUT, store.renew(lease)).await {
                tracing::debug!(%error, "the lease was not renewed");
            }
        }
    }))
}
