//! Runs rounds: read, decide, commit, and only then answer and dispatch.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::leases::Leases;
use super::news::Agenda;
use super::watchers::Watch;
use super::{Shared, calls};
use crate::round::{Answer, Command, Effects, Facts, Round, Snapshot, Verdict};
use crate::store::{Hint, Session, StoreError};
use crate::ticket::{Refusal, Ticket};
use crate::value::TicketId;

const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
/// A database that takes longer over one turn is taken to be gone.
const TURN_TIMEOUT: Duration = Duration::from_secs(30);
/// Races are rare, so this many failed commits in a row mean that something else is wrong.
const MOST_FAILED_COMMITS: u32 = 50;

pub(super) enum Mail {
    Command(Command, Option<Waiter>),
    /// The catalog has changed. Answered once this replica has caught up.
    Refresh(oneshot::Sender<()>),
    Heard(Hint),
    Stop,
}

pub(super) struct Waiter {
    pub wants: Wants,
    pub answer: oneshot::Sender<Result<Acknowledgement, Refusal>>,
    pub _room: Option<OwnedSemaphorePermit>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wants {
    Nothing,
    Tickets,
    /// The ticket, and word of when it finishes.
    Finish,
}

#[derive(Default)]
pub(super) struct Acknowledgement {
    pub changed: Vec<bool>,
    pub snapshots: Vec<Snapshot>,
    pub watch: Option<Watch>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Interruption {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the database does not answer")]
    Silence(#[from] tokio::time::error::Elapsed),
    #[error("another replica has taken this one for dead")]
    Fenced,
    #[error("commits keep failing")]
    Contention,
    #[error("queued tickets do not exist: {0:?}")]
    Phantoms(Vec<TicketId>),
}

pub(super) struct Driver {
    pub shared: Arc<Shared>,
    pub leases: Leases,
    pub agenda: Agenda,
    mail: mpsc::UnboundedReceiver<Mail>,
    hints: mpsc::Sender<Hint>,
    refreshes: Vec<oneshot::Sender<()>>,
    /// Kept here while it commits, so that it can be taken back however the commit is interrupted.
    round: Option<Round>,
    failed_commits: u32,
}

impl Driver {
    pub fn new(shared: Arc<Shared>, mail: mpsc::UnboundedReceiver<Mail>, hints: mpsc::Sender<Hint>) -> Self {
        let (leases, agenda) = (Leases::default(), Agenda::default());
        Self { shared, leases, agenda, mail, hints, refreshes: Vec::new(), round: None, failed_commits: 0 }
    }

    pub async fn run(mut self, joined: oneshot::Sender<()>, abort: CancellationToken) {
        let mut joined = Some(joined);
        while !abort.is_cancelled() {
            let Err(interruption) = self.serve(&mut joined, &abort).await else { return };
            if let Interruption::Store(StoreError::Schema(cause)) = &interruption {
                return tracing::error!(%cause, "this replica cannot go on");
            }
            if self.shared.connected.swap(false, Relaxed) {
                tracing::warn!(cause = %interruption, "reconnecting to the database");
            } else {
                tracing::debug!(cause = %interruption, "still not connected");
            }
            self.take_mail();
            self.refreshes.clear();
            self.shared.core.lock().abandon(self.round.take(), self.shared.clock.now());
            sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Runs one session, until it is time to leave or something interrupts it.
    async fn serve(
        &mut self,
        joined: &mut Option<oneshot::Sender<()>>,
        abort: &CancellationToken,
    ) -> Result<(), Interruption> {
        let mut session = self.join().await?;
        joined.take().map(|joined| joined.send(()));
        while !abort.is_cancelled() && !self.has_drained() {
            abort.run_until_cancelled(self.await_work()).await;
            timeout(TURN_TIMEOUT, self.turn(&mut session)).await??;
        }
        let farewell = Hint { from: session.replica(), leases: true, ..Hint::default() };
        session.leave().await?;
        self.shared.store.send_hint(farewell).await.ok();
        Ok(())
    }

    async fn join(&mut self) -> Result<Session, Interruption> {
        let mut session = timeout(TURN_TIMEOUT, self.shared.store.join(self.leases.replica())).await??;
        (self.agenda, self.failed_commits) = (Agenda::default(), 0);
        self.forget_pools(session.replica());
        timeout(TURN_TIMEOUT, self.read_news(&mut session)).await??;
        self.shared.core.lock().reconnect(session.replica(), self.shared.clock.now());
        self.tend_leases(&mut session).await?;
        self.hint(Hint { leases: true, ..Hint::default() });
        self.shared.connected.store(true, Relaxed);
        tracing::info!(replica = session.replica().0, "connected to the database");
        Ok(session)
    }

    fn has_drained(&self) -> bool {
        self.leases.has_left_pools() && !self.shared.calls.any_in_flight() && !self.shared.core.lock().is_busy()
    }

    async fn await_work(&mut self) {
        let (busy, scheduler_wake) = {
            let core = self.shared.core.lock();
            (core.is_busy(), core.scheduler.next_wake())
        };
        let wake = scheduler_wake.into_iter().chain(self.agenda.next_timer).min();
        let wake = wake.map(|time| self.shared.clock.instant_of(time));
        let until = wake.into_iter().fold(self.agenda.news_at.min(self.leases.due_at), Instant::min);
        if !busy
            && until > Instant::now()
            && let Ok(Some(mail)) = timeout_at(until, self.mail.recv()).await
        {
            self.open(mail);
        }
        self.take_mail();
    }

    fn take_mail(&mut self) {
        for _ in 0..self.mail.len() {
            if let Ok(mail) = self.mail.try_recv() {
                self.open(mail);
            }
        }
    }

    fn open(&mut self, mail: Mail) {
        match mail {
            Mail::Command(command, waiter) => self.shared.core.lock().submit(command, waiter),
            Mail::Refresh(done) => {
                self.refreshes.push(done);
                self.agenda.hurry();
                self.hint(Hint::default());
            }
            Mail::Heard(hint) if Some(hint.from) == self.leases.replica() => {}
            Mail::Heard(hint) => {
                self.shared.watchers.finished_elsewhere(&hint.finished);
                self.agenda.hurry();
                if hint.leases {
                    self.leases.hurry();
                }
            }
            Mail::Stop => self.leases.hurry(),
        }
    }

    pub fn hint(&self, hint: Hint) {
        if let Some(from) = self.leases.replica().filter(|_| self.leases.has_peers()) {
            self.hints.try_send(Hint { from, ..hint }).ok();
        }
    }

    async fn turn(&mut self, session: &mut Session) -> Result<(), Interruption> {
        if self.agenda.is_due(self.shared.clock.now()) {
            self.read_news(session).await?;
        }
        if self.leases.due_at <= Instant::now() {
            self.tend_leases(session).await?;
        }
        self.refreshes.drain(..).for_each(|done| done.send(()).unwrap_or_default());

        let facts = self.read(session).await?;
        let round = self.shared.core.lock().decide(self.shared.clock.now(), &facts);
        let round = &*self.round.insert(round);
        let verdict = match round.is_empty() {
            true => Verdict::Committed(Default::default()),
            false => {
                let began = Instant::now();
                session.commit(round).await.inspect(|_| self.shared.meters.committed(began.elapsed()))?
            }
        };
        self.settle(&verdict);
        if self.failed_commits > MOST_FAILED_COMMITS {
            return Err(Interruption::Contention);
        }
        Ok(())
    }

    async fn read(&mut self, session: &mut Session) -> Result<Facts, Interruption> {
        let shared = self.shared.clone();
        let mut needs = shared.core.lock().needs();
        let mut facts = Facts::default();
        for id in needs.versions {
            facts.versions.insert(id, shared.store.version(id).await?);
        }
        if !needs.keys.is_empty() {
            let holders = session.key_holders(&needs.keys).await?;
            let wanted = needs.tickets.iter().map(|(id, _)| *id).chain(holders.iter().flatten().copied());
            needs.tickets = shared.core.lock().to_read(wanted);
            facts.keys.extend(needs.keys.into_iter().zip(holders));
        }
        if needs.tickets.is_empty() {
            return Ok(facts);
        }
        let loaded = session.tickets(&needs.tickets).await?;
        facts.absent.extend(loaded.absent);
        let phantoms = {
            let mut core = shared.core.lock();
            loaded.found.into_iter().for_each(|stored| core.remember(stored));
            core.phantoms(&facts)
        };
        if !phantoms.is_empty() {
            session.remove_work_of(&phantoms).await?;
            return Err(Interruption::Phantoms(phantoms));
        }
        // The scheduler has to know of every change that these tickets show.
        self.read_news(session).await?;
        Ok(facts)
    }

    fn settle(&mut self, verdict: &Verdict) {
        let Some(round) = self.round.take() else { return };
        let (shared, now) = (self.shared.clone(), self.shared.clock.now());
        if !round.deliveries.is_empty() {
            shared.webhooks_due.notify_one();
        }
        if !round.bounces.is_empty() || !round.letters_read.is_empty() {
            self.agenda.hurry();
        }
        let tells_peers = !round.notices.is_empty();
        match verdict {
            Verdict::Committed(conflicts) => {
                self.failed_commits = 0;
                if !conflicts.is_empty() {
                    self.agenda.hurry();
                }
            }
            // The catalog has changed, the lease is lost, or another replica won a race.
            Verdict::Failed => {
                self.failed_commits += 1;
                self.agenda.hurry();
                self.leases.hurry();
            }
        }
        let mut core = shared.core.lock();
        let mut effects = core.settle(round, verdict, now);
        shared.backlog.store(core.scheduler.backlog(), Relaxed);
        let answers: Vec<_> = (take(&mut effects.answers).into_iter())
            .map(|(waiter, answer)| {
                let acknowledgement = acknowledge(&shared, waiter.wants, answer, |ticket| core.snapshot(ticket, now));
                (waiter, acknowledgement)
            })
            .collect();
        drop(core);
        self.act_on(effects, tells_peers);
        for (waiter, acknowledgement) in answers {
            waiter.answer.send(acknowledgement).ok();
        }
        shared.progressed_at.store(now.micros(), Relaxed);
    }

    fn act_on(&mut self, effects: Effects<Waiter>, mut tells_peers: bool) {
        let (shared, now) = (self.shared.clone(), self.shared.clock.now());
        let catalog = shared.catalog.borrow().clone();
        let mut finished = Vec::new();
        shared.calls.recorded(&effects.replied);
        for write in effects.writes {
            shared.meters.written(&write);
            if let Some(spans) = &shared.config.spans {
                spans.written(&write);
            }
            for dispatch in write.delta.dispatches {
                calls::send(&shared, catalog.engines.get(&dispatch.engine).cloned(), dispatch);
            }
            if write.ticket.status().is_finished() {
                shared.watchers.finished(&write.ticket);
                finished.push(write.ticket.id());
            }
            if !write.delta.letters.is_empty() {
                self.agenda.hurry();
                tells_peers = true;
            }
            if let Some(wake_at) = write.ticket.wake_at().filter(|_| write.delta.row_changed) {
                tells_peers |= self.agenda.expect_timer(wake_at, now);
            }
        }
        if tells_peers || !finished.is_empty() {
            self.hint(Hint { finished, ..Hint::default() });
        }
    }
}

fn acknowledge(
    shared: &Shared,
    wants: Wants,
    answer: Answer,
    mut snapshot: impl FnMut(Arc<Ticket>) -> Snapshot,
) -> Result<Acknowledgement, Refusal> {
    let mut acknowledgement = Acknowledgement::default();
    for touched in answer? {
        acknowledgement.changed.push(touched.changed);
        if wants == Wants::Finish && !touched.ticket.status().is_finished() {
            acknowledgement.watch = Some(shared.watchers.watch(touched.ticket.id()));
        }
        if wants != Wants::Nothing {
            acknowledgement.snapshots.push(snapshot(touched.ticket));
        }
    }
    Ok(acknowledgement)
}
