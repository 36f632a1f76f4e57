//! A ticket's stored form: its row, and a journal in which each entry holds the cells that one commit changed.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::history::Entry;
use super::posting::Place;
use super::state::{EarlySignal, Payload, Run, RunId, TaskState};
use super::{Dispatch, Head, Letter, Step, Ticket, Work};
use crate::value::{Json, Name, TicketId, Time};
use crate::workflow::{TaskIndex, Version};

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
pub struct Changes(Vec<Change>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Change {
    /// A migration. Tasks that are not listed go.
    Renumber(Vec<(TaskIndex, TaskIndex)>),
    Serial(u32),
    Task(TaskIndex, Box<TaskState>),
    Run(RunId, Option<Box<Run>>),
    Payload(Payload, Json),
    NoPayload(Payload),
    EarlySignal(u32, Option<EarlySignal>),
    SignalKey(Name),
}

/// A ticket as read from the store.
#[derive(Clone, Debug)]
pub struct Stored {
    pub id: TicketId,
    pub version: Arc<Version>,
    pub former_versions: Vec<Arc<Version>>,
    pub head: Head,
    pub data: Json,
    pub wake_at: Option<Time>,
    /// The revision that `journal` follows on.
    pub after: u32,
    pub journal: Vec<Changes>,
}

/// What a commit has to write for a ticket, and what follows once it has.
///
/// It names what has changed. The values are read from the ticket, at the revision that this makes.
#[derive(Clone, Debug, Default)]
pub struct Delta {
    pub row_changed: bool,
    pub data_changed: bool,
    pub history: Vec<Entry>,
    pub letters: Vec<Letter>,
    pub dispatches: Vec<Dispatch>,
    pub(super) renumberings: Vec<BTreeMap<TaskIndex, TaskIndex>>,
    /// In any order, and with repeats.
    pub(super) cells: Vec<Cell>,
    /// Each change of work in turn: its place, and whether that held any before.
    pub(super) reposted: SmallVec<[(Place, bool); 4]>,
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
    }

    pub fn changes(&self, ticket: &Ticket) -> Changes {
        let mut cells: Vec<_> = self.cells.iter().collect();
        cells.sort_unstable();
        cells.dedup();
        let renumberings = self.renumberings.iter().map(|map| Change::Renumber(map.clone().into_iter().collect()));
        Changes(renumberings.chain(cells.into_iter().map(|cell| ticket.read_cell(cell.clone()))).collect())
    }

    /// Rows of work to delete, before the new ones are inserted.
    pub fn old_work(&self) -> impl Iterator<Item = Place> {
        self.places().filter(|(_, stored)| *stored).map(|(place, _)| place)
    }

    pub fn new_work<'a>(&self, ticket: &'a Ticket) -> impl Iterator<Item = (Place, &'a Work)> {
        self.places().filter_map(|(place, _)| Some((place, &ticket.posted.get(&place)?.work)))
    }

    /// The places whose work changed, and whether the store has a row for each.
    fn places(&self) -> impl Iterator<Item = (Place, bool)> {
        let mut first = self.reposted.clone();
        first.sort_by_key(|(place, _)| *place);
        first.dedup_by_key(|(place, _)| *place);
        first.into_iter()
    }
}

impl Ticket {
    /// Replays a journal, on top of `known` if it does not start at the beginning.
    pub fn replay(stored: Stored, known: Option<Self>) -> Option<Self> {
        let Stored { id, version, former_versions, head, data, wake_at, after, journal } = stored;
        let mut ticket = match after {
            0 => Self::blank(id, version, head, data),
            _ => Self { version, head, data, ..known.filter(|known| known.revision == after)? },
        };
        (ticket.former_versions, ticket.wake_at) = (former_versions, wake_at);
        for Changes(changes) in journal {
            ticket.revision += 1;
            changes.into_iter().for_each(|change| ticket.redo(change));
        }
        ticket.reindex();
        ticket.posted = ticket.all_work();
        Some(ticket)
    }

    fn redo(&mut self, change: Change) {
        match change {
            Change::Renumber(pairs) => self.renumber(&pairs.into_iter().collect()),
            Change::Serial(serial) => self.serial = serial,
            Change::Task(task, state) => drop(self.tasks.insert(task, state)),
            Change::Run(id, Some(run)) => drop(self.runs.insert(id, run)),
            Change::Run(id, None) => drop(self.runs.remove(&id)),
            Change::Payload(payload, value) => drop(self.payloads.insert(payload, value)),
            Change::NoPayload(payload) => drop(self.payloads.remove(&payload)),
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
        self.payloads = rekeyed(take(&mut self.payloads), payload);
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
        self.draft.row_changed |= self.head.status.is_finished();
        Some(take(&mut self.draft))
    }

    fn read_cell(&self, cell: Cell) -> Change {
        match cell {
            Cell::Serial => Change::Serial(self.serial),
            Cell::Task(task) => Change::Task(task, self.tasks.get(&task).cloned().unwrap_or_default()),
            Cell::Run(id) => Change::Run(id, self.runs.get(&id).cloned()),
            Cell::Payload(payload) => match self.payloads.get(&payload) {
                Some(value) => Change::Payload(payload, value.clone()),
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
