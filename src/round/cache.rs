//! The tickets in memory, so that a step needs no read.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ticket::{Delta, Outlook, Stored, Ticket, TicketView};
use crate::value::TicketId;

/// A small ticket with no work is cheap to read again, and may not be needed for days.
const SMALL_BYTES: usize = 32 << 10;

/// A ticket as committed, with what the scheduler says of it.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub ticket: Arc<Ticket>,
    pub outlook: Outlook,
}

impl Snapshot {
    pub fn view(&self) -> TicketView {
        self.ticket.view(&self.outlook)
    }
}

pub(super) struct Cache {
    entries: FxHashMap<TicketId, Entry>,
    capacity_bytes: usize,
    bytes: usize,
    clock: u64,
}

struct Entry {
    ticket: Arc<Ticket>,
    /// Known to be behind the store.
    stale: bool,
    /// What it counts for against the capacity.
    bytes: usize,
    measured: usize,
    used: u64,
}

impl Cache {
    pub fn new(capacity_bytes: usize) -> Self {
        Self { entries: FxHashMap::default(), capacity_bytes, bytes: 0, clock: 0 }
    }

    pub fn get(&self, id: TicketId) -> Option<&Arc<Ticket>> {
        self.entries.get(&id).filter(|entry| !entry.stale).map(|entry| &entry.ticket)
    }

    pub fn get_mut(&mut self, id: TicketId) -> Option<&mut Ticket> {
        self.entries.get_mut(&id).filter(|entry| !entry.stale).map(|entry| Arc::make_mut(&mut entry.ticket))
    }

    /// Closes a ticket's next revision, if it has changed.
    pub fn seal(&mut self, id: TicketId) -> Option<(Arc<Ticket>, Option<Delta>)> {
        let Entry { ticket, .. } = self.entries.get_mut(&id).filter(|entry| !entry.stale)?;
        let delta = Arc::make_mut(ticket).seal();
        Some((ticket.clone(), delta))
    }

    /// The revision after which its journal has to be read.
    pub fn revision(&self, id: TicketId) -> u32 {
        self.entries.get(&id).map_or(0, |entry| entry.ticket.revision())
    }

    /// By how many bytes a ticket has grown since this was last asked, or since it was read.
    pub fn take_growth(&mut self, id: TicketId) -> usize {
        let Some(entry) = self.entries.get_mut(&id) else { return 0 };
        let bytes = entry.ticket.bytes();
        bytes.saturating_sub(std::mem::replace(&mut entry.measured, bytes))
    }

    pub fn insert(&mut self, ticket: Ticket) {
        let id = ticket.id();
        self.remove(id);
        self.entries.insert(id, Entry { ticket: Arc::new(ticket), stale: false, bytes: 0, measured: 0, used: 0 });
        self.weigh(id);
    }

    pub fn catch_up(&mut self, stored: Stored) {
        let id = stored.id;
        let known = self.remove(id).map(Arc::unwrap_or_clone);
        if let Some(ticket) = Ticket::replay(stored, known) {
            self.insert(ticket);
            self.take_growth(id);
        }
    }

    pub fn remove(&mut self, id: TicketId) -> Option<Arc<Ticket>> {
        let entry = self.entries.remove(&id)?;
        self.bytes -= entry.bytes;
        Some(entry.ticket)
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.capacity_bytes);
    }

    pub fn saw_revision(&mut self, id: TicketId, revision: u32) {
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.stale |= entry.ticket.revision() < revision;
        }
    }

    pub fn doubt_all(&mut self) {
        self.entries.values_mut().for_each(|entry| entry.stale = true);
    }

    /// After a commit: notes the use, or lets the ticket go if it is unlikely to be needed.
    pub fn release(&mut self, id: TicketId) {
        let Some(Entry { ticket, .. }) = self.entries.get(&id) else { return };
        let dormant = !ticket.has_work() && ticket.bytes() < SMALL_BYTES && self.bytes > self.capacity_bytes / 8;
        if ticket.is_at_rest() || dormant {
            self.remove(id);
        } else {
            self.weigh(id);
        }
    }

    fn weigh(&mut self, id: TicketId) {
        if let Some(entry) = self.entries.get_mut(&id) {
            // A huge ticket that never fitted would be read again for each of its steps.
            let bytes = entry.ticket.bytes().min(self.capacity_bytes / 4);
            self.bytes = self.bytes - entry.bytes + bytes;
            self.clock += 1;
            (entry.bytes, entry.used) = (bytes, self.clock);
        }
    }

    /// Drops the least recently used tickets, many at a time so that sorting is rare.
    pub fn trim(&mut self, spared: &FxHashSet<TicketId>) {
        if self.bytes <= self.capacity_bytes {
            return;
        }
        let mut by_use: Vec<_> = self.entries.iter().map(|(id, entry)| (entry.used, *id)).collect();
        by_use.retain(|(_, id)| !spared.contains(id));
        by_use.sort_unstable();
        for (_, id) in by_use {
            if self.bytes <= self.capacity_bytes / 4 * 3 {
                break;
            }
            self.remove(id);
        }
    }
}
