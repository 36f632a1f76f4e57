//! Reading a ticket for a request, without the driver's memory or connections.
//!
//! A small ticket is read at once. Large ones take turns, on a thread that serves no request, and readers of the same
//! ticket share one copy. So a crowd that polls a large ticket costs the others little.

use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Result, RuntimeError};
use crate::bodies::{MemoryPool, Reservation};
use crate::round::{TicketRead, catch_panic};
use crate::store::{ByteCache, Fetched, Store, byte_cache, with_db_timeout};
use crate::ticket::{LiveStatus, Refusal, Summary, Ticket, TicketView};
use crate::value::TicketId;

/// A view of up to this size needs no reservation and no turn.
const SMALL_VIEW_BYTES: usize = 128 << 10;
/// Views up to this size have a memory pool of their own, in which no huge one is ahead of them.
const MEDIUM_VIEW_BYTES: usize = 4 << 20;
/// For medium and for huge views, from the read of their outputs until their last byte is sent.
const VIEW_MEMORY_BYTES: [usize; 2] = [48 << 20, 96 << 20];
const TICKET_LOCKS: usize = 61;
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

    /// Its large outputs may be null. [`Handle::view`](super::Handle::view) reads them.
    pub fn view_without_outputs(&self) -> TicketView {
        self.ticket.view(&self.live_status)
    }
}

pub(super) struct TicketReader {
    store: Store,
    large_tickets: ByteCache<TicketId, Arc<Ticket>>,
    /// Chosen by ticket id. Of the readers of one ticket, only the one with the lock waits for a turn or for memory.
    ticket_locks: [Mutex<()>; TICKET_LOCKS],
    turns: Semaphore,
    view_memory: [MemoryPool; 2],
}

impl TicketReader {
    pub fn new(store: Store) -> Self {
        Self {
            large_tickets: byte_cache(64, SHARED_TICKET_BYTES, |ticket: &Arc<Ticket>| ticket.bytes()),
            store,
            // Half of the cores at most, and fewer than the connections that small reads share with them.
            turns: Semaphore::new(available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 3))),
            ticket_locks: std::array::from_fn(|_| Mutex::default()),
            view_memory: VIEW_MEMORY_BYTES.map(MemoryPool::new),
        }
    }

    /// At this revision or a later one, which the reader before may have read.
    pub async fn read_large(&self, id: TicketId, revision: u32) -> Result<Arc<Ticket>> {
        let shared = || self.large_tickets.get(&id).filter(|ticket| ticket.revision() >= revision);
        if let Some(ticket) = shared() {
            return Ok(ticket);
        }
        let _lock = self.lock_ticket(id).await?;
        if let Some(ticket) = shared() {
            return Ok(ticket);
        }
        let read = async { self.decode(with_db_timeout(self.store.fetch_ticket(id, true)).await?, true).await };
        self.in_turn(read).await.inspect(|ticket| self.large_tickets.insert(id, ticket.clone()))
    }

    async fn lock_ticket(&self, id: TicketId) -> Result<MutexGuard<'_, ()>> {
        let lock = &self.ticket_locks[id.0.unsigned_abs() as usize % TICKET_LOCKS];
        timeout(TURN_TIMEOUT, lock.lock()).await.map_err(|_| RuntimeError::Busy)
    }

    pub async fn decode(&self, fetched: Fetched, is_large: bool) -> Result<Arc<Ticket>> {
        let read = with_db_timeout(self.store.decoder(fetched)).await?;
        let decode = move || {
            let TicketRead { id, quarantine, stored } = read();
            let stored = stored.map_err(Refusal::Quarantined)?;
            let stored = stored.ok_or_else(|| quarantine.map_or(Refusal::UnknownTicket(id), Refusal::Quarantined))?;
            let ticket = catch_panic(|| Ticket::replay(*stored, None).expect("it was read from its start"));
            ticket.map(Arc::new).map_err(Refusal::Quarantined)
        };
        Ok(if is_large { spawn_blocking(decode).await? } else { decode() }?)
    }

    /// See [`Handle::view`](super::Handle::view).
    pub async fn view<T: Send + 'static>(
        &self,
        mut snapshot: LiveTicket,
        render: impl FnOnce(&LiveTicket, TicketView) -> T + Send + 'static,
    ) -> Result<(T, Reservation)> {
        let render = move |snapshot: LiveTicket| render(&snapshot, snapshot.ticket.view(&snapshot.live_status));
        let bytes = snapshot.ticket.view_bytes();
        if bytes <= SMALL_VIEW_BYTES {
            self.read_outputs(&mut snapshot).await?;
            return Ok((render(snapshot), Reservation::default()));
        }
        // Boxed, so that every small view does not carry this state.
        Box::pin(async {
            let _lock = self.lock_ticket(snapshot.ticket.id()).await?;
            let memory = &self.view_memory[usize::from(bytes > MEDIUM_VIEW_BYTES)];
            let reservation = timeout(TURN_TIMEOUT, memory.reserve(bytes)).await.map_err(|_| RuntimeError::Busy)?;
            let rendered = self.in_turn(async {
                self.read_outputs(&mut snapshot).await?;
                Ok(spawn_blocking(move || render(snapshot)).await?)
            });
            Ok((rendered.await?, reservation))
        })
        .await
    }

    async fn read_outputs(&self, LiveTicket { ticket, live_status }: &mut LiveTicket) -> Result<()> {
        let asked: Vec<_> = ticket.unloaded_outputs().iter().map(|blob| (ticket.id(), blob.id)).collect();
        if asked.is_empty() {
            return Ok(());
        }
        for (&(_, blob), output) in asked.iter().zip(Box::pin(with_db_timeout(self.store.blobs(&asked))).await?) {
            match output {
                Ok(output) => drop(live_status.outputs.insert(blob, output)),
                Err(revision) if revision == ticket.revision() => return Err(RuntimeError::DamagedOutput(ticket.id())),
                // A later revision has replaced it.
                Err(_) => return Err(RuntimeError::Busy),
            }
        }
        Ok(())
    }

    async fn in_turn<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let _turn = timeout(TURN_TIMEOUT, self.turns.acquire()).await.map_err(|_| RuntimeError::Busy)?;
        work.await
    }
}
