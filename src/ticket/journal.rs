//! A ticket's stored form: its row, and a journal in which each entry holds the cells that one commit changed.
//!
//! Appending keeps a step's cost in proportion to what it touches. When the journal has grown to a few times the
//! ticket's state, the next entry is a *snapshot* of all cells, and the store drops the changes before it. So reading
//! and keeping a ticket cost in proportion to its state, however long it has lived.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::history::HistoryEntry;
use super::payloads::{Blob, INLINE_BYTES, Slot};
use super::posting::WorkKey;
use super::state::{EarlySignal, Payload, Run, RunId, TaskState};
use super::{Dispatch, Header, Message, Step, Ticket, Work};
use crate::value::{Json, Name, TicketId, Time};
use crate::workflow::{TaskIndex, Version};

/// Roughly what a cell takes when stored, without its payload; and so an entry's own row.
const CELL_BYTES: usize = 100;
/// A snapshot is taken when the journal is this many times the state. Work that just goes forward writes each cell
/// between two and three times, and never gets there.
const JOURNAL_PER_STATE: usize = 3;
/// A journal this small is read in no time, whatever the state.
const SMALL_JOURNAL_BYTES: usize = 8 << 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cell {
    Serial,
    Task(TaskIndex),
    Run(RunId),
    Payload(Payload),
    EarlySignal(u32),
    SignalKey(Name),
}

/// One journal entry.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JournalEntry(Vec<Change>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Change {
    /// The entry holds every cell, and needs none before it.
    Snapshot,
    /// A migration. Tasks that are not listed go.
    Renumber(Vec<(TaskIndex, TaskIndex)>),
    Serial(u32),
    Task(TaskIndex, Box<TaskState>),
    Run(RunId, Option<Box<Run>>),
    Payload(Payload, Json),
    Blob(Payload, Blob),
    NoPayload(Payload),
    EarlySignal(u32, Option<EarlySignal>),
    SignalKey(Name),
}

impl Change {
    fn bytes(&self) -> usize {
        match self {
            Self::Snapshot => 0,
            Self::Renumber(pairs) => CELL_BYTES * pairs.len(),
            Self::Payload(_, body) | Self::EarlySignal(_, Some(EarlySignal { body, .. })) => CELL_BYTES + body.bytes(),
            _ => CELL_BYTES,
        }
    }
}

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

/// What a commit has to write for a ticket, and what follows once it has.
///
/// It names what has changed. The values are read from the ticket, at the revision that this makes.
#[derive(Clone, Debug, Default)]
pub struct Delta {
    pub row_changed: bool,
    pub data_changed: bool,
    /// The changes of earlier revisions are needed no more.
    pub is_snapshot: bool,
    pub new_blobs: BTreeMap<u32, Json>,
    pub old_blobs: Vec<u32>,
    pub history: Vec<HistoryEntry>,
    pub messages: Vec<Message>,
    pub dispatches: Vec<Dispatch>,
    pub(super) renumberings: Vec<BTreeMap<TaskIndex, TaskIndex>>,
    /// Until it is sealed, in any order and with repeats.
    pub(super) cells: Vec<Cell>,
    /// Roughly the size of all this.
    pub(super) bytes: usize,
    /// Each change of work in turn: its place, and whether that held any before.
    pub(super) reposted: SmallVec<[(WorkKey, bool); 4]>,
}

/// Room for the cells of an ordinary step, which spares the list growing three times.
const USUAL_CELLS: usize = 24;

impl Delta {
    #[inline]
    pub(super) fn touch(&mut self, cell: Cell) {
        if self.cells.is_empty() {
            self.cells.reserve(USUAL_CELLS);
        }
        self.cells.push(cell);
        // Most cells are touched twice or more.
        self.bytes += CELL_BYTES / 2;
    }

    pub fn changes(&self, ticket: &Ticket) -> JournalEntry {
        let snapshot = self.is_snapshot.then_some(Change::Snapshot);
        let renumberings = self.renumberings.iter().map(|map| Change::Renumber(map.clone().into_iter().collect()));
        let cells = self.cells.iter().map(|cell| ticket.read_cell(cell.clone()));
        JournalEntry(snapshot.into_iter().chain(renumberings).chain(cells).collect())
    }

