//! Reading a ticket for a request, without the driver's memory or connections.
//!
//! A small ticket is read at once. Large ones take turns, on a thread that serves no request, and readers of the same
//! ticket share one copy. So a crowd that polls a large ticket costs the others little.

use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use rustc_hash::FxBuildHasher;
use tokio::sync::{Mutex, MutexGuard, Semaphore};
use tokio::time::timeout;

use super::mail::AnswerWith;
use super::watchers::Watch;
use super::{Handle, RuntimeError};
use crate::bodies::{MemoryPool, Reservation};
use crate::round::{Command, Found, TicketRead, WakeReason, catch_panic};
use crate::store::{Fetched, with_db_timeout};
use crate::ticket::{LiveStatus, Refusal, Summary, Ticket, TicketView};
use crate::value::{Span, TicketId};

/// A view of up to this size needs no room and no turn.
const SMALL_VIEW_BYTES: usize = 128 << 10;
/// Views up to this size have a room of their own, in which no huge one is ahead of them.
const MEDIUM_VIEW_BYTES: usize = 4 << 20;
/// For medium and for huge views, from the read of their outputs until their last byte is sent.
const VIEW_MEMORY_BYTES: [usize; 2] = [48 << 20, 96 << 20];
const LINES: usize = 61;
const SHARED_TICKET_BYTES: u64 = 64 << 20;
/// How long a large read waits for its turn.
const TURN_TIMEOUT: Duration = Duration::from_secs(30);

/// A ticket as committed, with what the scheduler says of it.
#[derive(Clone, Debug)]
pub struct LiveTicket {
    pub ticket: Arc<Ticket>,
    pub live_status: LiveStatus,
}

impl LiveTicket {
    pub fn summary(&self) -> Summary {
        self.ticket.live_summary(&self.live_status)
    }

    /// Its large outputs may be null. [`Handle::view`] reads them.
    pub fn view_without_outputs(&self) -> TicketView {
        self.ticket.view(&self.live_status)
    }
}

pub(super) struct Reads {
    large_tickets: Cache<TicketId, Arc<Ticket>, ByBytes, FxBuildHasher>,
    /// Readers line up by ticket, and only the first of each line waits for a turn or for room.
    lines: [Mutex<()>; LINES],
    turns: Semaphore,
    view_memory: [MemoryPool; 2],
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<TicketId, Arc<Ticket>> for ByBytes {
    fn weight(&self, _: &TicketId, ticket: &Arc<Ticket>) -> u64 {
        ticket.bytes() as u64
    }
}

impl Reads {
    pub fn new() -> Self {
        let options =
            OptionsBuilder::new().shards(1).estimated_items_capacity(64).weight_capacity(SHARED_TICKET_BYTES).build();
        let options = options.expect("both capacities are given");
        Self {
            large_tickets: Cache::with_options(options, ByBytes, FxBuildHasher, DefaultLifecycle::default()),
            // Half of the cores at most, and fewer than the connections that small reads share with them.
            turns: Semaphore::new(
                std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 3)),
            ),
            lines: std::array::from_fn(|_| Mutex::default()),
            view_memory: VIEW_MEMORY_BYTES.map(MemoryPool::new),
        }
    }
}

impl Handle {
    /// With `wait`, holds the answer until the ticket finishes or the time is up.
    pub async fn ticket(&self, id: TicketId, wait: Option<Span>) -> Result<LiveTicket, RuntimeError> {
        if let Some(wait) = wait {
            // Armed before the look, so that no finish can fall between the two.
            let watch = self.0.watchers.watch(id);
            if with_db_timeout(self.0.store.finished_among(&[id])).await?.is_empty() {
                return self.when_finished(id, watch, wait).await;
            }
        }
        self.read(id).await
    }

    pub(super) async fn when_finished(
        &self,
        id: TicketId,
        watch: Watch,
        wait: Span,
    ) -> Result<LiveTicket, RuntimeError> {
        match timeout(wait.to_std(), self.0.stopping.run_until_cancelled(watch)).await {
            Ok(Some(Ok(ticket))) => {
                Ok(LiveTicket { ticket, live_status: LiveStatus { now: self.now(), ..LiveStatus::default() } })
            }
            // Boxed, so that every wait does not carry a query's worth of state.
            _ => Box::pin(self.read(id)).await,
        }
    }

    async fn read(&self, id: TicketId) -> Result<LiveTicket, RuntimeError> {
        let fetched = with_db_timeout(self.0.store.fetch_ticket(id, false)).await?;
        let quarantined = fetched.quarantine.clone();
        let ticket = match fetched.fits {
            true => self.decode(fetched, false).await,
            false => self.read_large(id, fetched.revision).await,
        };
        if matches!(ticket, Err(RuntimeError::Refused(Refusal::Quarantined(_)))) && quarantined.is_none() {
            // The driver finds the same damage, and sets the ticket aside.
            self.submit(Command::Wake(id, WakeReason::Timer), AnswerWith::Nothing, None).await.ok();
        }
        let (ticket, mut live_status) = (ticket?, LiveStatus { now: self.now(), ..LiveStatus::default() });
        if !ticket.status().is_finished() && quarantined.is_none() {
            let ticket = ticket.clone();
            // Without the driver, the stored forecast has to do.
            live_status =
                self.ask_machine(move |machine, now| machine.live_status(&ticket, now)).await.unwrap_or(live_status);
        }
        Ok(LiveTicket { ticket, live_status: LiveStatus { quarantined, ..live_status } })
    }

