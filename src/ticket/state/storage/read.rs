//! Rebuilds a ticket from its row and its journal.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use super::journal::{Change, JournalEntry, KEY_BYTES, StateKey};
use crate::ticket::model::{Header, RunId, Step};
use crate::ticket::state::Ticket;
use crate::ticket::state::index::{Index, TaskEntries};
use crate::ticket::state::payloads::{PayloadKey, StoredPayload};
use crate::value::{Json, TicketId, Time};
use crate::workflow::{TaskIndex, Version};

/// A ticket as read from the store.
#[derive(Clone, Debug)]
pub struct StoredTicket {
    pub id: TicketId,
    pub version: Arc<Version>,
    pub former_versions: Vec<Arc<Version>>,
    pub header: Header,
    pub data: Json,
    pub wake_at: Option<Time>,
    pub bookkeeping_only: bool,
    /// The revision that `journal` follows on.
    pub after: u32,
    pub journal: Vec<JournalEntry>,
}

impl Ticket {
    /// Replays a journal, on top of `known` if it starts neither at the beginning nor with a snapshot.
    pub fn replay(stored: StoredTicket, known: Option<Self>) -> Option<Self> {
        let StoredTicket { id, version, former_versions, header, data, wake_at, bookkeeping_only, after, journal } =
            stored;
        let first_change = journal.first().and_then(|JournalEntry(changes)| changes.first());
        let is_whole = after == 0 || matches!(first_change, Some(Change::Snapshot));
        let mut ticket = match is_whole {
            true => Self::blank(id, version, header, data),
            false => Self { version, header, data, ..known.filter(|known| known.revision == after)? },
        };
        (ticket.former_versions, ticket.revision) = (former_versions, after);
        (ticket.wake_at, ticket.bookkeeping_only) = (wake_at, bookkeeping_only);
        for JournalEntry(changes) in journal {
            ticket.revision += 1;
            ticket.journal_bytes += KEY_BYTES + changes.iter().map(Change::bytes).sum::<usize>();
            changes.into_iter().for_each(|change| ticket.redo(change));
        }
        ticket.reindex();
        ticket.reported_work = ticket.all_work();
        Some(ticket)
    }

    fn redo(&mut self, change: Change) {
        match change {
            Change::Snapshot => {}
            Change::Renumber(pairs) => self.renumber(&pairs.into_iter().collect()),
            Change::Serial(serial) => self.serial = serial,
            Change::Task(task, state) => drop(self.tasks.insert(task, state)),
            Change::NoTask(task) => drop(self.tasks.remove(&task)),
            Change::Run(id, Some(run)) => drop(self.runs.insert(id, run)),
            Change::Run(id, None) => drop(self.runs.remove(&id)),
            Change::Payload(payload, value) => drop(self.payloads.set(payload, Some(StoredPayload::Inline(value)))),
            Change::Blob(payload, blob) => drop(self.payloads.set(payload, Some(StoredPayload::Blob(blob)))),
            Change::NoPayload(payload) => drop(self.payloads.set(payload, None)),
            Change::EarlySignal(serial, Some(signal)) => drop(self.early_signals.insert(serial, signal)),
            Change::EarlySignal(serial, None) => drop(self.early_signals.remove(&serial)),
            Change::SignalKey(key) => drop(self.signal_keys.insert(key)),
        }
    }

    /// Derives the lookups anew, after tasks and runs were replaced wholesale.
    pub(in crate::ticket::state) fn reindex(&mut self) {
        self.index = Index::default();
        self.undo_plan = None;
        self.unpacked.clear();
        self.tasks.iter().for_each(|(task, state)| self.index.set_task(*task, TaskEntries::of(state), true));
        self.runs.iter().for_each(|(id, run)| self.index.set_run(*id, run, true));
        self.early_signal_bytes = self.early_signals.values().map(|signal| signal.body.bytes()).sum();
    }

    /// Moves everything that belongs to a task to the task's new index, and drops what has none.
    pub(in crate::ticket::state) fn renumber(&mut self, new_index: &BTreeMap<TaskIndex, TaskIndex>) {
        let task = |old: TaskIndex| new_index.get(&old).copied();
        let run = |RunId { step, item }| Some(RunId::new(Step { task: task(step.task)?, ..step }, item));
        let payload = |old: PayloadKey| match old {
            PayloadKey::Data(_) => Some(old),
            PayloadKey::Of(owner, part) => Some(PayloadKey::Of(task(owner)?, part)),
        };
        self.tasks = rekeyed(take(&mut self.tasks), task);
        self.runs = rekeyed(take(&mut self.runs), run);
        self.payloads.rename(payload);
        let keys = take(&mut self.delta.keys).into_iter().filter_map(|key| match key {
            StateKey::Task(old) => task(old).map(StateKey::Task),
            StateKey::Run(old) => run(old).map(StateKey::Run),
            StateKey::Payload(old) => payload(old).map(StateKey::Payload),
            StateKey::Serial | StateKey::EarlySignal(_) | StateKey::SignalKey(_) => Some(key),
        });
        self.delta.keys = keys.collect();
    }
}

fn rekeyed<K: Ord, V>(map: BTreeMap<K, V>, new_key: impl Fn(K) -> Option<K>) -> BTreeMap<K, V> {
    map.into_iter().filter_map(|(key, value)| Some((new_key(key)?, value))).collect()
}