    /// Rows of work to delete, before the new ones are inserted.
    pub fn old_work(&self) -> impl Iterator<Item = WorkKey> {
        self.places().filter(|(_, stored)| *stored).map(|(place, _)| place)
    }

    pub fn new_work<'a>(&self, ticket: &'a Ticket) -> impl Iterator<Item = (WorkKey, &'a Work)> {
        self.places().filter_map(|(place, _)| Some((place, &ticket.posted.get(&place)?.work)))
    }

    /// The places whose work changed, and whether the store has a row for each.
    fn places(&self) -> impl Iterator<Item = (WorkKey, bool)> {
        let mut first = self.reposted.clone();
        first.sort_by_key(|(place, _)| *place);
        first.dedup_by_key(|(place, _)| *place);
        first.into_iter()
    }
}

impl Ticket {
    /// Replays a journal, on top of `known` if it starts neither at the beginning nor with a snapshot.
    pub fn replay(stored: StoredTicket, known: Option<Self>) -> Option<Self> {
        let StoredTicket { id, version, former_versions, header, data, wake_at, bookkeeping_only, after, journal } = stored;
        let is_whole =
            after == 0 || matches!(journal.first().and_then(|entry| entry.0.first()), Some(Change::Snapshot));
        let mut ticket = match is_whole {
            true => Self::blank(id, version, header, data),
            false => Self { version, header, data, ..known.filter(|known| known.revision == after)? },
        };
        (ticket.former_versions, ticket.revision) = (former_versions, after);
        (ticket.wake_at, ticket.bookkeeping_only) = (wake_at, bookkeeping_only);
        for JournalEntry(changes) in journal {
            ticket.revision += 1;
            ticket.journal_bytes += CELL_BYTES + changes.iter().map(Change::bytes).sum::<usize>();
            changes.into_iter().for_each(|change| ticket.redo(change));
        }
        ticket.reindex();
        ticket.posted = ticket.all_work();
        Some(ticket)
    }

    fn redo(&mut self, change: Change) {
        match change {
            Change::Snapshot => {}
            Change::Renumber(pairs) => self.renumber(&pairs.into_iter().collect()),
            Change::Serial(serial) => self.serial = serial,
            Change::Task(task, state) => drop(self.tasks.insert(task, state)),
            Change::Run(id, Some(run)) => drop(self.runs.insert(id, run)),
            Change::Run(id, None) => drop(self.runs.remove(&id)),
            Change::Payload(payload, value) => drop(self.payloads.set(payload, Some(Slot::Inline(value)))),
            Change::Blob(payload, blob) => drop(self.payloads.set(payload, Some(Slot::Blob(blob)))),
            Change::NoPayload(payload) => drop(self.payloads.set(payload, None)),
            Change::EarlySignal(serial, Some(signal)) => drop(self.early_signals.insert(serial, signal)),
            Change::EarlySignal(serial, None) => drop(self.early_signals.remove(&serial)),
            Change::SignalKey(key) => drop(self.signal_keys.insert(key)),
        }
    }

    /// Moves everything that belongs to a task to the task's new index, and drops what has none.
    pub(super) fn renumber(&mut self, new_index: &BTreeMap<TaskIndex, TaskIndex>) {
        let task = |old: TaskIndex| new_index.get(&old).copied();
        let run = |RunId(step, item)| Some(RunId(Step { task: task(step.task)?, ..step }, item));
        let payload = |old: Payload| match old {
            Payload::Data(_) => Some(old),
            Payload::Of(owner, part) => Some(Payload::Of(task(owner)?, part)),
        };
        self.tasks = rekeyed(take(&mut self.tasks), task);
        self.runs = rekeyed(take(&mut self.runs), run);
        self.payloads.rename(payload);
        let cells = take(&mut self.draft.cells).into_iter().filter_map(|cell| match cell {
            Cell::Task(old) => task(old).map(Cell::Task),
            Cell::Run(old) => run(old).map(Cell::Run),
            Cell::Payload(old) => payload(old).map(Cell::Payload),
            Cell::Serial | Cell::EarlySignal(_) | Cell::SignalKey(_) => Some(cell),
        });
        self.draft.cells = cells.collect();
    }

