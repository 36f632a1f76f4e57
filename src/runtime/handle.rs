//! What the API and the console can ask of the running service.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::timeout;

use super::Shared;
use super::driver::{Acknowledgement, Mail, Waiter, Wants};
use super::watchers::Watch;
use crate::round::{Catalog, Command, Snapshot};
use crate::scheduler::PoolView;
use crate::store::StoreError;
use crate::ticket::{Action, Callback, Caller, NewTicket, Outlook, Refusal, Ticket};
use crate::value::{AttemptId, Name, Span, TicketId, Time, limits};
use crate::workflow::Version;

/// Callers are refused once the database has been silent for this long.
const PATIENCE: Duration = Duration::from_secs(4);
const PATIENCE_CHECK: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Handle(pub(super) Arc<Shared>);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A write that ends so may or may not have been committed.
    #[error("the database is unavailable")]
    Unavailable,
    #[error("too many tickets are waiting")]
    Overloaded,
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Debug)]
pub struct Created {
    pub snapshot: Snapshot,
    /// False if the same request had made it before.
    pub is_new: bool,
}

impl Handle {
    pub fn is_ready(&self) -> bool {
        self.0.connected.load(Relaxed) && !self.0.stopping.is_cancelled() && !self.is_stalled()
    }

    /// The database's time.
    pub fn now(&self) -> Time {
        self.0.clock.now()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.catalog.borrow().clone()
    }

    /// Has this replica take in the latest catalog and heartbeats.
    pub async fn refresh(&self) {
        let (done, is_done) = oneshot::channel();
        self.ask(Mail::Refresh(done), is_done).await.ok();
    }

    /// The version with this number, or else the default one.
    pub async fn version(&self, workflow: &str, number: Option<u32>) -> Result<Arc<Version>, Error> {
        if self.catalog().version(workflow, number).is_err() {
            // Another replica may have published it a moment ago.
            self.refresh().await;
        }
        let id = self.catalog().version(workflow, number)?;
        patiently(self.0.store.version(id)).await
    }

    pub fn pool(&self, name: &str) -> PoolView {
        self.0.core.lock().scheduler.pool(name, self.now())
    }

    pub async fn create(&self, request: NewTicket, caller: Caller, wait: Option<Span>) -> Result<Created, Error> {
        let wants = if wait.is_some() { Wants::Finish } else { Wants::Tickets };
        let mut acknowledgement = self.create_all(vec![request], caller, wants).await.map_err(|error| match error {
            Error::Refused(Refusal::InBatch { refusal, .. }) => Error::Refused(*refusal),
            other => other,
        })?;
        let mut snapshot = acknowledgement.snapshots.pop().ok_or(Error::Unavailable)?;
        if let Some((watch, wait)) = acknowledgement.watch.zip(wait) {
            // The ticket exists, so its creation is the answer if nothing later can be read.
            snapshot = self.when_finished(snapshot.ticket.id(), watch, wait).await.unwrap_or(snapshot);
        }
        Ok(Created { snapshot, is_new: acknowledgement.changed == [true] })
    }

    /// All or none.
    pub async fn create_batch(&self, requests: Vec<NewTicket>, caller: Caller) -> Result<Vec<Created>, Error> {
        if requests.len() > limits::BATCH_TICKETS {
            let cause = format!("{} are more than the limit of 1,000 in a batch", requests.len());
            return Err(Refusal::PastLimit { field: "tickets", cause }.into());
        }
        let Acknowledgement { changed, snapshots, .. } = self.create_all(requests, caller, Wants::Tickets).await?;
        Ok(snapshots.into_iter().zip(changed).map(|(snapshot, is_new)| Created { snapshot, is_new }).collect())
    }

