//! What the API and the console can ask of the running service.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::mailbox::{Acknowledgement, AnswerWith, Committed, DriverInput, Waiter};
use super::watchers::Watch;
use super::{LiveTicket, Result, RuntimeError, Shared};
use crate::bodies::Reservation;
use crate::catalog::Catalog;
use crate::outbound::CallbackAddress;
use crate::round::{Command, StateMachine, WakeReason};
use crate::scheduler::PoolView;
use crate::store::{DB_TIMEOUT, with_db_timeout};
use crate::ticket::{Action, Actor, Callback, Caller, LiveStatus, NewTicket, Refusal, TicketView};
use crate::value::{AttemptId, Json, Name, Span, TicketId, Time, limits};
use crate::workflow::Version;

/// How often a waiting caller checks whether the driver has stalled.
const STALL_CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// Requests with more data than this are checked before they reach a round, on a thread that serves no request.
const LARGE_DATA_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub struct Handle(pub(super) Arc<Shared>);

impl Handle {
    pub fn is_ready(&self) -> bool {
        self.is_responsive() && !self.0.stopping.is_cancelled()
    }

    /// The database's time.
    pub fn now(&self) -> Time {
        self.0.now()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.catalog.borrow().clone()
    }

    /// Has this replica take in the latest catalog and heartbeats.
    pub async fn refresh(&self) {
        let (done, is_done) = oneshot::channel();
        self.ask(|| self.0.mailbox.send(DriverInput::Refresh(done)).is_ok(), is_done).await.ok();
    }

    /// The version with this number, or else the default one.
    pub async fn version(&self, workflow: &str, number: Option<u32>) -> Result<Arc<Version>> {
        if self.catalog().version(workflow, number).is_err() {
            // Another replica may have published it a moment ago.
            self.refresh().await;
        }
        let id = self.catalog().version(workflow, number)?;
        Ok(with_db_timeout(self.0.store.version(id)).await?.map_err(Refusal::DamagedVersion)?)
    }

    pub async fn pools(&self, names: Vec<Name>) -> Result<Vec<PoolView>> {
        // A few at a time, so that rounds get their turn in between.
        let mut pools = Vec::with_capacity(names.len());
        for names in names.chunks(16).map(<[Name]>::to_vec) {
            let views = |machine: &mut StateMachine<_>, now| {
                names.into_iter().map(|name| machine.scheduler.pool(&name, now)).collect()
            };
            pools.append(&mut self.ask_machine(views).await?);
        }
        Ok(pools)
    }

    pub async fn create(&self, request: NewTicket, caller: Caller, wait: Option<Span>) -> Result<Committed> {
        let answer_with = if wait.is_some() { AnswerWith::Finish } else { AnswerWith::Tickets };
        let created = self.create_all(vec![request], caller, answer_with).await;
        let mut acknowledgement = created.map_err(RuntimeError::without_batch_index)?;
        let mut made = acknowledgement.tickets.pop().expect("a creation answers with its ticket");
        match acknowledgement.watch.zip(wait) {
            // The ticket exists, so its creation is the answer if nothing later can be read.
            Some((watch, wait)) => {
                made.snapshot = self.when_finished(made.id, watch, wait).await.ok().or(made.snapshot)
            }
            None if !made.changed => made.snapshot = Some(Box::pin(self.ticket(made.id, wait)).await?),
            None => {}
        }
        Ok(made)
    }

    /// The ticket that the request would make now, or has made before. Nothing is stored.
    pub async fn quote(&self, request: NewTicket, caller: Caller) -> Result<LiveTicket> {
        let mut checked = self.checked(vec![request]).await.map_err(RuntimeError::without_batch_index)?;
        let command = Command::Quote { request: checked.pop().expect("the check keeps its request").into(), caller };
        let mut acknowledgement = self.submit_creation(command, AnswerWith::Tickets).await?;
        self.snapshot(acknowledgement.tickets.pop().expect("a quote answers with its ticket")).await
    }