    /// How many history entries the next revision holds so far.
    pub fn unsealed_entries(&self) -> usize {
        self.draft.history.len()
    }

    /// Roughly the size of the next revision so far.
    pub fn unsealed_bytes(&self) -> usize {
        self.draft.bytes
    }

    fn has_changed(&self) -> bool {
        self.draft.row_changed || !self.draft.cells.is_empty() || !self.draft.history.is_empty()
    }

    /// Closes the next revision, if anything has changed. Should its commit fail, the ticket must be read again.
    pub fn seal(&mut self) -> Option<Delta> {
        if !self.has_changed() {
            return None;
        }
        (self.revision, self.rank) = (self.revision + 1, None);
        // Retention tells by its row whether a finished ticket has changed.
        self.draft.row_changed |= self.header.status.is_finished();
        self.draft.cells.sort_unstable();
        self.draft.cells.dedup();
        self.journal_bytes += self.entry_bytes();
        let state_bytes = CELL_BYTES * self.cells() + self.payloads.inline_bytes() + self.early_signal_bytes;
        if self.journal_bytes > JOURNAL_PER_STATE * state_bytes + SMALL_JOURNAL_BYTES || self.has_misplaced_payloads() {
            self.take_snapshot();
        }
        Some(take(&mut self.draft))
    }

    /// Format 1 kept payloads of any size in the journal.
    fn has_misplaced_payloads(&self) -> bool {
        self.payloads.inline_bytes() > 2 * (INLINE_BYTES + CELL_BYTES * self.cells())
    }

    fn take_snapshot(&mut self) {
        if self.has_misplaced_payloads() {
            for (payload, slot) in self.payloads.slots().clone() {
                if let Slot::Inline(value) = slot {
                    self.set_payload(payload, Some(value));
                }
            }
        }
        let cells = std::iter::once(Cell::Serial)
            .chain(self.tasks.keys().copied().map(Cell::Task))
            .chain(self.runs.keys().copied().map(Cell::Run))
            .chain(self.payloads.slots().keys().copied().map(Cell::Payload))
            .chain(self.early_signals.keys().copied().map(Cell::EarlySignal))
            .chain(self.signal_keys.iter().cloned().map(Cell::SignalKey));
        (self.draft.cells, self.draft.renumberings, self.draft.is_snapshot) = (cells.collect(), Vec::new(), true);
        self.journal_bytes = self.entry_bytes();
    }

    /// The same as [`Change::bytes`] will count when the entry is read.
    fn entry_bytes(&self) -> usize {
        let payload_bytes = self.draft.cells.iter().filter_map(|cell| match cell {
            Cell::Payload(payload) => self.payloads.slots().get(payload).map(Slot::inline_bytes),
            Cell::EarlySignal(serial) => self.early_signals.get(serial).map(|signal| signal.body.bytes()),
            _ => None,
        });
        let renumbered: usize = self.draft.renumberings.iter().map(BTreeMap::len).sum();
        CELL_BYTES * (1 + self.draft.cells.len() + renumbered) + payload_bytes.sum::<usize>()
    }

    fn read_cell(&self, cell: Cell) -> Change {
        match cell {
            Cell::Serial => Change::Serial(self.serial),
            Cell::Task(task) => Change::Task(task, self.tasks.get(&task).cloned().unwrap_or_default()),
            Cell::Run(id) => Change::Run(id, self.runs.get(&id).cloned()),
            Cell::Payload(payload) => match self.payloads.slots().get(&payload) {
                Some(Slot::Inline(value)) => Change::Payload(payload, value.clone()),
                Some(Slot::Blob(blob)) => Change::Blob(payload, *blob),
                None => Change::NoPayload(payload),
            },
            Cell::EarlySignal(serial) => Change::EarlySignal(serial, self.early_signals.get(&serial).cloned()),
            Cell::SignalKey(key) => Change::SignalKey(key),
        }
    }
}

fn rekeyed<K: Ord, V>(map: BTreeMap<K, V>, new_key: impl Fn(K) -> Option<K>) -> BTreeMap<K, V> {
    map.into_iter().filter_map(|(key, value)| Some((new_key(key)?, value))).collect()
}