    async fn create_all(
        &self,
        requests: Vec<NewTicket>,
        caller: Caller,
        wants: Wants,
    ) -> Result<Acknowledgement, Error> {
        for (index, request) in requests.iter().enumerate() {
            request.check().map_err(|refusal| Refusal::InBatch { index, refusal: refusal.into() })?;
        }
        let command = Command::Create { requests, caller };
        let weight = u32::try_from(command.weight()).unwrap_or(u32::MAX);
        match self.0.creations.clone().try_acquire_many_owned(weight) {
            Ok(room) if self.0.backlog.load(Relaxed) < self.0.config.max_backlog => {
                self.submit(command, wants, Some(room)).await
            }
            _ => Err(Error::Overloaded),
        }
    }

    /// With `wait`, holds the answer until the ticket finishes or the time is up.
    pub async fn ticket(&self, id: TicketId, wait: Option<Span>) -> Result<Snapshot, Error> {
        if let Some(wait) = wait {
            // Armed before the look, so that no finish can fall between the two.
            let watch = self.0.watchers.watch(id);
            if patiently(self.0.store.finished_among(&[id])).await?.is_empty() {
                return self.when_finished(id, watch, wait).await;
            }
        }
        self.read(id).await
    }

    async fn when_finished(&self, id: TicketId, watch: Watch, wait: Span) -> Result<Snapshot, Error> {
        match timeout(wait.to_std(), self.0.stopping.run_until_cancelled(watch)).await {
            Ok(Some(Ok(ticket))) => Ok(self.snapshot(ticket)),
            // Boxed, so that every wait does not carry a query's worth of state.
            _ => Box::pin(self.read(id)).await,
        }
    }

    async fn read(&self, id: TicketId) -> Result<Snapshot, Error> {
        let ticket = patiently(self.0.store.ticket(id)).await?.ok_or(Refusal::UnknownTicket(id))?;
        Ok(self.snapshot(Arc::new(ticket)))
    }

    fn snapshot(&self, ticket: Arc<Ticket>) -> Snapshot {
        match ticket.status().is_finished() {
            true => Snapshot { ticket, outlook: Outlook { now: self.now(), ..Outlook::default() } },
            false => self.0.core.lock().snapshot(ticket, self.now()),
        }
    }

    /// With `dry_run`, returns the ticket as it would be, and changes nothing.
    pub async fn act(&self, ticket: TicketId, action: Action, actor: Name, dry_run: bool) -> Result<Snapshot, Error> {
        let command = Command::Act { ticket, action, actor, dry_run };
        self.submit(command, Wants::Tickets, None).await?.snapshots.pop().ok_or(Error::Unavailable)
    }

    pub fn token_is_valid(&self, attempt: AttemptId, token: &str) -> bool {
        self.0.calls.token_is_valid(attempt, token)
    }

    pub async fn callback(&self, attempt: AttemptId, callback: Callback) -> Result<(), Error> {
        self.submit(Command::Callback(attempt, callback), Wants::Nothing, None).await.map(drop)
    }

    pub(super) async fn submit(
        &self,
        command: Command,
        wants: Wants,
        room: Option<OwnedSemaphorePermit>,
    ) -> Result<Acknowledgement, Error> {
        let (answer, answered) = oneshot::channel();
        Ok(self.ask(Mail::Command(command, Some(Waiter { wants, answer, _room: room })), answered).await??)
    }

    async fn ask<T>(&self, mail: Mail, mut answered: oneshot::Receiver<T>) -> Result<T, Error> {
        if !self.0.connected.load(Relaxed) || self.is_stalled() || self.0.mailbox.send(mail).is_err() {
            return Err(Error::Unavailable);
        }
        loop {
            match timeout(PATIENCE_CHECK, &mut answered).await {
                Ok(answer) => return answer.map_err(|_| Error::Unavailable),
                Err(_) if self.is_stalled() => return Err(Error::Unavailable),
                Err(_) => {}
            }
        }
    }

    fn is_stalled(&self) -> bool {
        (self.now() - Time::from_micros(self.0.progressed_at.load(Relaxed))).to_std() > PATIENCE
    }
}

pub(super) async fn patiently<T>(read: impl Future<Output = Result<T, StoreError>>) -> Result<T, Error> {
    Ok(timeout(PATIENCE, read).await.map_err(|_| Error::Unavailable)??)
}
