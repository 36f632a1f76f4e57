//! The check that every test of a transition makes, which needs the private fields.

use std::collections::BTreeMap;

use super::{JournalEntry, StoredTicket, Ticket};
use crate::ticket::model::{Header, Work, WorkKey};
use crate::value::{Json, Time};

impl Ticket {
    /// Replays what has been stored for the ticket, and returns the result if it equals the ticket.
    pub fn assert_reads_back(
        &self,
        header: Header,
        data: Json,
        wake_at: Option<Time>,
        journal: Vec<JournalEntry>,
        work: &BTreeMap<WorkKey, Work>,
    ) -> Self {
        let stored = StoredTicket {
            id: self.id,
            version: self.version.clone(),
            former_versions: self.former_versions.clone(),
            header,
            data,
            wake_at,
            bookkeeping_only: self.bookkeeping_only,
            after: self.revision - journal.len() as u32,
            journal,
        };
        let read = Self::replay(stored, None).unwrap();
        assert_eq!((&read.header, &read.data, read.wake_at), (&self.header, &self.data, self.wake_at));
        assert_eq!((&read.tasks, &read.runs, read.payloads.all()), (&self.tasks, &self.runs, self.payloads.all()));
        assert_eq!((read.journal_bytes, read.view_bytes()), (self.journal_bytes, self.view_bytes()));
        assert_eq!((&read.early_signals, &read.signal_keys), (&self.early_signals, &self.signal_keys));
        assert_eq!((&read.index, read.serial, read.bytes()), (&self.index, self.serial, self.bytes()));
        let derived: BTreeMap<_, _> = read.reported_work.iter().map(|(key, it)| (*key, it.work.clone())).collect();
        assert_eq!(derived, *work);
        read
    }
}
