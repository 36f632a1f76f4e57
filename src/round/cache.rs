//! The tickets in memory, so that a step needs no read.
//!
//! Three things are bounded apart, each by dropping what was used longest ago: small tickets, which are cheap to read
//! again; large tickets, which are not, and so must not be pushed out by a stream of small ones; and blobs, which few
//! steps need.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::ticket::{Delta, StoredTicket, Ticket};
use crate::value::TicketId;

/// A ticket with this many cells takes about as long to read as a round does to commit.
const LARGE_KEY_COUNT: usize = 500;

#[derive(Clone, Copy)]
enum Share {
    Small,
    Large,
    Blobs,
}

pub(super) struct Cache {
    entries: FxHashMap<TicketId, CachedTicket>,
    /// By [`Share`], as is each list of three here.
    capacity: [usize; 3],
    bytes: [usize; 3],
    clock: u64,
}

struct CachedTicket {
    ticket: Arc<Ticket>,
    /// Known to be behind the store.
    stale: bool,
    bytes: [usize; 3],
    used: u64,
}

impl Cache {
    /// `bytes` is for small tickets. Large ones get eight times as much, and blobs twice.
    pub fn new(bytes: usize) -> Self {
        let capacity = [bytes, bytes.saturating_mul(8), bytes.saturating_mul(2)];
        Self { entries: FxHashMap::default(), capacity, bytes: [0; 3], clock: 0 }
    }

    pub fn get(&self, id: TicketId) -> Option<&Arc<Ticket>> {
        self.entries.get(&id).filter(|entry| !entry.stale).map(|entry| &entry.ticket)
    }

    pub fn get_mut(&mut self, id: TicketId) -> Option<&mut Ticket> {
        self.entries.get_mut(&id).filter(|entry| !entry.stale).map(|entry| Arc::make_mut(&mut entry.ticket))
    }

    pub fn is_large(&self, id: TicketId) -> bool {
        self.entries.get(&id).is_some_and(|entry| entry.bytes[Share::Large as usize] > 0)
    }

    /// Closes a ticket's next revision, if it has changed.
    pub fn seal(&mut self, id: TicketId) -> Option<(Arc<Ticket>, Option<Delta>)> {
        let CachedTicket { ticket, .. } = self.entries.get_mut(&id).filter(|entry| !entry.stale)?;
        let delta = Arc::make_mut(ticket).seal();
        Some((ticket.clone(), delta))
    }

    /// The revision after which its journal has to be read.
    pub fn revision(&self, id: TicketId) -> u32 {
        self.entries.get(&id).map_or(0, |entry| entry.ticket.revision())
    }

    pub fn insert(&mut self, ticket: Ticket) {
        let id = ticket.id();
        self.remove(id);
        self.entries.insert(id, CachedTicket { ticket: Arc::new(ticket), stale: false, bytes: [0; 3], used: 0 });
        self.update_size(id);
    }

    pub fn catch_up(&mut self, stored: StoredTicket) {
        let known = self.remove(stored.id).map(Arc::unwrap_or_clone);
        if let Some(ticket) = Ticket::replay(stored, known) {
            self.insert(ticket);
        }
    }

    pub fn remove(&mut self, id: TicketId) -> Option<Arc<Ticket>> {
        let entry = self.entries.remove(&id)?;
        self.bytes.iter_mut().zip(entry.bytes).for_each(|(all, its)| *all -= its);
        Some(entry.ticket)
    }

    pub fn clear(&mut self) {
        (self.entries, self.bytes) = Default::default();
    }

    pub fn saw_revision(&mut self, id: TicketId, revision: u32) {
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.stale |= entry.ticket.revision() < revision;
        }
    }

    pub fn mark_all_stale(&mut self) {
        self.entries.values_mut().for_each(|entry| entry.stale = true);
    }

    /// After a commit: notes the use, or lets the ticket go if it is unlikely to be needed.
    pub fn release(&mut self, id: TicketId) {
        let Some(CachedTicket { ticket, .. }) = self.entries.get(&id) else { return };
        // One with no work may not be needed for days.
        let is_dormant = !ticket.has_work() && ticket.key_count() < LARGE_KEY_COUNT;
        let is_crowded = self.bytes[Share::Small as usize] > self.capacity[Share::Small as usize] / 8;
        if !ticket.is_interrupted() && (ticket.is_at_rest() || (is_dormant && is_crowded)) {
            self.remove(id);
        } else {
            self.update_size(id);
        }
    }

    pub fn update_size(&mut self, id: TicketId) {
        let Some(CachedTicket { ticket, bytes, used, .. }) = self.entries.get_mut(&id) else { return };
        let old = std::mem::take(bytes);
        let share = if ticket.key_count() < LARGE_KEY_COUNT { Share::Small } else { Share::Large } as usize;
        // A huge ticket that never fitted would be read again for each of its steps.
        bytes[share] = ticket.bytes().min(self.capacity[share] / 2);
        bytes[Share::Blobs as usize] = ticket.blob_bytes();
        for share in 0..old.len() {
            self.bytes[share] = self.bytes[share] - old[share] + bytes[share];
        }
        self.clock += 1;
        *used = self.clock;
    }

    /// Frees a quarter of each share that is over its bound, so that sorting is rare.
    pub fn trim(&mut self) {
        for share in [Share::Small, Share::Large, Share::Blobs] {
            let index = share as usize;
            if self.bytes[index] <= self.capacity[index] {
                continue;
            }
            let holders = self.entries.iter().filter(|(_, entry)| entry.bytes[index] > 0);
            let mut by_use: Vec<_> = holders.map(|(id, entry)| (entry.used, *id)).collect();
            by_use.sort_unstable();
            for (_, id) in by_use {
                match share {
                    _ if self.bytes[index] <= self.capacity[index] / 4 * 3 => break,
                    Share::Small | Share::Large => drop(self.remove(id)),
                    Share::Blobs => self.unload_blobs(id),
                }
            }
        }
    }

    fn unload_blobs(&mut self, id: TicketId) {
        if let Some(entry) = self.entries.get_mut(&id) {
            Arc::make_mut(&mut entry.ticket).unload_blobs();
            self.bytes[Share::Blobs as usize] -= std::mem::take(&mut entry.bytes[Share::Blobs as usize]);
        }
    }
}