    /// The ticket as its command left it, or as it is now.
    pub async fn snapshot(&self, committed: Committed) -> Result<LiveTicket> {
        match committed.snapshot {
            Some(snapshot) => Ok(snapshot),
            None => Box::pin(self.ticket(committed.id, None)).await,
        }
    }

    /// All or none.
    pub async fn create_batch(&self, requests: Vec<NewTicket>, caller: Caller) -> Result<Vec<Committed>> {
        if requests.len() > limits::BATCH_TICKETS {
            let cause = format!("{} are more than the limit of 1,000 in a batch", requests.len());
            return Err(Refusal::PastLimit { field: "tickets", cause }.into());
        }
        Ok(self.create_all(requests, caller, AnswerWith::Tickets).await?.tickets)
    }

    pub(super) async fn create_all(
        &self,
        requests: Vec<NewTicket>,
        caller: Caller,
        answer_with: AnswerWith,
    ) -> Result<Acknowledgement> {
        self.submit_creation(Command::Create { requests: self.checked(requests).await?, caller }, answer_with).await
    }

    async fn submit_creation(&self, command: Command, answer_with: AnswerWith) -> Result<Acknowledgement> {
        let bytes = u32::try_from(command.estimated_bytes()).unwrap_or(u32::MAX);
        let permit = self.0.creations.clone().try_acquire_many_owned(bytes).map_err(|_| RuntimeError::Overloaded)?;
        self.submit(command, answer_with, Some(permit)).await
    }

    /// Does what costs in proportion to the data: the checks, the fingerprints and the `data_schema`.
    async fn checked(&self, requests: Vec<NewTicket>) -> Result<Vec<NewTicket>> {
        let check = |requests: Vec<NewTicket>, versions: Vec<Option<Arc<Version>>>| {
            for (index, request) in requests.iter().enumerate() {
                let admit = |version: &Arc<Version>| request.admit(version.clone()).map(drop);
                request.check().map_err(|refusal| Refusal::InBatch { index, refusal: refusal.into() })?;
                // A refusal is left to the round, which knows whether the request is a repeat.
                versions.get(index).and_then(Option::as_ref).map(admit);
            }
            Ok(requests)
        };
        if requests.iter().flat_map(|request| &request.data).map(Json::bytes).sum::<usize>() <= LARGE_DATA_BYTES {
            return check(requests, Vec::new());
        }
        Box::pin(async {
            let (catalog, mut versions) = (self.catalog(), Vec::new());
            for request in &requests {
                versions.push(match catalog.version(&request.workflow, request.version) {
                    Ok(id) => with_db_timeout(self.0.store.version(id)).await?.ok(),
                    Err(_) => None,
                });
            }
            spawn_blocking(move || check(requests, versions)).await?
        })
        .await
    }

    /// With `wait`, holds the answer until the ticket finishes or the time is up.
    pub async fn ticket(&self, id: TicketId, wait: Option<Span>) -> Result<LiveTicket> {
        if let Some(wait) = wait {
            // The watch begins before the query, so that no finish can fall between the two.
            let watch = self.0.watchers.watch(id);
            if with_db_timeout(self.0.store.finished_among(&[id])).await?.is_empty() {
                return self.when_finished(id, watch, wait).await;
            }
        }
        self.read(id).await
    }

    async fn when_finished(&self, id: TicketId, watch: Watch, wait: Span) -> Result<LiveTicket> {
        match timeout(wait.to_std(), self.0.stopping.run_until_cancelled(watch)).await {
            Ok(Some(Ok(ticket))) => Ok(LiveTicket { ticket, live_status: self.blank_status() }),
            // Boxed, so that every wait does not carry a query's worth of state.
            _ => Box::pin(self.read(id)).await,
        }
    }