    /// At this revision or a later one, which the reader before may have read.
    async fn read_large(&self, id: TicketId, revision: u32) -> Result<Arc<Ticket>, RuntimeError> {
        let shared = || self.0.reads.large_tickets.get(&id).filter(|ticket| ticket.revision() >= revision);
        if let Some(ticket) = shared() {
            return Ok(ticket);
        }
        let _first = self.first_in_line(id).await?;
        if let Some(ticket) = shared() {
            return Ok(ticket);
        }
        let read = async { self.decode(with_db_timeout(self.0.store.fetch_ticket(id, true)).await?, true).await };
        self.in_turn(read).await.inspect(|ticket| self.0.reads.large_tickets.insert(id, ticket.clone()))
    }

    async fn first_in_line(&self, id: TicketId) -> Result<MutexGuard<'_, ()>, RuntimeError> {
        let line = &self.0.reads.lines[id.0.unsigned_abs() as usize % LINES];
        timeout(TURN_TIMEOUT, line.lock()).await.map_err(|_| RuntimeError::Busy)
    }

    async fn decode(&self, fetched: Fetched, is_large: bool) -> Result<Arc<Ticket>, RuntimeError> {
        let read = with_db_timeout(self.0.store.decoder(fetched)).await?;
        let decode = move || match read() {
            TicketRead { found: Found::Stored(stored), .. } => {
                let ticket = catch_panic(|| Ticket::replay(*stored, None).expect("it was read from its start"));
                ticket.map(Arc::new).map_err(Refusal::Quarantined)
            }
            TicketRead { found: Found::Damaged(cause), .. } | TicketRead { quarantine: Some(cause), .. } => {
                Err(Refusal::Quarantined(cause))
            }
            TicketRead { id, .. } => Err(Refusal::UnknownTicket(id)),
        };
        Ok(if is_large { off_thread(decode).await? } else { decode() }?)
    }

    /// Reads the ticket's outputs, and returns what `render` makes of its view. Keep the place as long as that.
    pub async fn view<T: Send + 'static>(
        &self,
        mut snapshot: LiveTicket,
        render: impl FnOnce(&LiveTicket, TicketView) -> T + Send + 'static,
    ) -> Result<(T, Reservation), RuntimeError> {
        let render = move |snapshot: LiveTicket| render(&snapshot, snapshot.ticket.view(&snapshot.live_status));
        let bytes = snapshot.ticket.view_bytes();
        if bytes <= SMALL_VIEW_BYTES {
            self.read_outputs(&mut snapshot).await?;
            return Ok((render(snapshot), Reservation::default()));
        }
        // Boxed, so that every small view does not carry this state.
        Box::pin(async {
            let _first = self.first_in_line(snapshot.ticket.id()).await?;
            let room = &self.0.reads.view_memory[usize::from(bytes > MEDIUM_VIEW_BYTES)];
            let reservation = timeout(TURN_TIMEOUT, room.reserve(bytes)).await.map_err(|_| RuntimeError::Busy)?;
            let rendered = self.in_turn(async {
                self.read_outputs(&mut snapshot).await?;
                off_thread(move || render(snapshot)).await
            });
            Ok((rendered.await?, reservation))
        })
        .await
    }

    async fn read_outputs(&self, LiveTicket { ticket, live_status }: &mut LiveTicket) -> Result<(), RuntimeError> {
        let asked: Vec<_> = ticket.unloaded_outputs().iter().map(|blob| (ticket.id(), blob.id)).collect();
        if asked.is_empty() {
            return Ok(());
        }
        for (&(_, blob), output) in asked.iter().zip(Box::pin(with_db_timeout(self.0.store.blobs(&asked))).await?) {
            match output {
                Ok(output) => drop(live_status.outputs.insert(blob, output)),
                Err(revision) if revision == ticket.revision() => return Err(RuntimeError::DamagedOutput(ticket.id())),
                // A later revision has replaced it.
                Err(_) => return Err(RuntimeError::Busy),
            }
        }
        Ok(())
    }

    async fn in_turn<T>(&self, work: impl Future<Output = Result<T, RuntimeError>>) -> Result<T, RuntimeError> {
        let _turn = timeout(TURN_TIMEOUT, self.0.reads.turns.acquire()).await.map_err(|_| RuntimeError::Busy)?;
        work.await
    }
}

/// For work that would hold up the other requests on this thread.
pub(super) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, RuntimeError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| RuntimeError::Failed(error.to_string()))
}
