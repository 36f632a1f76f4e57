//! The tickets in memory, so that a step needs no read.
//!
//! Three things are bounded apart, each by dropping what was used longest ago: small tickets, which are cheap to read
//! again; large tickets, which are not, and so must not be pushed out by a stream of small ones; and blobs, which few
//! steps need.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::ticket::{Delta, StoredTicket, Ticket};
use crate::value::TicketId;

/// A ticket with this many state keys takes about as long to read as a round does to commit.
const LARGE_VALUE_COUNT: usize = 500;

/// Bytes for each of the three things that are bounded, indexed by the constants below.
type Sizes = [usize; 3];
const SMALL: usize = 0;
const LARGE: usize = 1;
const BLOBS: usize = 2;

pub(super) struct Cache {
    entries: FxHashMap<TicketId, CachedTicket>,
    capacity: Sizes,
    bytes: Sizes,
    /// Counts uses, to order the entries by their last one.
    clock: u64,
}

struct CachedTicket {
    ticket: Arc<Ticket>,
    /// Known to be behind the store.
    stale: bool,
    bytes: Sizes,
    last_used: u64,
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
        self.entries.get(&id).is_some_and(|entry| entry.bytes[LARGE] > 0)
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
        self.entries.insert(id, CachedTicket { ticket: Arc::new(ticket), stale: false, bytes: [0; 3], last_used: 0 });
        self.update_size(id);
    }

    /// Applies the journal entries that were read to the cached copy, if there is one.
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
        self.entries = FxHashMap::default();
        self.bytes = Sizes::default();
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
        let is_dormant = !ticket.has_work() && ticket.value_count() < LARGE_VALUE_COUNT;
        let is_crowded = self.bytes[SMALL] > self.capacity[SMALL] / 8;
        if !ticket.is_interrupted() && (ticket.is_at_rest() || (is_dormant && is_crowded)) {
            self.remove(id);
        } else {
            self.update_size(id);
        }
    }

    /// Measures a ticket again, and marks it as just used.
    pub fn update_size(&mut self, id: TicketId) {
        let Some(CachedTicket { ticket, bytes, last_used, .. }) = self.entries.get_mut(&id) else { return };
        let old = std::mem::take(bytes);
        let kind = if ticket.value_count() < LARGE_VALUE_COUNT { SMALL } else { LARGE };
        // A huge ticket that never fitted would be read again for each of its steps.
        bytes[kind] = ticket.bytes().min(self.capacity[kind] / 2);
        bytes[BLOBS] = ticket.blob_bytes();
        for kind in 0..old.len() {
            self.bytes[kind] = self.bytes[kind] - old[kind] + bytes[kind];
        }
        self.clock += 1;
        *last_used = self.clock;
    }

    /// Frees a quarter of each kind that is over its bound, so that sorting is rare.
    pub fn trim(&mut self) {
        for kind in [SMALL, LARGE, BLOBS] {
            if self.bytes[kind] <= self.capacity[kind] {
                continue;
            }
            let holders = self.entries.iter().filter(|(_, entry)| entry.bytes[kind] > 0);
            let mut by_use: Vec<_> = holders.map(|(id, entry)| (entry.last_used, *id)).collect();
            by_use.sort_unstable();
            for (_, id) in by_use {
                if self.bytes[kind] <= self.capacity[kind] / 4 * 3 {
                    break;
                } else if kind == BLOBS {
                    self.unload_blobs(id);
                } else {
                    self.remove(id);
                }
            }
        }
    }

    fn unload_blobs(&mut self, id: TicketId) {
        let entry = self.entries.get_mut(&id).expect("only cached tickets are trimmed");
        Arc::make_mut(&mut entry.ticket).unload_blobs();
        self.bytes[BLOBS] -= std::mem::take(&mut entry.bytes[BLOBS]);
    }
}