    async fn read(&self, id: TicketId) -> Result<LiveTicket> {
        let fetched = with_db_timeout(self.0.store.fetch_ticket(id, false)).await?;
        let quarantined = fetched.quarantine.clone();
        let ticket = match fetched.fits {
            true => self.0.reader.decode(fetched, false).await,
            false => self.0.reader.read_large(id, fetched.revision).await,
        };
        if matches!(ticket, Err(RuntimeError::Refused(Refusal::Quarantined(_)))) && quarantined.is_none() {
            // The driver finds the same damage, and quarantines the ticket.
            self.submit(Command::Wake(id, WakeReason::Timer), AnswerWith::Nothing, None).await.ok();
        }
        let (ticket, mut live_status) = (ticket?, self.blank_status());
        if !ticket.status().is_finished() && quarantined.is_none() {
            let ticket = ticket.clone();
            // Without the driver, the stored forecast has to do.
            live_status =
                self.ask_machine(move |machine, now| machine.live_status(&ticket, now)).await.unwrap_or(live_status);
        }
        Ok(LiveTicket { ticket, live_status: LiveStatus { quarantined, ..live_status } })
    }

    /// Reads the ticket's outputs, and returns what `render` makes of its view. Keep the reservation as long as that.
    pub async fn view<T: Send + 'static>(
        &self,
        snapshot: LiveTicket,
        render: impl FnOnce(&LiveTicket, TicketView) -> T + Send + 'static,
    ) -> Result<(T, Reservation)> {
        self.0.reader.view(snapshot, render).await
    }

    /// With `dry_run`, returns the ticket as it would be, and changes nothing.
    pub async fn act(&self, ticket: TicketId, action: Action, actor: Actor, dry_run: bool) -> Result<LiveTicket> {
        let command = Command::Act { ticket, action, actor, dry_run };
        let mut acknowledgement = self.submit(command, AnswerWith::Tickets, None).await?;
        self.snapshot(acknowledgement.tickets.pop().expect("an action answers with its ticket")).await
    }

    pub fn callback_address(&self, attempt: AttemptId) -> CallbackAddress {
        self.0.callback_address(attempt)
    }

    pub fn token_is_valid(&self, attempt: AttemptId, token: &str) -> bool {
        aws_lc_rs::constant_time::verify_slices_are_equal(self.0.token(attempt).as_bytes(), token.as_bytes()).is_ok()
    }

    pub async fn callback(&self, attempt: AttemptId, callback: Callback) -> Result<()> {
        self.submit(Command::Callback(attempt, callback), AnswerWith::Nothing, None).await.map(drop)
    }

    pub(super) async fn submit(
        &self,
        command: Command,
        answer_with: AnswerWith,
        permit: Option<OwnedSemaphorePermit>,
    ) -> Result<Acknowledgement> {
        let (answer, answered) = oneshot::channel();
        let input = DriverInput::Command(command, Some(Waiter { answer_with, answer, _creation_bytes: permit }));
        Ok(self.ask(|| self.0.mailbox.send(input).is_ok(), answered).await??)
    }

    pub(super) async fn ask_machine<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut StateMachine<Waiter>, Time) -> T + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        let query = Box::new(move |machine: &mut StateMachine<Waiter>, now| {
            if !answer.is_closed() {
                answer.send(query(machine, now)).ok();
            }
        });
        self.ask(|| self.0.queries.send(query).is_ok(), answered).await
    }

    /// Sends something to the driver, and waits for the answer for as long as the driver makes progress.
    async fn ask<T>(&self, send: impl FnOnce() -> bool, mut answered: oneshot::Receiver<T>) -> Result<T> {
        if !self.is_responsive() || !send() {
            return Err(RuntimeError::Unavailable);
        }
        loop {
            match timeout(STALL_CHECK_INTERVAL, &mut answered).await {
                Ok(answer) => return answer.map_err(|_| RuntimeError::Unavailable),
                Err(_) if self.is_stalled() => return Err(RuntimeError::Unavailable),
                Err(_) => {}
            }
        }
    }

    fn blank_status(&self) -> LiveStatus {
        LiveStatus { now: self.now(), calendars: self.catalog().calendars.clone(), ..LiveStatus::default() }
    }

    pub(super) fn is_responsive(&self) -> bool {
        self.0.connected.load(Relaxed) && !self.is_stalled()
    }

    fn is_stalled(&self) -> bool {
        (self.now() - Time::from_micros(self.0.progressed_at.load(Relaxed))).to_std() > DB_TIMEOUT
    }
}
