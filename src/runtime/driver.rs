//! Drives this process's [`Replica`], on a thread of its own: feeds it the mail, and acts on what it commits.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::mail::{Acknowledgement, AnswerWith, Committed, DriverInput, Inbox, Waiter};
use super::{LiveTicket, Shared, calls};
use crate::replica::{self, Changed, Interruption, Replica};
use crate::round::{CommandResult, CommitOutcome, Effects, Round};
use crate::store::{Notification, Session, StoreError};
use crate::ticket::Refusal;
use crate::value::Span;

const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
/// A database that takes longer over one turn, or over joining, is taken to be gone.
const TURN_TIMEOUT: Duration = Duration::from_secs(30);
/// Between two rounds, readers get at most this much of the driver's time. They also get all of each commit's.
const QUERY_TIME: Duration = Duration::from_millis(2);

type SessionError = Interruption<StoreError>;

pub(super) struct Driver {
    shared: Arc<Shared>,
    replica: Replica<Waiter>,
    inbox: Inbox,
    notifications: mpsc::Sender<Notification>,
    /// Those who wait for this replica to take in the latest catalog.
    refreshes: Vec<oneshot::Sender<()>>,
    /// Kept here while it commits, so that it can be taken back however the commit is interrupted.
    round: Option<Round>,
}

impl Driver {
    pub fn new(shared: Arc<Shared>, inbox: Inbox, notifications: mpsc::Sender<Notification>) -> Self {
        let replica = Replica::new(shared.config.replica, fastrand::u64(..));
        Self { shared, replica, inbox, notifications, refreshes: Vec::new(), round: None }
    }

    pub async fn run(mut self, joined: oneshot::Sender<()>, abort: CancellationToken) {
        let mut joined = Some(joined);
        while !abort.is_cancelled() {
            let Err(ended) = self.serve(&mut joined, &abort).await else { return };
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
            while self.inbox.queries.try_recv().is_ok() {}
            self.replica.disconnect(self.round.take(), self.shared.now());
            sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Runs one session, until it is time to leave or something interrupts it.
    async fn serve(
        &mut self,
        joined: &mut Option<oneshot::Sender<()>>,
        abort: &CancellationToken,
    ) -> Result<(), SessionError> {
        let mut session = with_turn_timeout(async { Ok(self.shared.store.join(self.replica.id()).await?) }).await?;
        let _renewal = super::lease::keep_renewing(self.shared.store.clone(), session.lease);
        with_turn_timeout(self.replica.join(&mut session)).await?;
        self.publish();
        self.shared.connected.store(true, Relaxed);
        tracing::info!(replica = session.lease.replica.0, "connected to the database");
        joined.take().map(|joined| joined.send(()));

        while !abort.is_cancelled() && !self.replica.has_left() {
            abort.run_until_cancelled(self.await_work()).await;
            with_turn_timeout(self.turn(&mut session)).await?;
        }
        let notification = Notification { from: session.lease.replica, leases: true, ..Notification::default() };
        session.leave().await?;
        self.shared.store.send_notification(notification).await.ok();
        Ok(())
    }

    async fn await_work(&mut self) {
        let began = Instant::now();
        while began.elapsed() < QUERY_TIME
            && let Ok(query) = self.inbox.queries.try_recv()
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
                Some(mail) = self.inbox.mail.recv() => self.open(mail),
                Some(query) = self.inbox.queries.recv() => query(&mut self.replica.machine, self.shared.now()),
                () = sleep(idle.to_std()) => return,
            }
        }
    }

    fn drain_mailbox(&mut self) {
        for _ in 0..self.inbox.mail.len() {
            if let Ok(mail) = self.inbox.mail.try_recv() {
                self.open(mail);
            }
        }
    }

    fn open(&mut self, mail: DriverInput) {
        match mail {
            DriverInput::Command(command, waiter) => self.replica.machine.submit(command, waiter),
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
                let is_congested = self.shared.calls.is_congested(&engine);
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
                    Some(query) = self.inbox.queries.recv() => {
                        query(&mut self.replica.machine, self.shared.now());
                    }
                }
            }
        };
        if !round.is_empty() {
            self.shared.meters.committed(began.elapsed());
        }
        self.settle(&committed);
        Ok(())
    }

    fn settle(&mut self, committed: &CommitOutcome) {
        let Some(round) = self.round.take() else { return };
        let Effects { writes, answers, replied, quarantined } =
            self.replica.settle(round, committed, self.shared.now());
        let shared = self.shared.clone();
        shared.calls.recorded(&replied);
        shared.meters.quarantined(quarantined.len());

        // Watches are armed before any ticket is announced as finished.
        let answers =
            answers.into_iter().map(|(waiter, answer)| (self.acknowledge(waiter.answer_with, answer), waiter));
        let answers: Vec<_> = answers.collect();
        let mut finished = Vec::new();
        for write in writes {
            shared.meters.written(&write);
            shared.config.spans.iter().for_each(|spans| spans.written(&write));
            if write.webhooks.is_some() {
                shared.webhooks_due.notify_one();
            }
            for dispatch in write.delta.dispatches {
                let engine = self.replica.machine.catalog().engines.get(&dispatch.engine).cloned();
                calls::send(&shared, engine, dispatch);
            }
            if write.ticket.status().is_finished() {
                shared.watchers.finished(&write.ticket);
                finished.push(write.ticket.id());
            }
        }
        self.publish();
        for (acknowledgement, waiter) in answers {
            waiter.answer.send(acknowledgement).ok();
        }
        if let Some((Changed { work, leases }, from)) = self.replica.take_changed().zip(self.replica.id())
            && (work || leases || !finished.is_empty() || !self.refreshes.is_empty())
        {
            self.notifications.try_send(Notification { from, leases, finished }).ok();
        }
        self.refreshes.drain(..).for_each(|done| done.send(()).unwrap_or_default());
    }

    /// Shows the other tasks what they need of the replica's state.
    fn publish(&self) {
        let catalog = self.replica.machine.catalog();
        if !Arc::ptr_eq(&self.shared.catalog.borrow(), catalog) {
            self.shared.catalog.send_replace(catalog.clone());
        }
        self.shared.has_open_calls.store(self.replica.has_open_calls(), Relaxed);
        self.shared.progressed_at.store(self.shared.now().micros(), Relaxed);
    }

    fn acknowledge(&mut self, answer_with: AnswerWith, answer: CommandResult) -> Result<Acknowledgement, Refusal> {
        let (mut acknowledgement, now) = (Acknowledgement::default(), self.shared.now());
        for touched in answer? {
            let ticket = touched.ticket.filter(|_| answer_with != AnswerWith::Nothing);
            if answer_with == AnswerWith::Finish && ticket.as_ref().is_some_and(|ticket| !ticket.status().is_finished())
            {
                acknowledgement.watch = Some(self.shared.watchers.watch(touched.id));
            }
            let snapshot =
                ticket.map(|ticket| LiveTicket { live_status: self.replica.machine.live_status(&ticket, now), ticket });
            acknowledgement.tickets.push(Committed { id: touched.id, changed: touched.changed, snapshot });
        }
        Ok(acknowledgement)
    }
}

async fn with_turn_timeout<T>(work: impl Future<Output = Result<T, SessionError>>) -> Result<T, SessionError> {
    timeout(TURN_TIMEOUT, work).await.unwrap_or_else(|_| Err(StoreError::timed_out().into()))
}
